//! Transitions that depend on other columns, through a multinomial logit.

use std::borrow::Cow;

use bda_core::simd::{self, Scratch, pass, prelude::*};
use bda_core::{Rows, require};
use nalgebra::{DMatrix, DVector, DVectorView};

use super::{Chain, Predictor};
use crate::Result;
use crate::error::ensure;

/// The most that states × (predictors + 1) may be: each state's M-step solves a system of that size.
const MAX_COEFFICIENTS: usize = 160;

impl Chain {
    /// Makes the transitions depend on further columns, which follow the emissions' in the data.
    ///
    /// # Errors
    /// For a mixture, for too many predictors, or unless each has finite slopes for every move.
    pub fn with_predictors(mut self, predictors: Vec<Predictor>) -> Result<Self> {
        let (states, count) = (self.states(), predictors.len());
        ensure!(count == 0 || !self.independent, "a mixture has no transitions to predict");
        ensure!(
            count == 0 || states * (count + 1) <= MAX_COEFFICIENTS,
            "states × (transition predictors + 1) is {}, above the limit of {MAX_COEFFICIENTS}",
            states * (count + 1)
        );
        for Predictor { centre, slopes } in &predictors {
            ensure!(
                slopes.shape() == (states, states),
                "slopes must have {states} rows of {states}"
            );
            require::finite("centre", *centre)?;
            slopes.iter().try_for_each(|&slope| require::finite("a slope", slope).map(drop))?;
        }
        self.predictors = predictors;
        Ok(self)
    }

    /// The effect of each predictor on the transitions.
    pub fn predictors(&self) -> &[Predictor] {
        &self.predictors
    }

    /// Whether the transitions differ from row to row.
    pub(crate) fn varies(&self) -> bool {
        !self.predictors.is_empty()
    }

    /// The possible moves from a state, but for the one that the others' odds are measured against.
    pub(crate) fn sloped_moves(&self, from: usize) -> Vec<usize> {
        let mut moves: Vec<_> =
            (0..self.states()).filter(|&to| self.transitions[(from, to)] > 0.0).collect();
        moves.remove(moves.iter().position(|&to| to == from).unwrap_or(0));
        moves
    }

    /// The transitions into a row whose predictors have these values.
    pub fn transitions_at(&self, predictors: &[f64]) -> Cow<'_, DMatrix<f64>> {
        if self.predictors.is_empty() || predictors.len() != self.predictors.len() {
            return Cow::Borrowed(&self.transitions);
        }
        let mut entries = vec![0.0; self.transitions.len()];
        self.fill_transitions(Rows::from_row(predictors), false, &mut entries);
        Cow::Owned(DMatrix::from_row_slice(self.states(), self.states(), &entries))
    }

    /// The distribution of the state at a row, given that at the row before, if there was one.
    pub(crate) fn advance(&self, before: Option<&[f64]>, predictors: &[f64]) -> DVector<f64> {
        let Some(before) = before.filter(|_| !self.independent) else {
            return self.initial.clone();
        };
        let before = DVectorView::from_slice(before, self.states());
        let after = self.transitions_at(predictors).tr_mul(&before);
        let total = after.sum();
        after / total
    }

    /// Writes each move's probability, or its log, at each of `rows`: a column per move, by source.
    pub(crate) fn fill_transitions(&self, rows: Rows, in_logs: bool, out: &mut [f64]) {
        let mut largest = Scratch::new(rows.len());
        for (from, out) in out.chunks_exact_mut(self.states() * rows.len()).enumerate() {
            largest.fill(f64::MIN);
            for (to, logits) in out.chunks_exact_mut(rows.len()).enumerate() {
                logits.fill(self.transitions[(from, to)].ln());
                for (index, predictor) in self.predictors.iter().enumerate() {
                    let (slope, centre) = (predictor.slopes[(from, to)], predictor.centre);
                    // The first row of a sequence needs no predictors, and may lack them.
                    pass!(logits, [rows.column(index)] => |logit, [x]| logit + simd::observed(x, (x - centre) * slope));
                }
                pass!(&mut largest, [logits] => |top, [logit]| top.max(logit));
            }
            normalise(out, &largest, in_logs);
        }
    }
}

/// Makes columns of `logits` sum to 1 across each row, as probabilities or as their logs.
fn normalise(logits: &mut [f64], largest: &[f64], in_logs: bool) {
    let (rows, mut sum) = (largest.len(), Scratch::filled(largest.len(), 0.0));
    if in_logs {
        for column in logits.chunks_exact_mut(rows) {
            pass!(column, [largest] => |logit, [top]| logit - top);
            pass!(&mut sum, [column] => |sum, [logit]| sum + simd::exp_nonpositive(logit));
        }
        pass!(&mut sum, [] => |sum, []| simd::ln(sum));
        logits
            .chunks_exact_mut(rows)
            .for_each(|column| pass!(column, [&sum] => |logit, [sum]| logit - sum));
    } else {
        for column in logits.chunks_exact_mut(rows) {
            pass!(column, [largest] => |logit, [top]| simd::exp_nonpositive(logit - top));
            pass!(&mut sum, [column] => |sum, [odds]| sum + odds);
        }
        logits
            .chunks_exact_mut(rows)
            .for_each(|column| pass!(column, [&sum] => |odds, [sum]| odds / sum));
    }
}
