//! The Student-t family.
//!
//! A t variable is a normal one whose precision is multiplied by a gamma draw u. The M-step is that
//! of parameter-expanded EM, which also fits the mean of u and then divides it out. So a start in
//! the wrong units costs a step or two, and not hundreds.

use serde::{Deserialize, Serialize};

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::{derived, splat, weighted_sums, with_columns, write_observed};
use super::normal::fit_means;
use super::shape::{best_shape, digamma_gap};
use super::statistics::Weighted;
use super::{Constraints, Family, LogDensity, Moments, Parameter, Statistic};
use crate::distribution::StudentT;
use crate::simd::{self, Simd, f64x8, prelude::*};
use crate::{Result, Rows, Univariate};

/// A fit goes no further towards the normal than this.
pub(super) const MOST_DF: f64 = 1e6;
/// The mean of u is 1 at any fixed point. df waits until it is this near.
const SETTLED: f64 = 0.25;
/// Past this many units, 1 + x² is x², and may overflow.
const FAR: f64 = 1e100;

/// What a Student-t fit knows of its rows: expectations of each one's hidden precision u.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct PrecisionMoments {
    /// Σ w.
    weight: f64,
    /// Σ w E ln u.
    ln_precision: f64,
    /// The moments of the values, with weights w E u.
    scaled: Moments,
}

impl Statistic for PrecisionMoments {
    fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.ln_precision += other.ln_precision;
        self.scaled.merge(&other.scaled);
    }
}

impl Weighted for PrecisionMoments {
    fn total_weight(&self) -> f64 {
        self.scaled.weight
    }
}

/// The reciprocal of the unit in which the density is (1 + x²)^(−(df + 1)/2).
fn per_unit(state: &StudentT) -> f64 {
    (state.scale() * state.df().sqrt()).recip().min(f64::MAX)
}

/// ln(1 + x²).
#[inline(always)]
fn ln_1p_square<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let far = x.abs().simd_gt(FAR);
    let ln = simd::ln_1p(far.select(x.abs(), x * x));
    far.select(ln + ln, ln)
}

impl LogDensity for StudentT {
    densities_of_one_state!();

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            let (location, per_unit) = (state.location(), per_unit(state));
            let (peak, power) = (state.ln_pdf(location), -0.5 * (state.df() + 1.0));
            write_observed!(out, [rows.column(0)] => |[x]| {
                ln_1p_square((x - location) * per_unit).mul_add(power, peak)
            });
        }
    }
}

fn summarize(state: &StudentT, values: &[f64], weights: &[f64], statistic: &mut PrecisionMoments) {
    let (df, location, per_unit) = (state.df(), state.location(), per_unit(state));
    let falls = derived!([values] => |[x]| ln_1p_square((x - location) * per_unit).min(f64::MAX.ln() * 2.0));
    let (weight, [_, fall]) = weighted_sums(weights, [values, &falls]);
    statistic.weight += weight;
    statistic.ln_precision += weight * (df.recip().ln_1p() - digamma_gap(0.5 * (df + 1.0))) - fall;
    // A far value adds the same u x² wherever it is, so it is moved in to where that can be computed.
    let reach = FAR / per_unit;
    let near = derived!([values] => |[x]| {
        (x - location).abs().simd_gt(reach).select(splat(x, reach).copysign(x - location) + location, x)
    });
    let scaled = derived!([&near, weights] => |[x, w]| {
        let reduced = (x - location) * per_unit;
        simd::observed(x, w * (1.0 + df.recip()) / reduced.mul_add(reduced, 1.0))
    });
    statistic.scaled.add_near(location, &near, &scaled);
}

impl Family for StudentT {
    type Statistic = PrecisionMoments;

    fits_from!(fit, shareable: ["df", "scale", "location"]);

    fn empty_statistic(&self) -> PrecisionMoments {
        PrecisionMoments::default()
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [PrecisionMoments],
        rows: Rows,
        weights: Rows,
    ) {
        for (index, (state, statistic)) in states.iter().zip(statistics).enumerate() {
            summarize(state, rows.column(0), weights.column(index), statistic);
        }
    }

    fn gradient(&self, seen: &PrecisionMoments) -> Option<Vec<f64>> {
        let PrecisionMoments { weight, ln_precision, scaled } = *seen;
        let by_df = weight * (1.0 + digamma_gap(0.5 * self.df())) + ln_precision - scaled.weight;
        let [by_location, by_scale] = scaled.normal_gradient(self.location(), self.scale());
        Some(vec![0.5 * by_df, by_location, by_scale + (scaled.weight - weight) / self.scale()])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::positive("df", self.df()),
            Parameter::real("location", self.location(), self.scale()),
            Parameter::positive("scale", self.scale()),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [df, location, scale] = exactly(values)?;
        Self::new(df, location, scale)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.scale(), constraints.floor(0)))
    }
}

/// Fits the locations, then the scales and then the degrees of freedom, each given the others.
fn fit(
    states: &[StudentT],
    statistics: &[PrecisionMoments],
    constraints: &Constraints,
) -> Vec<Result<StudentT>> {
    let each = |get: fn(&StudentT) -> f64| states.iter().map(get).collect::<Vec<_>>();
    let (mut dfs, mut locations, mut scales) =
        (each(StudentT::df), each(StudentT::location), each(StudentT::scale));
    let moments: Vec<_> = statistics.iter().map(|statistic| statistic.scaled).collect();
    fit_means(&mut locations, &scales, &moments, constraints, "location");
    let squares = |state: usize| moments[state].squares_about(locations[state]);
    let seen = |state: &usize| moments[*state].weight > 0.0;
    let weight = |state: usize| statistics[state].weight;
    for group in constraints.groups("scale", states.len()) {
        let sum = |term: &dyn Fn(usize) -> f64| group.clone().filter(seen).map(term).sum::<f64>();
        if sum(&weight) > 0.0 {
            let mean_u = sum(&|k| dfs[k] * moments[k].weight) / sum(&|k| dfs[k] * weight(k));
            let scale = (sum(&squares) / sum(&weight) / mean_u).sqrt();
            scales[group].fill(scale.clamp(constraints.floor(0), f64::INFINITY));
        }
    }
    let mean_u = |k: usize| {
        let df = states[k].df();
        (squares(k) / scales[k] / scales[k] + df * moments[k].weight) / (df + 1.0) / weight(k)
    };
    // ln(df/2) − ψ(df/2) is matched to the spread of u about its fitted mean.
    let spread_of_u = |k: usize| {
        moments[k].weight / mean_u(k) + weight(k) * (mean_u(k).ln() - 1.0)
            - statistics[k].ln_precision
    };
    for group in constraints.groups("df", states.len()) {
        let sum = |term: &dyn Fn(usize) -> f64| group.clone().filter(seen).map(term).sum::<f64>();
        // A scale that is still far off looks like heavy tails, and df is slow to come back.
        if sum(&|k| weight(k) * (mean_u(k) - 1.0).abs()) < SETTLED * sum(&weight) {
            let spread = sum(&spread_of_u) / sum(&weight);
            let df = best_shape(|df| digamma_gap(0.5 * df) - spread, dfs[group.start], MOST_DF);
            dfs[group].fill(df);
        }
    }
    (0..states.len()).map(|k| StudentT::new(dfs[k], locations[k], scales[k])).collect()
}
