//! A path of states: the most probable one (Viterbi), or a draw by forward filtering and backward
//! sampling.

use bda_core::simd::LANES;

use super::arithmetic::Arithmetic;
use super::backtrack::{Backtracker, States};
use super::likelihood::LnLikelihood;
use super::pass::{Batch, OutOfRange, Pass, Piece, Task};
use super::plan::Memo;
use super::recursion::{Engine, Recursion};
use super::trellis::Extent;
use super::window::Direction;

/// How far past its end a segment looks, at least and at most, to guess the state that follows it.
const LOOK_AHEAD: (usize, usize) = (16, 256);

impl Engine<'_> {
    /// The most probable path, and its joint log-density with the data.
    pub(crate) fn best_path(&self) -> (LnLikelihood, Vec<u32>) {
        let at_depth =
            |depth| self.chain.trellis(Extent { is_for_path: true, ..self.extent(depth) });
        let mut trellis = at_depth(0);
        let mut truncated = 0.0;
        if !trellis.truncated.is_empty() {
            let mut memo = Memo::default();
            truncated = self.score(false, &mut memo).truncated;
            trellis = at_depth(memo.depth);
        }
        let recursion = self.recursion(trellis, Arithmetic::Max);
        let (mut likelihood, path) =
            self.trace(&recursion, 0, &mut Memo::default()).expect("logs have no range to leave");
        likelihood.truncated = truncated;
        (likelihood, path)
    }

    /// A path drawn from the posterior, and the log-likelihood.
    pub(crate) fn random_path(&self, seed: u64, memo: &mut Memo) -> (LnLikelihood, Vec<u32>) {
        self.exactly(memo, |recursion, memo| {
            if !recursion.needs_smoothing() {
                return self.trace(recursion, seed, memo);
            }
            let (checked, _) = self.smooth_in(recursion, false, memo, 0, &mut |_| ())?;
            Ok((checked, self.trace(recursion, seed, memo)?.1))
        })
    }

    fn trace(
        &self,
        recursion: &Recursion,
        seed: u64,
        memo: &mut Memo,
    ) -> Result<(LnLikelihood, Vec<u32>), OutOfRange> {
        let pass = Pass::new(self, recursion, memo, 0);
        let backtracker = Backtracker::new(recursion, seed);

        let mut path = vec![0; self.data.len()];
        let tracer = |(rows, path): (std::ops::Range<usize>, _)| Tracer {
            backtracker: &backtracker,
            first_row: rows.start,
            path,
            next: None,
            likelihood: LnLikelihood::default(),
        };
        let parts = path.chunks_mut(LANES * pass.plan.segment);
        let mut tasks: Vec<_> = pass.plan.tasks().zip(parts).map(tracer).collect();
        let mut ends = pass.run(&[Direction::Forward], &mut tasks, memo)?;
        // From the last batch back, redo any that guessed wrongly the state after it.
        for index in (1..tasks.len()).rev() {
            let (next, joined) =
                (Some(tasks[index].path[0]), pass.is_joined(tasks[index].first_row));
            if joined && tasks[index - 1].next != next {
                tasks[index - 1].next = next;
                pass.run_task(index - 1, &mut tasks[index - 1], &mut ends[index - 1..index])?;
            }
        }
        let likelihood = tasks.into_iter().map(|task| task.likelihood).sum();
        if recursion.trellis.has_substates() {
            path.iter_mut()
                .for_each(|node| *node = recursion.trellis.state_of(*node as usize) as u32);
        }
        Ok((likelihood, path))
    }
}

/// The path through one batch.
struct Tracer<'a> {
    backtracker: &'a Backtracker<'a>,
    first_row: usize,
    path: &'a mut [u32],
    /// The state taken to follow the batch.
    next: Option<u32>,
    likelihood: LnLikelihood,
}

impl Task for Tracer<'_> {
    fn restart(&mut self) {
        self.likelihood.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let pass = batch.pass;
        let kept = batch.forward(true, |piece| self.likelihood.add(pass, piece));
        self.likelihood.require_in_range(pass, &batch.forward_exit())?;
        let mut next = self.guess_next(batch, kept);
        next[LANES - 1] = *self.next.get_or_insert(next[LANES - 1]);

        // Each round settles at least one more lane, from the last back. One nearly always does.
        loop {
            let mut current = next;
            for piece in batch.workspace.pieces[..kept].iter().rev() {
                let written = piece.chunk.window.first as usize - self.first_row;
                let path = self.path.get_mut(written..).unwrap_or_default();
                current = self.backtracker.trace(piece, current, path);
            }
            let mut settled = true;
            for lane in (1..LANES).filter(|&lane| pass.is_joined(batch.window.start(lane) as usize))
            {
                settled &= std::mem::replace(&mut next[lane - 1], current[lane]) == current[lane];
            }
            if settled {
                return Ok(());
            }
        }
    }
}

impl Tracer<'_> {
    /// Paths traced back from different states soon meet, so any start a little later will do.
    fn guess_next(&self, batch: &mut Batch, kept: usize) -> States {
        let pass @ Pass { recursion, plan, .. } = batch.pass;
        if recursion.trellis.is_independent() {
            return [0; LANES];
        }
        let steps = plan
            .warm_up
            .unwrap_or(usize::MAX)
            .clamp(LOOK_AHEAD.0, LOOK_AHEAD.1)
            .min(plan.segment / 2);
        let steps = steps.min(batch.pass.reach(batch.window, Direction::Backward));
        let windows = batch.window.approach(Direction::Backward, steps).pieces(plan.chunk_steps);
        let (mut carry, count) = (batch.forward_exit(), windows.len());
        let pieces = &mut batch.workspace.pieces;
        pieces.resize_with(pieces.len().max(kept + count), Piece::default);
        let pieces = &mut pieces[kept..kept + count];
        for (piece, window) in pieces.iter_mut().zip(windows) {
            piece.advance(pass, window, Direction::Forward, &mut carry);
        }
        let free = [recursion.nodes() as u32; LANES];
        pieces.iter().rev().fold(free, |next, piece| self.backtracker.trace(piece, next, &mut []))
    }
}
