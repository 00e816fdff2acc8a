//! Running a pass until all its segments join up, by guessing the vector at each seam or finding it.

use bda_core::dispatch;
use bda_core::simd::{LANES, prelude::*};
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::pass::{Boundary, OutOfRange, Pass, Piece, Task, Workspace};
use super::plan::{FEW_STATES, Memo};
use super::product::SHARED_FROM;
use super::window::{Direction, Window};

/// Wrong guesses are replaced by their neighbours' results this often, before guessing is given up.
const REPAIRS: usize = 3;
/// The steps in a chunk of a single lane.
const IN_ORDER_STEPS: usize = 264;

impl Pass<'_> {
    /// Runs the tasks, again where need be, until the seams of the sweeps in `directions` hold.
    /// Returns the true ends of each batch.
    pub(super) fn run(
        self,
        directions: &[Direction],
        tasks: &mut [impl Task],
        memo: &mut Memo,
    ) -> Result<Vec<[Boundary; 2]>, OutOfRange> {
        let mut ends = vec![<[Boundary; 2]>::default(); self.plan.batches];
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
                <[_; 2]>::from(rayon::join(|| self.true_entries(one), || self.true_entries(other)))
                    .into()
            }
            _ => directions.iter().map(|&way| self.true_entries(way)).collect(),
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
        ends: &mut [[Boundary; 2]],
    ) -> Result<(), OutOfRange> {
        if let [task] = tasks {
            // Threads can share a product only from within their pool.
            return match self.recursion.nodes() {
                SHARED_FROM.. => rayon::scope(|_| self.run_task(0, task, ends)),
                _ => self.run_task(0, task, ends),
            };
        }
        (tasks.par_iter_mut().zip(ends.par_chunks_mut(self.plan.batches_per_task)).enumerate())
            .with_max_len(1)
            .filter(|(index, _)| due[*index])
            .try_for_each(|(index, (task, ends))| self.run_task(index, task, ends))
    }

    /// Replaces each entry that disagrees with its neighbour's exit, and marks its task as due.
    fn correct(self, direction: Direction, ends: &mut [[Boundary; 2]], due: &mut [bool]) {
        let (way, arithmetic) = (direction as usize, self.recursion.arithmetic);
        let mut exit = Vec::new();
        for seam in (1..ends.len() * LANES).filter(|seam| self.is_joined(seam * self.plan.segment))
        {
            let (left, entered) = direction.orient(seam - 1, seam);
            exit.clear();
            exit.extend(ends[left / LANES][way].exit[left % LANES..].iter().step_by(LANES));
            let entry = &mut ends[entered / LANES][way].entry[entered % LANES..];
            if !entry.iter().step_by(LANES).zip(&exit).all(|(&a, &b)| arithmetic.agree(a, b)) {
                entry.iter_mut().step_by(LANES).zip(&exit).for_each(|(entry, exit)| *entry = *exit);
                due[entered / LANES / self.plan.batches_per_task] = true;
            }
        }
    }

    /// The vector with which a sweep in `direction` enters each batch, for a chain that forgets too
    /// slowly for guessing.
    fn true_entries(self, direction: Direction) -> Vec<Vec<f64>> {
        let (states, segment) = (self.recursion.nodes(), self.plan.segment);
        let batches = 0..if states <= FEW_STATES { self.plan.batches } else { 0 };
        let transfer = |batch| {
            Workspace::borrow(|room| {
                Transfer::through(self, self.plan.window(batch), direction, &mut room.margin)
            })
        };
        let transfers: Vec<_> = batches.into_par_iter().map(transfer).collect();

        let mut carry = vec![self.recursion.arithmetic.encode(1.0); states];
        let mut entries = vec![carry.repeat(LANES); self.plan.batches];
        let (seams, mut piece) = (self.engine.data.len().div_ceil(segment), Piece::default());
        for index in 1..seams {
            let seam = if direction == Direction::Forward { index } else { seams - index };
            let (left, entered) = direction.orient(seam - 1, seam);
            if let Some(transfer) = transfers.get(left / LANES) {
                transfer.apply(self.recursion.arithmetic, left % LANES, &mut carry);
            } else {
                let first = (left * segment) as isize;
                let window = Window { first, spacing: 0, lanes: 1, steps: segment };
                self.carry_through(window, IN_ORDER_STEPS, direction, &mut carry, &mut piece);
            }
            let entry = entries[entered / LANES][entered % LANES..].iter_mut().step_by(LANES);
            entry.zip(&carry).for_each(|(entry, value)| *entry = *value);
        }
        entries
    }
}

/// What a batch's segments make of each state that they might be entered in. A sweep is linear, so
/// that says what they make of any vector.
struct Transfer {
    /// For each such state, the normalised vector at the far end, and the log of its scale.
    exits: Vec<(Vec<f64>, [f64; LANES])>,
    /// The lanes that meet a new sequence, after which the entry no longer matters.
    reset: u8,
}

impl Transfer {
    fn through(
        pass: Pass,
        window: Window,
        direction: Direction,
        Piece { chunk, forward }: &mut Piece,
    ) -> Self {
        let Pass { engine, recursion, plan } = pass;
        let (states, arithmetic) = (recursion.nodes(), recursion.arithmetic);
        let only = |state| {
            let mut vector = vec![arithmetic.encode(0.0); states * LANES];
            vector[state * LANES..][..LANES].fill(arithmetic.encode(1.0));
            (vector, [0.0; LANES])
        };
        let (mut exits, mut reset): (Vec<_>, _) = ((0..states).map(only).collect(), 0);

        for window in window.pieces_toward(direction, plan.chunk_steps) {
            let densities = chunk.load(engine, recursion, window);
            reset = chunk.resets(direction).iter().fold(reset, |any, lanes| any | lanes);
            for (vector, ln_scales) in &mut exits {
                forward.sweep(recursion, chunk, &densities, direction, vector);
                let gained = dispatch!(simd => forward.ln_scale(simd, arithmetic, 0..window.steps).to_array());
                ln_scales.iter_mut().zip(gained).for_each(|(sum, gained)| *sum += gained);
            }
        }
        Self { exits, reset }
    }

    /// Carries `vector` through the segment in `lane`.
    fn apply(&self, arithmetic: Arithmetic, lane: usize, vector: &mut [f64]) {
        match arithmetic {
            _ if self.reset & 1 << lane != 0 => {
                let exit = self.exits[0].0[lane..].iter().step_by(LANES);
                vector.iter_mut().zip(exit).for_each(|(value, exit)| *value = *exit);
            }
            Arithmetic::Scaled => self.blend::<Scaled>(lane, vector),
            Arithmetic::Log => self.blend::<Log>(lane, vector),
            Arithmetic::Max => self.blend::<Max>(lane, vector),
        }
    }

    fn blend<A: Semiring>(&self, lane: usize, vector: &mut [f64]) {
        let mut shares = [f64::NEG_INFINITY; FEW_STATES];
        for ((share, &value), (_, ln_scales)) in shares.iter_mut().zip(&*vector).zip(&self.exits) {
            *share = if A::IN_LOGS { value } else { value.ln() } + ln_scales[lane];
        }
        let top = shares.into_iter().fold(f64::MIN, f64::max);
        let shares = shares.map(|share| if A::IN_LOGS { share - top } else { (share - top).exp() });
        for (to, value) in vector.iter_mut().enumerate() {
            let term = |from: usize| A::times(shares[from], self.exits[from].0[to * LANES + lane]);
            *value = A::sum((), self.exits.len(), term);
        }
        A::normalise::<(), f64>((), vector);
    }
}
