//! A chain as the recursions see it: nodes, and the weights of the moves between them.
//!
//! A node is usually a state of the model. A state may also be split into substates, which share its
//! emission. Results are always given by state.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use bda_core::Rows;
use bda_core::simd::{self, Buffer, Scratch};
use nalgebra::DMatrix;

use super::arithmetic::Arithmetic;
use super::matrices;

/// All that the engine knows of a chain.
#[doc(hidden)]
pub trait Unroll: Sync {
    fn states(&self) -> usize;
    fn trellis(&self, extent: Extent) -> Trellis;
}

/// How much of an endless trellis is needed.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct Extent {
    /// The number of rows in all, and in the longest sequence.
    #[doc(hidden)]
    pub rows: usize,
    #[doc(hidden)]
    pub longest: usize,
    /// From 0. The engine raises it until the nodes at which the trellis is cut short go unused.
    #[doc(hidden)]
    pub depth: u32,
}

/// The weights may sum to less than 1, as variational Bayes needs.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Trellis {
    /// The probability that a sequence starts in each node.
    pub(crate) initial: Vec<f64>,
    pub(crate) moves: Moves,
    /// The probability that a sequence ends after each node. Empty if its length is taken as given.
    pub(crate) ends: Vec<f64>,
    /// The first node of each state, and then the number of nodes.
    pub(crate) bounds: Vec<usize>,
    /// The nodes that stand for all those that would have followed them.
    pub(crate) truncated: Vec<usize>,
    /// If a node is a path through the latest states, how many it has before the present one. Each
    /// node then has a density of its own.
    pub(crate) memory: usize,
    /// Each state that no row is in if it has a value in one of some columns, with those columns.
    pub(crate) silent: Vec<(usize, Range<usize>)>,
    /// The states that a row with any value is in only if its label says so.
    pub(crate) announced: Vec<usize>,
}

#[derive(Debug, Clone)]
pub(crate) enum Moves {
    /// Every row starts afresh.
    Independent,
    Matrix(Arc<DMatrix<f64>>),
    Sparse(Vec<Move>),
    /// A state's nodes are the ages of a stay, and a sequence starts in the first.
    Stays(Hazards),
    ByRow(Arc<dyn RowMatrices>),
}

#[derive(Debug, Clone)]
pub(crate) struct Hazards {
    /// For each node, the logs of the probabilities that the stay ends there, and that it goes on to
    /// the next age. A state's last age goes on to itself.
    pub(crate) ln_by_node: Vec<[f64; 2]>,
    /// The probability of the state that follows a stay.
    pub(crate) jumps: DMatrix<f64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) ln_weight: f64,
}

/// Transitions that differ from row to row.
pub(crate) trait RowMatrices: Debug + Send + Sync {
    /// The number of columns that it reads. They are the last of the data.
    fn columns(&self) -> usize;

    /// Whether a matrix spans the whole time between two rows, and reads the earlier row's columns.
    /// Otherwise it is one step, and reads the later row's.
    fn is_continuous(&self) -> bool {
        false
    }

    /// The states whose times of entry are known.
    fn exact(&self) -> &[usize] {
        &[]
    }

    /// Writes the weights of `steps`, or their logs: a column for each entry of the matrix, row by row.
    fn write(&self, steps: Steps, in_logs: bool, out: &mut [f64]);
}

/// What is known of some moves from one row to the next. Their number fills whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a>(pub(crate) Rows<'a>);

impl<'a> Steps<'a> {
    /// The number of columns before the predictors.
    pub(crate) const LEADING: usize = 2;

    pub(crate) fn len(self) -> usize {
        self.0.len()
    }

    /// The time between the two rows.
    pub(crate) fn elapsed(self) -> &'a [f64] {
        self.0.column(0)
    }

    /// In continuous time, 1 if the later row has any value and 0 if it has none. NaN stands for a
    /// row that is yet to be seen.
    pub(crate) fn observed(self) -> &'a [f64] {
        self.0.column(1)
    }

    /// The columns that the transitions read. They may be missing where no move is made.
    pub(crate) fn predictors(self) -> Rows<'a> {
        self.0.columns(Self::LEADING..self.0.width())
    }

    /// The columns of the same steps, into rows that are yet to be seen.
    pub(super) fn unseen(self) -> Vec<f64> {
        let mut columns: Vec<_> = self.0.as_matrix().iter().copied().collect();
        columns[self.len()..][..self.len()].fill(f64::NAN);
        columns
    }
}

