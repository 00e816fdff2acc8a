//! Fitting any kind of model from its specification, and what every fit reports.

mod hmm;
mod hmm_estimates;
mod hmm_tables;
mod labels;
mod markov;
mod observed;
mod state_space;
mod timing;

use std::fmt;
use std::ops::ControlFlow;

use bda_core::report::{ByName, Report, Table, counted, fixed, listed, number, probability};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

pub use self::hmm::{HmmDetails, Uncertainty};
pub use self::markov::{MarkovDetails, Transition};
pub use self::state_space::StateSpaceDetails;
use super::{Dataset, IndexColumns, Model, ModelFile, Series, Specification, Warning};
use crate::figure::Figure;
use crate::{Criteria, Estimate, Result};
use bda_hmm::{Absorption, Draws, Progress, Stop};

/// Watches a fit, and may stop it.
pub(crate) type OnProgress<'a> = &'a mut (dyn FnMut(&Progress) -> ControlFlow<()> + Send);

/// The most estimates, or transitions of a Markov chain, that JSON lists.
const LISTED: usize = 10_000;

/// A fitted [`Model`], and all that is reported of it. It serialises as `bda fit --json` prints it,
/// and displays as that command's report.
#[derive(Debug, Clone)]
pub struct FittedModel {
    /// The model.
    pub model: Model,
    /// The columns that arranged its data.
    pub index: IndexColumns,
    /// The figures of each size of model that was tried, from the smallest.
    pub candidates: Vec<Candidate>,
    /// The place of the model's own size among those.
    pub chosen: usize,
    /// Why the fit ended.
    pub stop: Stop,
    /// What may change how the result is read.
    pub warnings: Vec<Warning>,
    /// What only this kind of model has.
    pub details: Details,
    /// The number of rows in the data.
    pub n_rows: usize,
    /// The number of values missing from the model's columns.
    pub n_missing: usize,
}

/// What only one kind of model has to report.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a program holds one or two")]
pub enum Details {
    /// Of a hidden Markov model or a mixture.
    Hmm(HmmDetails),
    /// Of a Markov chain.
    Markov(MarkovDetails),
    /// Of a state-space model.
    StateSpace(StateSpaceDetails),
}

/// How the details of each kind of model are reported.
trait Reported {
    /// How it was fitted.
    fn method(&self) -> &'static str {
        "maximum likelihood"
    }

    /// What its size counts, such as `states`.
    fn size_name(&self) -> &'static str;

    /// Lines for the head of the report.
    fn remarks(&self, stop: Stop) -> Vec<String>;

    /// Up to `most` rows of its table of estimates.
    fn estimates(&self, most: usize) -> Vec<Estimate>;

    fn named_draws(&self) -> Option<(&Draws, Vec<String>)> {
        None
    }

    /// Adds the tables of its parameters.
    fn add_tables(&self, report: &mut Report);

    /// A picture of the `model` on its `series`, with intervals that hold `level`.
    fn figure(&self, model: &Model, series: &Series, level: f64) -> Result<Figure>;

    /// An object with its own keys in JSON.
    fn to_json(&self) -> Result<Value>;
}

/// The figures of one size of model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    /// Its number of states or dimensions, or its order.
    pub size: usize,
    /// Its likelihood and information criteria.
    pub criteria: Criteria,
    /// Its number of parameters. A chain of high order has more than `criteria` can count.
    pub n_parameters: f64,
    /// The exact log evidence of a Markov chain.
    pub ln_evidence: Option<f64>,
    /// The variational bound on the log evidence.
    pub elbo: Option<f64>,
    /// A word on why it cannot be trusted.
    pub flaw: Option<&'static str>,
}

impl Candidate {
    fn new(size: usize, criteria: Criteria) -> Self {
        let n_parameters = criteria.n_parameters as f64;
        Self { size, criteria, n_parameters, ln_evidence: None, elbo: None, flaw: None }
    }

