//! Transitions that depend on other columns, through a multinomial logit. The M-step is one safe
//! step of Newton's method for each state.

use std::sync::Arc;

use bda_core::Rows;
use bda_core::family::{Domain, Parameter};
use bda_core::lists::matrix::to_rows;
use bda_core::simd::{self, Scratch, add_cross_products, pass, prelude::*};
use bda_core::special::x_over_y;
use nalgebra::{DMatrix, DVector};

use super::fixed::Fixed;
use super::kind::{self, Kind, Limits, Transitions};
use super::predictor::{Predictors, pair};
use super::{ChainFields, ExpectedCounts, Predictor, Sums};
use crate::Result;
use crate::engine::{Moves, RowMatrices, Smoothed, Steps, Trellis};

/// The least that a possible move's probability may become, at the centre of the predictors.
const RAREST: f64 = 1e-250;

/// The E-step fills a table for each state, with a column for each product of two terms of the linear
/// predictor. Its rows are the derivatives of Q by the log-odds of each of the state's `targets`, and then
/// minus the second derivatives by each pair of them.
#[derive(Debug)]
pub(super) struct Logit {
    /// The transitions at the predictors' centres.
    matrix: DMatrix<f64>,
    predictors: Predictors,
    /// If the chain has ends, the sum of each row of the matrix, which no predictor changes.
    going_on: Option<DVector<f64>>,
    /// For each state, the move that the others' odds are measured against, and those others.
    references: Vec<usize>,
    targets: Vec<Vec<usize>>,
}

/// The move that the odds of the others `from` a state are measured against: staying, or else the first that is possible.
fn reference(matrix: &DMatrix<f64>, from: usize) -> usize {
    let mut moves = [from].into_iter().chain(0..matrix.ncols());
    moves.find(|&to| matrix[(from, to)] > 0.0).unwrap_or(from)
}

impl Logit {
    pub(super) fn kind(matrix: DMatrix<f64>, predictors: Vec<Predictor>, has_ends: bool) -> Kind {
        if predictors.is_empty() {
            return Fixed::kind(matrix);
        }
        let states = 0..matrix.nrows();
        let split = |from: usize| {
            let reference = reference(&matrix, from);
            let is_target = |&to: &usize| matrix[(from, to)] > 0.0 && to != reference;
            (reference, Vec::from_iter(states.clone().filter(is_target)))
        };
        let (references, targets) = states.clone().map(split).unzip();
        let going_on = has_ends.then(|| matrix.column_sum());
        Arc::new(Self { matrix, predictors: Predictors(predictors), going_on, references, targets })
    }

    fn with(&self, matrix: DMatrix<f64>, predictors: Predictors) -> Kind {
        Self::kind(matrix, predictors.0, self.going_on.is_some())
    }

    fn going_on(&self, from: usize) -> f64 {
        self.going_on.as_ref().map_or(1.0, |sums| sums[from])
    }

    /// The E-step's table for the moves `from` one state.
    fn table<'a>(&self, from: usize, sums: &'a mut Sums) -> &'a mut DMatrix<f64> {
        let count = self.targets[from].len();
        sums.at(from, count + pair(count, 0), pair(self.predictors.terms(), 0))
    }

    /// The moves that were made less those that were expected, summed over the rows with one `term`.
    /// It is the derivative of Q by that term's coefficients.
    fn excess(&self, sums: &Sums, term: usize) -> DMatrix<f64> {
        let mut excess = DMatrix::zeros(self.matrix.nrows(), self.matrix.ncols());
        for (from, (targets, sum)) in self.targets.iter().zip(&sums.tables).enumerate() {
            for (&to, own) in targets.iter().zip(sum.column(pair(term, 0))) {
                excess[(from, to)] = *own;
                excess[(from, self.references[from])] -= own;
            }
        }
        excess
    }
}

impl RowMatrices for Logit {
    fn columns(&self) -> usize {
        self.predictors.0.len()
    }

