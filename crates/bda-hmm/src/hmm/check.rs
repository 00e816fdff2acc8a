//! Checking a model against data: pseudo-residuals, and the lengths of stays.

use std::ops::Range;

use bda_core::{SeededRng, Univariate};
use nalgebra::DMatrix;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use super::marginals::{Component, Components, plain_marginal};
use super::{Hmm, mixture};
use crate::emission::Emissions;
use crate::residuals::{quantile_residual, randomised_residual};
use crate::{Posteriors, Result, Sequences};

/// Residuals are worked out in parts of this many rows, each with a random stream of its own.
const PART: usize = 4096;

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
        // A residual is of what the rows before it foretell, whatever is known of their states.
        let filtered = self.filtered(&data.bare())?;
        self.erased().residuals_given(data, &filtered, rng.next_u64())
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
    fn residuals_given(
        &self,
        data: &Sequences,
        filtered: &Posteriors,
        seed: u64,
    ) -> Result<DMatrix<f64>> {
        let part = |first: usize| {
            let rows = first..data.len().min(first + PART);
            self.residuals_of(
                data,
                filtered,
                rows,
                &mut SeededRng::seed_from_u64(seed ^ first as u64),
            )
        };
        let parts: Vec<_> = (0..data.len()).into_par_iter().step_by(PART).map(part).collect();
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let responses = self.emissions.response_columns().len();
        Ok(DMatrix::from_row_iterator(data.len(), responses, parts.into_iter().flatten()))
    }

    /// The residuals of `rows`, one row after another.
    fn residuals_of(
        &self,
        data: &Sequences,
        filtered: &Posteriors,
        rows: Range<usize>,
        rng: &mut dyn Rng,
    ) -> Result<Vec<f64>> {
        let (responses, emitted) = (self.emissions.response_columns(), self.emissions.width());
        let mut components = Components::new(self, plain_marginal(self));
        let (mut sequence, mut row, mut residuals) =
            (data.sequence_of(rows.start), Vec::new(), Vec::new());
        for index in rows {
            row.clear();
            row.extend(data.rows().row(index));
            sequence += usize::from(index == data.start_of(sequence + 1));
            let before = (index > data.start_of(sequence)).then(|| filtered.row(index - 1));
            let states = self.chain.advance(before, &row[emitted..]);
            for (each, &column) in components.at(&row)?.iter().zip(&responses) {
                let is_missing = each.is_empty() || row[column].is_nan();
                residuals.push(if is_missing {
                    f64::NAN
                } else {
                    residual(states.as_slice(), each, row[column], rng)
                });
            }
        }
        Ok(residuals)
    }
}

fn residual(weights: &[f64], components: &[Component], x: f64, rng: &mut dyn Rng) -> f64 {
    if let Some(circle) = components[0].circle()
        && let Ok(angles) = mixture(weights, components.to_vec())
    {
        let x = circle.wrap(x, angles.mean().unwrap_or(0.0));
        return quantile_residual(angles.cdf(x), || angles.sf(x));
    }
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
