//! Tables with a row of probabilities for each row of the data.

use std::ops::Range;

use bda_core::Rows;
use bda_core::simd::{LANES, Scratch};

use super::arithmetic::Arithmetic;
use super::batch::{Batch, OutOfRange, Task};
use super::moves::Direction;
use super::pass::{Pass, Piece};
use super::plan::{Memo, Plan};
use super::recursion::{Engine, Recursion};
use super::smooth::Collector;
use super::smoothed::Smoothed;
use super::tally::Tally;
use super::window::Window;
use crate::Posteriors;

impl Engine<'_> {
    /// γ, from row `first` on.
    pub(crate) fn smoothed_table(&self, first: usize) -> (Tally, Posteriors) {
        let (rows, states) = (self.data.len(), self.chain.states());
        let mut table = Posteriors::zeros(rows - first, states);
        let tally = self.in_range(&mut Memo::default(), |recursion, memo| {
            let mut rest = Part { first, width: states, values: table.values_mut() };
            Ok(self.smooth_in(recursion, false, memo, 0, &mut |rows| rest.take(rows))?.0)
        });
        (tally, table)
    }

    /// The ξ of the move into each row.
    pub(crate) fn pair_table(&self) -> (Tally, Posteriors) {
        let width = self.chain.states().pow(2);
        let mut table = Posteriors::zeros(self.data.len(), width);
        let tally = self.in_range(&mut Memo::default(), |recursion, memo| {
            // The smoother knows the move out of each row, which the table holds a row later.
            let values = table.values_mut().get_mut(width..).unwrap_or_default();
            let mut rest = Part { first: 0, width, values };
            Ok(self.smooth_in(recursion, false, memo, 0, &mut |rows| Pairs(rest.take(rows)))?.0)
        });
        (tally, table)
    }

    /// α: the state at each row, given the rows up to it.
    pub(crate) fn filtered_table(&self) -> (Tally, Posteriors) {
        let width = self.chain.states();
        let mut table = Posteriors::zeros(self.data.len(), width);
        let mut memo = Memo::in_logs_if(Recursion::needs_leak(self.chain));
        let tally = self.in_range(&mut memo, |recursion, memo| {
            let pass = Pass { engine: self, recursion, plan: Plan::new(self, recursion, memo, 0) };
            let mut rest = Part { first: 0, width, values: table.values_mut() };
            let task = |rows| Filtered { part: rest.take(rows), tally: Tally::default() };
            let mut tasks: Vec<_> = pass.plan.tasks().map(task).collect();
            pass.run(&[Direction::Forward], &mut tasks, memo)?;
            Ok(tasks.into_iter().map(|task| task.tally).fold(Tally::default(), Tally::merge))
        });
        (tally, table)
    }
}

/// Consecutive rows of a table.
struct Part<'a> {
    /// The row of the data that its first row is for.
    first: usize,
    width: usize,
    values: &'a mut [f64],
}

impl Part<'_> {
    /// Splits off as much as it has of `rows`, which must not start after it does.
    fn take(&mut self, rows: Range<usize>) -> Self {
        let (first, count) = (self.first, rows.end.saturating_sub(self.first));
        let values = self.values.split_off_mut(..self.values.len().min(count * self.width));
        self.first += count;
        Self { first, width: self.width, values: values.unwrap_or_default() }
    }

    /// Copies in `columns`, which are in lane order, starting at its column `offset`.
    fn fill(&mut self, window: Window, columns: Rows, offset: usize) {
        if let Some(out) = self.values.get_mut(offset..) {
            window.scatter(columns, self.first, self.width, out);
        }
    }
}

impl Collector for Part<'_> {
    const MOVES: bool = false;
    const WEIGHTED: bool = false;

    fn restart(&mut self) {}

    fn collect(&mut self, chunk: &Smoothed) {
        self.fill(chunk.chunk.window, chunk.states(), 0);
    }
}

struct Pairs<'a>(Part<'a>);

impl Collector for Pairs<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = false;

    fn restart(&mut self) {}

    fn collect(&mut self, chunk: &Smoothed) {
        let (states, window) = (chunk.states().width(), chunk.chunk.window);
        let mut moves = Scratch::new(states * window.len());
        for from in 0..states {
            for (to, column) in moves.chunks_exact_mut(window.len()).enumerate() {
                chunk.fill_move(from, to, column);
            }
            self.0.fill(window, Rows::from_columns(&moves, states), from * states);
        }
    }
}

struct Filtered<'a> {
    part: Part<'a>,
    tally: Tally,
}

impl Task for Filtered<'_> {
    fn restart(&mut self) {
        self.tally.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let (pass, states) = (batch.pass, self.part.width);
        let scaled = pass.recursion.arithmetic == Arithmetic::Scaled;
        batch.forward(false, |piece @ Piece { chunk, swept }| {
            self.tally.add(pass, piece);
            let (vectors, totals) =
                (swept.vectors.as_chunks::<LANES>().0, swept.totals.as_chunks::<LANES>().0);
            let mut shares = Scratch::new(swept.vectors.len());
            for (state, column) in
                shares.as_chunks_mut::<LANES>().0.chunks_exact_mut(totals.len()).enumerate()
            {
                for (step, (shares, totals)) in column.iter_mut().zip(totals).enumerate() {
                    let values = &vectors[step * states + state];
                    *shares = std::array::from_fn(|lane| match scaled {
                        true => values[lane] / totals[lane],
                        false => (values[lane] - totals[lane].max(f64::MIN)).exp(),
                    });
                }
            }
            self.part.fill(chunk.window, Rows::from_columns(&shares, states), 0);
        });
        self.tally.require_in_range(pass, &batch.forward_exit())
    }
}
