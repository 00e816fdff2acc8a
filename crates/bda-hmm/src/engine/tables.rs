//! Tables with a row of probabilities for each row of the data.

use std::ops::Range;

use bda_core::Rows;
use bda_core::simd::{self, Buffer, LANES, Scratch};
use nalgebra::DMatrixView;

use super::arithmetic::Arithmetic;
use super::chunk::Chunk;
use super::likelihood::LnLikelihood;
use super::pass::{Batch, OutOfRange, Pass, Piece, Task};
use super::plan::Memo;
use super::recursion::Engine;
use super::smooth::Collector;
use super::smoothed::Smoothed;
use super::trellis::{Moves, Steps, Trellis};
use super::window::{Direction, Window};
use crate::{Probabilities, Result};

impl Engine<'_> {
    /// γ, and the log-likelihood.
    pub(crate) fn smoothed_table(&self) -> Result<(f64, Probabilities)> {
        let width = self.chain.states();
        let mut table = Probabilities::zeros(self.data.len(), width);
        let (likelihood, ()) = self.exactly(&mut Memo::default(), |recursion, memo| {
            let mut rest = Part { first: 0, width, values: table.values_mut() };
            Ok((self.smooth_in(recursion, false, memo, 0, &mut |rows| rest.take(rows))?.0, ()))
        });
        Ok((likelihood.possible()?, table))
    }

    /// The ξ of the move into each row.
    pub(crate) fn pair_table(&self) -> Result<Probabilities> {
        let (rows, states) = (self.data.len(), self.chain.states());
        let (width, entries) = (states * states, rows.saturating_mul(states * states));
        crate::error::ensure!(
            entries <= 1 << 30,
            "the pair posteriors would have {entries} entries; the limit is 2³⁰"
        );
        let mut table = Probabilities::zeros(rows, width);
        if self.trellis(0).is_independent() {
            let (_, single) = self.smoothed_table()?;
            for row in self.data.ranges_after(1).flatten() {
                for (entry, pair) in
                    table.values_mut()[row * width..][..width].iter_mut().enumerate()
                {
                    *pair = single[(row - 1, entry / states)] * single[(row, entry % states)];
                }
            }
            return Ok(table);
        }
        let (likelihood, ()) = self.exactly(&mut Memo::default(), |recursion, memo| {
            let mut rest = Part::a_row_later(&mut table, width);
            let pairs = &mut |rows| Pairs(rest.take(rows));
            Ok((self.smooth_in(recursion, false, memo, 0, pairs)?.0, ()))
        });
        likelihood.possible().map(|_| table)
    }

    /// α̂: the state at each row, given the rows up to it.
    pub(crate) fn filtered_table(&self) -> Result<Probabilities> {
        self.forward_table(false)
    }

    /// The state at each row, given the rows before it and that the sequence goes on.
    pub(crate) fn predicted_table(&self) -> Result<Probabilities> {
        let (mut table, trellis) = (self.forward_table(true)?, self.trellis(0));
        let (width, initial) = (trellis.states(), trellis.sum_by_state(&trellis.initial));
        for rows in self.data.ranges() {
            table.values_mut()[rows.start * width..][..width].copy_from_slice(&initial);
        }
        for row in table.values_mut().chunks_exact_mut(width) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|share| *share /= total);
        }
        Ok(table)
    }

    fn forward_table(&self, predicts: bool) -> Result<Probabilities> {
        let (engine, width) = (self.unfinished(), self.chain.states());
        let mut table = Probabilities::zeros(self.data.len(), width);
        let (likelihood, ()) = engine.exactly(&mut Memo::default(), |recursion, memo| {
            // The floor can be checked only by looking ahead.
            if recursion.floor > 0.0 {
                return Err(OutOfRange);
            }
            let pass = Pass::new(&engine, recursion, memo, 0);
            let mut rest = match predicts {
                true => Part::a_row_later(&mut table, width),
                false => Part { first: 0, width, values: table.values_mut() },
            };
            let task = |rows| Filtered {
                part: rest.take(rows),
                predicts,
                likelihood: LnLikelihood::default(),
            };
            let mut tasks: Vec<_> = pass.plan.tasks().map(task).collect();
            pass.run(&[Direction::Forward], &mut tasks, memo)?;
            Ok((tasks.into_iter().map(|task| task.likelihood).sum(), ()))
        });
        likelihood.possible().map(|_| table)
    }
}

