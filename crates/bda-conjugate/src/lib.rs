//! Exact Bayesian inference: a prior and some data give a posterior, with no simulation.
//!
//! ```
//! use bda_conjugate::prelude::*;
//!
//! let posterior = BinomialPrior::new(1.0, 1.0)?.observe_counts(437, 980)?;
//! let [low, high] = Summary::new(&posterior.p()?, 0.95)?.central;
//! assert_eq!(format!("{posterior}: {low:.3} to {high:.3}"), "beta(438,544): 0.415 to 0.477");
//! # Ok::<(), bda_conjugate::Error>(())
//! ```
//!
//! Each named prior is [`Conjugate`], which gives the updates, the evidence, the predictives and
//! draws. Data are [`Rows`](bda_core::Rows): a slice or a matrix, in which NaN is a missing value.
//!
//! | a row | its prior | distribution |
//! |---|---|---|
//! | 0 or 1 | [`BernoulliPrior`] | beta |
//! | successes, trials | [`BinomialPrior`] | beta |
//! | failures before a success | [`NegativeBinomialPrior`] | beta |
//! | a count | [`PoissonPrior`] | gamma |
//! | count, exposure | [`ExposurePrior`] | gamma |
//! | a waiting time | [`ExponentialPrior`] | gamma |
//! | a symbol | [`CategoricalPrior`] | Dirichlet |
//! | a count of each symbol | [`MultinomialPrior`] | Dirichlet |
//! | a number | [`NormalPrior`] | normal-inverse-χ² |
//! | a number of known sd | [`NormalMeanPrior`] | normal |
//! | a number of known mean | [`NormalVariancePrior`] | inverse-χ² |
//! | several numbers | [`MultivariateNormalPrior`] | normal-inverse-Wishart |
//! | response, predictors | [`RegressionPrior`], [`GPrior`] | normal-inverse-χ² |
//! | several responses, predictors | [`MultivariateRegressionPrior`] | matrix-normal-inverse-Wishart |
//!
//! For other beliefs there are [`MixturePrior`], [`DensityPrior`] and [`FinitePrior`], and for a
//! family of your own, [`ExponentialFamily`]. [`BayesFactor`] and [`PredictiveCheck`] judge a model.

pub use bda_core;

mod bayes_factor;
pub mod comparison;
mod conjugate;
mod dirichlet;
mod display;
pub mod elicitation;
mod error;
mod expected;
mod general;
pub mod hierarchy;
pub mod known;
mod log_normal;
mod mixture;
pub mod named;
mod overdispersion;
mod pair;
mod predictive_check;
mod rows;
mod stored;
#[doc(hidden)]
pub mod syntax;
mod tabulated;

pub use bayes_factor::BayesFactor;
pub use conjugate::{Conjugate, DefaultPrior, Marginals, MeanField, StatisticOf};
pub use dirichlet::DirichletPrior;
pub use error::{Error, Result};
pub use expected::Expected;
pub use general::{
    Compound, DensityPrior, ExponentialFamily, FinitePrior, NaturalPrior, NaturalTotals,
    ln_likelihood_function,
};
pub use log_normal::LogNormalPosterior;
pub use mixture::MixturePrior;
pub use overdispersion::Overdispersion;
pub use pair::*;
pub use predictive_check::PredictiveCheck;

/// The named priors, and the traits and types that using one takes.
pub mod prelude {
    pub use bda_core::{Rows, Summary, Univariate};

    pub use crate::pair::*;
    pub use crate::{Conjugate, DefaultPrior, MixturePrior};
}
