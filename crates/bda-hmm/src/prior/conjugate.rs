//! A conjugate prior or posterior over all of a model's parameters.

use std::sync::Arc;

use bda_conjugate::{DirichletPrior, Marginals};
use nalgebra::{DMatrix, DVector};

use crate::emission::{BlockPrior, Pick, Product, Statistics};
use crate::{Chain, ExpectedCounts, Hmm, Result};

/// Independent distributions about each part of a model. `None` marks a part that is held, or has a flat
/// prior.
#[derive(Clone)]
#[doc(hidden)]
pub struct ModelPrior {
    /// The start, and then each row of the transitions with any end.
    pub(crate) chain: Vec<Option<DirichletPrior>>,
    #[doc(hidden)]
    pub emissions: Vec<Option<Arc<dyn BlockPrior>>>,
}

/// The start for index 0, and a row of the matrix for each index after it.
fn part(start: &DVector<f64>, matrix: &DMatrix<f64>, index: usize) -> Vec<f64> {
    if index == 0 {
        start.as_slice().to_vec()
    } else {
        matrix.row(index - 1).iter().copied().collect()
    }
}

fn set_part(start: &mut DVector<f64>, matrix: &mut DMatrix<f64>, index: usize, values: &[f64]) {
    if index == 0 {
        start.copy_from_slice(values)
    } else {
        matrix.row_mut(index - 1).copy_from_slice(values)
    }
}

impl ModelPrior {
    fn chain_parts(&self) -> impl Iterator<Item = (usize, &DirichletPrior)> {
        self.chain.iter().enumerate().filter_map(|(index, part)| Some((index, part.as_ref()?)))
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = (usize, &dyn BlockPrior)> {
        self.emissions
            .iter()
            .enumerate()
            .filter_map(|(index, block)| Some((index, block.as_deref()?)))
    }

    pub(crate) fn posterior(
        &self,
        counts: &ExpectedCounts,
        statistics: &[Box<dyn Statistics>],
    ) -> Self {
        let outcomes = counts.outcomes();
        let chain = self.chain.iter().enumerate().map(|(index, prior)| {
            Some(prior.as_ref()?.posterior(&part(&counts.starts, &outcomes, index)))
        });
        let emissions = self
            .emissions
            .iter()
            .zip(statistics)
            .map(|(prior, seen)| Some(prior.as_ref()?.posterior(&**seen)));
        Self { chain: chain.collect(), emissions: emissions.collect() }
    }

    /// The distribution whose state k is this one's state `order[k]`.
    pub(crate) fn reordered(&self, order: &[usize]) -> Result<Self> {
        let permuted = |part: &DirichletPrior| {
            let places = order.iter().copied().chain(order.len()..part.alpha().len());
            DirichletPrior::new(places.map(|to| part.alpha()[to]).collect::<Vec<_>>())
        };
        let parts = [0].into_iter().chain(order.iter().map(|from| from + 1)).take(self.chain.len());
        let chain = parts
            .map(|index| self.chain[index].as_ref().map(permuted).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Self {
            chain,
            emissions: self
                .emissions
                .iter()
                .map(|block| Some(block.as_ref()?.select(order)))
                .collect(),
        })
    }

    pub(crate) fn ln_pdf(&self, model: &Hmm) -> f64 {
        let outcomes = model.chain.outcomes();
        let chain = self
            .chain_parts()
            .map(|(index, prior)| prior.ln_pdf(&part(model.initial(), &outcomes, index)));
        chain
            .chain(
                self.blocks().map(|(index, prior)| prior.ln_pdf(&*model.emissions.blocks[index])),
            )
            .sum()
    }

    pub(crate) fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        let chain = self
            .chain_parts()
            .zip(prior.chain_parts())
            .map(|((_, own), (_, prior))| Ok(own.kl_divergence(prior)));
        chain
            .chain(
                self.blocks()
                    .zip(prior.blocks())
                    .map(|((_, own), (_, prior))| own.kl_divergence(prior)),
            )
            .sum()
    }

