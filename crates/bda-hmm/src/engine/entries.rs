//! The true vector at each seam, for a chain that forgets too slowly for guessing.

use bda_core::dispatch;
use bda_core::simd::{LANES, prelude::*};
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::batch::Workspace;
use super::moves::Direction;
use super::pass::{Pass, Piece};
use super::plan::FEW_STATES;
use super::window::Window;

/// The steps in a chunk of a single lane.
const IN_ORDER_STEPS: usize = 264;

impl Pass<'_> {
    /// The vector with which a sweep in `direction` enters each batch.
    pub(super) fn true_entries(self, direction: Direction) -> Vec<Vec<f64>> {
        let (states, segment) = (self.recursion.states(), self.plan.segment);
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
            let (left, entered) = direction.sides(seam);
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
        Piece { chunk, swept }: &mut Piece,
    ) -> Self {
        let Pass { engine, recursion, plan } = pass;
        let (states, arithmetic) = (recursion.states(), recursion.arithmetic);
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
                swept.sweep(recursion, chunk, &densities, direction, vector);
                let gained =
                    dispatch!(simd => swept.ln_scale(simd, arithmetic, 0..window.steps).to_array());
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
