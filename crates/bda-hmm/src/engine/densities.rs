//! From rows to the table of densities that a sweep reads.

use bda_core::simd::{LANES, Scratch, f64x8};
use bda_core::{Rows, dispatch};

use super::arithmetic::Arithmetic;
use super::lane::Lanes;
use super::recursion::{Densities, Recursion};

/// Some rows in lane order, and what is known of their states.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub(super) rows: Rows<'a>,
    /// For each step, the lanes whose row starts a sequence.
    pub(super) starts: &'a [u8],
    /// The lanes in which every row starts afresh.
    pub(super) always_reset: u8,
    /// Each row's state or NaN. Empty if none is known.
    pub(super) labels: &'a [f64],
}

impl Evidence<'_> {
    /// Each state's density over the row's largest, with a column per state. The log of that largest
    /// goes to `shifts`. Viterbi's are divided by nothing.
    ///
    /// The initial distribution is folded in, so that a sequence starts from a vector of ones.
    pub(super) fn weigh(
        self,
        densities: &dyn Densities,
        recursion: &Recursion,
        shifts: &mut [f64],
    ) -> Scratch {
        let mut table = Scratch::new(recursion.states() * shifts.len());
        let logs = &mut table[..];
        densities.write(self.rows, logs);
        if self.starts.iter().fold(self.always_reset, |any, lanes| any | lanes) != 0 {
            let ln_initial = &recursion.ln_initial[..];
            if shifts.len() == LANES * self.starts.len() {
                dispatch!(simd => self.add_starts::<_, f64x8<_>>(simd, ln_initial, logs));
            } else {
                self.add_starts::<_, f64>((), ln_initial, logs);
            }
        }
        if !self.labels.is_empty() {
            for (state, column) in logs.chunks_exact_mut(shifts.len()).enumerate() {
                for (density, &label) in column.iter_mut().zip(self.labels) {
                    let excluded = !label.is_nan() & (label != state as f64);
                    *density = if excluded { f64::NEG_INFINITY } else { *density };
                }
            }
        }
        let scaled = recursion.arithmetic == Arithmetic::Scaled;
        if recursion.arithmetic == Arithmetic::Max {
            shifts.fill(0.0);
        } else if shifts.len().is_multiple_of(LANES) {
            dispatch!(simd => shift::<_, f64x8<_>>(simd, scaled, logs, shifts));
        } else {
            shift::<_, f64>((), scaled, logs, shifts);
        }
        table
    }

    /// Adds the initial log-probabilities wherever a row starts afresh.
    #[inline(always)]
    fn add_starts<S: Copy, V: Lanes<S>>(self, simd: S, ln_initial: &[f64], logs: &mut [f64]) {
        let (logs, steps) = (V::cells_mut(logs), self.starts.len());
        for (step, &lanes) in self.starts.iter().enumerate() {
            let lanes = lanes | self.always_reset;
            if lanes != 0 {
                for (state, &ln_initial) in ln_initial.iter().enumerate() {
                    let cell = &mut logs[state * steps + step];
                    let value = V::read(simd, cell);
                    value.replace(lanes, value + V::all(simd, ln_initial)).write(cell);
                }
            }
        }
    }
}

/// Takes each row's largest log-density out of `table` and into `shifts`. A NaN spoils the shift.
#[inline(always)]
fn shift<S: Copy, V: Lanes<S>>(simd: S, then_exp: bool, table: &mut [f64], shifts: &mut [f64]) {
    let (table, shifts) = (V::cells_mut(table), V::cells_mut(shifts));
    let (len, lowest) = (shifts.len(), V::all(simd, f64::MIN));
    for (row, shift) in shifts.iter_mut().enumerate() {
        let mut sum = V::read(simd, &table[row]);
        let (mut largest, mut place) = (lowest.larger(sum), row + len);
        while let Some(cell) = table.get(place) {
            let value = V::read(simd, cell);
            (largest, sum) = (largest.larger(value), sum + value);
            place += len;
        }
        largest.nan_with(sum).write(shift);
    }
    for column in table.chunks_exact_mut(len) {
        for (cell, shift) in column.iter_mut().zip(shifts.iter()) {
            let shifted = V::read(simd, cell) - V::read(simd, shift);
            if then_exp { shifted.exp_nonpositive() } else { shifted }.write(cell);
        }
    }
}
