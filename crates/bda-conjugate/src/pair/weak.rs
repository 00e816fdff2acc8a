//! How little a default prior is worth.

use crate::{Error, Result};

/// How many rows a default prior is worth for a location, which so spreads ten times as widely as
/// the rows do.
pub(super) const WEAK_COUNT: f64 = 0.01;
/// A default prior's guess at one state's spread, as a share of the pooled spread. It is low, since
/// a guess that is too high widens a narrow state, and one that is too low costs little.
pub(super) const WEAK_SPREAD: f64 = 0.2;

/// Requires a pooled statistic to have some `weight`.
pub(super) fn require_rows(weight: f64) -> Result<()> {
    if weight > 0.0 {
        return Ok(());
    }
    Err(Error::Invalid("there are no observed rows to scale a default prior to".into()))
}
