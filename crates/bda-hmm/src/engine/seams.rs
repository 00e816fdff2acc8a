//! Running a pass over every batch until all the segments join up.

use std::cell::Cell;

use bda_core::simd::LANES;
use rayon::prelude::*;

use super::backward::Backward;
use super::chunk::Chunk;
use super::moves::Direction;
use super::plan::{BATCH_BYTES, Memo, Plan};
use super::product::SHARED_FROM;
use super::recursion::{Engine, Recursion};
use super::sweep::Swept;
use super::window::Window;

/// Wrong guesses are replaced by their neighbours' results this often, before going in order.
const REPAIRS: usize = 3;
/// The steps in a chunk of a single lane.
const IN_ORDER_STEPS: usize = 264;

/// Scaled arithmetic cannot be trusted on these data, and the pass must be redone in logs.
#[derive(Debug, Clone, Copy)]
pub(super) struct OutOfRange;

/// The work of one task, and its result.
pub(super) trait Task: Send {
    /// Drops what an earlier attempt added.
    fn restart(&mut self);
    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange>;
}

/// The vectors at both ends of a batch's segments, in one direction: state by state, lane by lane.
#[derive(Debug, Clone, Default)]
pub(super) struct Ends {
    /// Empty until it has been guessed or found.
    entry: Vec<f64>,
    exit: Vec<f64>,
}

/// A chunk, and a sweep's results on it.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) chunk: Chunk,
    pub(super) swept: Swept,
}

impl Piece {
    /// Loads the rows of `window`, and carries `carry` through them.
    pub(super) fn advance(
        &mut self,
        pass: Pass,
        window: Window,
        direction: Direction,
        carry: &mut [f64],
    ) {
        let densities = self.chunk.load(pass.engine, pass.recursion, window);
        self.swept.sweep(pass.recursion, &self.chunk, &densities, direction, carry);
    }
}

/// Storage that a thread keeps between passes, since fresh pages are slow to touch.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) pieces: Vec<Piece>,
    pub(super) backward: Backward,
    margin: Piece,
}

/// Everything about a pass that its tasks share.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) engine: &'a Engine<'a>,
    pub(super) recursion: &'a Recursion<'a>,
    pub(super) plan: Plan,
}

/// Eight segments, ready to be swept.
pub(super) struct Batch<'a> {
    pub(super) pass: Pass<'a>,
    pub(super) window: Window,
    pub(super) workspace: &'a mut Workspace,
    ends: &'a mut [Ends; 2],
}

impl Batch<'_> {
    /// The vector with which a sweep enters the segments. Unless known, it is guessed.
    pub(super) fn enter(&mut self, direction: Direction) -> Vec<f64> {
        let Pass { recursion, plan, .. } = self.pass;
        let entry = &mut self.ends[direction as usize].entry;
        if entry.is_empty() {
            entry.resize(recursion.states() * LANES, recursion.arithmetic.encode(1.0));
            let steps = plan.warm_up.unwrap_or(0).min(self.pass.reach(self.window, direction));
            let approach = self.window.approach(direction, steps);
            self.pass.carry_through(
                approach,
                plan.chunk_steps,
                direction,
                entry,
                &mut self.workspace.margin,
            );
        }
        entry.clone()
    }

    /// Records the vector with which a sweep left the segments.
    pub(super) fn leave(&mut self, direction: Direction, exit: Vec<f64>) {
        self.ends[direction as usize].exit = exit;
    }

    /// Sweeps forward, and shows each piece to `visit`. With `keep`, all stay in the workspace,
    /// and their number is returned.
    pub(super) fn forward(&mut self, keep: bool, mut visit: impl FnMut(&Piece)) -> usize {
        let mut carry = self.enter(Direction::Forward);
        let windows = self.window.pieces(self.pass.plan.chunk_steps);
        let (kept, pieces) = (if keep { windows.len() } else { 1 }, &mut self.workspace.pieces);
        pieces.resize_with(kept.max(pieces.len()), Piece::default);
        let mut following = [0; LANES];
        for (index, window) in windows.enumerate() {
            let piece = &mut pieces[index % kept];
            piece.chunk.following = following;
            piece.advance(self.pass, window, Direction::Forward, &mut carry);
            following = piece.chunk.following;
            visit(piece);
        }
        self.leave(Direction::Forward, carry);
        kept
    }

    /// The vector with which the forward sweep left the segments.
    pub(super) fn forward_exit(&self) -> Vec<f64> {
        self.ends[Direction::Forward as usize].exit.clone()
    }
}

