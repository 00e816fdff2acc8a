//! Split-and-merge moves (Ueda and others, 2000): two states become one, and one becomes two.
//!
//! A poor optimum usually has too many states in one place and too few in another, and EM cannot
//! carry a state across the gap between.

use nalgebra::{DMatrix, DVector};

use super::responsibilities::draw_index;
use super::starts::Starter;
use crate::engine::Densities;
use crate::fit::options::Topology;
use crate::{Hmm, Result};

/// How many of the worst rows the first moves of a round take.
const BIRTHS: [usize; 2] = [3, 20];

/// The moves from one model.
pub(super) struct SplitMerge<'a> {
    starter: &'a Starter<'a>,
    model: Hmm,
    posteriors: DMatrix<f64>,
    counts: DMatrix<f64>,
    /// For each row, how far its log-density is below the usual one of the states that hold it.
    surprises: DVector<f64>,
    /// For each pair of states, how likely it is to be tried as one.
    mergers: DMatrix<f64>,
}

impl<'a> SplitMerge<'a> {
    pub(super) fn new(starter: &'a Starter, model: Hmm) -> Result<Self> {
        // Labels are left out, or they would hide that the states have the wrong names.
        let posteriors = model.posteriors(&starter.data.bare())?.matrix().into_owned();
        let counts = model.expected_counts(starter.data)?.moves;
        let mut overlap = DMatrix::zeros(model.states(), model.states());
        bda_core::simd::add_cross_products(
            (&posteriors).into(),
            (&posteriors).into(),
            &mut overlap,
        );
        let (sizes, collapsed) =
            (posteriors.row_sum().add_scalar(1e-9), starter.search.constraints.collapsed(&model));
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
        let mut logs = DMatrix::zeros(posteriors.nrows(), model.states());
        model.emissions.write(starter.data.rows(), logs.as_mut_slice());
        let mut surprises = DVector::zeros(logs.nrows());
        for (logs, weights) in logs.column_iter().zip(posteriors.column_iter()) {
            let terms =
                logs.zip_map(&weights, |log, weight| if weight > 0.0 { weight * log } else { 0.0 });
            surprises += weights * (terms.sum() / (weights.sum() + 1e-9)) - terms;
        }
        Ok(Self { starter, model, posteriors, counts, surprises, mergers })
    }

    /// The state, other than `lost`, that holds the most surprising row, and its `count` worst rows.
    fn worst_rows(
        &self,
        weights: &DMatrix<f64>,
        lost: usize,
        count: usize,
    ) -> (usize, DVector<f64>) {
        let mut holders = weights.row(self.surprises.argmax().0).transpose();
        holders[lost] = -1.0;
        let (state, own) = (holders.argmax().0, weights.column(holders.argmax().0));
        let surprises = self.surprises.component_mul(&own);
        let mut ranked: Vec<_> = surprises.iter().copied().collect();
        let place = ranked.len().saturating_sub(count);
        let least = *ranked.select_nth_unstable_by(place, f64::total_cmp).1;
        (
            state,
            own.zip_map(
                &surprises,
                |weight, surprise| if surprise >= least { weight } else { 0.0 },
            ),
        )
    }

    /// The same states with fresh components, if any state is a mixture. A component that began among
    /// another state's rows never finds its way back.
    pub(super) fn with_fresh_components(&self) -> Option<Result<Hmm>> {
        let blank = &self.starter.search.blank.emissions;
        let has_components =
            blank.parameters().any(|(.., each)| each.name.starts_with("components."));
        has_components.then(|| self.starter.model(blank, &self.posteriors, &self.counts))
    }

    pub(super) fn propose(&self, round: usize, index: usize) -> Result<Hmm> {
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
        // The first moves of a round give a state to the rows that fit worst: a rare one, or wild values.
        let is_ordered = self.starter.search.topology == Topology::LeftRight;
        let worst = BIRTHS
            .get(index)
            .filter(|_| !is_ordered)
            .map(|&rows| self.worst_rows(&merged, lost, rows));
        let split = worst
            .as_ref()
            .map_or_else(|| draw_index(&sizes.collect::<Vec<_>>(), rng), |worst| worst.0);
        let (mut parents, mut columns) = (Vec::new(), Vec::<DVector<f64>>::new());
        for state in (0..states).filter(|&state| state != lost) {
            let column = merged.column(state).into_owned();
            columns.extend(match &worst {
                _ if state != split => vec![column],
                Some((_, rows)) => vec![column - rows, rows.clone()],
                None => self.starter.features.split(&column, rng).to_vec(),
            });
            parents.resize(columns.len(), state);
        }
        bda_core::ensure!(columns.len() == states, "no state is left to split");
        let weights = DMatrix::from_columns(&columns);
        if self.starter.data.labels().is_some() {
            let (starter, weights) = (self.starter, self.starter.with_labels(weights, false));
            return starter.model(
                &starter.search.blank.emissions,
                &weights,
                &starter.successions(&weights),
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
