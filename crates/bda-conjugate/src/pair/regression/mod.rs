//! Priors for linear regression.

mod g_prior;
mod line;
mod prior;
mod text;

pub use g_prior::GPrior;
pub use prior::RegressionPrior;
