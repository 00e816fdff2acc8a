//! What is known of a model's parameters beyond their estimates.

use std::fmt;

use super::gibbs::Draws;
use crate::prior::ModelPrior;
use crate::{ByParameter, Hmm, Result};

/// The posterior of a model's parameters, from variational Bayes or Gibbs sampling.
#[derive(Clone)]
pub struct Posterior {
    /// The posterior mean.
    pub(super) mean: Hmm,
    #[doc(hidden)]
    pub form: Form,
}

#[derive(Clone)]
#[doc(hidden)]
pub enum Form {
    Variational { distribution: ModelPrior, elbo: f64 },
    Sampled(Draws),
}

impl Posterior {
    /// The same posterior, with state k for its state `order[k]`.
    pub(super) fn reordered(mut self, order: &[usize]) -> Result<Self> {
        match &mut self.form {
            Form::Variational { distribution, .. } => {
                *distribution = distribution.reordered(order)?
            }
            Form::Sampled(draws) => {
                for mut draw in draws.values.row_iter_mut() {
                    let model = self.mean.with_values(draw.transpose().as_slice())?;
                    draw.copy_from_slice(&model.reordered(order).values());
                }
            }
        }
        Ok(Self { mean: self.mean.reordered(order), ..self })
    }

    /// The variational lower bound on the log evidence.
    pub fn elbo(&self) -> Option<f64> {
        if let Form::Variational { elbo, .. } = self.form { Some(elbo) } else { None }
    }

    /// The Gibbs sampler's draws and diagnostics.
    pub fn draws(&self) -> Option<&Draws> {
        if let Form::Sampled(draws) = &self.form { Some(draws) } else { None }
    }

    /// The sd of each value, where it has one. Variational ones are too small where states overlap.
    ///
    /// # Errors
    /// If the posterior is improper.
    pub fn sds(&self) -> Result<ByParameter<Option<f64>>> {
        Ok(match &self.form {
            Form::Variational { distribution, .. } => self.mean.by_reported(
                distribution.marginals(&self.mean)?.into_iter().map(|each| each?.sd()),
            ),
            Form::Sampled(draws) => self.mean.by_reported(
                draws.values.column_iter().map(|column| Some(column.variance().sqrt())),
            ),
        })
    }

    /// The central interval of each value that holds `level` of its probability. Variational
    /// intervals are too narrow where states overlap, and absent where there is no closed form.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn intervals(&self, level: f64) -> Result<ByParameter<Option<[f64; 2]>>> {
        let tail = (1.0 - bda_core::require::fraction("level", level)?) / 2.0;
        Ok(match &self.form {
            Form::Variational { distribution, .. } => {
                let marginals = distribution.marginals(&self.mean)?.into_iter();
                self.mean.by_reported(
                    marginals.map(|each| {
                        each.map(|each| [each.quantile(tail), each.upper_quantile(tail)])
                    }),
                )
            }
            Form::Sampled(draws) => {
                self.mean.by_reported(draws.values.column_iter().map(|column| {
                    let mut sorted: Vec<_> = column.iter().copied().collect();
                    sorted.sort_unstable_by(f64::total_cmp);
                    Some(
                        [tail, 1.0 - tail].map(|share| {
                            sorted[(share * (sorted.len() - 1) as f64).round() as usize]
                        }),
                    )
                }))
            }
        })
    }
}

impl fmt::Debug for Posterior {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let draws = self.draws().map(|draws| draws.values.nrows());
        formatter
            .debug_struct("Posterior")
            .field("elbo", &self.elbo())
            .field("draws", &draws)
            .finish()
    }
}
