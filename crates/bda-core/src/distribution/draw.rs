//! Draws that several distributions are built from. Their parameters are already checked.

use nalgebra::DVector;
use rand::{Rng, RngExt};
use rand_distr::{Exp1, StandardNormal};

pub(super) fn normal(rng: &mut dyn Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub(super) fn normals(rng: &mut dyn Rng, len: usize) -> DVector<f64> {
    DVector::from_fn(len, |_, _| normal(rng))
}

pub(super) fn exponential(rng: &mut dyn Rng) -> f64 {
    rng.sample(Exp1)
}

/// A gamma draw of rate 1.
pub(super) fn gamma(rng: &mut dyn Rng, shape: f64) -> f64 {
    rand_distr::Gamma::new(shape, 1.0).map_or(0.0, |gamma| rng.sample(gamma))
}

/// The log of a gamma draw of rate 1. At a small shape the draw itself often underflows.
pub(super) fn ln_gamma(rng: &mut dyn Rng, shape: f64) -> f64 {
    if shape >= 1.0 {
        return gamma(rng, shape).ln();
    }
    (gamma(rng, shape + 1.0).ln() - exponential(rng) / shape).max(f64::MIN)
}

/// The factor that turns a normal draw into a Student-t draw: √(df / χ²).
pub(super) fn t_factor(rng: &mut dyn Rng, df: f64) -> f64 {
    (0.5 * ((0.5 * df).ln() - ln_gamma(rng, 0.5 * df))).exp().min(f64::MAX)
}

pub(super) fn poisson(rng: &mut dyn Rng, rate: f64) -> f64 {
    // Beyond this the skew is below 1e-6, and the exact sampler's own rounding is larger.
    if rate > 1e13 {
        return (rate + rate.min(f64::MAX).sqrt() * normal(rng)).round();
    }
    rand_distr::Poisson::new(rate).map_or(0.0, |poisson| rng.sample(poisson))
}

pub(super) fn binomial(rng: &mut dyn Rng, trials: u64, p: f64) -> u64 {
    rand_distr::Binomial::new(trials, p.min(1.0)).map_or(0, |binomial| rng.sample(binomial))
}

/// Counts that sum to `trials`, each drawn given those before it.
pub(super) fn multinomial(rng: &mut dyn Rng, mut trials: u64, probabilities: &[f64]) -> Vec<f64> {
    let mut remaining = probabilities.to_vec();
    for index in (1..remaining.len()).rev() {
        remaining[index - 1] += remaining[index];
    }
    let count = |(p, remaining): (&f64, f64)| {
        let count = if *p > 0.0 { binomial(rng, trials, p / remaining) } else { 0 };
        trials -= count;
        count as f64
    };
    probabilities.iter().zip(remaining).map(count).collect()
}
