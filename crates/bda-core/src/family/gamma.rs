//! The gamma family.

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::checks::{ABOVE_ZERO, require_within};
use super::kernels::counts::{LARGE, deviance};
use super::kernels::{logarithms, or_impossible, splat, with_columns, write_observed};
use super::shape::{best_shape, digamma_gap, relative_floor};
use super::{Constraints, Family, LogDensity, LogMoments, Parameter};
use crate::distribution::Gamma;
use crate::simd::prelude::*;
use crate::special::digamma;
use crate::special::{ln_gamma, ln_gamma_kernel, ln_ratio};
use crate::{Result, Rows};

impl LogDensity for Gamma {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_within(rows, 0, ABOVE_ZERO..=f64::MAX, super::zeros::POSITIVE)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (values, logarithms) = (rows.column(0), logarithms(rows.column(0)));
        for (state, out) in with_columns(states, rows, out) {
            let (shape, rate) = (state.shape(), state.rate());
            if shape < LARGE {
                let constant = shape * rate.ln() - ln_gamma(shape);
                write_observed!(out, [values, &logarithms] => |[x, ln_x]| {
                    x.mul_add(-rate, ln_x.mul_add(shape - 1.0, constant))
                });
            } else {
                let peak = ln_gamma_kernel(shape, 1.0, shape);
                write_observed!(out, [values, &logarithms] => |[x, ln_x]| {
                    or_impossible(-deviance(splat(x, shape), x * rate) - ln_x + peak)
                });
            }
        }
    }
}

impl Family for Gamma {
    type Statistic = LogMoments;

    fits_from!(fit, shareable: ["shape"]);

    fn empty_statistic(&self) -> LogMoments {
        LogMoments::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [LogMoments], rows: Rows, weights: Rows) {
        let logarithms = logarithms(rows.column(0));
        for (state, moments) in statistics.iter_mut().enumerate() {
            moments.add(rows.column(0), &logarithms, weights.column(state));
        }
    }

    fn gradient(&self, moments: &LogMoments) -> Option<Vec<f64>> {
        let (shape, rate) = (self.shape(), self.rate());
        let by_shape = moments.ln_total() + moments.weight * (rate.ln() - digamma(shape));
        Some(vec![by_shape, moments.weight * (shape / rate - moments.mean)])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::positive("shape", self.shape()), Parameter::positive("rate", self.rate())]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [shape, rate] = exactly(values)?;
        Self::new(shape, rate)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        let floor = relative_floor(constraints.floor(0), self.shape() / self.rate());
        Some(in_floors(self.shape().sqrt().recip(), floor))
    }
}

fn fit(states: &[Gamma], moments: &[LogMoments], constraints: &Constraints) -> Vec<Result<Gamma>> {
    let seen = |state: &usize| moments[*state].weight > 0.0;
    // A free rate is at its best for every shape, which is shape / mean.
    let slope = |state: usize, shape: f64| {
        let (rate, moments) = (states[state].rate(), &moments[state]);
        let off = if constraints.holds("rate", state) {
            ln_ratio(rate * moments.mean, shape)
        } else {
            0.0
        };
        moments.weight * (digamma_gap(shape) - moments.mean_spread() + off)
    };
    let mut shapes: Vec<_> = states.iter().map(Gamma::shape).collect();
    for group in constraints.groups("shape", states.len()) {
        let members = || group.clone().filter(seen);
        let floors =
            members().map(|state| relative_floor(constraints.floor(0), moments[state].mean));
        if let Some(floor) = floors.reduce(f64::min) {
            let slope = |shape| members().map(|state| slope(state, shape)).sum();
            let shape = best_shape(slope, shapes[group.start], floor.powi(-2));
            shapes[group].fill(shape);
        }
    }
    let with_rate = |(state, shape): (usize, f64)| {
        let free = seen(&state) && !constraints.holds("rate", state);
        Gamma::new(shape, if free { shape / moments[state].mean } else { states[state].rate() })
    };
    shapes.into_iter().enumerate().map(with_rate).collect()
}
