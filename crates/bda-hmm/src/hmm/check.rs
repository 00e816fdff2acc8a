//! Checking a model against data: pseudo-residuals, and the lengths of stays.

use std::ops::Range;

use bda_core::{SeededRng, Univariate};
use nalgebra::DMatrix;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use super::marginals::{Component, Components, plain_marginal};
use super::{Hmm, mixture};
use crate::emission::{Emissions, Product};
use crate::engine::BLOCK_CELLS;
use crate::residuals::{quantile_residual, randomised_residual};
use crate::{Probabilities, Result, Sequences};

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

impl Dwell {
    /// Its range of lengths, such as `4-7`.
    pub fn lengths(&self) -> String {
        match self.longest - self.shortest {
            0 => self.shortest.to_string(),
            _ => format!("{}-{}", self.shortest, self.longest),
        }
    }
}

impl<E: Emissions> Hmm<E> {
    /// The normal quantile of each response under its distribution given the rows before it, with
    /// a column per response and NaN where it is missing. If the model is right, each column is
    /// independent standard normal. Counts and symbols are spread over their step at random.
    /// For an event history, the first column has those of the waiting times.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if a family has no marginal distribution.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        if self.chain.is_event_history() {
            return self.waiting_residuals(data, rng);
        }
        // A residual is of what the rows before it foretell, whatever is known of their states.
        // But an exact entry can be told only by its label.
        let model = self.for_data(data)?;
        let mut bare = data.bare();
        if data.labels().is_some() && !self.chain.exact().is_empty() {
            let is_exact = |state: &u32| self.chain.exact().contains(&(*state as usize));
            let entries = (0..data.len()).map(|row| data.label(row).filter(is_exact));
            bare = bare.with_labels(&entries.collect::<Vec<_>>())?;
        }
        let emissions = model.path_emissions()?;
        let (engine, exact, seed) = (model.engine(&bare), self.chain.exact(), rng.next_u64());
        let filtered = (!exact.is_empty()).then(|| engine.filtered_table()).transpose()?;
        let mut parts = Vec::new();
        let cells = if filtered.is_some() { usize::MAX } else { BLOCK_CELLS };
        engine.predicted_blocks(cells, &mut |first, mut predicted| {
            filtered
                .iter()
                .for_each(|filtered| leave_out(exact, filtered, model.paths(), &mut predicted));
            let end = first + predicted.matrix().nrows();
            let part = |start: usize| {
                let rng = &mut SeededRng::seed_from_u64(seed ^ start as u64);
                emissions.residuals_of(data, (first, &predicted), start..end.min(start + PART), rng)
            };
            parts.par_extend((first..end).into_par_iter().step_by(PART).map(part));
            Ok(())
        })?;
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let responses = model.emissions.response_columns().len();
        Ok(DMatrix::from_row_iterator(data.len(), responses, parts.into_iter().flatten()))
    }

    /// The residual of each interval of an event history, in the first column: Cox and Snell's, on the
    /// normal scale. One that ends in no move is spread at random over the times that were left.
    fn waiting_residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        let path = self.sample_path(data, rng)?;
        let rows = data.rows();
        let predictors = rows.columns(rows.width() - self.chain.columns()..rows.width());
        let responses = self.for_data(data)?.emissions.response_columns().len();
        let mut residuals = DMatrix::repeat(data.len(), responses, f64::NAN);
        for row in data.ranges().flat_map(|sequence| sequence.skip(1)) {
            let state = path[row - 1] as usize;
            let read: Vec<_> = predictors.row(row - 1).collect();
            let stayed = self.chain.next_states(state, 0, &read, data.elapsed_before(row))[state];
            residuals[(row, 0)] = match path[row] == path[row - 1] {
                _ if stayed == 1.0 => f64::NAN,
                true => randomised_residual([1.0 - stayed, 1.0], || [0.0, stayed], rng),
                false => quantile_residual(1.0 - stayed, || stayed),
            };
        }
        Ok(residuals)
    }

    /// For each state, the lengths of its stays against the model's, along a path drawn from the
    /// posterior. The most probable path would not do: it has too few short stays.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn dwells(&self, data: &Sequences, rng: &mut impl Rng) -> Result<Vec<Vec<Dwell>>> {
        let path = self.sample_path(data, rng)?;
        let (rows, mut dwells) = (data.rows(), vec![Vec::<Dwell>::new(); self.states()]);
        let predictors = rows.columns(rows.width() - self.chain.columns()..rows.width());
        for sequence in data.ranges() {
            let mut length = 1usize;
            for row in sequence.skip(1) {
                let (state, range) = (path[row - 1] as usize, length.ilog2() as usize);
                let (elapsed, exact) = (data.elapsed_before(row), self.chain.exact());
                // What happens within a hole is not seen, and an exact entry is no row of chance.
                if self.chain.is_hole(elapsed) || exact.contains(&(path[row] as usize)) {
                    length = 1;
                    continue;
                }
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
                let mut read: Vec<_> =
                    predictors.row(row - usize::from(self.chain.reads_earlier_row())).collect();
                self.chain.carry_opening(&mut read, predictors.row(row - length));
                let mut next = self.chain.next_states(state, length - 1, &read, elapsed);
                exact.iter().for_each(|&state| next[state] = 0.0);
                ranges[range].expected += 1.0 - next[state] / next.iter().sum::<f64>();
                length = if has_left { 1 } else { length + 1 };
            }
        }
        Ok(dwells)
    }
}

