//! The von Mises family.
//!
//! An angle is taken as a point on the unit circle. 1 − cos(x − mean) is half the squared distance
//! between two such points, which keeps its digits however close they are.

use super::angles::{cosines_and_sines, draw_angle, require_radians};
use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::{with_columns, write_observed};
use super::{Constraints, Domain, Family, LogDensity, Moments, Parameter};
use crate::distribution::VonMises;
use crate::simd::prelude::*;
use crate::special::bessel_ratio;
use crate::special::inverse_bessel_ratio;
use crate::{Result, Rows, Univariate};

/// No state is narrower than this many radians, whatever the floor is.
const NARROWEST: f64 = 1e-12;

impl LogDensity for VonMises {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_radians(rows)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let [cosines, sines] = cosines_and_sines(rows.column(0));
        for (state, out) in with_columns(states, rows, out) {
            let (mean_sine, mean_cosine) = state.mean().sin_cos();
            let (peak, fall) = (state.ln_pdf(state.mean()), -0.5 * state.concentration());
            write_observed!(out, [&cosines, &sines] => |[cosine, sine]| {
                let (across, up) = (cosine - mean_cosine, sine - mean_sine);
                across.mul_add(across, up * up).mul_add(fall, peak)
            });
        }
    }
}

impl Family for VonMises {
    /// The moments of the cosines, and of the sines.
    type Statistic = (Moments, Moments);

    fits_from!(fit, shareable: ["concentration"]);

    fn empty_statistic(&self) -> Self::Statistic {
        Default::default()
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        let [cosines, sines] = cosines_and_sines(rows.column(0));
        let across =
            statistics.iter_mut().zip(states).map(|(own, state)| (&mut own.0, state.mean().cos()));
        Moments::add_to_each(across, &cosines[..rows.len()], weights);
        let up =
            statistics.iter_mut().zip(states).map(|(own, state)| (&mut own.1, state.mean().sin()));
        Moments::add_to_each(up, &sines[..rows.len()], weights);
    }

    fn gradient(&self, (across, up): &Self::Statistic) -> Option<Vec<f64>> {
        let ((sin, cos), concentration) = (self.mean().sin_cos(), self.concentration());
        let by_mean = concentration * (up.mean * cos - across.mean * sin);
        let by_concentration = across.mean * cos + up.mean * sin - bessel_ratio(concentration);
        Some(vec![up.weight * by_mean, up.weight * by_concentration])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("mean", [self.mean()], Domain::Angle),
            Parameter::new("concentration", [self.concentration()], Domain::NonNegative),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [mean, concentration] = exactly(values)?;
        Self::new(mean, concentration)
    }

    draws_itself!(by draw_angle);

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.concentration().sqrt().recip(), constraints.floor(0).max(NARROWEST)))
    }
}

fn fit(
    states: &[VonMises],
    statistics: &[(Moments, Moments)],
    constraints: &Constraints,
) -> Vec<Result<VonMises>> {
    let mean = |state: usize| match statistics[state] {
        (across, up) if up.weight > 0.0 && !constraints.holds("mean", state) => {
            up.mean.atan2(across.mean)
        }
        _ => states[state].mean(),
    };
    let squares = |state: usize| {
        let ((across, up), mean) = (statistics[state], mean(state));
        across.squares_about(mean.cos()) + up.squares_about(mean.sin())
    };
    let mut concentrations: Vec<_> = states.iter().map(VonMises::concentration).collect();
    for group in constraints.groups("concentration", states.len()) {
        let weight: f64 = group.clone().map(|state| statistics[state].0.weight).sum();
        if weight > 0.0 {
            let shortfall = 0.5 * group.clone().map(squares).sum::<f64>() / weight;
            let most = constraints.floor(0).max(NARROWEST).powi(-2);
            concentrations[group].fill(concentration_at(shortfall).min(most));
        }
    }
    (0..states.len()).map(|state| VonMises::new(mean(state), concentrations[state])).collect()
}

/// The concentration at which the mean of cos(x − mean) is 1 − `shortfall`.
fn concentration_at(shortfall: f64) -> f64 {
    if shortfall < 1e-4 {
        // The inverse of 1 − I₁/I₀ = 1/(2κ) + 1/(8κ²) + 1/(8κ³) + …
        return 0.5 / shortfall + 0.25 + 0.375 * shortfall;
    }
    inverse_bessel_ratio((1.0 - shortfall).max(0.0))
}
