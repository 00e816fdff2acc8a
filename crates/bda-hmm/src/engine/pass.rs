//! One pass over the data: its tasks, their batches of segments, and the step that they repeat.

use std::cell::Cell;

use bda_core::simd::LANES;

use super::backward::Backward;
use super::chunk::Chunk;
use super::forward::Forward;
use super::plan::{BATCH_BYTES, Memo, Plan};
use super::recursion::{Engine, Recursion};
use super::window::{Direction, Window};

/// Everything about a pass that its tasks share.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) engine: &'a Engine<'a>,
    pub(super) recursion: &'a Recursion,
    pub(super) plan: Plan,
}

impl<'a> Pass<'a> {
    /// Plans a pass in which each task's result takes `result_bytes`.
    pub(super) fn new(
        engine: &'a Engine,
        recursion: &'a Recursion,
        memo: &mut Memo,
        result_bytes: usize,
    ) -> Self {
        Self { engine, recursion, plan: Plan::new(engine, recursion, memo, result_bytes) }
    }

    /// Whether anything passes between `row` and the one before it.
    pub(super) fn is_joined(self, row: usize) -> bool {
        let data = self.engine.data;
        row < data.len()
            && !self.recursion.trellis.is_independent()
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

    /// Carries `carry` through `window`, `steps` steps at a time.
    pub(super) fn carry_through(
        self,
        window: Window,
        steps: usize,
        direction: Direction,
        carry: &mut [f64],
        piece: &mut Piece,
    ) {
        for window in window.pieces_toward(direction, steps) {
            piece.advance(self, window, direction, carry);
        }
    }
}

/// A chunk, and a sweep's results on it.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) chunk: Chunk,
    pub(super) forward: Forward,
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
        self.forward.sweep(pass.recursion, &self.chunk, &densities, direction, carry);
    }
}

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
pub(super) struct Boundary {
    /// Empty until it has been guessed or found.
    pub(super) entry: Vec<f64>,
    pub(super) exit: Vec<f64>,
}

/// Storage that a thread keeps between passes, since fresh pages are slow to touch.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) pieces: Vec<Piece>,
    pub(super) backward: Backward,
    /// For rows that are passed through, and not kept.
    pub(super) margin: Piece,
}

impl Workspace {
    /// Lends this thread's workspace to `work`.
    pub(super) fn borrow<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KEPT: Cell<Workspace> = Cell::default());
        let mut workspace = KEPT.take();
        let outcome = work(&mut workspace);
        // Buffers only grow, so passes of different shapes could otherwise add up.
        let room = |piece: &Piece| piece.chunk.capacity() + piece.forward.capacity();
        let values: usize = workspace.pieces.iter().map(room).sum();
        if values * size_of::<f64>() <= BATCH_BYTES * 3 / 2 {
            KEPT.set(workspace);
        }
        outcome
    }
}

/// Eight segments, ready to be swept.
pub(super) struct Batch<'a> {
    pub(super) pass: Pass<'a>,
    pub(super) window: Window,
    pub(super) workspace: &'a mut Workspace,
    ends: &'a mut [Boundary; 2],
}

impl Batch<'_> {
    /// The vector with which a sweep enters the segments. Unless known, it is guessed.
    pub(super) fn enter(&mut self, direction: Direction) -> Vec<f64> {
        let Pass { recursion, plan, .. } = self.pass;
        let entry = &mut self.ends[direction as usize].entry;
        if entry.is_empty() {
            entry.resize(recursion.nodes() * LANES, recursion.arithmetic.encode(1.0));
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
    /// Runs task number `index`, whose batches have these `ends`.
    pub(super) fn run_task(
        self,
        index: usize,
        task: &mut dyn Task,
        ends: &mut [[Boundary; 2]],
    ) -> Result<(), OutOfRange> {
        task.restart();
        Workspace::borrow(|workspace| {
            ends.iter_mut().enumerate().try_for_each(|(offset, ends)| {
                let window = self.plan.window(index * self.plan.batches_per_task + offset);
                task.add_batch(&mut Batch { pass: self, window, workspace, ends })
            })
        })
    }
}
