//! Reading the data as runs of observed symbols, a block of rows at a time.

use std::ops::Range;

use bda_core::Rows;
use rayon::prelude::*;

use crate::{Error, Result, Sequences};

/// Stands for a missing symbol.
pub(super) const MISSING: u32 = u32::MAX;

/// Enough rows to be worth a thread, and few enough to stay in its cache.
pub(super) const BLOCK_ROWS: usize = 1 << 16;

/// Requires one column of symbol indices.
#[doc(hidden)]
pub fn require_symbol_rows(rows: Rows, n_symbols: usize) -> Result<()> {
    Error::require_width(1, rows.width())?;
    let end = n_symbols as f64;
    let is_symbol = |x: f64| (x >= 0.0) & (x < end) & (x.floor() == x);
    Ok(rows.require(0, "one of the chain's symbols", is_symbol)?)
}

/// The symbol of a checked value.
#[inline]
pub(super) fn symbol(value: f64) -> u32 {
    // Adding 2⁵² leaves a whole number in the low bits. Unlike a cast, it vectorises.
    if value.is_nan() { MISSING } else { (value + 2f64.powi(52)).to_bits() as u32 }
}

/// Which rows count: those past the first `skipped` of their sequence, that are observed, as are
/// the `order` steps before them.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) data: &'a Sequences<'a>,
    pub(super) n_symbols: usize,
    pub(super) order: usize,
    pub(super) skipped: usize,
}

/// Some consecutive rows.
pub(super) struct Block<'a> {
    reader: Reader<'a>,
    rows: Range<usize>,
    /// Theirs, after those of the context of the first.
    symbols: Vec<u32>,
    has_gaps: bool,
}

/// Rows that count, one after another.
pub(super) struct Run<'a> {
    pub(super) sequence: usize,
    pub(super) first_row: usize,
    /// Theirs, after those of the context of the first.
    pub(super) symbols: &'a [u32],
}

impl<'a> Reader<'a> {
    /// The symbols in a window: a context, and then a row that counts.
    pub(super) fn length(self) -> usize {
        self.order + 1
    }

    /// Checks the data and applies `work` to each block of so many `rows`, on all threads.
    pub(super) fn map_blocks<T: Send>(
        self,
        rows: usize,
        work: impl Fn(Block<'a>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let total = self.data.len();
        let block =
            |index: usize| self.block(index * rows..total.min((index + 1) * rows)).map(&work);
        let blocks: Vec<_> = (0..total.div_ceil(rows).max(1)).into_par_iter().map(block).collect();
        blocks.into_iter().collect()
    }

    fn block(self, rows: Range<usize>) -> Result<Block<'a>> {
        let first = rows.start.saturating_sub(self.order);
        let values = self.data.rows().slice(first..rows.end);
        require_symbol_rows(values, self.n_symbols)
            .map_err(|error| error.relocated(|row| first + row, |column| column))?;
        let symbols: Vec<_> = values.column(0).iter().copied().map(symbol).collect();
        Ok(Block { reader: self, rows, has_gaps: symbols.contains(&MISSING), symbols })
    }
}

impl Block<'_> {
    #[inline]
    pub(super) fn for_each_run<'a>(&'a self, mut visit: impl FnMut(Run<'a>)) {
        let Reader { data, order, skipped, .. } = self.reader;
        let offset = self.rows.start.saturating_sub(order);
        let sequences =
            (data.sequence_of(self.rows.start)..data.count()).map(|at| (at, data.range(at)));
        for (sequence, all) in sequences.take_while(|(_, all)| all.start < self.rows.end) {
            let mut first_row = all.start.saturating_add(skipped.max(order)).max(self.rows.start);
            let end = all.end.min(self.rows.end);
            while first_row < end {
                let rest = &self.symbols[first_row - order - offset..end - offset];
                let gap = self.has_gaps.then(|| rest.iter().position(|&symbol| symbol == MISSING));
                let mut symbols = &rest[..gap.flatten().unwrap_or(rest.len())];
                let is_after_hole =
                    |&place: &usize| data.elapsed_before(first_row - order + place) > 1.0;
                let hole =
                    data.has_holes().then(|| (1..symbols.len()).find(is_after_hole)).flatten();
                symbols = &symbols[..hole.unwrap_or(symbols.len())];
                if symbols.len() > order {
                    visit(Run { sequence, first_row, symbols });
                }
                first_row += symbols.len() + usize::from(hole.is_none());
            }
        }
    }
}
