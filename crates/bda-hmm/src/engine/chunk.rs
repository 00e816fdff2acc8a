//! A cache-sized piece of a batch: its rows, their densities, and a sweep's results on them.

use bda_core::simd::{Buffer, LANES, f64x8};
use bda_core::{Rows, dispatch};

use super::arithmetic::Arithmetic;

use super::lane::Lanes;
use super::moves::Direction;
use super::recursion::{Densities, Engine, Recursion};
use super::sweep::{Outputs, Sweep};
use super::window::Window;
use crate::Sequences;

/// Every table is in lane order: step by step, and within a step lane by lane.
#[derive(Debug, Clone, Default)]
pub(super) struct Chunk {
    pub(super) window: Window,
    /// The emissions' columns.
    pub(super) values: Buffer,
    /// The transitions' predictors, with one step more than the window has.
    pub(super) predictors: Buffer,
    labels: Buffer,
    /// For each step, the lanes whose row starts a sequence. A place outside the data both starts
    /// and ends one.
    pub(super) starts: Vec<u8>,
    pub(super) ends: Vec<u8>,
    /// The sequence of each lane's first row.
    pub(super) sequences: [usize; LANES],
    /// The sequence of the row after each lane's last, which spares the next chunk a search.
    pub(super) following: [usize; LANES],
    /// Each state's density over the row's largest, with the initial distribution and any known
    /// state folded in, so that a sequence starts from a vector of ones.
    pub(super) densities: Buffer,
    /// The log of what each row's densities were divided by. Viterbi divides by nothing.
    pub(super) shifts: Buffer,
    /// The weight of each move, if weights vary by row.
    pub(super) varying: Buffer,
    pub(super) forward: Table,
}

/// The results of a sweep: see [`Outputs`].
#[derive(Debug, Clone, Default)]
pub(super) struct Table {
    pub(super) vectors: Buffer,
    pub(super) totals: Buffer,
    spare: Buffer,
}

impl Chunk {
    /// Reads the rows of `window` and works out their densities.
    pub(super) fn load(&mut self, engine: &Engine, recursion: &Recursion, window: Window) {
        let (rows, predictors) = (engine.data.rows(), engine.chain.predictors().len());
        let emitted = rows.width() - predictors;
        let gather = |window: Window, rows: Rows, buffer: &mut Buffer| {
            let out = buffer.resize(window.len() * rows.width());
            for (column, out) in out.chunks_exact_mut(window.len()).enumerate() {
                window.gather(rows.column(column), out);
            }
        };
        self.window = window;
        gather(window, rows.columns(0..emitted), &mut self.values);
        let longer = Window { steps: window.steps + 1, ..window };
        gather(longer, rows.columns(emitted..rows.width()), &mut self.predictors);
        let labels = engine.data.labels().map_or(Rows::from_columns(&[], 0), Rows::from);
        gather(window, labels, &mut self.labels);
        self.mark_sequences(engine.data);
        self.evaluate(engine.densities, recursion);
    }

    /// Takes one row of a stream in place of a window.
    pub(super) fn load_row(
        &mut self,
        densities: &dyn Densities,
        recursion: &Recursion,
        row: &[f64],
        starts: bool,
    ) {
        let (values, predictors) = row.split_at(row.len() - recursion.chain.predictors().len());
        self.window = Window { first: 0, spacing: 0, lanes: 1, steps: 1 };
        self.values.resize(values.len()).copy_from_slice(values);
        let doubled = self.predictors.resize(2 * predictors.len());
        doubled.chunks_exact_mut(2).zip(predictors).for_each(|(pair, &value)| pair.fill(value));
        self.starts.clear();
        self.starts.push(starts.into());
        self.evaluate(densities, recursion);
    }

