//! What every fit saves and reports.

use anyhow::Result;
use bda_hmm::Criteria;
use bda_hmm::model::{Model, ModelFile};
use serde_json::{Map, Value, json};

use crate::common::Common;
use crate::failure::note;
use crate::input;
use crate::output::{Destination, parameter_table, write_json, write_main_table};
use crate::report::{Report, Table, fixed, number};
use crate::series::title;

/// The figures of one size of model.
pub(super) struct Candidate {
    pub(super) size: usize,
    pub(super) criteria: Criteria,
    /// A chain of high order has more than `criteria` can count.
    pub(super) n_parameters: f64,
    /// The log evidence or a bound on it, after its name in JSON.
    pub(super) evidence: Option<(&'static str, f64)>,
    /// A word on why it cannot be trusted.
    pub(super) flaw: Option<&'static str>,
}

impl Candidate {
    pub(super) fn new(size: usize, criteria: Criteria) -> Self {
        Self {
            size,
            criteria,
            n_parameters: criteria.n_parameters as f64,
            evidence: None,
            flaw: None,
        }
    }

    fn to_json(&self, size_name: &str) -> Map<String, Value> {
        let Criteria { ln_likelihood, n_parameters, n_observations, aic, bic } = self.criteria;
        let n_parameters =
            if n_parameters == usize::MAX { json!(self.n_parameters) } else { json!(n_parameters) };
        let figures = [
            (size_name, json!(self.size)),
            ("ln_likelihood", json!(ln_likelihood)),
            ("n_parameters", n_parameters),
            ("n_observations", json!(n_observations)),
            ("aic", json!(aic)),
            ("bic", json!(bic)),
        ];
        let evidence = self.evidence.map(|(name, value)| (name, json!(value)));
        let flaw = self.flaw.map(|flaw| ("flaw", json!(flaw)));
        figures
            .into_iter()
            .chain(evidence)
            .chain(flaw)
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

/// A fitted model, and the sizes that it was chosen from.
pub(super) struct Outcome<'a> {
    pub(super) model: Model,
    pub(super) data: &'a input::Table,
    /// How it was fitted, such as `maximum likelihood`.
    pub(super) method: &'a str,
    /// What the size counts, such as `states`.
    pub(super) size_name: &'static str,
    pub(super) candidates: Vec<Candidate>,
    pub(super) chosen: usize,
    /// Lines for the head of the report.
    pub(super) remarks: Vec<String>,
    /// An object with the keys that only this kind of model has.
    pub(super) details: Value,
}

impl Outcome<'_> {
    /// Saves the model under `-o`, and prints the JSON or the report, which `describe` completes.
    pub(super) fn deliver(
        mut self,
        common: &Common,
        describe: impl FnOnce(&mut Report),
    ) -> Result<()> {
        let model =
            ModelFile { model: self.model.clone(), index: self.data.index_columns() }.to_json()?;
        if let Some(path) = &common.output {
            let mut file = common.destination()?;
            if path.is_csv() {
                write_main_table(&mut file, parameter_table(&model))?;
                note(
                    "the parameters are saved as a table; -o FILE.json saves a model to use again",
                );
            } else {
                write_json(&mut file, &model)?;
            }
            file.finish()?;
            if path.is_standard() {
                return Ok(());
            }
        }
        let mut json = Map::from_iter([("model".to_owned(), model)]);
        json.extend(self.candidates[self.chosen].to_json(self.size_name));
        json.insert("n_rows".to_owned(), self.data.len().into());
        json.insert("n_missing".to_owned(), self.data.missing().into());
        json.extend(self.details.as_object_mut().map(std::mem::take).unwrap_or_default());
        json.insert(
            "candidates".to_owned(),
            self.candidates.iter().map(|each| each.to_json(self.size_name)).collect(),
        );
        common.present_to(Destination::open(None)?, &json, || {
            let mut report =
                Report::new(format!("Fit: {}, by {}", title(&self.model), self.method));
            report.line(format!("Data: {}", self.data.describe()));
            for remark in &self.remarks {
                report.line(remark);
            }
            describe(report.table(&self.comparison()));
            report
        })
    }

    fn comparison(&self) -> Table {
        let evidence = self.candidates[0]
            .evidence
            .map(|(name, _)| if name == "elbo" { "ELBO" } else { "log evidence" });
        let header = [self.size_name, "rows", "parameters", "log-likelihood", "AIC", "BIC"];
        let mut table = Table::new(header.into_iter().chain(evidence));
        for (index, each) in self.candidates.iter().enumerate() {
            let Criteria { ln_likelihood, n_observations, aic, bic, .. } = each.criteria;
            let sizes =
                [each.size.to_string(), n_observations.to_string(), number(each.n_parameters)];
            let figures =
                [ln_likelihood, aic, bic].into_iter().chain(each.evidence.map(|(_, value)| value));
            let is_choice = index == self.chosen && self.candidates.len() > 1;
            let remark = each.flaw.or(is_choice.then_some("chosen")).map(String::from);
            table
                .row(sizes.into_iter().chain(figures.map(|figure| fixed(figure, 2))).chain(remark));
        }
        table
    }
}
