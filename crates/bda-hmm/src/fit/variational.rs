//! Variational Bayes: EM in which the parameters have a distribution.

use bda_core::Rows;

use super::iteration::Iteration;
use super::step::{Em, Expectation};
use crate::emission::write_sum;
use crate::engine::Engine;
use crate::prior::ModelPrior;
use crate::{Hmm, Result};

/// The iteration. Its points are distributions about the parameters, and its objective is the bound.
pub(super) struct Variational<'a> {
    pub(super) em: Em<'a>,
    pub(super) prior: &'a ModelPrior,
    /// The model that it set out from, which supplies whatever is held.
    pub(super) start: &'a Hmm,
}

impl Variational<'_> {
    /// The distribution that the starting model's posterior over paths leads to.
    pub(super) fn first_posterior(&mut self) -> Result<ModelPrior> {
        let (_, seen) = Expectation::of(
            self.start.engine(self.em.data),
            self.start,
            self.em.constraints,
            &mut self.em.memo,
        )?;
        Ok(self.prior.posterior(&seen.counts, &seen.emissions))
    }
}

impl Iteration for Variational<'_> {
    type Point = ModelPrior;

    fn step(&mut self, distribution: &ModelPrior) -> Result<(f64, ModelPrior)> {
        let chain = distribution.chain_with(&self.start.chain, |row| {
            row.expected_ln_probabilities().into_iter().map(f64::exp).collect()
        });
        let (blocks, expected): (_, Vec<_>) =
            distribution.blocks().map(|(_, block)| block.expected()).collect::<Result<_>>()?;
        let members = Hmm { chain, emissions: self.start.emissions.with_blocks(blocks) };
        let densities = |rows: Rows, out: &mut [f64]| {
            let blocks = members.emissions.layout().zip(&expected);
            write_sum(out, blocks, |((_, columns), block), out| {
                block.write(rows.columns(columns), out)
            });
        };
        let engine = Engine { densities: &densities, ..members.engine(self.em.data) };
        let (ln_normaliser, seen) =
            Expectation::of(engine, &members, self.em.constraints, &mut self.em.memo)?;
        Ok((
            ln_normaliser - distribution.kl_divergence(self.prior)?,
            self.prior.posterior(&seen.counts, &seen.emissions),
        ))
    }
}
