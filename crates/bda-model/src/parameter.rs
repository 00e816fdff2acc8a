//! The identity of a parameter, and what people call it.

use bda_core::ensure;
use bda_core::family::Parameter;
use bda_hmm::{Chain, Fit, Hmm};

use super::{NamedHmm, Schema};
use crate::Result;
use crate::restriction::{Glossary, Known};

/// A parameter of a hidden Markov model, or one value in it. Everything counts from 0.
///
/// People count from 1, and write `initial`, `transitions.2` or `x.mean.2`: the block's columns,
/// the parameter, the state and any entry. See [`NamedHmm::parameter_name`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParameterId {
    /// Its block of the emissions, or `None` if it belongs to the chain.
    pub block: Option<usize>,
    /// What its owner calls it, such as `transitions`, `mean` or `components.0.sd`.
    pub name: String,
    /// The state that it belongs to, or that its moves leave.
    pub state: Option<usize>,
    /// The place of one value in a list, or in a matrix row by row.
    pub entry: Option<usize>,
}

impl ParameterId {
    /// The parameter or value at a `path` in the model file, such as `emissions.0.states.1.mean`.
    pub fn at(path: &str) -> Self {
        let mut parts: Vec<_> = path.split('.').collect();
        let mut numbers = Vec::new();
        while let Some(number) = parts.last().and_then(|part| part.parse().ok()) {
            numbers.insert(0, number);
            parts.pop();
        }
        let mut numbers = numbers.into_iter();
        let (block, state, name) = match parts[..] {
            ["emissions"] => (numbers.next(), None, String::new()),
            ["emissions", block, "states", state, ref name @ ..] => {
                (block.parse().ok(), state.parse().ok(), name.join("."))
            }
            ["stays", "states", state, ref name @ ..] => {
                (None, state.parse().ok(), format!("stays.{}", name.join(".")))
            }
            [name @ ("initial" | "weights" | "ends")] => (None, None, name.to_owned()),
            _ => (None, numbers.next(), parts.join(".")),
        };
        Self { block, name, state, entry: numbers.next() }
    }

    /// Its name after that of its `owner`, counting from 1.
    pub(crate) fn written(&self, owner: Option<&str>) -> String {
        let from_one = |index: usize| (index + 1).to_string();
        let name =
            self.name.split_terminator('.').map(|part| part.parse().map_or(part.into(), from_one));
        let indices = self.state.into_iter().chain(self.entry).map(from_one);
        owner.map(String::from).into_iter().chain(name).chain(indices).collect::<Vec<_>>().join(".")
    }
}

impl Schema {
    /// The model with this `chain`, and with emissions that have these `values`: those of each block
    /// in turn, state by state, in the order of [`NamedHmm::parameters`].
    ///
    /// # Errors
    /// If there are too few values or too many, or one is outside its domain.
    pub fn hmm(&self, chain: Chain, values: &[f64]) -> Result<Hmm> {
        let blank = self.blank()?;
        let each: usize = blank.parameters().map(|(_, _, parameter)| parameter.values.len()).sum();
        let (given, states) = (values.len(), chain.states());
        ensure!(
            given == each * states,
            "there are {given} values for {states} states of {each} each"
        );
        Hmm::from_chain(chain, blank.select(&vec![0; states]).with_values(values)?)
    }
}

impl NamedHmm {
    /// What people call a parameter, such as `x.mean.2`. A fit can be told to hold it by that name.
    pub fn parameter_name(&self, id: &ParameterId) -> String {
        let block = id.block.and_then(|block| self.schema().emissions().get(block));
        id.written(block.map(|block| block.columns.join(",")).as_deref())
    }

    /// The columns among which the `len` values of the parameter `id` are divided, in equal runs. There are none
    /// if it belongs to its block as a whole.
    fn columns_of(&self, id: &ParameterId, len: usize) -> &[String] {
        let Some(emission) = id.block.map(|block| &self.schema().emissions()[block]) else {
            return &[];
        };
        match id.name.rsplit('.').next() {
            _ if emission.columns.len() == 1 => &[],
            Some("intercept" | "coefficients") => emission.line_names(),
            Some("weights") => &[],
            _ if len == 1 => &[],
            _ => &emission.columns,
        }
    }

    /// What may stand first in a name of the whole parameter `id`: all of its block's columns, or any one
    /// unless that has its own part of the `len` values.
    fn owners_of(&self, id: &ParameterId, len: usize) -> Vec<Option<String>> {
        let columns = id.block.map(|block| &self.schema().emissions()[block].columns);
        let mut owners = vec![columns.map(|columns| columns.join(","))];
        if self.columns_of(id, len).is_empty() {
            owners.extend(columns.into_iter().flatten().cloned().map(Some));
        }
        owners
    }

