//! The M-step, and the floor under a covariance matrix.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use crate::distribution::MultivariateNormal;
use crate::family::constraints::in_floors;
use crate::family::{Constraints, Scatter};
use crate::{Error, Result};

/// No direction may be narrower than this share of the columns' own sds, whatever the floors are.
/// A covariance matrix holds the square, and much less would be lost in its rounding.
const NARROWEST_SHARE: f64 = 1e-5;

/// A state is far off when the data's variance about it is this many times its own, or as many less.
const FAR_OFF: f64 = 100.0;

/// Symmetric QR iteration needs about three steps per eigenvalue.
const STEPS_PER_EIGENVALUE: usize = 100;

pub(super) fn fit(
    states: &[MultivariateNormal],
    statistics: &[Scatter],
    constraints: &Constraints,
) -> Vec<Result<MultivariateNormal>> {
    let usable = |(state, scatter)| match fresh_start(state, scatter) {
        Some(start) if constraints.held.is_empty() => Cow::Owned(start),
        _ => Cow::Borrowed(scatter),
    };
    let statistics: Vec<_> = states.iter().zip(statistics).map(usable).collect();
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

/// Gaps filled from a far-off state, such as a placeholder, would mislead EM for dozens of steps.
/// If that state is uncorrelated, the best uncorrelated one is known exactly and is no worse.
fn fresh_start(state: &MultivariateNormal, scatter: &Scatter) -> Option<Scatter> {
    let columns = &scatter.observed;
    let far_off = |j: usize| {
        let variance = columns[j].squares_about(state.mean()[j]) / columns[j].weight;
        !(1.0 / FAR_OFF..FAR_OFF).contains(&(variance / state.covariance()[(j, j)]))
    };
    let holed = columns.iter().any(|column| column.weight < scatter.weight() * (1.0 - 1e-12));
    (holed && columns.iter().all(|column| column.weight > 0.0) && (0..columns.len()).any(far_off))
        .then(|| Scatter::of_independent(scatter.weight(), columns))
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

pub(super) fn spread(covariance: &DMatrix<f64>, constraints: &Constraints) -> f64 {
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
