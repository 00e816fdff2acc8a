//! Reading tables at the whole numbers of a column.

use crate::dispatch;
use crate::simd::{self, LANES, Simd, f64x8, prelude::*};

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

/// Adds each table's entry at `x` to that table's column of `out`, or nothing where `x` is missing.
pub(crate) fn add_entries(tables: &[&[f64]], x: &[f64], out: &mut [f64]) {
    let Some(len) = tables.first().map(|table| table.len()) else { return };
    let (whole, rest) = x.as_chunks::<LANES>();
    dispatch!(s => for (step, values) in whole.iter().enumerate() {
        let values = f64x8::load_array_ref(s, values);
        let indices = indices(values, len);
        for (state, table) in tables.iter().enumerate() {
            let out = &mut out[state * x.len() + step * LANES..][..LANES];
            let entries = simd::observed(values, gather(s, &table[..len], &indices));
            (f64x8::from_slice(s, out) + entries).store_slice(out);
        }
    });
    for (row, &value) in (x.len() - rest.len()..).zip(rest).filter(|(_, x)| !x.is_nan()) {
        for (state, table) in tables.iter().enumerate() {
            out[state * x.len() + row] += table[index(value)];
        }
    }
}
