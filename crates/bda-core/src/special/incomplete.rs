//! The incomplete beta and gamma functions, and their inverses.

/// P(X ≤ x) for X ~ beta(a, b): the regularised incomplete beta function.
pub fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    xsf::betainc(a, b, x)
}

/// P(X > x) for X ~ beta(a, b).
pub fn beta_sf(a: f64, b: f64, x: f64) -> f64 {
    xsf::betaincc(a, b, x)
}

/// The inverse of [`beta_cdf`].
pub fn beta_quantile(a: f64, b: f64, x: f64) -> f64 {
    xsf::betaincinv(a, b, x)
}

/// The inverse of [`beta_sf`].
pub fn beta_upper_quantile(a: f64, b: f64, x: f64) -> f64 {
    xsf::betainccinv(a, b, x)
}

/// P(X ≤ x) for X ~ gamma(shape, 1): the regularised incomplete gamma function.
pub fn gamma_cdf(shape: f64, x: f64) -> f64 {
    xsf::gammainc(shape, x)
}

/// P(X > x) for X ~ gamma(shape, 1).
pub fn gamma_sf(shape: f64, x: f64) -> f64 {
    xsf::gammaincc(shape, x)
}

/// The inverse of [`gamma_cdf`].
pub fn gamma_quantile(shape: f64, x: f64) -> f64 {
    xsf::gammaincinv(shape, x)
}

/// The inverse of [`gamma_sf`].
pub fn gamma_upper_quantile(shape: f64, x: f64) -> f64 {
    xsf::gammainccinv(shape, x)
}
