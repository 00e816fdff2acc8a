//! The distribution of the rows that follow the data.

use std::sync::Arc;

use bda_core::report::{ByName, Report, Table, listed, probability, summary_table, with_error};
use bda_core::{Rows, Summary, Univariate};
use bda_hmm::internal::MAX_PROBABILITIES;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::{Column, Model};
use crate::kinds::Predictive;
use crate::{Result, Sequences};

/// The most steps, and the most states or symbols, that the report shows.
const SHOWN_STEPS: usize = 24;
const SHOWN_OUTCOMES: usize = 12;

/// The forecast of any kind of model. It serialises as a list of its steps.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// The columns that are forecast.
    pub columns: Vec<Column>,
    /// The names of the states, if the model has discrete ones.
    pub states: Option<Vec<String>>,
    /// For each column, the names of any states that never show it. Its forecast is among the others.
    pub silent: Vec<Vec<String>>,
    /// The names of the components, if the model is structural.
    pub components: Vec<String>,
    /// The probability that the intervals hold.
    pub level: f64,
    /// The time of each step, if the caller has given them.
    pub times: Vec<String>,
    /// Each step in turn.
    pub steps: Vec<Step>,
    /// What may change how it is read.
    pub warnings: Vec<String>,
}

/// What is expected of one future row.
#[derive(Debug, Clone)]
pub struct Step {
    /// The probability of each state, if the model has discrete ones.
    pub states: Option<Vec<f64>>,
    /// What is expected of each column.
    pub columns: Vec<Outlook>,
    /// The mean and sd of each component.
    pub components: Vec<(f64, f64)>,
}

/// What is expected of one column at one step.
#[derive(Debug, Clone)]
pub enum Outlook {
    /// A number's distribution, and the summary of it.
    Number(Arc<dyn Univariate>, Summary),
    /// The probability of each symbol.
    Symbol(Vec<f64>),
    /// The data do not determine it, as for a season that they never show; or no state that is then
    /// possible shows it.
    Unknown,
}

impl Outlook {
    fn new(distribution: Option<Arc<dyn Univariate>>, column: &Column, level: f64) -> Result<Self> {
        let Some(distribution) = distribution else { return Ok(Self::Unknown) };
        Ok(match &column.symbols {
            Some(symbols) => Self::Symbol(
                (0..symbols.len()).map(|index| distribution.pdf(index as f64)).collect(),
            ),
            None => Self::Number(Arc::clone(&distribution), Summary::new(&distribution, level)?),
        })
    }

    /// The probability of each symbol; none for a number.
    pub fn probabilities(&self) -> &[f64] {
        if let Self::Symbol(probabilities) = self { probabilities } else { &[] }
    }

    /// The summary of a number.
    pub fn summary(&self) -> Option<&Summary> {
        if let Self::Number(_, summary) = self { Some(summary) } else { None }
    }
}

impl Model {
    /// The next `steps` rows after the last sequence of `data`, with intervals that hold `level`.
    ///
    /// `future` has the model's columns, of which only those that are not responses are read. It is
    /// needed if there are any.
    ///
    /// # Errors
    /// If the data do not suit the model or are impossible under it, or a needed value is missing.
    /// [`Error::Future`](crate::Error::Future) points into `future`.
    pub fn forecast(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
        level: f64,
    ) -> Result<Forecast> {
        bda_core::require::fraction("level", level)?;
        let columns = self.responses();
        let symbols = columns.iter().filter_map(|column| column.symbols.as_ref()).map(Vec::len);
        crate::Error::require_few_steps(steps, MAX_PROBABILITIES / symbols.sum::<usize>().max(1))?;
        let summarise = |Predictive { states, responses, components }| {
            let outlooks = responses.into_iter().zip(&columns);
            let outlooks = outlooks.map(|(each, column)| Outlook::new(each, column, level));
            Ok(Step { states, components, columns: outlooks.collect::<Result<_>>()? })
        };
        let predicted = self.filled(data)?.run(|data| self.inner().predict(data, steps, future))?;
        let predicted = predicted.into_par_iter().with_min_len(16);
        let steps = predicted.map(summarise).collect::<Result<_>>()?;
        let names = self.state_names().filter(|_| self.inner().hides_states());
        let silent = |response| {
            self.inner()
                .silent_states(response)
                .into_iter()
                .filter_map(|state| Some(names.as_ref()?[state].clone()))
                .collect()
        };
        Ok(Forecast {
            silent: (0..columns.len()).map(silent).collect(),
            components: self.inner().component_names(),
            columns,
            states: names,
            level,
            times: Vec::new(),
            warnings: Vec::new(),
            steps,
        })
    }
}

