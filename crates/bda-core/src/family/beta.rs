//! The beta family.

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from, require_weight};
use super::kernels::checks::{ABOVE_ZERO, require_within};
use super::kernels::counts::{self, LARGE};
use super::kernels::{derived, logarithms, or_impossible, splat, with_columns, write_observed};
use super::shape::{best_shape, digamma_gap, relative_floor};
use super::{Constraints, Family, LogDensity, LogMoments, Parameter};
use crate::distribution::Beta;
use crate::numeric::find_increasing_root;
use crate::simd::{self, Scratch, prelude::*};
use crate::special::digamma;
use crate::special::{deviance, ln_beta, ln_beta_kernel, ln_ratio};
use crate::{Result, Rows};

/// ln x and ln(1 − x).
fn both_logarithms(values: &[f64]) -> [Scratch; 2] {
    [logarithms(values), derived!([values] => |[x]| simd::ln_1p(-x))]
}

impl LogDensity for Beta {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_within(rows, 0, ABOVE_ZERO..=1f64.next_down(), "above 0 and below 1")
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let [ln_values, ln_rests] = both_logarithms(rows.column(0));
        for (state, out) in with_columns(states, rows, out) {
            let (a, b) = (state.a(), state.b());
            if a.min(b) < LARGE {
                let constant = -ln_beta(a, b);
                write_observed!(out, [&ln_values, &ln_rests] => |[ln_x, ln_rest]| {
                    ln_x.mul_add(a - 1.0, ln_rest.mul_add(b - 1.0, constant))
                });
            } else {
                let peak = ln_beta_kernel(a.min(b), a.max(b), a.min(b) / (a + b));
                write_observed!(out, [rows.column(0), &ln_values, &ln_rests] => |[x, ln_x, ln_rest]| {
                    let fall = counts::deviance(splat(x, a), x * (a + b))
                        + counts::deviance(splat(x, b), (-x + 1.0) * (a + b));
                    or_impossible(-fall - ln_x - ln_rest + peak)
                });
            }
        }
    }
}

impl Family for Beta {
    /// The moments of x, and of 1 − x.
    type Statistic = (LogMoments, LogMoments);

    fits_from!(fit, shareable: []);

    fn empty_statistic(&self) -> Self::Statistic {
        Default::default()
    }

    fn accumulate_states(
        _: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        let [ln_values, ln_rests] = both_logarithms(rows.column(0));
        let rests = derived!([rows.column(0)] => |[x]| -x + 1.0);
        for (state, (of_values, of_rests)) in statistics.iter_mut().enumerate() {
            of_values.add(rows.column(0), &ln_values, weights.column(state));
            of_rests.add(&rests, &ln_rests, weights.column(state));
        }
    }

    fn gradient(&self, (of_values, of_rests): &Self::Statistic) -> Option<Vec<f64>> {
        let both = digamma(self.a() + self.b());
        let by = |moments: &LogMoments, shape| {
            moments.ln_total() + moments.weight * (both - digamma(shape))
        };
        Some(vec![by(of_values, self.a()), by(of_rests, self.b())])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::positive("a", self.a()), Parameter::positive("b", self.b())]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [a, b] = exactly(values)?;
        Self::new(a, b)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        let total = self.a() + self.b();
        let most = largest_total(self.a() / total, self.b() / total, constraints);
        Some(in_floors(most.sqrt(), total.sqrt()))
    }
}

/// The a + b at which the sd reaches its floor, for a mean and the rest of it to 1.
fn largest_total(mean: f64, rest: f64, constraints: &Constraints) -> f64 {
    (relative_floor(constraints.floor(0), mean * rest).powi(-2) / (mean * rest)).min(1e300)
}

fn fit(
    states: &[Beta],
    statistics: &[(LogMoments, LogMoments)],
    constraints: &Constraints,
) -> Vec<Result<Beta>> {
    let step = |(index, (state, (values, rests))): (usize, (&Beta, &(LogMoments, LogMoments)))| {
        require_weight(values.weight.min(rests.weight))?;
        let (a, b, most) =
            (state.a(), state.b(), largest_total(values.mean, rests.mean, constraints));
        match (constraints.holds("a", index), constraints.holds("b", index)) {
            (true, true) => Ok(*state),
            (true, false) => Beta::new(a, best_shape(|b| slope(b, a, rests), b, most)),
            (false, true) => Beta::new(best_shape(|a| slope(a, b, values), a, most), b),
            (false, false) => {
                let total = best_shape(|total| slope_in_total(total, values, rests), a + b, most);
                let [mean, rest] = best_split(total, values, rests);
                Beta::new(mean * total, rest * total)
            }
        }
    };
    states.iter().zip(statistics).enumerate().map(step).collect()
}

/// The slope of the mean log-likelihood in one shape, given the other and its own side's moments.
fn slope(shape: f64, other: f64, moments: &LogMoments) -> f64 {
    let total = shape + other;
    let ln_excess = if shape > other {
        (other / shape).ln_1p() + moments.mean.ln()
    } else {
        ln_ratio(total * moments.mean, shape)
    };
    ln_excess + digamma_gap(shape) - digamma_gap(total) - moments.mean_spread()
}

/// The best shares of a and of b in their `total`.
fn best_split(total: f64, values: &LogMoments, rests: &LogMoments) -> [f64; 2] {
    // The unknown is the log of the odds over the data's odds, which is small where shapes are large.
    let split = |tilt: f64| {
        let tilted = values.mean * tilt.clamp(-300.0, 300.0).exp();
        [tilted / (tilted + rests.mean), rests.mean / (tilted + rests.mean)]
    };
    let imbalance = |tilt: f64| {
        let [a, b] = split(tilt).map(|share| digamma_gap(share * total));
        tilt - a + b + values.mean_spread() - rests.mean_spread()
    };
    split(find_increasing_root(imbalance, 0.0, 0.25).unwrap_or(0.0))
}

/// The slope in a + b at its best split, in a form whose large terms have cancelled on paper.
fn slope_in_total(total: f64, values: &LogMoments, rests: &LogMoments) -> f64 {
    let side = |(share, moments): (f64, &LogMoments)| {
        share * (digamma_gap(share * total) - moments.mean_spread()) - deviance(share, moments.mean)
    };
    let sides = best_split(total, values, rests).into_iter().zip([values, rests]);
    sides.map(side).sum::<f64>() - digamma_gap(total)
}
