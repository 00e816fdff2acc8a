//! The parameters of a hidden Markov model or a mixture, as the tables of a report.

use bda_core::Univariate;
use bda_core::family::Domain;
use bda_core::report::{
    Report, Table, fixed, interval, number, number_within, percent, probability, sketch, span,
    with_error,
};

use super::{HmmDetails, RAREST, Uncertainty, duration};
use crate::model::{Emission, NamedHmm};
use crate::{ByParameter, StandardError};

/// The most states, and the most parameters of one, that a table shows.
const SHOWN_STATES: usize = 12;
const SHOWN_PARAMETERS: usize = 30;
/// The most characters of estimates that are set side by side.
const ACROSS: usize = 80;
/// A share of a parameter's largest value that is taken for 0.
const NEGLIGIBLE: f64 = 1e-14;
const SKETCH_WIDTH: u32 = 24;

struct Tables<'a> {
    details: &'a HmmDetails,
    named: &'a NamedHmm,
    uncertainty: &'a Uncertainty,
    states: Vec<String>,
    noun: &'static str,
}

pub(super) fn add(details: &HmmDetails, report: &mut Report) {
    let (named, uncertainty) = (&details.fit.model, &details.uncertainty);
    let states = named.state_labels().into_iter().take(SHOWN_STATES).collect();
    let noun = if named.hmm().chain().is_independent() { "component" } else { "state" };
    Tables { details, named, uncertainty, states, noun }.add_to(report);
}

