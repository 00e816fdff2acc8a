//! Reading and adding to tables at the whole numbers of a column.

use std::hint::select_unpredictable;

use super::write_observed;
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

/// Writes the entry of `table` at `x`, or 0 where `x` is missing.
pub(crate) fn write_entries(table: &[f64], x: &[f64], out: &mut [f64]) {
    write_observed!(out, [x] => |[x]| gather(x.simd, table, &indices(x, table.len())));
}

/// Adds each weight to the entry of `table` at `x`, unless that is missing.
pub(crate) fn tally(table: &mut [f64], x: &[f64], weights: &[f64]) {
    for (&x, weight) in x.iter().zip(weights) {
        // Selects, not a branch, which gaps would make unpredictable.
        let (at, weight) = select_unpredictable(x.is_nan(), (0, 0), (index(x), weight.to_bits()));
        table[at] += f64::from_bits(weight);
    }
}
