//! Statistics of counts, which are plain sums.

use serde::{Deserialize, Serialize};

use super::Weighted;
use crate::Statistic;

/// Weighted totals of events, and of the exposure in which they were counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct EventTotals {
    /// Σ w y.
    pub count: f64,
    /// Σ w e, where e is 1 for a family with no exposure.
    pub exposure: f64,
    /// Σ w (y ln e − ln y!): the part of the log-likelihood that the rate has no say in.
    pub ln_constant: f64,
}

/// Weighted totals of successes and failures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TrialTotals {
    /// Σ w y.
    pub successes: f64,
    /// Σ w (n − y).
    pub failures: f64,
    /// Σ w ln C(n, y): the part of the log-likelihood that the probability has no say in.
    pub ln_constant: f64,
}

/// The weighted number of times that each symbol was seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// One total per symbol.
    pub counts: Vec<f64>,
    /// The weight of the multinomial rows. Single symbols leave it at 0.
    pub weight: f64,
    /// The weighted sum of the rows' log multinomial coefficients: 0 for single symbols.
    pub ln_constant: f64,
}

impl Counts {
    /// The statistic of no rows.
    pub fn new(symbols: usize) -> Self {
        Self { counts: vec![0.0; symbols], weight: 0.0, ln_constant: 0.0 }
    }
}

impl Statistic for EventTotals {
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.exposure += other.exposure;
        self.ln_constant += other.ln_constant;
    }
}

impl Statistic for TrialTotals {
    fn merge(&mut self, other: &Self) {
        self.successes += other.successes;
        self.failures += other.failures;
        self.ln_constant += other.ln_constant;
    }
}

impl Statistic for Counts {
    fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.weight += other.weight;
        self.ln_constant += other.ln_constant;
    }
}

impl Weighted for EventTotals {
    fn total_weight(&self) -> f64 {
        self.exposure
    }
}

impl Weighted for TrialTotals {
    fn total_weight(&self) -> f64 {
        self.successes + self.failures
    }
}

impl Weighted for Counts {
    fn total_weight(&self) -> f64 {
        self.counts.iter().sum()
    }
}
