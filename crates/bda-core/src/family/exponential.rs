//! The exponential family.

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from, require_weight};
use super::kernels::checks::require_non_negative;
use super::kernels::{with_columns, write_observed};
use super::{Constraints, Family, LogDensity, Moments, Parameter};
use crate::distribution::Exponential;
use crate::simd::prelude::*;
use crate::{Result, Rows};

impl LogDensity for Exponential {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_non_negative(rows, 0)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            let (rate, ln_rate) = (state.rate(), state.rate().ln());
            write_observed!(out, [rows.column(0)] => |[x]| x.mul_add(-rate, ln_rate));
        }
    }
}

impl Family for Exponential {
    type Statistic = Moments;

    fits_from!(fit, shareable: ["rate"]);

    fn empty_statistic(&self) -> Moments {
        Moments::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [Moments], rows: Rows, weights: Rows) {
        Moments::add_to_each(
            statistics.iter_mut().map(|moments| (moments, 0.0)),
            rows.column(0),
            weights,
        );
    }

    fn gradient(&self, moments: &Moments) -> Option<Vec<f64>> {
        Some(vec![moments.weight * (self.rate().recip() - moments.mean)])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::positive("rate", self.rate())]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [rate] = exactly(values)?;
        Self::new(rate)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.rate().recip(), constraints.floor(0)))
    }
}

fn fit(
    states: &[Exponential],
    moments: &[Moments],
    constraints: &Constraints,
) -> Vec<Result<Exponential>> {
    constraints.fit_each("rate", states, moments, |_, pooled| {
        require_weight(pooled.weight)?;
        Exponential::new(pooled.mean.max(constraints.floor(0)).recip())
    })
}