    /// `like`, with each part that has a distribution replaced by `probabilities` of that distribution.
    pub(crate) fn chain_with(
        &self,
        like: &Chain,
        mut probabilities: impl FnMut(&DirichletPrior) -> Vec<f64>,
    ) -> Chain {
        let (mut start, mut matrix) = (like.initial().clone(), like.outcomes());
        self.chain_parts().for_each(|(index, distribution)| {
            set_part(&mut start, &mut matrix, index, &probabilities(distribution))
        });
        like.with_probabilities(start, matrix)
    }

    /// `like`, with each part that has a distribution replaced by a member picked from it.
    #[doc(hidden)]
    pub fn pick(&self, like: &Hmm, mut pick: Pick) -> Result<Hmm> {
        let chain = self.chain_with(&like.chain, |distribution| match &mut pick {
            Pick::Mode => distribution.mode(),
            Pick::Mean => distribution.mean(),
            Pick::Draw(rng) => distribution.draw(rng),
        });
        Ok(Hmm { chain, emissions: self.pick_emissions(like.emissions.clone(), &mut pick)? })
    }

    pub(crate) fn pick_emissions(&self, mut like: Product, pick: &mut Pick) -> Result<Product> {
        for (index, distribution) in self.blocks() {
            like.blocks[index] = distribution.pick(pick)?;
        }
        Ok(like)
    }

    /// `counts`, with each part that has a distribution replaced by counts whose best fit is its mode.
    pub(crate) fn counts_at_mode(&self, counts: &ExpectedCounts) -> ExpectedCounts {
        let mut starts = counts.starts.clone();
        let mut outcomes = counts.outcomes();
        for (index, distribution) in self.chain_parts() {
            let total = distribution
                .alpha()
                .iter()
                .map(|shape| (shape - 1.0).max(0.0))
                .sum::<f64>()
                .max(1e-20);
            let scaled: Vec<_> = distribution.mode().iter().map(|p| p * total).collect();
            set_part(&mut starts, &mut outcomes, index, &scaled);
        }
        ExpectedCounts::with_outcomes(starts, outcomes)
    }

    /// The distribution of each of `model`'s values, where there is a closed form.
    pub(crate) fn marginals(&self, model: &Hmm) -> Result<Marginals> {
        let mut marginals = Marginals::new();
        for (distribution, parameter) in self.chain.iter().zip(model.chain.parameters(&[])) {
            let end = marginals.len() + parameter.values.len();
            marginals.extend(distribution.iter().flat_map(DirichletPrior::marginals).map(Some));
            marginals.resize_with(end, || None);
        }
        for (_, distribution) in self.blocks() {
            (0..model.states()).try_for_each(|state| {
                distribution.marginals(state).map(|own| marginals.extend(own))
            })?;
        }
        Ok(marginals)
    }

    /// Each prior, as the model file's name for what it is on, and as it is written.
    pub(crate) fn describe(&self, chain: &Chain) -> Vec<(String, String)> {
        let parameters = chain.parameters(&[]);
        let mut lines: Vec<_> = self
            .chain_parts()
            .map(|(index, prior)| (parameters[index].name.clone(), prior.to_string()))
            .collect();
        if self.chain.len() > 1
            && self.chain[1..].iter().all(|row| row.is_some() && *row == self.chain[1])
        {
            lines.retain(|(name, _)| !name.starts_with("transitions"));
            lines.extend(
                self.chain[1].iter().map(|prior| ("transitions".into(), prior.to_string())),
            );
        }
        let described = |(index, prior): (usize, &Option<Arc<dyn BlockPrior>>)| {
            (
                format!("emissions.{index}"),
                prior.as_ref().map_or_else(|| "flat".into(), |prior| prior.describe()),
            )
        };
        lines.into_iter().chain(self.emissions.iter().enumerate().map(described)).collect()
    }
}
