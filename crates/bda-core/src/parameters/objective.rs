//! A log-likelihood plus any log-priors, over unconstrained coordinates: its maximum, and the standard
//! errors there.

use super::{Coordinates, Roles};
use crate::ensure;
use crate::optimise::information::{self, Function};
use crate::optimise::{QuasiNewton, Stop};
use crate::sequences::{Error, Result};

const MAX_PARAMETERS: usize = 1000;
/// Gradients are differenced over this share of a coordinate's natural unit.
const STEP: f64 = 1e-4;
/// A parameter is on its boundary if putting it there loses less than this many nats.
const NO_LOSS: f64 = 1e-4;
/// A run sets out at least this far from any boundary, where the gradient would vanish.
const CLEARANCE: f64 = 0.03;

/// All that an [`Objective`] knows of a model and its data.
pub trait Likelihood: Sync {
    /// The log-likelihood at these values of the parameters, end to end, unless they are not valid.
    fn value(&self, values: &[f64]) -> Option<f64>;

    /// Whether it has a [`gradient`](Self::gradient). If not, differences of its value stand in.
    fn has_gradient(&self) -> bool {
        false
    }

    /// The same value, with its derivative by each of them.
    fn gradient(&self, _values: &[f64]) -> Option<(f64, Vec<f64>)> {
        None
    }
}

/// A likelihood under some roles, around one model.
pub struct Objective<'a> {
    /// The likelihood.
    pub likelihood: &'a dyn Likelihood,
    /// They give the priors.
    pub roles: &'a Roles,
    /// Those of the free values.
    pub coordinates: Coordinates,
}

impl Objective<'_> {
    /// Its value at these `values` of the parameters, or −∞.
    pub fn value(&self, values: &[f64]) -> f64 {
        let value = self.likelihood.value(values).map(|value| value + self.roles.ln_prior(values));
        value.filter(|value| !value.is_nan()).unwrap_or(f64::NEG_INFINITY)
    }

    fn value_at(&self, point: &[f64]) -> f64 {
        self.value(&self.coordinates.values(point))
    }

    fn value_and_gradient(&self, point: &[f64]) -> Option<(f64, Vec<f64>)> {
        if !self.likelihood.has_gradient() {
            let value = |point: &[f64]| Some(vec![self.value_at(point)]);
            let slopes = information::jacobian(&value, point, &vec![0.1 * STEP; point.len()])?;
            return Some((self.value_at(point), slopes.data.into()));
        }
        let values = self.coordinates.values(point);
        let (value, mut by_values) = self.likelihood.gradient(&values)?;
        self.roles.add_prior_gradient(&values, &mut by_values);
        Some((
            value + self.roles.ln_prior(&values),
            self.coordinates.gradient(point, &values, by_values),
        ))
    }

    /// The values that a quasi-Newton run from near the anchor reaches, in at most so many `steps`. After
    /// each, `proceed` is given their number and the value. `None` if the run cannot begin.
    pub fn maximise(
        &self,
        steps: usize,
        proceed: &mut dyn FnMut(usize, f64) -> bool,
    ) -> Option<(Vec<f64>, Stop)> {
        let origin = self.coordinates.origin();
        let clear =
            |(at, is_bounded): (&f64, bool)| if is_bounded { at.max(CLEARANCE) } else { *at };
        let start = Vec::from_iter(origin.iter().zip(self.coordinates.bounded()).map(clear));
        let objective = &mut |point: &[f64]| self.value_and_gradient(point);
        let mut run =
            QuasiNewton::new(objective, &start).or_else(|| QuasiNewton::new(objective, &origin))?;
        let stop = run.advance(objective, steps, proceed);
        Some((self.coordinates.values(run.point()), stop))
    }

    /// The variance of each of some `figures` of the values, by the delta method, if the anchor is a maximum.
    /// It is 0 for a figure that only parameters on their boundaries move.
    ///
    /// # Errors
    /// Past 1,000 parameters, or if the likelihood is not smooth there.
    pub fn variances(&self, figures: &Function) -> Result<Vec<f64>> {
        let count = self.coordinates.dimension();
        ensure!(
            count <= MAX_PARAMETERS,
            "standard errors are limited to {MAX_PARAMETERS} parameters, and there are {count}"
        );
        let mut centre = self.coordinates.origin();
        let bounded = self.coordinates.bounded();
        // Differences of differences need a longer step.
        let unit = if self.likelihood.has_gradient() { STEP } else { 10.0 * STEP };
        let step =
            |(at, &is_bounded): (&f64, &bool)| unit * if is_bounded { at.max(1e-3) } else { 1.0 };
        let steps: Vec<_> = centre.iter().zip(&bounded).map(step).collect();
        let rough = || {
            Error::Invalid(
                "the likelihood is not smooth at this fit, so it has no standard errors".into(),
            )
        };
        let gradient = |point: &[f64]| Some(self.value_and_gradient(point)?.1);
        let information =
            information::observed_information(&gradient, &centre, &steps).ok_or_else(rough)?;

        // The curvature says what going to a boundary would lose. Only doubtful cases are tried.
        let mut top = self.value_at(&centre);
        let mut interior = Vec::new();
        for axis in 0..count {
            let at = std::mem::take(&mut centre[axis]);
            let at_edge = match information[(axis, axis)] / 2.0 * at * at {
                _ if !bounded[axis] => f64::NEG_INFINITY,
                loss if loss.abs() < 1e-2 * NO_LOSS && at < 1e-3 => top,
                0.5.. => f64::NEG_INFINITY,
                _ => self.value_at(&centre),
            };
            if at_edge >= top - NO_LOSS {
                top = at_edge;
            } else {
                centre[axis] = at;
                interior.push(axis);
            }
        }
        let figures = |point: &[f64]| figures(&self.coordinates.values(point));
        let jacobian = information::jacobian(&figures, &centre, &steps).ok_or_else(rough)?;
        let information = information.select_rows(&interior).select_columns(&interior);
        Ok(information::variances(&information, &jacobian.select_columns(&interior)))
    }
}

impl Coordinates {
    /// For each of some `figures` of the values, whether no coordinate moves it.
    pub fn fixes(&self, figures: &Function) -> Option<Vec<bool>> {
        let origin = self.origin();
        let moved = Vec::from_iter(
            origin.iter().enumerate().map(|(axis, at)| at + 0.01 + 0.01 / (axis + 1) as f64),
        );
        let [before, after] = [origin, moved].map(|point| figures(&self.values(&point)));
        Some(before?.into_iter().zip(after?).map(|(before, after)| before == after).collect())
    }
}
