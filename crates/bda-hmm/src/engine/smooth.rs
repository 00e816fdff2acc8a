//! Forward-backward: the posterior of each row's state, handed over a chunk at a time.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Log, NEGLIGIBLE, Scaled, Semiring, TOLERATED_LEAK};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::moves::Direction;
use super::plan::{Memo, Plan};
use super::recursion::{Engine, Recursion};
use super::seams::{Batch, OutOfRange, Pass, Task};
use super::smoothed::Smoothed;
use super::tally::Tally;
use crate::Posteriors;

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
    ) -> (Tally, Vec<C>) {
        self.in_range(memo, |recursion, memo| {
            self.smooth_in(recursion, false, memo, bytes, &mut collector)
        })
    }

    /// A table with a row per row of the data: γ, or with `PAIRS` the ξ of the move into the row.
    pub(crate) fn posterior_table<const PAIRS: bool>(&self) -> (Tally, Posteriors) {
        let (rows, states) = (self.data.len(), self.chain.states());
        let width = if PAIRS { states * states } else { states };
        let mut table = Posteriors::zeros(rows, width);
        let tally = self.in_range(&mut Memo::default(), |recursion, memo| {
            let mut rest: Vec<_> = table.values_mut().chunks_exact_mut(rows.max(1)).collect();
            let mut part = |rows: Range<usize>| TablePart::<PAIRS> {
                first_row: rows.start,
                columns: rest
                    .iter_mut()
                    .filter_map(|column| column.split_off_mut(..rows.len()))
                    .collect(),
            };
            Ok(self.smooth_in(recursion, false, memo, width * size_of::<&[f64]>(), &mut part)?.0)
        });
        (tally, table)
    }

    pub(super) fn smooth_in<C: Collector>(
        &self,
        recursion: &Recursion,
        by_sequence: bool,
        memo: &mut Memo,
        bytes: usize,
        collector: &mut dyn FnMut(Range<usize>) -> C,
    ) -> Result<(Tally, Vec<C>), OutOfRange> {
        let pass = Pass { engine: self, recursion, plan: Plan::new(self, recursion, memo, bytes) };
        let task = |rows| Smoother { tally: Tally::new(by_sequence), collector: collector(rows) };
        let mut tasks: Vec<_> = pass.plan.tasks().map(task).collect();
        pass.run(&[Direction::Forward, Direction::Backward], &mut tasks, memo)?;
        let (tallies, collectors): (Vec<_>, _) =
            tasks.into_iter().map(|task| (task.tally, task.collector)).unzip();
        Ok((tallies.into_iter().fold(Tally::default(), Tally::merge), collectors))
    }
}

/// One task's rows of a posterior table.
struct TablePart<'a, const PAIRS: bool> {
    first_row: usize,
    columns: Vec<&'a mut [f64]>,
}

impl<const PAIRS: bool> Collector for TablePart<'_, PAIRS> {
    const MOVES: bool = PAIRS;
    const WEIGHTED: bool = false;

    fn restart(&mut self) {}

    fn collect(&mut self, chunk: &Smoothed) {
        let (states, window) = (chunk.states(), chunk.chunk.window);
        let mut pair = vec![0.0; if PAIRS { window.len() } else { 0 }];
        for (index, column) in self.columns.iter_mut().enumerate() {
            if PAIRS {
                chunk.fill_move(index / states.width(), index % states.width(), &mut pair);
            }
            window.scatter(
                if PAIRS { &pair } else { states.column(index) },
                self.first_row,
                column,
            );
        }
    }
}

struct Smoother<C> {
    tally: Tally,
    collector: C,
}

impl<C: Collector> Task for Smoother<C> {
    fn restart(&mut self) {
        self.tally.restart();
        self.collector.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let wants = Wants { moves: C::MOVES, weighted: C::WEIGHTED };
        smooth_batch(batch, wants, &mut self.tally, &mut |chunk| self.collector.collect(chunk))
    }
}

