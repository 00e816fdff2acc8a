//! The small languages of the command line. Clap reports a fault in one as bad usage.

use std::ops::RangeInclusive;

pub(crate) use bda_conjugate::syntax::DistributionSpec;

/// A parser of `N` and of `LOW..HIGH`, which includes both ends, from `least` to `most`.
pub(crate) fn sizes(
    least: usize,
    most: usize,
) -> impl Fn(&str) -> Result<RangeInclusive<usize>, String> + Clone {
    move |text| {
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        let size =
            |part: &str| part.trim().parse().ok().filter(|size| (least..=most).contains(size));
        match (size(low), size(high.trim_start_matches('='))) {
            (Some(low), Some(high)) if low <= high => Ok(low..=high),
            _ => Err(format!(
                "it must be a number from {least} to the limit of {most}, or a range such as 1..4"
            )),
        }
    }
}
