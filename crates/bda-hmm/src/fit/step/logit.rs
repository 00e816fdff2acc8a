//! The M-step of transitions that depend on predictors: one safe Newton step per state.

use bda_core::Rows;
use bda_core::simd::{self, Scratch, add_cross_products};
use nalgebra::{DMatrix, DVector};

use crate::engine::Smoothed;
use crate::fit::rules::{PredictorRange, Rules};
use crate::{Chain, Result};

/// The least that a possible move's probability may become, at the centre of the predictors.
const RAREST: f64 = 1e-250;

/// The derivatives of Q by the logits of the moves from one state. The design has a column of ones
/// and then the standardised predictors; coefficients run by target, and within it by that column.
#[derive(Debug, Clone)]
pub(super) struct LogitStatistic {
    /// Design column by target.
    gradient: DMatrix<f64>,
    /// The information is the first of these on its diagonal blocks, less the second.
    own: DMatrix<f64>,
    joint: DMatrix<f64>,
}

impl LogitStatistic {
    pub(super) fn new(states: usize, predictors: usize) -> Self {
        let (terms, side) = (predictors + 1, states * (predictors + 1));
        Self {
            gradient: DMatrix::zeros(terms, states),
            own: DMatrix::zeros(side, terms),
            joint: DMatrix::zeros(side, side),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.gradient += &other.gradient;
        self.own += &other.own;
        self.joint += &other.joint;
    }

    /// Newton's step for the moves to `targets`, as design column by target.
    fn newton_step(&self, targets: &[usize]) -> Option<DMatrix<f64>> {
        let terms = self.gradient.nrows();
        let free: Vec<_> = targets.iter().flat_map(|to| to * terms..(to + 1) * terms).collect();
        let information = DMatrix::from_fn(free.len(), free.len(), |a, b| {
            let own = if a / terms == b / terms { self.own[(free[a], b % terms)] } else { 0.0 };
            // The ridge only shortens the step, and lets collinear predictors through.
            own * if a == b { 1.0 + 1e-9 } else { 1.0 } - self.joint[(free[a], free[b])]
                + 1e-12 * f64::from(a == b)
        });
        let gradient =
            DVector::from_iterator(free.len(), free.iter().map(|&place| self.gradient[place]));
        let step = information.cholesky()?.solve(&gradient);
        Some(DMatrix::from_column_slice(terms, targets.len(), step.as_slice()))
    }
}

/// Adds a chunk to each state's statistic. There are none unless the chain has predictors.
pub(super) fn accumulate(
    statistics: &mut [LogitStatistic],
    chain: &Chain,
    ranges: &[PredictorRange],
    chunk: &Smoothed,
) {
    if statistics.is_empty() {
        return;
    }
    let (predictors, states, terms) = (chunk.predictors(), chain.states(), ranges.len() + 1);
    let rows = predictors.len();
    let mut design = vec![1.0; rows];
    for (index, (predictor, range)) in chain.predictors().iter().zip(ranges).enumerate() {
        let standardised =
            |x: &f64| if x.is_nan() { 0.0 } else { (x - predictor.centre) / range.sd };
        design.extend(predictors.column(index).iter().map(standardised));
    }
    let (mut probabilities, mut residuals) =
        (Scratch::new(states * rows), Scratch::new(states * rows));
    let mut leaving = Scratch::new(rows);
    let [mut scaled, mut weighted] = [(); 2].map(|()| Scratch::new(states * terms * rows));
    for (from, statistic) in statistics.iter_mut().enumerate() {
        chunk.fill_probabilities(from, &mut probabilities);
        leaving.fill(0.0);
        for (to, moved) in residuals.chunks_exact_mut(rows).enumerate() {
            chunk.fill_move(from, to, moved);
            simd::pass!(&mut leaving[..], [&*moved] => |sum, [moved]| sum + moved);
        }
        let mut products = scaled.chunks_exact_mut(rows).zip(weighted.chunks_exact_mut(rows));
        for (residuals, p) in residuals.chunks_exact_mut(rows).zip(probabilities.chunks_exact(rows))
        {
            simd::pass!(residuals, [p, &leaving[..]] => |moved, [p, left]| moved - p * left);
            for (column, (scaled, weighted)) in design.chunks_exact(rows).zip(&mut products) {
                simd::pass!(&mut *scaled, [column, p] => |_, [x, p]| x * p);
                simd::pass!(weighted, [&*scaled, &leaving[..]] => |_, [x, left]| x * left);
            }
        }
        let (design, weighted) =
            (Rows::from_columns(&design, terms), Rows::from_columns(&weighted, states * terms));
        add_cross_products(design, Rows::from_columns(&residuals, states), &mut statistic.gradient);
        add_cross_products(weighted, design, &mut statistic.own);
        add_cross_products(
            weighted,
            Rows::from_columns(&scaled, states * terms),
            &mut statistic.joint,
        );
    }
}

pub(super) fn maximize(
    chain: &Chain,
    statistics: &[LogitStatistic],
    rules: &Rules,
) -> Result<Chain> {
    let (mut transitions, mut predictors) =
        (chain.transitions().clone(), chain.predictors().to_vec());
    let reaches = predictors
        .iter()
        .zip(&rules.ranges)
        .map(|(own, range)| (range.reach + (own.centre - range.mean).abs()) / range.sd);
    let reaches = DVector::from_iterator(predictors.len() + 1, [1.0].into_iter().chain(reaches));
    for (from, statistic) in statistics.iter().enumerate().filter(|(from, _)| !rules.held[from + 1])
    {
        let targets = chain.sloped_moves(from);
        let Some(mut step) = statistic.newton_step(&targets) else { continue };
        // Along a step that moves no log-odds by more than R, the curvature grows by at most e^R.
        // So this share of the step is sure to raise Q, and it tends to 1 as the fit converges.
        let furthest = step
            .abs()
            .tr_mul(&reaches)
            .iter()
            .fold(1e-300, |furthest, change| change.max(furthest));
        let change = furthest * if targets.len() > 1 { 2.0 } else { 1.0 };
        step *= change.ln_1p() / change;
        let mut row = transitions.row(from).into_owned();
        targets.iter().zip(step.row(0)).for_each(|(&to, step)| row[to] *= step.exp());
        row /= row.sum();
        // Where a predictor separates the moves perfectly, the odds would run off for ever.
        if row.iter().zip(transitions.row(from)).any(|(&new, &old)| new < RAREST && new < old) {
            continue;
        }
        transitions.set_row(from, &row);
        for (index, (predictor, range)) in predictors.iter_mut().zip(&rules.ranges).enumerate() {
            targets
                .iter()
                .zip(step.row(index + 1))
                .for_each(|(&to, step)| predictor.slopes[(from, to)] += step / range.sd);
        }
    }
    chain.with_probabilities(chain.initial().clone(), transitions).with_predictors(predictors)
}
