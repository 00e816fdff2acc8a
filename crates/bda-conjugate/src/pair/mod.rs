//! The named conjugate pairs, one prior to a file, and the pieces that they share.

mod beta;
mod categorical;
mod gamma;
mod integers;
mod lanes;
mod multivariate_normal;
mod noise;
mod normal;
mod normal_mean;
mod normal_variance;
mod pseudo_rows;
mod rate_families;
mod regression;
mod spread;
mod trial_families;

pub use beta::{BernoulliPrior, BetaPrior, BinomialPrior, NegativeBinomialPrior};
pub use categorical::{CategoricalPrior, MultinomialPrior, SymbolPrior};
pub use gamma::{ExponentialPrior, ExposurePrior, GammaPrior, PoissonPrior};
pub use multivariate_normal::MultivariateNormalPrior;
pub use normal::NormalPrior;
pub use normal_mean::NormalMeanPrior;
pub use normal_variance::NormalVariancePrior;
pub use regression::{GPrior, RegressionPrior};

use bda_core::Univariate;

use crate::{Error, Result};

/// How many rows a default prior is worth for a location, which so spreads ten times as widely as
/// the rows do.
const WEAK_COUNT: f64 = 0.01;
/// A default prior's guess at one state's spread, as a share of the pooled spread. It is low, since
/// a guess that is too high widens a narrow state, and one that is too low costs little.
const WEAK_SPREAD: f64 = 0.2;

fn boxed<E: Into<Error>>(
    made: Result<impl Univariate + 'static, E>,
) -> Result<Box<dyn Univariate>> {
    Ok(Box::new(made.map_err(Into::into)?))
}

/// Requires that `response` is one of `responses`.
fn require_response(response: usize, responses: usize) -> Result<()> {
    if response < responses {
        return Ok(());
    }
    Err(Error::Invalid(format!("there is no response {response} among {responses}")))
}

/// The value in `column` of a row to predict, or NaN if the row stops short.
fn condition(row: &[f64], column: usize) -> f64 {
    row.get(column).copied().unwrap_or(f64::NAN)
}

/// Requires a pooled statistic to have some `weight`.
fn require_rows(weight: f64) -> Result<()> {
    if weight > 0.0 {
        return Ok(());
    }
    Err(Error::Invalid("there are no observed rows to scale a default prior to".into()))
}

/// Requires that the hyperparameters of `prior` are `finite`, and that each of `needs` is met.
fn require_all(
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
