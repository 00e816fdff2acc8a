//! The standard Student-t distribution.
//!
//! T² / (df + T²) is beta(½, df/2). Whichever of it and its complement is smaller keeps the digits.

use super::incomplete::IncompleteBeta;
use super::tail::Tail;

/// Outside these degrees of freedom the beta function has no quick method.
const MODERATE_DF: std::ops::Range<f64> = 0.2..1e15;
/// Past this, the square of t or its reciprocal would leave the range of floats.
const FAR: f64 = 1e100;

/// P(T ≤ t) with `df` degrees of freedom.
pub fn student_t_cdf(df: f64, t: f64) -> f64 {
    if !(MODERATE_DF.contains(&df) && t.abs() < FAR) {
        return xsf::stdtr(df, t);
    }
    let square = t * t;
    let both_tails = if square < df {
        IncompleteBeta::new(0.5, 0.5 * df).tail(Tail::Upper, square / (df + square))
    } else {
        IncompleteBeta::new(0.5 * df, 0.5).tail(Tail::Lower, df / (df + square))
    };
    if t < 0.0 { 0.5 * both_tails } else { 1.0 - 0.5 * both_tails }
}

/// The inverse of [`student_t_cdf`].
pub fn student_t_quantile(df: f64, p: f64) -> f64 {
    match p {
        0.0 => f64::NEG_INFINITY,
        1.0 => f64::INFINITY,
        _ => distance(df, 2.0 * p.min(1.0 - p))
            .map_or_else(|| xsf::stdtri(df, p), |t| t.copysign(p - 0.5)),
    }
}

/// The |t| that leaves so much in `both_tails`, unless it or `df` is extreme.
fn distance(df: f64, both_tails: f64) -> Option<f64> {
    if !MODERATE_DF.contains(&df) {
        return None;
    }
    let share = IncompleteBeta::new(0.5, 0.5 * df).quantile(Tail::Upper, both_tails);
    let odds = if share < 0.9 {
        share / (1.0 - share)
    } else {
        IncompleteBeta::new(0.5 * df, 0.5).quantile(Tail::Lower, both_tails).recip() - 1.0
    };
    Some((df * odds).sqrt()).filter(|&t| t < FAR)
}
