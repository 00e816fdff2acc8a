//! A state-space model as a table of parameters, for the ties, priors and single holds that its own
//! coordinates cannot keep.

use bda_core::family::{Domain, Parameter};
use bda_core::parameters::{self, Coordinates, Objective, Restriction, Roles};
use nalgebra::DMatrix;

use super::likelihood::Likelihood;
use super::parameterisation::{MATRICES, matrices};
use crate::structural::Structural;
use crate::{Result, Start, StateSpace};

/// The share of the largest variance that a variance of 0 starts from, since a run could not leave 0.
const LIFT: f64 = 1e-4;

impl Structural {
    /// The same components, with some valid values.
    pub(super) fn placeholder(self) -> Self {
        let value = |each: Parameter| match each.domain {
            Domain::Positive => 4.0,
            Domain::Real { .. } => 0.0,
            _ => 0.5,
        };
        Self { values: self.parameters().into_iter().map(value).collect(), ..self }
    }

    pub(super) fn parameters(&self) -> Vec<Parameter> {
        let parameter = |(index, name): (usize, String)| {
            let domain = match name.as_str() {
                _ if self.is_variance(index) => Domain::NonNegative,
                "period" => Domain::Positive,
                "damping" => Domain::Probability,
                _ => Domain::Real { units: vec![0.5] },
            };
            Parameter::new(name, [self.values[index]], domain)
        };
        self.names().into_iter().enumerate().map(parameter).collect()
    }
}

impl StateSpace {
    /// The parameters that a fit may change: those of a structural model by their names, or else the
    /// matrices, row by row. Only a model with a stationary start has its maps and its offset fitted.
    pub fn parameters(&self) -> Vec<Parameter> {
        if let Some(structural) = self.purely_structural() {
            return structural.parameters();
        }
        let is_stationary = *self.start() == Start::Stationary;
        let sds = self.step_covariance().diagonal().map(f64::sqrt);
        let parameter = |(name, matrix): (&str, DMatrix<f64>)| {
            let unit = |row: usize| if name == "transition" { 0.5 } else { sds[row] };
            let units = (0..matrix.len())
                .map(|entry| f64::from(is_stationary) * unit(entry / matrix.ncols()));
            let domain = match name.ends_with("covariance") {
                true => Domain::Covariance,
                false => Domain::Real { units: units.collect() },
            };
            Parameter::new(name, matrix.transpose().as_slice(), domain)
        };
        MATRICES.into_iter().zip(matrices(self)).map(parameter).collect()
    }

    /// The model with other values of its [`parameters`](Self::parameters), unless they are not valid.
    pub(super) fn with_values(&self, mut values: &[f64]) -> Option<Self> {
        if let Some(structural) = self.purely_structural() {
            let names = structural.names();
            let given =
                Vec::from_iter(names.iter().map(String::as_str).zip(values.iter().copied()));
            let model =
                Self::of_structural(Structural::new(&structural.components, &given).ok()?).ok()?;
            return model.with_start(self.start().clone()).ok();
        }
        self.with_matrices(matrices(self).map(|like| {
            DMatrix::from_row_slice(
                like.nrows(),
                like.ncols(),
                values.split_off(..like.len()).unwrap_or_default(),
            )
        }))
    }
}

/// The same `parameters`, with each variance above 0 and each covariance of full rank.
pub(super) fn lifted(parameters: &[Parameter]) -> Vec<Parameter> {
    let is_variance =
        |each: &Parameter, entry| each.is_variance(entry) || each.domain == Domain::NonNegative;
    let variances = parameters.iter().flat_map(|each| {
        (0..each.values.len())
            .filter(|&entry| is_variance(each, entry))
            .map(|entry| each.values[entry])
    });
    let largest =
        Some(variances.fold(0.0, f64::max)).filter(|largest| *largest > 0.0).unwrap_or(1.0);
    let lift = |each: &Parameter| {
        let value = |(entry, &value): (usize, &f64)| match value {
            0.0 if each.domain == Domain::Probability => 0.5,
            0.0 if is_variance(each, entry) => LIFT * largest,
            _ if each.is_variance(entry) => value * (1.0 + LIFT),
            _ => value,
        };
        Parameter { values: each.values.iter().enumerate().map(value).collect(), ..each.clone() }
    };
    parameters.iter().map(lift).collect()
}

/// The roles that some `restrictions` give to `parameters`.
pub(super) fn roles(
    parameters: &[Parameter],
    restrictions: &[(String, Restriction)],
) -> Result<Roles> {
    let mut roles = Roles::default();
    let lifted = lifted(parameters);
    let (at_start, given): (Vec<_>, Vec<_>) =
        restrictions.iter().partition(|each| matches!(each.1, Restriction::Held));
    given
        .into_iter()
        .try_for_each(|(path, restriction)| roles.restrict(&lifted, path, restriction))?;
    at_start
        .into_iter()
        .try_for_each(|(path, restriction)| roles.restrict(parameters, path, restriction))?;
    Ok(roles)
}

/// The likelihood of the models like one, by the values of their parameters.
pub(super) struct ByValues<'a> {
    pub(super) likelihood: &'a Likelihood<'a>,
    pub(super) like: &'a StateSpace,
}

impl ByValues<'_> {
    /// The objective around the `anchor`, which meets the `roles`.
    pub(super) fn objective<'a>(
        &'a self,
        roles: &'a Roles,
        anchor: Vec<Parameter>,
    ) -> Objective<'a> {
        Objective { likelihood: self, roles, coordinates: Coordinates::new(anchor, roles, &[]) }
    }
}

impl parameters::Likelihood for ByValues<'_> {
    fn value(&self, values: &[f64]) -> Option<f64> {
        Some(self.likelihood.ln_likelihood(&self.like.with_values(values)?).ln_density())
    }
}
