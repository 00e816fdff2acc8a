//! The multivariate Student-t family.
//!
//! A row is normal once its covariance is divided by a hidden precision u. As for one column, the M-step
//! is that of parameter-expanded EM (Kent, Tyler and Vardi, 1994; Liu, Rubin and Wu, 1998).

use std::f64::consts::LN_2;

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::Distribution;

use super::delegate::{densities_of_one_state, fits_from, require_len};
use super::kernels::{any_missing, derived, or_impossible, weighted_sums, with_columns};
use super::multivariate_normal::{add_rows, fit as normal_fit};
use super::shape::{best_shape, digamma_gap};
use super::student_t::MOST_DF;
use super::{Constraints, Family, LogDensity, Parameter, Scatter};
use crate::distribution::{MultivariateNormal, MultivariateT};
use crate::simd::{self, Scratch, prelude::*};
use crate::special::ln_rising;
use crate::{Result, Rows, Univariate};

/// A scale that is still far off looks like heavy tails, and df is slow to come back. So df waits until a step
/// moves the normal by less than this many nats for each column.
const SETTLED: f64 = 0.002;

/// Σ w, and Σ w E ln u.
pub(super) type PrecisionSums = [f64; 2];

impl MultivariateT {
    /// A placeholder for a fit.
    ///
    /// # Errors
    /// If `dimension` is 0.
    pub fn standard(dimension: usize) -> Result<Self> {
        Self::new(5.0, DVector::zeros(dimension), DMatrix::identity(dimension, dimension))
    }
}

/// What a normal says of the observed part of each row.
struct Distances {
    /// The number of values.
    sizes: Scratch,
    /// The log-density at the mean.
    ln_peaks: Scratch,
    /// The squared Mahalanobis distance.
    squares: Scratch,
}

impl Distances {
    fn of(normal: &MultivariateNormal, rows: Rows) -> Self {
        let mut sizes = Scratch::filled(rows.len(), rows.width() as f64);
        let mut ln_peaks = Scratch::filled(rows.len(), normal.ln_peak());
        if (0..rows.width()).any(|column| any_missing(rows.column(column))) {
            let mut centres = Scratch::new(rows.len() * rows.width());
            for (column, out) in centres.chunks_exact_mut(rows.len()).enumerate() {
                let mean = normal.mean()[column];
                simd::pass!(out, [rows.column(column)] => |_, [x]| x * 0.0 + mean);
                sizes.iter_mut().zip(&*out).for_each(|(size, x)| *size -= f64::from(x.is_nan()));
            }
            normal.write_ln_densities(Rows::from_columns(&centres, rows.width()), &mut ln_peaks);
        }
        let mut squares = Scratch::new(rows.len());
        normal.write_ln_densities(rows, &mut squares);
        simd::pass!(&mut squares, [&ln_peaks] => |ln_density, [ln_peak]| ((ln_peak - ln_density) * 2.0).max(0.0));
        Self { sizes, ln_peaks, squares }
    }

    /// A function of half of each row's size, which is at most `width`.
    fn by_size(&self, width: usize, function: impl Fn(f64) -> f64) -> Scratch {
        let mut known = vec![None; width + 1];
        let mut values = Scratch::copy_of(&self.sizes);
        values.iter_mut().for_each(|size| {
            *size = *known[*size as usize].get_or_insert_with(|| function(0.5 * *size))
        });
        values
    }
}

/// Each row's weight times its expected precision under `state`. Adds the rows to the `sums`.
pub(super) fn precision_weights(
    state: &MultivariateT,
    sums: &mut PrecisionSums,
    rows: Rows,
    weights: &[f64],
) -> Scratch {
    let df = state.df();
    let distances = Distances::of(&state.normal(), rows);
    let weights = derived!([weights, &distances.sizes] => |[w, size]| simd::zero_unless(size.simd_gt(0.0), w));
    let precisions = derived!([&distances.sizes, &distances.squares] => |[size, square]| (size + df) / (square.min(1e300) + df));
    let shortfalls = distances.by_size(rows.width(), |half| digamma_gap(0.5 * df + half));
    let (weight, [ln_precision]) = weighted_sums(
        &weights,
        [&derived!([&precisions, &shortfalls] => |[u, shortfall]| simd::ln(u) - shortfall)],
    );
    *sums = [sums[0] + weight, sums[1] + ln_precision];
    derived!([&weights, &precisions] => |[w, u]| simd::zero_unless(w.simd_gt(0.0), w * u))
}

impl LogDensity for MultivariateT {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.dimension()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            let df = state.df();
            let distances = Distances::of(&state.normal(), rows);
            let gains = distances
                .by_size(rows.width(), |half| ln_rising(0.5 * df, half) + half * (LN_2 - df.ln()));
            let Distances { sizes, ln_peaks, squares } = distances;
            simd::pass!(out, [&sizes, &ln_peaks, &squares, &gains] => |_, [size, ln_peak, square, gain]| {
                or_impossible(ln_peak + gain - (size + df) * simd::ln_1p(square / df) * 0.5)
            });
        }
    }
}

