//! The M-step, and the floor under a covariance matrix.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use crate::distribution::MultivariateNormal;
use crate::family::constraints::in_floors;
use crate::family::{Constraints, Moments, Scatter};
use crate::{Error, Result};

/// No direction may be narrower than this share of the columns' own sds, whatever the floors are.
/// A covariance matrix holds the square, and much less would be lost in its rounding.
const NARROWEST_SHARE: f64 = 1e-5;

/// A state is far off when the data's variance about it is this many times its own, or as many less.
const FAR_OFF: f64 = 100.0;

/// Symmetric QR iteration needs about three steps per eigenvalue.
const STEPS_PER_EIGENVALUE: usize = 100;

pub(crate) fn fit(
    states: &[MultivariateNormal],
    statistics: &[Scatter],
    constraints: &Constraints,
) -> Vec<Result<MultivariateNormal>> {
    let mut statistics: Vec<_> = statistics.iter().map(Cow::Borrowed).collect();
    for group in constraints.groups("covariance", states.len()) {
        let free = !group.clone().any(|state| constraints.holds("mean", state));
        if free
            && needs_fresh_start(&states[group.clone()], &statistics[group.clone()], constraints)
        {
            group
                .for_each(|k| statistics[k] = Cow::Owned(uncorrelated(&states[k], &statistics[k])));
        }
    }
    let mean = |state: usize| match &statistics[state] {
        scatter if scatter.weight() > 0.0 && !constraints.holds("mean", state) => scatter.mean(),
        _ => states[state].mean().clone(),
    };
    let means: Vec<_> = (0..states.len()).map(mean).collect();
    let mut covariances: Vec<_> =
        states.iter().map(|state| Ok(state.covariance().clone())).collect();
    for group in constraints.groups("covariance", states.len()) {
        let weight: f64 = group.clone().map(|state| statistics[state].weight()).sum();
        if weight > 0.0 {
            let parts = group.clone().map(|state| statistics[state].scatter_about(&means[state]));
            let pooled = parts.sum::<DMatrix<f64>>() / weight;
            covariances[group.clone()].fill(floored(
                pooled,
                states[group.start].covariance(),
                constraints,
            ));
        }
    }
    means
        .into_iter()
        .zip(covariances)
        .map(|(mean, fit)| MultivariateNormal::new(mean, fit?))
        .collect()
}

/// Whether states that have one covariance are uncorrelated, far off, and have met gaps.
///
/// Gaps filled from such a state, a placeholder for one, would mislead EM for dozens of steps. But
/// the best uncorrelated state is known exactly, and is no worse.
fn needs_fresh_start(
    states: &[MultivariateNormal],
    statistics: &[Cow<Scatter>],
    constraints: &Constraints,
) -> bool {
    let total: f64 = statistics.iter().map(|scatter| scatter.weight()).sum();
    let weight =
        |j: usize| statistics.iter().map(|scatter| scatter.observed[j].weight).sum::<f64>();
    let far_off = |j: usize| {
        let parts = states.iter().zip(statistics);
        let squares: f64 =
            parts.map(|(state, all)| all.observed[j].squares_about(state.mean()[j])).sum();
        let variance = (squares / weight(j)).max(constraints.floor(j).powi(2));
        weight(j) > 0.0
            && !(1.0 / FAR_OFF..FAR_OFF).contains(&(variance / states[0].covariance()[(j, j)]))
    };
    let columns = 0..states[0].dimension();
    states.iter().all(is_uncorrelated)
        && columns.clone().any(|j| weight(j) < total * (1.0 - 1e-12))
        && columns.clone().any(far_off)
}

pub(super) fn is_uncorrelated(state: &MultivariateNormal) -> bool {
    let columns = state.covariance().as_slice().chunks_exact(state.dimension());
    columns.enumerate().all(|(j, column)| column[..j].iter().all(|&entry| entry == 0.0))
}

/// The statistic of what was observed in each column alone. One that never was stays as it is.
fn uncorrelated(state: &MultivariateNormal, scatter: &Scatter) -> Scatter {
    let column = |(j, seen): (usize, &Moments)| match seen.weight {
        0.0 => (state.mean()[j], state.covariance()[(j, j)]),
        weight => (seen.mean, seen.squares / weight),
    };
    Scatter::of_independent(scatter.weight(), scatter.observed.iter().enumerate().map(column))
}

/// The likeliest covariance that is, in every direction, at least as wide as the floors: `sample`
/// with its eigenvalues raised to 1, in units of the floors.
fn floored(
    sample: DMatrix<f64>,
    present: &DMatrix<f64>,
    constraints: &Constraints,
) -> Result<DMatrix<f64>> {
    if !sample.iter().all(|entry| entry.is_finite()) {
        return Err(Error::Invalid("the values are too far apart for a covariance".into()));
    }
    let mut floors = floors(&sample, constraints);
    if let Some(column) = floors.iter().position(|&floor| floor == 0.0) {
        return Err(Error::Invalid(format!("column {column} is constant, so its variance is 0")));
    }
    let identity = DMatrix::identity(sample.nrows(), sample.ncols());
    if (in_units(&sample, &floors) - identity).cholesky().is_some() {
        return Ok(sample);
    }
    // Floors that follow the sds move between steps. They give way to the present covariance, for
    // EM is monotone only if staying put is allowed.
    if floors.iter().enumerate().any(|(column, &floor)| floor > constraints.floor(column)) {
        let width = narrowest(in_units(present, &floors));
        if (1.0 / 16.0..1.0).contains(&width) {
            floors *= width;
        }
    }
    let steps = STEPS_PER_EIGENVALUE * floors.len();
    let eigen = in_units(&sample, &floors).try_symmetric_eigen(f64::EPSILON, steps);
    let eigen = eigen.ok_or_else(|| Error::Invalid("the covariance has no eigenvalues".into()))?;
    let mut raised = sample;
    for (&value, direction) in eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter()) {
        if value < 1.0 {
            let lift = direction.component_mul(&floors) * (1.0 - value).sqrt();
            raised.ger(1.0, &lift, &lift, 1.0);
        }
    }
    Ok(raised)
}

pub(crate) fn spread(covariance: &DMatrix<f64>, constraints: &Constraints) -> f64 {
    in_floors(narrowest(in_units(covariance, &floors(covariance, constraints))), 1.0)
}

fn floors(covariance: &DMatrix<f64>, constraints: &Constraints) -> DVector<f64> {
    let floor = |j, _| constraints.floor(j).max(NARROWEST_SHARE * covariance[(j, j)].sqrt());
    DVector::from_fn(covariance.nrows(), floor)
}

fn in_units(covariance: &DMatrix<f64>, units: &DVector<f64>) -> DMatrix<f64> {
    covariance.map_with_location(|i, j, entry| entry / units[i] / units[j])
}

/// The sd in the narrowest direction.
fn narrowest(covariance: DMatrix<f64>) -> f64 {
    let steps = STEPS_PER_EIGENVALUE * covariance.nrows();
    let eigen = covariance.try_symmetric_eigen(f64::EPSILON, steps);
    eigen.map_or(0.0, |eigen| eigen.eigenvalues.min().max(0.0).sqrt())
}
