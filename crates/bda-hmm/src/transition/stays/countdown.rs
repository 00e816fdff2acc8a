//! Stays with predictors. A stay's length is drawn at its first row, and then counted down, so that only
//! that row needs the predictors (Yu and Kobayashi's representation).
//!
//! A stay is equally likely to open at each count, and each opening is then weighed by how much likelier
//! its count is at that row.

use bda_core::{Rows, Univariate};
use nalgebra::DMatrix;

use super::table::{ln_sum, tail_beyond};
use super::ticks::{MAX_LISTED_AGES, Tick, table_for};
use super::{Stays, marginal};
use crate::emission::BlockGradient;
use crate::engine::{Extent, Openings, Smoothed, Trellis};
use crate::transition::ChainSums;
use crate::transition::predictor::Patterns;

/// A tail that holds fewer stays than this is left out of the statistics.
const FEWEST: f64 = 1e-12;

/// What a tick says.
#[derive(Clone, Copy)]
struct Count {
    /// The rows of the stay after this one. A state's largest count stands for all from it on.
    remaining: usize,
    /// Whether this row is the stay's first.
    opens: bool,
    /// Whether the count is to the end of the sequence, which the stay may outlast. Such ticks give a path
    /// of states just one path of nodes.
    is_censored: bool,
}

impl Count {
    fn id(self) -> usize {
        4 * self.remaining + 2 * usize::from(self.is_censored) + usize::from(self.opens)
    }

    fn of(id: usize) -> Self {
        Self { remaining: id / 4, opens: id & 1 == 1, is_censored: id & 2 == 2 }
    }
}

/// The ticks of a stay that is typically of 1 + `counts` rows.
pub(super) fn ticks(counts: &dyn Univariate, extent: Extent) -> Vec<Tick> {
    let (table, last) = table_for(counts, extent, MAX_LISTED_AGES);
    let tail = last + 1;
    // The tail is taken as geometric, which matters only to a stay that outlasts the count.
    let [ln_leaving, ln_lasting] = table.ln_hazard(last);
    let is_deepest_stream = extent.longest == usize::MAX && tail == MAX_LISTED_AGES;
    let mut ticks = Vec::new();
    for is_censored in [false, true].into_iter().take(1 + usize::from(extent.is_for_path)) {
        let first = ticks.len();
        let later_row = |remaining: usize| first + 2 * remaining;
        for remaining in 0..tail + usize::from(!is_censored) {
            ticks.extend([false, true].map(|opens| Tick {
                id: Count { remaining, opens, is_censored }.id(),
                opening: f64::from(opens) / (tail + 1) as f64,
                ln_ending: if remaining == 0 && !is_censored { 0.0 } else { f64::NEG_INFINITY },
                onward: match remaining {
                    0 => [Tick::NOWHERE; 2],
                    _ if remaining == tail => {
                        [(later_row(last), ln_leaving), (later_row(tail), ln_lasting)]
                    }
                    _ => [(later_row(remaining - 1), 0.0), Tick::NOWHERE],
                },
                may_be_last: is_censored && remaining == 0,
                is_truncated: remaining == tail && tail < extent.longest && !is_deepest_stream,
            }));
        }
    }
    ticks
}

/// Each node of `state` at which a stay opens, with its count.
fn openings(trellis: &Trellis, state: usize) -> impl Iterator<Item = (usize, Count)> {
    let counts = trellis.nodes_of(state).map(|node| (node, Count::of(trellis.substate(node).tick)));
    counts.filter(|(_, count)| count.opens)
}

/// Every count below the longest tail, with every distinct row of the predictors.
struct Grid {
    patterns: Patterns,
    /// For each state, the count that stands for all from it on.
    tails: Vec<usize>,
    /// The count and then the predictors, count by count.
    rows: DMatrix<f64>,
}

impl Stays {
    /// `columns` are those that the `trellis` reads.
    fn grid(&self, trellis: &Trellis, columns: Rows) -> Grid {
        let patterns = Patterns::of(
            columns.columns(columns.width() - self.centres.len()..columns.width()),
            &self.centres,
        );
        let tail =
            |state| openings(trellis, state).map(|(_, count)| count.remaining).max().unwrap_or(0);
        let tails = Vec::from_iter((0..self.states()).map(tail));
        let distinct = patterns.distinct.len();
        let value = |row: usize, column: usize| match column {
            0 => (row / distinct) as f64,
            _ => patterns.distinct[row % distinct][column - 1],
        };
        let longest = tails.iter().copied().fold(1, usize::max);
        Grid {
            rows: DMatrix::from_fn(longest * distinct, 1 + self.centres.len(), value),
            patterns,
            tails,
        }
    }

