//! Rearranging a fit: two states become one, and one becomes two.
//!
//! A poor optimum usually has too many states in one place and too few in another, and EM cannot
//! carry a state across the gap between.

use nalgebra::{DMatrix, DVector};

use super::canvas::draw_index;
use super::starts::Starter;
use crate::fit::options::Topology;
use crate::{Hmm, Result};

/// The rearrangements of one model.
pub(super) struct Moves<'a> {
    starter: &'a Starter<'a>,
    model: &'a Hmm,
    posteriors: DMatrix<f64>,
    counts: DMatrix<f64>,
    /// For each pair of states, how likely it is to be tried as one.
    mergers: DMatrix<f64>,
}

impl<'a> Moves<'a> {
    pub(super) fn new(starter: &'a Starter, model: &'a Hmm) -> Result<Self> {
        let (posteriors, counts) = (
            model.posteriors(starter.data)?.matrix().into_owned(),
            model.expected_counts(starter.data)?.moves,
        );
        let mut overlap = DMatrix::zeros(model.states(), model.states());
        bda_core::simd::add_cross_products(
            (&posteriors).into(),
            (&posteriors).into(),
            &mut overlap,
        );
        let (sizes, collapsed) =
            (posteriors.row_sum().add_scalar(1e-9), starter.search.rules.collapsed(model));
        let mergers = overlap.map_with_location(|kept, lost, shared| {
            if kept == lost
                || starter.search.topology == Topology::LeftRight && kept.abs_diff(lost) > 1
            {
                return 0.0;
            }
            // Little is lost with a state that another overlaps, or that is tiny or has collapsed.
            let spare = if collapsed.contains(&lost) { 1.0 } else { 3.0 / (3.0 + sizes[lost]) };
            (shared / sizes[lost]).powi(2) + (0.02 + spare) / model.states() as f64
        });
        Ok(Self { starter, model, posteriors, counts, mergers })
    }

    pub(super) fn propose(&self, round: usize, index: usize) -> Result<Hmm> {
        if index == 0 {
            // No rearrangement, but a release of whatever is stuck near 0.
            return self.starter.softened(self.model, 0.02);
        }
        let (states, rng) = (self.model.states(), &mut self.starter.rng(round + 1, index));
        let pair = draw_index(self.mergers.as_slice(), rng);
        let (kept, lost) = (pair % states, pair / states);
        let (mut merged, mut counts) = (self.posteriors.clone(), self.counts.clone());
        merged.set_column(kept, &(merged.column(kept) + merged.column(lost)));
        counts.set_column(kept, &(counts.column(kept) + counts.column(lost)));
        counts.set_row(kept, &(counts.row(kept) + counts.row(lost)));

        let sizes = merged
            .column_iter()
            .enumerate()
            .map(|(state, column)| f64::from(state != lost) * column.sum().sqrt());
        let split = draw_index(&sizes.collect::<Vec<_>>(), rng);
        let (mut parents, mut columns) = (Vec::new(), Vec::<DVector<f64>>::new());
        for state in (0..states).filter(|&state| state != lost) {
            let column = merged.column(state).into_owned();
            columns.extend(if state == split {
                self.starter.canvas.split(&column, rng).to_vec()
            } else {
                vec![column]
            });
            parents.resize(columns.len(), state);
        }
        crate::error::ensure!(columns.len() == states, "no state is left to split");
        let weights = DMatrix::from_columns(&columns);
        if self.starter.data.labels().is_some() {
            let weights = self.starter.with_labels(weights, false);
            return self.starter.model(
                &self.starter.search.blank.emissions,
                &weights,
                &self.starter.successions(&weights),
            );
        }

        // The parents' expected moves are sharper than any that weights alone can show. Those of
        // the split state are shared out as its halves' weights follow one another.
        let successions = self.starter.successions(&weights).add_scalar(1e-9);
        let mut totals = DMatrix::<f64>::zeros(states, states);
        (0..states * states)
            .for_each(|at| totals[(parents[at % states], parents[at / states])] += successions[at]);
        let moves = successions.map_with_location(|from, to, share| {
            counts[(parents[from], parents[to])] * share / totals[(parents[from], parents[to])]
        });
        self.starter.model(&self.model.emissions.select(&parents), &weights, &moves)
    }
}
