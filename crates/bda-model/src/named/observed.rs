//! A Markov chain of any kind, as a hidden Markov model whose every state shows its own symbol.

use bda_core::distribution::Categorical;
use bda_core::ensure;
use bda_hmm::Product;
use bda_hmm::internal::require_states;
use bda_hmm::{Chain, Hmm};

use super::hmm::NamedHmm;
use crate::Result;
use crate::{Emission, Schema};

impl NamedHmm {
    /// The model of a `column` whose `symbols` are the states of `chain`, in plain sight. Its
    /// likelihood is given each sequence's first row. `predictors` name the chain's own.
    ///
    /// # Errors
    /// Unless there is a different symbol for each state, and a name for each predictor.
    pub fn observed(
        column: &str,
        symbols: Vec<String>,
        predictors: Vec<String>,
        chain: Chain,
    ) -> Result<Self> {
        let (given, states) = (symbols.len(), chain.states());
        ensure!(given == states, "there are {given} symbols, but the chain has {states} states");
        let emission =
            Emission { symbols: Some(symbols.clone()), ..Emission::new("categorical", [column]) };
        Self::observed_in(Schema::new(vec![emission], predictors)?, chain)
    }

    /// The same, for a `schema` of one categorical column.
    pub(crate) fn observed_in(schema: Schema, chain: Chain) -> Result<Self> {
        let (symbols, identity) = (
            schema.emissions()[0].symbols.clone().unwrap_or_default(),
            Self::identity(chain.states())?,
        );
        let named = Self::new(schema, &Hmm::from_chain(chain, identity)?)?;
        Self { is_observed: true, ..named }.with_state_names(symbols)
    }

    /// Whether it is such a chain.
    pub fn is_observed(&self) -> bool {
        self.is_observed
    }

    /// The emissions by which each of so many `states` shows its own symbol.
    pub(crate) fn identity(states: usize) -> Result<Product> {
        let only = |state| {
            Categorical::new(
                (0..states).map(|symbol| f64::from(symbol == state)).collect::<Vec<_>>(),
            )
        };
        let mut product = Product::new();
        product.push((0..require_states(states)?).map(only).collect::<Result<Vec<_>, _>>()?);
        Ok(product)
    }
}
