//! The parameters of a hidden Markov model or a mixture, as the tables of a report.

use bda_core::Univariate;
use bda_hmm::Chain;
use bda_hmm::model::{Emission, NamedHmm};
use serde_json::Value;

use super::names::{emission_title, entry_name};
use super::uncertainty::Uncertainty;
use crate::describe::span;
use crate::report::{Report, Table, number, number_within, probability, sketch};
use crate::series::state_names;

/// The most states, and the most parameters of one, that a table shows.
const SHOWN_STATES: usize = 12;
const SHOWN_PARAMETERS: usize = 30;
/// The most parameters that fit side by side.
const ACROSS: usize = 3;
const SKETCH_WIDTH: u32 = 24;

pub(super) struct Tables<'a> {
    named: &'a NamedHmm,
    /// The model file, in which every family's parameters have one form.
    file: &'a Value,
    uncertainty: &'a Uncertainty,
    states: Vec<String>,
    noun: &'static str,
}

impl<'a> Tables<'a> {
    pub(super) fn new(named: &'a NamedHmm, file: &'a Value, uncertainty: &'a Uncertainty) -> Self {
        let states = state_names(named).into_iter().take(SHOWN_STATES).collect();
        let noun = if named.hmm().chain().is_independent() { "component" } else { "state" };
        Self { named, file, uncertainty, states, noun }
    }

    /// `average` is the chain with any predictors averaged over the data.
    pub(super) fn add_to(&self, report: &mut Report, average: &Chain) {
        let chain = self.named.hmm().chain();
        for (block, emission) in self.named.schema().emissions().iter().enumerate() {
            report.captioned(emission_title(emission), &self.emission(block, emission));
        }
        if chain.is_independent() {
            report.table(&self.weights());
        } else if chain.states() > 1 {
            self.add_chain(report, average);
        }
        if chain.states() > SHOWN_STATES {
            report.line(format!(
                "Only the first {SHOWN_STATES} {}s are shown; --json has them all.",
                self.noun
            ));
        }
        let legend = self.uncertainty.legend();
        if !legend.is_empty() {
            report.line(legend);
        }
    }

    /// The name and the text of each estimate of one state.
    fn estimates(&self, block: usize, emission: &Emission, state: usize) -> Vec<(String, String)> {
        let mut estimates = Vec::new();
        for (parameter, values) in parameters(&self.file["emissions"][block]["states"][state], "") {
            let path = format!("emissions.{block}.states.{state}.{parameter}");
            let is_probability =
                ["probabilities", "weights", "p", "zero_probability"].contains(&parameter.as_str());
            let named = values.iter().enumerate().filter_map(|(index, value)| {
                let name = entry_name(emission, &parameter, index, values.len())?;
                Some((name, self.uncertainty.show(&path, index, *value, is_probability)))
            });
            estimates.extend(named.take(SHOWN_PARAMETERS + 1));
        }
        estimates
    }

    fn emission(&self, block: usize, emission: &Emission) -> Table {
        let states: Vec<_> =
            (0..self.states.len()).map(|state| self.estimates(block, emission, state)).collect();
        let names = states[0].iter().map(|(name, _)| name.clone());
        if names.len() <= ACROSS {
            let (range, sketches) = self.sketches(emission).unwrap_or_default();
            let mut table =
                Table::new([self.noun.to_owned()].into_iter().chain(names).chain([range]));
            for (state, estimates) in states.iter().enumerate() {
                let cells = estimates.iter().map(|(_, text)| text);
                table
                    .row([&self.states[state]].into_iter().chain(cells).chain(sketches.get(state)));
            }
            return table;
        }
        let mut table = self.table_across("", self.noun);
        for (index, name) in names.take(SHOWN_PARAMETERS).enumerate() {
            table.row(
                [&name].into_iter().chain(states.iter().filter_map(|own| Some(&own.get(index)?.1))),
            );
        }
        if states[0].len() > SHOWN_PARAMETERS {
            table.row(["…"]);
        }
        table
    }

