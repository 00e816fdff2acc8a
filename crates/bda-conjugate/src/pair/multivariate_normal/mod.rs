//! The prior for a multivariate normal.

mod default;
mod mean_field;
mod prior;
mod regression;
mod text;

pub use prior::MultivariateNormalPrior;
pub use regression::MultivariateRegressionPrior;
