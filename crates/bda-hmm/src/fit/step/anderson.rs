//! Anderson acceleration: extrapolating EM along the directions in which it is slow.
//!
//! Near a point, EM's step changes linearly with the point. The steps already taken give that
//! change within the space that they span, which is enough to predict where many more would lead
//! (Anderson, 1965). Unlike one step length, that serves several slow directions at once.

use std::collections::VecDeque;
use std::sync::Arc;

use bda_core::parameters::Coordinates;
use nalgebra::{DMatrix, DVector};

use crate::Hmm;
use crate::fit::constraints::FitConstraints;

const MOST_STEPS: usize = 12;
/// A large model remembers fewer steps, so as to hold about this many values.
const MOST_VALUES: usize = 1 << 17;
/// Keeps the least squares solvable when steps repeat each other.
const RIDGE: f64 = 1e-10;
/// The steps after which the coordinates are drawn anew, around the model as it has become.
const LIFETIME: usize = 8;

/// The last few steps, latest first.
#[derive(Clone, Default)]
pub(super) struct History {
    steps: VecDeque<Step>,
    coordinates: Option<Arc<Coordinates>>,
    count: usize,
}

#[derive(Clone)]
struct Step {
    /// The model's values before it and after it.
    values: [Vec<f64>; 2],
    /// The same in coordinates: where it set out from, and how far it went.
    from: DVector<f64>,
    by: DVector<f64>,
}

impl Step {
    fn new(coordinates: &Coordinates, values: [Vec<f64>; 2]) -> Self {
        let [from, to] = values.each_ref().map(|values| DVector::from_vec(coordinates.of(values)));
        Self { values, by: to - &from, from }
    }
}

impl History {
    pub(super) fn push(&mut self, constraints: &FitConstraints, from: &Hmm, to: &Hmm) {
        self.steps.truncate((MOST_VALUES / (4 * constraints.values)).clamp(2, MOST_STEPS));
        let coordinates = match self
            .coordinates
            .take()
            .filter(|_| !self.count.is_multiple_of(LIFETIME))
        {
            Some(coordinates) => coordinates,
            None => {
                let coordinates = Arc::new(constraints.coordinates(to));
                self.steps =
                    self.steps.drain(..).map(|step| Step::new(&coordinates, step.values)).collect();
                coordinates
            }
        };
        self.steps.push_front(Step::new(&coordinates, [from.values(), to.values()]));
        (self.coordinates, self.count) = (Some(coordinates), self.count + 1);
    }

    /// The values that some `steps` more would give, after the one that was pushed last.
    pub(super) fn extrapolate(&self, steps: f64) -> Option<Vec<f64>> {
        let (Step { from: here, by: step, .. }, coordinates) =
            (self.steps.front()?, self.coordinates.as_ref()?);
        // For each earlier point, the way to it and how its step differs, per unit of distance.
        let (ways, changes): (Vec<_>, Vec<_>) = (self.steps.iter().skip(1))
            .map(|earlier| {
                let way = &earlier.from - here;
                let distance = way.norm();
                (way / distance, (&earlier.by - step) / distance)
            })
            .filter(|(way, change)| (way.sum() + change.sum()).is_finite())
            .unzip();
        let size = here.len();
        let count = Some(ways.len()).filter(|&count| count > 0 && size > 0)?;
        let (ways, changes) = (DMatrix::from_columns(&ways), DMatrix::from_columns(&changes));

        // Backward Euler: find the point whose distance from here is `steps` times the EM step that
        // would be taken there. It is linear least squares in the weights of the earlier points.
        let mut system = (&ways / steps - &changes).resize_vertically(size + count, 0.0);
        system.rows_mut(size, count).fill_diagonal(RIDGE);
        let (factors, mut wanted) =
            (system.qr(), step.clone().resize_vertically(size + count, 0.0));
        factors.q_tr_mul(&mut wanted);
        let weights = factors.r().solve_upper_triangular(&wanted.rows(0, count))?;
        let target = here + step + (ways * (1.0 - 1.0 / steps) + changes) * weights;
        Some(coordinates.values(target.as_slice()))
    }
}
