//! Families: distributions that can be fitted to weighted rows.
//!
//! A family is a [`LogDensity`] over blocks of rows, and a [`Family`]: a mergeable [`Statistic`] and
//! the M-step that maximises it under some [`Constraints`]. Every fitting method works from that.
//!
//! ```
//! use bda_core::{distribution::NegativeBinomial, family};
//!
//! let counts = [0.0, 7.0, 2.0, f64::NAN, 19.0, 1.0];
//! let fitted = family::fit(&NegativeBinomial::default(), &counts)?;
//! assert!(fitted.r() < 1.0 && family::ln_likelihood(&fitted, &counts)? > -15.0);
//! # Ok::<(), bda_core::Error>(())
//! ```
//!
//! | Family | A row | Statistic | States can share |
//! |---|---|---|---|
//! | [`Normal`] | a number | [`Moments`] | `mean`, `sd` |
//! | [`StudentT`] | a number | [`PrecisionMoments`] | `df`, `location`, `scale` |
//! | [`LogNormal`] | a number above 0 | [`Moments`] | `ln_mean`, `ln_sd` |
//! | [`Gamma`] | a number above 0 | [`LogMoments`] | `shape` |
//! | [`Weibull`] | a number above 0 | [`TiltedMoments`] | `shape` |
//! | [`Exponential`] | a number from 0 up | [`Moments`] | `rate` |
//! | [`Beta`] | a number between 0 and 1 | two [`LogMoments`] | |
//! | [`VonMises`] | an angle in radians, or in [`Degrees`] | two [`Moments`] | `concentration` |
//! | [`WrappedCauchy`] | an angle in radians | two [`Moments`] | `concentration` |
//! | [`Poisson`] | a count | [`EventTotals`] | `rate` |
//! | [`PoissonWithExposure`] | a count, its exposure | [`EventTotals`] | `rate` |
//! | [`NegativeBinomial`] | a count | [`Histogram`] | `r` |
//! | [`Bernoulli`] | 0 or 1 | [`TrialTotals`] | `p` |
//! | [`BinomialWithTrials`] | successes, trials | [`TrialTotals`] | `p` |
//! | [`Categorical`] | a symbol's index | [`Counts`] | `probabilities` |
//! | [`MultinomialCounts`] | a count per outcome | [`Counts`] | `probabilities` |
//! | [`MultivariateNormal`] | numbers | [`Scatter`] | `covariance` |
//! | [`DiagonalNormal`], [`SphericalNormal`] | numbers | [`Moments`] per column | `covariance` |
//! | [`MultivariateT`] | numbers | [`Scatter`], and two sums | `df` |
//! | [`Regression`] | a response, its predictors | [`Triangle`] | `sd`, `intercept`, `coefficients` |
//! | [`GeneralizedRegression`] | the same, of another family | [`NewtonStep`], and the dispersion's | any |
//! | [`MultivariateRegression`] | responses, their predictors | [`Scatter`] | those of its noise |
//! | [`CategoricalRegression`], [`MultinomialRegression`] | a symbol or counts, the predictors | a [`NewtonStep`] per outcome | any |
//! | [`OrdinalRegression`] | an ordered symbol, its predictors | [`NewtonStep`], and sums per symbol | `coefficients` |
//! | [`CentredAutoregression`] | a number, its lags, any predictors | [`PathMoments`] | `sd`, `coefficients` |
//! | [`WithZeros`] | as its family's, or 0 | [`TrialTotals`], and its family's | `zero_probability`, or its family's |
//! | [`Mixture`] of any of these | as its components | [`Counts`], and theirs | `weights`, or theirs |
//!
//! Any parameter can be held while the rest are fitted. A fit can start from a placeholder in any
//! units: `Default`, or a constructor such as [`Categorical::uniform`].
//!
//! [`Categorical::uniform`]: crate::distribution::Categorical::uniform
//! [`Beta`]: crate::distribution::Beta
//! [`Categorical`]: crate::distribution::Categorical
//! [`Exponential`]: crate::distribution::Exponential
//! [`Gamma`]: crate::distribution::Gamma
//! [`LogNormal`]: crate::distribution::LogNormal
//! [`Mixture`]: crate::distribution::Mixture
//! [`MultivariateNormal`]: crate::distribution::MultivariateNormal
//! [`MultivariateT`]: crate::distribution::MultivariateT
//! [`NegativeBinomial`]: crate::distribution::NegativeBinomial
//! [`Normal`]: crate::distribution::Normal
//! [`Poisson`]: crate::distribution::Poisson
//! [`StudentT`]: crate::distribution::StudentT
//! [`VonMises`]: crate::distribution::VonMises
//! [`Weibull`]: crate::distribution::Weibull
//! [`WrappedCauchy`]: crate::distribution::WrappedCauchy

mod angles;
mod bernoulli;
mod beta;
mod binomial;
mod bulk;
mod categorical;
mod constraints;
mod delegate;
mod exponential;
mod gamma;
mod independent_normals;
mod kernels;
mod log_normal;
mod mixture;
mod multinomial;
mod multivariate_normal;
mod multivariate_t;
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
mod weibull;
mod wrapped_cauchy;
mod zeros;

pub use angles::Degrees;
pub use bernoulli::Bernoulli;
pub use binomial::BinomialWithTrials;
pub use bulk::{fit, fit_weighted, ln_densities, ln_likelihood};
#[doc(hidden)]
pub use bulk::{in_tasks, require_width, summarize};
pub use constraints::Constraints;
#[doc(hidden)]
pub use delegate::exactly;
pub use independent_normals::{DiagonalNormal, IndependentNormals, SphericalNormal};
pub use multinomial::MultinomialCounts;
pub use parameter::{Domain, Parameter};
pub use poisson::PoissonWithExposure;
pub use regression::{
    CategoricalRegression, CentredAutoregression, GeneralizedRegression, LogitRegression,
    MultinomialRegression, MultivariateRegression, NewtonStep, OrdinalRegression, PathMoments,
    Regression, Residuals, Response,
};
#[doc(hidden)]
pub use regression::{Noise, dependent_columns, semidefinite_factor};
pub use statistics::{
    Counts, EventTotals, Histogram, LogMoments, Moments, Scatter, Statistic, TrialTotals, Triangle,
};
pub use student_t::PrecisionMoments;
pub use traits::{Family, LogDensity};
pub use weibull::TiltedMoments;
pub use zeros::WithZeros;
