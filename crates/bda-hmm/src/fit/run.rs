//! A fit from start to end.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bda_core::distribution::Categorical;
use nalgebra::{DMatrix, DVector};

use super::climb::{Ascent, Climb, Summit, walk};
use super::fitted::{Fitted, Selection, Setup};
use super::gibbs::Gibbs;
use super::options::{Fit, Method, Topology};
use super::posterior::{Form, Posterior};
use super::progress::{Stop, Watcher};
use super::rules::{PredictorRange, Rules};
use super::search::{Search, Starts};
use super::step::Em;
use super::survey;
use super::variational::Variational;
use crate::chain::require_states;
use crate::emission::{Emissions, Pick, Product};
use crate::engine::Memo;
use crate::error::ensure;
use crate::{Chain, Criteria, Hmm, Predictor, Result, Sequences};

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
        let Self { topology, starts, seed, .. } = *self;
        let search = Search {
            data: &counted,
            rules: &rules,
            blank: &blank,
            topology,
            starts,
            seed,
            watcher: &watcher,
        };
        let (mut summit, starts) = match self.em_steps {
            Some(steps) if matches!(self.method, Method::MaximumLikelihood | Method::Map) => (
                walk(&mut Em::new(&counted, &rules), search.single_start()?, steps, &watcher)?,
                None,
            ),
            _ => search.run().and_then(|(climb, starts)| {
                Ok((self.finish(climb, &counted, &watcher)?, Some(starts)))
            })?,
        };
        if rules.exchangeable {
            summit.point = summit.point.reordered(&order_by_mean(&summit.point, &counted));
        }
        self.conclude(
            summit,
            starts,
            Setup { rules, start: blank, condition_on: self.condition_on },
            data,
            &watcher,
        )
    }

    /// The model with a chain that is uniform over the moves that the topology allows.
    fn blank(&self, emissions: Product, data: &Sequences) -> Result<Hmm> {
        let states = require_states(emissions.states()?)?;
        let uniform = vec![1.0 / states as f64; states];
        let chain = match self.topology {
            Topology::Independent => Chain::independent(uniform)?,
            Topology::Full => Chain::new(&uniform, DMatrix::repeat(states, states, uniform[0]))?,
            Topology::LeftRight => {
                ensure!(
                    !self.stationary,
                    "a left-right chain starts in its first state, so its start cannot be stationary"
                );
                let onward = |from: usize, to: usize| {
                    0.5 * (f64::from(to == from) + f64::from(to == (from + 1).min(states - 1)))
                };
                Chain::new(
                    DVector::from_fn(states, |state, _| f64::from(state == 0)).as_slice(),
                    DMatrix::from_fn(states, states, onward),
                )?
            }
        };
        let (first, width) = (emissions.width(), data.rows().width());
        let needed = first.saturating_add(self.predictors);
        ensure!(width == needed, "the model takes {needed} columns, but the data have {width}");
        let predictor = |column| {
            Ok(Predictor {
                centre: PredictorRange::of(data.rows(), column)?.mean,
                slopes: DMatrix::zeros(states, states),
            })
        };
        Hmm::from_chain(
            chain.with_predictors((first..width).map(predictor).collect::<Result<_>>()?)?,
            emissions,
        )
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

    /// Goes on from the optimum to the posterior if that is wanted, and scores the result.
    fn conclude(
        &self,
        mut summit: Summit<Hmm>,
        starts: Option<Starts>,
        setup: Setup,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Fitted> {
        let (rules, counted) = (&setup.rules, data.after(self.condition_on));
        let posterior = self.posterior(&mut summit, Em::new(&counted, rules), watcher)?;
        let mut hmm = summit.point;
        if self.condition_on > 0
            && setup.has_free_start()
            && posterior.is_none()
            && self.em_steps != Some(0)
        {
            // The start was fitted to the first row counted, but will be applied to the first of all.
            let afresh =
                Hmm { chain: hmm.chain.with_initial(setup.start.initial().clone()), ..hmm.clone() };
            let starts = afresh
                .expected_counts(data)
                .map_or_else(|_| hmm.initial().clone(), |counts| counts.starts);
            hmm.chain = hmm.chain.with_initial(&starts / starts.sum());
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
            hmm,
            starts,
            posterior,
        })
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

/// The states in order of the mean of the first column of numbers, or else of the first column.
fn order_by_mean(model: &Hmm, data: &Sequences) -> Vec<usize> {
    let mut order: Vec<_> = (0..model.states()).collect();
    let layout = || model.emissions.layout();
    if let Some((block, columns)) =
        layout().find(|(block, _)| block.members::<Categorical>().is_none()).or(layout().next())
    {
        let row: Vec<_> =
            columns.map(|column| survey::typical_value(data.rows().column(column))).collect();
        let mean = |state| {
            block.marginal(state, 0, &row).map(|own| own.mean().unwrap_or_else(|| own.median()))
        };
        let means: Vec<_> = (0..model.states())
            .map(|state| {
                mean(state).unwrap_or_else(|| {
                    block.parameters(state).first().map_or(0.0, |first| first.values[0])
                })
            })
            .collect();
        order.sort_by(|&a, &b| means[a].total_cmp(&means[b]));
    }
    order
}
