//! Any kind of model, with named columns.

use nalgebra::DMatrix;
use rand::Rng;
use serde::Serialize;

use super::{Column, NamedHmm};
use crate::markov::MarkovChain;
use crate::state_space::StateSpace;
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

/// A state-space model of some columns.
#[derive(Debug, Clone, Serialize)]
pub struct NamedStateSpace {
    /// The name of each of the model's columns.
    pub columns: Vec<String>,
    /// The model.
    #[serde(flatten)]
    pub model: StateSpace,
}

impl Model {
    /// What the file calls its kind: `hmm`, `mixture`, `markov` or `state-space`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Hmm(named) if named.hmm().chain().is_independent() => "mixture",
            Self::Hmm(_) => "hmm",
            Self::Markov(_) => "markov",
            Self::StateSpace(_) => "state-space",
        }
    }

    /// The columns that its data must have, in order.
    pub fn columns(&self) -> Vec<Column> {
        let response =
            |name: &String, symbols| Column { name: name.clone(), symbols, is_response: true };
        match self {
            Self::Hmm(named) => named.schema().columns(),
            Self::Markov(named) => vec![response(&named.column, Some(named.symbols.clone()))],
            Self::StateSpace(named) => {
                named.columns.iter().map(|name| response(name, None)).collect()
            }
        }
    }

    /// The log-likelihood of each sequence and of all, given the first `condition_on` rows of each.
    ///
    /// # Errors
    /// If the data do not suit the model.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        match self {
            Self::Hmm(named) => named.score(data, condition_on),
            Self::Markov(named) => named.chain.score(data, condition_on),
            Self::StateSpace(named) => named.model.score(data, condition_on),
        }
    }

    /// The one-step pseudo-residual of each row and response, or NaN where there is none. Summarise
    /// them with [`ResidualSummary`](crate::ResidualSummary).
    ///
    /// # Errors
    /// If the data do not suit the model, or are impossible under it.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        match self {
            Self::Hmm(named) => named.residuals(data, rng),
            Self::Markov(named) => named.chain.residuals(data, rng),
            Self::StateSpace(named) => named.model.residuals(data),
        }
    }
}
