//! Whether the data look like draws from the model.

use bda_core::report::{ByName, Report, Table, fixed, probability};
use bda_hmm::{Dwell, ResidualSummary};

use nalgebra::DMatrix;
use rand::Rng;
use serde::{Serialize, Serializer};

use super::Model;
use super::misfit::{Intervention, InterventionKind};
use crate::{Result, Sequences};

/// The most states whose stays the report shows.
const SHOWN_STATES: usize = 12;

/// A model's pseudo-residuals on some data, and the lengths of its stays.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Check {
    /// The residual of each row and response, or NaN where there is none.
    #[serde(skip)]
    pub values: DMatrix<f64>,
    /// The summary of each response's residuals, after its name.
    #[serde(serialize_with = "by_name")]
    pub residuals: Vec<(String, ResidualSummary)>,
    /// The stays in each state, if the model has a chain of several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dwell_times: Vec<Stays>,
    /// Each response in which a state-space model misses a seasonal pattern, with its period.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_name")]
    pub seasonal_lags: Vec<(String, usize)>,
    /// The outliers and the shifts in level, under a structural model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interventions: Vec<Intervention>,
    /// For a state-space model, the periods of its seasonals.
    #[serde(skip)]
    pub(crate) seasonals: Option<Vec<f64>>,
}

/// The stays in one state.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Stays {
    /// Its name.
    pub state: String,
    /// The stays observed and expected, by length.
    pub lengths: Vec<Dwell>,
}

fn by_name<S: Serializer>(pairs: &[(String, impl Serialize)], to: S) -> Result<S::Ok, S::Error> {
    ByName(pairs.iter().map(|(name, summary)| (name.as_str(), summary)).collect()).serialize(to)
}

impl Model {
    /// Checks the model against `data`, with autocorrelations up to lag `lags`.
    ///
    /// # Errors
    /// If the data do not suit the model, or are impossible under it.
    pub fn check(&self, data: &Sequences, lags: usize, rng: &mut impl Rng) -> Result<Check> {
        let filled = self.filled(data)?;
        let mut check = filled.run(|data| self.check_steps(data, lags, rng))?;
        if let Some(places) = &filled.places {
            check.interventions.iter_mut().for_each(|each| {
                each.row = places.partition_point(|&place| place + 1 < each.row) + 1
            });
        }
        Ok(Check { values: filled.original_rows(check.values), ..check })
    }

    fn check_steps(&self, data: &Sequences, lags: usize, rng: &mut impl Rng) -> Result<Check> {
        let values = self.residuals(data, rng)?;
        let summarise = |column: &[f64]| {
            ResidualSummary::new(&data.ranges().map(|rows| &column[rows]).collect::<Vec<_>>(), lags)
        };
        let residuals = self
            .responses()
            .into_iter()
            .map(|column| column.name)
            .zip(values.as_slice().chunks(data.len().max(1)).map(summarise))
            .collect();
        let mut check = Check {
            values,
            residuals,
            dwell_times: Vec::new(),
            seasonal_lags: Vec::new(),
            interventions: Vec::new(),
            seasonals: None,
        };
        self.inner().complete_check(&mut check, data, rng)?;
        Ok(check)
    }

    /// The one-step pseudo-residual of each row and response, or NaN where there is none. Summarise
    /// them with [`ResidualSummary`](bda_hmm::ResidualSummary).
    ///
    /// # Errors
    /// If the data do not suit the model, or are impossible under it.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        let filled = self.filled(data)?;
        let residuals = filled.run(|data| self.inner().residuals(data, rng))?;
        Ok(filled.original_rows(residuals))
    }
}

