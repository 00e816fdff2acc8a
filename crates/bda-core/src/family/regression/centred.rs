//! Hamilton's (1989) form of the switching autoregression.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::line::{Line, System, fit_lines};
use super::linear::fit_sds;
use super::{Regression, least_squares};
use crate::family::constraints::in_floors;
use crate::family::delegate::{
    densities_of_one_state, draws_from_marginal, fits_from, require_len,
};
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::parabola::Parabola;
use crate::family::kernels::{any_missing, derived, or_impossible, splat, write_observed};
use crate::family::statistics::Weighted;
use crate::family::{Constraints, Domain, Family, LogDensity, Parameter, Statistic};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate, require};

/// The times that one M-step fits the means and then the rest.
const ROUNDS: usize = 3;

/// An autoregression of the deviations from each row's own state's mean:
/// yₜ − μ(sₜ) = Σ φᵢ (yₜ₋ᵢ − μ(sₜ₋ᵢ)) + noise, with the `coefficients` φ and the `sd` of sₜ.
///
/// A row is the value and then its lags, latest first. Its density depends on the states of those
/// rows too, so it has a [`memory`](LogDensity::memory) of as many.
///
/// ```
/// use bda_core::family::CentredAutoregression;
///
/// let [slump, boom] = [-1.0, 2.0].map(|mean| CentredAutoregression::new(mean, [0.5], 1.0).unwrap());
/// // A value of 0 was 1 above a slump's mean, and half of that carries over into a boom.
/// assert_eq!(boom.after([&slump])?.predict(&[0.0]), 2.5);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CentredAutoregression {
    mean: f64,
    coefficients: Vec<f64>,
    sd: f64,
}

deserialize_through_new!(CentredAutoregression { mean: f64, coefficients: Vec<f64>, sd: f64 });

impl CentredAutoregression {
    /// The member with one coefficient per lag.
    ///
    /// # Errors
    /// Unless all are finite and `sd` is positive.
    pub fn new(mean: f64, coefficients: impl Into<Vec<f64>>, sd: f64) -> Result<Self> {
        let Line { coefficients, .. } = Line::new(0.0, coefficients.into())?;
        Ok(Self {
            mean: require::finite("mean", mean)?,
            coefficients,
            sd: require::positive("sd", sd)?,
        })
    }

    /// A placeholder for a fit.
    pub fn standard(lags: usize) -> Self {
        Self { mean: 0.0, coefficients: vec![0.0; lags], sd: 1.0 }
    }

    /// The regression of a value on its lags, if their states were `earlier`, latest first.
    ///
    /// # Errors
    /// If its intercept overflows.
    pub fn after<'a>(&self, earlier: impl IntoIterator<Item = &'a Self>) -> Result<Regression> {
        let carried: f64 =
            self.coefficients.iter().zip(earlier).map(|(phi, state)| phi * state.mean).sum();
        Regression::new(self.mean - carried, &self.coefficients[..], self.sd)
    }

    /// The line through the deviations.
    fn line(&self) -> Line {
        Line::new(0.0, self.coefficients.clone())
            .unwrap_or_else(|_| Line::flat(self.coefficients.len()))
    }
}

/// The state at each lag, latest first, on path `path` of those that end in one of `states` states.
fn earlier_states(path: usize, lags: usize, states: usize) -> impl Iterator<Item = usize> + Clone {
    (0..lags).rev().map(move |place| path / states.pow(place as u32) % states)
}

/// The sums of a state's rows, less the mean of the member that accumulated them. The lags come first.
#[derive(Debug, Clone)]
pub struct PathMoments {
    /// Σ w x xᵀ.
    products: DMatrix<f64>,
    /// For each path into the state: Σ w x, and then Σ w. If there is one, it never left the state.
    by_path: DMatrix<f64>,
}

impl Statistic for PathMoments {
    fn merge(&mut self, other: &Self) {
        if self.total_weight() == 0.0 {
            self.clone_from(other);
        } else if other.total_weight() > 0.0 {
            self.products += &other.products;
            self.by_path += &other.by_path;
        }
    }
}

impl Weighted for PathMoments {
    fn total_weight(&self) -> f64 {
        self.by_path.row(self.products.nrows()).sum()
    }
}

/// One path into a state, with the sums of its rows.
struct Path {
    /// The state at each lag, and then the present one.
    states: Vec<usize>,
    sums: DVector<f64>,
    weight: f64,
}

