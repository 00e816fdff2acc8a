//! The normal family.

use super::constraints::in_floors;
use super::delegate::{densities_of_one_state, draws_itself, exactly, fits_from};
use super::kernels::parabola::Parabola;
use super::kernels::{with_columns, write_observed};
use super::{Constraints, Family, LogDensity, Moments, Parameter, Statistic};
use crate::distribution::Normal;
use crate::{Result, Rows};

impl LogDensity for Normal {
    densities_of_one_state!();

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            let parabola = Parabola::new(state.mean(), state.sd());
            write_observed!(out, [rows.column(0)] => |[x]| parabola.at(x));
        }
    }
}

impl Family for Normal {
    type Statistic = Moments;

    fits_from!(fit, shareable: ["sd", "mean"]);

    fn empty_statistic(&self) -> Moments {
        Moments::default()
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Moments], rows: Rows, weights: Rows) {
        Moments::add_to_each(
            statistics.iter_mut().zip(states.iter().map(Self::mean)),
            rows.column(0),
            weights,
        );
    }

    fn gradient(&self, moments: &Moments) -> Option<Vec<f64>> {
        Some(moments.normal_gradient(self.mean(), self.sd()).to_vec())
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::real("mean", self.mean(), self.sd()), Parameter::positive("sd", self.sd())]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [mean, sd] = exactly(values)?;
        Self::new(mean, sd)
    }

    draws_itself!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.sd(), constraints.floor(0)))
    }
}

fn fit(states: &[Normal], moments: &[Moments], constraints: &Constraints) -> Vec<Result<Normal>> {
    let (mut means, mut sds): (Vec<_>, Vec<_>) = states.iter().map(|s| (s.mean(), s.sd())).unzip();
    fit_means(&mut means, &sds, moments, constraints, "mean");
    for group in constraints.groups("sd", states.len()) {
        if let Some(sd) = pooled_sd(&means[group.clone()], &moments[group.clone()]) {
            sds[group].fill(sd.clamp(constraints.floor(0), f64::INFINITY));
        }
    }
    means.into_iter().zip(sds).map(|(mean, sd)| Normal::new(mean, sd)).collect()
}

/// Fits the means, called `name`, given the `sds`. States that share one weigh in by precision.
pub(super) fn fit_means(
    means: &mut [f64],
    sds: &[f64],
    moments: &[Moments],
    constraints: &Constraints,
    name: &str,
) {
    for group in constraints.groups(name, means.len()) {
        let narrowest = sds[group.clone()].iter().copied().fold(f64::INFINITY, f64::min);
        let mut pooled = Moments::default();
        for (part, sd) in moments[group.clone()].iter().zip(&sds[group.clone()]) {
            let weight = part.weight * (narrowest / sd).powi(2);
            pooled.merge(&Moments { weight, ..*part });
        }
        if pooled.weight > 0.0 {
            means[group].fill(pooled.mean);
        }
    }
}

/// The one sd that best fits states with these `means`, if they have any weight.
pub(super) fn pooled_sd(means: &[f64], moments: &[Moments]) -> Option<f64> {
    let weight: f64 = moments.iter().map(|part| part.weight).sum();
    let squares: f64 =
        moments.iter().zip(means).map(|(part, &mean)| part.squares_about(mean)).sum();
    (weight > 0.0).then(|| (squares / weight).sqrt())
}
