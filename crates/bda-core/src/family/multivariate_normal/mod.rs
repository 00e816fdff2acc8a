//! The multivariate normal family, with a full covariance matrix.

mod conditional;
pub(super) mod fit;
mod gaps;
mod whiten;

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::Distribution;

use self::gaps::Gaps;
use super::delegate::{densities_of_one_state, fits_from, require_len};
use super::kernels::with_columns;
use super::{Constraints, Domain, Family, LogDensity, Parameter, Scatter};
use crate::distribution::MultivariateNormal;
use crate::simd::{LANES, Scratch};
use crate::{Result, Rows, Univariate};

impl LogDensity for MultivariateNormal {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.mean().len()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        if whiten::write_complete(states, rows, out) {
            let gaps = Gaps::find(rows);
            for (states, out) in states.chunks(LANES).zip(out.chunks_mut(LANES * rows.len())) {
                write_marginals(states, rows, &gaps, out);
            }
        }
    }
}

/// Writes the log-densities of the rows with gaps, for up to [`LANES`] states.
fn write_marginals(states: &[MultivariateNormal], rows: Rows, gaps: &Gaps, out: &mut [f64]) {
    let squares = conditional::equivalent_squares(states, rows, gaps);
    for (lane, (state, out)) in with_columns(states, rows, out).enumerate() {
        let peak = state.ln_peak();
        gaps.blank().iter().for_each(|&row| out[row] = 0.0);
        for (&row, squares) in gaps.partial().iter().zip(&squares) {
            // A square that overflowed into NaN is infinite.
            out[row] = peak - 0.5 * squares[lane].min(f64::INFINITY);
        }
    }
}

/// Fills each gap with its conditional mean, and adds its conditional covariance, for up to
/// [`LANES`] states. The covariances have weights of their own, which differ for a t.
fn accumulate_with_gaps(
    states: &[MultivariateNormal],
    statistics: &mut [Scatter],
    rows: Rows,
    gaps: &Gaps,
    [weights, covariance_weights]: [Rows; 2],
) {
    let expected = conditional::expectations(states, rows, gaps, covariance_weights);
    let cells: Vec<_> = gaps.cells().map(|(row, column)| column * rows.len() + row).collect();
    let mut filled = Scratch::new(rows.len() * rows.width());
    for (column, out) in filled.chunks_exact_mut(rows.len()).enumerate() {
        out.copy_from_slice(rows.column(column));
    }
    for (lane, (state, scatter)) in states.iter().zip(statistics).enumerate() {
        let mut weights = Scratch::copy_of(weights.column(lane));
        gaps.blank().iter().for_each(|&row| weights[row] = 0.0);
        cells.iter().zip(&expected.means).for_each(|(&cell, all)| filled[cell] = all[lane]);
        scatter.add_near(
            state.mean().as_slice(),
            Rows::from_columns(&filled, rows.width()),
            &weights,
        );
        scatter.widen(expected.covariance.iter().map(|all| all[lane]));
    }
}

/// Adds `rows` to a `scatter`, with their gaps as a `normal` expects them. Each row's `weights` are
/// those of its values, and of the covariance of its gaps.
pub(super) fn add_rows(
    normal: &MultivariateNormal,
    scatter: &mut Scatter,
    rows: Rows,
    weights: [&[f64]; 2],
) {
    let gaps = Gaps::find(rows);
    if gaps.holed().is_empty() {
        return scatter.add_near(normal.mean().as_slice(), rows, weights[0]);
    }
    accumulate_with_gaps(
        std::slice::from_ref(normal),
        std::slice::from_mut(scatter),
        rows,
        &gaps,
        weights.map(Rows::from),
    );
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
            if fit::is_uncorrelated(state) {
                for (column, moments) in scatter.observed.iter_mut().enumerate() {
                    moments.add_near(mean[column], rows.column(column), weights);
                }
            }
            if gaps.holed().is_empty() {
                scatter.add_near(mean, rows, weights);
            }
        }
        if !gaps.holed().is_empty() {
            for (first, statistics) in (0..).step_by(LANES).zip(statistics.chunks_mut(LANES)) {
                let group = first..first + statistics.len();
                accumulate_with_gaps(
                    &states[group.clone()],
                    statistics,
                    rows,
                    &gaps,
                    [weights.columns(group); 2],
                );
            }
        }
    }

    fn gradient(&self, scatter: &Scatter) -> Option<Vec<f64>> {
        let identity = DMatrix::identity(self.width(), self.width());
        let whitening = self.cholesky().solve_lower_triangular(&identity)?;
        let (precision, weight) = (whitening.tr_mul(&whitening), scatter.weight());
        let by_mean = &precision * (scatter.mean() - self.mean()) * weight;
        let excess = scatter.scatter_about(self.mean()) - self.covariance() * weight;
        let by_covariance = &precision * excess * &precision / 2.0;
        Some([by_mean.as_slice(), by_covariance.as_slice()].concat())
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

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[..self.width()].copy_from_slice(self.sample(rng).as_slice());
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        Some(Box::new(self.element(response)?))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(fit::spread(self.covariance(), constraints))
    }
}