    fn write(&self, steps: Steps, in_logs: bool, out: &mut [f64]) {
        let len = steps.len();
        let (mut largest, mut sum) = (Scratch::new(len), Scratch::new(len));
        for (from, out) in out.chunks_exact_mut(self.matrix.nrows() * len).enumerate() {
            let going_on = self.going_on(from);
            out.fill(if in_logs { f64::NEG_INFINITY } else { 0.0 });
            let columns = out.chunks_exact_mut(len).enumerate();
            let mut columns =
                Vec::from_iter(columns.filter(|(to, _)| self.matrix[(from, *to)] > 0.0));
            largest.fill(f64::MIN);
            for (to, logits) in &mut columns {
                logits.fill(self.matrix[(from, *to)].ln());
                self.predictors.add_effect(from, *to, steps.predictors(), logits);
                pass!(&mut largest, [&**logits] => |top, [logit]| top.max(logit));
            }
            sum.fill(0.0);
            if in_logs {
                for (_, column) in &mut columns {
                    pass!(&mut **column, [&largest] => |logit, [top]| logit - top);
                    pass!(&mut sum, [&**column] => |sum, [logit]| sum + simd::exp_nonpositive(logit));
                }
                let ln_going_on = going_on.ln();
                pass!(&mut sum, [] => |sum, []| simd::ln(sum) - ln_going_on);
                columns
                    .into_iter()
                    .for_each(|(_, column)| pass!(column, [&sum] => |logit, [sum]| logit - sum));
            } else {
                for (_, column) in &mut columns {
                    pass!(&mut **column, [&largest] => |logit, [top]| simd::exp_nonpositive(logit - top));
                    pass!(&mut sum, [&**column] => |sum, [odds]| sum + odds);
                }
                pass!(&mut sum, [] => |sum, []| (sum * 0.0 + going_on) / sum);
                columns
                    .into_iter()
                    .for_each(|(_, column)| pass!(column, [&sum] => |odds, [share]| odds * share));
            }
        }
    }
}