impl Check {
    /// Adds its tables, and what its tests say at the significance level 1 − `level`.
    #[doc(hidden)]
    pub fn add_tables(&self, report: &mut Report, level: f64) {
        let mut table = Table::new([
            "",
            "mean",
            "sd",
            "skewness",
            "excess kurtosis",
            "lag 1",
            "normal p",
            "independent p",
        ]);
        for (name, summary) in &self.residuals {
            let first_lag = summary.autocorrelation.first().copied().unwrap_or(f64::NAN);
            let figures =
                [summary.mean, summary.sd, summary.skewness, summary.excess_kurtosis, first_lag];
            let tests = [summary.normality_p, summary.independence_p].map(probability);
            table.row(
                [name.clone()]
                    .into_iter()
                    .chain(figures.map(|figure| fixed(figure, 3)))
                    .chain(tests),
            );
        }
        report.captioned(
            "Pseudo-residuals, which are independent standard normal if the model is right",
            &table,
        );
        for (name, summary) in &self.residuals {
            report.line(match self.seasonal_lags.iter().find(|(column, _)| column == name) {
                Some((_, lag)) => {
                    format!("{name}: the residuals repeat at lag {lag}; {}", self.remedy(*lag))
                }
                None => format!("{name}: {}", self.verdict(summary, 1.0 - level)),
            });
        }
        if !self.interventions.is_empty() {
            let mut table = Table::new(["", "at", "t"]);
            for Intervention { kind, row, time, t } in &self.interventions {
                let kind =
                    if *kind == InterventionKind::Outlier { "outlier" } else { "level shift" };
                table.row([
                    kind.to_owned(),
                    time.clone().unwrap_or(format!("row {row}")),
                    fixed(*t, 2),
                ]);
            }
            report.captioned(
                "Possible breaks, which a dummy among the predictors would take up",
                &table,
            );
        }
        if !self.dwell_times.is_empty() {
            report.captioned("Stays by length: observed (expected)", &self.stays());
        }
    }

    /// What to try when the residuals repeat at `lag`.
    fn remedy(&self, lag: usize) -> String {
        const LONGEST_DUMMY: usize = 53;
        match self
            .seasonals
            .iter()
            .flatten()
            .find(|&&period| ((period / lag as f64).round() * lag as f64 - period).abs() < 1.0)
        {
            Some(period) => format!(
                "seasonal({period}) may need more harmonics, or the column's log if its swing grows"
            ),
            None if lag > LONGEST_DUMMY => {
                format!("try seasonal({lag},harmonics=4) or a cycle in --structure")
            }
            None => format!("try seasonal({lag}) or a cycle in --structure"),
        }
    }

    /// What the tests say at the significance level `size`.
    fn verdict(&self, summary: &ResidualSummary, size: f64) -> &'static str {
        match (summary.normality_p < size, summary.independence_p < size, self.seasonals.is_some())
        {
            _ if summary.normality_p.is_nan() => "too few residuals to judge",
            (false, false, _) => "no sign of misfit in shape or memory",
            (true, true, false) => {
                "neither normal nor independent; try another family, more states or lags"
            }
            (true, false, false) => "not normal; try another family or more states",
            (false, true, false) => {
                "not independent; the model misses some memory, so try more states or lags"
            }
            (true, true, true) => {
                "neither normal nor independent; try the column's log, or ar(1) in --structure"
            }
            (true, false, true) => "not normal; try the column's log, or a dummy for each outlier",
            (false, true, true) => "not independent; try ar(1) or a cycle in --structure",
        }
    }

    fn stays(&self) -> Table {
        let states = &self.dwell_times[..self.dwell_times.len().min(SHOWN_STATES)];
        let mut table = Table::new(
            ["length".to_owned()]
                .into_iter()
                .chain(states.iter().map(|each| format!("state {}", each.state))),
        );
        let longest =
            states.iter().map(|each| &each.lengths[..]).max_by_key(|lengths| lengths.len());
        for (index, range) in longest.unwrap_or_default().iter().enumerate() {
            let cell = |stays: &Stays| match stays.lengths.get(index) {
                Some(dwell) => format!("{} ({})", dwell.observed, fixed(dwell.expected, 1)),
                None => String::new(),
            };
            table.row([range.lengths()].into_iter().chain(states.iter().map(cell)));
        }
        table
    }
}