    /// The names that one column of a joint block gives to its own values of the parameter `id`.
    fn entries_by_column(&self, id: &ParameterId, len: usize) -> Vec<(String, usize)> {
        let columns = self.columns_of(id, len);
        let mut entries = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let run = len / columns.len();
            for name in self.names_of(id, &[Some(column.clone())]) {
                entries.extend(
                    (0..run).map(|place| (format!("{name}.{}", place + 1), index * run + place)),
                );
            }
        }
        entries
    }

    /// Every name of the parameter `id` under some `owners`, the usual one first: by its state's number or
    /// name, and without its component.
    fn names_of(&self, id: &ParameterId, owners: &[Option<String>]) -> Vec<String> {
        let other = match id.name.as_str() {
            "initial" => "weights",
            "weights" if id.block.is_none() => "initial",
            "rates" => "transitions",
            name if name.starts_with("stays.") => "stays",
            name if id.block.is_some() => name.rsplit('.').next().unwrap_or(name),
            name => name,
        };
        let mut names = Vec::new();
        for name in [&id.name, other] {
            for owner in owners {
                names.push(
                    ParameterId { name: name.into(), ..id.clone() }.written(owner.as_deref()),
                );
                let stem = ParameterId { name: name.into(), state: None, ..id.clone() }
                    .written(owner.as_deref());
                names.extend(
                    id.state
                        .and_then(|state| self.state_alias(state))
                        .map(|alias| format!("{stem}.{alias}")),
                );
            }
        }
        names
    }

    /// The name of a `state`, unless it has none or it could be taken for a number.
    fn state_alias(&self, state: usize) -> Option<&String> {
        self.state_names()?.get(state).filter(|name| name.parse::<usize>().is_err())
    }

    /// Further names for single values of the parameter `id`: a coefficient by its term, a move by the name
    /// of its target, and an end.
    fn entries_of(&self, id: &ParameterId, names: &[String], len: usize) -> Vec<(String, usize)> {
        let states = self.hmm().states();
        let state = id.state.unwrap_or(0);
        if id.name == "stays.coefficients" {
            let terms = self.schema().stay_regressors().into_iter().enumerate();
            return terms
                .map(|(entry, term)| (format!("stays.{}.{}", term.name, state + 1), entry))
                .collect();
        }
        let Some(emission) = id.block.map(|block| &self.schema().emissions()[block]) else {
            let targets = (0..len.min(states))
                .filter_map(|to| Some((self.state_alias(to)?, to)))
                .filter(|_| !id.name.starts_with("stays"));
            let by_target = targets.flat_map(|(alias, to)| {
                names.iter().map(move |name| (format!("{name}.{alias}"), to))
            });
            let spellings =
                [(state + 1).to_string()].into_iter().chain(self.state_alias(state).cloned());
            let ends = spellings.filter(|_| id.name == "transitions" && len > states);
            return by_target.chain(ends.map(|state| (format!("ends.{state}"), states))).collect();
        };
        let terms = emission.coefficient_names(self.schema().levels());
        let by_term = |entry: usize| {
            let (line, place) = (entry / terms.len(), entry % terms.len());
            let term = if place < emission.lagged_values() {
                terms[place].replace("lag ", "lag")
            } else {
                terms[place].clone()
            };
            let columns = emission.columns.join(",");
            let of_line =
                emission.line_names().get(line).map(|line| match emission.columns.contains(line) {
                    true => line.clone(),
                    false => format!("{columns}.{line}"),
                });
            [columns]
                .into_iter()
                .chain(of_line)
                .map(move |owner| (format!("{owner}.{term}.{}", state + 1), entry))
        };
        (0..len).take_while(|_| id.name.ends_with("coefficients")).flat_map(by_term).collect()
    }

    /// The names of its parameters.
    pub(crate) fn glossary(&self) -> Glossary {
        let known = |(id, parameter): (ParameterId, Parameter)| {
            let len = parameter.values.len();
            let names = self.names_of(&id, &self.owners_of(&id, len));
            let entries =
                [self.entries_of(&id, &names, len), self.entries_by_column(&id, len)].concat();
            Known { entries, path: parameter.name, names, len }
        };
        let Some(contexts) = self.long_contexts() else {
            // What the states of a Markov chain show is no parameter.
            let all = self
                .parameters()
                .into_iter()
                .filter(|(id, _)| id.block.is_none() || !self.is_observed());
            return Glossary(all.map(known).collect());
        };
        let sources = self.sources();
        // A symbol may stand for its number, unless it could be taken for one.
        let numbers = self.symbol_numbers();
        let symbols = self.schema().emissions()[0].symbols.iter().flatten().zip(&numbers);
        let words = symbols
            .map(|(symbol, number)| if symbol.parse::<usize>().is_ok() { number } else { symbol });
        let spellings = [numbers.clone(), words.cloned().collect()];
        let by_context = |(id, parameter): (ParameterId, Parameter)| {
            let state = id.state.filter(|state| id.block.is_none() && sources.contains(state))?;
            let stem = ParameterId { state: None, ..id }.written(None);
            let mut known =
                Known { path: parameter.name, names: Vec::new(), len: 0, entries: Vec::new() };
            for symbols in &spellings {
                let context = contexts.spelt(state, symbols);
                known.names.push(format!("{stem}.{context}"));
                known.entries.extend(contexts.moves(state, &stem, symbols));
                if parameter.values.len() > self.hmm().states() {
                    known.entries.push((format!("ends.{context}"), self.hmm().states()));
                }
            }
            Some(known)
        };
        Glossary(self.parameters().into_iter().filter_map(by_context).collect())
    }

    /// The number from 1 of each symbol of a Markov chain, which is its usual name in a parameter.
    pub(crate) fn symbol_numbers(&self) -> Vec<String> {
        let symbols = self.schema().emissions()[0].symbols.as_ref().map_or(0, Vec::len);
        (1..=symbols).map(|number| number.to_string()).collect()
    }

    /// The library's `options`, with what the lists of `--fix` say of this model's parameters: `NAME` holds
    /// values as they are here, `NAME=VALUE` holds them there, and `NAME=NAME` ties them.
    ///
    /// # Errors
    /// If a name is not one of the model's.
    pub fn fixing<'a>(&self, options: Fit<'a>, lists: &[String]) -> Result<Fit<'a>> {
        let restrictions = self.glossary().fixed(lists, true)?;
        Ok(restrictions
            .into_iter()
            .fold(options, |options, (path, restriction)| options.restrict(path, restriction)))
    }

    /// Every parameter, with its values.
    pub fn parameters(&self) -> Vec<(ParameterId, Parameter)> {
        self.hmm()
            .parameters(&[])
            .into_iter()
            .map(|each| (ParameterId::at(&each.name), each))
            .collect()
    }
}
