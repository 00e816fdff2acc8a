//! The log-normal family.

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::checks::{ABOVE_ZERO, require_within};
use super::kernels::parabola::Parabola;
use super::kernels::{logarithms, with_columns, write_observed};
use super::normal::{fit_means, pooled_sd};
use super::shape::relative_floor;
use super::{Constraints, Family, LogDensity, Moments, Parameter};
use crate::distribution::LogNormal;
use crate::{Result, Rows};

impl LogDensity for LogNormal {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_within(rows, 0, ABOVE_ZERO..=f64::MAX, super::zeros::POSITIVE)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let logarithms = logarithms(rows.column(0));
        for (state, out) in with_columns(states, rows, out) {
            let parabola = Parabola::new(state.ln_mean(), state.ln_sd());
            write_observed!(out, [&logarithms] => |[ln_x]| parabola.at(ln_x) - ln_x);
        }
    }
}

impl Family for LogNormal {
    /// The moments of ln x.
    type Statistic = Moments;

    fits_from!(fit, shareable: ["ln_sd", "ln_mean"]);

    fn empty_statistic(&self) -> Moments {
        Moments::default()
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Moments], rows: Rows, weights: Rows) {
        let each = statistics.iter_mut().zip(states.iter().map(Self::ln_mean));
        Moments::add_to_each(each, &logarithms(rows.column(0)), weights);
    }

    fn gradient(&self, moments: &Moments) -> Option<Vec<f64>> {
        Some(moments.normal_gradient(self.ln_mean(), self.ln_sd()).to_vec())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let ln_sd = self.ln_sd();
        vec![Parameter::real("ln_mean", self.ln_mean(), ln_sd), Parameter::positive("ln_sd", ln_sd)]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [ln_mean, ln_sd] = exactly(values)?;
        Self::new(ln_mean, ln_sd)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.ln_sd(), floor_at(self.ln_mean(), constraints)))
    }
}

fn floor_at(ln_mean: f64, constraints: &Constraints) -> f64 {
    relative_floor(constraints.floor(0), ln_mean.exp())
}

fn fit(
    states: &[LogNormal],
    moments: &[Moments],
    constraints: &Constraints,
) -> Vec<Result<LogNormal>> {
    let (mut means, mut sds): (Vec<_>, Vec<_>) =
        states.iter().map(|s| (s.ln_mean(), s.ln_sd())).unzip();
    fit_means(&mut means, &sds, moments, constraints, "ln_mean");
    for group in constraints.groups("ln_sd", states.len()) {
        if let Some(sd) = pooled_sd(&means[group.clone()], &moments[group.clone()]) {
            let floors = means[group.clone()].iter().map(|&mean| floor_at(mean, constraints));
            // The floor moves with the mean, and gives way to a present sd that is near it, to keep
            // EM monotone.
            let floor = floors.fold(f64::INFINITY, f64::min);
            let present = sds[group.start];
            let floor = if present > 0.8 * floor { present.min(floor) } else { floor };
            sds[group].fill(sd.max(floor));
        }
    }
    means.into_iter().zip(sds).map(|(mean, sd)| LogNormal::new(mean, sd)).collect()
}
