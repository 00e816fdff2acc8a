//! The statistic of the gamma and beta families.

use serde::{Deserialize, Serialize};

use super::Weighted;
use crate::Statistic;
use crate::family::kernels::{derived, weighted_sums};
use crate::simd::{self, prelude::*};
use crate::special::{deviance, weighted_mean};

/// A spread below this share of the logarithms that it is the difference of has lost too much.
const HEAVY_CANCELLATION: f64 = 1e-5;

/// The weight and mean of some positive numbers, and their spread on the log scale.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct LogMoments {
    /// Σ w.
    pub weight: f64,
    /// Σ w x / Σ w, or 0 with no weight.
    pub mean: f64,
    /// Σ w (ln mean − ln x), which is 0 only if the values are equal.
    pub spread: f64,
}

impl LogMoments {
    /// Σ w ln x.
    pub(crate) fn ln_total(&self) -> f64 {
        crate::special::x_ln_y(self.weight, self.mean) - self.spread
    }

    /// Takes in the `values` that are not missing, given their logarithms and their weights.
    pub(crate) fn add(&mut self, values: &[f64], logarithms: &[f64], weights: &[f64]) {
        let (weight, [sum, ln_sum]) = weighted_sums(weights, [values, logarithms]);
        if sum == 0.0 {
            return;
        }
        let mean = sum / weight;
        let mut part = Self { weight, mean, spread: (weight * mean.ln() - ln_sum).max(0.0) };
        let mut merged = *self;
        merged.merge(&part);
        if merged.spread < HEAVY_CANCELLATION * weight * (1.0 + mean.ln().abs()) {
            let terms = derived!([values] => |[x]| {
                let ratio = (x / mean).max(f64::MIN_POSITIVE).min(f64::MAX);
                (ratio - 1.0) - simd::ln(ratio)
            });
            part.spread = weighted_sums(weights, [values, &terms]).1[1];
        }
        self.merge(&part);
    }

    /// The spread per unit of weight: the log of the arithmetic mean over the geometric.
    pub fn mean_spread(&self) -> f64 {
        self.spread / self.weight
    }
}

impl Statistic for LogMoments {
    fn merge(&mut self, other: &Self) {
        if self.weight == 0.0 {
            *self = *other;
        } else if other.weight > 0.0 {
            let weight = self.weight + other.weight;
            let mean = weighted_mean((self.mean, self.weight), (other.mean, other.weight));
            let about = |part: &Self| part.spread + part.weight * deviance(mean, part.mean) / mean;
            *self = Self { weight, mean, spread: about(self) + about(other) };
        }
    }
}

impl Weighted for LogMoments {
    fn total_weight(&self) -> f64 {
        self.weight
    }
}
