//! One step of Newton's method for a linear predictor η, which is a weighted least-squares fit to the
//! working response η + score / curvature.
//!
//! The log of each row's curvature changes by no more than a known multiple of its η, so a step that is
//! damped by how far it could move any η never loses likelihood.

use super::line::{Line, System, fit_lines, is_shared};
use crate::family::kernels::{derived, sum};
use crate::family::{Constraints, Statistic, Triangle};
use crate::simd::{self, Scratch, f64x8, prelude::*};
use crate::{Result, Rows, dispatch};

/// A step is short if it would gain less than half of this, in nats per row.
const SETTLED: f64 = 0.01;
/// A curvature is taken to be at least this share of the score per unit of η, so the working response is finite.
const LEAST_CURVATURE: f64 = 1e-10;

/// What one step of Newton's method needs to know of the rows, about the member that accumulated them.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct NewtonStep {
    pub(super) weight: f64,
    /// The predictors and the working response, with each weight times the curvature.
    pub(super) working: Triangle,
    /// The least and the greatest value of each predictor.
    ranges: Vec<[f64; 2]>,
}

impl Statistic for NewtonStep {
    fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.working.merge(&other.working);
        self.ranges
            .iter_mut()
            .zip(&other.ranges)
            .for_each(|(own, more)| *own = widened(*own, *more));
    }
}

fn widened([low, high]: [f64; 2], [other_low, other_high]: [f64; 2]) -> [f64; 2] {
    [low.min(other_low), high.max(other_high)]
}

/// The range of the `values` that have any weight.
fn range_of(values: &[f64], weights: &[f64]) -> [f64; 2] {
    dispatch!(s => {
        let none = [f64x8::splat(s, f64::NEG_INFINITY); 2];
        let [low, high] = simd::fold(s, none, [weights, values], #[inline(always)] |[low, high], [w, x]| {
            let counted = w.simd_gt(0.0);
            [counted.select(low.max(-x), low), counted.select(high.max(x), high)]
        });
        [-low.reduce_max(), high.reduce_max()]
    })
}

impl NewtonStep {
    pub(super) fn new(predictors: usize) -> Self {
        let ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; predictors];
        Self { weight: 0.0, working: Triangle::new(predictors + 1), ranges }
    }

    /// The derivative of the log-likelihood by the intercept and each coefficient of its `line`.
    pub(super) fn gradient(&self, line: &Line) -> Vec<f64> {
        System::from(&self.working).gradient(line)
    }

    /// Takes in `rows` of a response and then the predictors. `unit` is a natural change of `eta`.
    pub(super) fn add(
        &mut self,
        rows: Rows,
        eta: &[f64],
        [score, curvature]: [Scratch; 2],
        weights: &[f64],
        unit: f64,
    ) {
        let curvature =
            derived!([&score, &curvature] => |[g, h]| h.max(g.abs() * (LEAST_CURVATURE / unit)));
        let working = derived!([eta, &score, &curvature] => |[eta, g, h]| eta + simd::zero_unless(h.simd_gt(0.0), g / h));
        let scaled =
            derived!([weights, &curvature] => |[w, h]| simd::zero_unless(w.simd_gt(0.0), w * h));
        let mut columns: Vec<_> = (1..=self.ranges.len()).map(|j| rows.column(j)).collect();
        for (range, values) in self.ranges.iter_mut().zip(&columns) {
            *range = widened(*range, range_of(values, weights));
        }
        columns.push(&working);
        self.working.add(&columns, &scaled);
        self.weight += sum(weights);
    }

    /// The most that going `from` one line `to` another could move the η of a row.
    fn reach(&self, from: &Line, to: &Line) -> f64 {
        let mut ends = [to.intercept - from.intercept; 2];
        for ((from, to), range) in from.coefficients.iter().zip(&to.coefficients).zip(&self.ranges)
        {
            let [a, b] = range.map(|x| (to - from) * x);
            ends = [ends[0] + a.min(b), ends[1] + a.max(b)];
        }
        if self.weight > 0.0 { ends[0].abs().max(ends[1].abs()) } else { 0.0 }
    }
}

/// Each state's line after a damped Newton step, and whether that step was short. `safe` is the
/// change of each state's η that is safe, which is infinite if any is.
pub(super) fn step_lines(
    old: &[Line],
    steps: &[&NewtonStep],
    safe: &[f64],
    constraints: &Constraints,
) -> Vec<(Result<Line>, bool)> {
    let systems: Vec<_> = steps.iter().map(|step| System::from(&step.working)).collect();
    let targets = fit_lines(old, &systems, &vec![1.0; old.len()], constraints);
    let share =
        |state: usize| safe_share(steps[state].reach(&old[state], &targets[state]) / safe[state]);
    // States that share a term move in step.
    let is_tied = (0..=old[0].coefficients.len()).any(|term| is_shared(term, constraints));
    let least = (0..old.len()).map(share).fold(1.0, f64::min);
    let damped = |state: usize| {
        let (from, target, share) =
            (&old[state], &targets[state], if is_tied { least } else { share(state) });
        let between = |(term, (own, to)): (usize, (f64, f64))| {
            let is_moved = is_shared(term, constraints) && own != to;
            to + (1.0 - share) * (if is_moved { old[0].values()[term] } else { own } - to)
        };
        let values: Vec<f64> =
            from.values().into_iter().zip(target.values()).enumerate().map(between).collect();
        let gain = systems[state].squares(from) - systems[state].squares(target);
        (target.with_values(&values), gain <= SETTLED * steps[state].weight)
    };
    (0..old.len()).map(damped).collect()
}

/// The share of a step that is safe, if it could move some η by `reach` of its units.
pub(super) fn safe_share(reach: f64) -> f64 {
    (reach.ln_1p().max(1.0) / reach).min(1.0)
}
