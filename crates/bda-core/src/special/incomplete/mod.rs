//! The incomplete beta and gamma functions, and their inverses.
//!
//! Each tail is the density of a logit or a log, in saddle-point form, times a continued fraction
//! or a series. Shapes for which that would be slow or would cancel go to `xsf`.

mod beta;
mod fraction;
mod gamma;
mod inverse;
mod temme;

pub(crate) use beta::IncompleteBeta;
pub(crate) use gamma::IncompleteGamma;

use super::tail::Tail;

/// P(X ≤ x) for X ~ beta(a, b): the regularised incomplete beta function.
pub fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    IncompleteBeta::new(a, b).tail(Tail::Lower, x)
}

/// P(X > x) for X ~ beta(a, b).
pub fn beta_sf(a: f64, b: f64, x: f64) -> f64 {
    IncompleteBeta::new(a, b).tail(Tail::Upper, x)
}

/// The inverse of [`beta_cdf`].
pub fn beta_quantile(a: f64, b: f64, p: f64) -> f64 {
    IncompleteBeta::new(a, b).quantile(Tail::Lower, p)
}

/// P(X ≤ x) for X ~ gamma(shape, 1): the regularised incomplete gamma function.
pub fn gamma_cdf(shape: f64, x: f64) -> f64 {
    IncompleteGamma::new(shape).tail(Tail::Lower, 1.0, x)
}

/// P(X > x) for X ~ gamma(shape, 1).
pub fn gamma_sf(shape: f64, x: f64) -> f64 {
    IncompleteGamma::new(shape).tail(Tail::Upper, 1.0, x)
}

/// The inverse of [`gamma_cdf`].
pub fn gamma_quantile(shape: f64, p: f64) -> f64 {
    IncompleteGamma::new(shape).quantile(Tail::Lower, p)
}