impl Trellis {
    /// The trellis with a node for each state.
    pub(crate) fn new(initial: &[f64], moves: Moves) -> Self {
        let bounds = (0..=initial.len()).collect();
        Self {
            initial: initial.to_vec(),
            moves,
            ends: Vec::new(),
            bounds,
            truncated: Vec::new(),
            memory: 0,
            silent: Vec::new(),
            announced: Vec::new(),
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn nodes(&self) -> usize {
        self.initial.len()
    }

    #[inline]
    #[doc(hidden)]
    pub fn states(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn nodes_of(&self, state: usize) -> Range<usize> {
        self.bounds[state]..self.bounds[state + 1]
    }

    pub(crate) fn state_of(&self, node: usize) -> usize {
        self.bounds.partition_point(|&first| first <= node) - 1
    }

    #[inline]
    pub(super) fn has_substates(&self) -> bool {
        self.nodes() > self.states()
    }

    #[inline]
    pub(super) fn is_independent(&self) -> bool {
        matches!(self.moves, Moves::Independent)
    }

    pub(super) fn is_continuous(&self) -> bool {
        matches!(&self.moves, Moves::ByRow(matrices) if matrices.is_continuous())
    }

    pub(super) fn predictors(&self) -> usize {
        if let Moves::ByRow(matrices) = &self.moves { matrices.columns() } else { 0 }
    }

    /// Its hazards, if its nodes are ages.
    #[inline]
    pub(super) fn hazards(&self) -> Option<&Hazards> {
        if let Moves::Stays(hazards) = &self.moves { Some(hazards) } else { None }
    }

    /// The number of densities that a row has. The ages of a state share one.
    #[inline]
    pub(super) fn emissions(&self) -> usize {
        if self.hazards().is_some() { self.states() } else { self.nodes() }
    }

    /// The possible moves one by one, if it is not a matrix.
    pub(crate) fn sparse_moves(&self) -> Option<Cow<'_, [Move]>> {
        let Hazards { ln_by_node, jumps } = match &self.moves {
            Moves::Sparse(moves) => return Some(moves.into()),
            _ => self.hazards()?,
        };
        let mut moves = Vec::new();
        for (from, &[ends, goes_on]) in ln_by_node.iter().enumerate() {
            let state = self.state_of(from);
            let older = (from + 1).min(self.bounds[state + 1] - 1);
            moves.push(Move { from, to: older, ln_weight: goes_on });
            let exit = |(jump, &to): (&f64, _)| Move { from, to, ln_weight: ends + jump.ln() };
            moves.extend(jumps.row(state).iter().zip(&self.bounds).map(exit));
        }
        moves.retain(|each| each.ln_weight.is_finite());
        Some(moves.into())
    }

    #[doc(hidden)]
    pub fn sum_by_state(&self, values: &[f64]) -> Vec<f64> {
        (0..self.states()).map(|state| values[self.nodes_of(state)].iter().sum()).collect()
    }

    /// The sum of each state's `columns`, unless it has only one.
    pub(super) fn columns_by_state(&self, columns: Rows) -> Option<Scratch> {
        self.has_substates().then(|| {
            let mut sums = Scratch::filled(self.states() * columns.len(), 0.0);
            for (state, sum) in sums.chunks_exact_mut(columns.len()).enumerate() {
                for node in self.nodes_of(state) {
                    simd::pass!(sum, [columns.column(node)] => |sum, [share]| sum + share);
                }
            }
            sums
        })
    }

    /// Fills `varying` as [`RowMatrices::write`] does, unless all `steps` have the chain's one matrix.
    /// A step across a hole gets a power of its matrix, which is itself left in `single_steps`.
    pub(super) fn write_varying(
        &self,
        steps: Steps,
        arithmetic: Arithmetic,
        single_steps: &mut Buffer,
        varying: &mut Buffer,
    ) {
        let (states, len) = (self.nodes(), steps.len());
        let has_holes = !self.is_continuous() && matrices::has_hole(steps.elapsed());
        match &self.moves {
            Moves::ByRow(matrices) => {
                let in_logs = arithmetic != Arithmetic::Scaled;
                matrices.write(steps, in_logs, varying.resize(states * states * len));
            }
            Moves::Matrix(matrix) if has_holes => {
                let columns = varying.resize(states * states * len).chunks_exact_mut(len);
                columns
                    .zip(&matrix.transpose())
                    .for_each(|(column, &p)| column.fill(arithmetic.encode(p)));
            }
            _ => return,
        }
        if has_holes {
            single_steps.resize(varying.len()).copy_from_slice(varying);
            matrices::cross_holes(states, steps.elapsed(), arithmetic, varying);
        }
    }
}