#[derive(Clone, Copy)]
struct Wants {
    moves: bool,
    weighted: bool,
}

fn smooth_batch(
    batch: &mut Batch,
    wants: Wants,
    tally: &mut Tally,
    collect: &mut dyn FnMut(&Smoothed),
) -> Result<(), OutOfRange> {
    let pass @ Pass { recursion, .. } = batch.pass;
    let chunks = batch.forward(true, |chunk| tally.add(pass, chunk));
    tally.require_in_range(pass, &batch.forward_exit())?;
    let (mut carry, mut weights) = (batch.enter(Direction::Backward), Vec::new());
    let backward = &mut batch.workspace.backward;
    for chunk in batch.workspace.chunks[..chunks].iter_mut().rev() {
        chunk.fetch();
        chunk.sweep(recursion, Direction::Backward, &mut carry, Some(backward));
        fill_weights(pass, chunk, wants.weighted, &mut weights);
        let (table, weights) = (&mut *backward.vectors, weights.as_slice());
        let in_range = match recursion.arithmetic {
            Arithmetic::Scaled => {
                dispatch!(simd => combine::<_, Scaled>(simd, recursion, wants, chunk, weights, table))
            }
            _ => {
                dispatch!(simd => combine::<_, Log>(simd, recursion, wants, chunk, weights, table))
            }
        };
        if !in_range {
            return Err(OutOfRange);
        }
        collect(&Smoothed { recursion, chunk, posteriors: &backward.vectors });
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

/// Turns β into γ in place and, if moves are wanted, the densities into the factor that makes
/// ξ(i, j) = α(i) A(i, j) factor(j). Returns whether the leak was negligible.
#[inline(always)]
fn combine<S: Simd, A: Semiring>(
    simd: S,
    recursion: &Recursion,
    wants: Wants,
    chunk: &mut Chunk,
    weights: &[[f64; LANES]],
    backward: &mut [f64],
) -> bool {
    let (states, steps, leaks) = (recursion.states(), weights.len(), recursion.leak > 0.0);
    let (forward, totals) =
        (chunk.forward.vectors.as_chunks().0, chunk.forward.totals.as_chunks().0);
    let (backward, densities) = (backward.as_chunks_mut().0, chunk.densities.as_chunks_mut().0);
    let zero = f64x8::splat(simd, 0.0);
    // Subnormal weights would slow every statistic, and what may be leak must come out as 0.
    let least = if leaks { NEGLIGIBLE } else { 1e-290 };
    let mut sound = zero.simd_eq(0.0);
    for (step, weight) in weights.iter().enumerate() {
        let slot = |state: usize| state * (steps + 1) + step + 1;
        let evidence = A::sum(
            simd,
            states,
            #[inline(always)]
            |state| {
                A::times(
                    f64x8::read(simd, &forward[slot(state)]),
                    f64x8::read(simd, &backward[slot(state)]),
                )
            },
        );
        let (inverse, weight) = (A::inverse(simd, evidence), f64x8::read(simd, weight));
        let mut to_move = zero;
        if wants.moves {
            let before =
                A::times(A::inverse(simd, f64x8::read(simd, &totals[step])), A::encode(weight));
            to_move = before.replace(chunk.starts[step], zero + A::ZERO);
        }
        let mut entering = zero;
        for state in 0..states {
            let after = A::times(f64x8::read(simd, &backward[slot(state)]), inverse);
            let posterior = A::decode(A::times(f64x8::read(simd, &forward[slot(state)]), after));
            posterior
                .simd_ge(least)
                .select(posterior * weight, zero)
                .write(&mut backward[slot(state)]);
            if wants.moves || leaks {
                let cell = &mut densities[state * steps + step];
                let onward = A::times(f64x8::read(simd, cell), after);
                entering += onward;
                A::times(onward, to_move).write(cell);
            }
        }
        if leaks {
            sound &= (entering * recursion.leak).simd_le(TOLERATED_LEAK);
        }
    }
    sound.all_true()
}
