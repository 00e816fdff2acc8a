//! Hamilton's (1989) form of the switching autoregression.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::line::{Line, System, fit_lines};
use super::linear::fit_sds;
use super::{Regression, least_squares};
use crate::family::constraints::in_floors;
use crate::family::delegate::{
    densities_of_one_state, draws_from_marginal, fits_from, require_len,
};
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::parabola::Parabola;
use crate::family::kernels::{
    add_observed, any_missing, derived, or_impossible, splat, write_observed,
};
use crate::family::statistics::Weighted;
use crate::family::{Constraints, Domain, Family, LogDensity, Parameter, Statistic};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Error, Result, Rows, Univariate, require};

/// The times that one M-step fits the means and then the rest.
const ROUNDS: usize = 3;

/// An autoregression of the deviations from each row's own state's mean:
/// yₜ − μ(sₜ) = Σ φᵢ (yₜ₋ᵢ − μ(sₜ₋ᵢ)) + noise, with the `coefficients` φ and the `sd` of sₜ.
///
/// With predictors, μ is a regression on those of its own row, whose slopes follow φ among the `coefficients`.
///
/// A row is the value and its lags, latest first, and then the predictors of each of those in turn. Its density
/// depends on the states of the earlier rows too, so it has a [`memory`](LogDensity::memory) of as many.
///
/// ```
/// use bda_core::family::CentredAutoregression;
///
/// let [slump, boom] = [-1.0, 2.0].map(|mean| CentredAutoregression::new(mean, [0.5], 1.0).unwrap());
/// // A value of 0 was 1 above a slump's mean, and half of that carries over into a boom.
/// assert_eq!(boom.after([&slump])?.predict(&[0.0]), 2.5);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[doc(alias = "Markov-switching autoregression")]
pub struct CentredAutoregression {
    /// μ.
    level: Line,
    /// φ, as a line through the origin.
    carry: Line,
    sd: f64,
}

impl CentredAutoregression {
    /// The member with one coefficient per lag.
    ///
    /// # Errors
    /// Unless all are finite and `sd` is positive.
    pub fn new(mean: f64, coefficients: impl Into<Vec<f64>>, sd: f64) -> Result<Self> {
        let level = Line::new(require::finite("mean", mean)?, Vec::new())?;
        Ok(Self {
            level,
            carry: Line::new(0.0, coefficients.into())?,
            sd: require::positive("sd", sd)?,
        })
    }

    /// The same, in which the mean changes by these `slopes` per unit of each predictor.
    ///
    /// # Errors
    /// Unless all are finite.
    pub fn with_predictors(self, slopes: impl Into<Vec<f64>>) -> Result<Self> {
        Ok(Self { level: Line::new(self.level.intercept, slopes.into())?, ..self })
    }

    /// A placeholder for a fit.
    pub fn standard(lags: usize) -> Self {
        Self { level: Line::flat(0), carry: Line::flat(lags), sd: 1.0 }
    }

    /// The regression of a value on the rest of its row, if the states of its lags were `earlier`, latest first.
    ///
    /// # Errors
    /// If a coefficient overflows.
    pub fn after<'a>(&self, earlier: impl IntoIterator<Item = &'a Self>) -> Result<Regression> {
        let mut intercept = self.level.intercept;
        let mut coefficients = self.coefficients();
        for (phi, Self { level, .. }) in self.carry.coefficients.iter().zip(earlier) {
            intercept -= phi * level.intercept;
            coefficients.extend(level.coefficients.iter().map(|slope| -phi * slope));
        }
        Regression::new(intercept, coefficients, self.sd)
    }

    fn coefficients(&self) -> Vec<f64> {
        [&self.carry.coefficients[..], &self.level.coefficients].concat()
    }

    fn predictors(&self) -> usize {
        self.level.coefficients.len()
    }

    /// The number of features: a constant, and the predictors of the present row and of each lag.
    fn features(&self) -> usize {
        self.width() - self.memory()
    }

    /// The feature that a `term` of the level multiplies, so many rows `back`. Term 0 is the mean.
    fn feature(&self, back: usize, term: usize) -> usize {
        if term == 0 { 0 } else { back * self.predictors() + term }
    }
}

