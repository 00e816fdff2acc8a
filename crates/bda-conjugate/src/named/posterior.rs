//! What is shown of a posterior.

use bda_core::Summary;
use bda_core::report::{ByName, Report, counted, fixed, probability, sketch_of, summary_table};
use rayon::prelude::*;
use serde::Serialize;

use super::variability::Variability;
use super::{Belief, FamilyName, Inference, Prediction, Request, Sample};
use crate::Result;

/// The most parameters, and the most predictions, in a report's tables.
const MOST_ROWS: usize = 50;

/// The figures of a posterior. It serialises as `bda posterior --json` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct Findings<'a> {
    prior: &'a Belief,
    posterior: &'a Belief,
    /// The summary of each parameter.
    pub parameters: ByName<'a, Summary>,
    /// What it predicts.
    pub predictive: Prediction,
    ln_evidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probability_above: Option<f64>,
    /// How many times as much the rows vary as the family allows, if that is more than chance.
    #[serde(skip_serializing_if = "Option::is_none")]
    variance_ratio: Option<f64>,
    level: f64,
    #[serde(skip)]
    inference: &'a Inference,
    /// The place of the parameter that may be above a value, and that value.
    #[serde(skip)]
    pub above: Option<(usize, f64)>,
    /// Sentences on why the family may not suit the data.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl<'a> Findings<'a> {
    /// Answers `request` from the `inference` on `sample`, with intervals that hold `level`.
    ///
    /// # Errors
    /// If the request does not suit the family.
    pub fn new(
        inference: &'a Inference,
        sample: &Sample,
        request: &Request,
        level: f64,
    ) -> Result<Self> {
        ensure!(!request.above.is_some_and(f64::is_nan), usage("--above must be a number"));
        let predictive = request.predict(sample, inference, level)?;
        let place = inference.find(request.parameter.as_deref())?;
        let above = Some(place).zip(request.above);
        let varied = Variability::excessive(&[Variability::of(
            &inference.options,
            sample,
            inference,
            place,
        )]);
        let too_narrow =
            varied.map(|found| found.warning(sample.family, &inference.parameters[place].name));
        let warnings = too_narrow.into_iter().chain(inference.warning.clone());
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
            variance_ratio: varied.map(|found| found.ratio),
            level,
            warnings: warnings.collect(),
            inference,
            above,
        })
    }

    /// The report, under this `title`.
    pub fn report(&self, title: &str) -> Report {
        let mut report = Report::new(title);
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
}