/// Consecutive rows of a table.
struct Part<'a> {
    /// The row of the data that its first row is for.
    first: usize,
    width: usize,
    values: &'a mut [f64],
}

impl<'a> Part<'a> {
    /// All of `table`, for what is known at each row of the row after it.
    fn a_row_later(table: &'a mut Probabilities, width: usize) -> Self {
        Self { first: 0, width, values: table.values_mut().get_mut(width..).unwrap_or_default() }
    }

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
        let mut pairs = Scratch::new(states * window.len());
        for from in 0..states {
            chunk.fill_pairs(from, &mut pairs);
            self.0.fill(window, Rows::from_columns(&pairs, states), from * states);
        }
    }
}

struct Filtered<'a> {
    part: Part<'a>,
    /// Whether it wants the state at the next row.
    predicts: bool,
    likelihood: LnLikelihood,
}

impl Task for Filtered<'_> {
    fn restart(&mut self) {
        self.likelihood.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        let (pass, trellis) = (batch.pass, &batch.pass.recursion.trellis);
        let (nodes, scaled) = (trellis.nodes(), pass.recursion.arithmetic == Arithmetic::Scaled);
        batch.forward(false, |piece @ Piece { chunk, forward }| {
            self.likelihood.add(pass, piece);
            let (alphas, scales) =
                (forward.alphas.as_chunks::<LANES>().0, forward.scales.as_chunks::<LANES>().0);
            let mut shares = Scratch::new(forward.alphas.len());
            for (node, column) in
                shares.as_chunks_mut::<LANES>().0.chunks_exact_mut(scales.len()).enumerate()
            {
                for (step, (shares, scales)) in column.iter_mut().zip(scales).enumerate() {
                    let values = &alphas[step * nodes + node];
                    *shares = std::array::from_fn(|lane| match scaled {
                        true => values[lane] / scales[lane],
                        false => (values[lane] - scales[lane].max(f64::MIN)).exp(),
                    });
                }
            }
            self.likelihood.truncated +=
                trellis.truncated_share(Rows::from_columns(&shares, nodes));
            if self.predicts {
                shares = predict(trellis, chunk, &shares);
            }
            let summed = trellis.columns_by_state(Rows::from_columns(&shares, nodes));
            let shares = Rows::from_columns(summed.as_ref().unwrap_or(&shares), self.part.width);
            self.part.fill(chunk.window, shares, 0);
        });
        self.likelihood.require_in_range(pass, &batch.forward_exit())
    }
}

/// The `shares` of the nodes at each place of `chunk`, one step on.
fn predict(trellis: &Trellis, chunk: &Chunk, shares: &[f64]) -> Scratch {
    let (nodes, len) = (trellis.nodes(), chunk.window.len());
    let (mut next, column) =
        (Scratch::filled(shares.len(), 0.0), |node: usize| node * len..(node + 1) * len);
    match &trellis.moves {
        _ if !chunk.varying.is_empty() => {
            let (steps, [mut single, mut weights]) =
                (chunk.steps().unseen(), <[Buffer; 2]>::default());
            let steps = Steps(Rows::from_columns(&steps, chunk.steps().0.width()));
            trellis.write_varying(steps, Arithmetic::Scaled, &mut single, &mut weights);
            for entry in 0..nodes * nodes {
                let factors =
                    [&shares[column(entry / nodes)], chunk.outgoing(&weights).column(entry)];
                simd::pass!(&mut next[column(entry % nodes)], factors => |sum, [share, p]| sum + share * p);
            }
        }
        Moves::Matrix(matrix) => {
            next.copy_from_slice(
                (DMatrixView::from_slice(shares, len, nodes) * &**matrix).as_slice(),
            );
        }
        Moves::Sparse(moves) => {
            for each in moves {
                let p = each.ln_weight.exp();
                simd::pass!(&mut next[column(each.to)], [&shares[column(each.from)]] => |sum, [share]| sum + share * p);
            }
        }
        _ => next.chunks_exact_mut(len).zip(&trellis.initial).for_each(|(next, &p)| next.fill(p)),
    }
    next
}
