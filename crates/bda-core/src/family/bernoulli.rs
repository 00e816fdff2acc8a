//! The Bernoulli family.

use serde::Serialize;

use super::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, exactly, fits_from, require_weight,
};
use super::kernels::checks::require_whole;
use super::kernels::{derived, splat, weighted_sums, with_columns, write_observed};
use super::statistics::Weighted;
use super::{Constraints, Domain, Family, LogDensity, Parameter, Statistic, TrialTotals};
use crate::distribution::Binomial;
use crate::simd::prelude::*;
use crate::special::x_over_y;
use crate::{Result, Rows, Univariate, require};

/// Rows that are 1 with probability `p`, and otherwise 0.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Bernoulli {
    p: f64,
}

deserialize_through_new!(Bernoulli { p: f64 });

impl Default for Bernoulli {
    fn default() -> Self {
        Self { p: 0.5 }
    }
}

impl Bernoulli {
    /// The member whose probability of success is `p`.
    ///
    /// # Errors
    /// Unless `p` is from 0 to 1.
    pub fn new(p: f64) -> Result<Self> {
        Ok(Self { p: require::probability("p", p)? })
    }

    /// The probability of success.
    pub fn p(&self) -> f64 {
        self.p
    }

    /// The log-probabilities of success and of failure.
    pub(super) fn ln_chances(self) -> [f64; 2] {
        [self.p.ln(), (-self.p).ln_1p()]
    }

    /// The member that fits `totals` best. Where there are failures `p` stays under 1, however
    /// light they are, or rounding would make their rows impossible.
    pub(super) fn best(totals: &TrialTotals) -> Result<Self> {
        require_weight(totals.total_weight())?;
        let most = if totals.failures > 0.0 { 1f64.next_down() } else { 1.0 };
        Self::new((totals.successes / totals.total_weight()).min(most))
    }

    fn fit(
        states: &[Self],
        totals: &[TrialTotals],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        constraints.fit_each("p", states, totals, |_, pooled| Self::best(pooled))
    }
}

impl LogDensity for Bernoulli {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_whole(rows, 0, 1.0, "0 or 1")
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            let [success, failure] = state.ln_chances();
            write_observed!(out, [rows.column(0)] => |[x]| {
                x.simd_gt(0.0).select(splat(x, success), splat(x, failure))
            });
        }
    }
}

impl Family for Bernoulli {
    type Statistic = TrialTotals;

    fits_from!(Self::fit, shareable: ["p"]);

    fn empty_statistic(&self) -> TrialTotals {
        TrialTotals::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [TrialTotals], rows: Rows, weights: Rows) {
        let columns = [rows.column(0), &derived!([rows.column(0)] => |[x]| -x + 1.0)];
        for (state, totals) in statistics.iter_mut().enumerate() {
            let (_, [successes, failures]) = weighted_sums(weights.column(state), columns);
            totals.merge(&TrialTotals { successes, failures, ln_constant: 0.0 });
        }
    }

    fn gradient(&self, totals: &TrialTotals) -> Option<Vec<f64>> {
        Some(vec![x_over_y(totals.successes, self.p) - x_over_y(totals.failures, 1.0 - self.p)])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::new("p", [self.p], Domain::Probability)]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [p] = exactly(values)?;
        Self::new(p)
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Binomial::new(1, self.p)).filter(|_| response == 0)
    }

    draws_from_marginal!();
}
