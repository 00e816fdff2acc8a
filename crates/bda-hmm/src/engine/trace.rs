//! Following one path back through the forward vectors: the best one, or a random one.

use bda_core::dispatch;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::moves::Direction;
use super::plan::{Memo, Plan};
use super::recursion::{Engine, Recursion};
use super::seams::{Batch, OutOfRange, Pass, Task};
use super::tally::Tally;

/// How far past its end a segment looks, at least and at most, to guess the state that follows it.
const LOOK_AHEAD: (usize, usize) = (16, 256);

/// A state in each lane.
type States = [u32; LANES];

impl Engine<'_> {
    /// The most probable path, and its joint log-density with the data.
    pub(crate) fn best_path(&self) -> (Tally, Vec<u32>) {
        let recursion = Recursion::new(self.chain, Arithmetic::Max);
        self.trace(&recursion, 0, &mut Memo::default()).expect("logs have no range to leave")
    }

    /// A path drawn from the posterior, and the log-likelihood.
    pub(crate) fn random_path(&self, seed: u64, memo: &mut Memo) -> (Tally, Vec<u32>) {
        self.in_range(memo, |recursion, memo| {
            if recursion.leak > 0.0 {
                self.smooth_in(recursion, false, memo, 0, &mut |_| ())?;
            }
            self.trace(recursion, seed, memo)
        })
    }

    fn trace(
        &self,
        recursion: &Recursion,
        seed: u64,
        memo: &mut Memo,
    ) -> Result<(Tally, Vec<u32>), OutOfRange> {
        let pass = Pass { engine: self, recursion, plan: Plan::new(self, recursion, memo, 0) };
        let states = recursion.states();
        let mut columns: Vec<_> =
            self.chain.transitions().iter().map(|&p| recursion.arithmetic.encode(p)).collect();
        columns.resize(states * (states + 1), recursion.arithmetic.encode(1.0));
        let chooser = Chooser { recursion, columns, seed };

        let mut path = vec![0; self.data.len()];
        let tracer = |(rows, path): (std::ops::Range<usize>, _)| Tracer {
            chooser: &chooser,
            first_row: rows.start,
            path,
            next: None,
            tally: Tally::default(),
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
        let tally = tasks.into_iter().map(|task| task.tally).fold(Tally::default(), Tally::merge);
        Ok((tally, path))
    }
}

/// The path through one batch.
struct Tracer<'a> {
    chooser: &'a Chooser<'a>,
    first_row: usize,
    path: &'a mut [u32],
    /// The state taken to follow the batch.
    next: Option<u32>,
    tally: Tally,
}

impl Task for Tracer<'_> {
    fn restart(&mut self) {
        self.tally.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let pass = batch.pass;
        let kept = batch.forward(true, |chunk| self.tally.add(pass, chunk));
        self.tally.require_in_range(pass, &batch.forward_exit())?;
        let mut next = self.guess_next(batch, kept);
        next[LANES - 1] = *self.next.get_or_insert(next[LANES - 1]);

        // Each round settles at least one more lane, from the last back. One nearly always does.
        let mut states = Vec::new();
        loop {
            let mut current = next;
            for chunk in batch.workspace.chunks[..kept].iter().rev() {
                current = self.chooser.trace(chunk, current, &mut states);
                chunk.window.scatter(states.as_flattened(), self.first_row, self.path);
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
        let Pass { engine, recursion, plan } = batch.pass;
        if engine.chain.is_independent() {
            return [0; LANES];
        }
        let steps = plan
            .warm_up
            .unwrap_or(usize::MAX)
            .clamp(LOOK_AHEAD.0, LOOK_AHEAD.1)
            .min(plan.segment / 2);
        let pieces = batch.window.approach(Direction::Backward, steps).pieces(plan.chunk_steps);
        let (mut carry, count) = (batch.forward_exit(), pieces.len());
        let chunks = &mut batch.workspace.chunks;
        chunks.resize_with(chunks.len().max(kept + count), Chunk::default);
        let chunks = &mut chunks[kept..kept + count];
        for (chunk, piece) in chunks.iter_mut().zip(pieces) {
            chunk.load(engine, recursion, piece);
            chunk.sweep(recursion, Direction::Forward, &mut carry, None);
        }
        let (free, mut states) = ([recursion.states() as u32; LANES], Vec::new());
        chunks.iter().rev().fold(free, |next, chunk| self.chooser.trace(chunk, next, &mut states))
    }
}

/// Picks each row's state, given the next row's.
struct Chooser<'a> {
    recursion: &'a Recursion<'a>,
    /// The weights of the moves into each state, and then ones, for a row that nothing follows.
    columns: Vec<f64>,
    seed: u64,
}

