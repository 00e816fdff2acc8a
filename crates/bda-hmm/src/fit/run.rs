//! A fit from start to end.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::climb::{Ascent, Climb, Summit, walk};
use super::fitted::{Fitted, Selection, Setup};
use super::gibbs::Gibbs;
use super::matching::order_by_mean;
use super::options::{Fit, Method};
use super::posterior::{Form, Posterior};
use super::progress::{Stop, Watcher};
use super::rules::Rules;
use super::search::{Search, Starts};
use super::step::Em;
use super::survey;
use super::variational::Variational;
use crate::chain::require_states;
use crate::emission::{Emissions, Pick, Product};
use crate::engine::Memo;
use crate::error::ensure;
use crate::{Criteria, Hmm, Result, Sequences};

const MAX_STEPS: usize = 5000;
const MAX_STARTS: usize = 100_000;
const DRAWS: usize = 4000;

impl Fit<'_> {
    /// Looks for the best fit with the families and number of states of `emissions`, whose own
    /// parameters do not matter. Unless labels or the topology order the states, they come in order
    /// of the first numeric column's mean.
    ///
    /// # Errors
    /// If the data do not suit the families or cannot support so many states, or the options clash.
    pub fn search<E: Emissions>(&self, emissions: E, data: &Sequences) -> Result<Fitted<E>> {
        Ok(self.search_product(emissions.to_product(), data)?.typed(&emissions))
    }

    /// [`search`](Self::search) with each number of `states`, for the families of `emissions`.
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
        // The largest goes first, since it is the one that the data may refuse.
        let fits = states.rev().map(|count| {
            Ok(self.search_product(product.select(&vec![0; count]), data)?.typed(&emissions))
        });
        let mut candidates = fits.collect::<Result<Vec<_>>>()?;
        candidates.reverse();
        Ok(Selection::of(candidates))
    }

    /// Fits from one given model. Its states keep their order, and its zeros stay zero.
    ///
    /// # Errors
    /// If the data do not suit the model or are impossible under it, or the options clash.
    pub fn refine<E: Emissions>(&self, start: &Hmm<E>, data: &Sequences) -> Result<Fitted<E>> {
        Ok(self.refine_product(start.for_data(data)?, data)?.typed(start.emissions()))
    }

    fn refine_product(&self, start: Hmm, data: &Sequences) -> Result<Fitted> {
        data.require_longer_than(self.condition_on)?;
        let (counted, watcher) =
            (data.after(self.condition_on), Watcher::new(self.callback.as_ref()));
        let rules = Rules::new(self, &start, &counted)?;
        let (mut em, start) = (Em::new(&counted, &rules), rules.tied(start)?);
        let summit = match (self.method, self.em_steps) {
            (Method::Variational | Method::Gibbs, _) => {
                Ok(Summit { point: start.clone(), trace: Vec::new(), stop: Stop::Converged })
            }
            (_, Some(steps)) => walk(&mut em, start.clone(), steps, &watcher),
            _ => Climb::new(em, start.clone())
                .and_then(|climb| self.finish(climb, &counted, &watcher)),
        };
        let summit = summit.map_err(|error| {
            error.relocated(|row| data.row_after(self.condition_on, row), |column| column)
        })?;
        self.conclude(
            summit,
            None,
            false,
            Setup { rules, start, condition_on: self.condition_on },
            data,
            &watcher,
        )
    }

    fn search_product(&self, emissions: Product, data: &Sequences) -> Result<Fitted> {
        ensure!(
            self.holds.is_empty(),
            "holding a parameter needs a model to start from, which gives its value"
        );
        ensure!(
            (1..=MAX_STARTS).contains(&self.starts.unwrap_or(1)),
            "a search takes 1 to {MAX_STARTS} starts"
        );
        data.require_longer_than(self.condition_on)?;
        let blank = self.blank(emissions, data)?;
        blank.check(data)?;
        let (counted, watcher) =
            (data.after(self.condition_on), Watcher::new(self.callback.as_ref()));
        survey::require_support(&blank, &counted)?;
        let rules = Rules::new(self, &blank, &counted)?;
        let (summit, starts) = self.optimum(&blank, &rules, &counted, &watcher)?;
        self.conclude(
            summit,
            starts,
            rules.exchangeable,
            Setup { rules, start: blank, condition_on: self.condition_on },
            data,
            &watcher,
        )
    }

    fn optimum(
        &self,
        blank: &Hmm,
        rules: &Rules,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<(Summit<Hmm>, Option<Starts>)> {
        let smaller = || {
            let emissions = blank.emissions.select(&vec![0; blank.states() - 1]);
            let blank = self.blank(emissions, data)?;
            Ok(self.optimum(&blank, &Rules::new(self, &blank, data)?, data, watcher)?.0.point)
        };
        let Self { topology, starts, seed, .. } = *self;
        let search =
            Search { data, rules, blank, topology, starts, seed, watcher, smaller: &smaller };
        if let (Some(steps), Method::MaximumLikelihood | Method::Map) = (self.em_steps, self.method)
        {
            return Ok((
                walk(&mut Em::new(data, rules), search.single_start()?, steps, watcher)?,
                None,
            ));
        }
        let (climb, starts) = search.run()?;
        Ok((self.finish(climb, data, watcher)?, Some(starts)))
    }

    fn finish<A: Ascent>(
        &self,
        climb: Climb<A>,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Summit<A::Point>> {
        // In nats, so it means the same in any units: about a thousandth of a standard error or less.
        let tolerance = (1e-7 + 1e-9 * data.len() as f64) * data.mean_weight();
        climb.finish(self.max_steps.unwrap_or(MAX_STEPS), tolerance, watcher)
    }

    /// Goes on from the optimum to the posterior if that is wanted, puts the states `in_order` of
    /// their means, and scores the result.
    fn conclude(
        &self,
        mut summit: Summit<Hmm>,
        starts: Option<Starts>,
        in_order: bool,
        setup: Setup,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Fitted> {
        let (rules, counted) = (&setup.rules, data.after(self.condition_on));
        let mut posterior = self.posterior(&mut summit, Em::new(&counted, rules), watcher)?;
        let mut hmm = summit.point;
        if self.condition_on > 0 && posterior.is_none() && self.em_steps.is_none() {
            hmm = self.for_first_rows(hmm, &setup, data, watcher);
        }
        if in_order {
            let order = order_by_mean(&hmm, &counted);
            hmm = hmm.reordered(&order);
            posterior = posterior.map(|posterior| posterior.reordered(&order)).transpose()?;
        }
        let score = hmm.score_checked(data, self.condition_on)?;
        if score.ln_likelihood == f64::NEG_INFINITY {
            hmm.engine(data).score(false, &mut Memo::default()).possible()?;
        }
        if summit.stop == Stop::StepsDone && posterior.is_none() {
            summit.trace.push(score.ln_likelihood + rules.ln_prior(&hmm));
        }
        Ok(Fitted {
            criteria: Criteria::new(
                score.ln_likelihood,
                rules.chart(&setup.start).dimension(),
                score.n_observations,
            ),
            collapsed: rules.collapsed(&hmm),
            priors: rules.prior.as_ref().map_or_else(Vec::new, |prior| prior.describe(&hmm.chain)),
            stop: summit.stop,
            trace: summit.trace,
            setup: Arc::new(setup),
            model: hmm,
            starts,
            posterior,
        })
    }

    /// A model that was fitted to the rows counted is scored given the rows before them, where its
    /// start applies. So the start is fitted again there, and then all else, if that scores better.
    fn for_first_rows(&self, hmm: Hmm, setup: &Setup, data: &Sequences, watcher: &Watcher) -> Hmm {
        let mut afresh = hmm.clone();
        if setup.has_free_start() {
            afresh.chain = hmm.chain.with_initial(setup.start.initial().clone());
        }
        let restarted =
            afresh.expected_counts(data).ok().filter(|_| setup.has_free_start()).map(|counts| {
                Hmm {
                    chain: hmm.chain.with_initial(&counts.starts / counts.starts.sum()),
                    ..hmm.clone()
                }
            });
        let refitted = Climb::new(Em::new(data, &setup.rules), afresh)
            .and_then(|climb| self.finish(climb, data, watcher));
        let refitted = refitted
            .ok()
            .map(|summit| summit.point)
            .filter(|model| setup.rules.collapsed(model).is_empty());
        let score = |model: &Hmm| {
            let score = model.score_checked(data, self.condition_on);
            score.map_or(f64::NEG_INFINITY, |score| {
                score.ln_likelihood + setup.rules.ln_prior(model)
            })
        };
        restarted
            .into_iter()
            .chain(refitted)
            .fold(hmm, |best, other| if score(&other) > score(&best) { other } else { best })
    }

    /// Runs variational Bayes or Gibbs sampling from `summit`, and leaves the posterior mean there.
    fn posterior(
        &self,
        summit: &mut Summit<Hmm>,
        em: Em,
        watcher: &Watcher,
    ) -> Result<Option<Posterior>> {
        let (start, data) = (&summit.point, em.data);
        let (mean, form) = match (self.method, &em.rules.prior) {
            (Method::Variational, Some(prior)) => {
                let mut variational = Variational { em, prior, start };
                let first = variational.first_belief()?;
                let Summit { point: belief, trace, stop } = match self.em_steps {
                    Some(steps) => {
                        let mut walked =
                            walk(&mut variational, first, steps.saturating_sub(1), watcher)?;
                        walked.trace.push(variational.step(&walked.point)?.0);
                        walked
                    }
                    None => self.finish(Climb::new(variational, first)?, data, watcher)?,
                };
                let elbo = trace[trace.len() - 1];
                (summit.trace, summit.stop) = (trace, stop);
                (belief.pick(start, Pick::Mean)?, Form::Variational { belief, elbo })
            }
            (Method::Gibbs, Some(prior)) => {
                let draws = Gibbs { em, prior, start, watcher }
                    .run(self.draws.unwrap_or(DRAWS), self.seed)?;
                let mixed = if draws.max_rhat <= 1.05 { Stop::Converged } else { Stop::NotMixed };
                summit.stop = if watcher.is_interrupted() { Stop::Interrupted } else { mixed };
                (start.with_values(draws.means().as_slice())?, Form::Sampled(draws))
            }
            _ => return Ok(None),
        };
        summit.point = mean.clone();
        Ok(Some(Posterior { mean, form }))
    }
}
