//! The Weibull family.
//!
//! With t = ln(x / scale), the log-likelihood of a shape k needs A(k) = ln Σ w e^(kt), for which no
//! statistic is sufficient. So A and two of its derivatives are taken at the present shape and at a
//! few multiples of it, and the M-step maximises their Taylor series.

use serde::{Deserialize, Serialize};

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::checks::{ABOVE_ZERO, require_within};
use super::kernels::{
    derived, largest, logarithms, splat, weighted_sums, with_columns, write_observed,
};
use super::shape::{best_shape, relative_floor};
use super::statistics::Weighted;
use super::{Constraints, Family, LogDensity, Moments, Parameter, Statistic};
use crate::distribution::Weibull;
use crate::log_space::ln_add_exp;
use crate::simd::{self, prelude::*};
use crate::{Result, Rows};

/// The multiples of the present shape at which A is known. One M-step stays within them.
const MULTIPLES: [f64; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];

/// What a Weibull fit knows of its rows, about the member that accumulated them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct TiltedMoments {
    /// Σ w, and Σ w t.
    sums: [f64; 2],
    /// For each of some shapes k: A(k), and the moments of t under the weights w e^(kt − A(k)).
    tilted: [(f64, Moments); MULTIPLES.len()],
}

impl Statistic for TiltedMoments {
    fn merge(&mut self, other: &Self) {
        if self.sums[0] == 0.0 {
            *self = *other;
        } else if other.sums[0] > 0.0 {
            self.sums.merge(&other.sums);
            for (own, more) in self.tilted.iter_mut().zip(other.tilted) {
                let ln_total = ln_add_exp(own.0, more.0);
                let [mut whole, part] =
                    [*own, more].map(|(ln_sum, of)| scaled(of, (ln_sum - ln_total).exp()));
                whole.merge(&part);
                *own = (ln_total, whole);
            }
        }
    }
}

fn scaled(moments: Moments, factor: f64) -> Moments {
    Moments { weight: moments.weight * factor, squares: moments.squares * factor, ..moments }
}

impl Weighted for TiltedMoments {
    fn total_weight(&self) -> f64 {
        self.sums[0]
    }
}

impl TiltedMoments {
    /// Takes in the `logs` t of some values over the scale of a member with this `shape`.
    pub(super) fn add(&mut self, shape: f64, logs: &[f64], weights: &[f64]) {
        let (weight, [sum]) = weighted_sums(weights, [logs]);
        if weight == 0.0 {
            return;
        }
        let ln_weights = logarithms(weights);
        let tilt = |multiple: f64| {
            let exponents =
                derived!([logs, &ln_weights] => |[t, ln_w]| t.mul_add(multiple * shape, ln_w));
            let (top, mut moments) = (largest(&exponents), Moments::default());
            let tilted =
                derived!([&exponents] => |[x]| simd::observed(x, simd::exp_nonpositive(x - top)));
            moments.add_near(0.0, logs, &tilted);
            (top + moments.weight.ln(), scaled(moments, moments.weight.recip()))
        };
        self.merge(&Self { sums: [weight, sum], tilted: MULTIPLES.map(tilt) });
    }

    /// A(`shape`) and its derivative, for a statistic that was accumulated at the shape `present`.
    fn ln_sum(&self, present: f64, shape: f64) -> [f64; 2] {
        let nearest =
            ((shape / present / MULTIPLES[0]).log2().round() as usize).min(MULTIPLES.len() - 1);
        let ((ln_sum, moments), step) =
            (self.tilted[nearest], shape - present * MULTIPLES[nearest]);
        [
            ln_sum + step * (moments.mean + 0.5 * step * moments.squares),
            moments.mean + step * moments.squares,
        ]
    }

    /// The slope of the log-likelihood in the shape, with the scale held or else at its best.
    pub(super) fn slope(&self, present: f64, shape: f64, holds_scale: bool) -> f64 {
        let ([weight, sum], [ln_sum, mean]) = (self.sums, self.ln_sum(present, shape));
        weight / shape + sum - mean * if holds_scale { ln_sum.min(700.0).exp() } else { weight }
    }
}

impl LogDensity for Weibull {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_within(rows, 0, ABOVE_ZERO..=f64::MAX, super::zeros::POSITIVE)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let logarithms = logarithms(rows.column(0));
        for (state, out) in with_columns(states, rows, out) {
            let (shape, ln_scale, ln_shape) =
                (state.shape(), state.scale().ln(), state.shape().ln());
            write_observed!(out, [&logarithms] => |[ln_x]| {
                let z = (ln_x - ln_scale) * shape;
                z - simd::exp(z) - ln_x + splat(z, ln_shape)
            });
        }
    }
}

impl Family for Weibull {
    type Statistic = TiltedMoments;

    fits_from!(fit, shareable: ["shape"]);

    fn empty_statistic(&self) -> TiltedMoments {
        TiltedMoments::default()
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [TiltedMoments],
        rows: Rows,
        weights: Rows,
    ) {
        let logarithms = logarithms(rows.column(0));
        for (index, (state, statistic)) in states.iter().zip(statistics).enumerate() {
            let ln_scale = state.scale().ln();
            statistic.add(
                state.shape(),
                &derived!([&logarithms] => |[ln_x]| ln_x - ln_scale),
                weights.column(index),
            );
        }
    }

    fn gradient(&self, seen: &TiltedMoments) -> Option<Vec<f64>> {
        let (shape, weight) = (self.shape(), seen.total_weight());
        let excess = if weight > 0.0 { seen.ln_sum(shape, shape)[0].exp() - weight } else { 0.0 };
        Some(vec![seen.slope(shape, shape, true), excess * shape / self.scale()])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::positive("shape", self.shape()), Parameter::positive("scale", self.scale())]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [shape, scale] = exactly(values)?;
        Self::new(shape, scale)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.shape().recip(), relative_floor(constraints.floor(0), self.scale())))
    }
}

fn fit(
    states: &[Weibull],
    seen: &[TiltedMoments],
    constraints: &Constraints,
) -> Vec<Result<Weibull>> {
    let is_seen = |state: &usize| seen[*state].total_weight() > 0.0;
    let mut shapes: Vec<_> = states.iter().map(Weibull::shape).collect();
    for group in constraints.groups("shape", states.len()) {
        let members = || group.clone().filter(is_seen);
        let floors =
            members().map(|state| relative_floor(constraints.floor(0), states[state].scale()));
        if let Some(floor) = floors.reduce(f64::min) {
            let own = |k: usize, shape| {
                seen[k].slope(states[k].shape(), shape, constraints.holds("scale", k))
            };
            let slope = |shape| members().map(|state| own(state, shape)).sum();
            let (present, [least, .., most]) = (shapes[group.start], MULTIPLES);
            let shape = best_shape(slope, present, floor.recip().min(most * present));
            shapes[group].fill(shape.max(least * present));
        }
    }
    let with_scale = |(state, shape): (usize, f64)| {
        let (old, seen) = (states[state], &seen[state]);
        let ln_factor = (seen.ln_sum(old.shape(), shape)[0] - seen.total_weight().ln()) / shape;
        let is_free = is_seen(&state) && !constraints.holds("scale", state);
        Weibull::new(shape, if is_free { old.scale() * ln_factor.exp() } else { old.scale() })
    };
    shapes.into_iter().enumerate().map(with_scale).collect()
}
