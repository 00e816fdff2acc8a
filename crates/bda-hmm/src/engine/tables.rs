//! Tables with a row of probabilities for each row of the data.

use std::ops::Range;

use bda_core::Rows;
use bda_core::simd::{self, Buffer, LANES, Scratch};
use nalgebra::DMatrixView;
use rayon::prelude::*;

use super::arithmetic::Arithmetic;
use super::chunk::Chunk;
use super::likelihood::LnLikelihood;
use super::pass::{Batch, OutOfRange, Pass, Piece, Task};
use super::plan::Memo;
use super::recursion::Engine;
use super::smooth::{Collector, Wants, smooth_batch};
use super::smoothed::Smoothed;
use super::trellis::{Moves, Steps, Trellis};
use super::window::{Direction, Window};
use crate::{Probabilities, Result};

/// The usual number of values in a block of a table that is worked through and not kept: 128 MiB.
pub const BLOCK_CELLS: usize = 1 << 24;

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
        bda_core::ensure!(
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

    /// Shows γ to `visit`, in blocks of about `cells` values, each with its first row.
    pub(crate) fn smoothed_blocks(&self, cells: usize, visit: Visit) -> Result<()> {
        self.blocks(Wanted::Smoothed, cells, visit)
    }

    /// α̂: the state at each row, given the rows up to it.
    pub(crate) fn filtered_table(&self) -> Result<Probabilities> {
        let mut whole = Probabilities::zeros(0, self.chain.states());
        let keep = &mut |_, table| {
            whole = table;
            Ok(())
        };
        self.unfinished().blocks(Wanted::Filtered, usize::MAX, keep).map(|()| whole)
    }

    /// Shows the path of states into each row, given the rows before it and that the sequence goes on, to
    /// `visit`, as [`smoothed_blocks`](Self::smoothed_blocks) does.
    pub(crate) fn predicted_blocks(&self, cells: usize, visit: Visit) -> Result<()> {
        let trellis = self.trellis(0);
        let width = trellis.paths();
        let initial = trellis.sum_by_path(&trellis.initial);
        let (mut carried, mut starts) =
            (initial.clone(), self.data.ranges().map(|rows| rows.start).peekable());
        self.unfinished().blocks(Wanted::Next, cells, &mut |first, mut table| {
            // What each row foretells belongs to the row after it.
            let values = table.values_mut();
            values.rotate_right(width);
            values[..width].swap_with_slice(&mut carried);
            for (row, shares) in (first..).zip(values.chunks_exact_mut(width)) {
                while starts.next_if_eq(&row).is_some() {
                    shares.copy_from_slice(&initial);
                }
                let total: f64 = shares.iter().sum();
                shares.iter_mut().for_each(|share| *share /= total);
            }
            visit(first, table)
        })
    }

    /// A table that fits in one block is filled by one pass. For a larger one, that pass only finds
    /// the true vectors at its seams, from which each block is then worked out alone.
    fn blocks(&self, wanted: Wanted, cells: usize, visit: Visit) -> Result<()> {
        let rows = self.data.len();
        let width =
            if wanted == Wanted::Next { self.trellis(0).paths() } else { self.chain.states() };
        let fits = rows.saturating_mul(width) <= cells;
        let mut table = Probabilities::zeros(if fits { rows } else { 0 }, width);
        let (likelihood, (recursion, plan, mut ends)) =
            self.exactly(&mut Memo::default(), |recursion, memo| {
                let directions: &[_] = match wanted {
                    Wanted::Smoothed => &[Direction::Forward, Direction::Backward],
                    // The floor can be checked only by looking ahead.
                    _ if recursion.floor > 0.0 => return Err(OutOfRange),
                    _ => &[Direction::Forward],
                };
                let pass = Pass::new(self, recursion, memo, 0);
                let mut tasks = Filler::all(wanted, &mut table, 0, pass.plan.tasks());
                let ends = pass.run(directions, &mut tasks, memo)?;
                let likelihood = tasks.into_iter().map(|task| task.likelihood).sum();
                Ok((likelihood, (recursion.clone(), pass.plan, ends)))
            });
        likelihood.possible()?;
        if fits {
            return if rows == 0 { Ok(()) } else { visit(0, table) };
        }
        let (pass, ranges) =
            (Pass { engine: self, recursion: &recursion, plan }, Vec::from_iter(plan.tasks()));
        let per_block = (cells / (ranges[0].len() * width)).max(1);
        let seams = ends.chunks_mut(per_block * plan.batches_per_task);
        for (block, (ranges, ends)) in ranges.chunks(per_block).zip(seams).enumerate() {
            let first = ranges[0].start;
            let mut table = Probabilities::zeros(ranges[ranges.len() - 1].end - first, width);
            let tasks = Filler::all(wanted, &mut table, first, ranges.iter().cloned());
            let work =
                tasks.into_par_iter().zip(ends.par_chunks_mut(plan.batches_per_task)).enumerate();
            work.try_for_each(|(index, (mut task, ends))| {
                pass.run_task(block * per_block + index, &mut task, ends)
            })
            .expect("the same task has been in range before");
            visit(first, table)?;
        }
        Ok(())
    }
}