impl PathMoments {
    fn paths(&self, state: usize, states: usize) -> Vec<Path> {
        let (width, is_single) = (self.products.nrows(), self.by_path.ncols() == 1);
        let path = |(path, column): (usize, nalgebra::DVectorView<f64>)| Path {
            states: earlier_states(path, width - 1, states)
                .map(|k| if is_single { state } else { k })
                .chain([state])
                .collect(),
            sums: column.rows(0, width).into_owned(),
            weight: column[width],
        };
        self.by_path.column_iter().enumerate().map(path).filter(|path| path.weight > 0.0).collect()
    }

    /// The deviations from `means`, given the `origin` of the sums.
    fn system(&self, paths: &[Path], origin: f64, means: &[f64]) -> System {
        let mut scatter = self.products.clone();
        for Path { states, sums, weight } in paths {
            let shift =
                DVector::from_iterator(states.len(), states.iter().map(|&k| means[k] - origin));
            scatter.ger(-1.0, &shift, sums, 1.0);
            scatter.ger(1.0, &(&shift * *weight - sums), &shift, 1.0);
        }
        let mean = DVector::zeros(scatter.nrows());
        System {
            weight: self.total_weight(),
            mean,
            factor: least_squares::semidefinite_factor(&scatter),
        }
    }
}

/// The equations for a change in the means: a row for each path, over the sd of its noise.
fn mean_equations(
    states: &[CentredAutoregression],
    origins: &[f64],
    paths: &[Vec<Path>],
) -> (DMatrix<f64>, DVector<f64>) {
    let count = paths.iter().map(Vec::len).sum();
    let (mut design, mut misfit) = (DMatrix::zeros(count, states.len()), DVector::zeros(count));
    let all = paths
        .iter()
        .enumerate()
        .flat_map(|(state, paths)| paths.iter().map(move |path| (state, path)));
    for (row, (state, path)) in all.enumerate() {
        let (root, own) = (path.weight.sqrt(), &states[state]);
        let factors = own.coefficients.iter().map(|phi| -phi / own.sd).chain([own.sd.recip()]);
        for ((factor, &k), sum) in factors.zip(&path.states).zip(&path.sums) {
            design[(row, k)] += factor * root;
            misfit[row] += factor * (sum / root - (states[k].mean - origins[state]) * root);
        }
    }
    (design, misfit)
}

/// Conditional maximisation: the means given the rest, and then the rest given the means.
fn fit(
    states: &[CentredAutoregression],
    seen: &[PathMoments],
    constraints: &Constraints,
) -> Vec<Result<CentredAutoregression>> {
    let (mut fits, count) = (states.to_vec(), states.len());
    let origins: Vec<f64> = states.iter().map(|state| state.mean).collect();
    let paths: Vec<_> =
        seen.iter().enumerate().map(|(state, seen)| seen.paths(state, count)).collect();
    let mut through_origin = constraints.clone();
    through_origin.held.extend((0..count).map(|state| ("intercept".to_owned(), state)));
    for _ in 0..ROUNDS {
        let (mut design, misfit) = mean_equations(&fits, &origins, &paths);
        let is_held = |state: &usize| constraints.holds("mean", *state);
        (0..count).filter(is_held).for_each(|state| design.column_mut(state).fill(0.0));
        let mut changes = vec![0.0; count];
        least_squares::improve(&mut changes, &design, misfit, &vec![0.0; count]);
        let means: Vec<f64> =
            fits.iter().zip(changes).map(|(fit, change)| fit.mean + change).collect();
        let systems: Vec<_> =
            (0..count).map(|k| seen[k].system(&paths[k], origins[k], &means)).collect();
        let (lines, mut sds): (Vec<_>, Vec<_>) =
            fits.iter().map(|fit| (fit.line(), fit.sd)).unzip();
        let lines = fit_lines(&lines, &systems, &sds, &through_origin);
        fit_sds(&mut sds, &lines, &systems, constraints);
        for (((fit, mean), line), sd) in fits.iter_mut().zip(means).zip(lines).zip(sds) {
            let sd = if sd > 0.0 { sd } else { fit.sd };
            *fit = CentredAutoregression { mean, coefficients: line.coefficients, sd };
        }
    }
    fits.into_iter()
        .map(|fit| CentredAutoregression::new(fit.mean, fit.coefficients, fit.sd))
        .collect()
}

impl LogDensity for CentredAutoregression {
    densities_of_one_state!();

    fn width(&self) -> usize {
        1 + self.coefficients.len()
    }

    fn responses(&self) -> usize {
        1
    }