/// The state at each lag, latest first, on path `path` of those that end in one of `states` states.
fn earlier_states(path: usize, lags: usize, states: usize) -> impl Iterator<Item = usize> + Clone {
    (0..lags).rev().map(move |place| path / states.pow(place as u32) % states)
}

/// The sums of a state's rows. The deviations d are the lags and then the value, each less the level of the
/// member that accumulated them. The features f are what the levels of any state multiply.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct PathMoments {
    /// Σ w d dᵀ.
    products: DMatrix<f64>,
    /// For each path into the state, Σ w \[d; f\] fᵀ as a column. If there is one, it never left the state.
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
    /// For each deviation, how many rows back it is and the state there.
    steps: Vec<(usize, usize)>,
    /// Σ w d fᵀ.
    sums: DMatrix<f64>,
    /// Σ w f fᵀ.
    squares: DMatrix<f64>,
}

impl Path {
    /// What each feature takes off each deviation, if the levels are those of `fits` and not of the `origin`.
    fn shifts(
        &self,
        origin: &CentredAutoregression,
        fits: &[CentredAutoregression],
    ) -> DMatrix<f64> {
        let mut shifts = DMatrix::zeros(self.sums.nrows(), self.sums.ncols());
        for (deviation, &(back, state)) in self.steps.iter().enumerate() {
            let (fit, old) = (&fits[state].level, &origin.level);
            shifts[(deviation, 0)] = fit.intercept - old.intercept;
            for (index, (fit, old)) in fit.coefficients.iter().zip(&old.coefficients).enumerate() {
                shifts[(deviation, origin.feature(back, index + 1))] = fit - old;
            }
        }
        shifts
    }
}

/// The statistics of all the states, by path.
struct Paths<'a> {
    /// The members that accumulated them.
    origins: &'a [CentredAutoregression],
    seen: &'a [PathMoments],
    into: Vec<Vec<Path>>,
}

impl<'a> Paths<'a> {
    fn new(origins: &'a [CentredAutoregression], seen: &'a [PathMoments]) -> Self {
        let into = |(state, (origin, seen)): (usize, (&CentredAutoregression, &PathMoments))| {
            let (lags, features) = (origin.memory(), origin.features());
            let path = |(path, column): (usize, nalgebra::DVectorView<f64>)| {
                let earlier = earlier_states(path, lags, origins.len())
                    .map(|k| if seen.by_path.ncols() == 1 { state } else { k });
                let all =
                    DMatrix::from_column_slice(lags + 1 + features, features, column.as_slice());
                Path {
                    steps: (1..).zip(earlier).chain([(0, state)]).collect(),
                    sums: all.rows(0, lags + 1).into_owned(),
                    squares: all.rows(lags + 1, features).into_owned(),
                }
            };
            seen.by_path
                .column_iter()
                .enumerate()
                .filter(|(_, column)| column[lags + 1] > 0.0)
                .map(path)
                .collect()
        };
        Self { origins, seen, into: origins.iter().zip(seen).enumerate().map(into).collect() }
    }

    /// The deviations of the rows of a `state` from the levels of `fits`.
    fn system(&self, state: usize, fits: &[CentredAutoregression]) -> System {
        let mut scatter = self.seen[state].products.clone();
        for path in &self.into[state] {
            let shifts = path.shifts(&self.origins[state], fits);
            scatter += (&shifts * &path.squares - &path.sums) * shifts.transpose()
                - shifts * path.sums.transpose();
        }
        System {
            weight: self.seen[state].total_weight(),
            mean: DVector::zeros(scatter.nrows()),
            factor: least_squares::semidefinite_factor(&scatter),
        }
    }

