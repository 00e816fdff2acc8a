//! The named conjugate pairs, one prior to a file, and the pieces that they share.

mod beta;
mod categorical;
mod checks;
mod gamma;
mod integers;
mod lanes;
mod multivariate_normal;
mod normal;
mod normal_mean;
mod normal_variance;
mod pseudo_rows;
mod rate_families;
mod regression;
mod series;
mod spread;
mod trial_families;
mod weak;

pub use beta::{
    BernoulliPrior, BetaPrior, BinomialPrior, NegativeBinomialPrior, OverdispersedPrior,
};
pub use categorical::{CategoricalPrior, MultinomialPrior, SymbolPrior};
pub use gamma::{ExponentialPrior, ExposurePrior, GammaPrior, PoissonPrior};
pub use multivariate_normal::{MultivariateNormalPrior, MultivariateRegressionPrior};
pub use normal::NormalPrior;
pub use normal_mean::NormalMeanPrior;
pub use normal_variance::NormalVariancePrior;
pub use regression::{GPrior, RegressionPrior};
pub(crate) use series::ordinary_rows;
#[doc(hidden)]
pub use series::without_rows;
pub(crate) use weak::pooled;