    fn to_json(self, size_name: &str) -> Map<String, Value> {
        let mut json = object(json!({ size_name: self.size }));
        json.extend(object(json!(self.criteria)));
        if self.criteria.n_parameters == usize::MAX {
            json["n_parameters"] = json!(self.n_parameters);
        }
        let optional =
            json!({"ln_evidence": self.ln_evidence, "elbo": self.elbo, "flaw": self.flaw});
        json.extend(object(optional).into_iter().filter(|(_, value)| !value.is_null()));
        json
    }
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

impl Model {
    /// Fits the model that `specification` describes. See [`Specification`] for an example.
    ///
    /// # Errors
    /// If the options clash, or the data do not suit the model. The error points into `data`.
    pub fn fit(specification: &Specification, data: &Dataset) -> Result<FittedModel> {
        Self::fit_watched(specification, data, &mut |_| ControlFlow::Continue(()))
    }

    /// [`fit`](Self::fit), with a callback as for [`Fit::on_progress`](bda_hmm::Fit::on_progress).
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_watched(
        specification: &Specification,
        data: &Dataset,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        data.check(specification)?;
        bda_core::require::fraction("level", specification.level)?;
        let options = specification.options();
        let rows = match specification.weights {
            Some(_) => data.sequences.weighted_by_last_column(options.has_independent_rows())?,
            None => data.sequences.borrowed(),
        };
        let fitted = specification.fit_filled(&rows, &data.columns, &mut |rows| {
            options.fit(specification, data, rows, on_progress)
        })?;
        let (rows, width) = (rows.rows(), fitted.model.columns().len());
        let missing = |column| rows.column(column).iter().filter(|value| value.is_nan()).count();
        Ok(FittedModel { n_rows: rows.len(), n_missing: (0..width).map(missing).sum(), ..fitted })
    }
}

impl FittedModel {
    /// A fit of one size, with no warnings, whose rows are yet to be counted.
    fn new(model: Model, details: Details, stop: Stop, data: &Dataset) -> Self {
        Self {
            n_rows: 0,
            n_missing: 0,
            index: data.index.clone(),
            candidates: Vec::new(),
            chosen: 0,
            warnings: Warning::of_stop(stop).into_iter().collect(),
            model,
            stop,
            details,
        }
    }

    fn reported(&self) -> &dyn Reported {
        match &self.details {
            Details::Hmm(details) => details,
            Details::Markov(details) => details,
            Details::StateSpace(details) => details,
        }
    }

    /// The model's likelihood and information criteria.
    pub fn criteria(&self) -> Criteria {
        self.candidates[self.chosen].criteria
    }

    /// A row for every parameter, and for each figure that follows from them, under the names that `--fix` and
    /// `--prior` take.
    pub fn estimates(&self) -> Vec<Estimate> {
        self.reported().estimates(usize::MAX)
    }

    /// A picture of the fit on the `series` that it was fitted to, with intervals that hold `level`.
    ///
    /// # Errors
    /// If the data do not suit the model.
    pub fn figure(&self, series: &Series, level: f64) -> Result<Figure> {
        self.reported().figure(&self.model, series, level)
    }

    /// The draws from the posterior, if it was sampled, and what people call each of their columns.
    pub fn draws(&self) -> Option<(&Draws, Vec<String>)> {
        self.reported().named_draws()
    }

    /// What its model file holds.
    pub fn file(&self) -> ModelFile {
        ModelFile { model: self.model.clone(), index: self.index.clone() }
    }

    /// All its figures, with the model.
    ///
    /// # Errors
    /// If the model cannot be serialised.
    pub fn to_json(&self) -> Result<Value> {
        let (reported, mut json) = (self.reported(), Map::new());
        let figures = |candidate: &Candidate| candidate.to_json(reported.size_name());
        let warnings: Vec<_> = self.warnings.iter().map(Warning::to_string).collect();
        json.insert("model".into(), self.file().to_json()?);
        json.extend(figures(&self.candidates[self.chosen]));
        json.extend(object(json!({
            "n_rows": self.n_rows, "n_missing": self.n_missing, "stop": self.stop,
            "method": reported.method(), "warnings": warnings,
        })));
        json.extend(object(reported.to_json()?));
        json.insert("estimates".into(), json!(reported.estimates(LISTED)));
        json.insert("candidates".into(), self.candidates.iter().map(figures).collect());
        Ok(json.into())
    }

