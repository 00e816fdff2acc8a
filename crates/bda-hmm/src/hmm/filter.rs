//! Following a stream of rows.

use std::sync::Arc;

use bda_core::Rows;
use nalgebra::DVector;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Hmm;
use super::model::{Shared, require_label};
use crate::emission::{Emissions, Product};
use crate::engine::{Messages, Stream};
use crate::{FilterState, Result};

/// The state of a sequence given its rows so far, in constant memory. It never looks ahead.
///
/// It owns its model, and can be saved with serde and resumed. To follow many sequences, clone one:
/// the clones share the model, and each holds only a few numbers per state.
///
/// ```
/// use bda_hmm::{Filter, Hmm, distribution::Categorical};
///
/// let coins = vec![Categorical::new([0.8, 0.2])?, Categorical::new([0.2, 0.8])?];
/// let mut filter = Hmm::new([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], coins)?.filter();
/// assert!((filter.update(&[0.0])? - 0.5f64.ln()).abs() < 1e-15);
/// assert!((filter.probabilities()[0] - 0.8).abs() < 1e-15);
///
/// let mut resumed: Filter<Vec<Categorical>> = serde_json::from_str(&serde_json::to_string(&filter)?)?;
/// assert_eq!(resumed.update(&[1.0])?, filter.update(&[1.0])?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Filter<E = Product> {
    model: Arc<Shared<E>>,
    stream: Stream,
    probabilities: DVector<f64>,
}

impl<E: Emissions> Hmm<E> {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter<E> {
        Filter::new(self, Stream::new(&self.erased()))
    }

    /// A filter that goes on from the [`state`](Filter::state) of one with this model.
    ///
    /// # Errors
    /// If the state cannot be that of such a filter.
    pub fn resume(&self, state: &FilterState) -> Result<Filter<E>> {
        Ok(Filter::new(self, Stream::resume(&self.erased(), state)?))
    }
}

impl<E: Emissions> Filter<E> {
    fn new(model: &Hmm<E>, stream: Stream) -> Self {
        Self { model: Shared::new(model), probabilities: stream.probabilities(), stream }
    }
}

impl<E> Filter<E> {
    /// Takes in the next row, and returns its log-density given those before it. For a chain with
    /// ends, that includes the probability that the sequence went on.
    ///
    /// # Errors
    /// If the row is invalid or impossible. The filter is then as it was before.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        self.update_after(1.0, row)
    }

    /// As [`update`](Self::update), for a row that comes so many steps after the last, or so long
    /// after it in continuous time. A sequence's first row ignores `elapsed`.
    ///
    /// # Errors
    /// As [`update`](Self::update), or if no such time can pass.
    pub fn update_after(&mut self, elapsed: f64, row: &[f64]) -> Result<f64> {
        self.update_labelled(elapsed, row, None)
    }

    /// As [`update_after`](Self::update_after), for a row whose state may be known. The log-density
    /// is then that of its values and its `label` together.
    ///
    /// # Errors
    /// As [`update_after`](Self::update_after), or if there is no such state.
    pub fn update_labelled(
        &mut self,
        elapsed: f64,
        row: &[f64],
        label: Option<u32>,
    ) -> Result<f64> {
        let (model @ Hmm { chain, emissions }, index) = (&self.model.erased, self.stream.rows);
        crate::Error::require_width(model.width(), row.len())?;
        emissions
            .check(Rows::from_row(row))
            .map_err(|error| error.relocated(|_| index, |column| column))?;
        chain.check_row(Rows::from_row(row), elapsed, index)?;
        require_label(label.map_or(f64::NAN, f64::from), index, chain.states())?;
        let ln_predictive = self.stream.push(
            model,
            emissions,
            row,
            if index == 0 { 1.0 } else { elapsed },
            label,
        )?;
        self.stream.write_probabilities(self.probabilities.as_mut_slice());
        Ok(ln_predictive)
    }

    /// What the next `rows` will give, each one step after the last, if one sweep can find it. Take
    /// each in turn with [`update_known`](Self::update_known).
    #[doc(hidden)]
    pub fn look_ahead(&self, rows: Rows) -> Option<Messages> {
        let Hmm { chain, emissions } = &self.model.erased;
        let check = |row| chain.check_row(rows.slice(row..row + 1), 1.0, self.stream.rows + row);
        (0..rows.len()).filter(|_| chain.columns() > 0).try_for_each(check).ok()?;
        emissions.check(rows).ok()?;
        self.stream.look_ahead(emissions, rows)
    }

    #[doc(hidden)]
    pub fn update_known(&mut self, messages: &Messages, index: usize) -> f64 {
        let ln_predictive = self.stream.push_known(messages, index);
        self.stream.write_probabilities(self.probabilities.as_mut_slice());
        ln_predictive
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.stream.restart();
        self.stream.write_probabilities(self.probabilities.as_mut_slice());
    }

    /// The probability of each state at the last row. Before any row, it is that of the first.
    pub fn probabilities(&self) -> &DVector<f64> {
        &self.probabilities
    }

    /// The probability of each state one step on, given that the sequence goes on. `predictors` are
    /// those of the transitions in that row. Unless there is one for each, it takes their centres. If
    /// no row can follow, as for a [`given`](crate::Chain::given) chain with no matrix, all are 0.
    pub fn next_probabilities(&self, predictors: &[f64]) -> DVector<f64> {
        self.probabilities_after(1.0, predictors)
    }

    /// The same, `elapsed` later if time is continuous.
    #[doc(hidden)]
    pub fn probabilities_after(&self, elapsed: f64, predictors: &[f64]) -> DVector<f64> {
        if let Some(next) = self.stream.plain_prediction(&self.probabilities) {
            return next;
        }
        let none = || DVector::zeros(self.probabilities.len());
        self.advanced(elapsed, predictors).map_or_else(none, |next| next.probabilities())
    }

    /// The probability of each path one step on, for emissions with memory.
    #[doc(hidden)]
    pub fn next_paths(&self, elapsed: f64, predictors: &[f64]) -> Option<Vec<f64>> {
        self.advanced(elapsed, predictors).map(|next| next.by_path())
    }

    fn advanced(&self, elapsed: f64, predictors: &[f64]) -> Option<Stream> {
        let centres = vec![f64::NAN; self.model.erased.chain.columns()];
        let predictors = if predictors.len() == centres.len() { predictors } else { &centres };
        let mut next = self.stream.clone();
        next.advance(&self.model.erased, predictors, elapsed).ok().map(|_| next)
    }

    /// The probability that the sequence ends after the last row. It is 0 unless the chain has ends.
    pub fn end_probability(&self) -> f64 {
        self.stream.end_probability()
    }

    /// Its model.
    pub fn model(&self) -> &Hmm<E> {
        &self.model.typed
    }

    /// What it has learnt from the rows, without the model. [`Hmm::resume`] goes on from it.
    pub fn state(&self) -> FilterState {
        self.stream.state()
    }
}

/// A model, and the state of something that runs on it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saved<M, S> {
    pub(super) model: M,
    pub(super) state: S,
}

impl<E: Serialize> Serialize for Filter<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Saved { model: self.model(), state: self.state() }.serialize(serializer)
    }
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for Filter<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved::<Hmm<E>, _> { model, state } = Saved::deserialize(deserializer)?;
        model.resume(&state).map_err(serde::de::Error::custom)
    }
}
