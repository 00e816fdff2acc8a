//! Maximisation by limited-memory BFGS (Nocedal, 1980), with a line search on the slope.

use std::collections::VecDeque;

use nalgebra::DVector;

use super::progress::Stop;

/// Passes over the data dwarf the cost of a long memory, and ridges need one.
const MEMORY: usize = 200;

/// A run has converged once this many steps together gain less than `TOLERANCE` nats.
const WINDOW: usize = 10;
const TOLERANCE: f64 = 1e-6;
/// Or once it has measured the curvature in every direction, and that promises less than this.
const LEAST_PROMISE: f64 = 1e-11;

/// The value and gradient at a point, or `None` outside the domain. The value is in nats, and a step
/// of 1 in a coordinate should be a large one.
type Objective<'a> = dyn FnMut(&[f64]) -> Option<(f64, Vec<f64>)> + 'a;

#[derive(Clone)]
struct Point {
    at: DVector<f64>,
    value: f64,
    gradient: DVector<f64>,
}

/// A maximisation that can be advanced a few steps at a time. Each call takes the same objective.
#[derive(Clone)]
pub struct QuasiNewton {
    point: Point,
    history: History,
    /// The value at the start, and after each step.
    values: Vec<f64>,
    converged: bool,
}

impl QuasiNewton {
    /// `None` if `start` is outside the domain.
    pub fn new(objective: &mut Objective, start: &[f64]) -> Option<Self> {
        let point = evaluate(objective, DVector::from_column_slice(start))?;
        let (values, converged) = (vec![point.value], start.is_empty());
        Some(Self { point, history: History::default(), values, converged })
    }

    /// Makes up to `steps` more steps. After each, `proceed` is given the number made so far and the
    /// value, and says whether to go on.
    pub fn advance(
        &mut self,
        objective: &mut Objective,
        steps: usize,
        proceed: &mut dyn FnMut(usize, f64) -> bool,
    ) -> Stop {
        let limit = self.steps().saturating_add(steps);
        while !self.converged && self.steps() < limit {
            self.step(objective);
            if !proceed(self.steps(), self.value()) {
                return Stop::Interrupted;
            }
        }
        if self.converged { Stop::Converged } else { Stop::StepLimit }
    }

    /// The best point so far.
    pub fn point(&self) -> &[f64] {
        self.point.at.as_slice()
    }

    pub fn value(&self) -> f64 {
        self.point.value
    }

    pub fn steps(&self) -> usize {
        self.values.len() - 1
    }

    fn step(&mut self, objective: &mut Objective) {
        let Self { point, history, values, converged } = self;
        let direction = history.direction(&point.gradient);
        if history.0.len() >= direction.len() && point.gradient.dot(&direction) < LEAST_PROMISE {
            return *converged = true;
        }
        let Some(next) = line_search(objective, point, &direction) else {
            // Only a failure of the plain gradient shows that nothing more is to be had.
            *converged = history.0.is_empty();
            return history.0.clear();
        };
        history.push(&next.at - &point.at, &point.gradient - &next.gradient);
        *point = next;
        let stalled =
            values.iter().nth_back(WINDOW - 1).is_some_and(|old| point.value - old < TOLERANCE);
        *converged = stalled || point.gradient.amax() < 0.1 * TOLERANCE;
        values.push(point.value);
    }
}

fn evaluate(objective: &mut Objective, at: DVector<f64>) -> Option<Point> {
    let (value, gradient) = objective(at.as_slice())?;
    let gradient = DVector::from_vec(gradient);
    (value.is_finite() && gradient.sum().is_finite()).then_some(Point { at, value, gradient })
}

/// Looks along `direction` for a point that is no lower and where the slope has eased, or failing
/// that for any that is clearly higher. Slopes decide, as they outlast values under rounding.
fn line_search(objective: &mut Objective, from: &Point, direction: &DVector<f64>) -> Option<Point> {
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
#[derive(Clone, Default)]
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

#[cfg(test)]
mod tests {
    use super::*;

    fn minus_rosenbrock(at: &[f64]) -> Option<(f64, Vec<f64>)> {
        let (off, bend) = (1.0 - at[0], at[1] - at[0] * at[0]);
        let gradient = vec![2.0 * off + 400.0 * bend * at[0], -200.0 * bend];
        Some((-off * off - 100.0 * bend * bend, gradient))
    }

    #[test]
    fn an_interrupted_run_resumes_to_the_same_maximum() {
        let objective = &mut minus_rosenbrock;
        let mut whole = QuasiNewton::new(objective, &[-1.2, 1.0]).unwrap();
        let mut resumed = whole.clone();
        assert_eq!(whole.advance(objective, 500, &mut |_, _| true), Stop::Converged);
        assert!(whole.point().iter().all(|x| (x - 1.0).abs() < 1e-6));
        assert_eq!(resumed.advance(objective, 3, &mut |_, _| true), Stop::StepLimit);
        assert_eq!(resumed.advance(objective, 500, &mut |step, _| step < 5), Stop::Interrupted);
        assert_eq!(resumed.steps(), 5);
        resumed.advance(objective, 500, &mut |_, _| true);
        assert_eq!(resumed.point(), whole.point());
    }
}
