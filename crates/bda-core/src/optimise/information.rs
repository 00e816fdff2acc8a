//! Standard errors from the observed information, by central differences of an exact gradient.

use nalgebra::DMatrix;
use rayon::prelude::*;

/// A coordinate is flat if a step of 1, which is a large one, loses less than half this many nats.
const FLAT: f64 = 2e-4;
/// A direction is flat if it has less than this share of its coordinates' own curvature.
const COLLINEAR: f64 = 1e-6;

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

    /// The one that goes with an entry of [`variances`].
    pub fn from_variance(variance: f64) -> Self {
        match variance {
            0.0 => Self::OnBoundary,
            f64::INFINITY => Self::Undetermined,
            _ => Self::Value(variance.sqrt()),
        }
    }
}

/// Some numbers at a point, or `None` outside the domain.
pub type Function<'a> = dyn Fn(&[f64]) -> Option<Vec<f64>> + Sync + 'a;

/// The derivative of each of `function`'s numbers (row) by each coordinate (column), over that
/// coordinate's entry of `steps`. It calls `function` twice for each.
pub fn jacobian(function: &Function, at: &[f64], steps: &[f64]) -> Option<DMatrix<f64>> {
    let column = |axis: usize| {
        let [up, down] = [1.0, -1.0].map(|sign| {
            let mut point = at.to_vec();
            point[axis] += sign * steps[axis];
            function(&point)
        });
        Some(up?.iter().zip(down?).map(|(up, down)| (up - down) / (2.0 * steps[axis])).collect())
    };
    let columns: Vec<Vec<f64>> =
        (0..at.len()).into_par_iter().map(column).collect::<Option<_>>()?;
    let rows =
        columns.first().map_or_else(|| Some(function(at)?.len()), |first| Some(first.len()))?;
    Some(DMatrix::from_vec(rows, at.len(), columns.concat())).filter(|all| all.sum().is_finite())
}

/// Minus the Hessian of a log-likelihood with this `gradient`.
pub fn observed_information(
    gradient: &Function,
    at: &[f64],
    steps: &[f64],
) -> Option<DMatrix<f64>> {
    let hessian = jacobian(gradient, at, steps)?;
    Some((&hessian + hessian.transpose()) / -2.0)
}

/// The variance of each of some values with this `jacobian`, by the delta method. It is infinite for
/// one that moves along a direction with no curvature.
pub fn variances(information: &DMatrix<f64>, jacobian: &DMatrix<f64>) -> Vec<f64> {
    let (curved, flat): (Vec<_>, Vec<_>) =
        (0..information.nrows()).partition(|&axis| information[(axis, axis)] > FLAT);
    let units: Vec<_> = curved.iter().map(|&axis| information[(axis, axis)].sqrt()).collect();
    let scaled = DMatrix::from_fn(curved.len(), curved.len(), |a, b| {
        information[(curved[a], curved[b])] / (units[a] * units[b])
    });
    let mut along = DMatrix::from_fn(jacobian.nrows(), curved.len(), |value, a| {
        jacobian[(value, curved[a])] / units[a]
    });
    let mut curvatures = Vec::new();
    if !curved.is_empty() {
        let eigen = scaled.symmetric_eigen();
        (along, curvatures) = (along * eigen.eigenvectors, eigen.eigenvalues.data.into());
    }
    let variance = |value: usize| {
        if flat.iter().any(|&axis| jacobian[(value, axis)] != 0.0) {
            return f64::INFINITY;
        }
        let size = along.row(value).norm();
        let term = |(slope, &curvature): (&f64, &f64)| match curvature > COLLINEAR {
            true => slope * slope / curvature,
            false if slope.abs() > 1e-2 * size => f64::INFINITY,
            false => 0.0,
        };
        along.row(value).iter().zip(&curvatures).map(term).fold(0.0, |sum, term| sum + term)
    };
    (0..jacobian.nrows()).map(variance).collect()
}