    /// The report, with these words on the `data`.
    pub fn report(&self, data: &str) -> Report {
        let reported = self.reported();
        let mut report =
            Report::new(format!("Fit: {}, by {}", self.model.title(), reported.method()));
        report.line(format!("Data: {data}"));
        let warnings = self.warnings.iter().map(|warning| format!("Warning: {warning}"));
        for line in reported.remarks(self.stop).into_iter().chain(warnings) {
            report.line(line);
        }
        reported.add_tables(report.table(&self.comparison()));
        report
    }

    fn comparison(&self) -> Table {
        let Candidate { ln_evidence, elbo, .. } = self.candidates[0];
        let evidence = ln_evidence.map(|_| "log evidence").or(elbo.map(|_| "ELBO"));
        let header =
            [self.reported().size_name(), "rows", "parameters", "log-likelihood", "AIC", "BIC"];
        let mut table = Table::new(header.into_iter().chain(evidence));
        for (index, each) in self.candidates.iter().enumerate() {
            let Criteria { ln_likelihood, n_observations, aic, bic, .. } = each.criteria;
            let sizes =
                [each.size.to_string(), n_observations.to_string(), number(each.n_parameters)];
            let figures =
                [ln_likelihood, aic, bic].into_iter().chain(each.ln_evidence.or(each.elbo));
            let is_choice = index == self.chosen && self.candidates.len() > 1;
            let remark = is_choice.then_some("chosen").or(each.flaw).map(String::from);
            table
                .row(sizes.into_iter().chain(figures.map(|figure| fixed(figure, 2))).chain(remark));
        }
        table
    }
}

impl fmt::Display for FittedModel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let missing =
            if self.n_missing == 0 { "no values".into() } else { counted(self.n_missing, "value") };
        self.report(&format!("{}, {missing} missing", counted(self.n_rows, "row"))).fmt(formatter)
    }
}

impl Serialize for FittedModel {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.to_json().map_err(serde::ser::Error::custom)?.serialize(to)
    }
}

/// The states that a fitted chain never leaves, and those of whose moves the data say nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AbsorptionSummary {
    /// The absorbing states.
    pub absorbing: Vec<String>,
    /// Where the chain ends up from each other state, or from the commonest contexts.
    pub from: Vec<(String, Absorption)>,
    /// The states that are not absorbing, but from which the data show no move.
    pub unsupported: Vec<String>,
}

impl AbsorptionSummary {
    /// The most states that the table shows, across and down.
    const SHOWN: usize = 12;

    fn warning(&self) -> Option<Warning> {
        let states = self.unsupported.clone();
        (!states.is_empty()).then_some(Warning::Unsupported { states })
    }

    fn to_json(&self) -> Map<String, Value> {
        let row = |(from, Absorption { probabilities, mean_steps }): &(String, Absorption)| {
            let probabilities = ByName::new(&self.absorbing, probabilities);
            json!({"from": from, "probabilities": probabilities, "mean_steps": mean_steps})
        };
        let absorption: Vec<_> = self.from.iter().map(row).collect();
        object(
            json!({"absorbing": self.absorbing, "absorption": absorption, "unsupported": self.unsupported}),
        )
    }

    /// `counted_in` says what the time to absorption counts.
    fn add_to(&self, report: &mut Report, counted_in: &str) {
        if self.absorbing.is_empty() {
            return;
        }
        let ends = self.absorbing.iter().take(Self::SHOWN).map(|name| format!("ends in {name}"));
        let mut table = Table::new(
            ["from".to_owned()].into_iter().chain(ends).chain([format!("mean {counted_in}")]),
        );
        for (from, Absorption { probabilities, mean_steps }) in self.from.iter().take(Self::SHOWN) {
            let ends = probabilities
                .iter()
                .take(Self::SHOWN)
                .map(|p| probability((p * 1e12).round() / 1e12));
            table.row([from.clone()].into_iter().chain(ends).chain([duration(*mean_steps)]));
        }
        let caption = format!("Absorbing, so never left: {}", listed(&self.absorbing));
        if self.from.is_empty() {
            report.gap().line(caption)
        } else {
            report.captioned(caption, &table)
        };
    }
}

/// EM only ever nears a probability of 0, so what is left of one below 1 in this is not shown.
const RAREST: f64 = 1e9;

/// An expected number of steps.
fn duration(steps: f64) -> String {
    if steps < RAREST { number(steps) } else { "for ever".to_owned() }
}
