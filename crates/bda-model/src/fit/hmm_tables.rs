//! The parameters of a hidden Markov model or a mixture, as the tables of a report.

use bda_core::Univariate;
use bda_core::family::Domain;
use bda_core::report::{
    Report, Table, fixed, interval, listed, number, number_within, percent, probability, sketch,
    span, with_error,
};
use bda_hmm::{Chain, StandardError};
use serde_json::{Map, Value, json};

use super::hmm_estimates::find;
use super::{HmmDetails, RAREST, Uncertainty, duration, object};
use crate::{Emission, NamedHmm};

/// The most states, and the most parameters of one, that a table shows.
const SHOWN_STATES: usize = 12;
const SHOWN_CONTEXTS: usize = 36;
const SHOWN_PARAMETERS: usize = 30;
/// The most characters of estimates that are set side by side.
const ACROSS: usize = 80;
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
    let noun = named.hmm().chain().noun();
    Tables { details, named, uncertainty, states, noun }.add_to(report);
}

impl Tables<'_> {
    fn add_to(&self, report: &mut Report) {
        let chain = self.named.hmm().chain();
        for (block, emission) in
            self.named.schema().emissions().iter().enumerate().filter(|_| !self.named.is_observed())
        {
            let is_silent =
                |state: &usize| self.named.hmm().emissions().visibility.is_silent(block, *state);
            let silent: Vec<_> =
                (0..self.states.len()).filter(is_silent).map(|state| &self.states[state]).collect();
            let never = if silent.is_empty() {
                String::new()
            } else {
                format!(", and never shown in {}", listed(&silent))
            };
            report.captioned(
                format!("{}: {}{never}", emission.columns.join(", "), emission.written_family()),
                &self.emission(block, emission),
            );
        }
        if !chain.has_moves() {
            report.table(&self.weights());
        } else if chain.states() > 1 || chain.models_lengths() {
            self.add_chain(report);
        }
        if self.named.order() > 1 && self.named.sources().len() > SHOWN_CONTEXTS {
            report.line(format!(
                "Only the first {SHOWN_CONTEXTS} contexts are shown; --json has them all."
            ));
        } else if self.named.order() <= 1 && chain.states() > SHOWN_STATES {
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
        let (mut estimates, coefficients) =
            (Vec::new(), emission.coefficient_names(self.named.schema().levels()));
        for each in self.named.hmm().emissions().blocks[block].parameters(state) {
            let (parameter, values) = (each.name, each.values);
            let path = format!("emissions.{block}.states.{state}.{parameter}");
            let is_probability = matches!(each.domain, Domain::Probability | Domain::Simplex);
            let named = values.iter().enumerate().filter_map(|(index, value)| {
                let in_state = |other| {
                    let parameters = self.named.hmm().emissions().blocks[block].parameters(other);
                    let same = parameters.into_iter().find(|own| own.name == parameter)?;
                    same.values.get(index).copied()
                };
                let value = &match &each.domain {
                    Domain::Real { units } if value.abs() < 1e-10 * units[index] => 0.0,
                    Domain::NonNegative => {
                        unless_vanishing(*value, (0..self.states.len()).filter_map(in_state))
                    }
                    _ => *value,
                };
                let name = entry_name(emission, &coefficients, &parameter, index, values.len())?;
                Some((name, self.uncertainty.show(&path, index, *value, is_probability)))
            });
            estimates.extend(named.take(SHOWN_PARAMETERS + 1));
        }
        for (column, states) in
            self.details.moments.iter().filter(|(name, _)| emission.columns.contains(name))
        {
            let [mean, sd] = states[state];
            // A count whose rate vanishes has an sd that is the root of its mean.
            let is_zero =
                sd > mean && unless_vanishing(mean, states.iter().map(|own| own[0])) == 0.0;
            let [mean, sd] = if is_zero && sd * sd <= 2.0 * mean { [0.0; 2] } else { [mean, sd] };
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
        if self.named.hmm().emissions().visibility.is_silent(block, state) {
            estimates.iter_mut().for_each(|(_, text)| *text = "-".into());
        }
        estimates
    }

    fn emission(&self, block: usize, emission: &Emission) -> Table {
        let states: Vec<_> =
            (0..self.states.len()).map(|state| self.estimates(block, emission, state)).collect();
        let names = states[0].iter().map(|(name, _)| name.clone());
        let widths = states[0].iter().map(|(name, text)| 2 + name.len().max(text.chars().count()));
        if widths.sum::<usize>() <= ACROSS {
            let (range, sketches) = self.sketches(block, emission).unwrap_or_default();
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
    fn sketches(&self, block: usize, emission: &Emission) -> Option<(String, Vec<String>)> {
        let ([column], None) = (&emission.columns[..], &emission.symbols) else { return None };
        let states = self.named.state_distributions(column)?;
        let is_shown = |state| !self.named.hmm().emissions().visibility.is_silent(block, state);
        let shown = states.iter().enumerate().filter(|(state, _)| is_shown(*state));
        let (low, high) =
            shown.map(|(_, each)| span(each)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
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
        let sketches = (0..states.len())
            .map(|state| if is_shown(state) { draw(&states[state]) } else { String::new() });
        Some((format!("{left} {right:>room$}"), sketches.collect()))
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
        let regressors = self.named.schema().transition_regressors();
        let predictors = regressors.iter().map(|each| &each.name).zip(chain.predictors());
        let centres: Vec<_> = predictors
            .clone()
            .map(|(name, each)| format!("{name} = {}", number(each.centre)))
            .collect();
        let at =
            if centres.is_empty() { String::new() } else { format!(", at {}", centres.join(", ")) };
        let (rates, unit) = (chain.rates(), &self.details.time_unit);
        let (caption, field, entries) = match &rates {
            Some(rates) => (format!("Rates per {unit}{at}"), "rates", rates),
            None if chain.has_stays() => {
                (format!("Where a stay leads{at}"), "transitions", chain.transitions())
            }
            None => (format!("Transitions{at}"), "transitions", chain.transitions()),
        };
        let is_rate = rates.is_some();
        let entry = |from, to| {
            self.uncertainty.show(&format!("{field}.{from}"), to, entries[(from, to)], !is_rate)
        };
        report.captioned(
            caption,
            &self.matrix(
                |from, to| if is_rate && from == to { "-".into() } else { entry(from, to) },
            ),
        );
        for (index, (name, predictor)) in predictors.enumerate() {
            let slope = |from, to| {
                let (path, slope) = (
                    format!("transition_predictors.{index}.slopes.{from}"),
                    predictor.slopes[(from, to)],
                );
                match self.uncertainty.error(&path, to) {
                    _ if is_rate && entries[(from, to)] <= 0.0 => "-".to_owned(),
                    Some(error) if is_rate => with_error(slope.exp(), slope.exp() * error),
                    _ => self.uncertainty.show(
                        &path,
                        to,
                        if is_rate { slope.exp() } else { slope },
                        false,
                    ),
                }
            };
            let effect = if is_rate { "Hazard ratio" } else { "Change in log-odds" };
            report.captioned(format!("{effect} per unit of {name}"), &self.matrix(slope));
        }
        report.table(
            &self
                .named
                .long_contexts()
                .map_or_else(|| self.by_state(average), |_| self.by_context()),
        );
        self.add_stay_regression(report);
        self.details.absorption.add_to(report, if is_rate { "time" } else { "steps" });
    }

    /// The coefficients of any predictors of the stays.
    fn add_stay_regression(&self, report: &mut Report) {
        let chain = self.named.hmm().chain();
        let regressors = self.named.schema().stay_regressors();
        if regressors.is_empty() {
            return;
        }
        let reported = chain.reported();
        let mut table = self.table_across("", self.noun);
        let slopes = regressors
            .iter()
            .enumerate()
            .map(|(entry, each)| (each.name.as_str(), "coefficients", entry));
        for (name, parameter, entry) in [("intercept", "intercept", 0)].into_iter().chain(slopes) {
            let cell = |state| {
                let found = reported
                    .iter()
                    .find(|each| each.name == format!("stays.states.{state}.{parameter}"));
                found.map_or_else(
                    || "-".into(),
                    |each| self.uncertainty.show(&each.name, entry, each.values[entry], false),
                )
            };
            table.row([name.to_owned()].into_iter().chain((0..self.states.len()).map(cell)));
        }
        let centres = regressors
            .iter()
            .zip(chain.stay_centres())
            .map(|(each, centre)| format!("{} = {}", each.name, number(*centre)));
        report.captioned("Log of the mean stay less 1, by the values at its first row", &table);
        report.line(format!("The mean stays above are at {}.", Vec::from_iter(centres).join(", ")));
    }

    /// What a Markov chain above order 1 implies of each context.
    fn by_context(&self) -> Table {
        let ends = self.named.hmm().chain().ends();
        let shares = self.details.average.stationary().ok();
        let names = self.named.state_labels();
        let mut table = Table::new(
            ["context"].into_iter().chain(ends.map(|_| "end")).chain(["long-run share"]),
        );
        for state in self.named.sources().into_iter().take(SHOWN_CONTEXTS) {
            let end = ends.map(|ends| self.uncertainty.show("ends", state, ends[state], true));
            let share = shares.as_ref().map_or_else(
                || "not unique".into(),
                |shares| probability((shares[state] * RAREST).round() / RAREST),
            );
            table.row([names[state].clone()].into_iter().chain(end).chain([share]));
        }
        table
    }

    /// What the chain implies of each state. `average` is the chain with its predictors averaged out.
    fn by_state(&self, average: &Chain) -> Table {
        let (chain, states) = (self.named.hmm().chain(), 0..self.states.len());
        let rounded = |p: f64| probability((p * RAREST).round() / RAREST);
        let column = |name: &str, cell: &dyn Fn(usize) -> String| {
            (name.to_owned(), states.clone().map(cell).collect::<Vec<_>>())
        };
        let (shares, stays, errors) =
            (average.stationary().ok(), &self.details.dwell_times, stay_errors(self.details));
        let mut columns = vec![
            column("state", &|state| self.states[state].clone()),
            column("start", &|state| rounded(chain.initial()[state])),
        ];
        columns.extend(chain.ends().map(|ends| {
            column("end", &|state| self.uncertainty.show("ends", state, ends[state], true))
        }));
        columns.push(column("long-run share", &|state| {
            shares.as_ref().map_or_else(|| "not unique".into(), |shares| rounded(shares[state]))
        }));
        columns.push(column("mean stay", &|state| match errors[state] {
            Some(error) if stays[state] < RAREST => with_error(stays[state], error),
            _ => duration(stays[state]),
        }));
        if let Some(times) = &self.details.expected_times
            && !self.details.absorption.absorbing.is_empty()
        {
            let total = |state| {
                times
                    .column(state)
                    .iter()
                    .zip(chain.initial())
                    .filter(|(_, p)| **p > 0.0)
                    .map(|(time, p)| time * p)
                    .sum()
            };
            columns.push(column("expected time in all", &|state| duration(total(state))));
        }
        // The parameters of the stays, which a state that is never left does not have.
        let reported =
            Vec::from_iter(chain.reported().into_iter().map(|each| (each.name, each.values)));
        let mut names = Vec::new();
        for name in reported
            .iter()
            .filter_map(|(path, _)| Some(path.strip_prefix("stays.states.")?.split_once('.')?.1))
        {
            if !names.contains(&name) && !["intercept", "coefficients"].contains(&name) {
                names.push(name);
                columns.push(column(&format!("stay's {name}"), &|state| {
                    let own = reported
                        .iter()
                        .find(|(path, _)| *path == format!("stays.states.{state}.{name}"));
                    own.map_or_else(String::new, |(path, values)| {
                        self.uncertainty.show(path, 0, values[0], false)
                    })
                }));
            }
        }
        let mut table = Table::new(columns.iter().map(|(name, _)| name));
        for state in states {
            table.row(columns.iter().map(|(_, cells)| &cells[state]));
        }
        table
    }

    /// A table of the moves from each state to each, or from each context to each symbol.
    fn matrix(&self, cell: impl Fn(usize, usize) -> String) -> Table {
        let contexts = self.named.long_contexts();
        let names = self.named.state_labels();
        let symbols = contexts.and(self.named.schema().emissions()[0].symbols.as_ref());
        let targets =
            symbols.map_or(&self.states[..], |symbols| &symbols[..symbols.len().min(SHOWN_STATES)]);
        let mut table = Table::new(
            ["from".to_owned()].into_iter().chain(targets.iter().map(|name| format!("to {name}"))),
        );
        for from in
            self.named.sources().into_iter().take(contexts.map_or(SHOWN_STATES, |_| SHOWN_CONTEXTS))
        {
            let mark = self
                .details
                .absorption
                .unsupported
                .contains(&names[from])
                .then(|| "(no data)".to_owned());
            let to =
                |target| contexts.map_or(Some(target), |contexts| contexts.after(from, target));
            let cells = (0..targets.len())
                .map(|target| to(target).map_or_else(|| "-".into(), |to| cell(from, to)));
            table.row([names[from].clone()].into_iter().chain(cells).chain(mark));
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

/// `rate`, or 0 if it is as nothing both in itself and among `all` the states' rates. EM only ever
/// nears 0.
fn unless_vanishing(rate: f64, all: impl Iterator<Item = f64>) -> f64 {
    if rate.abs() < (1e-14 * all.fold(0.0, f64::max)).min(RAREST.recip()) { 0.0 } else { rate }
}

/// In continuous time with no predictors, the standard error of each mean stay, 1 / −Q(k, k).
fn stay_errors(details: &HmmDetails) -> Vec<Option<f64>> {
    let (chain, stays) = (details.fit.model.hmm().chain(), &details.dwell_times);
    let of_rate = |state| {
        details
            .uncertainty
            .error(&format!("rates.{state}"), state)
            .filter(|_| chain.predictors().is_empty())
    };
    (0..chain.states()).map(|state| Some(of_rate(state)? * stays[state].powi(2))).collect()
}

/// The keys that only a chain in continuous time has in JSON.
pub(super) fn continuous_json(details: &HmmDetails) -> Map<String, Value> {
    let (named, Some(times)) = (&details.fit.model, &details.expected_times) else {
        return Map::new();
    };
    let (chain, states) = (named.hmm().chain(), 0..named.hmm().states());
    let matrix = |entry: &dyn Fn(usize, usize) -> Option<f64>| -> Vec<Vec<_>> {
        states.clone().map(|from| states.clone().map(|to| entry(from, to)).collect()).collect()
    };
    let possible = chain.possible_moves();
    let ratios = named
        .schema()
        .transition_regressors()
        .into_iter()
        .map(|each| each.name)
        .zip(chain.predictors())
        .enumerate()
        .map(|(index, (name, each))| {
            let ratio = |from, to| {
                (from != to && possible[(from, to)] > 0.0).then(|| each.slopes[(from, to)].exp())
            };
            let error = |from, to| {
                Some(
                    ratio(from, to)?
                        * details
                            .uncertainty
                            .error(&format!("transition_predictors.{index}.slopes.{from}"), to)?,
                )
            };
            json!({"column": name, "estimates": matrix(&ratio), "standard_errors": matrix(&error)})
        });
    object(json!({
        "dwell_time_errors": stay_errors(details), "expected_times": matrix(&|from, to| Some(times[(from, to)])),
        "hazard_ratios": ratios.collect::<Vec<_>>(),
    }))
}

/// The name of entry `index` of a state's list or matrix `parameter`, which has `len` entries.
/// `None` is for an entry that another repeats.
fn entry_name(
    emission: &Emission,
    terms: &[String],
    parameter: &str,
    index: usize,
    len: usize,
) -> Option<String> {
    let (columns, width) = (&emission.columns, emission.columns.len());
    let (owner, name) = parameter.rsplit_once('.').unwrap_or(("", parameter));
    let component = owner.strip_prefix("components.").and_then(|index| index.parse::<usize>().ok());
    let lines = emission.line_names();
    let entry = match name {
        "coefficients" if lines.is_empty() => terms.get(index)?.clone(),
        "coefficients" => {
            format!("{}: {}", lines.get(index / terms.len())?, terms[index % terms.len()])
        }
        "intercept" if !lines.is_empty() => format!("{}: intercept", lines.get(index)?),
        "thresholds" => {
            format!("threshold {}", emission.symbols.as_ref()?.get(index..index + 2)?.join(" | "))
        }
        "scale" if width > 1 && index / width > index % width => return None,
        "scale" if width > 1 => {
            format!("scale {}, {}", columns[index / width], columns[index % width])
        }
        "probabilities" => {
            format!("P({})", emission.symbols.as_ref().unwrap_or(columns).get(index)?)
        }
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
    /// The standard error of entry `index` of the parameter at `path`, if it has one.
    fn error(&self, path: &str, index: usize) -> Option<f64> {
        if let Self::Errors(errors) = self { find(errors, path, index)?.value() } else { None }
    }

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
