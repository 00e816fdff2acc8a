//! A cache-sized part of a batch: its rows, and where their sequences start and end.

use bda_core::Rows;
use bda_core::simd::{Buffer, LANES, Scratch};

use super::arithmetic::Arithmetic;
use super::densities::Evidence;
use super::moves::Direction;
use super::recursion::{Densities, Engine, Recursion};
use super::window::Window;
use crate::Sequences;

/// The most steps in a chunk that is to be smoothed.
pub(super) const MOST_STEPS: usize = 130;

/// Every table is in lane order: step by step, and within a step lane by lane.
#[derive(Debug, Clone, Default)]
pub(super) struct Chunk {
    pub(super) window: Window,
    /// The emissions' columns.
    values: Buffer,
    /// The transitions' predictors, with one step more than the window has.
    predictors: Buffer,
    labels: Buffer,
    /// For each step, the lanes whose row starts a sequence. A place outside the data both starts
    /// and ends one.
    pub(super) starts: Vec<u8>,
    pub(super) ends: Vec<u8>,
    /// The lanes in which nothing passes from one step to the next: all of a mixture's, or none.
    pub(super) always_reset: u8,
    /// The sequence of each lane's first row.
    pub(super) sequences: [usize; LANES],
    /// The sequence of the row after each lane's last, which spares the next chunk a search.
    pub(super) following: [usize; LANES],

    /// The log of what each row's densities were divided by.
    pub(super) shifts: Buffer,
    /// If weights vary by row, a column per move with its weight into each step and the one after.
    pub(super) varying: Buffer,
}

impl Chunk {
    /// Reads the rows of `window`, and gives their densities: see [`Evidence::weigh`].
    pub(super) fn load(
        &mut self,
        engine: &Engine,
        recursion: &Recursion,
        window: Window,
    ) -> Scratch {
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
        self.evaluate(engine.densities, recursion)
    }

    /// Takes one row of a stream in place of a window.
    pub(super) fn load_row(
        &mut self,
        densities: &dyn Densities,
        recursion: &Recursion,
        row: &[f64],
        starts: bool,
    ) -> Scratch {
        let (values, predictors) = row.split_at(row.len() - recursion.chain.predictors().len());
        self.window = Window { first: 0, spacing: 0, lanes: 1, steps: 1 };
        self.values.resize(values.len()).copy_from_slice(values);
        let doubled = self.predictors.resize(2 * predictors.len());
        doubled.chunks_exact_mut(2).zip(predictors).for_each(|(pair, &value)| pair.fill(value));
        self.starts.clear();
        self.starts.push(starts.into());
        self.evaluate(densities, recursion)
    }

    /// The emissions' columns.
    pub(super) fn rows(&self) -> Rows<'_> {
        Rows::from_columns(&self.values, self.values.len() / self.window.len())
    }

    /// The predictors of the move out of each place, which are those of the next row.
    pub(super) fn next_predictors(&self) -> Rows<'_> {
        let (lanes, len) = (self.window.lanes, self.window.len());
        Rows::from_columns(&self.predictors, self.predictors.len() / (len + lanes))
            .slice(lanes..len + lanes)
    }

    /// For each step, the lanes in which a sweep in `direction` meets a new sequence.
    #[inline]
    pub(super) fn resets(&self, direction: Direction) -> &[u8] {
        if direction == Direction::Forward { &self.starts } else { &self.ends }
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

    fn evaluate(&mut self, densities: &dyn Densities, recursion: &Recursion) -> Scratch {
        let (len, states, chain) = (self.window.len(), recursion.states(), recursion.chain);
        self.always_reset = if chain.is_independent() { u8::MAX } else { 0 };
        if chain.varies() {
            let predictors = Rows::from_columns(&self.predictors, chain.predictors().len());
            let varying = self.varying.resize(predictors.len() * states * states);
            chain.fill_transitions(predictors, recursion.arithmetic != Arithmetic::Scaled, varying);
        } else {
            self.varying.resize(0);
        }
        let rows = Rows::from_columns(&self.values, self.values.len() / len);
        let evidence = Evidence {
            rows,
            starts: &self.starts,
            always_reset: self.always_reset,
            labels: &self.labels,
        };
        evidence.weigh(densities, recursion, self.shifts.resize(len))
    }

    /// The number of values that it has room for.
    pub(super) fn capacity(&self) -> usize {
        self.values.capacity() + self.varying.capacity()
    }
}
