//! What the engine is given, and the choice of an arithmetic and a trellis that make it exact.

use std::sync::OnceLock;

use bda_core::Rows;

use super::arithmetic::{Arithmetic, TRANSITION_FLOOR};
use super::likelihood::LnLikelihood;
use super::pass::OutOfRange;
use super::plan::Memo;
use super::product::{Layout, Matrix};
use super::trellis::{Extent, Moves, Trellis, Unroll};
use super::window::Direction;
use crate::Sequences;

/// All that the engine knows of the emissions. It is a trait object, so the engine compiles once.
#[doc(hidden)]
pub trait Densities: Sync {
    /// Writes each state's log-density of `rows` to that state's column of `out`. If the
    /// trellis has a [`memory`](Trellis::memory), there is a column for each path.
    fn write(&self, rows: Rows, out: &mut [f64]);
}

impl<F: Fn(Rows, &mut [f64]) + Sync> Densities for F {
    fn write(&self, rows: Rows, out: &mut [f64]) {
        self(rows, out);
    }
}

/// A model and data that have been checked against each other.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    pub(crate) chain: &'a dyn Unroll,
    pub(crate) densities: &'a dyn Densities,
    /// The emissions' columns, and then any that the transitions read.
    pub(crate) data: &'a Sequences<'a>,
    /// Whether each sequence is known to have ended after its last row.
    pub(crate) is_finished: bool,
}

impl Engine<'_> {
    /// The same, with sequences that may go on.
    pub(crate) fn unfinished(self) -> Self {
        Self { is_finished: false, ..self }
    }

    pub(crate) fn trellis(&self, depth: u32) -> Trellis {
        self.chain.trellis(self.extent(depth))
    }

    pub(super) fn extent(&self, depth: u32) -> Extent {
        Extent { rows: self.data.len(), longest: self.data.longest(), depth, is_for_path: false }
    }

    pub(super) fn recursion(&self, mut trellis: Trellis, arithmetic: Arithmetic) -> Recursion {
        // An exact state whose entries are labelled is entered at no other row.
        let exact = trellis.matrices().map_or(&[][..], |matrices| matrices.exact());
        let is_labelled = |&state: &usize| {
            self.data.labels().is_some_and(|labels| labels.contains(&(state as f64)))
        };
        let labelled: Vec<_> = exact.iter().copied().filter(is_labelled).collect();
        trellis.announced.extend(labelled);
        trellis.announced.sort_unstable();
        trellis.announced.dedup();
        Recursion::new(trellis, arithmetic, self.data.has_holes(), self.is_finished)
    }

    /// Does `work` in scaled arithmetic, or in logs if that goes out of range, and on a deeper
    /// trellis for as long as it needs one.
    pub(super) fn exactly<T>(
        &self,
        memo: &mut Memo,
        mut work: impl FnMut(&Recursion, &mut Memo) -> Result<(LnLikelihood, T), OutOfRange>,
    ) -> (LnLikelihood, T) {
        memo.depth = memo.depth.saturating_sub(memo.is_stale().into());
        let mut trellis = self.trellis(memo.depth);
        loop {
            let nodes = trellis.nodes();
            let outcome = self.in_range(trellis, memo, &mut work);
            if !outcome.0.needs_more_depth() {
                return outcome;
            }
            trellis = self.trellis(memo.depth + 1);
            if trellis.nodes() == nodes {
                return outcome;
            }
            memo.depth += 1;
            memo.forget();
        }
    }

    fn in_range<T>(
        &self,
        mut trellis: Trellis,
        memo: &mut Memo,
        work: &mut dyn FnMut(&Recursion, &mut Memo) -> Result<T, OutOfRange>,
    ) -> T {
        if memo.allows_scaling() {
            if std::mem::take(&mut memo.needs_logs) {
                memo.forget();
            }
            let scaled = self.recursion(trellis, Arithmetic::Scaled);
            if let Ok(result) = work(&scaled, memo) {
                return result;
            }
            (trellis, memo.needs_logs) = (scaled.trellis, true);
            memo.forget();
        }
        work(&self.recursion(trellis, Arithmetic::Log), memo).expect("logs have no range to leave")
    }
}

