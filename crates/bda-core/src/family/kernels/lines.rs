//! Several short tables at once.

use fearless_simd::f64x4;

use super::lookup::index;
use crate::simd::{Scratch, Simd, prelude::*};
use crate::{Rows, dispatch};

/// The tables that [`Lines`] works on at once.
pub(crate) const SIDE_BY_SIDE: usize = 4;

type Quad<T> = [T; SIDE_BY_SIDE];
/// A line for any byte, so that there are no bounds to check.
type Table = [Quad<f64>; 256];

/// A column of indices into several short tables. The tables are laid side by side, so that a row
/// costs one vector's load or addition for all of them.
pub(crate) struct Lines {
    /// A missing value has the spare last line.
    indices: Vec<u8>,
    table: Scratch,
    spare: usize,
}

impl Lines {
    /// For tables of `len` entries, unless they are too long to repay laying them out.
    pub(crate) fn new(x: &[f64], len: usize) -> Option<Self> {
        (len <= u8::MAX.into() && 2 * len <= x.len()).then(|| {
            let (mut indices, spare) = (vec![0; x.len()], len as f64);
            dispatch!(_ => for (out, &x) in indices.iter_mut().zip(x) {
                *out = index(if x < spare { x } else { spare }) as u8;
            });
            Self { indices, table: Scratch::new(size_of::<Table>() / size_of::<f64>()), spare: len }
        })
    }

    /// The cleared table, and the indices in whole quads and a remainder.
    fn parts(&mut self) -> (&mut Table, (&[Quad<u8>], &[u8])) {
        let table: &mut Table = self.table.as_chunks_mut().0.try_into().expect("it has that size");
        table[..=self.spare].fill([0.0; SIDE_BY_SIDE]);
        (table, self.indices.as_chunks())
    }

    /// [`write_entries`](super::lookup::write_entries) for each of `tables`, to a column of `out` each.
    pub(crate) fn write_entries<'a>(
        &mut self,
        tables: impl Iterator<Item = &'a [f64]>,
        out: &mut [f64],
    ) {
        let (len, (lines, (whole, rest))) = (self.indices.len(), self.parts());
        for (place, table) in tables.enumerate() {
            lines.iter_mut().zip(table).for_each(|(line, &entry)| line[place] = entry);
        }
        let mut unwanted = Scratch::new(SIDE_BY_SIDE * len - out.len());
        let mut columns = out.chunks_exact_mut(len).chain(unwanted.chunks_exact_mut(len));
        let columns = std::array::from_fn(|_| columns.next().unwrap_or_default().as_chunks_mut().0);
        dispatch!(s => read_lines(s, lines, whole, columns));
        for (place, column) in out.chunks_exact_mut(len).enumerate() {
            let last_rows = column[len - rest.len()..].iter_mut().zip(rest);
            last_rows.for_each(|(out, &at)| *out = lines[usize::from(at)][place]);
        }
    }

    /// [`tally`](super::lookup::tally) for one table. Rows take its places in turn, so that few wait on the last addition.
    pub(crate) fn tally_one(&mut self, table: &mut [f64], weights: &[f64]) {
        let (lines, (whole, rest)) = self.parts();
        let mut add = |indices: &[u8], weights: &[f64]| {
            for (place, (&at, weight)) in indices.iter().zip(weights).enumerate() {
                lines[usize::from(at)][place] += weight;
            }
        };
        let (weights, last_weights) = weights.as_chunks::<SIDE_BY_SIDE>();
        whole.iter().zip(weights).for_each(|(indices, weights)| add(indices, weights));
        add(rest, last_weights);
        table.iter_mut().zip(&*lines).for_each(|(entry, line)| *entry += line.iter().sum::<f64>());
    }

    /// [`tally`](super::lookup::tally) for each of `tables`, with a column of `weights` each.
    pub(crate) fn tally<'a>(&mut self, tables: impl Iterator<Item = &'a mut [f64]>, weights: Rows) {
        let (lines, (whole, rest)) = self.parts();
        let column = |place| weights.column(place % weights.width()).as_chunks().0;
        dispatch!(s => add_to_lines(s, lines, whole, std::array::from_fn(column)));
        for (place, table) in tables.enumerate() {
            let last_rows = weights.column(place)[weights.len() - rest.len()..].iter().zip(rest);
            last_rows.for_each(|(weight, &at)| lines[usize::from(at)][place] += weight);
            table.iter_mut().zip(&*lines).for_each(|(entry, line)| *entry += line[place]);
        }
    }
}

#[inline(always)]
fn read_lines<S: Simd>(
    simd: S,
    lines: &Table,
    indices: &[Quad<u8>],
    [a, b, c, d]: Quad<&mut [Quad<f64>]>,
) {
    for ((((indices, a), b), c), d) in indices.iter().zip(a).zip(b).zip(c).zip(d) {
        let mut rows = [f64x4::splat(simd, 0.0); SIDE_BY_SIDE];
        for (row, &at) in rows.iter_mut().zip(indices) {
            *row = f64x4::load_array_ref(simd, &lines[usize::from(at)]);
        }
        let entries = transposed(rows);
        [*a, *b, *c, *d] =
            [entries[0].into(), entries[1].into(), entries[2].into(), entries[3].into()];
    }
}

#[inline(always)]
fn add_to_lines<S: Simd>(
    simd: S,
    lines: &mut Table,
    indices: &[Quad<u8>],
    [a, b, c, d]: Quad<&[Quad<f64>]>,
) {
    for ((((&indices, a), b), c), d) in indices.iter().zip(a).zip(b).zip(c).zip(d) {
        let load = f64x4::load_array_ref;
        let rows = transposed([load(simd, a), load(simd, b), load(simd, c), load(simd, d)]);
        for row in 0..SIDE_BY_SIDE {
            let line = &mut lines[usize::from(indices[row])];
            (f64x4::load_array_ref(simd, line) + rows[row]).store_array(line);
        }
    }
}

#[inline(always)]
fn transposed<S: Simd>([a, b, c, d]: Quad<f64x4<S>>) -> Quad<f64x4<S>> {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) =
        (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}
