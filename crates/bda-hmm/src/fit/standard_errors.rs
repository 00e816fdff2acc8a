//! Standard errors from the observed information, by differences of the exact likelihood.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::chart::Chart;

use super::step::Em;
use crate::error::ensure;
use crate::{ByParameter, Hmm, Result};

const MAX_PARAMETERS: usize = 1000;
/// Differences are taken this many standard errors out: far above rounding, and far below any skew.
const STEP: f64 = 0.03;
/// A parameter is on its boundary if putting it there loses less than this many nats.
const NO_LOSS: f64 = 1e-4;

/// The uncertainty of one fitted value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StandardError {
    /// The standard error.
    Value(f64),
    /// The estimate is at the edge of its range, such as a probability of 0, where a standard error
    /// has no meaning. The others are conditional on it.
    OnBoundary,
    /// The value was held, or is fixed by the model's structure.
    Fixed,
    /// The data do not determine it: the likelihood is flat, or not at a maximum.
    Undetermined,
}

impl StandardError {
    /// The standard error, if there is one.
    pub fn value(self) -> Option<f64> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

/// The objective near a fit, as a function of free coordinates.
struct Surface<'a> {
    em: Em<'a>,
    model: &'a Hmm,
    chart: Chart,
    centre: Vec<f64>,
}

impl Surface<'_> {
    fn model_at(&self, moves: &[(usize, f64)]) -> Result<Hmm> {
        let mut point = self.centre.clone();
        moves.iter().for_each(|&(axis, by)| point[axis] += by);
        self.em.rules.assemble(self.model, &self.chart.values(&point))
    }

    fn height(&self, moves: &[(usize, f64)]) -> f64 {
        self.model_at(moves)
            .and_then(|model| self.em.objective(&model))
            .unwrap_or(f64::NEG_INFINITY)
    }

    /// How far the surface falls from `top`, summed over a move and its opposite.
    fn fall(&self, top: f64, moves: &[(usize, f64)]) -> f64 {
        let opposite: Vec<_> = moves.iter().map(|&(axis, by)| (axis, -by)).collect();
        (top - self.height(moves)) + (top - self.height(&opposite))
    }

    /// A step along `axis` of about [`STEP`] standard errors, and the fall over it. `None` if flat.
    fn step(&self, top: f64, axis: usize) -> Option<(usize, f64, f64)> {
        let mut step = 1e-3;
        for _ in 0..8 {
            let fall = self.fall(top, &[(axis, step)]);
            let scale = (STEP / fall.max(0.0).sqrt()).clamp(1e-3, 30.0);
            if (0.5..2.0).contains(&scale) {
                return Some((axis, step, fall));
            }
            step = (step * scale).min(1.0);
        }
        None
    }

    /// The change in every value per `step` along `axis`.
    fn slopes(&self, axis: usize, step: f64) -> Result<DVector<f64>> {
        let values =
            |by| self.model_at(&[(axis, by)]).map(|model| DVector::from_vec(model.values()));
        Ok((values(step / 100.0)? - values(-step / 100.0)?) * 50.0)
    }
}

pub(super) fn standard_errors(
    em: Em,
    model: &Hmm,
    structure: &Hmm,
) -> Result<ByParameter<StandardError>> {
    let (chart, fixed) = (em.rules.chart(model), em.rules.chart(structure).fixed());
    let count = chart.dimension();
    ensure!(
        count <= MAX_PARAMETERS,
        "standard errors are limited to {MAX_PARAMETERS} parameters, and there are {count}"
    );
    ensure!(
        em.rules.collapsed(model).is_empty(),
        "a fit with a collapsed state has no standard errors"
    );
    let mut surface = Surface { centre: chart.coordinates(&model.values()), chart, em, model };

    let mut top = surface.height(&[]);
    let mut interior = Vec::new();
    for (axis, is_bounded) in surface.chart.bounded().enumerate().collect::<Vec<_>>() {
        let at_edge = if is_bounded {
            surface.height(&[(axis, -surface.centre[axis])])
        } else {
            f64::NEG_INFINITY
        };
        if at_edge >= top - NO_LOSS {
            (surface.centre[axis], top) = (0.0, at_edge);
        } else {
            interior.push(axis);
        }
    }
    let steps: Vec<_> = interior.par_iter().map(|&axis| surface.step(top, axis)).collect();
    let flat = interior
        .iter()
        .zip(&steps)
        .filter(|(_, step)| step.is_none())
        .map(|(&axis, _)| surface.slopes(axis, 1e-3));
    let flat = flat.collect::<Result<Vec<_>>>()?;
    let steps: Vec<_> = steps.into_iter().flatten().collect();

    // The information, in units of each axis's step.
    let pairs: Vec<_> = (0..steps.len()).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
    let mixed = pairs.par_iter().map(|&(a, b)| {
        let (one, other) = (steps[a], steps[b]);
        (surface.fall(top, &[(one.0, one.1), (other.0, other.1)]) - one.2 - other.2) / 2.0
    });
    let mut information = DMatrix::from_fn(steps.len(), steps.len(), |a, _| steps[a].2);
    for (&(a, b), mixed) in pairs.iter().zip(mixed.collect::<Vec<_>>()) {
        (information[(a, b)], information[(b, a)]) = (mixed, mixed);
    }
    let slopes = steps
        .iter()
        .map(|&(axis, step, _)| surface.slopes(axis, step))
        .collect::<Result<Vec<_>>>()?;
    let slopes = DMatrix::from_fn(fixed.len(), steps.len(), |value, axis| slopes[axis][value]);
    let variances = variances(information, &slopes)?;
    let errors =
        variances.iter().zip(fixed).enumerate().map(
            |(value, (&variance, is_fixed))| match variance {
                _ if variance.is_infinite() || flat.iter().any(|slopes| slopes[value] != 0.0) => {
                    StandardError::Undetermined
                }
                0.0 if is_fixed => StandardError::Fixed,
                0.0 => StandardError::OnBoundary,
                _ => StandardError::Value(variance.sqrt()),
            },
        );
    Ok(model.by_parameter(errors))
}

/// The delta method. A value that moves along a direction with no curvature has infinite variance.
fn variances(information: DMatrix<f64>, slopes: &DMatrix<f64>) -> Result<Vec<f64>> {
    ensure!(
        information.iter().all(|x| x.is_finite()),
        "the likelihood is not smooth at this fit, so it has no standard errors"
    );
    if information.is_empty() {
        return Ok(vec![0.0; slopes.nrows()]);
    }
    let eigen = information.symmetric_eigen();
    let along = slopes * eigen.eigenvectors;
    let variance = |value: usize| {
        let term = |(slope, &curvature): (&f64, &f64)| match curvature > 1e-6 * STEP * STEP {
            true => slope * slope / curvature,
            false if slope.abs() > 1e-2 * along.row(value).norm() => f64::INFINITY,
            false => 0.0,
        };
        along.row(value).iter().zip(&eigen.eigenvalues).map(term).sum()
    };
    Ok((0..slopes.nrows()).map(variance).collect())
}
