//! A cache-sized part of a batch: its rows, and where their sequences start and end.

use bda_core::Rows;
use bda_core::simd::{self, Buffer, LANES, Scratch, prelude::*};

use super::densities::Evidence;
use super::recursion::{Densities, Engine, Recursion};
use super::trellis::Steps;
use super::window::{Direction, Window};
use crate::Sequences;

/// The most steps in a chunk that is to be smoothed.
pub(super) const MOST_STEPS: usize = 130;

/// Every table is in lane order: step by step, and within a step lane by lane.
#[derive(Debug, Clone, Default)]
pub(super) struct Chunk {
    pub(super) window: Window,
    /// The emissions' columns.
    values: Buffer,
    /// The columns of the [`Steps`] into each row and the one after, if the matrix may vary.
    steps: Buffer,
    labels: Buffer,
    /// For each step, the lanes whose row starts a sequence. A place outside the data both starts
    /// and ends one.
    pub(super) starts: Vec<u8>,
    pub(super) ends: Vec<u8>,
    /// The ends that are within the data.
    last_rows: Vec<u8>,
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
    /// If some of those moves cross a hole, the same for a single step.
    pub(super) single_steps: Buffer,
}

impl Chunk {
    /// Reads the rows of `window`, and gives their densities: see [`Evidence::weigh`].
    pub(super) fn load(
        &mut self,
        engine: &Engine,
        recursion: &Recursion,
        window: Window,
    ) -> Scratch {
        let rows = engine.data.rows();
        let emitted = rows.columns(0..rows.width() - recursion.trellis.columns);
        let labels = engine.data.labels().map_or(Rows::from_columns(&[], 0), Rows::from);
        self.window = window;
        for (rows, buffer) in [(emitted, &mut self.values), (labels, &mut self.labels)] {
            let out = buffer.resize(window.len() * rows.width());
            for (column, out) in out.chunks_exact_mut(window.len()).enumerate() {
                window.gather(rows.column(column), out);
            }
        }
        self.steps.resize(0);
        if recursion.may_vary {
            self.gather_steps(engine.data, recursion, [emitted, labels]);
        }
        self.mark_sequences(engine.data);
        self.evaluate(engine.densities, recursion)
    }

    fn gather_steps(&mut self, data: &Sequences, recursion: &Recursion, evidence: [Rows; 2]) {
        let (rows, trellis) = (data.rows(), &recursion.trellis);
        let window = Window { steps: self.window.steps + 1, ..self.window };
        let (len, slots) = (window.len(), self.slots());
        let table = self.steps.resize(slots * (Steps::LEADING + trellis.columns));
        let (leading, predictors) = table.split_at_mut(slots * Steps::LEADING);
        let (elapsed, observed) = leading.split_at_mut(slots);
        elapsed.fill(1.0);
        if let Some(column) = data.elapsed() {
            window.gather(column, &mut elapsed[..len]);
        }
        observed.fill(0.0);
        if trellis.is_continuous() {
            let mut values = Scratch::new(len);
            for column in
                evidence.iter().flat_map(|rows| (0..rows.width()).map(|at| rows.column(at)))
            {
                window.gather(column, &mut values);
                simd::pass!(&mut observed[..len], [&values] => |any, [x]| x.is_nan().select(any, any * 0.0 + 1.0));
            }
        }
        let window =
            Window { first: window.first - isize::from(trellis.is_continuous()), ..window };
        for (column, out) in (evidence[0].width()..).zip(predictors.chunks_exact_mut(slots)) {
            window.gather(rows.column(column), &mut out[..len]);
            out[len..].fill(f64::NAN);
        }
    }

