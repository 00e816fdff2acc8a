//! The ways to start a fit, and its course up to the optimum.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use bda_core::SeededRng;
use bda_core::optimise::Starts;
use bda_core::{ensure, usage};
use nalgebra::DVector;
use rand::SeedableRng;

use super::constraints::FitConstraints;
use super::fitted::{Fitted, Selection, Setup};
use super::iteration::{EmRun, Iteration, Optimum, plain_steps};
use super::options::{Fit, Method};
use super::penalty::Penalty;
use super::progress::{Stop, Watcher};
use super::search::Search;
use super::step::Em;
use super::support;
use crate::emission::{Emissions, Product};
use crate::transition::require_states;
use crate::{Chain, Error, Hmm, ResidualSummary, Restriction, Result, Sequences};

pub(super) const MAX_STEPS: usize = 5000;
const MAX_STARTS: usize = 100_000;
/// The most values in the parameters of all the states. A search holds hundreds of such models at once.
const MAX_VALUES: usize = 5_000_000;
/// On this many rows, a number of states gets a brief trial before a full search. Too many states
/// make ridges in the likelihood, along which EM would crawl for nothing.
const LARGE_DATA: usize = 20_000;
/// On more rows than this, a search does not also fit each simpler chain. Their likelihood has few
/// peaks, and it would double the time.
const MOST_ROWS_NESTED: usize = 10_000;
pub(super) const ALREADY_ORDERED: &str = "--order-by cannot renumber states that --init, --fix, labels, priors, \
    absorbing states or the allowed moves have numbered";

/// What a search is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Alone,
    /// It will be compared with other numbers of states, and so needs its penalty.
    Candidate,
    /// A brief look at whether a candidate could be chosen.
    Trial,
}

/// The data of a search, and the rows of them that the likelihood counts.
struct Data<'a> {
    whole: &'a Sequences<'a>,
    counted: Sequences<'a>,
}

