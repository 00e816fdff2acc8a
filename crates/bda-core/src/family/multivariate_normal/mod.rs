//! The multivariate normal family, with a full covariance matrix.

mod fit;
mod gaps;
mod whiten;

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::Distribution;

use self::gaps::{Gaps, Projection};
use self::whiten::Whitener;
use super::delegate::{densities_of_one_state, fits_from, require_len};
use super::kernels::{or_impossible, with_columns};
use super::{Constraints, Domain, Family, LogDensity, Parameter, Scatter};
use crate::distribution::MultivariateNormal;
use crate::simd::{self, Scratch, prelude::*};
use crate::special::LN_SQRT_TAU;
use crate::{Result, Rows, Univariate, dispatch};

impl LogDensity for MultivariateNormal {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.mean().len()
    }

    fn add_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let gaps = Gaps::find(rows);
        let mut whitener = Whitener::new(rows, gaps.is_some());
        for (state, out) in with_columns(states, rows, out) {
            let (peak, squares) = (ln_peak(state), whitener.whiten(state));
            let Some(gaps) = &gaps else {
                add_densities(peak, squares, out);
                continue;
            };
            let mut squares = Scratch::copy_of(squares);
            gaps.blank.iter().for_each(|&row| squares[row] = 2.0 * peak);
            if gaps.any_partial() {
                marginalize(state, gaps, &whitener, &mut squares);
            }
            add_densities(peak, &squares, out);
        }
    }
}

fn ln_peak(state: &MultivariateNormal) -> f64 {
    -0.5 * state.ln_determinant() - state.width() as f64 * LN_SQRT_TAU
}

fn add_densities(peak: f64, squares: &[f64], out: &mut [f64]) {
    dispatch!(s => simd::update(s, out, [squares], #[inline(always)] |sum, [square]| {
        sum + or_impossible(square.mul_add(-0.5, peak))
    }));
}

/// Replaces the `squares` of partly observed rows with those that give their marginal density.
fn marginalize(state: &MultivariateNormal, gaps: &Gaps, whitener: &Whitener, squares: &mut [f64]) {
    let mut projection = Projection::new(state);
    let mut space = Scratch::new(2 * state.width());
    let (z, along) = space.split_at_mut(state.width());
    for (missing, rows) in gaps.patterns() {
        projection.choose(missing);
        let change = projection.ln_peak_change();
        for &row in rows {
            whitener.copy_row(row, z);
            squares[row] = projection.distance(z, along) - 2.0 * change;
        }
    }
}

/// Fills the gaps in `filled`, a copy of the block, with their conditional means, and adds their
/// conditional covariances to `scatter`.
fn impute(
    state: &MultivariateNormal,
    (gaps, whitener): (&Gaps, &mut Whitener),
    (filled, weights): (&mut [f64], &[f64]),
    scatter: &mut Scatter,
) {
    whitener.whiten(state);
    let (mut projection, mean) = (Projection::new(state), state.mean().as_slice());
    let mut space = Scratch::new(2 * mean.len());
    let (z, along) = space.split_at_mut(mean.len());
    for (missing, rows) in gaps.patterns() {
        let weight: f64 = rows.iter().map(|&row| weights[row]).sum();
        if weight == 0.0 {
            continue;
        }
        projection.choose(missing);
        for &row in rows {
            whitener.copy_row(row, z);
            projection.distance(z, along);
            projection.solve(along);
            for (&column, offset) in missing.iter().zip(&*along) {
                filled[column * weights.len() + row] = mean[column] - offset;
            }
        }
        // The conditional covariance is R⁻¹R⁻ᵀ: the sum of the outer products of R⁻¹'s columns.
        for k in 0..missing.len() {
            along[..missing.len()].fill(0.0);
            along[k] = 1.0;
            projection.solve(along);
            for i in 0..=k {
                for j in 0..=i {
                    scatter.add_to_entry(missing[i], missing[j], weight * along[i] * along[j]);
                }
            }
        }
    }
}

fn accumulate_with_gaps(
    states: &[MultivariateNormal],
    statistics: &mut [Scatter],
    (rows, gaps): (Rows, &Gaps),
    weights: Rows,
) {
    let mut whitener = Whitener::new(rows, true);
    let mut filled = Scratch::new(rows.len() * rows.width());
    for (column, out) in filled.chunks_exact_mut(rows.len()).enumerate() {
        out.copy_from_slice(rows.column(column));
    }
    for (index, (state, scatter)) in states.iter().zip(statistics).enumerate() {
        let mut weights = Scratch::copy_of(weights.column(index));
        gaps.blank.iter().for_each(|&row| weights[row] = 0.0);
        if gaps.any_partial() {
            impute(state, (gaps, &mut whitener), (&mut filled, &weights), scatter);
        }
        scatter.add_near(
            state.mean().as_slice(),
            Rows::from_columns(&filled, rows.width()),
            &weights,
        );
    }
}

fn is_uncorrelated(state: &MultivariateNormal) -> bool {
    let columns = state.covariance().as_slice().chunks_exact(state.width());
    columns.enumerate().all(|(j, column)| column[..j].iter().all(|&entry| entry == 0.0))
}

impl Family for MultivariateNormal {
    type Statistic = Scatter;

    fits_from!(fit::fit, shareable: ["covariance"]);

    fn empty_statistic(&self) -> Scatter {
        Scatter::new(self.width())
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Scatter], rows: Rows, weights: Rows) {
        let gaps = Gaps::find(rows);
        for (index, (state, scatter)) in states.iter().zip(&mut *statistics).enumerate() {
            let (mean, weights) = (state.mean().as_slice(), weights.column(index));
            if is_uncorrelated(state) {
                for (column, moments) in scatter.observed.iter_mut().enumerate() {
                    moments.add_near(mean[column], rows.column(column), weights);
                }
            }
            if gaps.is_none() {
                scatter.add_near(mean, rows, weights);
            }
        }
        if let Some(gaps) = &gaps {
            accumulate_with_gaps(states, statistics, (rows, gaps), weights);
        }
    }

    fn parameters(&self) -> Vec<Parameter> {
        let units = self.covariance().diagonal().iter().map(|variance| variance.sqrt()).collect();
        vec![
            Parameter::new("mean", self.mean().as_slice(), Domain::Real { units }),
            Parameter::new("covariance", self.covariance().as_slice(), Domain::Covariance),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let width = self.width();
        require_len(values, width * (width + 1))?;
        let (mean, covariance) = values.split_at(width);
        Self::new(
            DVector::from_column_slice(mean),
            DMatrix::from_row_slice(width, width, covariance),
        )
    }

    fn draw(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[..self.width()].copy_from_slice(self.sample(rng).as_slice());
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        Some(Box::new(self.element(response)?))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(fit::spread(self.covariance(), constraints))
    }
}
