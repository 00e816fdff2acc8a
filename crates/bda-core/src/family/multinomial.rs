//! The multinomial family.

use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::delegate::{boxed, densities_of_one_state, fits_from};
use super::kernels::checks::require_counts;
use super::kernels::split::Split;
use super::kernels::{add_observed, any_missing, derived, splat, weighted_sums, with_columns};
use super::statistics::Weighted;
use super::{Constraints, Counts, Family, LogDensity, Parameter, categorical};
use crate::distribution::{Binomial, Categorical, Multinomial};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate, require};

/// A column of counts for each outcome, given their total in that row.
///
/// Where some of a row's counts are missing, so is its total: the others are then multinomial given
/// their own sum. Draws and marginals keep the total of the row that they are given. If that has
/// gaps or is 0 they use `trials`, which a fit sets to the mean total.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MultinomialCounts {
    trials: u64,
    #[serde(rename = "probabilities", serialize_with = "serialize_probabilities")]
    outcomes: Categorical,
}

fn serialize_probabilities<S: serde::Serializer>(
    of: &Categorical,
    to: S,
) -> Result<S::Ok, S::Error> {
    of.probabilities().serialize(to)
}

fn one() -> u64 {
    1
}

deserialize_through_new!(MultinomialCounts {
    #[serde(default = "one")]
    trials: u64,
    probabilities: Vec<f64>,
});

impl MultinomialCounts {
    /// The member with one probability per column.
    ///
    /// # Errors
    /// Unless they are 0 or more and sum to 1, and `trials` is at most 2⁵³.
    pub fn new(trials: u64, probabilities: impl Into<Vec<f64>>) -> Result<Self> {
        Ok(Self {
            outcomes: Categorical::new(probabilities)?,
            trials: require::exact_count("trials", trials)?,
        })
    }

    /// A placeholder in which all `outcomes` are equally likely.
    ///
    /// # Errors
    /// If there are none.
    pub fn uniform(outcomes: usize) -> Result<Self> {
        Ok(Self { outcomes: Categorical::uniform(outcomes)?, trials: 1 })
    }

    /// The probability of each outcome.
    pub fn probabilities(&self) -> &[f64] {
        self.outcomes.probabilities()
    }

    /// The total of a draw that is given none. It plays no part in the density.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    fn total_of(&self, row: &[f64]) -> u64 {
        let total: f64 = row.iter().take(self.width()).sum();
        if total > 0.0 { total as u64 } else { self.trials }
    }

    /// The probability of each row's observed outcomes together, or 1 if it has no gap.
    fn observed_shares(&self, rows: Rows) -> Scratch {
        let (mut shares, mut gaps) =
            (Scratch::filled(rows.len(), 0.0), Scratch::filled(rows.len(), 0.0));
        for (column, &p) in self.probabilities().iter().enumerate() {
            add_observed!(&mut shares, [rows.column(column)] => |[x]| splat(x, p));
            gaps.iter_mut().zip(rows.column(column)).for_each(|(gap, x)| *gap += x);
        }
        derived!([&shares, &gaps] => |[share, gap]| {
            (gap.is_nan() & share.simd_gt(0.0)).select(share, splat(share, 1.0))
        })
    }

    fn fit(states: &[Self], counts: &[Counts], constraints: &Constraints) -> Vec<Result<Self>> {
        let outcomes: Vec<_> = states.iter().map(|state| state.outcomes.clone()).collect();
        let fits =
            categorical::fit(&outcomes, counts, constraints).into_iter().zip(counts).zip(states);
        let with_trials = |((outcomes, counts), state): ((Result<_>, &Counts), &Self)| {
            let mean = (counts.total_weight() / counts.weight).round();
            let trials = if mean.is_nan() { state.trials } else { (mean as u64).clamp(1, 1 << 53) };
            Ok(Self { outcomes: outcomes?, trials })
        };
        fits.map(with_trials).collect()
    }
}

/// A block of counts, and what all states need to know of it.
struct Block<'a> {
    counts: Vec<&'a [f64]>,
    /// Missing where every count is.
    totals: Scratch,
    /// The columns that have gaps.
    holed: Vec<usize>,
}

impl<'a> Block<'a> {
    fn new(rows: Rows<'a>) -> Self {
        let counts: Vec<_> = (0..rows.width()).map(|column| rows.column(column)).collect();
        let totals = counts.iter().fold(Scratch::filled(rows.len(), f64::NAN), |totals, column| {
            derived!([&totals, column] => |[total, x]| {
                x.is_nan().select(total, simd::observed(total, total) + x)
            })
        });
        let holed = (0..rows.width()).filter(|&column| any_missing(counts[column])).collect();
        Self { counts, totals, holed }
    }
}

impl LogDensity for MultinomialCounts {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.probabilities().len()
    }

    fn check(&self, rows: Rows) -> Result<()> {
        (0..rows.width()).try_for_each(|column| require_counts(rows, column))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let block = Block::new(rows);
        let split = Split::new(&block.totals, &block.counts);
        for (state, out) in with_columns(states, rows, out) {
            let chances = [state.probabilities(), state.outcomes.ln_probabilities()];
            let shares = (!block.holed.is_empty()).then(|| state.observed_shares(rows));
            split.write_ln_densities(chances, shares.as_deref(), out);
        }
    }
}

impl Family for MultinomialCounts {
    type Statistic = Counts;

    fits_from!(Self::fit, shareable: ["probabilities"]);

    fn empty_statistic(&self) -> Counts {
        Counts::new(self.width())
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Counts], rows: Rows, weights: Rows) {
        let block = Block::new(rows);
        let constants = Split::new(&block.totals, &block.counts).into_ln_coefficients();
        for (index, (state, statistic)) in states.iter().zip(statistics).enumerate() {
            let weights = weights.column(index);
            let (weight, [_, ln_constant]) = weighted_sums(weights, [&block.totals, &constants]);
            statistic.weight += weight;
            statistic.ln_constant += ln_constant;
            for (count, column) in statistic.counts.iter_mut().zip(&block.counts) {
                *count += weighted_sums(weights, [column]).1[0];
            }
            if block.holed.is_empty() {
                continue;
            }
            // A missing count is expected to stand to the observed ones as its probability does.
            let shares = state.observed_shares(rows);
            for &column in &block.holed {
                let p = state.probabilities()[column];
                let expected = derived!([rows.column(column), &block.totals, &shares] => |[x, total, share]| {
                    x.is_nan().select(total * p / share, splat(x, 0.0))
                });
                statistic.counts[column] += weighted_sums(weights, [&expected]).1[0];
            }
        }
    }

    fn gradient(&self, seen: &Counts) -> Option<Vec<f64>> {
        self.outcomes.gradient(seen)
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.outcomes.parameters()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        Ok(Self { outcomes: self.outcomes.with_parameters(values)?, trials: self.trials })
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        match Multinomial::new(self.total_of(row), self.probabilities()) {
            Ok(counts) => row[..self.width()].copy_from_slice(&counts.sample(rng)),
            Err(_) => row[..self.width()].fill(f64::NAN),
        }
    }

    fn marginal_reads_responses(&self) -> bool {
        true
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Binomial::new(self.total_of(row), self.probabilities().get(response)?.min(1.0)))
    }
}
