//! A chain as the recursions see it: nodes, and the weights of the moves between them.
//!
//! A node is usually a state of the model. A state may also be split into substates, which tell how far
//! its stay has got or which states came before it. Results are always given by state.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use bda_core::Rows;
use bda_core::simd::{self, Buffer, LANES, Scratch};
use nalgebra::DMatrix;

use super::arithmetic::Arithmetic;
use super::matrices;

/// All that the engine knows of a chain.
pub(crate) trait Unroll: Sync {
    fn states(&self) -> usize;
    fn trellis(&self, extent: Extent) -> Trellis;
}

/// How much of an endless trellis is needed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    /// The number of rows in all, and in the longest sequence.
    pub(crate) rows: usize,
    pub(crate) longest: usize,
    /// From 0. The engine raises it until the nodes at which the trellis is cut short go unused.
    pub(crate) depth: u32,
    /// Whether a path of states must have only one path of nodes, as Viterbi's algorithm needs.
    pub(crate) is_for_path: bool,
}

impl Extent {
    /// That of a stream, which may go on for ever.
    pub(crate) fn endless(depth: u32) -> Self {
        Self { rows: 1 << 20, longest: usize::MAX, depth, is_for_path: false }
    }
}

/// The weights may sum to less than 1, as variational Bayes needs.
#[derive(Debug, Clone)]
pub(crate) struct Trellis {
    /// The probability that a sequence starts in each node.
    pub(crate) initial: Vec<f64>,
    pub(crate) moves: Moves,
    /// The probability that a sequence ends after each node. Empty if its length is taken as given.
    pub(crate) ends: Vec<f64>,
    /// The first node of each state, and then the number of nodes.
    pub(crate) bounds: Vec<usize>,
    /// What each node is. Empty if each is a state.
    pub(crate) substates: Vec<Substate>,
    /// The nodes that stand for all those that would have followed them.
    pub(crate) truncated: Vec<usize>,
    /// How many states before the present one the emissions depend on.
    pub(crate) memory: usize,
    /// The number of columns that it reads, which are the last of the data.
    pub(crate) columns: usize,
    pub(crate) openings: Option<Arc<dyn Openings>>,
    /// Each state that no row is in if it has a value in one of some columns, with those columns.
    pub(crate) silent: Vec<(usize, Range<usize>)>,
    /// The states that a row with any value is in only if its label says so.
    pub(crate) announced: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Substate {
    /// The latest states, as digits with the present one first. With no memory it is the state.
    pub(crate) path: usize,
    /// The point in a stay. It has the same number in a trellis of any depth.
    pub(crate) tick: usize,
}

/// The weights of the nodes at which a stay opens, where those depend on the row.
pub(crate) trait Openings: Debug + Send + Sync {
    /// Adds their logs to `logs`, which has a column for each node. `columns` are those that the trellis reads.
    fn add(&self, trellis: &Trellis, columns: Rows, logs: &mut [f64]);
}

#[derive(Debug, Clone)]
pub(crate) enum Moves {
    /// Every row starts afresh.
    Independent,
    Matrix(Arc<DMatrix<f64>>),
    Sparse(Sparse),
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

#[derive(Debug, Clone)]
pub(crate) struct Sparse {
    pub(crate) moves: Vec<Move>,
    /// The transitions between the states, if they vary by row.
    pub(crate) matrices: Option<Arc<dyn RowMatrices>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) ln_weight: f64,
    /// The entry of each row's matrix that its weight is multiplied by, counted row by row.
    pub(crate) entry: Option<usize>,
}

/// Transitions that differ from row to row.
pub(crate) trait RowMatrices: Debug + Send + Sync {
    /// The number of columns that it reads. They are the first of the [`predictors`](Steps::predictors).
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
            columns: if let Moves::ByRow(matrices) = &moves { matrices.columns() } else { 0 },
            openings: None,
            moves,
            ends: Vec::new(),
            bounds,
            substates: Vec::new(),
            truncated: Vec::new(),
            memory: 0,
            silent: Vec::new(),
            announced: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn nodes(&self) -> usize {
        self.initial.len()
    }

