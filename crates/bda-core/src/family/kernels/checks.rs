//! The values that the families take, checked at the speed of memory.

use std::ops::RangeInclusive;

use crate::simd::{self, f64x8, prelude::*};
use crate::{Error, Result, Rows, dispatch};

/// The least number above 0.
pub(crate) const ABOVE_ZERO: f64 = 0f64.next_up();

pub(crate) fn require_finite(rows: Rows, column: usize) -> Result<()> {
    require_within(rows, column, f64::MIN..=f64::MAX, "finite")
}

pub(crate) fn require_non_negative(rows: Rows, column: usize) -> Result<()> {
    require_within(rows, column, 0.0..=f64::MAX, "finite, and 0 or more")
}

pub(crate) fn require_counts(rows: Rows, column: usize) -> Result<()> {
    require_whole(rows, column, f64::MAX, "a whole number, 0 or more")
}

/// Requires every value to be missing or in `range`.
pub(crate) fn require_within(
    rows: Rows,
    column: usize,
    range: RangeInclusive<f64>,
    expected: &'static str,
) -> Result<()> {
    require::<false>(rows, column, range.into_inner(), expected)
}

/// Requires every value to be missing or a whole number from 0 to `most`.
pub(crate) fn require_whole(
    rows: Rows,
    column: usize,
    most: f64,
    expected: &'static str,
) -> Result<()> {
    require::<true>(rows, column, (0.0, most), expected)
}

fn require<const WHOLE: bool>(
    rows: Rows,
    column: usize,
    (least, most): (f64, f64),
    expected: &'static str,
) -> Result<()> {
    let values = rows.column(column);
    // Every comparison with a missing value is false.
    let any_fault = dispatch!(s => {
        let none = f64x8::splat(s, 0.0).is_nan();
        simd::fold(s, none, [values], #[inline(always)] |faults, [x]| {
            let outside = x.simd_lt(least) | x.simd_gt(most);
            faults | if WHOLE { outside | x.simd_gt(x.floor()) } else { outside }
        })
        .any_true()
    });
    let is_fault = |&x: &f64| x < least || x > most || (WHOLE && x > x.floor());
    let row = any_fault.then(|| values.iter().position(is_fault)).flatten();
    row.map_or(Ok(()), |row| Err(Error::Value { row, column, value: values[row], expected }))
}