impl Family for MultivariateT {
    /// The scatter under the weights w E u.
    type Statistic = (Scatter, PrecisionSums);

    fits_from!(fit, shareable: ["df"]);

    fn empty_statistic(&self) -> Self::Statistic {
        (Scatter::new(self.width()), [0.0; 2])
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        for (index, (state, (scatter, sums))) in states.iter().zip(statistics).enumerate() {
            let scaled = precision_weights(state, sums, rows, weights.column(index));
            add_rows(&state.normal(), scatter, rows, [&scaled, weights.column(index)]);
        }
    }

    fn gradient(&self, (scatter, [weight, ln_precision]): &Self::Statistic) -> Option<Vec<f64>> {
        let by_df = weight * (1.0 + digamma_gap(0.5 * self.df())) + ln_precision - scatter.weight();
        let mut gradient = self.normal().gradient(scatter)?;
        let excess =
            self.scale().clone().cholesky()?.inverse() * (0.5 * (scatter.weight() - weight));
        gradient[self.width()..].iter_mut().zip(&excess).for_each(|(slope, more)| *slope += more);
        Some([&[0.5 * by_df], &gradient[..]].concat())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let renamed = self.normal().parameters().into_iter().zip(["location", "scale"]);
        let renamed = renamed.map(|(each, name)| Parameter { name: name.into(), ..each });
        [Parameter::positive("df", self.df())].into_iter().chain(renamed).collect()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let width = self.width();
        require_len(values, 1 + width * (width + 1))?;
        Self::new(
            values[0],
            values[1..=width].to_vec(),
            DMatrix::from_row_slice(width, width, &values[width + 1..]),
        )
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[..self.width()].copy_from_slice(self.sample(rng).as_slice());
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        Some(Box::new(self.element(response)?))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(normal_fit::spread(self.scale(), constraints))
    }
}

/// The Kullback-Leibler divergence of one normal from another.
fn divergence(new: &MultivariateNormal, old: &MultivariateNormal) -> f64 {
    let stretch = old.cholesky().solve_lower_triangular_unchecked(new.cholesky());
    new.ln_peak() - old.ln_pdf(new.mean().as_slice())
        + 0.5 * (stretch.norm_squared() - new.dimension() as f64)
}

fn fit(
    states: &[MultivariateT],
    statistics: &[(Scatter, PrecisionSums)],
    constraints: &Constraints,
) -> Vec<Result<MultivariateT>> {
    let mut of_normals =
        Constraints { floors: constraints.floors.clone(), ..Constraints::default() };
    for (name, state) in &constraints.held {
        of_normals
            .held
            .push((name.replace("location", "mean").replace("scale", "covariance"), *state));
    }
    let normals = Vec::from_iter(states.iter().map(MultivariateT::normal));
    let scatters = Vec::from_iter(statistics.iter().map(|(scatter, _)| scatter.clone()));
    let weight = |state: usize| statistics[state].1[0];
    // The fitted scale takes in the mean of u, unless it is held.
    let mean_u = |k: usize| {
        if constraints.holds("scale", k) { 1.0 } else { scatters[k].weight() / weight(k) }
    };
    let spread_of_u = |k: usize| {
        scatters[k].weight() / mean_u(k) + weight(k) * (mean_u(k).ln() - 1.0) - statistics[k].1[1]
    };
    let fits = normal_fit::fit(&normals, &scatters, &of_normals);
    let moved = |k: usize| {
        fits[k].as_ref().map_or(0.0, |fit| divergence(fit, &normals[k]) / fit.dimension() as f64)
    };
    let mut dfs = Vec::from_iter(states.iter().map(MultivariateT::df));
    for group in constraints.groups("df", states.len()) {
        let sum = |term: &dyn Fn(usize) -> f64| {
            group.clone().filter(|&k| scatters[k].weight() > 0.0).map(term).sum::<f64>()
        };
        let is_unshared = dfs[group.clone()].iter().any(|&df| df != dfs[group.start]);
        if is_unshared || sum(&|k| weight(k) * moved(k)) < SETTLED * sum(&weight) {
            let spread = sum(&spread_of_u) / sum(&weight);
            let df = best_shape(|df| digamma_gap(0.5 * df) - spread, dfs[group.start], MOST_DF);
            dfs[group].fill(df);
        }
    }
    let with_df = |(normal, df): (Result<MultivariateNormal>, f64)| {
        normal.and_then(|normal| {
            MultivariateT::new(df, normal.mean().clone(), normal.covariance().clone())
        })
    };
    fits.into_iter().zip(dfs).map(with_df).collect()
}
