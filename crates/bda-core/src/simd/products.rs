//! Dot products between the columns of tall blocks, a tile of registers at a time.

use std::ops::Range;

use fearless_simd::{Simd, f64x4, prelude::*};
use nalgebra::DMatrix;

use crate::{Rows, dispatch};

/// Rows are taken this many at a time, so that a tile's columns stay in the first-level cache.
const STRETCH: usize = 640;
/// The left columns are taken this many at a time, so that they stay in the second-level cache.
const PANEL: usize = 48;

/// Adds aᵀb to `out`: entry (i, j) gains the dot product of column i of `a` and column j of `b`.
///
/// ```
/// use bda_core::{Rows, nalgebra::DMatrix, simd};
///
/// let mut out = DMatrix::zeros(1, 2);
/// let b = Rows::from_columns(&[3.0, 4.0, 5.0, 6.0], 2);
/// simd::add_cross_products(Rows::from(&[1.0, 2.0]), b, &mut out);
/// assert_eq!(out.as_slice(), [11.0, 17.0]);
/// ```
///
/// # Panics
/// If the sizes disagree.
pub fn add_cross_products(a: Rows, b: Rows, out: &mut DMatrix<f64>) {
    assert_eq!(a.len(), b.len(), "the blocks must have the same rows");
    assert_eq!(out.shape(), (a.width(), b.width()), "there must be one entry per pair of columns");
    for rows in pieces(0..a.len(), STRETCH) {
        let mut product = Product::new(a.slice(rows.clone()), b.slice(rows), out.as_mut_slice());
        for left in pieces(0..a.width(), PANEL) {
            for right in pieces(0..b.width(), 4) {
                product.add_rectangle(left.clone(), right);
            }
        }
    }
}

/// Adds the lower triangle of aᵀa to `out`, a square matrix stored by column.
pub(crate) fn add_lower_squares(a: Rows, out: &mut [f64]) {
    for rows in pieces(0..a.len(), STRETCH) {
        let a = a.slice(rows);
        let mut product = Product::new(a, a, out);
        for right in pieces(0..a.width(), 4) {
            product.add_triangle(right.clone());
            product.add_rectangle(right.end..a.width(), right);
        }
    }
}

/// Cuts `range` into the fewest pieces of at most `longest`, as even as they can be: a thin tile
/// has too few independent sums to keep the processor busy.
fn pieces(range: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    let count = range.len().div_ceil(longest);
    let len = range.len().div_ceil(count.max(1));
    let longer = count - (len * count - range.len());
    let start = move |piece: usize| range.start + piece * len - piece.saturating_sub(longer);
    (0..count).map(move |piece| start(piece)..start(piece + 1))
}

struct Product<'a> {
    a: Rows<'a>,
    b: Rows<'a>,
    out: &'a mut [f64],
}

impl<'a> Product<'a> {
    fn new(a: Rows<'a>, b: Rows<'a>, out: &'a mut [f64]) -> Self {
        Self { a, b, out }
    }

    fn add_rectangle(&mut self, left: Range<usize>, right: Range<usize>) {
        match right.len() {
            1 => self.add_strip::<1>(left, right.start),
            2 => self.add_strip::<2>(left, right.start),
            3 => self.add_strip::<3>(left, right.start),
            _ => self.add_strip::<4>(left, right.start),
        }
    }

    fn add_strip<const B: usize>(&mut self, left: Range<usize>, j: usize) {
        dispatch!(s => for left in pieces(left, 3) {
            match left.len() {
                1 => self.add_tile::<_, 1, B, false>(s, left.start, j),
                2 => self.add_tile::<_, 2, B, false>(s, left.start, j),
                _ => self.add_tile::<_, 3, B, false>(s, left.start, j),
            }
        });
    }

    fn add_triangle(&mut self, columns: Range<usize>) {
        let i = columns.start;
        dispatch!(s => match columns.len() {
            1 => self.add_tile::<_, 1, 1, true>(s, i, i),
            2 => self.add_tile::<_, 2, 2, true>(s, i, i),
            3 => self.add_tile::<_, 3, 3, true>(s, i, i),
            _ => self.add_tile::<_, 4, 4, true>(s, i, i),
        });
    }

    /// The `A` × `B` entries from (`i`, `j`) on. Twelve sums and four operands fill the registers.
    #[inline(always)]
    fn add_tile<S: Simd, const A: usize, const B: usize, const TRIANGLE: bool>(
        &mut self,
        simd: S,
        i: usize,
        j: usize,
    ) {
        let steps = self.a.len() / 4;
        let (left, right) = (quads::<A>(self.a, i, steps), quads::<B>(self.b, j, steps));
        let zero = f64x4::splat(simd, 0.0);
        let mut sums = [[zero; A]; B];
        for step in 0..steps {
            let mut a = [zero; A];
            for (a, column) in a.iter_mut().zip(left) {
                *a = f64x4::load_array_ref(simd, &column[step]);
            }
            for (k, sums) in sums.iter_mut().enumerate() {
                let b = if TRIANGLE { a[k] } else { f64x4::load_array_ref(simd, &right[k][step]) };
                for (sum, a) in sums.iter_mut().zip(a).skip(if TRIANGLE { k } else { 0 }) {
                    *sum = a.mul_add(b, *sum);
                }
            }
        }
        let mut totals = [[0.0; A]; B];
        for (totals, sums) in totals.iter_mut().zip(sums) {
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total = sum.reduce_sum();
            }
        }
        for (k, totals) in totals.iter().enumerate() {
            let out = &mut self.out[(j + k) * self.a.width() + i..][..A];
            for (l, (out, total)) in out.iter_mut().zip(totals).enumerate() {
                *out += total;
                for row in 4 * steps..self.a.len() {
                    *out += self.a.column(i + l)[row] * self.b.column(j + k)[row];
                }
            }
        }
    }
}

/// `N` columns from `first` on, as `steps` groups of four rows.
#[inline(always)]
fn quads<const N: usize>(rows: Rows<'_>, first: usize, steps: usize) -> [&[[f64; 4]]; N] {
    let mut columns = [&[][..]; N];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = &rows.column(first + index).as_chunks().0[..steps];
    }
    columns
}