impl Fit<'_> {
    /// Looks for the best fit with the families and number of states of `emissions`, whose own
    /// parameters do not matter. States that no label or topology tells apart come in order of the
    /// first numeric column's mean.
    ///
    /// # Errors
    /// If the data do not suit the families or cannot support so many states, or the options clash.
    pub fn search<E: Emissions>(&self, emissions: E, data: &Sequences) -> Result<Fitted<E>> {
        let (product, data) = (emissions.to_product(), &self.searched(data)?);
        require_few_values(&product, product.states()?, data)?;
        Ok(self.search_product(product, data, Purpose::Alone)?.typed(&emissions))
    }

    /// [`search`](Self::search) with each number of `states`, for the families of `emissions`. On
    /// large data, a number that falls far short of a smaller one by BIC is not run to convergence,
    /// unless the residuals of the smaller one are still correlated in time.
    ///
    /// # Errors
    /// As [`search`](Self::search), for any of them.
    pub fn select<E: Emissions>(
        &self,
        emissions: E,
        states: RangeInclusive<usize>,
        data: &Sequences,
    ) -> Result<Selection<E>> {
        let product = emissions.to_product();
        product.states()?;
        ensure!(
            !states.is_empty(),
            "the range of states from {} to {} is empty",
            states.start(),
            states.end()
        );
        require_states(*states.start()).and(require_states(*states.end()))?;
        let data = &self.searched(data)?;
        require_few_values(&product, *states.end(), data)?;
        // The largest is the one that the data may refuse.
        self.require_choice_of_moves(
            &self.checked_blank(product.select(&vec![0; *states.end()]), data)?,
        )?;
        let purpose = if states.start() < states.end() || self.is_candidate {
            Purpose::Candidate
        } else {
            Purpose::Alone
        };
        let may_try = data.whole.len() >= LARGE_DATA
            && self.method == Method::MaximumLikelihood
            && self.em_steps.is_none();
        // Each fit, and whether it leaves no dependence, once that has been asked.
        let mut candidates: Vec<(Fitted, OnceCell<bool>)> = Vec::new();
        for count in states {
            let search =
                |purpose| self.search_product(product.select(&vec![0; count]), data, purpose);
            let has_lost = |trial: &Fitted| {
                candidates.iter().any(|(smaller, suffices)| {
                    trial.falls_far_short_of(smaller)
                        && *suffices
                            .get_or_init(|| leaves_no_dependence(&smaller.model, &data.counted))
                })
            };
            let trial =
                (may_try && !candidates.is_empty()).then(|| search(Purpose::Trial)).transpose()?;
            let fitted = trial.filter(has_lost).map_or_else(|| search(purpose), Ok)?;
            candidates.push((fitted, OnceCell::new()));
        }
        Ok(Selection::of(candidates.into_iter().map(|(each, _)| each.typed(&emissions)).collect()))
    }

    /// Fits from one given model. Its states keep their order, and its zeros stay zero.
    ///
    /// # Errors
    /// If the data do not suit the model or are impossible under it, or the options clash.
    pub fn refine<E: Emissions>(&self, start: &Hmm<E>, data: &Sequences) -> Result<Fitted<E>> {
        Ok(self.refine_product(start.for_data(data)?, data)?.typed(start.emissions()))
    }

    fn refine_product(&self, start: Hmm, data: &Sequences) -> Result<Fitted> {
        usage!(self.order.is_none(), "{ALREADY_ORDERED}");
        data.require_longer_than(self.condition_on)?;
        let (counted, watcher) =
            (data.after(self.condition_on), Watcher::new(self.callback.as_ref()));
        let relocated = |error: Error| {
            error.relocated(|row| data.row_after(self.condition_on, row), |column| column)
        };
        let (start, first_row) = self.for_counted_rows(self.with_absorbing(start, data)?);
        support::require_usable_rows(&start, &counted)?;
        let mut constraints = FitConstraints::new(self, &start, &counted)?;
        let start = constraints.imposed(start)?;
        if constraints.lacks_priors(&start) {
            let fitted = self
                .maximise(start.clone(), &constraints, &counted, &watcher)
                .map_err(relocated)?;
            constraints = constraints.with_default_priors(&fitted.point, &counted)?;
        }
        let optimum = match self.method {
            Method::Variational | Method::Gibbs => Optimum {
                point: start.clone(),
                trace: Vec::new(),
                stop: Stop::Converged,
                occupancy: Vec::new(),
            },
            _ => {
                self.maximise(start.clone(), &constraints, &counted, &watcher).map_err(relocated)?
            }
        };
        self.conclude(
            optimum,
            None,
            false,
            Setup { constraints, start, condition_on: self.condition_on, first_row },
            data,
            &watcher,
        )
    }

    /// `model`, able to start wherever the rows that are conditioned on may have led. If that changes
    /// its start, the old one comes with it.
    fn for_counted_rows(&self, model: Hmm) -> (Hmm, Option<DVector<f64>>) {
        match model.chain.starting_after(self.condition_on).filter(|_| !self.stationary) {
            Some(chain) => (Hmm { chain, ..model.clone() }, Some(model.initial().clone())),
            None => (model, None),
        }
    }

    /// The data of a search, if the options allow one.
    fn searched<'a>(&self, whole: &'a Sequences) -> Result<Data<'a>> {
        ensure!(
            self.holds.is_empty()
                && !self.restrictions.iter().any(|each| matches!(each.1, Restriction::Held)),
            "holding a parameter needs a model to start from, which gives its value"
        );
        ensure!(
            (1..=MAX_STARTS).contains(&self.starts.unwrap_or(1)),
            "a search takes 1 to {MAX_STARTS} starts"
        );
        whole.require_longer_than(self.condition_on)?;
        Ok(Data { whole, counted: whole.after(self.condition_on).without_weightless() })
    }

    /// The model that a search begins with, if the data allow one.
    fn checked_blank(&self, emissions: Product, data: &Data) -> Result<Hmm> {
        let blank = self.blank(emissions, data.whole)?;
        blank.check(data.whole)?;
        support::require_support(&blank, &data.counted)?;
        Ok(blank)
    }

    fn search_product(&self, emissions: Product, data: &Data, purpose: Purpose) -> Result<Fitted> {
        let (blank, first_row) = self.for_counted_rows(self.checked_blank(emissions, data)?);
        if purpose == Purpose::Alone {
            self.require_choice_of_moves(&blank)?;
        }
        let counted = &data.counted;
        let watcher = Watcher::new(self.callback.as_ref());
        let constraints = FitConstraints::new(self, &blank, counted)?;
        usage!(
            self.order.is_none() || constraints.kinds.iter().all(|&kind| kind == 0),
            "{ALREADY_ORDERED}"
        );
        let penalty = Penalty::new(&blank, &constraints, counted)?;
        let Self { topology, starts, seed, .. } = *self;
        let search = Search {
            data: counted,
            constraints: &constraints,
            blank: &blank,
            penalty: &penalty,
            topology,
            starts,
            seed,
            is_brief: purpose == Purpose::Trial,
            watcher: &watcher,
        };
        let (optimum, starts) = self.best_optimum(&search)?;
        let (optimum, constraints) = self.under_default_priors(optimum, &search)?;
        let start = constraints.imposed(blank.clone())?;
        let setup = Setup { constraints, start, condition_on: self.condition_on, first_row };
        let mut fitted = self.conclude(optimum, starts, true, setup, data.whole, &watcher)?;
        if purpose != Purpose::Alone {
            let rows = fitted.model.expected_counts(counted)?.occupancy();
            fitted.penalty = penalty.of(&fitted.model, rows.as_slice());
        }
        Ok(fitted)
    }

    /// Whether the fit is so many steps of EM from a single start, with no search.
    fn has_fixed_steps(&self) -> bool {
        self.em_steps.is_some() && matches!(self.method, Method::MaximumLikelihood | Method::Map)
    }

    fn best_optimum(&self, search: &Search) -> Result<(Optimum<Hmm>, Option<Starts>)> {
        let Search { constraints, data, watcher, .. } = *search;
        if self.has_fixed_steps() {
            return Ok((self.maximise(search.single_start()?, constraints, data, watcher)?, None));
        }
        let (run, starts) = self.best_run(search, &mut Vec::new())?;
        let passes = if search.is_brief { 0 } else { self.max_steps.unwrap_or(MAX_STEPS) };
        Ok((run.finish(passes, tolerance(data), watcher)?, Some(starts)))
    }

    /// Scales any default priors to the states of `optimum`, and moves a MAP fit to their mode.
    fn under_default_priors(
        &self,
        mut optimum: Optimum<Hmm>,
        search: &Search,
    ) -> Result<(Optimum<Hmm>, FitConstraints)> {
        let Search { blank, data, watcher, .. } = *search;
        let mut constraints = search.constraints.clone();
        if constraints.lacks_priors(blank) {
            constraints = constraints.with_default_priors(&optimum.point, data)?;
            if self.method == Method::Map {
                let start =
                    if self.has_fixed_steps() { search.single_start()? } else { optimum.point };
                optimum = self.maximise(start, &constraints, data, watcher)?;
            }
        }
        Ok((optimum, constraints))
    }

    /// The best run of `search`, which sets out from the optima of simpler chains too. Those that are `known`
    /// are not searched for again.
    fn best_run<'a>(
        &self,
        search: &'a Search<'a>,
        known: &mut Vec<Hmm>,
    ) -> Result<(EmRun<Em<'a>>, Starts)> {
        let chain = &search.blank.chain;
        let plain =
            chain.simplified().map(|plain| self.optimum_of(plain, search, known)).transpose()?;
        let mut nested = Vec::new();
        for simpler in chain.nested() {
            if chain.is_costly()
                || search.data.len() <= MOST_ROWS_NESTED
                || optimum_among(known, &simpler).is_some()
            {
                let embedded =
                    |optimum: Hmm| Ok(Hmm { chain: chain.embedding(&optimum.chain)?, ..optimum });
                nested.extend(self.optimum_of(simpler, search, known).and_then(embedded));
            }
        }
        search.run(plain.as_ref(), &nested)
    }

    /// The optimum that `search` would reach with a simpler blank `chain`.
    fn optimum_of(&self, chain: Chain, search: &Search, known: &mut Vec<Hmm>) -> Result<Hmm> {
        if let Some(optimum) = optimum_among(known, &chain) {
            return Ok(optimum.clone());
        }
        let data = &without_unread_columns(search, &chain);
        let blank = &Hmm { chain, ..search.blank.clone() };
        let constraints = FitConstraints::new(&self.for_simpler_chain(), blank, data)?;
        let constraints = &constraints.relaxed().unwrap_or(constraints);
        let penalty = &Penalty::new(blank, constraints, data)?;
        let optimum =
            self.best_run(&Search { data, blank, constraints, penalty, ..*search }, known)?.0.point;
        known.push(optimum.clone());
        Ok(optimum)
    }

    /// EM from `start`: to convergence, or for the number of steps that was asked for.
    pub(super) fn maximise(
        &self,
        start: Hmm,
        constraints: &FitConstraints,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Optimum<Hmm>> {
        let mut em = Em::new(data, constraints);
        match self.em_steps {
            Some(steps) => plain_steps(&mut em, start, steps, watcher),
            None => self.finish(EmRun::new(em, start)?, data, watcher),
        }
    }

    pub(super) fn finish<A: Iteration>(
        &self,
        run: EmRun<A>,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Optimum<A::Point>> {
        run.finish(self.max_steps.unwrap_or(MAX_STEPS), tolerance(data), watcher)
    }
}

/// The one of some `optima` whose chain has the same parts as `chain`.
fn optimum_among<'a>(optima: &'a [Hmm], chain: &Chain) -> Option<&'a Hmm> {
    optima.iter().find(|optimum| optimum.chain.paths_of_moves() == chain.paths_of_moves())
}

