//! The summaries of weighted rows that families are fitted from, and that priors are updated with.

mod histogram;
mod log_moments;
mod moments;
mod scatter;
mod totals;
mod triangle;

pub use histogram::Histogram;
pub use log_moments::LogMoments;
pub use moments::Moments;
pub use scatter::Scatter;
pub use totals::{Counts, EventTotals, TrialTotals};
pub use triangle::Triangle;

use crate::{Error, Result, require};

/// Sums of squares are taken about a guess at the mean, and then corrected. When the correction
/// leaves less than this share of them, too many digits are gone and the guess is replaced.
const HEAVY_CANCELLATION: f64 = 1e-3;

/// The first pass finds the mean, the second its last bits, and the third the squares about it.
const MOST_PASSES: usize = 3;

/// The check on a statistic that is read from outside.
fn require_sizes(weight: f64, agree: bool) -> Result<()> {
    require::non_negative("weight", weight)?;
    if agree { Ok(()) } else { Err(Error::Invalid("the statistic's sizes disagree".into())) }
}

/// Where a mean lands when rows of mean `other` make up `share` of the whole.
fn blend(mean: f64, other: f64, share: f64, own_share: f64) -> f64 {
    // From the heavier side: the lighter may be an outlier whose rounding exceeds the result.
    if share <= 0.5 { mean + (other - mean) * share } else { other + (mean - other) * own_share }
}