impl Product {
    /// The residuals of `rows`, one row after another. `predicted` starts at the row `first`.
    fn residuals_of(
        &self,
        data: &Sequences,
        (first, predicted): (usize, &Probabilities),
        rows: Range<usize>,
        rng: &mut dyn Rng,
    ) -> Result<Vec<f64>> {
        let responses = self.response_columns();
        let mut components = Components::new(self, plain_marginal(self));
        let (mut row, mut residuals) = (Vec::new(), Vec::new());
        for index in rows {
            row.clear();
            row.extend(data.rows().row(index));
            let states = predicted.row(index - first);
            for (response, each) in components.at(&row)?.iter().enumerate() {
                let column = responses[response];
                let states = &*self.showing(response, states);
                let is_missing = each.is_empty() || row[column].is_nan() || states[0].is_nan();
                residuals.push(if is_missing {
                    f64::NAN
                } else {
                    residual(states, each, row[column], rng)
                });
            }
        }
        Ok(residuals)
    }
}

/// A row at an `exact` entry is there because of it, and so tests nothing. It gets NaN, and every other
/// row's prediction is given that it is not one.
fn leave_out(
    exact: &[usize],
    filtered: &Probabilities,
    paths: usize,
    predicted: &mut Probabilities,
) {
    let states = filtered.matrix().ncols();
    for (row, shares) in predicted.values_mut().chunks_exact_mut(states * paths).enumerate() {
        let is_entry = exact.iter().map(|&state| filtered[(row, state)]).sum::<f64>() > 0.5;
        exact.iter().for_each(|&state| shares[state * paths..][..paths].fill(0.0));
        let total = if is_entry { f64::NAN } else { shares.iter().sum() };
        shares.iter_mut().for_each(|share| *share /= total);
    }
}

fn residual(weights: &[f64], components: &[Component], x: f64, rng: &mut dyn Rng) -> f64 {
    if let Some(circle) = components[0].circle()
        && let Ok(angles) = mixture(weights, components.to_vec())
    {
        let x = circle.wrap(x, angles.mean().unwrap_or(0.0));
        return quantile_residual(angles.cdf(x), || angles.sf(x));
    }
    let total: f64 = weights.iter().sum();
    let is_discrete = components[0].is_discrete();
    let has_mass = is_discrete || components.iter().any(|component| component.atoms().contains(&x));
    let mixed = |tail: fn(&Component, f64) -> f64, x: f64| -> f64 {
        weights.iter().zip(components).map(|(weight, each)| weight * tail(each, x)).sum::<f64>()
            / total
    };
    let cdf = |x| mixed(|component, x| component.cdf(x), x);
    let sf = |x| mixed(|component, x| component.sf(x), x);
    if !has_mass {
        return quantile_residual(cdf(x), || sf(x));
    }
    let before = if is_discrete { x - 1.0 } else { x.next_down() };
    randomised_residual([cdf(before), cdf(x)], || [sf(x), sf(before)], rng)
}
