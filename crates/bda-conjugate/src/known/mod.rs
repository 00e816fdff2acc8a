//! Families with one parameter held at a known value, which is what gives them a conjugate prior.

mod beta_negative_binomial;
mod negative_binomial;
mod normal;

pub use beta_negative_binomial::BetaNegativeBinomial;
pub use negative_binomial::KnownSuccesses;
pub use normal::{KnownMean, KnownSd};

use bda_core::{Error, Result};

/// The one value that `with_parameters` takes.
fn only(values: &[f64]) -> Result<f64> {
    match values {
        &[value] => Ok(value),
        _ => Err(Error::Invalid(format!("{} values were given for 1 parameter", values.len()))),
    }
}