type Visit<'a> = &'a mut dyn FnMut(usize, Probabilities) -> Result<()>;

/// Which probabilities of each row's state a table holds.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Smoothed,
    Filtered,
    /// Those of the path into the next row, given the rows up to this one.
    Next,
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

/// The task that fills one part of a table.
struct Filler<'a> {
    part: Part<'a>,
    wanted: Wanted,
    likelihood: LnLikelihood,
}

impl<'a> Filler<'a> {
    /// One for each of the `ranges` of rows, in a `table` that starts at the row `first`.
    fn all(
        wanted: Wanted,
        table: &'a mut Probabilities,
        first: usize,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Vec<Self> {
        let mut rest = Part { first, width: table.matrix().ncols(), values: table.values_mut() };
        ranges
            .map(|rows| Self { part: rest.take(rows), wanted, likelihood: LnLikelihood::default() })
            .collect()
    }
}

impl Task for Filler<'_> {
    fn restart(&mut self) {
        self.likelihood.restart();
    }

    fn add_batch(&mut self, batch: &mut Batch) -> Result<(), OutOfRange> {
        if self.wanted == Wanted::Smoothed {
            let wants = Wants { moves: false, weighted: false };
            return smooth_batch(batch, wants, &mut self.likelihood, &mut |chunk| {
                self.part.collect(chunk)
            });
        }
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
            let cut_short = trellis
                .truncated
                .iter()
                .flat_map(|node| &shares[node * chunk.window.len()..][..chunk.window.len()]);
            self.likelihood.truncated += cut_short.sum::<f64>();
            let summed = if self.wanted == Wanted::Next {
                shares = predict(trellis, chunk, &shares);
                trellis.columns_by_path(Rows::from_columns(&shares, nodes))
            } else {
                trellis.columns_by_state(Rows::from_columns(&shares, nodes))
            };
            let shares = Rows::from_columns(summed.as_ref().unwrap_or(&shares), self.part.width);
            self.part.fill(chunk.window, shares, 0);
        });
        self.likelihood.require_in_range(pass, &batch.forward_exit())
    }
}

/// The `shares` of the nodes at each place of `chunk`, one step on. Any openings are left unweighed,
/// which changes the share of no path.
fn predict(trellis: &Trellis, chunk: &Chunk, shares: &[f64]) -> Scratch {
    let (nodes, len) = (trellis.nodes(), chunk.window.len());
    let (mut next, column) =
        (Scratch::filled(shares.len(), 0.0), |node: usize| node * len..(node + 1) * len);
    let [mut single, mut weights] = <[Buffer; 2]>::default();
    if !chunk.varying.is_empty() {
        let steps = chunk.steps().unseen();
        let steps = Steps(Rows::from_columns(&steps, chunk.steps().0.width()));
        trellis.write_varying(steps, Arithmetic::Scaled, &mut single, &mut weights);
    }
    let varying = |entry: usize| chunk.outgoing(&weights).column(entry);
    match &trellis.moves {
        Moves::Sparse(_) | Moves::Stays(_) => {
            for each in trellis.edges().iter() {
                let p = each.ln_weight.exp();
                let (sum, share) = (&mut next[column(each.to)], &shares[column(each.from)]);
                match each.entry {
                    Some(entry) => {
                        simd::pass!(sum, [share, varying(entry)] => |sum, [share, q]| sum + share * q * p)
                    }
                    None => simd::pass!(sum, [share] => |sum, [share]| sum + share * p),
                }
            }
        }
        _ if !chunk.varying.is_empty() => {
            for entry in 0..nodes * nodes {
                let factors = [&shares[column(entry / nodes)], varying(entry)];
                simd::pass!(&mut next[column(entry % nodes)], factors => |sum, [share, p]| sum + share * p);
            }
        }
        Moves::Matrix(matrix) => {
            next.copy_from_slice(
                (DMatrixView::from_slice(shares, len, nodes) * &**matrix).as_slice(),
            );
        }
        _ => next.chunks_exact_mut(len).zip(&trellis.initial).for_each(|(next, &p)| next.fill(p)),
    }
    next
}
