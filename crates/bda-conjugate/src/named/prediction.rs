//! What a posterior predicts.

use std::sync::Arc;

use bda_core::report::{ByName, listed, number};
use bda_core::{Summary, Univariate};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{FamilyName, Inference, Sample, usage};
use crate::{Conjugate, RegressionPrior, Result};

/// The most symbols whose counts are predicted. Each one's takes a pass over all of them.
const MOST_SYMBOLS: usize = 2_000;

/// What to ask of a posterior.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The trials or the exposure to predict for. The default is 1.
    pub predict: Option<f64>,
    /// For `regression`: the predictors' values to predict at. The default is their means.
    pub at: Option<Vec<f64>>,
    /// A value that the parameter may be above.
    pub above: Option<f64>,
    /// That parameter. The default is the first.
    pub parameter: Option<String>,
}

/// What JSON and a report call one response.
type KeyAndLabel = (String, String);

/// The distribution of one thing to come.
#[derive(Debug, Clone)]
pub struct Predicted {
    /// The column or the symbol.
    pub key: String,
    /// What a report calls it.
    pub label: String,
    /// Its distribution.
    pub distribution: Arc<dyn Univariate>,
    /// The summary of that.
    pub summary: Summary,
}

/// All that is predicted.
#[derive(Debug, Clone)]
pub struct Prediction {
    /// One for each response, or for each symbol's count.
    pub parts: Vec<Predicted>,
    pub(super) family: FamilyName,
    /// The probability that each symbol is the next.
    next_symbol: Map<String, Value>,
}

impl Request {
    pub(super) fn predict(
        &self,
        sample: &Sample,
        inference: &Inference,
        level: f64,
    ) -> Result<Prediction> {
        let family = sample.family;
        let has_size = family.has_sizes() || family == FamilyName::Categorical;
        let size = self.predict.unwrap_or(1.0);
        ensure!(
            has_size || size == 1.0,
            usage(format!("--predict counts trials or exposure, and {family} has neither"))
        );
        ensure!(
            self.at.is_none() || family == FamilyName::Regression,
            usage("--at is for regression")
        );
        let (row, subjects) = self.subjects(sample, size)?;
        let part = |(response, (key, label))| {
            let distribution = (inference.predictive)(response, &row)
                .map_err(|error| usage(format!("cannot predict: {error}")))?;
            Ok(Predicted {
                key,
                label,
                summary: Summary::new(&distribution, level)?,
                distribution: distribution.into(),
            })
        };
        let symbols = inference.parameters.iter().filter(|_| family == FamilyName::Categorical);
        let next_symbol =
            symbols.map(|each| (each.name.clone(), json!(each.posterior.mean()))).collect();
        Ok(Prediction {
            parts: subjects.into_iter().enumerate().map(part).collect::<Result<_>>()?,
            family,
            next_symbol,
        })
    }

    /// The row to predict, and the key and label of each of its responses.
    fn subjects(&self, sample: &Sample, size: f64) -> Result<(Vec<f64>, Vec<KeyAndLabel>)> {
        let only = |label: String| vec![(sample.columns[0].clone(), label)];
        let each = |keys: &[String], label: &dyn Fn(&str) -> String| {
            keys.iter().map(|key| (key.clone(), label(key))).collect()
        };
        let shown = number(size);
        Ok(match sample.family {
            FamilyName::Binomial => {
                (vec![f64::NAN, size], only(format!("successes in {shown} more")))
            }
            FamilyName::Poisson | FamilyName::NegativeBinomial => {
                (vec![f64::NAN, size], only(format!("count in exposure {shown}")))
            }
            FamilyName::Exponential | FamilyName::Normal | FamilyName::LogNormal => {
                (Vec::new(), only("next value".into()))
            }
            FamilyName::Categorical if self.predict.is_none() => (Vec::new(), Vec::new()),
            FamilyName::Categorical => {
                ensure!(size >= 1.0, usage(format!("--predict is {size}, but must be 1 or more")));
                ensure!(
                    sample.symbols.len() <= MOST_SYMBOLS,
                    "--predict takes at most {MOST_SYMBOLS} symbols"
                );
                (vec![size], each(&sample.symbols, &|symbol| format!("{symbol} in {shown} more")))
            }
            FamilyName::Regression => {
                let place =
                    if self.at.is_some() { "the given values" } else { "the predictors' means" };
                (
                    [&[f64::NAN], &self.predictors(sample)?[..]].concat(),
                    only(format!("{} at {place}", sample.columns[0])),
                )
            }
            FamilyName::MultivariateNormal => {
                (Vec::new(), each(&sample.columns, &|name| format!("next {name}")))
            }
        })
    }

    fn predictors(&self, sample: &Sample) -> Result<Vec<f64>> {
        let names = &sample.columns[1..];
        match &self.at {
            Some(values) if values.len() == names.len() => Ok(values.clone()),
            Some(_) => Err(usage(format!("--at needs one value for each of {}", listed(names)))),
            None => Ok(RegressionPrior::reference(names.len())
                .observe(sample.rows())?
                .centre()
                .to_vec()),
        }
    }
}

impl Serialize for Prediction {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let by_key =
            || ByName(self.parts.iter().map(|part| (&part.key[..], &part.summary)).collect());
        match (self.family, &self.parts[..]) {
            (FamilyName::Categorical, []) => {
                json!({ "probabilities": self.next_symbol }).serialize(to)
            }
            (FamilyName::Categorical, _) => {
                json!({ "probabilities": self.next_symbol, "counts": by_key() }).serialize(to)
            }
            (FamilyName::MultivariateNormal, _) | (_, []) => by_key().serialize(to),
            (_, [only, ..]) => only.summary.serialize(to),
        }
    }
}
