//! One pass over the data, and the step that all its work is made of.

use bda_core::simd::LANES;

use super::chunk::Chunk;
use super::moves::Direction;
use super::plan::Plan;
use super::recursion::{Engine, Recursion};
use super::sweep::Swept;
use super::window::Window;

/// Everything about a pass that its tasks share.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) engine: &'a Engine<'a>,
    pub(super) recursion: &'a Recursion<'a>,
    pub(super) plan: Plan,
}

impl Pass<'_> {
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
