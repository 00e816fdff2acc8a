//! The exact gradient of the log-likelihood, by Fisher's identity: ∇ ln p(x | θ) is the gradient of
//! EM's Q(θ′ | θ) at θ′ = θ, so one E-step gives all of it.

use super::{ByParameter, Hmm};
use crate::emission::{BlockGradient, Emissions};
use crate::engine::{Collector, Engine, Memo, Smoothed};
use crate::transition::ChainStatistic;
use crate::{Result, Sequences};

/// The log-likelihood of a model, and its derivatives by the model's parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Gradient {
    /// ln p(x), summed over the sequences by their weights.
    pub ln_likelihood: f64,
    /// The values of the parameters. A row of rates has 0 on the diagonal, and a row of transitions
    /// is followed by its probability of ending, if it has one.
    pub values: ByParameter<f64>,
    /// The derivative by each of them. They hold along any change that leaves the model valid, and
    /// its zeros 0: probabilities still sum to 1, and a covariance stays symmetric.
    pub derivatives: ByParameter<f64>,
}

impl<E: Emissions> Hmm<E> {
    /// The gradient of the log-likelihood, for about the cost of one step of EM.
    ///
    /// ```
    /// use bda_hmm::{Hmm, Sequences, distribution::Poisson};
    ///
    /// let hmm = Hmm::new([1.0], [[1.0]], vec![Poisson::new(2.0)?])?;
    /// let gradient = hmm.gradient(&Sequences::new(&[3.0, 5.0]))?;
    /// assert_eq!(gradient.derivatives[2], ("emissions.0.states.0.rate".into(), vec![2.0]));
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if there are no rows.
    pub fn gradient(&self, data: &Sequences) -> Result<Gradient> {
        data.require_longer_than(0)?;
        let model = self.for_data(data)?;
        let (ln_likelihood, derivatives) =
            model.value_gradient(model.engine(data), false, &mut Memo::default())?;
        Ok(Gradient {
            ln_likelihood,
            values: model.by_parameter(model.values().into_iter()),
            derivatives: model.by_parameter(derivatives.into_iter()),
        })
    }
}

impl Hmm {
    /// The log-likelihood of some rows, and its derivative by each of the [`values`](Self::values).
    /// With `stationary`, the start follows the transitions.
    pub(crate) fn value_gradient(
        &self,
        engine: Engine,
        stationary: bool,
        memo: &mut Memo,
    ) -> Result<(f64, Vec<f64>)> {
        let blocks = self.emissions.layout().map(|(block, _)| BlockGradient::new(block));
        let none = Derivatives {
            model: self,
            chain: ChainStatistic::for_gradient(&self.chain),
            blocks: blocks.collect::<Result<_>>()?,
        };
        let (likelihood, parts) =
            engine.smooth(memo, 2 * size_of::<f64>() * self.values().len(), |_| none.emptied());
        let (ln_likelihood, sum) =
            (likelihood.possible()?, parts.into_iter().fold(none, Derivatives::merged));
        let mut gradient =
            self.chain.value_gradient(&sum.chain.counts, &sum.chain.sums, stationary)?;
        sum.blocks
            .iter()
            .zip(self.emissions.layout())
            .for_each(|(own, (block, _))| gradient.extend(own.values(block)));
        Ok((ln_likelihood, gradient))
    }
}

struct Derivatives<'a> {
    model: &'a Hmm,
    chain: ChainStatistic<'a>,
    blocks: Vec<BlockGradient>,
}

impl Derivatives<'_> {
    fn emptied(&self) -> Self {
        let blocks = self
            .blocks
            .iter()
            .zip(self.model.emissions.layout())
            .map(|(own, (block, _))| own.emptied(block));
        Self {
            model: self.model,
            chain: ChainStatistic::for_gradient(&self.model.chain),
            blocks: blocks.collect(),
        }
    }

    fn merged(mut self, other: Self) -> Self {
        self.blocks.iter_mut().zip(&other.blocks).for_each(|(sum, part)| sum.merge(part));
        Self { chain: self.chain.merged(other.chain), ..self }
    }
}

impl Collector for Derivatives<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        *self = self.emptied();
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.chain.collect(chunk);
        for (own, (block, columns)) in self.blocks.iter_mut().zip(self.model.emissions.layout()) {
            own.accumulate(
                block,
                chunk.rows().columns(columns),
                chunk.weights(block.density(0).memory()),
            );
        }
    }
}