    /// Takes consecutive rows of a stream in place of a window. If their matrices may vary, `leading`
    /// has the first columns of the [`Steps`] of each, and `predictors` the rest. A single row may have a
    /// `label`.
    pub(super) fn load_rows(
        &mut self,
        densities: &dyn Densities,
        recursion: &Recursion,
        [values, predictors]: [Rows; 2],
        leading: Option<[f64; Steps::LEADING]>,
        starts: bool,
        label: Option<u32>,
    ) -> Scratch {
        let len = values.len().max(1);
        self.labels.resize(label.map_or(0, |_| 1)).fill(label.map_or(0.0, f64::from));
        self.window = Window { first: 0, spacing: 0, lanes: 1, steps: len };
        for (column, out) in
            self.values.resize(len * values.width()).chunks_exact_mut(len).enumerate()
        {
            out.copy_from_slice(values.column(column));
        }
        let (slots, width) =
            (self.slots(), leading.map_or(0, |_| Steps::LEADING + predictors.width()));
        let mut columns = self.steps.resize(slots * width).chunks_exact_mut(slots);
        leading.iter().flatten().zip(&mut columns).for_each(|(value, out)| out.fill(*value));
        for (column, out) in columns.enumerate() {
            out.fill(predictors.column(column)[0]);
            out[..len].copy_from_slice(predictors.column(column));
        }
        self.starts.clear();
        self.starts.resize(len, 0);
        self.starts[0] = starts.into();
        self.evaluate(densities, recursion)
    }

    /// The emissions' columns.
    pub(super) fn rows(&self) -> Rows<'_> {
        Rows::from_columns(&self.values, self.values.len() / self.window.len())
    }

    /// The length of each column of the steps: one step more than the window, in whole vectors.
    fn slots(&self) -> usize {
        (self.window.len() + self.window.lanes).next_multiple_of(LANES)
    }

    /// The step into each place, and into the one after the last.
    pub(super) fn steps(&self) -> Steps<'_> {
        Steps(Rows::from_columns(&self.steps, self.steps.len() / self.slots()))
    }

    /// Of `columns` that go with the [`steps`](Self::steps), the part for the move out of each place.
    pub(super) fn outgoing<'a>(&self, columns: &'a [f64]) -> Rows<'a> {
        let (lanes, len) = (self.window.lanes, self.window.len());
        Rows::from_columns(columns, columns.len() / self.slots()).slice(lanes..len + lanes)
    }

    /// The step out of each place.
    pub(super) fn outgoing_steps(&self) -> Steps<'_> {
        Steps(self.outgoing(&self.steps))
    }

    /// For each step, the lanes in which a sweep in `direction` meets a new sequence.
    #[inline]
    pub(super) fn resets(&self, direction: Direction) -> &[u8] {
        if direction == Direction::Forward { &self.starts } else { &self.ends }
    }

    fn mark_sequences(&mut self, data: &Sequences) {
        let window = self.window;
        for marks in [&mut self.starts, &mut self.ends, &mut self.last_rows] {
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
                let step = first_step + own.end - 1 - rows.start;
                self.ends[step] |= 1 << lane;
                self.last_rows[step] |= 1 << lane;
                sequence += 1;
            }
            self.following[lane] = sequence;
        }
    }

    fn evaluate(&mut self, densities: &dyn Densities, recursion: &Recursion) -> Scratch {
        let (len, trellis) = (self.window.len(), &recursion.trellis);
        self.always_reset = if trellis.is_independent() { u8::MAX } else { 0 };
        self.varying.resize(0);
        self.single_steps.resize(0);
        if !self.steps.is_empty() {
            let steps = Steps(Rows::from_columns(&self.steps, self.steps.len() / self.slots()));
            trellis.write_varying(
                steps,
                recursion.arithmetic,
                &mut self.single_steps,
                &mut self.varying,
            );
        }
        let rows = Rows::from_columns(&self.values, self.values.len() / len);
        let slots = self.slots();
        let evidence = Evidence {
            rows,
            starts: &self.starts,
            last_rows: &self.last_rows,
            always_reset: self.always_reset,
            labels: &self.labels,
            columns: trellis.openings.as_ref().map(|_| {
                Steps(Rows::from_columns(&self.steps, self.steps.len() / slots))
                    .predictors()
                    .slice(0..len)
            }),
        };
        evidence.weigh(densities, recursion, self.shifts.resize(len))
    }

    /// The number of values that it has room for.
    pub(super) fn capacity(&self) -> usize {
        self.values.capacity() + self.varying.capacity() + self.single_steps.capacity()
    }
}
