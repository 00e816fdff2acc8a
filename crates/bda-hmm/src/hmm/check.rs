//! Checking a model against data: pseudo-residuals, and the lengths of stays.

use nalgebra::DMatrix;
use rand::Rng;
use serde::Serialize;

use super::Hmm;
use super::forecast::{Component, Components, plain_marginal};
use crate::emission::Emissions;
use crate::residuals::{quantile_residual, randomised_residual};
use crate::{Result, Sequences};

/// The stays in one state that ended at a length in one range.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Dwell {
    /// The shortest length in the range: 1, 2, 4, 8 and so on.
    pub shortest: usize,
    /// The longest length in the range.
    pub longest: usize,
    /// How many stays ended there.
    pub observed: usize,
    /// How many the model expects, of those that lasted long enough. This allows for stays that the
    /// end of a sequence cut short.
    pub expected: f64,
}

impl<E: Emissions> Hmm<E> {
    /// The normal quantile of each response under its distribution given the rows before it, with
    /// a column per response and NaN where it is missing. If the model is right, each column is
    /// independent standard normal. Counts and symbols are spread over their step at random.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if a family has no marginal distribution.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        self.for_data(data)?.residuals_checked(data, rng)
    }

    /// For each state, the lengths of its stays against the model's, along a path drawn from the
    /// posterior. The most probable path would not do: it has too few short stays.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn dwells(&self, data: &Sequences, rng: &mut impl Rng) -> Result<Vec<Vec<Dwell>>> {
        let path = self.sample_path(data, rng)?;
        let (rows, mut dwells) = (data.rows(), vec![Vec::<Dwell>::new(); self.states()]);
        let predictors = rows.columns(rows.width() - self.chain.predictors().len()..rows.width());
        for sequence in data.ranges() {
            let mut length = 1usize;
            for row in sequence.skip(1) {
                let (state, range) = (path[row - 1] as usize, length.ilog2() as usize);
                let ranges = &mut dwells[state];
                if range == ranges.len() {
                    ranges.push(Dwell {
                        shortest: length,
                        longest: 2 * length - 1,
                        observed: 0,
                        expected: 0.0,
                    });
                }
                let has_left = path[row] != path[row - 1];
                ranges[range].observed += usize::from(has_left);
                ranges[range].expected += 1.0
                    - self.chain.transitions_at(&predictors.row(row).collect::<Vec<_>>())
                        [(state, state)];
                length = if has_left { 1 } else { length + 1 };
            }
        }
        Ok(dwells)
    }
}

impl Hmm {
    fn residuals_checked(&self, data: &Sequences, rng: &mut dyn Rng) -> Result<DMatrix<f64>> {
        let (responses, mut filter) = (self.emissions.response_columns(), self.filter());
        let mut residuals = DMatrix::repeat(data.len(), responses.len(), f64::NAN);
        let mut components = Components::new(self, plain_marginal(self));
        for sequence in data.ranges() {
            filter.restart();
            for index in sequence {
                let row: Vec<_> = data.rows().row(index).collect();
                let states = filter.next_probabilities(&row[self.emissions.width()..]);
                for (response, each) in components.at(&row)?.iter().enumerate() {
                    if !each.is_empty() && !row[responses[response]].is_nan() {
                        residuals[(index, response)] =
                            residual(states.as_slice(), each, row[responses[response]], rng);
                    }
                }
                filter.update(&row).map_err(|error| error.relocated(|_| index, |column| column))?;
            }
        }
        Ok(residuals)
    }
}

fn residual(weights: &[f64], components: &[Component], x: f64, rng: &mut dyn Rng) -> f64 {
    let is_discrete = components[0].is_discrete();
    let has_mass = is_discrete || components.iter().any(|component| component.atoms().contains(&x));
    let mixed = |tail: fn(&Component, f64) -> f64, x: f64| -> f64 {
        weights.iter().zip(components).map(|(weight, each)| weight * tail(each, x)).sum()
    };
    let cdf = |x| mixed(|component, x| component.cdf(x), x);
    let sf = |x| mixed(|component, x| component.sf(x), x);
    if !has_mass {
        return quantile_residual(cdf(x), || sf(x));
    }
    let before = if is_discrete { x - 1.0 } else { x.next_down() };
    randomised_residual([cdf(before), cdf(x)], || [sf(x), sf(before)], rng)
}
