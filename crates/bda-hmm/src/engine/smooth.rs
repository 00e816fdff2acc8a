//! Forward-backward: the posterior of each row's state, handed over a chunk at a time.

use std::ops::Range;

use bda_core::simd::LANES;

use super::backward::Request;
use super::chunk::Chunk;
use super::likelihood::LnLikelihood;
use super::pass::{Batch, OutOfRange, Pass, Piece, Task};
use super::plan::Memo;
use super::recursion::{Engine, Recursion};
use super::smoothed::Smoothed;
use super::window::Direction;

/// Gathers what it wants of the posterior over one task's rows.
pub(crate) trait Collector: Send {
    /// Whether it asks about moves as well as states.
    const MOVES: bool;
    /// Whether posteriors come multiplied by their sequence's weight.
    const WEIGHTED: bool;

    /// Drops what it has gathered, since the rows are about to be redone.
    fn restart(&mut self);
    fn collect(&mut self, chunk: &Smoothed);
}

impl Collector for () {
    const MOVES: bool = false;
    const WEIGHTED: bool = false;

    fn restart(&mut self) {}
    fn collect(&mut self, _: &Smoothed) {}
}

impl Engine<'_> {
    /// Smooths the data into collectors of about `bytes` each, made in order for ranges of rows.
    pub(crate) fn smooth<C: Collector>(
        &self,
        memo: &mut Memo,
        bytes: usize,
        mut collector: impl FnMut(Range<usize>) -> C,
    ) -> (LnLikelihood, Vec<C>) {
        self.exactly(memo, |recursion, memo| {
            self.smooth_in(recursion, false, memo, bytes, &mut collector)
        })
    }

    pub(super) fn smooth_in<C: Collector>(
        &self,
        recursion: &Recursion,
        by_sequence: bool,
        memo: &mut Memo,
        bytes: usize,
        collector: &mut dyn FnMut(Range<usize>) -> C,
    ) -> Result<(LnLikelihood, Vec<C>), OutOfRange> {
        let pass = Pass::new(self, recursion, memo, bytes);
        let task = |rows| Smoother {
            likelihood: LnLikelihood::new(by_sequence),
            collector: collector(rows),
        };
        let mut tasks: Vec<_> = pass.plan.tasks().map(task).collect();
        pass.run(&[Direction::Forward, Direction::Backward], &mut tasks, memo)?;
        let (likelihoods, collectors): (Vec<_>, _) =
            tasks.into_iter().map(|task| (task.likelihood, task.collector)).unzip();
        Ok((likelihoods.into_iter().sum(), collectors))
    }
}

struct Smoother<C> {
    likelihood: LnLikelihood,
    collector: C,
}

impl<C: Collector> Task for Smoother<C> {
    fn restart(&mut self) {
        self.likelihood.restart();
        self.collector.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let wants = Wants { moves: C::MOVES, weighted: C::WEIGHTED };
        smooth_batch(batch, wants, &mut self.likelihood, &mut |chunk| self.collector.collect(chunk))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wants {
    pub(super) moves: bool,
    pub(super) weighted: bool,
}

pub(super) fn smooth_batch(
    batch: &mut Batch,
    wants: Wants,
    likelihood: &mut LnLikelihood,
    collect: &mut dyn FnMut(&Smoothed),
) -> Result<(), OutOfRange> {
    let pass @ Pass { recursion, .. } = batch.pass;
    let kept = batch.forward(true, |piece| likelihood.add(pass, piece));
    likelihood.require_in_range(pass, &batch.forward_exit())?;
    let (mut carry, mut weights) = (batch.enter(Direction::Backward), Vec::new());
    let backward = &mut batch.workspace.backward;
    for Piece { chunk, forward } in batch.workspace.pieces[..kept].iter().rev() {
        fill_weights(pass, chunk, wants.weighted, &mut weights);
        let request = Request { recursion, chunk, forward, weights: &weights, moves: wants.moves };
        if !backward.smooth(request, &mut carry) {
            return Err(OutOfRange);
        }
        let smoothed = Smoothed::new(recursion, chunk, backward, wants.moves);
        likelihood.truncated +=
            recursion.trellis.truncated.iter().map(|&node| smoothed.rows_in(node)).sum::<f64>();
        collect(&smoothed);
    }
    batch.leave(Direction::Backward, carry);
    Ok(())
}

/// The weight of each place in the chunk, which is 0 outside the data.
fn fill_weights(pass: Pass, chunk: &Chunk, weighted: bool, weights: &mut Vec<[f64; LANES]>) {
    let (data, mut sequences) = (pass.engine.data, chunk.sequences);
    let weight = |sequence| match sequence < data.count() {
        true if weighted => data.weight(sequence),
        inside => inside.into(),
    };
    let mut current = sequences.map(weight);
    weights.clear();
    if !(weighted && data.is_weighted()) && chunk.window.is_within(data.len()) {
        return weights.resize(chunk.ends.len(), current);
    }
    for &ends in &chunk.ends {
        weights.push(current);
        let mut ended = ends;
        while ended != 0 {
            let lane = ended.trailing_zeros() as usize % LANES;
            sequences[lane] += 1;
            current[lane] = weight(sequences[lane]);
            ended &= ended - 1;
        }
    }
}
