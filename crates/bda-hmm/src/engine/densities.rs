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
    /// For each step, the lanes whose row is the last of a sequence.
    pub(super) last_rows: &'a [u8],
    /// The lanes in which every row starts afresh.
    pub(super) always_reset: u8,
    /// Each row's state or NaN. Empty if none is known.
    pub(super) labels: &'a [f64],
    /// The columns that the trellis reads, if it has openings.
    pub(super) columns: Option<Rows<'a>>,
}

impl Evidence<'_> {
    /// Each density over the row's largest, with a column for each. The log of that largest
    /// goes to `shifts`. Viterbi's are divided by nothing.
    ///
    /// The probabilities of starting and of ending are folded in, so that a sequence begins and
    /// finishes with a vector of ones.
    pub(super) fn weigh(
        self,
        densities: &dyn Densities,
        recursion: &Recursion,
        shifts: &mut [f64],
    ) -> Scratch {
        let (trellis, len) = (&recursion.trellis, shifts.len());
        let paths = trellis.paths();
        let paths_per_state = paths / trellis.states();
        let mut table = Scratch::new(paths * len);
        densities.write(self.rows, &mut table);
        if !self.labels.is_empty() {
            for (index, column) in table.chunks_exact_mut(len).enumerate() {
                let state = index / paths_per_state;
                for (density, &label) in column.iter_mut().zip(self.labels) {
                    let excluded = !label.is_nan() & (label != state as f64);
                    *density = if excluded { f64::NEG_INFINITY } else { *density };
                }
            }
        }
        let mut rule_out = |state: usize, is_ruled_out: &dyn Fn(usize) -> bool| {
            let columns = state * paths_per_state..(state + 1) * paths_per_state;
            for row in (0..len).filter(|&row| is_ruled_out(row)) {
                columns.clone().for_each(|column| table[column * len + row] = f64::NEG_INFINITY);
            }
        };
        let has_value = |rows: Rows, row: usize| rows.row(row).any(|x| !x.is_nan());
        for &state in &trellis.announced {
            let is_unlabelled =
                |row: usize| self.labels.get(row).is_none_or(|label| label.is_nan());
            rule_out(state, &|row| is_unlabelled(row) && has_value(self.rows, row));
        }
        // A row that is yet to be seen has no columns.
        for (state, columns) in trellis.silent.iter().filter(|_| self.rows.width() > 0) {
            rule_out(*state, &|row| has_value(self.rows.columns(columns.clone()), row));
        }
        if trellis.hazards().is_none() && !trellis.nodes_are_paths() {
            let mut by_node = Scratch::new(trellis.nodes() * len);
            for (column, substate) in by_node.chunks_exact_mut(len).zip(&trellis.substates) {
                column.copy_from_slice(&table[substate.path * len..][..len]);
            }
            table = by_node;
        }
        let logs = &mut table[..];
        if let Some((openings, columns)) = trellis.openings.as_ref().zip(self.columns) {
            openings.add(trellis, columns, logs);
        }
        let starts = (self.starts, self.always_reset, &recursion.ln_initial[..]);
        for (marks, every, terms) in [starts, (self.last_rows, 0, &recursion.ln_ends[..])] {
            if terms.is_empty() || marks.iter().fold(every, |any, lanes| any | lanes) == 0 {
                continue;
            }
            if len == LANES * marks.len() {
                dispatch!(simd => add_where::<_, f64x8<_>>(simd, marks, every, terms, logs));
            } else {
                add_where::<_, f64>((), marks, every, terms, logs);
            }
        }
        let scaled = recursion.arithmetic == Arithmetic::Scaled;
        if recursion.arithmetic == Arithmetic::Max {
            shifts.fill(0.0);
        } else if len.is_multiple_of(LANES) {
            dispatch!(simd => shift::<_, f64x8<_>>(simd, scaled, logs, shifts));
        } else {
            shift::<_, f64>((), scaled, logs, shifts);
        }
        table
    }
}

/// Adds each term to its column of `logs`, in the lanes that `marks` or `every` name.
#[inline(always)]
fn add_where<S: Copy, V: Lanes<S>>(
    simd: S,
    marks: &[u8],
    every: u8,
    terms: &[f64],
    logs: &mut [f64],
) {
    let logs = V::cells_mut(logs);
    for (step, &lanes) in marks.iter().enumerate() {
        if lanes | every != 0 {
            for (node, &term) in terms.iter().enumerate() {
                let cell = &mut logs[node * marks.len() + step];
                let value = V::read(simd, cell);
                value.replace(lanes | every, value + V::all(simd, term)).write(cell);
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
