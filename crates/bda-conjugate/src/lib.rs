//! Exact Bayesian inference.

mod bulk;
mod conjugate;
mod error;
mod expected;

pub use conjugate::{Conjugate, DefaultPrior, Marginals, MeanField, StatisticOf};
pub use error::{Error, Result};
pub use expected::Expected;
