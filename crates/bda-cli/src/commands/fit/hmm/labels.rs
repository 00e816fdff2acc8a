//! From a column of `--labels` to known states.

use anyhow::{Result, bail, ensure};

use crate::failure::listed;
use crate::input::renumber;

/// The column of `--labels`.
pub(super) struct Labelled {
    /// Each row's index among the labels `seen`, or NaN.
    pub(super) values: Vec<f64>,
    pub(super) seen: Vec<String>,
}

impl Labelled {
    /// The states that the labels call for. With unlabelled rows, that is at least the `usual`.
    pub(super) fn states(&self, usual: usize) -> usize {
        let is_partial = self.values.iter().any(|value| value.is_nan());
        self.seen.len().max(if is_partial { usual } else { 1 })
    }

    /// The names of the first states, among which are all the labels. Labels that are numbers of
    /// states stand for those states. If the states are `ordered`, so are the labels in the data.
    pub(super) fn names(
        &self,
        states: usize,
        given: Option<&[String]>,
        ordered: bool,
    ) -> Result<Vec<String>> {
        let (seen, count) = (&self.seen, self.seen.len());
        ensure!(count > 0, "the --labels column has no values");
        ensure!(count <= states, "there are {count} different --labels, but only {states} states");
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
            None if ordered => Ok(self.by_appearance()),
            None => Ok(seen.clone()),
        }
    }

    fn by_appearance(&self) -> Vec<String> {
        let mut is_new = vec![true; self.seen.len()];
        let labels =
            self.values.iter().filter(|value| !value.is_nan()).map(|value| *value as usize);
        let firsts = labels.filter(|label| std::mem::take(&mut is_new[*label]));
        firsts.map(|label| self.seen[label].clone()).collect()
    }

    /// Each row's state, as an index of the states' `names`.
    pub(super) fn into_states(mut self, names: &[String]) -> Vec<f64> {
        let state = |label| names.iter().position(|name| name == label);
        let states: Vec<_> = self.seen.iter().filter_map(state).collect();
        renumber(&mut self.values, &states);
        self.values
    }
}
