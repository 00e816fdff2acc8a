//! The rows whose states are known, and which state each label names.

use bda_core::report::{distinct_name, listed, quoted};
use bda_core::{ensure, usage};
use bda_hmm::internal::AbsorbingStates;
use bda_hmm::{MAX_STATES, Topology};

use crate::{Column, HmmOptions};
use crate::{Result, Sequences};

pub(super) const USUAL_STATES: usize = 2;
/// The most ways to place the labelled states of a left-right chain that are each fitted.
const MOST_PLACINGS: usize = 20;

/// Known states: those in a column of labels, and the symbols that show an exact state.
#[derive(Default)]
pub(super) struct Labels {
    /// Each row's index among the labels `seen`, or NaN. Empty if none is seen.
    values: Vec<f64>,
    seen: Vec<String>,
    /// How many of those come from the column of labels. They are the first.
    in_column: usize,
    /// Those that are never left.
    terminal: Vec<usize>,
}

/// Any `names`, and then a number for each further one of the `states`.
pub(super) fn numbered_after(mut names: Vec<String>, states: usize) -> Vec<String> {
    for number in names.len() + 1..=states.min(MAX_STATES) {
        names.push(distinct_name(&number.to_string(), &names));
    }
    names
}

impl Labels {
    /// Reads `rows`, which have these `columns`. The model's own are the first `width`.
    pub(super) fn read(
        options: &HmmOptions,
        rows: &Sequences,
        columns: &[Column],
        width: usize,
    ) -> Result<Self> {
        let mut labels = Self::default();
        if options.label_column().is_some() {
            labels.values = rows.rows().column(width).to_vec();
            labels.seen = columns[width].symbols.clone().unwrap_or_default();
            labels.in_column = labels.seen.len();
        }
        // A model to start from shows its exact states by its own emissions.
        for name in options.timing.exact.iter().filter(|_| options.init.is_none()) {
            labels.add_entries(name, rows, &columns[..width]);
            usage!(
                labels.seen.contains(name) || ["all", "none"].contains(&name.as_str()),
                "nothing shows when a sequence enters the --exact state {}: mark those rows with --labels, or with that symbol in a categorical column",
                quoted(name)
            );
        }
        if !labels.seen.is_empty() && !options.is_mixture() {
            let only_declared = options.only_declared_absorbing;
            let states = labels.seen.len() + usize::from(labels.is_partial());
            let found = AbsorbingStates { declared: Vec::new(), only_declared }.resolve(
                rows,
                Some(&labels.values),
                states,
            )?;
            let declared = || options.absorbing.iter().chain(&options.timing.exact);
            let is_terminal = |label: &usize| {
                found.contains(label) || declared().any(|name| *name == labels.seen[*label])
            };
            labels.terminal = (0..labels.seen.len()).filter(is_terminal).collect();
        }
        Ok(labels)
    }

    /// Unless there is a label `name`, gives it to the rows that show that symbol in a response.
    fn add_entries(&mut self, name: &String, rows: &Sequences, columns: &[Column]) {
        let symbol =
            |column: &Column| column.symbols.iter().flatten().position(|each| each == name);
        let responses = columns.iter().enumerate().filter(|(_, column)| column.is_response);
        let shown = responses.filter_map(|(place, column)| Some((place, symbol(column)?))).next();
        let Some((column, symbol)) = shown.filter(|_| !self.seen.contains(name)) else { return };
        self.values.resize(rows.len(), f64::NAN);
        for (label, &value) in self.values.iter_mut().zip(rows.rows().column(column)) {
            *label = if value == symbol as f64 { self.seen.len() as f64 } else { *label };
        }
        self.seen.push(name.clone());
    }

    fn is_partial(&self) -> bool {
        self.seen.is_empty() || self.values.iter().any(|value| value.is_nan())
    }

    /// The states that the labels call for. Unlabelled rows need one that is not absorbing.
    pub(super) fn states(&self) -> usize {
        let least = if self.is_partial() { USUAL_STATES.max(self.terminal.len() + 1) } else { 1 };
        self.seen.len().max(least)
    }

    /// Whether, among any number of states from `fewest` up, the labels name the same ones.
    pub(super) fn have_fixed_places(&self, fewest: usize, topology: Topology) -> bool {
        self.are_among(&numbered_after(Vec::new(), fewest))
            || self.terminal.is_empty() && topology != Topology::LeftRight
    }

    fn are_among(&self, names: &[String]) -> bool {
        self.seen.iter().all(|label| names.contains(label))
    }

