//! Where the missing values of a block are.

use std::ops::Range;

use crate::Rows;
use crate::family::kernels::any_missing;

/// The rows of a block that have gaps.
pub(super) struct Gaps {
    holed: Vec<usize>,
    blank: Vec<usize>,
    partial: Vec<usize>,
    /// Each pattern's part of `columns`, and of `partial`.
    patterns: Vec<(Range<usize>, Range<usize>)>,
    columns: Vec<usize>,
}

impl Gaps {
    pub(super) fn find(rows: Rows) -> Self {
        let holed = (0..rows.width()).filter(|&column| any_missing(rows.column(column))).collect();
        let (blank, partial, patterns, columns) = Default::default();
        let mut gaps = Self { holed, blank, partial, patterns, columns };
        if !gaps.holed.is_empty() {
            gaps.group(rows);
        }
        gaps
    }

    fn group(&mut self, rows: Rows) {
        // One bit per column, so that sorting brings equal patterns together.
        let words = rows.width().div_ceil(64);
        let mut bits = vec![0u64; rows.len() * words];
        for &j in &self.holed {
            for (mask, x) in bits.chunks_exact_mut(words).zip(rows.column(j)) {
                mask[j / 64] |= u64::from(x.is_nan()) << (j % 64);
            }
        }
        let mask = |&row: &usize| &bits[row * words..][..words];
        for row in (0..rows.len()).filter(|row| mask(row).iter().any(|&word| word != 0)) {
            let missing: u32 = mask(&row).iter().map(|word| word.count_ones()).sum();
            if missing as usize == rows.width() { &mut self.blank } else { &mut self.partial }
                .push(row);
        }
        self.partial.sort_by_key(|row| mask(row)[0]);
        let mut start = 0;
        for alike in self.partial.chunk_by(|a, b| mask(a).iter().eq(mask(b))) {
            let (first, mask) = (self.columns.len(), mask(&alike[0]));
            self.columns
                .extend(self.holed.iter().rev().filter(|&j| mask[j / 64] >> (j % 64) & 1 == 1));
            self.patterns.push((first..self.columns.len(), start..start + alike.len()));
            start += alike.len();
        }
    }

    /// The columns with any gap.
    pub(super) fn holed(&self) -> &[usize] {
        &self.holed
    }

    /// The rows with nothing observed.
    pub(super) fn blank(&self) -> &[usize] {
        &self.blank
    }

    /// The partly observed rows, pattern by pattern.
    pub(super) fn partial(&self) -> &[usize] {
        &self.partial
    }

    /// The missing columns of each pattern, last first, and the rows that have it.
    pub(super) fn patterns(&self) -> impl Iterator<Item = (&[usize], &[usize])> {
        let slices = |(columns, rows): &(Range<_>, Range<_>)| {
            (&self.columns[columns.clone()], &self.partial[rows.clone()])
        };
        self.patterns.iter().map(slices)
    }

    /// The row and column of each gap in the partly observed rows.
    pub(super) fn cells(&self) -> impl Iterator<Item = (usize, usize)> {
        self.patterns().flat_map(|(missing, rows)| {
            rows.iter().flat_map(move |&row| missing.iter().map(move |&column| (row, column)))
        })
    }
}
