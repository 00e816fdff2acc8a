//! Exact Bayesian inference.

mod bulk;
pub mod comparison;
mod conjugate;
mod dirichlet;
mod display;
mod error;
mod expected;

pub use conjugate::{Conjugate, DefaultPrior, Marginals, MeanField, StatisticOf};
pub use dirichlet::DirichletPrior;
pub use error::{Error, Result};
pub use expected::Expected;
