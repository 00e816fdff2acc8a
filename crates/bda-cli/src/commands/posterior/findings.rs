//! What `bda posterior` shows: as JSON, as a report and as a picture.

use anyhow::Result;
use bda_core::Summary;
use rayon::prelude::*;
use serde::Serialize;

use super::prediction::Prediction;
use crate::describe::{density_mark, density_panel, sketch_of, span, summary_table};
use crate::exact::{Belief, FamilyName, Inference};
use crate::input::Table;
use crate::output::ByName;
use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::{Report, counted, fixed, probability};

/// The most parameters, and the most predictions, in a report's tables.
const MOST_ROWS: usize = 50;
/// The most of each in a picture.
const MOST_PANELS: usize = 8;

#[derive(Serialize)]
pub(super) struct Findings<'a> {
    prior: &'a Belief,
    posterior: &'a Belief,
    parameters: ByName<'a, Summary>,
    predictive: Prediction,
    ln_evidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probability_above: Option<f64>,
    level: f64,
    /// The rows in a file of data, and how many of its values are missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<usize>,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    inference: &'a Inference,
    /// The parameter that `--above` is about, and its threshold.
    #[serde(skip)]
    above: Option<(usize, f64)>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        title: String,
        table: Option<&Table>,
        inference: &'a Inference,
        predictive: Prediction,
        above: Option<(usize, f64)>,
        level: f64,
    ) -> Result<Self> {
        let parameters = inference
            .parameters
            .par_iter()
            .map(|each| Ok((each.name.as_str(), Summary::new(&each.posterior, level)?)));
        Ok(Self {
            prior: &inference.prior,
            posterior: &inference.posterior,
            parameters: ByName(parameters.collect::<Result<_>>()?),
            predictive,
            ln_evidence: inference.ln_evidence,
            probability_above: above
                .map(|(index, threshold)| inference.parameters[index].posterior.sf(threshold)),
            level,
            rows: table.map(Table::len),
            missing: table.map(Table::missing),
            title,
            inference,
            above,
        })
    }

    pub(super) fn report(&self) -> Report {
        let mut report = Report::new(&self.title);
        report
            .line(format!("Prior: {}", self.prior.text))
            .line(format!("Posterior: {}", self.posterior.text));
        let parameters = self.parameters.0.iter().map(|(name, summary)| (*name, summary));
        let predictions =
            self.predictive.parts.iter().map(|part| (part.label.as_str(), &part.summary));
        report.table(&summary_table(
            "",
            self.level,
            parameters.take(MOST_ROWS).chain(predictions.take(MOST_ROWS)),
        ));
        if self.parameters.0.len() > MOST_ROWS {
            report
                .line(format!("--json has all {}.", counted(self.parameters.0.len(), "parameter")));
        }
        if let [_] | [_, _] = &self.inference.parameters[..] {
            for parameter in &self.inference.parameters {
                report.line(format!("{}: {}", parameter.name, sketch_of(&parameter.posterior)));
            }
        }
        if let Some(((index, threshold), above)) = self.above.zip(self.probability_above) {
            report.line(format!(
                "P({} > {threshold}): {}",
                self.parameters.0[index].0,
                probability(above)
            ));
        }
        let lack = if self.predictive.family == FamilyName::NegativeBinomial {
            "scaled to the data"
        } else {
            "improper"
        };
        let evidence =
            self.ln_evidence.map_or(format!("none, as the prior is {lack}"), |ln| fixed(ln, 3));
        report.line(format!("Log evidence: {evidence}"));
        report
    }

    pub(super) fn figure(&self) -> Figure {
        let parameters =
            (0..self.parameters.0.len().min(MOST_PANELS)).map(|index| self.panel(index));
        let parts = self.predictive.parts.iter().take(MOST_PANELS);
        let predictions =
            parts.map(|part| density_panel(&part.label, &part.distribution, &part.summary));
        Figure::new(
            format!("{}; prior {}", self.title, self.prior.text),
            parameters.chain(predictions),
        )
    }

    fn panel(&self, index: usize) -> Panel {
        let parameter = &self.inference.parameters[index];
        let prior =
            parameter.prior.iter().map(|prior| density_mark(prior, span(&parameter.posterior)));
        let threshold =
            self.above.filter(|above| above.0 == index).map(|above| Mark::vertical([above.1]));
        density_panel(&parameter.name, &parameter.posterior, &self.parameters.0[index].1)
            .marks(prior.map(|mark| mark.color(Color::Muted).label("prior")))
            .marks(threshold)
    }
}
