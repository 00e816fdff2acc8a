//! The standard Student-t distribution.

/// P(T ≤ t) with `df` degrees of freedom.
pub fn student_t_cdf(df: f64, t: f64) -> f64 {
    xsf::stdtr(df, t)
}

/// The inverse of [`student_t_cdf`].
pub fn student_t_quantile(df: f64, p: f64) -> f64 {
    match p {
        0.0 => f64::NEG_INFINITY,
        1.0 => f64::INFINITY,
        _ => xsf::stdtri(df, p),
    }
}
