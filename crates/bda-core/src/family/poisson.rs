//! The Poisson family, with and without an exposure.

use serde::{Deserialize, Serialize};

use super::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, draws_itself, exactly, fits_from,
    require_weight,
};
use super::kernels::checks::{require_counts, require_non_negative};
use super::kernels::counts::{LARGE, deviance, given, ln_factorials, remainders};
use super::kernels::{
    derived, largest, or_impossible, splat, times, weighted_sums, with_columns, write_observed,
};
use super::{Constraints, Domain, EventTotals, Family, LogDensity, Parameter, Statistic};
use crate::distribution::Poisson;
use crate::simd::{self, Scratch, prelude::*};
use crate::special::x_over_y;
use crate::{Error, Result, Rows, Univariate};

impl LogDensity for Poisson {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_counts(rows, 0)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let counts = rows.column(0);
        let ln_factorials = ln_factorials(counts);
        if largest(counts) >= LARGE {
            let constants = derived!([&ln_factorials] => |[x]| -x);
            let block = [counts, &Scratch::filled(counts.len(), 1.0), &constants];
            return write_exposed(with_columns(states, rows, out), block);
        }
        for (state, out) in with_columns(states, rows, out) {
            let (rate, ln_rate) = (state.rate(), state.rate().ln());
            write_observed!(out, [counts, &ln_factorials] => |[x, ln_factorial]| {
                times(x, splat(x, ln_rate)) - ln_factorial - rate
            });
        }
    }
}

/// Writes the log-probabilities of any counts, given their exposures and their `y ln e − ln y!`.
fn write_exposed<'a>(
    states: impl Iterator<Item = (&'a Poisson, &'a mut [f64])>,
    [counts, exposures, constants]: [&[f64]; 3],
) {
    let remainders =
        if largest(counts) >= LARGE { remainders(counts) } else { Scratch::new(counts.len()) };
    for (state, out) in states {
        let (rate, ln_rate) = (state.rate(), state.rate().ln());
        write_observed!(out, [counts, exposures, constants, &remainders] => |[x, exposure, constant, remainder]| {
            let (mean, large) = (exposure * rate, x.simd_ge(LARGE));
            let plain = times(x, splat(x, ln_rate)) + constant - mean;
            if large.all_false() {
                plain
            } else {
                large.select(or_impossible(-deviance(x, mean) - remainder), plain)
            }
        });
    }
}

impl Family for Poisson {
    type Statistic = EventTotals;

    fits_from!(fit, shareable: ["rate"]);

    fn empty_statistic(&self) -> EventTotals {
        EventTotals::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [EventTotals], rows: Rows, weights: Rows) {
        let columns = [rows.column(0), &ln_factorials(rows.column(0))];
        for (state, totals) in statistics.iter_mut().enumerate() {
            let (exposure, [count, ln_factorial]) = weighted_sums(weights.column(state), columns);
            totals.merge(&EventTotals { count, exposure, ln_constant: -ln_factorial });
        }
    }

    fn gradient(&self, totals: &EventTotals) -> Option<Vec<f64>> {
        Some(vec![x_over_y(totals.count, self.rate()) - totals.exposure])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::new("rate", [self.rate()], Domain::NonNegative)]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [rate] = exactly(values)?;
        Self::new(rate)
    }

    draws_itself!();
}

fn fit(
    states: &[Poisson],
    totals: &[EventTotals],
    constraints: &Constraints,
) -> Vec<Result<Poisson>> {
    constraints.fit_each("rate", states, totals, |_, pooled| {
        require_weight(pooled.exposure)?;
        Poisson::new(pooled.count / pooled.exposure)
    })
}

/// Counts whose mean is `rate` × exposure. A row is the count and then its exposure, and is missing
/// if either is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PoissonWithExposure(Poisson);

impl PoissonWithExposure {
    /// The member with `rate` events per unit of exposure.
    ///
    /// # Errors
    /// Unless the rate is finite, and 0 or more.
    pub fn new(rate: f64) -> Result<Self> {
        Poisson::new(rate).map(Self)
    }

    /// The expected count per unit of exposure.
    pub fn rate(&self) -> f64 {
        self.0.rate()
    }

    /// The counts, missing where their exposure is, and their `y ln e − ln y!`.
    fn prepare(rows: Rows) -> (Scratch, Scratch) {
        let counts = given(rows.column(0), rows.column(1));
        let constants = derived!([&counts, rows.column(1), &ln_factorials(&counts)] => |[x, exposure, ln_factorial]| {
            times(x, simd::ln(exposure)) - ln_factorial
        });
        (counts, constants)
    }

    fn fit(
        states: &[Self],
        totals: &[EventTotals],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        let states: Vec<_> = states.iter().map(|state| state.0).collect();
        fit(&states, totals, constraints).into_iter().map(|fit| fit.map(Self)).collect()
    }
}

impl LogDensity for PoissonWithExposure {
    densities_of_one_state!();

    fn width(&self) -> usize {
        2
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        require_counts(rows, 0)?;
        require_non_negative(rows, 1)?;
        let (counts, exposures) = (rows.column(0), rows.column(1));
        let impossible = counts.iter().zip(exposures).position(|(&y, &e)| (e == 0.0) & (y > 0.0));
        impossible.map_or(Ok(()), |row| {
            Err(Error::Value {
                row,
                column: 0,
                value: counts[row],
                expected: "0, as its exposure is",
            })
        })
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (counts, constants) = Self::prepare(rows);
        let states = with_columns(states, rows, out).map(|(state, out)| (&state.0, out));
        write_exposed(states, [&counts, rows.column(1), &constants]);
    }
}

impl Family for PoissonWithExposure {
    type Statistic = EventTotals;

    fits_from!(Self::fit, shareable: ["rate"]);

    fn empty_statistic(&self) -> EventTotals {
        EventTotals::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [EventTotals], rows: Rows, weights: Rows) {
        let (counts, constants) = Self::prepare(rows);
        for (state, totals) in statistics.iter_mut().enumerate() {
            let (_, [count, exposure, ln_constant]) =
                weighted_sums(weights.column(state), [&counts, rows.column(1), &constants]);
            totals.merge(&EventTotals { count, exposure, ln_constant });
        }
    }

    fn gradient(&self, totals: &EventTotals) -> Option<Vec<f64>> {
        self.0.gradient(totals)
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.0.parameters()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        self.0.with_parameters(values).map(Self)
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Poisson::new(self.rate() * row.get(1)?)).filter(|_| response == 0)
    }

    draws_from_marginal!();
}