    /// The E-step. The posterior of each opening is the weight of a stay of its length.
    pub(super) fn accumulate_openings(&self, chunk: &Smoothed, sums: &mut ChainSums) {
        let lengths = &*self.lengths;
        let empty = || {
            let by_differences =
                sums.moves.is_for_gradient.then(|| BlockGradient::new(lengths).ok()).flatten();
            by_differences.unwrap_or_else(|| BlockGradient::Closed(lengths.empty_statistics()))
        };
        let statistics = sums.lengths.get_or_insert_with(empty);
        let Grid { patterns, tails, rows } = self.grid(chunk.trellis(), chunk.chain_columns());
        let distinct = patterns.distinct.len();
        let mut weights = DMatrix::zeros(rows.nrows(), self.states());
        for (state, &tail) in tails.iter().enumerate().filter(|(_, tail)| **tail > 0) {
            let mut opened = vec![0.0; (tail + 1) * distinct];
            for (node, count) in openings(chunk.trellis(), state) {
                let sums = &mut opened[count.remaining * distinct..];
                chunk
                    .nodes()
                    .column(node)
                    .iter()
                    .zip(&patterns.places)
                    .for_each(|(posterior, &place)| sums[place] += posterior);
            }
            let (counted, in_tail) = opened.split_at(tail * distinct);
            weights.view_mut((0, state), (counted.len(), 1)).copy_from_slice(counted);
            for (predictors, weight) in
                patterns.distinct.iter().zip(in_tail).filter(|(_, weight)| **weight > FEWEST)
            {
                let beyond = marginal(lengths, state, predictors)
                    .map_or_else(Vec::new, |counts| tail_beyond(&*counts, tail - 1));
                let value = |row: usize, column: usize| {
                    if column == 0 { beyond[row].0 } else { predictors[column - 1] }
                };
                let rows = DMatrix::from_fn(beyond.len(), rows.ncols(), value);
                let shares = DMatrix::from_fn(beyond.len(), self.states(), |row, of| {
                    weight * beyond[row].1 * f64::from(of == state)
                });
                statistics.accumulate(lengths, (&rows).into(), (&shares).into());
            }
        }
        statistics.accumulate(lengths, (&rows).into(), (&weights).into());
    }
}

impl Openings for Stays {
    fn add(&self, trellis: &Trellis, columns: Rows, logs: &mut [f64]) {
        let Grid { patterns, tails, rows } = self.grid(trellis, columns);
        let distinct = patterns.distinct.len();
        let mut ln_pdfs = vec![0.0; self.states() * rows.nrows()];
        self.lengths.write_ln_densities((&rows).into(), &mut ln_pdfs);
        for (state, &tail) in tails.iter().enumerate().filter(|(_, tail)| **tail > 0) {
            let ln_tail = |predictors: &Vec<f64>| {
                marginal(&*self.lengths, state, predictors)
                    .map_or(f64::NAN, |counts| counts.sf((tail - 1) as f64).ln())
            };
            let mut ln_masses = ln_pdfs[state * rows.nrows()..][..tail * distinct].to_vec();
            ln_masses.extend(patterns.distinct.iter().map(ln_tail));
            let mut ln_survivals = Vec::new();
            if openings(trellis, state).any(|(_, count)| count.is_censored) {
                ln_survivals.clone_from(&ln_masses);
                (0..tail * distinct).rev().for_each(|at| {
                    ln_survivals[at] = ln_sum(ln_masses[at], ln_survivals[at + distinct])
                });
            }
            let ln_counts = ((tail + 1) as f64).ln();
            for (node, count) in openings(trellis, state) {
                let table = &(if count.is_censored { &ln_survivals } else { &ln_masses })
                    [count.remaining * distinct..];
                let column = logs[node * columns.len()..].iter_mut().zip(&patterns.places);
                column.for_each(|(log, &place)| *log += table[place] + ln_counts);
            }
        }
    }
}
