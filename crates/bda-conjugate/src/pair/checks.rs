//! What every pair requires before it gives a distribution.

use bda_core::Univariate;

use crate::{Error, Result};

pub(super) fn boxed<E: Into<Error>>(
    made: Result<impl Univariate + 'static, E>,
) -> Result<Box<dyn Univariate>> {
    Ok(Box::new(made.map_err(Into::into)?))
}

/// Requires that `response` is one of `responses`.
pub(super) fn require_response(response: usize, responses: usize) -> Result<()> {
    if response < responses {
        return Ok(());
    }
    Err(Error::Invalid(format!("there is no response {response} among {responses}")))
}

/// The value in `column` of a row to predict, or NaN if the row stops short.
pub(super) fn condition(row: &[f64], column: usize) -> f64 {
    row.get(column).copied().unwrap_or(f64::NAN)
}

/// Requires that the hyperparameters of `prior` are `finite`, and that each of `needs` is met.
pub(super) fn require_all(
    prior: &dyn std::fmt::Display,
    finite: bool,
    needs: &[(bool, &'static str)],
) -> Result<()> {
    if !finite {
        return Err(Error::Invalid("the data are too large: their totals overflow".into()));
    }
    needs
        .iter()
        .find(|(met, _)| !met)
        .map_or(Ok(()), |(_, cause)| Err(Error::improper(prior, cause)))
}
