//! Priors on the parameters of a hidden Markov model.

mod conjugate;

use std::sync::Arc;

use bda_conjugate::{DirichletPrior, MeanField};
use bda_core::require;
use serde::{Deserialize, Serialize};

pub(crate) use conjugate::ModelPrior;

use crate::emission::{BlockPrior, catalogue};
use crate::{Hmm, Result};
use bda_core::ensure;

/// The priors of the Bayesian methods. What is not set has a weak default: Dirichlet(1) on the
/// start and on each row of the transitions, and a conjugate prior on the emissions that is worth a
/// row or less to every state. That takes its scale from the states of the maximum-likelihood fit.
///
/// ```
/// use bda_hmm::{Prior, bda_conjugate::PoissonPrior};
///
/// let prior = Prior::new().sticky(20.0).emission(0, PoissonPrior::new(1.0, 0.05)?);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
///
/// Serde saves it, if the priors of its emissions are those of built-in families.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Prior {
    initial: Option<Vec<f64>>,
    transitions: Option<Vec<f64>>,
    stickiness: f64,
    /// Distributions about one state, by block.
    #[serde(with = "catalogue::priors")]
    #[doc(hidden)]
    pub emissions: Vec<(usize, Arc<dyn BlockPrior>)>,
}

impl std::fmt::Debug for Prior {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let emissions: Vec<_> =
            self.emissions.iter().map(|(block, prior)| (block, prior.describe())).collect();
        (formatter
            .debug_struct("Prior")
            .field("initial", &self.initial)
            .field("transitions", &self.transitions))
        .field("stickiness", &self.stickiness)
        .field("emissions", &emissions)
        .finish()
    }
}

impl Prior {
    /// The weak defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The Dirichlet shapes of the start, or of a mixture's weights: one for all states, or one each.
    pub fn initial(self, shapes: impl Into<Vec<f64>>) -> Self {
        Self { initial: Some(shapes.into()), ..self }
    }

    /// The Dirichlet shapes of each row of the transitions: one for all states, or one each. With ends, one
    /// more may follow.
    pub fn transitions(self, shapes: impl Into<Vec<f64>>) -> Self {
        Self { transitions: Some(shapes.into()), ..self }
    }

    /// Favours long stays, as if each state had been seen to follow itself `stays` more times.
    pub fn sticky(self, stays: f64) -> Self {
        Self { stickiness: stays, ..self }
    }

    /// The prior of each state in a block of emissions, which is block 0 unless they are a product.
    pub fn emission(mut self, block: usize, prior: impl MeanField) -> Self {
        self.emissions.push((block, Arc::new(vec![prior])));
        self
    }

    /// Whether it says the same of every state.
    pub(crate) fn is_exchangeable(&self) -> bool {
        self.initial
            .iter()
            .chain(&self.transitions)
            .all(|shapes| shapes.windows(2).all(|pair| pair[0] == pair[1]))
    }

    pub(crate) fn describes_block(&self, block: usize) -> bool {
        self.emissions.iter().any(|(given, _)| *given == block)
    }

    /// The prior over `model`. `covered` says whether the start has one, and then each row of the
    /// transitions. The model's zeros stay impossible. Emissions that were given no prior have none.
    pub(crate) fn resolve(&self, model: &Hmm, covered: &[bool]) -> Result<ModelPrior> {
        let states = model.states();
        require::non_negative("the stickiness", self.stickiness)?;
        ensure!(
            covered[1..].contains(&true) || self.transitions.is_none() && self.stickiness == 0.0,
            "the transitions can take no prior: only one matrix that is not held can, and this is {}",
            model.chain.description()
        );
        let outcomes = model.chain.outcomes();
        let dirichlet = |index: usize| -> Result<_> {
            let (name, shapes) = if index == 0 {
                ("start", &self.initial)
            } else {
                ("transitions", &self.transitions)
            };
            let shapes = shapes.as_deref().unwrap_or(&[1.0]);
            let len = if index == 0 { states } else { outcomes.ncols() };
            ensure!(
                [1, states, len].contains(&shapes.len()),
                "the prior on the {name} has {} shapes, for {states} states",
                shapes.len()
            );
            shapes
                .iter()
                .try_for_each(|&shape| require::positive("a Dirichlet shape", shape).map(drop))?;
            let shape = |to: usize| {
                let p = if index == 0 { model.initial()[to] } else { outcomes[(index - 1, to)] };
                let given =
                    if let [all] = shapes { *all } else { shapes.get(to).copied().unwrap_or(1.0) };
                f64::from(p > 0.0) * (given + self.stickiness * f64::from(index == to + 1))
            };
            Ok(DirichletPrior::new((0..len).map(shape).collect::<Vec<_>>())?)
        };
        let chain = covered
            .iter()
            .enumerate()
            .map(|(index, &covered)| covered.then(|| dirichlet(index)).transpose());

        let blocks = model.emissions.blocks.len();
        ensure!(
            self.emissions.iter().all(|(block, _)| *block < blocks),
            "a prior is for a block that the emissions lack"
        );
        let emissions = model.emissions.layout().enumerate().map(|(index, (block, _))| {
            let Some((_, distribution)) = self.emissions.iter().rfind(|(given, _)| *given == index)
            else {
                return Ok(None);
            };
            let (name, family) = (distribution.describe(), catalogue::family_name(block));
            ensure!(
                distribution.suits(block),
                "{name} is not a prior for the family {family} on these columns"
            );
            distribution.require_proper()?;
            Ok(Some(distribution.select(&vec![0; states])))
        });
        Ok(ModelPrior {
            chain: chain.collect::<Result<_>>()?,
            emissions: emissions.collect::<Result<_>>()?,
        })
    }
}