    /// The least-squares equations for a change in the levels of `fits`, state by state. Each path has a
    /// row for each feature, over the sd of its noise.
    fn level_equations(&self, fits: &[CentredAutoregression]) -> (DMatrix<f64>, DVector<f64>) {
        let (features, terms) = (fits[0].features(), 1 + fits[0].predictors());
        let count = features * self.into.iter().map(Vec::len).sum::<usize>();
        let mut design = DMatrix::zeros(count, terms * fits.len());
        let mut misfit = DVector::zeros(count);
        let all = self
            .into
            .iter()
            .enumerate()
            .flat_map(|(state, paths)| paths.iter().map(move |path| (state, path)));
        for (first, (state, path)) in (0..).step_by(features).zip(all) {
            let fit = &fits[state];
            let factors =
                fit.carry.coefficients.iter().map(|phi| -phi / fit.sd).chain([fit.sd.recip()]);
            let factors = DVector::from_iterator(path.steps.len(), factors);
            let with_noise = (&path.sums - path.shifts(&self.origins[state], fits) * &path.squares)
                .tr_mul(&factors);
            let mut squares = path.squares.clone().resize(features + 1, features + 1, 0.0);
            squares.view_mut((0, features), (features, 1)).copy_from(&with_noise);
            let root = least_squares::semidefinite_factor(&squares);
            misfit.rows_mut(first, features).copy_from(&root.view((0, features), (features, 1)));
            for (&factor, &(back, k)) in factors.iter().zip(&path.steps) {
                for (term, row) in
                    (0..terms).flat_map(|term| (0..features).map(move |row| (term, row)))
                {
                    design[(first + row, k * terms + term)] +=
                        factor * root[(row, fit.feature(back, term))];
                }
            }
        }
        (design, misfit)
    }

    /// Gives `fits` the best levels for their other parameters.
    fn fit_levels(&self, fits: &mut [CentredAutoregression], constraints: &Constraints) {
        let (lags, terms) = (fits[0].memory(), 1 + fits[0].predictors());
        // A shared slope must start the same in every state.
        let is_shared = |term: usize| term > 0 && constraints.shares_coefficient(lags + term - 1);
        for (state, term) in (1..fits.len())
            .flat_map(|state| (1..terms).map(move |term| (state, term)))
            .filter(|each| is_shared(each.1))
        {
            fits[state].level.coefficients[term - 1] = fits[0].level.coefficients[term - 1];
        }
        let (design, misfit) = self.level_equations(fits);
        let mut unknowns = DMatrix::zeros(design.ncols(), design.ncols());
        for (state, term) in
            (0..fits.len()).flat_map(|state| (0..terms).map(move |term| (state, term)))
        {
            let owners = if is_shared(term) { 0..fits.len() } else { state..state + 1 };
            let is_held = owners
                .clone()
                .any(|k| constraints.holds(if term == 0 { "mean" } else { "coefficients" }, k));
            unknowns[(state * terms + term, owners.start * terms + term)] = f64::from(!is_held);
        }
        let mut changes = vec![0.0; design.ncols()];
        least_squares::improve(
            &mut changes,
            &(design * &unknowns),
            misfit,
            &vec![0.0; unknowns.ncols()],
        );
        let changes = unknowns * DVector::from_vec(changes);
        for ((fit, changes), paths) in
            fits.iter_mut().zip(changes.as_slice().chunks(terms)).zip(&self.into)
        {
            fit.level.intercept += changes[0];
            fit.level
                .coefficients
                .iter_mut()
                .zip(&changes[1..])
                .for_each(|(slope, change)| *slope += change);
            let square =
                |term: usize| paths.iter().map(|path| path.squares[(term, term)]).sum::<f64>();
            fit.level.magnitudes =
                (1..terms).map(|term| (square(term) / square(0)).sqrt()).collect();
        }
    }
}

/// Conditional maximisation: the levels given the rest, and then the rest given the levels.
fn fit(
    states: &[CentredAutoregression],
    seen: &[PathMoments],
    constraints: &Constraints,
) -> Vec<Result<CentredAutoregression>> {
    let mut fits = states.to_vec();
    let paths = Paths::new(states, seen);
    let mut through_origin = constraints.clone();
    through_origin.held.extend((0..states.len()).map(|state| ("intercept".to_owned(), state)));
    for _ in (0..ROUNDS).filter(|_| !states.is_empty()) {
        paths.fit_levels(&mut fits, constraints);
        let systems = Vec::from_iter((0..fits.len()).map(|state| paths.system(state, &fits)));
        let (lines, mut sds): (Vec<_>, Vec<_>) =
            fits.iter().map(|fit| (fit.carry.clone(), fit.sd)).unzip();
        let lines = fit_lines(&lines, &systems, &sds, &through_origin);
        fit_sds(&mut sds, &lines, &systems, constraints);
        for ((fit, carry), sd) in fits.iter_mut().zip(lines).zip(sds) {
            fit.carry = carry;
            fit.sd = if sd > 0.0 { sd } else { fit.sd };
        }
    }
    let checked = |CentredAutoregression { level, carry, sd }| {
        Ok(CentredAutoregression {
            level: level.checked()?,
            carry: carry.checked()?,
            sd: require::positive("sd", sd)?,
        })
    };
    fits.into_iter().map(checked).collect()
}