/// A trellis in the form that the kernels of one arithmetic want.
#[derive(Debug, Clone)]
pub(super) struct Recursion {
    pub(super) trellis: Trellis,
    pub(super) arithmetic: Arithmetic,
    /// For each node, the place of its density among a row's.
    pub(super) emissions: Vec<u32>,
    /// The log-probability of a start, for each of those densities.
    pub(super) ln_initial: Vec<f64>,
    /// Empty if the ends of sequences do not count.
    pub(super) ln_ends: Vec<f64>,
    /// [`TRANSITION_FLOOR`] or 0.
    pub(super) floor: f64,
    /// Whether any row may have a matrix of its own.
    pub(super) may_vary: bool,
    /// For eight lanes and for one, by direction. Each is laid out when first needed.
    layouts: [[OnceLock<Layout>; 2]; 2],
    few_moves: OnceLock<Option<Vec<(usize, usize)>>>,
}

impl Recursion {
    pub(super) fn new(
        trellis: Trellis,
        arithmetic: Arithmetic,
        has_holes: bool,
        is_finished: bool,
    ) -> Self {
        let has_floor = arithmetic == Arithmetic::Scaled && Self::needs_floor(&trellis, has_holes);
        let logs = |values: &[f64]| values.iter().map(|p| p.ln()).collect();
        let (is_shared, nodes) = (trellis.hazards().is_some(), 0..trellis.nodes());
        let emission = |node| (if is_shared { trellis.state_of(node) } else { node }) as u32;
        Self {
            arithmetic,
            emissions: nodes.map(emission).collect(),
            ln_initial: match is_shared {
                true => logs(&trellis.sum_by_state(&trellis.initial)),
                false => logs(&trellis.initial),
            },
            ln_ends: logs(if is_finished { &trellis.ends } else { &[] }),
            floor: if has_floor { TRANSITION_FLOOR } else { 0.0 },
            may_vary: trellis.varies() || has_holes && matches!(trellis.moves, Moves::Matrix(_)),
            trellis,
            layouts: Default::default(),
            few_moves: OnceLock::new(),
        }
    }

    /// Whether a node could underflow in scaled arithmetic.
    pub(super) fn needs_floor(trellis: &Trellis, has_holes: bool) -> bool {
        match &trellis.moves {
            Moves::Independent => false,
            Moves::Matrix(matrix) => {
                has_holes && !trellis.ends.is_empty()
                    || matrix.as_slice().iter().any(|&p| p < TRANSITION_FLOOR)
            }
            Moves::Sparse(_) | Moves::Stays(_) | Moves::ByRow(_) => true,
        }
    }

    /// Whether it takes a backward pass to tell that a result is exact.
    pub(super) fn needs_smoothing(&self) -> bool {
        self.floor > 0.0 || !self.trellis.truncated.is_empty()
    }

    #[inline]
    pub(super) fn nodes(&self) -> usize {
        self.emissions.len()
    }

    pub(super) fn layout(&self, direction: Direction, lanes: usize) -> &Layout {
        let layout = &self.layouts[usize::from(lanes == 1)][direction as usize];
        layout.get_or_init(|| Layout::of(&self.trellis, self.arithmetic, direction, lanes))
    }

    /// See [`Matrix::few_moves`].
    pub(super) fn few_moves(&self) -> Option<&[(usize, usize)]> {
        let Moves::Matrix(entries) = &self.trellis.moves else { return None };
        let matrix = Matrix { entries, arithmetic: self.arithmetic, direction: Direction::Forward };
        self.few_moves.get_or_init(|| matrix.few_moves()).as_deref()
    }
}
