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
        for left in pieces(left, 3) {
            match left.len() {
                1 => self.add_tile::<1, B, false>(left.start, j),
                2 => self.add_tile::<2, B, false>(left.start, j),
                _ => self.add_tile::<3, B, false>(left.start, j),
            }
        }
    }

    fn add_triangle(&mut self, columns: Range<usize>) {
        let i = columns.start;
        match columns.len() {
            1 => self.add_tile::<1, 1, true>(i, i),
            2 => self.add_tile::<2, 2, true>(i, i),
            3 => self.add_tile::<3, 3, true>(i, i),
            _ => self.add_tile::<4, 4, true>(i, i),
        }
    }

    /// The `A` × `B` entries from (`i`, `j`) on.
    fn add_tile<const A: usize, const B: usize, const TRIANGLE: bool>(
        &mut self,
        i: usize,
        j: usize,
    ) {
        let left: [_; A] = std::array::from_fn(|l| self.a.column(i + l));
        let right: [_; B] = std::array::from_fn(|k| self.b.column(j + k));
        let mut totals = dispatch!(s => dot_products::<_, A, B, TRIANGLE>(s, left, right));
        for row in self.a.len() / 4 * 4..self.a.len() {
            for (totals, right) in totals.iter_mut().zip(right) {
                totals
                    .iter_mut()
                    .zip(left)
                    .for_each(|(total, left)| *total += left[row] * right[row]);
            }
        }
        for (k, totals) in totals.iter().enumerate() {
            let out = &mut self.out[(j + k) * self.a.width() + i..][..A];
            out.iter_mut().zip(totals).for_each(|(out, total)| *out += total);
        }
    }
}

/// The dot products over whole groups of four rows. Twelve sums and four operands fill the
/// registers. In a `TRIANGLE` the two sets of columns are the same, and the upper part is left out.
#[inline(always)]
fn dot_products<S: Simd, const A: usize, const B: usize, const TRIANGLE: bool>(
    simd: S,
    left: [&[f64]; A],
    right: [&[f64]; B],
) -> [[f64; A]; B] {
    let steps = left[0].len() / 4;
    let (left, right) = (quads(left, steps), quads(right, steps));
    let zero = f64x4::splat(simd, 0.0);
    let mut sums = [[zero; A]; B];
    // Counted loops unroll, which keeps the tile in registers.
    for step in 0..steps {
        let mut a = [zero; A];
        for l in 0..A {
            a[l] = f64x4::load_array_ref(simd, &left[l][step]);
        }
        for k in 0..B {
            let b = if TRIANGLE { a[k] } else { f64x4::load_array_ref(simd, &right[k][step]) };
            for l in 0..A {
                if !TRIANGLE || l >= k {
                    sums[k][l] = a[l].mul_add(b, sums[k][l]);
                }
            }
        }
    }
    let mut totals = [[0.0; A]; B];
    for k in 0..B {
        for l in 0..A {
            totals[k][l] = sums[k][l].reduce_sum();
        }
    }
    totals
}

/// Each column as `steps` groups of four rows.
#[inline(always)]
fn quads<const N: usize>(columns: [&[f64]; N], steps: usize) -> [&[[f64; 4]]; N] {
    let mut quads = [&[][..]; N];
    for index in 0..N {
        quads[index] = &columns[index].as_chunks().0[..steps];
    }
    quads
}
