//! The wrapped Cauchy family.
//!
//! Its density is (1 − ρ²) / (2π D), where D is the squared distance from the angle's point on the
//! unit circle to the point at ρ in the mean direction. By Jensen's inequality Σ w ln D is at most
//! W ln Σ (w / D₀) D, up to a constant, and that bound is minimised in closed form. This is Kent and
//! Tyler's iteration.

use std::f64::consts::TAU;

use super::angles::{cosines_and_sines, draw_angle, require_radians};
use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::{derived, weighted_sums, with_columns, write_observed};
use super::{Constraints, Domain, Family, LogDensity, Moments, Parameter};
use crate::distribution::WrappedCauchy;
use crate::numeric::find_root;
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows};

/// No state's 1 − ρ is less than this, whatever the floor is.
const NARROWEST: f64 = 1e-10;

/// The moments of the cosines and of the sines under the weights w / D, and Σ w.
type Seen = ((Moments, Moments), [f64; 1]);

fn squared_distances(state: &WrappedCauchy, cosines: &[f64], sines: &[f64]) -> Scratch {
    let ((mean_sine, mean_cosine), rho) = (state.mean().sin_cos(), state.concentration());
    derived!([cosines, sines] => |[cosine, sine]| {
        let (across, up) = (cosine - mean_cosine, sine - mean_sine);
        across.mul_add(across, up * up).mul_add(rho, (1.0 - rho) * (1.0 - rho))
    })
}

/// Σ (w / D₀) × the squared distance from each angle to `mean`, on the circle.
fn squares_about(((across, up), _): &Seen, mean: f64) -> f64 {
    across.squares_about(mean.cos()) + up.squares_about(mean.sin())
}

impl LogDensity for WrappedCauchy {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_radians(rows)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let [cosines, sines] = cosines_and_sines(rows.column(0));
        for (state, out) in with_columns(states, rows, out) {
            let (distances, rho) =
                (squared_distances(state, &cosines, &sines), state.concentration());
            let constant = ((1.0 - rho) * (1.0 + rho) / TAU).ln();
            write_observed!(out, [&distances] => |[distance]| -simd::ln(distance) + constant);
        }
    }
}

impl Family for WrappedCauchy {
    type Statistic = Seen;

    fits_from!(fit, shareable: ["concentration"]);

    fn empty_statistic(&self) -> Seen {
        Default::default()
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Seen], rows: Rows, weights: Rows) {
        let [cosines, sines] = cosines_and_sines(rows.column(0));
        let (cosines, sines) = (&cosines[..rows.len()], &sines[..rows.len()]);
        for (index, (state, ((across, up), [total]))) in states.iter().zip(statistics).enumerate() {
            let (weights, distances) =
                (weights.column(index), squared_distances(state, cosines, sines));
            let scaled = derived!([&distances, weights] => |[distance, w]| simd::observed(distance, w / distance));
            across.add_near(state.mean().cos(), cosines, &scaled);
            up.add_near(state.mean().sin(), sines, &scaled);
            *total += weighted_sums(weights, [cosines]).0;
        }
    }

    fn gradient(&self, seen @ ((across, up), [total]): &Seen) -> Option<Vec<f64>> {
        let (rho, (sine, cosine)) = (self.concentration(), self.mean().sin_cos());
        let by_mean = 2.0 * rho * up.weight * (up.mean * cosine - across.mean * sine);
        let by_distances = 2.0 * up.weight * (1.0 - rho) - squares_about(seen, self.mean());
        Some(vec![by_mean, by_distances - 2.0 * total * rho / ((1.0 - rho) * (1.0 + rho))])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("mean", [self.mean()], Domain::Angle),
            Parameter::new("concentration", [self.concentration()], Domain::Probability),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [mean, concentration] = exactly(values)?;
        Self::new(mean, concentration)
    }

    draws_itself!(by draw_angle);

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(1.0 - self.concentration(), floor(constraints)))
    }
}

/// The least 1 − ρ, which is the half-width of a sharp peak.
fn floor(constraints: &Constraints) -> f64 {
    constraints.floor(0).clamp(NARROWEST, 0.5)
}

fn fit(
    states: &[WrappedCauchy],
    seen: &[Seen],
    constraints: &Constraints,
) -> Vec<Result<WrappedCauchy>> {
    let is_seen = |state: &usize| seen[*state].1[0] > 0.0;
    let mean = |state: usize| match seen[state].0 {
        (across, up) if is_seen(&state) && !constraints.holds("mean", state) => {
            up.mean.atan2(across.mean)
        }
        _ => states[state].mean(),
    };
    let slope = |state: usize, rho: f64| {
        let ((across, _), [total]) = seen[state];
        let spread = squares_about(&seen[state], mean(state)) / across.weight;
        let by_distances = (2.0 * (1.0 - rho) - spread) / ((1.0 - rho).powi(2) + rho * spread);
        total * (by_distances - 2.0 * rho / ((1.0 - rho) * (1.0 + rho)))
    };
    let mut concentrations: Vec<_> = states.iter().map(WrappedCauchy::concentration).collect();
    for group in constraints
        .groups("concentration", states.len())
        .filter(|group| group.clone().any(|k| is_seen(&k)))
    {
        let slope = |rho| group.clone().filter(is_seen).map(|state| slope(state, rho)).sum::<f64>();
        let most = 1.0 - floor(constraints);
        let best = find_root(slope, 0.0, most).unwrap_or(if slope(0.0) > 0.0 { most } else { 0.0 });
        concentrations[group].fill(best);
    }
    (0..states.len()).map(|state| WrappedCauchy::new(mean(state), concentrations[state])).collect()
}
