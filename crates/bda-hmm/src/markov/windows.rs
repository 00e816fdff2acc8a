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

/// Packs symbols into a number. Windows of one length sort as their numbers do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Packing {
    bits: usize,
}

impl Packing {
    pub(super) fn new(n_symbols: usize) -> Self {
        Self { bits: n_symbols.max(2).next_power_of_two().ilog2() as usize }
    }

    /// The most symbols that a number can hold.
    pub(super) fn capacity(self) -> usize {
        u64::BITS as usize / self.bits
    }

    /// The size of a table of every window of this `length`, if it is no more than `limit` and
    /// fits in a cache.
    pub(super) fn table_size(self, length: usize, limit: usize) -> Option<usize> {
        (self.bits * length <= 22).then(|| 1 << (self.bits * length)).filter(|size| *size <= limit)
    }

    #[inline]
    pub(super) fn pack(self, window: &[u32]) -> u64 {
        window.iter().fold(0, |number, &symbol| number << self.bits | u64::from(symbol))
    }

    pub(super) fn unpack(self, number: u64, length: usize) -> impl Iterator<Item = u32> {
        let mask = (1 << self.bits) - 1;
        (0..length).rev().map(move |place| (number >> (place * self.bits) & mask) as u32)
    }
}
