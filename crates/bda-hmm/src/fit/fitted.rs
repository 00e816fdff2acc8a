//! The result of a fit.

use std::sync::Arc;

use bda_core::ensure;
use nalgebra::DVector;

use super::constraints::FitConstraints;
use super::likelihood::{HmmLikelihood, reported_values};
use super::posterior::Posterior;
use super::progress::Stop;
use crate::emission::{Emissions, Product};
use crate::hmm::grouped;
use crate::{ByParameter, Criteria, Hmm, Result, Sequences, StandardError, Starts};

/// A fitted model, and how the fit went.
#[derive(Debug, Clone)]
pub struct Fitted<E = Product> {
    /// The model. From variational Bayes and Gibbs sampling, it is the posterior mean.
    pub model: Hmm<E>,
    /// Its likelihood, its number of free parameters, AIC and BIC.
    pub criteria: Criteria,
    /// Why the fit ended.
    pub stop: Stop,
    /// The objective at each step of the winning run: the log-likelihood, the log-posterior under
    /// MAP and before Gibbs sampling, or the variational bound.
    pub trace: Vec<f64>,
    /// How the search went, if there was one.
    pub starts: Option<Starts>,
    /// The states that are as narrow as the resolution of the data allows. Each holds a single value,
    /// or rows that lie on one line or plane.
    pub collapsed: Vec<usize>,
    /// The states that have too few rows to show a width, and take one from the fullest state.
    pub widened: Vec<usize>,
    /// Among the candidates of a [`Selection`], the part of the log-likelihood that was earned by
    /// states narrower than their rows can show. It does not count in the choice, and is usually 0.
    pub penalty: f64,
    /// Each prior of a Bayesian method: the model file's path of what it is on, and the prior.
    pub priors: Vec<(String, String)>,
    /// The posterior, from variational Bayes and Gibbs sampling.
    pub posterior: Option<Posterior>,
    #[doc(hidden)]
    pub setup: Arc<Setup>,
}

/// What a fit was allowed to do.
#[doc(hidden)]
pub struct Setup {
    pub(super) constraints: FitConstraints,
    /// The model that it set out from, whose zeros are structural.
    #[doc(hidden)]
    pub start: Hmm,
    pub(super) condition_on: usize,
    /// The start of a whole sequence, while that of `start` is the wider one of the rows that are counted.
    pub(super) first_row: Option<DVector<f64>>,
}

impl Setup {
    /// Whether the first state's distribution was fitted as a parameter of its own.
    #[doc(hidden)]
    pub fn has_free_start(&self) -> bool {
        !self.constraints.stationary && !self.constraints.held[0] && self.start.chain.has_moves()
    }
}

impl std::fmt::Debug for Setup {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Setup").finish_non_exhaustive()
    }
}

impl<E: Emissions> Fitted<E> {
    /// The standard error of each value, from the observed information on the data that were fitted.
    /// For p free parameters, it takes 2p gradients, each about a step of EM.
    ///
    /// # Errors
    /// For a fit with a [`posterior`](Self::posterior), or past 1,000 parameters.
    pub fn standard_errors(&self, data: &Sequences) -> Result<ByParameter<StandardError>> {
        let errors = self.standard_errors_of(data, &reported_values)?;
        Ok(grouped(self.model.erased().reported(), errors.into_iter()))
    }

    /// The same, for any `figures` that follow from the model, by the delta method.
    ///
    /// # Errors
    /// As [`standard_errors`](Self::standard_errors), or if a figure is not finite.
    #[doc(hidden)]
    pub fn standard_errors_of(
        &self,
        data: &Sequences,
        figures: &(dyn Fn(&Hmm) -> Vec<f64> + Sync),
    ) -> Result<Vec<StandardError>> {
        ensure!(
            self.posterior.is_none(),
            "a posterior has credible intervals, not standard errors"
        );
        let (model, Setup { constraints, start, condition_on, .. }) =
            (self.model.for_data(data)?, &*self.setup);
        HmmLikelihood::new(&model, constraints, data, *condition_on).standard_errors(figures, start)
    }

    /// Whether the fit has [`standard_errors`](Self::standard_errors) that take no more than a few
    /// seconds.
    #[doc(hidden)]
    pub fn has_cheap_standard_errors(&self) -> bool {
        let Criteria { n_parameters, n_observations, .. } = self.criteria;
        let (count, rows) = (n_parameters as f64, n_observations as f64);
        // In nanoseconds of one core, roughly.
        let per_row = 10.0 + 0.04 * self.model.chain.cost() as f64 + 0.15 * count;
        let cost = 2.0 * count * (rows + 2000.0) * per_row + 10.0 * count.powi(3);
        cost < 8e9 && self.stop == Stop::Converged && self.posterior.is_none()
    }
}

impl Fitted {
    /// Whether the moves from `state` were held.
    #[doc(hidden)]
    pub fn holds_moves(&self, state: usize) -> bool {
        self.setup.constraints.held.get(1 + state) == Some(&true)
    }

    /// Whether it gains less over a `smaller` model than half of what BIC charges for the difference.
    pub(super) fn falls_far_short_of<E>(&self, smaller: &Fitted<E>) -> bool {
        let (own, other) = (self.criteria, smaller.criteria);
        let gain = own.ln_likelihood - other.ln_likelihood;
        let charge = 0.5 * (own.bic - other.bic) + gain;
        gain - self.penalty + smaller.penalty < 0.5 * charge
    }

    pub(super) fn typed<E: Emissions>(self, like: &E) -> Fitted<E> {
        let Self {
            model,
            criteria,
            stop,
            trace,
            starts,
            collapsed,
            widened,
            penalty,
            priors,
            posterior,
            setup,
        } = self;
        Fitted {
            model: model.typed(like),
            criteria,
            stop,
            trace,
            starts,
            collapsed,
            widened,
            penalty,
            priors,
            posterior,
            setup,
        }
    }
}

/// Fits with each of several numbers of states.
#[derive(Debug, Clone)]
pub struct Selection<E = Product> {
    /// The fits, from the fewest states to the most.
    pub candidates: Vec<Fitted<E>>,
    /// The index of the best: by BIC, or by the bound under variational Bayes, once each fit's
    /// [`penalty`](Fitted::penalty) is taken off its likelihood.
    pub chosen: usize,
}

impl<E> Selection<E> {
    #[doc(hidden)]
    pub fn of(candidates: Vec<Fitted<E>>) -> Self {
        let cost = |index: &usize| {
            let fit = &candidates[*index];
            let elbo = fit.posterior.as_ref().and_then(Posterior::elbo);
            fit.penalty + elbo.map_or(0.5 * fit.criteria.bic, |elbo| -elbo)
        };
        let chosen = (0..candidates.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        Self { candidates, chosen }
    }

    /// The chosen fit.
    pub fn best(&self) -> &Fitted<E> {
        &self.candidates[self.chosen]
    }
}