/// The data of `search`, less the predictors that a `simpler` chain lacks.
fn without_unread_columns<'a>(search: &'a Search, simpler: &Chain) -> Sequences<'a> {
    let (data, blank) = (search.data, search.blank);
    let of_stays = simpler.stay_centres().len();
    let leading = blank.emissions.width() + simpler.columns() - of_stays;
    if of_stays == 0 {
        return data.leading_columns(leading);
    }
    let kept = Vec::from_iter((0..leading).chain(blank.width() - of_stays..blank.width()));
    data.excerpt_with(data.ranges().collect(), data.rows().as_matrix().select_columns(&kept))
}

/// Whether neither the residuals of `model` nor their sizes are correlated in time. If they are, more
/// states may gain much, but only beyond a plateau that a brief trial does not cross.
fn leaves_no_dependence(model: &Hmm, data: &Sequences) -> bool {
    const LAGS: usize = 32;
    const SIGNIFICANCE: f64 = 1e-4;
    let is_correlated = |column: &[f64]| {
        let sequences: Vec<_> = data.ranges().map(|rows| &column[rows]).collect();
        ResidualSummary::new(&sequences, LAGS).independence_p < SIGNIFICANCE
    };
    !model.chain.has_moves()
        || model.residuals(data, &mut SeededRng::seed_from_u64(0)).is_ok_and(|residuals| {
            let both = [residuals.abs(), residuals];
            !both.iter().flat_map(|each| each.as_slice().chunks(data.len())).any(is_correlated)
        })
}

fn require_few_values(emissions: &Product, states: usize, data: &Data) -> Result<()> {
    let first = emissions.blocks.iter().flat_map(|block| block.parameters(0));
    let each: usize = first.map(|parameter| parameter.values.len()).sum();
    ensure!(
        states * each <= MAX_VALUES || data.counted.is_fully_labelled(),
        "{states} states of {each} parameters each are above the limit of {MAX_VALUES} in all, unless every row has a label"
    );
    Ok(())
}

/// In nats, so it means the same in any units: about a thousandth of a standard error or less.
fn tolerance(data: &Sequences) -> f64 {
    (1e-7 + 1e-9 * data.len() as f64) * data.mean_weight()
}