impl Transitions for Logit {
    fn description(&self) -> &'static str {
        "a chain with transition predictors"
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.matrix
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        Trellis::new(initial, Moves::ByRow(self))
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        fields.transitions = Some(to_rows(&self.matrix));
        fields.transition_predictors = Some(self.predictors.0.clone());
        Ok(())
    }

    fn parameters(&self, units: &[f64]) -> Vec<(usize, Parameter)> {
        let mut parameters = kind::row_parameters("transitions", &self.matrix, &Domain::Simplex);
        parameters
            .extend(self.predictors.parameters(units, |from, to| self.targets[from].contains(&to)));
        parameters
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        let matrix = kind::take_matrix(&self.matrix, values);
        Ok(Some(
            self.with(matrix, self.predictors.map_slopes(|like| kind::take_matrix(like, values))),
        ))
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        let permuted = |matrix: &DMatrix<f64>| kind::permuted(matrix, order);
        let matrix = permuted(&self.matrix);
        // Where staying is impossible, the reference changes with the numbering. Its slope must stay 0.
        let against_references = |slopes: &DMatrix<f64>| {
            let slopes = permuted(slopes);
            slopes.map_with_location(|from, to, slope| match matrix[(from, to)] > 0.0 {
                true => slope - slopes[(from, reference(&matrix, from))],
                false => slope,
            })
        };
        let predictors = self.predictors.map_slopes(against_references);
        self.with(matrix, predictors)
    }

    fn with_matrix(&self, matrix: DMatrix<f64>) -> Option<Kind> {
        Some(self.with(matrix, self.predictors.clone()))
    }

    fn with_predictors(&self, predictors: Vec<Predictor>, has_ends: bool) -> Result<Kind> {
        Ok(Self::kind(self.matrix.clone(), predictors, has_ends))
    }

    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        let (states, len) = (self.matrix.nrows(), chunk.steps().len());
        let products = self.predictors.products(chunk.steps().predictors());
        let products = Rows::from_columns(&products, products.len() / len);
        let [mut moves, mut probabilities] = [(); 2].map(|()| Scratch::new(states * len));
        let mut leaving = Scratch::new(len);
        for (from, targets) in self.targets.iter().enumerate() {
            chunk.fill_moves(from, &mut moves, &mut counts.moves);
            let (moves, count) = (Rows::from_columns(&moves, states), targets.len());
            leaving.copy_from_slice(moves.column(self.references[from]));
            for (&to, out) in targets.iter().zip(probabilities.chunks_exact_mut(len)) {
                chunk.fill_probabilities(from, to, out);
                if let Some(going_on) = self.going_on.as_ref().map(|sums| sums[from]) {
                    pass!(out, [] => |p, []| p / going_on);
                }
                pass!(&mut leaving, [moves.column(to)] => |sum, [moved]| sum + moved);
            }
            let (p, width) = (Rows::from_columns(&probabilities, states), count + pair(count, 0));
            let mut derivatives = Scratch::new(width * len);
            let (first, second) = derivatives.split_at_mut(count * len);
            let mut second = second.chunks_exact_mut(len);
            for (a, (&to, out)) in targets.iter().zip(first.chunks_exact_mut(len)).enumerate() {
                pass!(out, [moves.column(to), p.column(a), &leaving] => |_, [moved, p, left]| moved - p * left);
                for (b, out) in second.by_ref().take(a + 1).enumerate() {
                    let own = f64::from(a == b);
                    pass!(out, [p.column(a), p.column(b), &leaving] => |_, [p, q, left]| p * left * (-q + own));
                }
            }
            let sum = self.table(from, sums);
            if count > 0 {
                add_cross_products(Rows::from_columns(&derivatives, width), products, sum);
            }
        }
    }

    fn accumulate_at_centres(
        &self,
        moves: &DMatrix<f64>,
        counts: &mut ExpectedCounts,
        sums: &mut Sums,
    ) {
        counts.moves += moves;
        for (from, targets) in self.targets.iter().enumerate() {
            let left = moves.row(from).sum();
            let p = |target: usize| self.matrix[(from, targets[target])] / self.going_on(from);
            let mut sum = self.table(from, sums).column_mut(0);
            for (a, &to) in targets.iter().enumerate() {
                sum[a] += moves[(from, to)] - p(a) * left;
                (0..=a).for_each(|b| {
                    sum[targets.len() + pair(a, b)] += p(a) * left * (f64::from(a == b) - p(b))
                });
            }
        }
    }

    fn maximize(&self, _: &ExpectedCounts, sums: &Sums, limits: Limits) -> Result<Option<Kind>> {
        let (mut matrix, mut predictors) = (self.matrix.clone(), self.predictors.clone());
        for (from, (targets, sum)) in self.targets.iter().zip(&sums.tables).enumerate() {
            let curvature = |a, b, product| sum[(targets.len() + pair(a, b), product)];
            let step = self.predictors.newton_step(
                targets.len(),
                &limits.free_terms(from, matrix.nrows()),
                limits.ranges,
                |a, product| sum[(a, product)],
                curvature,
            );
            let Some(step) = step else { continue };
            let mut row = matrix.row(from).into_owned();
            targets.iter().zip(step.row(0)).for_each(|(&to, step)| row[to] *= step.exp());
            // A row that is held keeps every bit.
            if limits.frees(from) && !targets.is_empty() {
                row /= row.sum() / self.going_on(from);
            }
            // Where a predictor separates the moves perfectly, the odds would run off for ever.
            if row.iter().zip(matrix.row(from)).all(|(&new, &old)| new >= RAREST.min(old)) {
                matrix.set_row(from, &row);
                targets
                    .iter()
                    .zip(step.column_iter())
                    .for_each(|(&to, step)| predictors.shift(from, to, step.as_slice()));
            }
        }
        Ok(Some(self.with(matrix, predictors)))
    }

    fn gradient(&self, counts: &ExpectedCounts, sums: &Sums) -> Vec<f64> {
        let by_slopes =
            (1..self.predictors.terms()).flat_map(|term| kind::by_rows(&self.excess(sums, term)));
        let mut by_matrix = self.excess(sums, 0).zip_map(&self.matrix, x_over_y);
        for (from, going_on) in self.going_on.iter().flatten().enumerate() {
            by_matrix
                .row_mut(from)
                .add_scalar_mut(x_over_y(counts.moves.row(from).sum(), *going_on));
        }
        kind::by_rows(&by_matrix).into_iter().chain(by_slopes).collect()
    }

    fn averaged(&self, counts: &ExpectedCounts, sums: &Sums) -> Option<Kind> {
        let expected = (&counts.moves - self.excess(sums, 0)).map(|moves| moves.max(0.0));
        Some(Fixed::kind(kind::normalised(&expected, &self.matrix, |_| true)))
    }

    fn by_row(&self) -> Option<&dyn RowMatrices> {
        Some(self)
    }

    fn predictors(&self) -> &[Predictor] {
        &self.predictors.0
    }

    fn cost(&self) -> usize {
        self.matrix.len() * (30 + self.matrix.nrows() * pair(self.predictors.terms(), 0) / 2)
    }
}
