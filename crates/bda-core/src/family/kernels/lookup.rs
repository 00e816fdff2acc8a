//! Reading tables at the whole numbers of a column.

use super::add_observed;
use crate::dispatch;
use crate::simd::{LANES, Simd, f64x8, prelude::*};

/// Adding 2⁵² to a whole number leaves that number in the low bits.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// A whole number below 2³² as an index, faster than a saturating cast. NaN gives any index.
#[inline(always)]
pub(crate) fn index(x: f64) -> usize {
    (x + TWO_TO_52).to_bits() as u32 as usize
}

/// The indices of the values below `len`, and 0 for the others and for the missing ones.
#[inline(always)]
pub(crate) fn indices<S: Simd>(x: f64x8<S>, len: usize) -> [u64; LANES] {
    let within = x.simd_lt(len as f64).select(x, f64x8::splat(x.simd, 0.0));
    ((within + TWO_TO_52).to_bits() - TWO_TO_52.to_bits()).to_array()
}

#[inline(always)]
pub(crate) fn gather<S: Simd>(simd: S, table: &[f64], indices: &[u64; LANES]) -> f64x8<S> {
    let mut values = [0.0; LANES];
    for (value, &index) in values.iter_mut().zip(indices) {
        *value = table[index as usize];
    }
    f64x8::load_array(simd, values)
}

/// Adds the entry of `table` at `x` to `out`, or nothing where `x` is missing.
pub(crate) fn add_entries(table: &[f64], x: &[f64], out: &mut [f64]) {
    add_observed!(out, [x] => |[x]| gather(x.simd, table, &indices(x, table.len())));
}

/// A column of indices into tables of under 256 entries, for reading many such tables.
pub(crate) struct SmallIndices(Vec<u8>);

impl SmallIndices {
    /// The index of a missing value.
    pub(crate) const MISSING: usize = 255;

    pub(crate) fn new(x: &[f64]) -> Self {
        let mut indices = vec![0; x.len()];
        let last = Self::MISSING as f64;
        dispatch!(_ => for (out, &x) in indices.iter_mut().zip(x) {
            *out = index(if x < last { x } else { last }) as u8;
        });
        Self(indices)
    }

    /// [`add_entries`] for each table and its column of `out`, with no bounds to check and no mask.
    pub(crate) fn add_entries<'a>(&self, tables: impl Iterator<Item = (&'a [f64], &'a mut [f64])>) {
        let (mut padded, (whole, rest)) = ([0.0; 256], self.0.as_chunks::<LANES>());
        for (table, out) in tables {
            padded[..table.len()].copy_from_slice(table);
            let (out, out_rest) = out.as_chunks_mut::<LANES>();
            let padded = &padded;
            dispatch!(s => for (out, indices) in out.iter_mut().zip(whole) {
                let entries = f64x8::from_fn(s, #[inline(always)] |lane| padded[usize::from(indices[lane])]);
                (f64x8::load_array_ref(s, out) + entries).store_array(out);
            });
            out_rest.iter_mut().zip(rest).for_each(|(out, &at)| *out += padded[usize::from(at)]);
        }
    }
}
