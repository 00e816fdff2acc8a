//! Families: distributions that can be fitted to weighted rows.

mod bernoulli;
mod beta;
mod binomial;
mod bulk;
mod categorical;
mod constraints;
mod delegate;
mod exponential;
mod gamma;
mod gamma_with_zeros;
mod independent_normals;
mod kernels;
mod log_normal;
mod mixture;
mod multinomial;
mod multivariate_normal;
mod negative_binomial;
mod normal;
mod parameter;
mod placeholders;
mod poisson;
mod regression;
mod shape;
mod statistics;
mod student_t;
mod traits;
mod von_mises;

pub use bernoulli::Bernoulli;
pub use binomial::BinomialWithTrials;
pub use bulk::{fit, ln_densities, write_ln_densities};
pub use constraints::Constraints;
pub use gamma_with_zeros::GammaWithZeros;
pub use independent_normals::{DiagonalNormal, IndependentNormals, SphericalNormal};
pub use multinomial::MultinomialCounts;
pub use parameter::{Domain, Parameter};
pub use poisson::PoissonWithExposure;
pub use regression::Regression;
pub use statistics::{
    Counts, EventTotals, Histogram, LogMoments, Moments, Scatter, TrialTotals, Triangle,
};
pub use student_t::PrecisionMoments;
pub use traits::{Family, LogDensity, Statistic};
