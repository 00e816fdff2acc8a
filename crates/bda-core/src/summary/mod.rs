//! What a report says of a distribution: its centre, its spread and its intervals.
//!
//! ```
//! use bda_core::Summary;
//! use bda_core::distribution::Beta;
//!
//! let summary = Summary::new(&Beta::new(0.5, 0.5)?, 0.95)?;
//! assert_eq!(summary.mean, Some(0.5));
//! assert_eq!(summary.hdi.len(), 2, "a U-shaped density is highest at both ends");
//! # Ok::<(), bda_core::Error>(())
//! ```

mod counts;
mod level_set;
mod single_peak;

use serde::{Deserialize, Serialize};

use crate::{Result, Univariate, require};

/// The greatest n for which a count from 0 to n lists its probabilities.
const LONGEST_LIST: f64 = 1000.0;

/// The figures that describe a distribution over single numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The mean, if it is finite.
    pub mean: Option<f64>,
    /// The standard deviation, if it is finite.
    pub sd: Option<f64>,
    /// The median.
    pub median: f64,
    /// The [`central_interval`].
    pub central: [f64; 2],
    /// The [`highest_density_region`].
    pub hdi: Vec<[f64; 2]>,
    /// For a count from 0 to n, where n is at most 1,000, the probability of each value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Vec<f64>>,
}

impl Summary {
    /// Summarises `distribution`, with intervals that hold a probability of `level`.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn new(distribution: &dyn Univariate, level: f64) -> Result<Self> {
        let (lower, upper) = (distribution.support().0, distribution.largest_count());
        let is_short_count = distribution.is_discrete() && lower >= 0.0 && upper <= LONGEST_LIST;
        let list = || (0..=upper as u32).map(|count| distribution.pdf(count.into())).collect();
        let central = central_interval(distribution, level)?;
        Ok(Self {
            central,
            hdi: region_near(distribution, level, central),
            mean: distribution.mean().filter(|mean| mean.is_finite()),
            sd: distribution.sd().filter(|sd| sd.is_finite()),
            median: distribution.median(),
            probabilities: is_short_count.then(list),
        })
    }
}

/// The interval that leaves (1 − `level`) / 2 in each tail, or less than that for a count.
///
/// # Errors
/// Unless `level` is between 0 and 1.
pub fn central_interval(distribution: &dyn Univariate, level: f64) -> Result<[f64; 2]> {
    let tail = 0.5 * (1.0 - require::fraction("level", level)?);
    Ok([distribution.quantile(tail), distribution.upper_quantile(tail)])
}

/// The shortest set that holds a probability of `level`, as closed intervals in order.
///
/// It has several pieces if the density has several peaks. For a count or a finite set it is the fewest
/// values that hold at least `level`, with neighbours joined. Where the density is flat, values nearer the median come first.
///
/// # Errors
/// Unless `level` is between 0 and 1.
pub fn highest_density_region(distribution: &dyn Univariate, level: f64) -> Result<Vec<[f64; 2]>> {
    Ok(region_near(distribution, level, central_interval(distribution, level)?))
}

fn region_near(distribution: &dyn Univariate, level: f64, central: [f64; 2]) -> Vec<[f64; 2]> {
    let (lower, upper) = distribution.support();
    if lower == upper {
        return vec![[lower, upper]];
    }
    let atoms = distribution.atoms();
    if let Some(region) = counts::among_atoms(distribution, &atoms, level) {
        return region;
    }
    if distribution.is_discrete() {
        return counts::region(distribution, level);
    }
    let turning_points = distribution.turning_points();
    if let [peak] = turning_points[..]
        && atoms.is_empty()
        && let Some(interval) = single_peak::interval(distribution, level, peak, central)
    {
        return vec![interval];
    }
    level_set::region(distribution, turning_points, level)
}
