//! Variational Bayes: EM in which the parameters have a distribution.

use bda_core::Rows;

use super::climb::Ascent;
use super::step::{Em, Expectation};
use crate::emission::Product;
use crate::emission::write_sum;
use crate::engine::Engine;
use crate::prior::Belief;
use crate::{Hmm, Result};

/// The iteration. Its points are beliefs about the parameters, and its objective is the bound.
pub(super) struct Variational<'a> {
    pub(super) em: Em<'a>,
    pub(super) prior: &'a Belief,
    /// The model that it set out from, which supplies whatever is held.
    pub(super) start: &'a Hmm,
}

impl Variational<'_> {
    /// The belief that the starting model's posterior over paths leads to.
    pub(super) fn first_belief(&mut self) -> Result<Belief> {
        let (_, seen) = Expectation::of(
            self.start.engine(self.em.data),
            self.start,
            self.em.rules,
            &mut self.em.memo,
        )?;
        Ok(self.prior.posterior(&seen.counts, &seen.emissions))
    }
}

impl Ascent for Variational<'_> {
    type Point = Belief;

    fn step(&mut self, belief: &Belief) -> Result<(f64, Belief)> {
        let chain = belief.chain_with(&self.start.chain, |row| {
            row.expected_ln_probabilities().into_iter().map(f64::exp).collect()
        });
        let (blocks, expected): (_, Vec<_>) =
            belief.blocks().map(|(_, block)| block.expected()).collect::<Result<_>>()?;
        let members = Hmm { chain, emissions: Product { blocks } };
        let densities = |rows: Rows, out: &mut [f64]| {
            let blocks = members.emissions.layout().zip(&expected);
            write_sum(out, blocks, |((_, columns), block), out| {
                block.write(rows.columns(columns), out)
            });
        };
        let engine = Engine { densities: &densities, ..members.engine(self.em.data) };
        let (ln_normaliser, seen) =
            Expectation::of(engine, &members, self.em.rules, &mut self.em.memo)?;
        Ok((
            ln_normaliser - belief.kl_divergence(self.prior)?,
            self.prior.posterior(&seen.counts, &seen.emissions),
        ))
    }
}
