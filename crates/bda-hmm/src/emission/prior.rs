//! A conjugate prior or posterior for each state of a block, with its type hidden.

use std::any::Any;
use std::sync::Arc;

use bda_conjugate::{Expected, Marginals, MeanField};
use bda_core::{LogDensity, Rows, Univariate};
use rand::Rng;

use super::{Block, Statistics};
use crate::Result;
use crate::engine::Densities;

/// Which member of its family stands for a distribution.
#[doc(hidden)]
pub enum Pick<'a> {
    Mode,
    Mean,
    Draw(&'a mut dyn Rng),
}

/// The methods of [`MeanField`], for all states at once. `Vec<P>` is its only implementation, so
/// every conjugate pair works under every method of fitting.
#[doc(hidden)]
pub trait BlockPrior: Any + Send + Sync {
    fn states(&self) -> usize;
    /// Whether it is over the family of `block`, with the same columns and parameters.
    fn suits(&self, block: &dyn Block) -> bool;
    fn require_proper(&self) -> Result<()>;
    fn describe(&self) -> String;
    fn posterior(&self, statistics: &dyn Statistics) -> Arc<dyn BlockPrior>;
    fn ln_pdf(&self, block: &dyn Block) -> f64;
    fn pick(&self, pick: &mut Pick) -> Result<Arc<dyn Block>>;
    /// The members to accumulate statistics with, and the expected log-densities.
    fn expected(&self) -> Result<(Arc<dyn Block>, Box<dyn Densities>)>;
    fn kl_divergence(&self, prior: &dyn BlockPrior) -> Result<f64>;
    fn marginals(&self, state: usize) -> Result<Marginals>;
    fn predictive(&self, state: usize, response: usize, row: &[f64])
    -> Result<Box<dyn Univariate>>;
    fn select(&self, states: &[usize]) -> Arc<dyn BlockPrior>;
}

impl dyn BlockPrior {
    /// The distributions, if they are of the type `P`.
    pub(crate) fn members<P: MeanField>(&self) -> Option<&[P]> {
        (self as &dyn Any).downcast_ref::<Vec<P>>().map(Vec::as_slice)
    }
}

impl<P: MeanField> BlockPrior for Vec<P> {
    fn states(&self) -> usize {
        self.len()
    }

    fn suits(&self, block: &dyn Block) -> bool {
        let has_shape = |distribution: &P| {
            (&vec![distribution.family()] as &dyn Block).shape(0) == block.shape(0)
        };
        block.members::<P::Family>().is_some() && self.iter().all(has_shape)
    }

    fn require_proper(&self) -> Result<()> {
        Ok(self.iter().try_for_each(P::require_proper)?)
    }

    fn describe(&self) -> String {
        self[0].to_string()
    }

    fn posterior(&self, statistics: &dyn Statistics) -> Arc<dyn BlockPrior> {
        Arc::new(
            self.iter()
                .zip(statistics.of())
                .map(|(prior, seen)| prior.posterior(seen))
                .collect::<Self>(),
        )
    }

    fn ln_pdf(&self, block: &dyn Block) -> f64 {
        self.iter()
            .zip(block.members().unwrap_or_default())
            .map(|(prior, member)| prior.ln_pdf(member))
            .sum()
    }

    fn pick(&self, pick: &mut Pick) -> Result<Arc<dyn Block>> {
        let members = self.iter().map(|distribution| match pick {
            Pick::Mode => distribution.mode(),
            Pick::Mean => distribution.mean(),
            Pick::Draw(rng) => distribution.draw(rng),
        });
        Ok(Arc::new(members.collect::<Result<Vec<_>, _>>()?))
    }

    fn expected(&self) -> Result<(Arc<dyn Block>, Box<dyn Densities>)> {
        let expected = self.iter().map(P::expected).collect::<Result<Vec<_>, _>>()?;
        let members: Arc<Vec<_>> =
            Arc::new(expected.iter().map(Expected::member).cloned().collect());
        let block = Arc::clone(&members);
        let densities = move |rows: Rows, out: &mut [f64]| {
            P::Family::write_state_ln_densities(&members, rows, out);
            expected
                .iter()
                .zip(out.chunks_exact_mut(rows.len()))
                .for_each(|(state, out)| state.add_correction(rows, out));
        };
        Ok((block, Box::new(densities)))
    }

    fn kl_divergence(&self, prior: &dyn BlockPrior) -> Result<f64> {
        let pairs = self.iter().zip(prior.members().unwrap_or_default());
        Ok(pairs
            .map(|(posterior, prior)| posterior.kl_divergence(prior))
            .sum::<Result<f64, _>>()?)
    }

    fn marginals(&self, state: usize) -> Result<Marginals> {
        Ok(self[state].marginals()?)
    }

    fn predictive(
        &self,
        state: usize,
        response: usize,
        row: &[f64],
    ) -> Result<Box<dyn Univariate>> {
        Ok(self[state].predictive_of(response, row)?)
    }

    fn select(&self, states: &[usize]) -> Arc<dyn BlockPrior> {
        Arc::new(states.iter().map(|&state| self[state].clone()).collect::<Self>())
    }
}