    /// Requires that the `names` of a model to start from have all the labels.
    pub(super) fn require_among(&self, names: &[String]) -> Result<()> {
        ensure!(
            self.are_among(names),
            "the --labels are {}, but --init calls its states {}",
            listed(&self.seen),
            listed(names)
        );
        Ok(())
    }

    /// The names of so many `states` whose order is given: numbers, or else the labels in turn.
    pub(super) fn in_first_states(&self, states: usize) -> Result<Vec<String>> {
        let count = self.seen.len();
        ensure!(count <= states, "there are {count} different --labels, but only {states} states");
        let numbers = numbered_after(Vec::new(), states);
        Ok(if self.are_among(&numbers) {
            numbers
        } else {
            numbered_after(self.seen.clone(), states)
        })
    }

    /// Each way to name so many `states` that is worth a fit. Labels that are numbers of states stand
    /// for those states, and absorbing states follow the unlabelled ones. In a left-right chain the
    /// others come as the `rows` show them, but only a fit can say where among the unlabelled.
    pub(super) fn namings(
        &self,
        states: usize,
        topology: Topology,
        rows: &Sequences,
    ) -> Result<Vec<Vec<String>>> {
        let plain = self.in_first_states(states)?;
        let count = self.seen.len();
        let is_ordered = topology == Topology::LeftRight;
        let numbers = numbered_after(Vec::new(), states);
        if plain == numbers || !is_ordered && (count == states || self.terminal.is_empty()) {
            return Ok(vec![plain]);
        }
        let order = if is_ordered { self.in_order_of_time(rows) } else { (0..count).collect() };
        let (last, first): (Vec<_>, _) =
            order.into_iter().partition(|label| self.terminal.contains(label));
        let name = |places: Vec<usize>| {
            let mut names: Vec<_> =
                numbers.iter().map(|each| distinct_name(each, &self.seen)).collect();
            let places = places.into_iter().chain(numbers.len() - last.len()..);
            for (place, &label) in places.zip(first.iter().chain(&last)) {
                names[place].clone_from(&self.seen[label]);
            }
            names
        };
        let room = numbers.len() - last.len();
        let number =
            |label: &usize| numbers[..room].iter().position(|each| *each == self.seen[*label]);
        Ok(match first.iter().map(number).collect() {
            Some(places) => vec![name(places)],
            None => {
                let most = if is_ordered { MOST_PLACINGS } else { 1 };
                combinations(first.len(), room).take(most).map(name).collect()
            }
        })
    }

    /// The labels, each after those that it follows in any sequence.
    fn in_order_of_time(&self, rows: &Sequences) -> Vec<usize> {
        let mut successions = std::collections::BTreeSet::new();
        for range in rows.ranges() {
            let known = || self.values[range.clone()].iter().filter(|value| !value.is_nan());
            let changes = known().zip(known().skip(1)).filter(|(from, to)| from != to);
            successions.extend(changes.map(|(from, to)| (*from as usize, *to as usize)));
        }
        let mut depths = vec![0; self.seen.len()];
        for &(from, to) in (0..depths.len()).flat_map(|_| &successions) {
            depths[to] = depths[to].max(depths[from] + 1);
        }
        let first_row = |label: usize| self.values.iter().position(|&value| value == label as f64);
        let mut order = Vec::from_iter(0..depths.len());
        order.sort_by_cached_key(|&label| (depths[label], first_row(label)));
        order
    }

    /// The `rows`, labelled with their places among the states' `names`.
    pub(super) fn attached<'a>(
        &self,
        rows: Sequences<'a>,
        names: &[String],
    ) -> Result<Sequences<'a>> {
        if self.seen.is_empty() {
            return Ok(rows);
        }
        let states = self.states_among(names);
        let state = |value: &f64| (!value.is_nan()).then(|| states[*value as usize] as u32);
        rows.with_labels(&self.values.iter().map(state).collect::<Vec<_>>())
    }

    fn states_among(&self, names: &[String]) -> Vec<usize> {
        self.seen.iter().filter_map(|label| names.iter().position(|name| name == label)).collect()
    }

    /// The places among `names` of the states that the column of labels names.
    pub(super) fn named_by_column(&self, names: &[String]) -> Vec<usize> {
        self.states_among(names)[..self.in_column].to_vec()
    }
}

/// Each rising list of `count` places below `room`, in lexicographic order.
fn combinations(count: usize, room: usize) -> impl Iterator<Item = Vec<usize>> {
    std::iter::successors(Some(Vec::from_iter(0..count)), move |last| {
        let raised = (0..count).rfind(|&place| last[place] + count - place < room)?;
        Some(last[..raised].iter().copied().chain(last[raised] + 1..).take(count).collect())
    })
}
