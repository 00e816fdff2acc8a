//! From a column of `--labels` to known states.

use anyhow::{Result, bail, ensure};

use crate::failure::listed;

/// The names of the first states, among which are all the labels `seen`. Labels that are numbers
/// of states stand for those states.
pub(super) fn label_names(
    seen: &[String],
    states: usize,
    given: Option<&[String]>,
) -> Result<Vec<String>> {
    ensure!(!seen.is_empty(), "the --labels column has no values");
    ensure!(
        seen.len() <= states,
        "there are {} different --labels, but only {states} states",
        seen.len()
    );
    let numbers: Vec<_> = (1..=states).map(|number| number.to_string()).collect();
    let covers = |names: &[String]| seen.iter().all(|label| names.contains(label));
    match given {
        Some(names) if covers(names) => Ok(names.to_vec()),
        Some(names) => bail!(
            "the --labels are {}, but --init calls its states {}",
            listed(seen),
            listed(names)
        ),
        None if covers(&numbers) => Ok(numbers),
        None => Ok(seen.to_vec()),
    }
}

/// The labels `seen`, in the order in which `values` first index them.
pub(super) fn by_appearance(seen: &[String], values: &[f64]) -> Vec<String> {
    let mut is_new = vec![true; seen.len()];
    let labels = values.iter().filter(|value| !value.is_nan()).map(|value| *value as usize);
    labels
        .filter(|label| std::mem::take(&mut is_new[*label]))
        .map(|label| seen[label].clone())
        .collect()
}

/// `values`, which index the labels `seen`, as indices of the states' `names`.
pub(super) fn as_states(mut values: Vec<f64>, seen: &[String], names: &[String]) -> Vec<f64> {
    let state =
        |label| names.iter().position(|name| name == label).map_or(f64::NAN, |state| state as f64);
    let states: Vec<_> = seen.iter().map(state).collect();
    values
        .iter_mut()
        .filter(|value| !value.is_nan())
        .for_each(|value| *value = states[*value as usize]);
    values
}
