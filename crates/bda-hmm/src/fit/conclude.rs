//! From the optimum to the result: the posterior if it is wanted, the order of states, the score.

use std::borrow::Cow;
use std::sync::Arc;

use bda_core::family::Domain;

use super::constraints::FitConstraints;
use super::fitted::{Fitted, Setup};
use super::gibbs::Gibbs;
use super::iteration::{EmRun, Iteration, Optimum, plain_steps};
use super::likelihood::HmmLikelihood;
use super::options::{Fit, Method};
use super::ordering::{order_by, permitted};
use super::posterior::{Form, Posterior};
use super::progress::{Stage, Stop, Watcher};
use super::run::ALREADY_ORDERED;
use super::silence;
use super::step::Em;
use super::variational::Variational;
use crate::emission::Pick;
use crate::engine::Memo;
use crate::{Criteria, Hmm, Result, Sequences, Starts};

const DRAWS: usize = 4000;

fn is_possible(model: &Hmm, data: &Sequences) -> bool {
    model.engine(data).score(false, &mut Memo::default()).possible().is_ok()
}

/// `model`, with a trace of each probability that is 0 only because the fit made it so. A move or a symbol
/// that is seen only in the rows that are conditioned on must not make them impossible.
fn without_fitted_zeros(model: &Hmm, setup: &Setup) -> Result<Hmm> {
    const TRACE: f64 = 1e-12;
    let mut values = Vec::new();
    for (own, start) in model.parameters(&[]).into_iter().zip(setup.start.parameters(&[])) {
        let least = if matches!(own.domain, Domain::Simplex) { TRACE } else { 0.0 };
        let raised =
            |(own, start): (&f64, f64)| if *own == 0.0 && start > 0.0 { least } else { *own };
        values.extend(own.values.iter().zip(start.values).map(raised));
    }
    setup.constraints.assemble(model, &values)
}

