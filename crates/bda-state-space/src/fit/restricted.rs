//! Fits with holds, ties and priors. The model's own search keeps the holds of whole parameters, and the
//! shared objective finishes under the rest.

use bda_core::family::{Domain, Parameter};
use bda_core::optimise::progress::{Stage, Watcher};
use bda_core::parameters::{Restriction, Roles, values_of};

use super::maximise::no_model;
use super::parameterisation::Parameterisation;
use super::table::{ByValues, lifted, roles};
use super::{Estimate, Fit, Fitted, Role};
use crate::{Result, Sequences, StandardError, StateSpace};

impl Fit<'_> {
    /// Whether each of `parameters` is wholly held.
    pub(super) fn held(&self, parameters: &[Parameter]) -> Result<Vec<bool>> {
        Ok(roles(parameters, &self.restrictions)?.held(&lifted(parameters)))
    }

    /// The roles of the values of `model`, unless they only hold whole parameters.
    fn further_roles(&self, model: &StateSpace) -> Result<Option<Roles>> {
        let parameters = model.parameters();
        let mut roles = roles(&parameters, &self.restrictions)?;
        let mut kept = Roles::default();
        kept.add_whole_holds(&roles, &parameters, &self.held(&parameters)?);
        if roles == kept && roles.are_met(&values_of(&parameters)) {
            return Ok(None);
        }
        for entry in Parameterisation::structural_zeros(model)
            .into_iter()
            .filter(|_| model.purely_structural().is_none())
        {
            roles.restrict(
                &parameters,
                &format!("transition_covariance.{entry}"),
                &Restriction::At(0.0),
            )?;
        }
        Ok(Some(roles))
    }

    /// Goes on from a fit that kept only whole holds, to one that keeps every restriction.
    pub(super) fn finish(&self, fitted: Fitted, data: &Sequences) -> Result<Fitted> {
        let Some(roles) = self.further_roles(&fitted.model)? else { return Ok(fitted) };
        let likelihood = self.likelihood(data, data.rows().width())?;
        let by_values = ByValues { likelihood: &likelihood, like: &fitted.model };
        let mut anchor = lifted(&fitted.model.parameters());
        let mut start = roles.impose(&anchor)?.into_iter();
        anchor
            .iter_mut()
            .for_each(|each| each.values.fill_with(|| start.next().unwrap_or_default()));
        let objective = by_values.objective(&roles, anchor);
        let watcher = Watcher::new(self.callback.as_ref());
        let mut steps = 0;
        let proceed = &mut |step, value| {
            steps = step;
            watcher.allows(Stage::Climbing, step, value)
        };
        let (values, stop) = objective.maximise(self.max_steps, proceed).ok_or_else(no_model)?;
        let model = fitted.model.with_values(&values).ok_or_else(no_model)?;

        // A general model has coordinates that the data cannot determine, which a restriction may use up.
        let free = objective.coordinates.dimension();
        let n_parameters = free.min(fitted.criteria.n_parameters);
        self.fitted(model, (steps, stop), n_parameters, data)
    }

    /// Replaces the standard errors among the `estimates` of `model`, if more than whole parameters are held.
    pub(super) fn restrict_errors(
        &self,
        model: &StateSpace,
        data: &Sequences,
        estimates: &mut [Estimate],
    ) -> Result<()> {
        let Some(roles) = self.further_roles(model)? else { return Ok(()) };
        let likelihood = self.likelihood(data, data.rows().width())?;
        let by_values = ByValues { likelihood: &likelihood, like: model };
        let parameters = model.parameters();
        let objective = by_values.objective(&roles, parameters.clone());
        let all = |values: &[f64]| Some(values.to_vec());
        let variances = objective.variances(&all).unwrap_or_default();
        let fixed = objective.coordinates.fixes(&all).unwrap_or_default();
        let mut first = 0;
        for parameter in &parameters {
            let own = estimates.iter_mut().filter(|each| each.name == parameter.name);
            let mut own = Vec::from_iter(own);
            let columns = if let Some(Role::Entry(_, last)) = own.last().map(|each| each.role) {
                last + 1
            } else {
                1
            };
            for each in &mut own {
                let place = first
                    + if let Role::Entry(row, column) = each.role {
                        row * columns + column
                    } else {
                        0
                    };
                let is_zero = parameter.domain == Domain::NonNegative
                    && each.value == 0.0
                    && roles.is_free(place);
                each.standard_error = match variances.get(place) {
                    _ if fixed.get(place) == Some(&true) && !is_zero => StandardError::Fixed,
                    Some(variance) => StandardError::from_variance(*variance),
                    None => StandardError::Undetermined,
                };
            }
            first += parameter.values.len();
        }
        Ok(())
    }
}
