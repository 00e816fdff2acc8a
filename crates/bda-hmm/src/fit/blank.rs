//! The model that a search begins with: the right shape, and nothing learnt.

use nalgebra::{DMatrix, DVector};

use super::options::{Fit, Topology};
use super::rules::PredictorRange;
use crate::chain::require_states;
use crate::emission::Product;
use crate::error::ensure;
use crate::{Chain, Hmm, Predictor, Result, Sequences};

impl Fit<'_> {
    /// The model with a chain that is uniform over the moves that the topology allows.
    pub(super) fn blank(&self, emissions: Product, data: &Sequences) -> Result<Hmm> {
        let states = require_states(emissions.states()?)?;
        let uniform = vec![1.0 / states as f64; states];
        let chain = match self.topology {
            Topology::Independent => Chain::independent(uniform)?,
            Topology::Full => Chain::new(&uniform, DMatrix::repeat(states, states, uniform[0]))?,
            Topology::LeftRight => {
                ensure!(
                    !self.stationary,
                    "a left-right chain starts in its first state, so its start cannot be stationary"
                );
                let onward = |from: usize, to: usize| {
                    0.5 * (f64::from(to == from) + f64::from(to == (from + 1).min(states - 1)))
                };
                Chain::new(
                    DVector::from_fn(states, |state, _| f64::from(state == 0)).as_slice(),
                    DMatrix::from_fn(states, states, onward),
                )?
            }
        };
        let (first, width) = (emissions.width(), data.rows().width());
        let needed = first.saturating_add(self.predictors);
        ensure!(width == needed, "the model takes {needed} columns, but the data have {width}");
        let predictor = |column| {
            Ok(Predictor {
                centre: PredictorRange::of(data.rows(), column)?.mean,
                slopes: DMatrix::zeros(states, states),
            })
        };
        let chain = chain.with_predictors((first..width).map(predictor).collect::<Result<_>>()?)?;
        self.with_absorbing(Hmm::from_chain(chain, emissions)?, data)
    }
}
