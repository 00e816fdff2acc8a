//! Special functions. Each gives NaN outside its domain, and none hangs or panics.
//!
//! ```
//! use bda_core::special::{beta_cdf, ln_choose};
//!
//! assert!((ln_choose(5.0, 2.0).exp() - 10.0).abs() < 1e-13);
//! assert!((beta_cdf(1e8, 1e8, 0.5) - 0.5).abs() < 1e-14);
//! ```

mod bessel;
mod elementary;
mod gamma;
mod incomplete;
mod normal;
mod saddle_point;
mod student_t;
mod tail;

pub use bessel::{bessel_ratio, inverse_bessel_ratio, ln_scaled_bessel_i0};
pub use elementary::{ln_ratio, logistic, logit, weighted_mean, x_ln_1p_y, x_ln_y, x_over_y};
pub(crate) use gamma::STIRLING_SERIES;
pub use gamma::{
    LN_SQRT_TAU, digamma, ln_beta, ln_choose, ln_factorial, ln_gamma, ln_multivariate_gamma,
    ln_rising, stirling_error, trigamma,
};
pub(crate) use incomplete::{IncompleteBeta, IncompleteGamma};
pub use incomplete::{beta_cdf, beta_quantile, beta_sf, gamma_cdf, gamma_quantile, gamma_sf};
pub use normal::{erf, erfc, ln_normal_cdf, normal_cdf, normal_quantile};
pub use saddle_point::{deviance, ln_beta_binomial, ln_binomial, ln_poisson};
#[doc(hidden)]
pub use saddle_point::{ln_beta_kernel, ln_gamma_kernel};
pub use student_t::{student_t_cdf, student_t_quantile};
pub(crate) use tail::Tail;