impl LogDensity for CentredAutoregression {
    densities_of_one_state!();

    fn width(&self) -> usize {
        (1 + self.memory()) * (1 + self.predictors())
    }

    fn responses(&self) -> usize {
        1
    }

    fn memory(&self) -> usize {
        self.carry.coefficients.len()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (responses, len) = (usable_responses(rows), rows.len().max(1));
        let paths = (out.len() / len / states.len().max(1)).max(1);
        for (index, (state, out)) in
            states.iter().zip(out.chunks_exact_mut(paths * len)).enumerate()
        {
            let residuals =
                derived!([&responses, &state.carry.heights(rows)] => |[y, carried]| y - carried);
            let Parabola { slope, peak, .. } = Parabola::new(0.0, state.sd);
            for (path, out) in out.chunks_exact_mut(len).enumerate() {
                let earlier = earlier_states(path, state.memory(), states.len())
                    .map(|k| if paths == 1 { index } else { k });
                let levels =
                    earlier.zip(&state.carry.coefficients).map(|(k, phi)| (&states[k].level, -phi));
                let levels = [(&state.level, 1.0)].into_iter().chain(levels);
                let intercept: f64 =
                    levels.clone().map(|(level, factor)| factor * level.intercept).sum();
                let slopes = levels.flat_map(|(level, factor)| {
                    level.coefficients.iter().map(move |slope| factor * slope)
                });
                let mut explained = None;
                for (column, slope) in (1 + state.memory()..).zip(slopes) {
                    let left = explained.get_or_insert_with(|| Scratch::copy_of(&residuals));
                    add_observed!(left, [rows.column(column)] => |[x]| x * -slope);
                }
                write_observed!(out, [&responses, explained.as_ref().unwrap_or(&residuals)] => |[_, residual]| {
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
        let deviations = 1 + self.memory();
        PathMoments {
            products: DMatrix::zeros(deviations, deviations),
            by_path: DMatrix::zeros((deviations + self.features()) * self.features(), 1),
        }
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [PathMoments],
        rows: Rows,
        weights: Rows,
    ) {
        let (responses, len) = (usable_responses(rows), rows.len());
        let paths = weights.width() / states.len().max(1);
        let has_gaps = any_missing(&responses);
        for (index, (state, statistic)) in
            states.iter().zip(statistics).enumerate().filter(|_| len > 0)
        {
            let by_path = weights.columns(index * paths..(index + 1) * paths);
            let mut total = Scratch::filled(len, 0.0);
            (0..paths).for_each(
                |path| simd::pass!(&mut total, [by_path.column(path)] => |sum, [w]| sum + w),
            );
            if has_gaps {
                simd::pass!(&mut total, [&responses] => |w, [y]| simd::observed(y, w));
            }
            // The deviations and the features, and then those times each further feature. All are 0 in a row that does not count.
            let (lags, width) = (state.memory(), 1 + state.memory() + state.features());
            let mut columns = Scratch::new(width * state.features() * len);
            let mut weighted = Scratch::new((1 + lags) * len);
            let (plain, multiples) = columns.split_at_mut(width * len);
            let mut outs = plain.chunks_exact_mut(len);
            for ((back, weighted), out) in
                (1..=lags).chain([0]).zip(weighted.chunks_exact_mut(len)).zip(&mut outs)
            {
                let first = lags + back * state.predictors();
                let levels =
                    state.level.heights(rows.columns(first..first + 1 + state.predictors()));
                simd::pass!(out, [&total, rows.column(back), &levels] => |_, [w, y, level]| simd::zero_unless(w.simd_gt(0.0), y - level));
                simd::pass!(weighted, [&total, out] => |_, [w, x]| w * x);
            }
            for (feature, out) in outs.enumerate() {
                simd::pass!(out, [&total, rows.column(lags + feature)] => |_, [w, x]| {
                    simd::zero_unless(w.simd_gt(0.0), if feature == 0 { splat(w, 1.0) } else { x })
                });
            }
            let plain = Rows::from_columns(plain, width);
            for (place, out) in multiples.chunks_exact_mut(len).enumerate() {
                simd::pass!(out, [plain.column(place % width), plain.column(lags + 2 + place / width)] => |_, [x, feature]| x * feature);
            }
            let mut part = state.empty_statistic();
            part.by_path.resize_horizontally_mut(paths, 0.0);
            simd::add_cross_products(
                plain.columns(0..1 + lags),
                Rows::from_columns(&weighted, 1 + lags),
                &mut part.products,
            );
            simd::add_cross_products(
                Rows::from_columns(&columns, part.by_path.nrows()),
                by_path,
                &mut part.by_path,
            );
            statistic.merge(&part);
        }
    }

    fn gradient_of_states(states: &[Self], seen: &[PathMoments]) -> Option<Vec<f64>> {
        let terms = 1 + states.first()?.predictors();
        let paths = Paths::new(states, seen);
        let (design, misfit) = paths.level_equations(states);
        let by_levels = design.tr_mul(&misfit);
        let of_state = |(k, (state, by_level)): (usize, (&Self, &[f64]))| {
            let system = paths.system(k, states);
            let variance = state.sd.powi(2);
            let by_sd = (system.squares(&state.carry) / variance - system.weight) / state.sd;
            let by_lags = Vec::from_iter(
                system.gradient(&state.carry).into_iter().skip(1).map(|slope| slope / variance),
            );
            [&by_level[..1], &by_lags, &by_level[1..], &[by_sd]].concat()
        };
        Some(
            states
                .iter()
                .zip(by_levels.as_slice().chunks(terms))
                .enumerate()
                .flat_map(of_state)
                .collect(),
        )
    }

    fn parameters(&self) -> Vec<Parameter> {
        let units = [&vec![1.0; self.memory()], &self.level.units(self.sd)[1..]].concat();
        vec![
            Parameter::real("mean", self.level.intercept, self.sd),
            Parameter::new("coefficients", self.coefficients(), Domain::Real { units }),
            Parameter::positive("sd", self.sd),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let last = 1 + self.memory() + self.predictors();
        require_len(values, last + 1)?;
        let (phis, slopes) = values[1..last].split_at(self.memory());
        let plain = Self::new(values[0], phis, values[last])?;
        Ok(Self { level: self.level.with_values(&[&values[..1], slopes].concat())?, ..plain })
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self.after(std::iter::repeat(self)).ok()?.marginal(response, row)
    }

    draws_from_marginal!();

    fn along_path(states: &[&Self]) -> Option<Regression> {
        states.first()?.after(states[1..].iter().copied()).ok()
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.sd, constraints.floor(0)))
    }
}

/// A binary format, which cannot leave a field out, has a tuple.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct Fields {
    mean: f64,
    coefficients: Vec<f64>,
    sd: f64,
    /// How many of the coefficients are φ, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lags: Option<usize>,
}

impl Serialize for CentredAutoregression {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (mean, coefficients, sd) = (self.level.intercept, self.coefficients(), self.sd);
        let lags = Some(self.memory()).filter(|_| self.predictors() > 0);
        match to.is_human_readable() {
            true => Fields { mean, coefficients, sd, lags }.serialize(to),
            false => (mean, coefficients, sd, lags).serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for CentredAutoregression {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (mean, coefficients, sd, lags) = match from.is_human_readable() {
            true => Fields::deserialize(from)
                .map(|all| (all.mean, all.coefficients, all.sd, all.lags))?,
            false => Deserialize::deserialize(from)?,
        };
        let parts = coefficients.split_at_checked(lags.unwrap_or(coefficients.len()));
        let read =
            parts.ok_or_else(|| Error::Shape("there are more lags than coefficients".into()));
        read.and_then(|(phis, slopes)| Self::new(mean, phis, sd)?.with_predictors(slopes))
            .map_err(de::Error::custom)
    }
}
