//! For each state, a probability of ending the sequence. The rows of the moves' matrix leave room for it.

use bda_core::IntoMatrix;
use bda_core::ensure;
use bda_core::special::x_over_y;
use nalgebra::{DMatrix, DVector};

use super::chain::{require_rows, require_start};
use super::fixed::Fixed;
use super::kind::{Limits, UNVISITED};
use super::{Chain, ChainSums, ExpectedCounts};
use crate::Result;

impl Chain {
    /// A chain that also describes how long its sequences are. After a row in state j, the sequence
    /// ends with probability `ends[j]`, and that and row j of `transitions` sum to 1. With [stays](Self::with_stays),
    /// a sequence ends only as a stay does.
    ///
    /// ```
    /// use bda_hmm::{Chain, Sequences};
    ///
    /// let chain = Chain::ending([1.0], [[0.75]], [0.25])?;
    /// let three_rows = chain.ln_likelihood(&Sequences::new(&[0.0; 3]))?;
    /// assert!((three_rows.exp() - 0.75 * 0.75 * 0.25).abs() < 1e-15);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the sizes agree, and the probabilities sum to 1.
    pub fn ending(
        initial: impl AsRef<[f64]>,
        transitions: impl IntoMatrix,
        ends: impl AsRef<[f64]>,
    ) -> Result<Self> {
        let (initial, transitions, ends) =
            (initial.as_ref(), transitions.into_matrix()?, ends.as_ref());
        require_start(initial, "transitions", &transitions)?;
        ensure!(
            ends.len() == initial.len(),
            "there are {} ends for {} states",
            ends.len(),
            initial.len()
        );
        require_rows("transitions and ends", &beside(&transitions, ends))?;
        Ok(Self {
            ends: Some(DVector::from_column_slice(ends)),
            ..Self::of(initial, Fixed(transitions.into()))
        })
    }

    /// The probability that a sequence ends after a row in each state, if the chain has ends.
    pub fn ends(&self) -> Option<&DVector<f64>> {
        self.ends.as_ref()
    }

    /// The same chain, with each row of its moves that `is_new` scaled to the probability of going on.
    pub(super) fn leaving_room_to_end(self, is_new: impl Fn(usize) -> bool) -> Self {
        let Some(ends) = &self.ends else { return self };
        let totals = self.transitions().column_sum();
        let scaled = |from: usize, _, p: f64| {
            if is_new(from) { x_over_y(p, totals[from]) * (1.0 - ends[from]) } else { p }
        };
        self.with(
            self.initial.clone(),
            self.moves.with_matrix(self.transitions().map_with_location(scaled)),
        )
    }
}

/// `matrix`, with any `ends` as one more column.
pub(super) fn beside(matrix: &DMatrix<f64>, ends: &[f64]) -> DMatrix<f64> {
    let columns = matrix.ncols() + usize::from(!ends.is_empty());
    DMatrix::from_vec(matrix.nrows(), columns, [matrix.as_slice(), ends].concat())
}

/// Splits the `values` of the moves from so many `states` into the ends and the others.
pub(super) fn take_ends(states: usize, values: &[f64]) -> (DVector<f64>, Vec<f64>) {
    let (rows, slopes) = values.split_at(states * (states + 1));
    let rows = rows.chunks_exact(states + 1);
    let ends = DVector::from_iterator(states, rows.clone().map(|row| row[states]));
    (ends, rows.flat_map(|row| &row[..states]).chain(slopes).copied().collect())
}

/// The M-step. No sequence could have ended before its first row.
pub(super) fn maximize(
    ends: &mut DVector<f64>,
    counts: &ExpectedCounts,
    sums: &ChainSums,
    limits: Limits,
) {
    for (from, end) in ends.iter_mut().enumerate().filter(|(from, _)| limits.frees(*from)) {
        let going_on = (counts.moves.row(from).sum() - sums.presampled(from)).max(0.0);
        if going_on + counts.ends[from] > UNVISITED {
            *end = counts.ends[from] / (going_on + counts.ends[from]);
        }
    }
}

/// Puts the derivative by each end after its row in the `gradient` of the moves.
pub(super) fn add_gradient(
    ends: &DVector<f64>,
    counts: &ExpectedCounts,
    sums: &ChainSums,
    gradient: &mut Vec<f64>,
) {
    let states = ends.len();
    for from in (0..states).rev() {
        // The moves before a first row are given that the sequence went on.
        let given = x_over_y(sums.presampled(from), 1.0 - ends[from]);
        gradient.insert((from + 1) * states, x_over_y(counts.ends[from], ends[from]) + given);
    }
}