impl Tables<'_> {
    fn add_to(&self, report: &mut Report) {
        let chain = self.named.hmm().chain();
        for (block, emission) in self.named.schema().emissions().iter().enumerate() {
            report.captioned(
                format!("{}: {}", emission.columns.join(", "), emission.written_family()),
                &self.emission(block, emission),
            );
        }
        if chain.is_independent() {
            report.table(&self.weights());
        } else if chain.states() > 1 {
            self.add_chain(report);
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
        for each in self.named.hmm().emissions.blocks[block].parameters(state) {
            let (parameter, values) = (each.name, each.values);
            let path = format!("emissions.{block}.states.{state}.{parameter}");
            let is_probability = matches!(each.domain, Domain::Probability | Domain::Simplex);
            let named = values.iter().enumerate().filter_map(|(index, value)| {
                // EM only ever nears 0, so what is left beside the other states' values is not shown.
                let largest = (0..self.states.len()).filter_map(|other| {
                    let parameters = self.named.hmm().emissions.blocks[block].parameters(other);
                    parameters
                        .into_iter()
                        .find(|own| own.name == parameter)?
                        .values
                        .get(index)
                        .copied()
                });
                let largest = largest.map(f64::abs).fold(0.0, f64::max);
                let value = if value.abs() < largest * NEGLIGIBLE { &0.0 } else { value };
                let name = entry_name(emission, &parameter, index, values.len())?;
                Some((name, self.uncertainty.show(&path, index, *value, is_probability)))
            });
            estimates.extend(named.take(SHOWN_PARAMETERS + 1));
        }
        for (column, states) in
            self.details.moments.iter().filter(|(name, _)| emission.columns.contains(name))
        {
            let largest = states.iter().flatten().map(|figure| figure.abs()).fold(0.0, f64::max);
            let [mean, sd] = states[state]
                .map(|figure| if figure.abs() < largest * NEGLIGIBLE { 0.0 } else { figure });
            let suffix =
                if emission.columns.len() > 1 { format!(" {column}") } else { String::new() };
            let typical =
                if self.named.state_distributions(column).is_none() { "typical " } else { "" };
            for (figure, text) in [("mean", number_within(mean, sd)), ("sd", number(sd))] {
                if estimates.iter().all(|(name, _)| *name != format!("{figure}{suffix}")) {
                    estimates.push((format!("{typical}{figure}{suffix}"), text));
                }
            }
        }
        estimates
    }

    fn emission(&self, block: usize, emission: &Emission) -> Table {
        let states: Vec<_> =
            (0..self.states.len()).map(|state| self.estimates(block, emission, state)).collect();
        let names = states[0].iter().map(|(name, _)| name.clone());
        let widths = states[0].iter().map(|(name, text)| 2 + name.len().max(text.chars().count()));
        if widths.sum::<usize>() <= ACROSS {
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

    fn add_chain(&self, report: &mut Report) {
        let (chain, average) = (self.named.hmm().chain(), &self.details.average);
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

        let rounded = |p: f64| probability((p * RAREST).round() / RAREST);
        let (stationary, stays) = (average.stationary().ok(), average.dwell_times());
        let mut table = Table::new(["state", "start", "long-run share", "mean stay"]);
        for (state, name) in self.states.iter().enumerate() {
            let start = rounded(chain.initial()[state]);
            let share = stationary
                .as_ref()
                .map_or_else(|| "not unique".to_owned(), |shares| rounded(shares[state]));
            table.row([name, &start, &share, &duration(stays[state])]);
        }
        self.details.ends.add_to(report.table(&table));
    }

    fn matrix(&self, cell: impl Fn(usize, usize) -> String) -> Table {
        let mut table = self.table_across("from", "to");
        for (from, name) in self.states.iter().enumerate() {
            let mark = self.details.ends.unsupported.contains(name).then(|| "(no data)".to_owned());
            let cells = (0..self.states.len()).map(|to| cell(from, to));
            table.row([name.clone()].into_iter().chain(cells).chain(mark));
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

/// The name of entry `index` of a state's list or matrix `parameter`, which has `len` entries.
/// `None` is for an entry that another repeats.
fn entry_name(emission: &Emission, parameter: &str, index: usize, len: usize) -> Option<String> {
    let (columns, width) = (&emission.columns, emission.columns.len());
    let (owner, name) = parameter.rsplit_once('.').unwrap_or(("", parameter));
    let component = owner.strip_prefix("components.").and_then(|index| index.parse::<usize>().ok());
    let entry = match name {
        "probabilities" => {
            format!("P({})", emission.symbols.as_ref().unwrap_or(columns).get(index)?)
        }
        "coefficients" if index < emission.lags => format!("lag {}", index + 1),
        "coefficients" => emission.predictors.get(index - emission.lags)?.clone(),
        "covariance" if index / width == index % width => {
            format!("variance {}", columns[index % width])
        }
        "covariance"
            if index / width > index % width || emission.covariance != Default::default() =>
        {
            return None;
        }
        "covariance" => {
            format!("covariance {}, {}", columns[index / width], columns[index % width])
        }
        "weights" => format!("weight {}", index + 1),
        _ if len > 1 => format!("{name} {}", columns.get(index)?),
        _ => name.replace('_', " "),
    };
    Some(
        component.map_or_else(
            || entry.clone(),
            |component| format!("{entry} of part {}", component + 1),
        ),
    )
}

impl Uncertainty {
    /// What the report shows beside each estimate.
    fn legend(&self) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::Errors(_) => "Estimates are ± one standard error.".to_owned(),
            Self::Intervals(_, level) => {
                format!("Estimates are posterior means, with {} intervals.", percent(*level))
            }
        }
    }

    /// `value`, which is entry `index` of the parameter at `path`, with what is known of its error.
    fn show(&self, path: &str, index: usize, value: f64, is_probability: bool) -> String {
        fn find<T: Copy>(entries: &ByParameter<T>, path: &str, index: usize) -> Option<T> {
            entries.iter().find(|(own, _)| own == path)?.1.get(index).copied()
        }
        let rounded = (value * RAREST).round() / RAREST;
        let within = |spread| {
            if is_probability { probability(rounded) } else { number_within(value, spread) }
        };
        match self {
            Self::Errors(errors) => match find(errors, path, index) {
                Some(StandardError::Value(error)) if is_probability => {
                    format!("{} ± {}", within(error), probability(error))
                }
                Some(StandardError::Value(error)) => with_error(value, error),
                Some(StandardError::OnBoundary) if is_probability => {
                    format!("{} (boundary)", probability((value * 1e4).round() / 1e4))
                }
                Some(StandardError::OnBoundary) => format!("{} (boundary)", within(0.0)),
                Some(StandardError::Undetermined) => format!("{} (undetermined)", within(0.0)),
                Some(StandardError::Fixed) | None => within(0.0),
            },
            Self::Intervals(intervals, _) => match find(intervals, path, index).flatten() {
                Some([low, high]) if low < high && is_probability => {
                    format!("{} [{}, {}]", fixed(value, 3), fixed(low, 3), fixed(high, 3))
                }
                Some([low, high]) if low < high => {
                    format!("{} {}", within(high - low), interval(low, high))
                }
                _ => within(0.0),
            },
            Self::Unknown => within(0.0),
        }
    }
}
