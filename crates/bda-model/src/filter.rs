//! The hidden state given the rows up to and including each, a row at a time.

use bda_hmm::markov;
use serde::{Deserialize, Serialize};

use super::{Model, NamedFilter, NamedKalmanFilter, NextRow};
use crate::{Error, Result, Sequences};

/// Follows a stream of rows under any kind of model, in constant memory. It owns its model, which its
/// clones share, and can be saved with serde and resumed.
///
/// ```
/// use bda_model::{Filter, Model};
///
/// let model: Model = r#"{"format": 1, "model": "hmm",
///     "initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
///     "emissions": [{"family": "poisson", "columns": ["n"], "states": [{"rate": 2}, {"rate": 9}]}]
/// }"#.parse()?;
/// let mut filter = model.filter();
/// filter.update(&[8.0])?;
/// let mut resumed: Filter = serde_json::from_str(&serde_json::to_string(&filter)?)?;
/// assert_eq!(resumed.update(&[1.0])?, filter.update(&[1.0])?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "all the filters of a run are of one variant")]
pub enum Filter {
    /// Of a hidden Markov model or a mixture.
    Hmm(NamedFilter),
    /// Of a Markov chain.
    Markov(markov::Filter),
    /// Of a state-space model.
    Kalman(NamedKalmanFilter),
}

impl Model {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter {
        self.inner().filter()
    }

    /// The names of the results that [`Filter::answer`] gives for each row.
    #[doc(hidden)]
    pub fn filter_columns(&self) -> Vec<String> {
        let mut names = self.inner().filter_columns();
        names.push("ln_predictive".to_owned());
        names
    }

    /// The first row that cannot follow those before it, which is why data score −∞.
    pub fn first_impossible_row(&self, data: &Sequences) -> Option<usize> {
        let (mut filter, mut values) = (self.filter(), Vec::new());
        let counted =
            data.ranges().enumerate().filter(|(sequence, _)| data.weight(*sequence) > 0.0);
        counted.into_iter().find_map(|(_, mut rows)| {
            filter.restart();
            rows.find(|&row| {
                values.clear();
                values.extend(data.rows().row(row));
                matches!(
                    filter.update_labelled(data.elapsed_before(row), &values, data.label(row)),
                    Ok(f64::NEG_INFINITY) | Err(Error::Impossible { .. })
                )
            })
        })
    }
}

impl Filter {
    /// Takes in a row of the model's columns, and returns its log-density given those before it.
    ///
    /// # Errors
    /// If the row is invalid or, for a model with hidden states, impossible.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        self.update_after(1.0, row)
    }

    /// As [`update`](Self::update), for a row that comes so many steps after the last, or so long
    /// after it in continuous time. Give 1 for a sequence's first row.
    ///
    /// # Errors
    /// As [`update`](Self::update), or if the model cannot cross such a hole.
    pub fn update_after(&mut self, elapsed: f64, row: &[f64]) -> Result<f64> {
        self.update_labelled(elapsed, row, None)
    }

    /// As [`update_after`](Self::update_after), for a row whose hidden state may be known: see
    /// [`Model::label_column`].
    ///
    /// # Errors
    /// As [`update_after`](Self::update_after), or if the model has no such state.
    pub fn update_labelled(
        &mut self,
        elapsed: f64,
        row: &[f64],
        label: Option<u32>,
    ) -> Result<f64> {
        self.inner_mut().update(elapsed, row, label)
    }

    /// Takes in a row, and adds what is then known to `results`: see [`Model::filter_columns`].
    ///
    /// # Errors
    /// As [`update`](Self::update).
    pub fn answer(&mut self, row: &[f64], results: &mut Vec<f64>) -> Result<()> {
        self.answer_after(1.0, row, results)
    }

    /// The same, as for [`update_after`](Self::update_after).
    ///
    /// # Errors
    /// As [`update_after`](Self::update_after).
    #[doc(hidden)]
    pub fn answer_after(
        &mut self,
        elapsed: f64,
        row: &[f64],
        results: &mut Vec<f64>,
    ) -> Result<()> {
        self.answer_labelled(elapsed, row, None, results)
    }

    /// The same, as for [`update_labelled`](Self::update_labelled).
    ///
    /// # Errors
    /// As [`update_labelled`](Self::update_labelled).
    #[doc(hidden)]
    pub fn answer_labelled(
        &mut self,
        elapsed: f64,
        row: &[f64],
        label: Option<u32>,
        results: &mut Vec<f64>,
    ) -> Result<()> {
        let ln_predictive = self.update_labelled(elapsed, row, label)?;
        self.add_results(ln_predictive, results)
    }

    /// Answers `rows`, which lie one after another and each come one step after the last, and adds
    /// what `next` describes to each answer. A hidden Markov model sweeps them together.
    ///
    /// # Errors
    /// As [`update`](Self::update). The rows before the one at fault have been answered.
    #[doc(hidden)]
    pub fn answer_all(
        &mut self,
        rows: &[f64],
        next: &NextRow,
        results: &mut Vec<f64>,
    ) -> Result<()> {
        let messages =
            (rows.len() > next.width()).then(|| self.inner_mut().look_ahead(rows)).flatten();
        for (index, row) in rows.chunks(next.width()).enumerate() {
            let ln_predictive = match &messages {
                Some(messages) if row.len() == next.width() => {
                    self.inner_mut().update_known(messages, index, row)?
                }
                _ => self.update(row)?,
            };
            self.add_results(ln_predictive, results)?;
            next.describe(self, results);
        }
        Ok(())
    }

    fn add_results(&self, ln_predictive: f64, results: &mut Vec<f64>) -> Result<()> {
        self.inner().add_state(results)?;
        results.push(ln_predictive);
        Ok(())
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.inner_mut().restart();
    }
}
