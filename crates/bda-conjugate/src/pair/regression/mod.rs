//! Priors for linear regression.

mod default;
mod g_prior;
mod line;
mod mean_field;
mod prior;
mod text;

pub use g_prior::GPrior;
pub use prior::RegressionPrior;
