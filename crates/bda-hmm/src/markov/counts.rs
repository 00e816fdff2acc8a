//! How often each window of symbols was seen. Memory follows the windows seen.

use std::ops::Range;

use rayon::prelude::*;

use super::windows::Packing;
use crate::Result;
use crate::error::ensure;

/// The most symbols that the distinct windows may hold between them.
const MAX_STORED: usize = 1 << 27;

/// Distinct windows of one length, sorted, so that those with one context lie together.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Counts {
    length: usize,
    symbols: Vec<u32>,
    counts: Vec<f64>,
}

impl Counts {
    /// Adds up weighted windows of one `length`, of which there are at most `rows`.
    pub(super) fn of<'a>(
        windows: impl Iterator<Item = (&'a [u32], f64)>,
        length: usize,
        n_symbols: usize,
        rows: usize,
    ) -> Result<Self> {
        let packing = Packing::new(n_symbols);
        if length > packing.capacity() {
            let distinct = summed(windows.collect());
            return Self::from_sorted(length, &distinct, |window| window.iter().copied());
        }
        let numbers = windows.map(|(window, weight)| (packing.pack(window), weight));
        let distinct = if let Some(size) = packing.table_size(length, 4 * rows) {
            let mut counts = vec![0.0; size];
            numbers.for_each(|(number, weight)| counts[number as usize] += weight);
            (0..).zip(counts).filter(|(_, count)| *count > 0.0).collect()
        } else {
            let mut all = Vec::with_capacity(rows);
            numbers.for_each(|number| all.push(number));
            summed(all)
        };
        Self::from_sorted(length, &distinct, |number| packing.unpack(number, length))
    }

    fn from_sorted<Key: Copy, Symbols: Iterator<Item = u32>>(
        length: usize,
        distinct: &[(Key, f64)],
        symbols_of: impl Fn(Key) -> Symbols,
    ) -> Result<Self> {
        ensure!(
            distinct.len() * length <= MAX_STORED,
            "the order is too high: its contexts would hold over {MAX_STORED} symbols"
        );
        let mut symbols = Vec::with_capacity(distinct.len() * length);
        distinct.iter().for_each(|&(key, _)| symbols.extend(symbols_of(key)));
        Ok(Self { length, symbols, counts: distinct.iter().map(|(_, count)| *count).collect() })
    }

    /// The same rows, counted with one symbol less of context.
    pub(super) fn shortened(&self, n_symbols: usize) -> Result<Self> {
        let windows = self.iter().map(|(window, count)| (&window[1..], count));
        Self::of(windows, self.length - 1, n_symbols, self.len())
    }

    /// The number of symbols in a window.
    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// The number of distinct windows.
    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn window(&self, index: usize) -> &[u32] {
        &self.symbols[index * self.length..][..self.length]
    }

    pub(super) fn counts(&self) -> &[f64] {
        &self.counts
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&[u32], f64)> {
        self.counts.iter().enumerate().map(|(index, &count)| (self.window(index), count))
    }

    /// The ranges of windows that differ only in their last symbol.
    pub(super) fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let context = |index: usize| &self.window(index)[..self.length - 1];
        let mut first = 0;
        (1..=self.len())
            .filter(move |&end| end == self.len() || context(end) != context(end - 1))
            .map(move |end| std::mem::replace(&mut first, end)..end)
    }
}

/// Sorts the keys, and adds up the weights of each. Those of weight 0 are left out.
fn summed<Key: Ord + Send>(mut weighted: Vec<(Key, f64)>) -> Vec<(Key, f64)> {
    weighted.retain(|(_, weight)| *weight > 0.0);
    weighted.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    weighted.dedup_by(|later, first| {
        let same = later.0 == first.0;
        if same {
            first.1 += later.1;
        }
        same
    });
    weighted
}
