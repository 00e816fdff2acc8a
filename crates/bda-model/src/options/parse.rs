//! Reading the options from a command line.

use std::ops::RangeInclusive;

use bda_conjugate::syntax::DistributionSpec;
use clap::builder::{PossibleValue, PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use serde::de::DeserializeOwned;

/// A value as serde names it, and its help.
type Choice = (&'static str, &'static str);

pub(super) const STARTS: [Choice; 2] =
    [("free", "Fitted"), ("stationary", "Tied to the transitions")];
pub(super) const TOPOLOGIES: [Choice; 2] =
    [("full", "From any state to any"), ("left-right", "Start in state 1; stay or move on by one")];
pub(super) const METHODS: [Choice; 4] = [
    ("ml", "Maximum likelihood"),
    ("map", "The posterior mode"),
    ("vb", "Variational Bayes"),
    ("gibbs", "Gibbs sampling"),
];

pub(super) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    choices: &[Choice],
) -> impl TypedValueParser<Value = T> + use<T> {
    let names = choices.iter().map(|&(name, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

pub(super) fn count(least: u64, most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most as u64)
}

/// A parser of `N` and of `LOW..HIGH`, which includes both ends, from `least` to `most`.
pub(super) fn sizes(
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

pub(super) fn prior_on(text: &str) -> Result<(String, DistributionSpec), String> {
    // Both the column's name and the distribution may hold an equals sign.
    let split = |(place, _)| Some((place, text[place + 1..].parse::<DistributionSpec>().ok()?));
    match (text.match_indices('=').find_map(split), text.split_once('=')) {
        (Some((place, distribution)), _) => Ok((text[..place].trim().to_owned(), distribution)),
        (None, Some((target, rest))) if text.parse::<DistributionSpec>().is_err() => {
            Ok((target.to_owned(), distribution(rest)?))
        }
        _ => Err("say what the prior is on, as in 'count=gamma(1,0.05)'".into()),
    }
}

/// The same, where a distribution alone is on the transitions.
pub(super) fn prior_on_moves(text: &str) -> Result<(String, DistributionSpec), String> {
    prior_on(text).or_else(|_| Ok(("transitions".into(), distribution(text)?)))
}

fn distribution(text: &str) -> Result<DistributionSpec, String> {
    text.parse::<DistributionSpec>().map_err(|error| error.to_string())
}
