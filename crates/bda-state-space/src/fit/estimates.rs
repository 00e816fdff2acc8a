//! Fitted parameters, with standard errors from the observed information.

use bda_core::optimise::information::{Function, jacobian, observed_information, variances};

use crate::StandardError;

/// One fitted parameter.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// Its name in a structural model, such as `level` or `ar_1`, or else that of its matrix.
    pub name: String,
    /// What kind of parameter it is.
    pub role: Role,
    /// Its value.
    pub value: f64,
    /// Its uncertainty.
    pub standard_error: StandardError,
}

/// What an [`Estimate`] is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The variance of a component's noise, or of the irregular term.
    Variance,
    /// A parameter of a cycle or an autoregression.
    Coefficient,
    /// The coefficient of the predictor with this index.
    Predictor(usize),
    /// The entry of a matrix in this row and column.
    Entry(usize, usize),
}

/// The standard error of each of some `values`, at a maximum of a function with this `gradient`.
pub(super) fn standard_errors(
    gradient: &Function,
    values: &Function,
    at: &[f64],
) -> Vec<StandardError> {
    let steps = vec![1e-4; at.len()];
    let found = observed_information(gradient, at, &steps).zip(jacobian(values, at, &steps));
    match found {
        Some((information, mut jacobian)) => {
            // In its own units a value's variance might overflow.
            let units: Vec<_> =
                jacobian.row_iter().map(|row| row.amax().max(f64::MIN_POSITIVE)).collect();
            jacobian.row_iter_mut().zip(&units).for_each(|(mut row, unit)| row /= *unit);
            let error = |(variance, unit): (f64, f64)| match StandardError::from_variance(variance)
            {
                StandardError::Value(error) => StandardError::Value(error * unit),
                other => other,
            };
            variances(&information, &jacobian).into_iter().zip(units).map(error).collect()
        }
        None => vec![StandardError::Undetermined; values(at).map_or(0, |values| values.len())],
    }
}