impl Chooser<'_> {
    /// Fills `out` with the chunk's states, and returns those of its first step.
    fn trace(&self, chunk: &Chunk, next: States, out: &mut Vec<States>) -> States {
        out.resize(chunk.window.steps, next);
        match self.recursion.arithmetic {
            Arithmetic::Max => {
                dispatch!(simd => self.steps::<_, Max, false>(simd, chunk, next, out))
            }
            Arithmetic::Scaled => {
                dispatch!(simd => self.steps::<_, Scaled, true>(simd, chunk, next, out))
            }
            Arithmetic::Log => {
                dispatch!(simd => self.steps::<_, Log, true>(simd, chunk, next, out))
            }
        }
        out[0]
    }

    #[inline(always)]
    fn steps<S: Simd, A: Semiring, const RANDOM: bool>(
        &self,
        simd: S,
        chunk: &Chunk,
        mut next: States,
        out: &mut [States],
    ) {
        let (states, slots) = (self.recursion.states(), out.len() + 1);
        let every = if self.recursion.chain.is_independent() { u8::MAX } else { 0 };
        let (forward, zero) = (chunk.forward.vectors.as_chunks().0, f64x8::splat(simd, 0.0));
        let mut terms = vec![zero; if RANDOM { states } else { 0 }];
        let mut varying = vec![0.0; if chunk.varying.is_empty() { 0 } else { LANES * states }];
        for (step, chosen) in out.iter_mut().enumerate().rev() {
            let ends = chunk.ends[step] | every;
            if ends != 0 {
                (0..LANES)
                    .filter(|lane| ends >> lane & 1 == 1)
                    .for_each(|lane| next[lane] = states as u32);
            }
            if !varying.is_empty() {
                self.copy_varying(chunk, step + 1, next, &mut varying);
            }
            let mut columns = [&self.columns[..states]; LANES];
            for (lane, column) in columns.iter_mut().enumerate() {
                *column = match varying.is_empty() {
                    true => &self.columns[next[lane] as usize * states..][..states],
                    false => &varying[lane * states..][..states],
                };
            }

            let (mut best, mut choice, mut index) = (zero + A::ZERO, zero, zero);
            for state in 0..states {
                let weights = f64x8::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| columns[lane][state],
                );
                let term = A::times(f64x8::read(simd, &forward[state * slots + step + 1]), weights);
                if RANDOM {
                    terms[state] = term;
                } else {
                    choice = term.simd_gt(best).select(index, choice);
                    index += 1.0;
                }
                best = term.max(best);
            }
            if RANDOM {
                let row = |lane| chunk.window.start(lane) as u64 + step as u64;
                let uniform = f64x8::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| self.uniform(row(lane)),
                );
                choice = draw::<S, A>(&mut terms, best, uniform);
            }
            // Adding 2⁵² leaves a small whole number in the low bits.
            for (state, bits) in
                next.iter_mut().zip((choice + (1u64 << 52) as f64).to_bits().to_array())
            {
                *state = bits as u32;
            }
            *chosen = next;
        }
    }

    /// For each lane, the weights of the moves into its `next` state at `step`.
    fn copy_varying(&self, chunk: &Chunk, step: usize, next: States, out: &mut [f64]) {
        let (states, slots) = (self.recursion.states(), chunk.window.steps + 1);
        for (lane, column) in out.chunks_exact_mut(states).enumerate() {
            let to = next[lane] as usize;
            for (from, weight) in column.iter_mut().enumerate() {
                let place = ((from * states + to) * slots + step) * LANES + lane;
                *weight =
                    if to < states { chunk.varying[place] } else { self.columns[states * states] };
            }
        }
    }

    /// A number in (0, 1] that belongs to the row, however the rows are cut: SplitMix64's output.
    #[inline(always)]
    fn uniform(&self, row: u64) -> f64 {
        let mut bits = self.seed.wrapping_add(row.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits ^ bits >> 31) >> 11) as i64 + 1) as f64 / (1u64 << 53) as f64
    }
}

/// The first state at which the running sum of `terms` reaches `uniform` of their total.
#[inline(always)]
fn draw<S: Simd, A: Semiring>(
    terms: &mut [f64x8<S>],
    largest: f64x8<S>,
    uniform: f64x8<S>,
) -> f64x8<S> {
    let zero = f64x8::splat(uniform.simd, 0.0);
    let mut sum = zero;
    for term in terms.iter_mut() {
        sum += if A::IN_LOGS { A::decode(*term - largest) } else { *term };
        *term = sum;
    }
    let (target, mut passed) = (uniform * sum, zero);
    for running in terms {
        passed += running.simd_lt(target).select(zero + 1.0, zero);
    }
    passed
}
