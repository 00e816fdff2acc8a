//! How often each window of symbols was seen. Memory follows the windows seen.

use std::ops::Range;

use foldhash::HashMap;

use super::windows::Numbering;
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
        let mut table = Self { length, symbols: Vec::new(), counts: Vec::new() };
        if let Some(numbering) = Numbering::if_small(n_symbols, length, rows) {
            let mut counts = vec![0.0; numbering.size];
            windows.for_each(|(window, weight)| counts[numbering.number(window)] += weight);
            for (number, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
                table.symbols.extend(numbering.window(number));
                table.counts.push(count);
            }
            return Ok(table);
        }
        let mut counts = HashMap::<_, f64>::default();
        for (window, weight) in windows.filter(|(_, weight)| *weight > 0.0) {
            *counts.entry(window).or_default() += weight;
            ensure!(
                counts.len() * length <= MAX_STORED,
                "the order is too high: its contexts would hold over {MAX_STORED} symbols"
            );
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|(window, _)| *window);
        for (window, count) in counts {
            table.symbols.extend(window);
            table.counts.push(count);
        }
        Ok(table)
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
