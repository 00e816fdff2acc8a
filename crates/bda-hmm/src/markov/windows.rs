//! Runs of consecutive symbols, and how to find them in the data.

use std::ops::Range;

use bda_core::Rows;

use crate::Result;
use crate::error::ensure;

/// Stands for a missing symbol.
pub(super) const MISSING: u32 = u32::MAX;

/// Reads a column of symbol indices.
pub(super) fn read_symbols(rows: Rows, n_symbols: usize) -> Result<Vec<u32>> {
    let width = rows.width();
    ensure!(rows.width() == 1, "a Markov chain has one column, not {width}");
    let end = n_symbols as f64;
    rows.require(0, "one of the chain's symbols", |x| (x >= 0.0) & (x < end) & (x.floor() == x))?;
    // Adding 2⁵² leaves a whole number in the low bits. Unlike a cast, it vectorises.
    let symbol = |x: &f64| if x.is_nan() { MISSING } else { (x + 2f64.powi(52)).to_bits() as u32 };
    Ok(rows.column(0).iter().map(symbol).collect())
}

/// Which rows count: those past the first `skipped` of their sequence, that are observed, as are
/// the `order` rows before them.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    order: usize,
    skipped: usize,
}

impl Windows {
    pub(super) fn new(order: usize, condition_on: usize) -> Self {
        Self { order, skipped: condition_on.max(order) }
    }

    /// The symbols in a window: a context, and then a row that counts.
    pub(super) fn length(self) -> usize {
        self.order + 1
    }

    /// The windows in one sequence.
    #[inline]
    pub(super) fn of(
        self,
        symbols: &[u32],
        sequence: Range<usize>,
    ) -> impl Iterator<Item = &[u32]> {
        let usable = symbols[sequence].get(self.skipped - self.order..).unwrap_or_default();
        usable.split(|&symbol| symbol == MISSING).flat_map(move |run| run.windows(self.length()))
    }
}

/// Numbers the windows of one length, in their sorted order.
#[derive(Clone, Copy)]
pub(super) struct Numbering {
    n_symbols: usize,
    length: usize,
    pub(super) size: usize,
}

impl Numbering {
    /// `None` if a table of every window would be larger than the `rows` that fill or use it.
    pub(super) fn if_small(n_symbols: usize, length: usize, rows: usize) -> Option<Self> {
        let size = n_symbols.checked_pow(length.try_into().ok()?)?;
        (size <= rows.min(1 << 22)).then_some(Self { n_symbols, length, size })
    }

    #[inline]
    pub(super) fn number(self, window: &[u32]) -> usize {
        window.iter().fold(0, |number, &symbol| number * self.n_symbols + symbol as usize)
    }

    pub(super) fn window(self, number: usize) -> impl Iterator<Item = u32> {
        let places = (0..self.length as u32).rev().map(move |place| self.n_symbols.pow(place));
        places.map(move |place| (number / place % self.n_symbols) as u32)
    }
}
