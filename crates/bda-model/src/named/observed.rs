//! A Markov chain of any kind, as a hidden Markov model whose every state shows its own symbol.

use bda_core::ensure;

use bda_hmm::{Chain, Hmm};

use super::{Contexts, NamedHmm};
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
        let emission =
            Emission { symbols: Some(symbols.clone()), ..Emission::new("categorical", [column]) };
        Self::observed_in(
            Schema::new(vec![emission], predictors)?,
            Contexts::of_symbols(symbols.len()),
            chain,
        )
    }

    /// The same, for a `schema` of one categorical column, and a chain whose states are these `contexts`.
    pub(crate) fn observed_in(schema: Schema, contexts: Contexts, chain: Chain) -> Result<Self> {
        let symbols = schema.emissions()[0].symbols.clone().unwrap_or_default();
        let names = contexts.names(&symbols)?;
        let noun = if contexts.order() > 1 { "contexts" } else { "symbols" };
        ensure!(
            names.len() == chain.states(),
            "there are {} {noun}, but the chain has {} states",
            names.len(),
            chain.states()
        );
        let named =
            Self::new(schema, &Hmm::from_chain(chain, contexts.emissions(symbols.len())?)?)?;
        Self { contexts, ..named }.with_state_names(names)
    }

    /// Whether it is such a chain.
    #[doc(hidden)]
    pub fn is_observed(&self) -> bool {
        !self.contexts.0.is_empty()
    }

    /// The order of such a chain, or else 0. Above order 1, each state is a context of the latest symbols.
    pub fn order(&self) -> usize {
        self.contexts.order()
    }

    /// Its contexts, if its order is above 1.
    pub(crate) fn long_contexts(&self) -> Option<&Contexts> {
        (self.order() > 1).then_some(&self.contexts)
    }

    /// The latest symbol of a `state` of such a chain.
    pub(crate) fn last_symbol(&self, state: usize) -> &str {
        let symbols = self.schema().emissions()[0].symbols.as_deref().unwrap_or_default();
        self.contexts.0[state].last().map_or("", |&symbol| &symbols[symbol])
    }

    /// The states whose moves are parameters of the likelihood.
    pub(crate) fn sources(&self) -> Vec<usize> {
        let openings = Vec::from_iter(self.contexts.openings());
        (0..self.hmm.states()).filter(|state| !openings.contains(state)).collect()
    }
}
