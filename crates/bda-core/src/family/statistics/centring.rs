//! What the statistics that are centred on a mean have in common.

use crate::simd::{self, prelude::*};
use crate::{Error, Result, require};

/// Sums of squares are taken about a guess at the mean, and then corrected. When the correction
/// leaves less than this share of them, too many digits are gone and the guess is replaced.
pub(super) const HEAVY_CANCELLATION: f64 = 1e-3;

/// The first pass finds the mean, the second its last bits, and the third the squares about it.
pub(super) const MOST_PASSES: usize = 3;

/// The check on a statistic that is read from outside.
pub(super) fn require_sizes(weight: f64, agree: bool) -> Result<()> {
    require::non_negative("weight", weight)?;
    if agree { Ok(()) } else { Err(Error::Shape("the statistic's sizes disagree".into())) }
}

/// Writes each value's distance from `centre` times the root of its weight, and then zeros. A value
/// with no weight gives 0, whatever it is.
pub(super) fn write_scaled(values: &[f64], centre: f64, roots: &[f64], out: &mut [f64]) {
    let (out, padding) = out.split_at_mut(roots.len());
    padding.fill(0.0);
    simd::pass!(out, [values, roots] => |_, [x, root]| {
        simd::zero_unless(root.simd_gt(0.0), (x - centre) * root)
    });
}
