//! Any kind of model, with named columns.

use bda_core::usage;

use super::{Column, NamedHmm, NamedMarkov, NamedStateSpace, Warning};
use crate::{Result, Score, Sequences};

/// Any model that a model file can hold.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a program holds one or two")]
pub enum Model {
    /// A hidden Markov model or a mixture.
    Hmm(NamedHmm),
    /// A Markov chain.
    Markov(NamedMarkov),
    /// A linear-Gaussian state-space model.
    StateSpace(NamedStateSpace),
}

impl Model {
    /// What the file calls its kind: `hmm`, `mixture`, `markov` or `state-space`.
    pub fn kind(&self) -> &'static str {
        self.inner().kind()
    }

    /// Its kind and size, such as `hidden Markov model with 2 states`.
    pub fn title(&self) -> String {
        self.inner().title()
    }

    /// What to call each hidden state, if it has discrete ones.
    pub fn state_names(&self) -> Option<Vec<String>> {
        self.inner().state_names()
    }

    /// The column of [labels](Sequences::with_labels) that its data should have, if some state can be
    /// told in no other way, as death can when the dead give no readings. Its symbols are the
    /// [`state_names`](Self::state_names).
    pub fn label_column(&self) -> Option<&str> {
        self.inner().label_column()
    }

    /// The column `name`, to be read as the labels of its states.
    ///
    /// # Errors
    /// Unless it has hidden states that labels could name.
    #[doc(hidden)]
    pub fn labels_in(&self, name: &str) -> Result<Column> {
        let states = self.state_names().filter(|_| self.inner().hides_states());
        usage!(states.is_some(), "a {} has no hidden states for --labels to name", self.title());
        Ok(Column::given(name, states))
    }

    /// The model to apply to other data than its own, as for [`NamedHmm::for_new_data`], and a
    /// warning if that is not the same.
    pub fn for_new_data(self) -> (Self, Option<Warning>) {
        self.inner().for_new_data().unwrap_or((self, None))
    }

    /// The columns that it describes, which come first in its data.
    pub fn responses(&self) -> Vec<Column> {
        self.columns().into_iter().filter(|column| column.is_response).collect()
    }

    /// The columns that its data must have, in order.
    pub fn columns(&self) -> Vec<Column> {
        self.inner().columns()
    }

    /// The log-likelihood of each sequence and of all, given the first `condition_on` rows of each.
    ///
    /// # Errors
    /// If the data do not suit the model.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.filled(data)?.run(|data| self.inner().score(data, condition_on))
    }

    /// `data`, whose last column is not the model's but gives each sequence's weight. The rows of a
    /// mixture that are not divided into sequences may each have their own.
    ///
    /// # Errors
    /// Unless each weight is 0 or more, and the same throughout its sequence.
    pub fn weighted<'a>(&self, data: &'a Sequences) -> Result<Sequences<'a>> {
        data.weighted_by_last_column(self.kind() == "mixture")
    }
}
