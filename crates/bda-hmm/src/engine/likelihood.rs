//! The log-likelihood, Σ ln cₙ, from the scales of the forward recursion.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::ensure;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Scaled, Semiring};
use super::pass::{Batch, OutOfRange, Pass, Piece, Task};
use super::plan::Memo;
use super::recursion::Engine;
use super::window::Direction;
use crate::{Error, Result};

impl Engine<'_> {
    /// The log-likelihood, and each sequence's if `by_sequence`.
    pub(crate) fn score(&self, by_sequence: bool, memo: &mut Memo) -> LnLikelihood {
        let (likelihood, ()) = self.exactly(memo, |recursion, memo| {
            if recursion.needs_smoothing() {
                return Ok((self.smooth_in(recursion, by_sequence, memo, 0, &mut |_| ())?.0, ()));
            }
            let pass = Pass::new(self, recursion, memo, 0);
            let mut tasks: Vec<_> =
                pass.plan.tasks().map(|_| LnLikelihood::new(by_sequence)).collect();
            pass.run(&[Direction::Forward], &mut tasks, memo)?;
            Ok((tasks.into_iter().sum(), ()))
        });
        likelihood
    }
}

/// The log-likelihood of some rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct LnLikelihood {
    /// The sum over sequences, by their weights.
    pub(crate) total: f64,
    /// If wanted, each sequence's own, in pieces.
    pub(super) pieces: Option<Vec<(usize, f64)>>,
    /// The first row whose term is not finite, and that term.
    fault: Option<(usize, f64)>,
    /// The expected number of rows in the nodes at which the trellis is cut short.
    pub(super) truncated: f64,
}

impl LnLikelihood {
    pub(super) fn new(by_sequence: bool) -> Self {
        Self { pieces: by_sequence.then(Vec::new), ..Self::default() }
    }

    pub(super) fn restart(&mut self) {
        *self = Self::new(self.pieces.is_some());
    }

    pub(super) fn add(&mut self, pass: Pass, piece: &Piece) {
        dispatch!(simd => self.add_steps(simd, pass, piece));
        if !self.total.is_finite() && pass.recursion.arithmetic != Arithmetic::Scaled {
            self.find_fault(pass, piece);
        }
    }

    #[inline(always)]
    fn add_steps<S: Simd>(&mut self, simd: S, pass: Pass, piece: &Piece) {
        let (data, chunk, steps) = (pass.engine.data, &piece.chunk, piece.chunk.window.steps);
        // Sequences need telling apart only if they are to be listed, weighted or left out.
        if self.pieces.is_none() && !data.is_weighted() && chunk.window.is_within(data.len()) {
            self.total += ln_likelihoods(simd, pass, piece, 0..steps).reduce_sum();
            return;
        }
        let (mut open, mut sequences, mut first) = ([0.0; LANES], chunk.sequences, 0);
        for (step, &ends) in chunk.ends.iter().enumerate() {
            let mut due = if step + 1 == steps { u8::MAX } else { ends };
            if due == 0 {
                continue;
            }
            let run = ln_likelihoods(simd, pass, piece, first..step + 1);
            (open, first) = ((run + f64x8::load_array(simd, open)).to_array(), step + 1);
            while due != 0 {
                let lane = due.trailing_zeros() as usize % LANES;
                let (sequence, own) = (sequences[lane], std::mem::take(&mut open[lane]));
                if sequence < data.count() {
                    let weight = data.weight(sequence);
                    self.total += if weight > 0.0 { weight * own } else { 0.0 };
                    if let Some(pieces) = &mut self.pieces {
                        pieces.push((sequence, own));
                    }
                }
                sequences[lane] += 1;
                due &= due - 1;
            }
        }
    }

    fn find_fault(&mut self, pass: Pass, piece: &Piece) {
        let (data, Piece { chunk, forward }) = (pass.engine.data, piece);
        for (place, (total, shift)) in forward.scales.iter().zip(chunk.shifts.iter()).enumerate() {
            let (row, term) =
                (chunk.window.start(place % LANES) as usize + place / LANES, total + shift);
            let is_first = !term.is_finite() && self.fault.is_none_or(|(first, _)| row < first);
            if is_first && row < data.len() && data.weight(data.sequence_of(row)) > 0.0 {
                self.fault = Some((row, term));
            }
        }
    }

    /// In scaled arithmetic, a row that no state can produce leaves NaN behind it.
    pub(super) fn require_in_range(&self, pass: Pass, exit: &[f64]) -> Result<(), OutOfRange> {
        let pieces = self.pieces.iter().flatten().map(|(_, piece)| piece);
        let mut values = exit.iter().chain(pieces).chain([&self.total]);
        let sound = pass.recursion.arithmetic != Arithmetic::Scaled
            || values.all(|value| value.is_finite());
        if sound { Ok(()) } else { Err(OutOfRange) }
    }

    /// Whether cutting the trellis short may have changed it by 1e-10.
    pub(super) fn needs_more_depth(&self) -> bool {
        self.truncated > 1e-10
    }

    /// The log-likelihood, which may be −∞.
    pub(crate) fn defined(&self) -> Result<f64> {
        ensure!(
            !self.needs_more_depth(),
            "a stay in one state is too long for the model to follow"
        );
        if self.total < f64::INFINITY {
            return Ok(self.total);
        }
        Err(Error::UndefinedDensity { row: self.fault.map_or(0, |(row, _)| row) })
    }

    /// The log-likelihood of data that the model must be able to produce.
    pub(crate) fn possible(&self) -> Result<f64> {
        match self.fault {
            Some((row, f64::NEG_INFINITY)) => Err(Error::Impossible { row }),
            _ => self.defined(),
        }
    }

    /// The log-likelihood of each of `count` sequences, whatever their weights.
    pub(crate) fn by_sequence(&self, count: usize) -> Vec<f64> {
        let mut sums = vec![0.0; count];
        self.pieces.iter().flatten().for_each(|&(sequence, piece)| sums[sequence] += piece);
        sums
    }
}

/// Adds up the parts of consecutive rows, in order.
impl std::iter::Sum for LnLikelihood {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut sum, later| {
            sum.total += later.total;
            sum.truncated += later.truncated;
            sum.fault = sum.fault.or(later.fault);
            if let Some(later) = later.pieces {
                sum.pieces.get_or_insert_default().extend(later);
            }
            sum
        })
    }
}

impl Task for LnLikelihood {
    fn restart(&mut self) {
        LnLikelihood::restart(self);
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let pass = batch.pass;
        batch.forward(false, |piece| self.add(pass, piece));
        self.require_in_range(pass, &batch.forward_exit())
    }
}

/// Each lane's log-likelihood over some steps.
#[inline(always)]
fn ln_likelihoods<S: Simd>(simd: S, pass: Pass, piece: &Piece, steps: Range<usize>) -> f64x8<S> {
    let shifts =
        Scaled::total::<S, f64x8<S>>(simd, &piece.chunk.shifts.as_chunks().0[steps.clone()]);
    shifts + piece.forward.ln_scale(simd, pass.recursion.arithmetic, steps)
}
