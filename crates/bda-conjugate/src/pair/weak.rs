//! How little a default prior is worth.

use bda_core::{Family, Statistic};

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

/// The statistic of all the states' rows together.
pub(crate) fn pooled<F: Family>(states: &[(&F, &F::Statistic)]) -> Result<F::Statistic> {
    require_rows(states.len() as f64)?;
    let mut pooled = states[0].1.clone();
    states[1..].iter().for_each(|(_, part)| pooled.merge(part));
    Ok(pooled)
}

/// How many rows a prior's centre may be worth, given its squared distance from each state in that
/// state's sds. It then adds at most one residual's square to any of them.
pub(super) fn count_within(squared_distances: impl Iterator<Item = f64>) -> f64 {
    squared_distances.map(f64::recip).fold(WEAK_COUNT, f64::min).max(f64::MIN_POSITIVE.sqrt())
}
