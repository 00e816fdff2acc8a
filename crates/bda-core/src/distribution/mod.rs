//! Probability distributions.
//!
//! Each has a `new` that refuses bad parameters, and can be passed to `rng.sample`. Serde, in any
//! format, reads them back through that same check. Those over single numbers implement [`Univariate`].
//!
//! ```
//! use bda_core::distribution::Beta;
//! use bda_core::rand::{RngExt, SeedableRng};
//! use bda_core::{SeededRng, Univariate};
//!
//! let girls = Beta::new(438.0, 544.0)?;
//! assert!((girls.cdf(0.485) - 0.992_826).abs() < 1e-6);
//! let draw = SeededRng::seed_from_u64(1).sample(girls);
//! assert!(girls.quantile(1e-9) < draw && draw < girls.upper_quantile(1e-9));
//! # Ok::<(), bda_core::Error>(())
//! ```

#[macro_use]
mod macros;

mod beta;
mod beta_binomial;
mod beta_negative_binomial;
mod binomial;
mod categorical;
mod circular;
mod dirichlet;
mod dirichlet_multinomial;
mod domain;
mod draw;
mod empirical;
mod exponential;
mod finite;
mod gamma;
mod inverse_gamma;
mod inverse_wishart;
mod inversion;
mod log_normal;
mod lomax;
mod mixture;
mod multinomial;
mod multivariate_normal;
mod multivariate_t;
mod negative_binomial;
mod normal;
mod numerical;
mod point_mass;
mod poisson;
mod positive_definite;
mod square_root;
mod student_t;
mod turning_points;
mod univariate;
mod von_mises;
mod weibull;
mod wrapped_cauchy;

pub use beta::Beta;
pub use beta_binomial::BetaBinomial;
pub use beta_negative_binomial::BetaNegativeBinomial;
pub use binomial::Binomial;
pub use categorical::Categorical;
pub use circular::{Circle, Circular};
pub use dirichlet::Dirichlet;
pub use dirichlet_multinomial::DirichletMultinomial;
pub use empirical::Empirical;
pub use exponential::Exponential;
pub use finite::Finite;
pub use gamma::Gamma;
pub use inverse_gamma::InverseGamma;
pub use inverse_wishart::InverseWishart;
pub use log_normal::LogNormal;
pub use lomax::Lomax;
pub use mixture::Mixture;
pub use multinomial::Multinomial;
pub use multivariate_normal::MultivariateNormal;
pub use multivariate_t::MultivariateT;
pub use negative_binomial::NegativeBinomial;
pub use normal::Normal;
pub use numerical::Numerical;
pub use point_mass::PointMass;
pub use poisson::Poisson;
pub use square_root::SquareRoot;
pub use student_t::StudentT;
#[doc(hidden)]
pub use turning_points::{find_turning_points, highest_point};
pub use univariate::Univariate;
pub use von_mises::VonMises;
pub use weibull::Weibull;
pub use wrapped_cauchy::WrappedCauchy;