impl Fit<'_> {
    /// Goes on from the optimum to the posterior if that is wanted, puts the states `in_order` of
    /// their means, and scores the result.
    pub(super) fn conclude(
        &self,
        mut optimum: Optimum<Hmm>,
        starts: Option<Starts>,
        in_order: bool,
        mut setup: Setup,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Fitted> {
        let counted = data.after(self.condition_on);
        let mut posterior =
            self.posterior(&mut optimum, Em::new(&counted, &setup.constraints), watcher)?;
        let stepped =
            (optimum.stop == Stop::StepsDone && posterior.is_none()).then(|| optimum.point.clone());
        if posterior.is_none() {
            setup.constraints.widened =
                self.widen(&mut optimum, &setup.constraints, &counted, watcher)?;
        }
        let mut hmm = optimum.point;
        if let Some(initial) = setup.first_row.take().filter(|_| posterior.is_none()) {
            hmm.chain = hmm.chain.with_initial(initial.clone());
            setup.start.chain = setup.start.chain.with_initial(initial);
        }
        if self.condition_on > 0 && posterior.is_none() && !is_possible(&hmm, data) {
            hmm = without_fitted_zeros(&hmm, &setup)?;
        }
        if self.condition_on > 0 && posterior.is_none() && self.em_steps.is_none() {
            (hmm, optimum.stop) = self.given_first_rows(hmm, optimum.stop, &setup, data, watcher);
        }
        if self.finds_silences && self.em_steps.is_none() {
            hmm.emissions.visibility.silent = silence::by_posteriors(&hmm, data)?;
        }
        if in_order {
            let wanted = order_by(&hmm, &setup.constraints.kinds, self.order.as_ref(), &counted);
            let order = permitted(&wanted, &hmm, &setup.constraints);
            bda_core::usage!(self.order.is_none() || order == wanted, "{ALREADY_ORDERED}");
            hmm = hmm.reordered(&order);
            let was_widened = |state: &usize| setup.constraints.widened.contains(&order[*state]);
            setup.constraints.widened = (0..order.len()).filter(was_widened).collect();
            posterior = posterior.map(|posterior| posterior.reordered(&order)).transpose()?;
        }
        setup.constraints.visibility.clone_from(&hmm.emissions.visibility);
        let constraints = &setup.constraints;
        let score = hmm.score_checked(data, self.condition_on)?;
        if score.ln_likelihood == f64::NEG_INFINITY {
            hmm.engine(data).score(false, &mut Memo::default()).possible()?;
        }
        if let Some(stepped) = stepped {
            // The trace is that of EM, and so ends before any widening.
            let last = match constraints.widened.is_empty() {
                true => score.ln_likelihood,
                false => stepped.score_checked(data, self.condition_on)?.ln_likelihood,
            };
            optimum.trace.push(last + constraints.ln_prior(&hmm));
        }
        Ok(Fitted {
            criteria: Criteria::new(
                score.ln_likelihood,
                constraints
                    .coordinates(&setup.start)
                    .dimension()
                    .saturating_sub(constraints.redundant_parameters(&setup.start, &counted)),
                score.n_observations,
            ),
            collapsed: constraints.collapsed(&hmm),
            widened: constraints.widened.clone(),
            priors: constraints
                .prior
                .as_ref()
                .map_or_else(Vec::new, |prior| prior.describe(&hmm.chain)),
            stop: optimum.stop,
            trace: optimum.trace,
            setup: Arc::new(setup),
            model: hmm,
            starts,
            posterior,
            penalty: 0.0,
        })
    }

    /// Gives a width to each state whose rows are too few to show one, and fits the rest again around
    /// those, which may starve another. Returns those states. Fixed steps of EM are not added to,
    /// and their result stands unless a state has collapsed.
    fn widen(
        &self,
        optimum: &mut Optimum<Hmm>,
        constraints: &FitConstraints,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Vec<usize>> {
        const MOST_ROUNDS: usize = 8;
        let mut constraints = Cow::Borrowed(constraints);
        let mut widened = Vec::new();
        for round in 1..=MOST_ROUNDS {
            let rows =
                Vec::from_iter(optimum.occupancy.iter().map(|rows| rows / data.mean_weight()));
            let is_left_alone =
                self.em_steps.is_some() && constraints.collapsed(&optimum.point).is_empty();
            if is_left_alone || !constraints.may_need_widths(&optimum.point, &rows) {
                break;
            }
            let found = constraints.to_mut().widen(&mut optimum.point, data)?;
            widened.extend_from_slice(&found);
            if found.is_empty()
                || optimum.stop != Stop::Converged
                || self.em_steps.is_some()
                || round == MOST_ROUNDS
            {
                break;
            }
            *optimum = self.maximise(optimum.point.clone(), &constraints, data, watcher)?;
        }
        widened.sort_unstable();
        widened.dedup();
        Ok(widened)
    }

    /// The likelihood given the first rows has no EM of its own. So it is maximised by its gradient,
    /// from `hmm`, which was fitted to the later rows as if they began the sequences.
    fn given_first_rows(
        &self,
        hmm: Hmm,
        stop: Stop,
        setup: &Setup,
        data: &Sequences,
        watcher: &Watcher,
    ) -> (Hmm, Stop) {
        let mut start = hmm.clone();
        if setup.has_free_start() {
            start.chain = hmm.chain.with_initial(setup.start.initial().clone());
            start = setup.constraints.imposed(start).unwrap_or_else(|_| hmm.clone());
        }
        let likelihood = HmmLikelihood::new(&start, &setup.constraints, data, self.condition_on);
        let proceed = &mut |step, value| watcher.allows(Stage::Climbing, step, value);
        let finished =
            likelihood.maximise(self.max_steps.unwrap_or(super::run::MAX_STEPS), proceed);
        finished
            .filter(|(model, _)| likelihood.value_at(model) > likelihood.value_at(&hmm))
            .unwrap_or((hmm, stop))
    }

    /// Runs variational Bayes or Gibbs sampling from `optimum`, and leaves the posterior mean there.
    fn posterior(
        &self,
        optimum: &mut Optimum<Hmm>,
        em: Em,
        watcher: &Watcher,
    ) -> Result<Option<Posterior>> {
        let (start, data) = (&optimum.point, em.data);
        let (mean, form) = match (self.method, &em.constraints.prior) {
            (Method::Variational, Some(prior)) => {
                let mut variational = Variational { em, prior, start };
                let first = variational.first_posterior()?;
                let Optimum { point: distribution, trace, stop, .. } = match self.em_steps {
                    Some(steps) => {
                        let mut stepped =
                            plain_steps(&mut variational, first, steps.saturating_sub(1), watcher)?;
                        stepped.trace.push(variational.step(&stepped.point)?.0);
                        stepped
                    }
                    None => self.finish(EmRun::new(variational, first)?, data, watcher)?,
                };
                let elbo = trace[trace.len() - 1];
                (optimum.trace, optimum.stop) = (trace, stop);
                (distribution.pick(start, Pick::Mean)?, Form::Variational { distribution, elbo })
            }
            (Method::Gibbs, Some(prior)) => {
                let draws = Gibbs { em, prior, start, watcher }
                    .run(self.draws.unwrap_or(DRAWS), self.seed)?;
                let mixed = if draws.have_mixed() { Stop::Converged } else { Stop::NotMixed };
                optimum.stop = if watcher.is_interrupted() { Stop::Interrupted } else { mixed };
                (start.with_values(draws.means().as_slice())?, Form::Sampled(draws))
            }
            _ => return Ok(None),
        };
        optimum.point = mean.clone();
        Ok(Some(Posterior { mean, form }))
    }
}
