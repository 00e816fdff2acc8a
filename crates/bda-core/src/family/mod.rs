//! Families: distributions that can be fitted to weighted rows.

mod bernoulli;
mod binomial;
mod bulk;
mod categorical;
mod constraints;
mod delegate;
mod kernels;
mod multivariate_normal;
mod normal;
mod parameter;
mod placeholders;
mod poisson;
mod regression;
mod statistics;
mod traits;

pub use bernoulli::Bernoulli;
pub use binomial::BinomialWithTrials;
pub use bulk::{fit, ln_densities, write_ln_densities};
pub use constraints::Constraints;
pub use parameter::{Domain, Parameter};
pub use poisson::PoissonWithExposure;
pub use regression::Regression;
pub use statistics::{Counts, EventTotals, Moments, Scatter, TrialTotals, Triangle};
pub use traits::{Family, LogDensity, Statistic};