impl Pass<'_> {
    /// Runs the tasks, again where need be, until the seams of the sweeps in `directions` hold.
    /// Returns the true ends of each batch.
    pub(super) fn run(
        self,
        directions: &[Direction],
        tasks: &mut [impl Task],
        memo: &mut Memo,
    ) -> Result<Vec<[Ends; 2]>, OutOfRange> {
        let mut ends = vec![<[Ends; 2]>::default(); self.plan.batches];
        if self.plan.warm_up.is_some() {
            let mut due = vec![true; tasks.len()];
            for _ in 0..=REPAIRS {
                self.run_due(&due, tasks, &mut ends)?;
                due.fill(false);
                directions.iter().for_each(|&way| self.correct(way, &mut ends, &mut due));
                if !due.contains(&true) {
                    return Ok(ends);
                }
                memo.forget();
            }
        }
        let entries: Vec<_> = match (directions, tasks.len()) {
            (&[one, other], 2..) => {
                <[_; 2]>::from(rayon::join(|| self.in_order(one), || self.in_order(other))).into()
            }
            _ => directions.iter().map(|&way| self.in_order(way)).collect(),
        };
        for (&direction, entries) in directions.iter().zip(entries) {
            for (ends, entry) in ends.iter_mut().zip(entries) {
                ends[direction as usize].entry = entry;
            }
        }
        self.run_due(&vec![true; tasks.len()], tasks, &mut ends)?;
        Ok(ends)
    }

    fn run_due(
        self,
        due: &[bool],
        tasks: &mut [impl Task],
        ends: &mut [[Ends; 2]],
    ) -> Result<(), OutOfRange> {
        if let [task] = tasks {
            // Threads can share a product only from within their pool.
            return match self.recursion.states() {
                SHARED_FROM.. => rayon::scope(|_| self.run_task(0, task, ends)),
                _ => self.run_task(0, task, ends),
            };
        }
        (tasks.par_iter_mut().zip(ends.par_chunks_mut(self.plan.batches_per_task)).enumerate())
            .with_max_len(1)
            .filter(|(index, _)| due[*index])
            .try_for_each(|(index, (task, ends))| self.run_task(index, task, ends))
    }

    /// Runs task number `index`, whose batches have these `ends`.
    pub(super) fn run_task(
        self,
        index: usize,
        task: &mut dyn Task,
        ends: &mut [[Ends; 2]],
    ) -> Result<(), OutOfRange> {
        thread_local!(static KEPT: Cell<Workspace> = Cell::default());
        let mut workspace = KEPT.take();
        task.restart();
        let outcome = ends.iter_mut().enumerate().try_for_each(|(offset, ends)| {
            let window = self.plan.window(index * self.plan.batches_per_task + offset);
            task.add_batch(&mut Batch { pass: self, window, workspace: &mut workspace, ends })
        });
        // Buffers only grow, so passes of different shapes could otherwise add up.
        let room = |piece: &Piece| piece.chunk.capacity() + piece.swept.capacity();
        let values: usize = workspace.pieces.iter().map(room).sum();
        if values * size_of::<f64>() <= BATCH_BYTES * 3 / 2 {
            KEPT.set(workspace);
        }
        outcome
    }

    /// The two segments that meet at `seam`: the one that a sweep leaves, and the one it enters.
    fn sides(direction: Direction, seam: usize) -> (usize, usize) {
        if direction == Direction::Forward { (seam - 1, seam) } else { (seam, seam - 1) }
    }

    /// Whether anything passes between `row` and the one before it.
    pub(super) fn is_joined(self, row: usize) -> bool {
        let data = self.engine.data;
        row < data.len()
            && !self.engine.chain.is_independent()
            && data.range(data.sequence_of(row)).start != row
    }

    /// The most rows of its own sequence that any lane meets on its way to `window`.
    pub(super) fn reach(self, window: Window, direction: Direction) -> usize {
        let data = self.engine.data;
        let seams = (0..LANES).map(|lane| window.approach(direction, 0).start(lane) as usize);
        let within = seams.filter(|&row| row < data.len()).map(|row| {
            match (direction, data.range(data.sequence_of(row))) {
                (_, own) if own.start == row => 0,
                (Direction::Forward, own) => row - own.start,
                (Direction::Backward, own) => own.end - row,
            }
        });
        within.max().unwrap_or(0)
    }

    /// Replaces each entry that disagrees with its neighbour's exit, and marks its task as due.
    fn correct(self, direction: Direction, ends: &mut [[Ends; 2]], due: &mut [bool]) {
        let (way, arithmetic) = (direction as usize, self.recursion.arithmetic);
        let mut exit = Vec::new();
        for seam in (1..ends.len() * LANES).filter(|seam| self.is_joined(seam * self.plan.segment))
        {
            let (left, entered) = Self::sides(direction, seam);
            exit.clear();
            exit.extend(ends[left / LANES][way].exit[left % LANES..].iter().step_by(LANES));
            let entry = &mut ends[entered / LANES][way].entry[entered % LANES..];
            if !entry.iter().step_by(LANES).zip(&exit).all(|(&a, &b)| arithmetic.agree(a, b)) {
                entry.iter_mut().step_by(LANES).zip(&exit).for_each(|(entry, exit)| *entry = *exit);
                due[entered / LANES / self.plan.batches_per_task] = true;
            }
        }
    }

    /// Each batch's true entry, found by one lane that goes through all the rows as a stream would.
    fn in_order(self, direction: Direction) -> Vec<Vec<f64>> {
        let (states, segment) = (self.recursion.states(), self.plan.segment);
        let mut carry = vec![self.recursion.arithmetic.encode(1.0); states];
        let mut entries = vec![carry.repeat(LANES); self.plan.batches];
        let (seams, mut piece) = (self.engine.data.len().div_ceil(segment), Piece::default());
        for index in 1..seams {
            let seam = if direction == Direction::Forward { index } else { seams - index };
            let (left, entered) = Self::sides(direction, seam);
            let window =
                Window { first: (left * segment) as isize, spacing: 0, lanes: 1, steps: segment };
            self.carry_through(window, IN_ORDER_STEPS, direction, &mut carry, &mut piece);
            let entry = entries[entered / LANES][entered % LANES..].iter_mut().step_by(LANES);
            entry.zip(&carry).for_each(|(entry, value)| *entry = *value);
        }
        entries
    }

    fn carry_through(
        self,
        window: Window,
        steps: usize,
        direction: Direction,
        carry: &mut [f64],
        piece: &mut Piece,
    ) {
        let step = |window| piece.advance(self, window, direction, carry);
        match direction {
            Direction::Forward => window.pieces(steps).for_each(step),
            Direction::Backward => window.pieces(steps).rev().for_each(step),
        }
    }
}
