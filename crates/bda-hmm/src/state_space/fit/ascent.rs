//! Quasi-Newton ascent (L-BFGS) of a log-likelihood.

use std::collections::VecDeque;

use nalgebra::DVector;

/// Passes over the data dwarf the cost of a long memory, and ridges need one.
const MEMORY: usize = 200;

/// The ascent has converged once this many steps together gain less than `TOLERANCE` nats.
const WINDOW: usize = 10;
const TOLERANCE: f64 = 1e-6;

/// The value and gradient at a point, or `None` outside the domain.
pub(super) type Objective<'a> = dyn Fn(&DVector<f64>) -> Option<(f64, DVector<f64>)> + 'a;

struct Point {
    at: DVector<f64>,
    value: f64,
    gradient: DVector<f64>,
}

/// Where an ascent ended.
pub(super) struct Summit {
    pub(super) at: DVector<f64>,
    pub(super) value: f64,
    pub(super) iterations: usize,
    pub(super) converged: bool,
}

/// Climbs from `start`, in coordinates where a step of 1 is a large one. `None` if `start` is
/// outside the domain.
pub(super) fn ascend(
    objective: &Objective,
    start: DVector<f64>,
    max_steps: usize,
) -> Option<Summit> {
    let mut point = evaluate(objective, start)?;
    let (mut history, mut values) = (History::default(), vec![point.value]);
    let mut converged = false;
    while !converged && values.len() <= max_steps {
        let Some(next) = line_search(objective, &point, &history.direction(&point.gradient)) else {
            // Only a failure of the plain gradient shows that nothing more is to be had.
            converged = history.0.is_empty();
            history.0.clear();
            continue;
        };
        history.push(&next.at - &point.at, &point.gradient - &next.gradient);
        point = next;
        let stalled =
            values.iter().nth_back(WINDOW - 1).is_some_and(|old| point.value - old < TOLERANCE);
        converged = stalled || point.gradient.amax() < 0.1 * TOLERANCE;
        values.push(point.value);
    }
    Some(Summit { at: point.at, value: point.value, iterations: values.len() - 1, converged })
}

fn evaluate(objective: &Objective, at: DVector<f64>) -> Option<Point> {
    let (value, gradient) = objective(&at)?;
    (value.is_finite() && gradient.sum().is_finite()).then_some(Point { at, value, gradient })
}

/// Looks along `direction` for a point that is no lower and where the slope has eased, or failing
/// that for any that is clearly higher. Slopes decide, as they outlast values under rounding.
fn line_search(objective: &Objective, from: &Point, direction: &DVector<f64>) -> Option<Point> {
    let slope = from.gradient.dot(direction);
    let rounding = 1e-13 * from.value.abs().max(1e3);
    let (mut short, mut long, mut best) = (0.0, f64::INFINITY, None);
    let mut step = direction.amax().recip().min(1.0);
    for _ in (0..30).take_while(|_| slope > 0.0) {
        let point = evaluate(objective, &from.at + direction * step)
            .filter(|point| point.value >= from.value - rounding)
            .map(|point| (point.gradient.dot(direction) / slope, point));
        match point {
            Some((-0.9..=0.9, point)) => return Some(point),
            Some((0.9.., point)) => (short, best) = (step, Some(point)),
            _ => long = step,
        }
        step = if long.is_finite() { short + 0.3 * (long - short) } else { 4.0 * step };
    }
    best.filter(|point| point.value > from.value + rounding)
}

/// The latest steps, each with the fall in the gradient over it.
#[derive(Default)]
struct History(VecDeque<(DVector<f64>, DVector<f64>)>);

impl History {
    fn push(&mut self, step: DVector<f64>, fall: DVector<f64>) {
        if step.dot(&fall) > 0.0 {
            self.0.truncate(MEMORY - 1);
            self.0.push_front((step, fall));
        }
    }

    /// The gradient, times the inverse of the curvature that the steps imply.
    fn direction(&self, gradient: &DVector<f64>) -> DVector<f64> {
        let Some((step, fall)) = self.0.front() else { return gradient * (0.2 / gradient.amax()) };
        // The bolder of the two usual scales, since the flat directions are the slow ones.
        let scale = step.norm_squared() / step.dot(fall);
        let (mut direction, mut shares) = (gradient.clone(), Vec::new());
        for (step, fall) in &self.0 {
            let share = step.dot(&direction) / step.dot(fall);
            direction.axpy(-share, fall, 1.0);
            shares.push(share);
        }
        direction *= scale;
        for ((step, fall), share) in self.0.iter().zip(shares).rev() {
            direction.axpy(share - fall.dot(&direction) / step.dot(fall), step, 1.0);
        }
        direction
    }
}