    pub(super) fn rows(&self) -> Rows<'_> {
        Rows::from_columns(&self.values, self.values.len() / self.window.len())
    }

    fn mark_sequences(&mut self, data: &Sequences) {
        let window = self.window;
        for marks in [&mut self.starts, &mut self.ends] {
            marks.clear();
            marks.resize(window.steps, 0);
        }
        for lane in 0..window.lanes {
            let (rows, first_step) = window.overlap(lane, 0..data.len());
            for step in (0..first_step).chain(first_step + rows.len()..window.steps) {
                self.starts[step] |= 1 << lane;
                self.ends[step] |= 1 << lane;
            }
            let mut sequence = self.following[lane];
            if sequence >= data.count() || !data.range(sequence).contains(&rows.start) {
                sequence = data.sequence_of(rows.start);
            }
            self.sequences[lane] = sequence;
            while sequence < data.count() {
                let own = data.range(sequence);
                if rows.contains(&own.start) {
                    self.starts[first_step + own.start - rows.start] |= 1 << lane;
                }
                if !rows.contains(&(own.end - 1)) {
                    break;
                }
                self.ends[first_step + own.end - 1 - rows.start] |= 1 << lane;
                sequence += 1;
            }
            self.following[lane] = sequence;
        }
    }

    fn evaluate(&mut self, densities: &dyn Densities, recursion: &Recursion) {
        let (len, states) = (self.window.len(), recursion.states());
        let independent = recursion.chain.is_independent();
        let table = self.densities.resize(states * len);
        densities.write(Rows::from_columns(&self.values, self.values.len() / len), table);
        if independent {
            for (column, &weight) in table.chunks_exact_mut(len).zip(&recursion.ln_initial) {
                bda_core::simd::pass!(column, [] => |density, []| density + weight);
            }
        } else {
            let (starts, initial) = (&self.starts, &recursion.ln_initial);
            match self.window.lanes {
                LANES => {
                    dispatch!(simd => fold_in_starts::<_, f64x8<_>>(simd, starts, initial, table))
                }
                _ => fold_in_starts::<_, f64>((), starts, initial, table),
            }
        }
        if !self.labels.is_empty() {
            for (state, column) in table.chunks_exact_mut(len).enumerate() {
                for (density, &label) in column.iter_mut().zip(self.labels.iter()) {
                    let excluded = !label.is_nan() & (label != state as f64);
                    *density = if excluded { f64::NEG_INFINITY } else { *density };
                }
            }
        }

        let (shifts, scaled) =
            (self.shifts.resize(len), recursion.arithmetic == Arithmetic::Scaled);
        if recursion.arithmetic == Arithmetic::Max {
            shifts.fill(0.0);
        } else if len.is_multiple_of(LANES) {
            dispatch!(simd => shift::<_, f64x8<_>>(simd, scaled, table, shifts));
        } else {
            shift::<_, f64>((), scaled, table, shifts);
        }

        let predictors = Rows::from_columns(&self.predictors, recursion.chain.predictors().len());
        let varying = self.varying.resize(predictors.len() * states * states);
        recursion.chain.fill_transitions(predictors, !scaled, varying);
    }

    /// Carries `carry` through the chunk. The results go to `table`, or else to `self.forward`.
    pub(super) fn sweep(
        &mut self,
        recursion: &Recursion,
        direction: Direction,
        carry: &mut [f64],
        table: Option<&mut Table>,
    ) {
        let (table, lanes) = (table.unwrap_or(&mut self.forward), self.window.lanes);
        let slots = self.window.len() + lanes;
        let sweep = Sweep {
            arithmetic: recursion.arithmetic,
            direction,
            moves: recursion.moves(direction),
            leak: recursion.leak,
            lanes,
            densities: &self.densities,
            resets: if direction == Direction::Forward { &self.starts } else { &self.ends },
            varying: &self.varying,
        };
        sweep.run(Outputs {
            spare: table.spare.resize(carry.len()),
            table: table.vectors.resize(recursion.states() * slots),
            totals: table.totals.resize(slots),
            carry,
        });
    }

    /// Brings the tables back into the cache by reading them in order, which the processor can
    /// foresee. A sweep's strides across dozens of states it cannot.
    pub(super) fn fetch(&self) {
        if self.densities.len() > 32 * self.window.len() {
            for table in [&self.densities, &self.forward.vectors] {
                let lines = table.as_chunks::<LANES>().0.iter();
                std::hint::black_box(lines.fold(0, |bits, line| bits ^ line[0].to_bits()));
            }
        }
    }

    /// The number of values that it has room for.
    pub(super) fn capacity(&self) -> usize {
        [&self.values, &self.densities, &self.varying, &self.forward.vectors]
            .map(Buffer::capacity)
            .iter()
            .sum()
    }
}

#[inline(always)]
fn fold_in_starts<S: Copy, V: Lanes<S>>(
    simd: S,
    starts: &[u8],
    ln_initial: &[f64],
    table: &mut [f64],
) {
    let table = V::cells_mut(table);
    for (step, &lanes) in starts.iter().enumerate() {
        if lanes != 0 {
            for (state, &ln_initial) in ln_initial.iter().enumerate() {
                let value = V::all(simd, 0.0).replace(lanes, V::all(simd, ln_initial));
                let cell = &mut table[state * starts.len() + step];
                (V::read(simd, cell) + value).write(cell);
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
        let (mut largest, mut sum) = (lowest, V::all(simd, 0.0));
        let mut place = row;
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
