//! The standard errors or the intervals of a fit.

use anyhow::Result;
use bda_hmm::model::{NamedFit, NamedHmm};
use bda_hmm::{ByParameter, StandardError};
use serde_json::{Value, json};

use super::options::Options;
use crate::failure::warn;
use crate::report::{fixed, interval, number_within, percent, probability, with_error};
use crate::series::Series;

pub(super) enum Uncertainty {
    Unknown,
    Errors(ByParameter<StandardError>),
    Intervals(ByParameter<Option<[f64; 2]>>, f64),
}

impl Uncertainty {
    pub(super) fn of(
        fit: &NamedFit,
        series: &Series,
        options: &Options,
        level: f64,
    ) -> Result<Self> {
        let best = fit.fits.best();
        if let Some(posterior) = &best.posterior {
            return Ok(Self::Intervals(posterior.intervals(level)?, level));
        }
        if !(options.standard_errors || options.seeks_optimum() && best.has_cheap_standard_errors())
        {
            return Ok(Self::Unknown);
        }
        // The fit is worth having even without them.
        let errors = series.run(|data| fit.standard_errors(data));
        Ok(errors
            .inspect_err(|cause| warn(format!("no standard errors: {cause:#}")))
            .map_or(Self::Unknown, Self::Errors))
    }

    /// Its keys in the JSON output.
    pub(super) fn to_json(&self, model: &NamedHmm) -> Result<Vec<(&'static str, Value)>> {
        Ok(match self {
            Self::Unknown => Vec::new(),
            Self::Errors(errors) => {
                let with = |kind| {
                    errors
                        .iter()
                        .filter(|(_, each)| each.contains(&kind))
                        .map(|(path, _)| path.as_str())
                        .collect()
                };
                vec![
                    ("standard_errors", model.shaped(errors, |error| json!(error.value()))?),
                    ("on_boundary", with(StandardError::OnBoundary)),
                    ("undetermined", with(StandardError::Undetermined)),
                ]
            }
            Self::Intervals(intervals, _) => {
                vec![("intervals", model.shaped(intervals, |ends| json!(ends))?)]
            }
        })
    }

    /// What the report shows beside each estimate.
    pub(super) fn legend(&self) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::Errors(_) => "Estimates are ± one standard error.".to_owned(),
            Self::Intervals(_, level) => {
                format!("Estimates are posterior means, with {} intervals.", percent(*level))
            }
        }
    }

    /// `value`, which is entry `index` of the parameter at `path`, with what is known of its error.
    pub(super) fn show(
        &self,
        path: &str,
        index: usize,
        value: f64,
        is_probability: bool,
    ) -> String {
        fn find<T: Copy>(entries: &ByParameter<T>, path: &str, index: usize) -> Option<T> {
            entries.iter().find(|(own, _)| own == path)?.1.get(index).copied()
        }
        let within =
            |spread| if is_probability { probability(value) } else { number_within(value, spread) };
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
