//! Any kind of model, with named columns.

use bda_core::report::counted;
use bda_core::usage;
use bda_hmm::markov::MarkovChain;
use serde::Serialize;

use super::{Column, NamedHmm, NamedStateSpace, Warning};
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

/// A Markov chain over the symbols of one column.
#[derive(Debug, Clone, Serialize)]
pub struct NamedMarkov {
    /// The column's name.
    pub column: String,
    /// The name of each of the chain's symbols.
    pub symbols: Vec<String>,
    /// The chain.
    #[serde(flatten)]
    pub chain: MarkovChain,
}

impl Model {
    /// What the file calls its kind: `hmm`, `mixture`, `markov` or `state-space`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Hmm(named) if !named.hmm().chain().has_moves() => "mixture",
            Self::Hmm(named) if named.is_observed() => "markov",
            Self::Hmm(_) => "hmm",
            Self::Markov(_) => "markov",
            Self::StateSpace(_) => "state-space",
        }
    }

    /// Its kind and size, such as `hidden Markov model with 2 states`.
    pub fn title(&self) -> String {
        match self {
            Self::Hmm(named) if named.order() > 1 => {
                let symbols = counted(
                    named.schema().columns()[0].symbols.as_ref().map_or(0, Vec::len),
                    "symbol",
                );
                let ends = if self.models_lengths() { ", with ends" } else { "" };
                format!("Markov chain of order {} on {symbols}{ends}", named.order())
            }
            Self::Hmm(named) => named.hmm().chain().title(named.is_observed()),
            Self::Markov(named) => {
                let symbols = counted(named.symbols.len(), "symbol");
                format!("Markov chain of order {} on {symbols}", named.chain.order())
            }
            Self::StateSpace(named) => {
                format!("state-space model with {}", counted(named.model.dimensions(), "dimension"))
            }
        }
    }

    /// What to call each hidden state, if it has discrete ones.
    pub fn state_names(&self) -> Option<Vec<String>> {
        if let Self::Hmm(named) = self { Some(named.state_labels()) } else { None }
    }

    /// The column of [labels](Sequences::with_labels) that its data should have, if some state can be
    /// told in no other way, as death can when the dead give no readings. Its symbols are the
    /// [`state_names`](Self::state_names).
    pub fn label_column(&self) -> Option<&str> {
        if let Self::Hmm(named) = self { named.label_column() } else { None }
    }

    /// The column `name`, to be read as the labels of its states.
    ///
    /// # Errors
    /// Unless it has hidden states that labels could name.
    pub fn labels_in(&self, name: &str) -> Result<Column> {
        let states = self.state_names().filter(|_| self.kind() != "markov");
        usage!(states.is_some(), "a {} has no hidden states for --labels to name", self.title());
        Ok(Column::given(name, states))
    }

    /// The model to apply to other data than its own, as for [`NamedHmm::for_new_data`], and a
    /// warning if that is not the same.
    pub fn for_new_data(self) -> (Self, Option<Warning>) {
        let Self::Hmm(named) = self else { return (self, None) };
        let sequences = named.fitted_sequences().filter(|_| named.hmm().states() > 1);
        (
            Self::Hmm(named.for_new_data()),
            sequences.map(|sequences| Warning::StartHedged { sequences }),
        )
    }

    /// The columns that it describes, which come first in its data.
    pub fn responses(&self) -> Vec<Column> {
        self.columns().into_iter().filter(|column| column.is_response).collect()
    }

    /// The columns that its data must have, in order.
    pub fn columns(&self) -> Vec<Column> {
        match self {
            Self::Hmm(named) => named.schema().columns(),
            Self::Markov(named) => {
                vec![Column::response(&named.column, Some(named.symbols.clone()))]
            }
            Self::StateSpace(named) => named.names().columns(),
        }
    }

    /// The log-likelihood of each sequence and of all, given the first `condition_on` rows of each.
    ///
    /// # Errors
    /// If the data do not suit the model.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.filled(data)?.run(|data| self.score_steps(data, condition_on))
    }

    pub(super) fn score_steps(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        match self {
            Self::Hmm(named) => named.score(data, condition_on),
            Self::Markov(named) => named.chain.score(data, condition_on),
            Self::StateSpace(named) => {
                named.run(data, |rows| named.model.score(rows, condition_on))
            }
        }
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