impl Forecast {
    /// Adds a table for each column, and one for the states, with a row for some of the steps.
    #[doc(hidden)]
    pub fn add_tables(&self, report: &mut Report) {
        let (count, stride) = (self.steps.len(), self.steps.len().div_ceil(SHOWN_STEPS));
        let is_shown = |(ahead, _): &(usize, _)| {
            *ahead == 1 || ahead.is_multiple_of(stride) || *ahead == count
        };
        let heading = if self.times.is_empty() { "step" } else { "time" };
        let label =
            |ahead: usize| self.times.get(ahead - 1).cloned().unwrap_or_else(|| ahead.to_string());
        let shown =
            || (1..).zip(&self.steps).filter(is_shown).map(|(ahead, step)| (label(ahead), step));
        for (index, column) in self.columns.iter().enumerate() {
            let outlooks = shown().map(|(ahead, step)| (ahead, &step.columns[index]));
            let table = match &column.symbols {
                Some(symbols) => probability_table(
                    heading,
                    symbols,
                    outlooks
                        .map(|(ahead, each)| (ahead, each.probabilities()))
                        .filter(|each| !each.1.is_empty()),
                ),
                None => summary_table(
                    heading,
                    self.level,
                    outlooks.filter_map(|(ahead, each)| Some((ahead, each.summary()?))),
                ),
            };
            match self.silent.get(index).filter(|states| !states.is_empty()) {
                Some(states) => report.captioned(
                    format!("{}, unless the state is {}", column.name, listed(states)),
                    &table,
                ),
                None => report.captioned(&column.name, &table),
            };
            let unknown =
                shown().filter(|(_, step)| matches!(step.columns[index], Outlook::Unknown));
            let unknown: Vec<_> = unknown.map(|(ahead, _)| ahead).collect();
            if !unknown.is_empty() {
                let cause = match self.states {
                    Some(_) => "no state that is then possible shows it",
                    None => "the data never show their season or their predictors' effect",
                };
                report.line(format!("Left out, since {cause}: {}", unknown.join(", ")));
            }
        }
        // A level alone is the forecast itself, and so is the last component, the signal.
        if let [parts @ .., _] = &self.components[..]
            && parts.len() > 1
        {
            let mut table =
                Table::new([heading].into_iter().chain(parts.iter().map(String::as_str)));
            for (ahead, step) in shown() {
                let cells = step.components[..parts.len()].iter().map(|&(mean, sd)| {
                    if sd.is_finite() { with_error(mean, sd) } else { "-".into() }
                });
                table.row([ahead.to_string()].into_iter().chain(cells));
            }
            report.captioned("Components, ± one sd", &table);
        }
        if let Some(names) = &self.states {
            let rows =
                shown().map(|(ahead, step)| (ahead, step.states.as_deref().unwrap_or_default()));
            report.captioned("Probability of each state", &probability_table(heading, names, rows));
        }
    }
}

fn probability_table<'a>(
    heading: &str,
    names: &[String],
    steps: impl Iterator<Item = (String, &'a [f64])>,
) -> Table {
    let shown = names.iter().take(SHOWN_OUTCOMES).map(String::as_str);
    let mut table = Table::new(
        [heading].into_iter().chain(shown).chain((names.len() > SHOWN_OUTCOMES).then_some("…")),
    );
    for (step, probabilities) in steps {
        let shown = probabilities
            .iter()
            .copied()
            .take(SHOWN_OUTCOMES)
            .map(|p| probability((p * 1e12).round() / 1e12));
        table.row([step].into_iter().chain(shown));
    }
    table
}

#[derive(Serialize)]
struct StepFields<'a> {
    step: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    states: Option<&'a [f64]>,
    columns: ByName<'a, OutlookFields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    components: Option<ByName<'a, Moments>>,
}

#[derive(Serialize)]
struct Moments {
    mean: Option<f64>,
    sd: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum OutlookFields<'a> {
    Number(&'a Summary),
    Symbol { probabilities: ByName<'a, &'a f64> },
    Unknown,
}

impl Serialize for Forecast {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        fn named<'a>((column, outlook): (&'a Column, &'a Outlook)) -> (&'a str, OutlookFields<'a>) {
            let symbols = column.symbols.as_deref().unwrap_or_default();
            let fields = match outlook {
                Outlook::Number(_, summary) => OutlookFields::Number(summary),
                Outlook::Symbol(each) => {
                    OutlookFields::Symbol { probabilities: ByName::new(symbols, each) }
                }
                Outlook::Unknown => OutlookFields::Unknown,
            };
            (&column.name, fields)
        }
        to.collect_seq(self.steps.iter().zip(1..).map(|(each, step)| StepFields {
            step,
            time: self.times.get(step - 1),
            states: each.states.as_deref(),
            components: (!self.components.is_empty()).then(|| {
                ByName::new(
                    &self.components,
                    each.components
                        .iter()
                        .map(|&(mean, sd)| Moments { mean: sd.is_finite().then_some(mean), sd }),
                )
            }),
            columns: ByName(self.columns.iter().zip(&each.columns).map(named).collect()),
        }))
    }
}
