//! The modified Bessel functions of the von Mises distribution.

/// ln(e⁻ˣ I₀(x)) for x ≥ 0, which stays in range where I₀ does not.
#[doc(hidden)]
pub fn ln_scaled_bessel_i0(x: f64) -> f64 {
    if x >= 0.0 { xsf::bessel_i0e(x).ln() } else { f64::NAN }
}

/// I₁(x) / I₀(x) for x ≥ 0: the mean resultant length at concentration x.
#[doc(hidden)]
pub fn bessel_ratio(x: f64) -> f64 {
    match x {
        f64::INFINITY => 1.0,
        0.0.. => xsf::bessel_i1e(x) / xsf::bessel_i0e(x),
        _ => f64::NAN,
    }
}

/// The x at which [`bessel_ratio`] is `ratio`, which lies between 0 and 1.
#[doc(hidden)]
pub fn inverse_bessel_ratio(ratio: f64) -> f64 {
    match ratio {
        0.0 => 0.0,
        1.0 => f64::INFINITY,
        0.0..1.0 => xsf::iv_ratioinv(1.0, ratio),
        _ => f64::NAN,
    }
}