    #[inline]
    pub(crate) fn states(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn nodes_of(&self, state: usize) -> Range<usize> {
        self.bounds[state]..self.bounds[state + 1]
    }

    pub(crate) fn state_of(&self, node: usize) -> usize {
        self.bounds.partition_point(|&first| first <= node) - 1
    }

    pub(crate) fn substate(&self, node: usize) -> Substate {
        self.substates.get(node).copied().unwrap_or(Substate { path: node, tick: 0 })
    }

    /// The number of paths of states that the emissions tell apart.
    pub(crate) fn paths(&self) -> usize {
        self.states().pow(1 + self.memory as u32)
    }

    #[inline]
    pub(crate) fn has_substates(&self) -> bool {
        !self.substates.is_empty()
    }

    /// Whether each node is one path, and so has that path's density.
    pub(super) fn nodes_are_paths(&self) -> bool {
        self.nodes() == self.paths()
            && self.substates.iter().enumerate().all(|(node, each)| each.path == node)
    }

    #[inline]
    pub(super) fn is_independent(&self) -> bool {
        matches!(self.moves, Moves::Independent)
    }

    /// The transitions between its states, if they vary by row.
    pub(crate) fn matrices(&self) -> Option<&Arc<dyn RowMatrices>> {
        match &self.moves {
            Moves::ByRow(matrices) => Some(matrices),
            Moves::Sparse(Sparse { matrices, .. }) => matrices.as_ref(),
            _ => None,
        }
    }

    pub(super) fn is_continuous(&self) -> bool {
        self.matrices().is_some_and(|matrices| matrices.is_continuous())
    }

    /// Whether any weight depends on the row, holes apart.
    pub(super) fn varies(&self) -> bool {
        self.matrices().is_some() || self.openings.is_some()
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

    /// The possible moves, one by one.
    pub(crate) fn edges(&self) -> Cow<'_, [Move]> {
        let fixed = |from, to, ln_weight| Move { from, to, ln_weight, entry: None };
        let states = self.states();
        let pairs = (0..states * states).map(|entry| (entry / states, entry % states));
        let mut moves: Vec<_> = match &self.moves {
            Moves::Sparse(Sparse { moves, .. }) => return moves.into(),
            Moves::Independent => {
                pairs.map(|(from, to)| fixed(from, to, self.initial[to].ln())).collect()
            }
            Moves::Matrix(matrix) => {
                pairs.map(|(from, to)| fixed(from, to, matrix[(from, to)].ln())).collect()
            }
            Moves::ByRow(_) => pairs
                .map(|(from, to)| Move {
                    from,
                    to,
                    ln_weight: 0.0,
                    entry: Some(from * states + to),
                })
                .collect(),
            Moves::Stays(Hazards { ln_by_node, jumps }) => {
                let mut moves = Vec::new();
                for (from, &[ends, goes_on]) in ln_by_node.iter().enumerate() {
                    let state = self.state_of(from);
                    moves.push(fixed(from, (from + 1).min(self.bounds[state + 1] - 1), goes_on));
                    let exit = |(jump, &to): (&f64, _)| fixed(from, to, ends + jump.ln());
                    moves.extend(jumps.row(state).iter().zip(&self.bounds).map(exit));
                }
                moves
            }
        };
        moves.retain(|each| each.ln_weight.is_finite());
        moves.into()
    }

    /// For each node, where it may go in one step to a row that is yet to be seen, and the probability.
    pub(crate) fn successors(&self, columns: &[f64], elapsed: f64) -> Vec<Vec<(usize, f64)>> {
        let matrix = self
            .matrices()
            .map(|matrices| one_matrix(&**matrices, self.states(), columns, elapsed).transpose());
        let mut ln_openings = vec![0.0; self.nodes()];
        if let Some(openings) = &self.openings {
            openings.add(self, Rows::from_row(columns), &mut ln_openings);
        }
        let mut successors = vec![Vec::new(); self.nodes()];
        for each in self.edges().iter() {
            let varying =
                each.entry.zip(matrix.as_ref()).map_or(1.0, |(entry, matrix)| matrix[entry]);
            successors[each.from]
                .push((each.to, varying * (each.ln_weight + ln_openings[each.to]).exp()));
        }
        successors
    }

    pub(crate) fn sum_by_state(&self, values: &[f64]) -> Vec<f64> {
        (0..self.states()).map(|state| values[self.nodes_of(state)].iter().sum()).collect()
    }

    pub(crate) fn sum_by_path(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.paths()];
        values.iter().enumerate().for_each(|(node, value)| sums[self.substate(node).path] += value);
        sums
    }

    /// The sum of each state's `columns`, unless it has only one.
    pub(super) fn columns_by_state(&self, columns: Rows) -> Option<Scratch> {
        self.has_substates()
            .then(|| sum_columns(columns, self.states(), |node| self.state_of(node)))
    }

    /// The sum of each path's `columns`, unless it has only one.
    pub(super) fn columns_by_path(&self, columns: Rows) -> Option<Scratch> {
        (!self.nodes_are_paths())
            .then(|| sum_columns(columns, self.paths(), |node| self.substate(node).path))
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
        let states = self.states();
        let len = steps.len();
        let has_holes = !self.is_continuous() && matrices::has_hole(steps.elapsed());
        match (self.matrices(), &self.moves) {
            (Some(matrices), _) => {
                let in_logs = arithmetic != Arithmetic::Scaled;
                matrices.write(steps, in_logs, varying.resize(states * states * len));
            }
            (None, Moves::Matrix(matrix)) if has_holes => {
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

/// The sum of the `columns` in each of so many `groups`.
fn sum_columns(columns: Rows, groups: usize, group_of: impl Fn(usize) -> usize) -> Scratch {
    let len = columns.len();
    let mut sums = Scratch::filled(groups * len, 0.0);
    for column in 0..columns.width() {
        simd::pass!(&mut sums[group_of(column) * len..][..len], [columns.column(column)] => |sum, [share]| sum + share);
    }
    sums
}

/// The matrix that `matrices` give for a single move.
pub(crate) fn one_matrix(
    matrices: &dyn RowMatrices,
    states: usize,
    predictors: &[f64],
    elapsed: f64,
) -> DMatrix<f64> {
    let step = [elapsed, f64::NAN].into_iter().chain(predictors.iter().copied());
    let columns: Vec<_> = step.flat_map(|value| [value; LANES]).collect();
    let mut entries = vec![0.0; states * states * LANES];
    matrices.write(Steps(Rows::from_columns(&columns, columns.len() / LANES)), false, &mut entries);
    DMatrix::from_row_iterator(states, states, entries.into_iter().step_by(LANES))
}