    /// The range of a numeric column, and each state's density over it.
    fn sketches(&self, emission: &Emission) -> Option<(String, Vec<String>)> {
        let ([column], None) = (&emission.columns[..], &emission.symbols) else { return None };
        let states = self.named.state_distributions(column)?;
        let (low, high) =
            states.iter().map(|each| span(each)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let margin = if states[0].is_discrete() { 0.5 } else { 0.0 };
        let edge = |bar: u32| {
            low - margin + (high - low + 2.0 * margin) * f64::from(bar) / f64::from(SKETCH_WIDTH)
        };
        let draw = |each: &dyn Univariate| {
            let height = |bar| match each.is_discrete() {
                true => each.pdf(f64::midpoint(edge(bar), edge(bar + 1)).round()),
                false => each.cdf(edge(bar + 1)) - each.cdf(edge(bar)),
            };
            sketch(&(0..SKETCH_WIDTH).map(height).collect::<Vec<_>>())
        };
        let [left, right] = [low, high].map(|end| number_within(end, high - low));
        let room = (SKETCH_WIDTH as usize).saturating_sub(left.len() + 1);
        Some((format!("{left} {right:>room$}"), states.iter().map(|each| draw(each)).collect()))
    }

    fn weights(&self) -> Table {
        let mut table = Table::new([self.noun, "weight"]);
        for (state, name) in self.states.iter().enumerate() {
            table.row([
                name,
                &self.uncertainty.show("weights", state, self.named.hmm().initial()[state], true),
            ]);
        }
        table
    }

    fn add_chain(&self, report: &mut Report, average: &Chain) {
        let chain = self.named.hmm().chain();
        let predictors = self.named.schema().transition_predictors().iter().zip(chain.predictors());
        let centres: Vec<_> = predictors
            .clone()
            .map(|(name, each)| format!("{name} = {}", number(each.centre)))
            .collect();
        let at =
            if centres.is_empty() { String::new() } else { format!(", at {}", centres.join(", ")) };
        report.captioned(
            format!("Transitions{at}"),
            &self.matrix(|from, to| {
                self.uncertainty.show(
                    &format!("transitions.{from}"),
                    to,
                    chain.transitions()[(from, to)],
                    true,
                )
            }),
        );
        for (index, (name, predictor)) in predictors.enumerate() {
            report.captioned(
                format!("Change in log-odds per unit of {name}"),
                &self.matrix(|from, to| {
                    let path = format!("transition_predictors.{index}.slopes.{from}");
                    self.uncertainty.show(&path, to, predictor.slopes[(from, to)], false)
                }),
            );
        }

        // EM only ever nears a probability of 0, so what is left of one is not shown.
        const RAREST: f64 = 1e9;
        let rounded = |p: f64| probability((p * RAREST).round() / RAREST);
        let (stationary, stays) = (average.stationary().ok(), average.dwell_times());
        let mut table = Table::new(["state", "start", "long-run share", "mean stay"]);
        for (state, name) in self.states.iter().enumerate() {
            let start = rounded(chain.initial()[state]);
            let share = stationary
                .as_ref()
                .map_or_else(|| "not unique".to_owned(), |shares| rounded(shares[state]));
            let stay =
                if stays[state] < RAREST { number(stays[state]) } else { "for ever".to_owned() };
            table.row([name, &start, &share, &stay]);
        }
        report.table(&table);
    }

    fn matrix(&self, cell: impl Fn(usize, usize) -> String) -> Table {
        let mut table = self.table_across("from", "to");
        for (from, name) in self.states.iter().enumerate() {
            table.row(
                [name.clone()].into_iter().chain((0..self.states.len()).map(|to| cell(from, to))),
            );
        }
        table
    }

    /// A table with a column for each state, headed by `word` and its name.
    fn table_across(&self, corner: &str, word: &str) -> Table {
        Table::new(
            [corner.to_owned()]
                .into_iter()
                .chain(self.states.iter().map(|name| format!("{word} {name}"))),
        )
    }
}

/// Each number, list or matrix within `value`, after its path.
fn parameters(value: &Value, path: &str) -> Vec<(String, Vec<f64>)> {
    fn numbers(value: &Value) -> Vec<f64> {
        value.as_array().map_or_else(
            || Vec::from_iter(value.as_f64()),
            |list| list.iter().flat_map(numbers).collect(),
        )
    }
    let below =
        |key: &str, value| parameters(value, format!("{path}.{key}").trim_start_matches('.'));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| below(key, value)).collect(),
        Value::Array(list) if list.iter().any(Value::is_object) => list
            .iter()
            .enumerate()
            .flat_map(|(index, value)| below(&index.to_string(), value))
            .collect(),
        _ => vec![(path.to_owned(), numbers(value))],
    }
}