    fn memory(&self) -> usize {
        self.coefficients.len()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (responses, len) = (usable_responses(rows), rows.len().max(1));
        let paths = (out.len() / len / states.len().max(1)).max(1);
        for (index, (state, out)) in
            states.iter().zip(out.chunks_exact_mut(paths * len)).enumerate()
        {
            let residuals =
                derived!([&responses, &state.line().heights(rows)] => |[y, carried]| y - carried);
            let Parabola { slope, peak, .. } = Parabola::new(0.0, state.sd);
            for (path, out) in out.chunks_exact_mut(len).enumerate() {
                let earlier = earlier_states(path, state.memory(), states.len())
                    .map(|k| if paths == 1 { index } else { k });
                let carried: f64 =
                    earlier.zip(&state.coefficients).map(|(k, phi)| phi * states[k].mean).sum();
                let intercept = state.mean - carried;
                write_observed!(out, [&responses, &residuals] => |[_, residual]| {
                    let z = (residual - intercept) * slope;
                    or_impossible((-z).mul_add(z, peak))
                });
            }
        }
    }
}

impl Family for CentredAutoregression {
    type Statistic = PathMoments;

    fits_from!(fit, shareable: ["sd", "coefficients"]);

    fn empty_statistic(&self) -> PathMoments {
        let width = self.width();
        PathMoments {
            products: DMatrix::zeros(width, width),
            by_path: DMatrix::zeros(width + 1, 1),
        }
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [PathMoments],
        rows: Rows,
        weights: Rows,
    ) {
        let (responses, len, width) = (usable_responses(rows), rows.len(), rows.width());
        let (paths, has_gaps) = (weights.width() / states.len().max(1), any_missing(&responses));
        for (index, (state, statistic)) in
            states.iter().zip(statistics).enumerate().filter(|_| len > 0)
        {
            let (own, mut total) =
                (weights.columns(index * paths..(index + 1) * paths), Scratch::filled(len, 0.0));
            (0..paths)
                .for_each(|path| simd::pass!(&mut total, [own.column(path)] => |sum, [w]| sum + w));
            if has_gaps {
                simd::pass!(&mut total, [&responses] => |w, [y]| simd::observed(y, w));
            }
            // The deviations and then a column of ones, all 0 in a row that does not count.
            let (mut plain, mut weighted) =
                (Scratch::new((width + 1) * len), Scratch::new(width * len));
            let (origin, (deviations, ones)) = (state.mean, plain.split_at_mut(width * len));
            let outs = deviations.chunks_exact_mut(len).zip(weighted.chunks_exact_mut(len));
            for (column, (plain, weighted)) in (1..width).chain([0]).zip(outs) {
                simd::pass!(plain, [&total, rows.column(column)] => |_, [w, x]| simd::zero_unless(w.simd_gt(0.0), x - origin));
                simd::pass!(weighted, [&total, plain] => |_, [w, x]| w * x);
            }
            simd::pass!(ones, [&total] => |_, [w]| simd::zero_unless(w.simd_gt(0.0), splat(w, 1.0)));
            let (plain, mut part) =
                (Rows::from_columns(&plain, width + 1), state.empty_statistic());
            part.by_path = DMatrix::zeros(width + 1, paths);
            simd::add_cross_products(
                plain.columns(0..width),
                Rows::from_columns(&weighted, width),
                &mut part.products,
            );
            simd::add_cross_products(plain, own, &mut part.by_path);
            statistic.merge(&part);
        }
    }

    fn gradient_of_states(states: &[Self], seen: &[PathMoments]) -> Option<Vec<f64>> {
        let means: Vec<f64> = states.iter().map(|state| state.mean).collect();
        let paths: Vec<_> =
            seen.iter().enumerate().map(|(state, seen)| seen.paths(state, states.len())).collect();
        let (design, misfit) = mean_equations(states, &means, &paths);
        let by_means = design.tr_mul(&misfit);
        let of_state = |(k, state): (usize, &Self)| {
            let (system, line, variance) =
                (seen[k].system(&paths[k], means[k], &means), state.line(), state.sd.powi(2));
            let by_sd = (system.squares(&line) / variance - system.weight) / state.sd;
            let by_lags =
                system.gradient(&line).into_iter().skip(1).map(move |slope| slope / variance);
            [by_means[k]].into_iter().chain(by_lags).chain([by_sd])
        };
        Some(states.iter().enumerate().flat_map(of_state).collect())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let units = vec![1.0; self.coefficients.len()];
        vec![
            Parameter::real("mean", self.mean, self.sd),
            Parameter::new("coefficients", &self.coefficients[..], Domain::Real { units }),
            Parameter::positive("sd", self.sd),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let last = self.width();
        require_len(values, last + 1)?;
        Self::new(values[0], &values[1..last], values[last])
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self.after(std::iter::repeat(self)).ok()?.marginal(response, row)
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.sd, constraints.floor(0)))
    }
}
