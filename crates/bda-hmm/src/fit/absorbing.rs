//! The absorbing states of a hidden Markov model: those declared, and those that its labels show.

use bda_core::ensure;
use bda_core::parameters::Roles;

use super::options::Fit;
use crate::{Hmm, Result, Sequences};

/// A state's moves have no support if it is expected to have made fewer, per unit of mean weight.
const FEWEST_MOVES: f64 = 0.5;

impl Fit<'_> {
    /// `model`, with no way out of its absorbing states. Every method keeps those zeros.
    pub(super) fn with_absorbing(&self, mut model: Hmm, data: &Sequences) -> Result<Hmm> {
        let declared = &self.absorbing.declared;
        if !model.chain.has_moves() || self.stationary {
            ensure!(
                declared.is_empty(),
                "a mixture, or a chain with a stationary start, can have no absorbing state"
            );
            return Ok(model);
        }

        let parameters = if self.has_restrictions() { model.parameters(&[]) } else { Vec::new() };
        let held = self
            .restricted(&model, &parameters, Roles::default())
            .unwrap_or_default()
            .held(&parameters);
        let mut states =
            Vec::from_iter(self.absorbing.resolve(data, data.labels(), model.states())?);
        states.retain(|state| declared.contains(state) || held.get(1 + state) != Some(&true));
        if !states.is_empty() {
            model.chain = model.chain.absorbed_in(&states);
        }
        Ok(model)
    }
}

impl Hmm {
    /// The states from which `data` show no move at all, not even a stay or an end. A fit's row of the
    /// transitions for such a state comes from the prior or from the start, unless it is absorbing.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn unsupported_states(&self, data: &Sequences) -> Result<Vec<usize>> {
        if !self.chain.has_moves() {
            return Ok(Vec::new());
        }
        let moves =
            self.expected_counts(data)?.outcomes().column_sum() / data.mean_weight().min(1.0);
        Ok((0..self.states()).filter(|&state| moves[state] < FEWEST_MOVES).collect())
    }
}
