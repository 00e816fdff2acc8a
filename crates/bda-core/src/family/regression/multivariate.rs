//! A regression of several responses on the same predictors, such as a vector autoregression.
//!
//! As every response has the same predictors, each one's line is its own least-squares fit, whatever the
//! covariance of the noise is. The statistic is the scatter of the residuals and the predictors together.

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::least_squares::semidefinite_factor;
use super::line::{Line, System, fit_lines};
use crate::distribution::{MultivariateNormal, MultivariateT};
use crate::family::delegate::{densities_of_one_state, maximize_alone, require_len};
use crate::family::kernels::counts::given;
use crate::family::kernels::{any_missing, derived, with_columns};
use crate::family::multivariate_normal::add_rows;
use crate::family::multivariate_t::{PrecisionSums, precision_weights};
use crate::family::{
    Constraints, Family, IndependentNormals, LogDensity, Moments, Parameter, Scatter, Statistic,
};
use crate::lists::matrix::{from_rows, to_rows};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Error, Result, Rows, Univariate};

/// The family of the residuals of a [`MultivariateRegression`].
#[doc(hidden)]
pub trait Noise: Family {
    /// The name of the parameter that the lines stand in for.
    const LOCATION: &str = "mean";
    /// Whether it has degrees of freedom.
    const HAS_TAILS: bool = false;

    /// The member with this covariance or scale `matrix`. Only a t reads `df`.
    fn about(location: DVector<f64>, matrix: DMatrix<f64>, df: f64) -> Result<Self>;

    fn matrix(&self) -> DMatrix<f64>;

    fn df(&self) -> f64 {
        f64::INFINITY
    }

    /// The weights of `rows` in a least-squares fit.
    fn scale_weights(&self, _sums: &mut PrecisionSums, _rows: Rows, weights: &[f64]) -> Scratch {
        Scratch::copy_of(weights)
    }

    /// Its statistic, from the scatter under those weights.
    fn statistic(scatter: Scatter, sums: PrecisionSums) -> Self::Statistic;
}

impl Noise for MultivariateNormal {
    fn about(location: DVector<f64>, matrix: DMatrix<f64>, _: f64) -> Result<Self> {
        Self::new(location, matrix)
    }

    fn matrix(&self) -> DMatrix<f64> {
        self.covariance().clone()
    }

    fn statistic(scatter: Scatter, _: PrecisionSums) -> Scatter {
        scatter
    }
}

impl<const SPHERICAL: bool> Noise for IndependentNormals<SPHERICAL> {
    fn about(location: DVector<f64>, matrix: DMatrix<f64>, _: f64) -> Result<Self> {
        Self::standard(location.len())?
            .with_parameters(&[location.as_slice(), matrix.as_slice()].concat())
    }

    fn matrix(&self) -> DMatrix<f64> {
        self.covariance()
    }

    fn statistic(scatter: Scatter, _: PrecisionSums) -> Vec<Moments> {
        let column = |(&mean, &squares)| Moments { weight: scatter.weight(), mean, squares };
        scatter.mean().iter().zip(&scatter.scatter().diagonal()).map(column).collect()
    }
}

impl Noise for MultivariateT {
    const LOCATION: &str = "location";
    const HAS_TAILS: bool = true;

    fn about(location: DVector<f64>, matrix: DMatrix<f64>, df: f64) -> Result<Self> {
        Self::new(df, location, matrix)
    }

    fn matrix(&self) -> DMatrix<f64> {
        self.scale().clone()
    }

    fn df(&self) -> f64 {
        self.df()
    }

    fn scale_weights(&self, sums: &mut PrecisionSums, rows: Rows, weights: &[f64]) -> Scratch {
        precision_weights(self, sums, rows, weights)
    }

    fn statistic(scatter: Scatter, sums: PrecisionSums) -> Self::Statistic {
        (scatter, sums)
    }
}

/// The statistic of a [`MultivariateRegression`]. Only those of one member may be merged.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Residuals {
    /// That of the residuals from the `lines`, and then the predictors.
    scatter: Scatter,
    /// What a t needs besides.
    sums: PrecisionSums,
    lines: Vec<Line>,
}

impl Statistic for Residuals {
    fn merge(&mut self, other: &Self) {
        self.scatter.merge(&other.scatter);
        self.sums.merge(&other.sums);
    }
}

impl Residuals {
    /// The weight of the rows, and the mean and an upper triangular factor of the scatter of their predictors
    /// and then their responses.
    pub fn of_rows(&self) -> (f64, DVector<f64>, DMatrix<f64>) {
        let responses = self.lines.len();
        let predictors = self.lines[0].coefficients.len();
        let order = Vec::from_iter((responses..responses + predictors).chain(0..responses));
        let mut mean = self.scatter.mean().select_rows(&order);
        let mut factor =
            semidefinite_factor(&self.scatter.scatter().select_rows(&order).select_columns(&order));
        for (column, line) in (predictors..).zip(&self.lines) {
            mean[column] += line.at(&mean.as_slice()[..predictors]);
            let explained =
                factor.columns(0, predictors) * DVector::from_column_slice(&line.coefficients);
            factor.column_mut(column).axpy(1.0, &explained, 1.0);
        }
        (self.scatter.weight(), mean, factor)
    }
}

/// Responses whose mean is `intercept` + `coefficients` × predictors, with noise of the family `N`: any form of
/// multivariate normal, or a [`MultivariateT`]. A row is the responses and then the predictors. Any of the
/// responses may be missing, but a missing predictor makes the row missing.
///
/// ```
/// use bda_core::Rows;
/// use bda_core::family::{self, MultivariateRegression};
///
/// let two_responses_then_x = [1.0, 3.1, 4.9, 7.0, 0.2, -1.0, -2.1, -3.0, 0.0, 1.0, 2.0, 3.0];
/// let placeholder: MultivariateRegression = MultivariateRegression::standard(2, 1)?;
/// let fitted = family::fit(&placeholder, Rows::from_columns(&two_responses_then_x, 3))?;
/// assert!((fitted.coefficients()[(0, 0)] - 1.98).abs() < 1e-9);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[doc(alias = "vector autoregression", alias = "VAR")]
pub struct MultivariateRegression<N = MultivariateNormal> {
    lines: Vec<Line>,
    /// It is centred on 0.
    noise: N,
}

impl<N: Noise> MultivariateRegression<N> {
    /// The member with an intercept and a row of coefficients for each response. Only the shape of the
    /// `noise` counts, and not its centre.
    ///
    /// # Errors
    /// Unless the sizes agree, and all are finite.
    pub fn new(
        intercept: impl Into<Vec<f64>>,
        coefficients: Vec<Vec<f64>>,
        noise: N,
    ) -> Result<Self> {
        Self::with_noise(
            Line::several(&intercept.into(), coefficients)?,
            noise.matrix(),
            noise.df(),
        )
    }

    fn with_noise(lines: Vec<Line>, matrix: DMatrix<f64>, df: f64) -> Result<Self> {
        Ok(Self { noise: N::about(DVector::zeros(lines.len()), matrix, df)?, lines })
    }

    /// A placeholder for a fit.
    ///
    /// # Errors
    /// If there are no `responses`.
    pub fn standard(responses: usize, predictors: usize) -> Result<Self> {
        Self::with_noise(
            vec![Line::flat(predictors); responses],
            DMatrix::identity(responses, responses),
            5.0,
        )
    }

    /// The slopes, with a row for each response.
    pub fn coefficients(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.lines.len(), self.predictors(), |row, column| {
            self.lines[row].coefficients[column]
        })
    }

    /// The centre of the responses at these `predictors`.
    pub fn predict(&self, predictors: &[f64]) -> DVector<f64> {
        DVector::from_iterator(self.lines.len(), self.lines.iter().map(|line| line.at(predictors)))
    }

    /// The distribution of the residuals.
    pub fn noise(&self) -> &N {
        &self.noise
    }

    fn predictors(&self) -> usize {
        self.lines[0].coefficients.len()
    }

    /// The columns of the residuals, which are missing wherever a predictor is, and then room for `more`.
    fn residuals(&self, rows: Rows, more: usize) -> Scratch {
        let design = rows.columns(self.responses() - 1..rows.width());
        let holed = Vec::from_iter(
            (1..design.width()).map(|j| design.column(j)).filter(|column| any_missing(column)),
        );
        let mut all = Scratch::new(rows.len() * (self.responses() + more));
        for (response, (line, out)) in
            self.lines.iter().zip(all.chunks_exact_mut(rows.len().max(1))).enumerate()
        {
            // A height that overflowed must not pass for a gap.
            let residuals = derived!([rows.column(response), &line.heights(design)] => |[y, height]| {
                (y - height).max(-1e150).min(1e150) + y * 0.0
            });
            out.copy_from_slice(
                &holed.iter().fold(residuals, |residuals, column| given(&residuals, column)),
            );
        }
        all
    }

    /// A normal over the residuals and the predictors, which fills the gaps of the first as the noise does.
    fn gap_filler(&self) -> Result<MultivariateNormal> {
        let mut covariance = DMatrix::identity(self.width(), self.width());
        covariance
            .view_mut((0, 0), (self.responses(), self.responses()))
            .copy_from(&self.noise.matrix());
        MultivariateNormal::new(DVector::zeros(self.width()), covariance)
    }

    /// The lines that fit the `scatter` best, and the scatter of the residuals from those.
    fn fit_lines(
        &self,
        scatter: &Scatter,
        constraints: &Constraints,
    ) -> Result<(Vec<Line>, Scatter)> {
        let responses = self.responses();
        let (mean, squares) = (scatter.mean(), scatter.scatter());
        let change = |response: usize| {
            let columns = Vec::from_iter((responses..self.width()).chain([response]));
            let factor =
                semidefinite_factor(&squares.select_rows(&columns).select_columns(&columns));
            let system =
                System { weight: scatter.weight(), mean: mean.select_rows(&columns), factor };
            fit_lines(&[Line::flat(self.predictors())], &[system], &[1.0], constraints).remove(0)
        };
        let changes = Vec::from_iter((0..responses).map(change));
        let map = DMatrix::from_fn(responses, self.width(), |row, column| {
            match column.checked_sub(responses) {
                Some(predictor) => -changes[row].coefficients[predictor],
                None => f64::from(row == column),
            }
        });
        let left_mean = &map * &mean
            - DVector::from_iterator(responses, changes.iter().map(|line| line.intercept));
        let mut left = &map * squares * map.transpose();
        left.set_diagonal(&left.diagonal().map(|square| square.max(0.0)));
        let lines = changes
            .iter()
            .zip(&self.lines)
            .map(|(change, old)| change.plus(old, 1.0))
            .collect::<Result<_>>()?;
        Ok((lines, Scatter::of(scatter.weight(), &left_mean, &left)))
    }

    fn at(&self, row: &[f64]) -> Option<N> {
        N::about(
            self.predict(row.get(self.responses()..self.width())?),
            self.noise.matrix(),
            self.noise.df(),
        )
        .ok()
    }
}

impl<N: Noise> LogDensity for MultivariateRegression<N> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.responses() + self.predictors()
    }

    fn responses(&self) -> usize {
        self.lines.len()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            state.noise.write_ln_densities(
                Rows::from_columns(&state.residuals(rows, 0), state.responses()),
                out,
            );
        }
    }
}

impl<N: Noise> Family for MultivariateRegression<N> {
    type Statistic = Residuals;

    fn empty_statistic(&self) -> Self::Statistic {
        Residuals { scatter: Scatter::new(self.width()), sums: [0.0; 2], lines: self.lines.clone() }
    }

    fn accumulate(
        &self,
        Residuals { scatter, sums, .. }: &mut Residuals,
        rows: Rows,
        weights: &[f64],
    ) {
        let mut columns = self.residuals(rows, self.predictors());
        let (residuals, predictors) = columns.split_at_mut(rows.len() * self.responses());
        let residuals = Rows::from_columns(residuals, self.responses());
        let mut counted = Scratch::filled(rows.len(), 0.0);
        for response in 0..self.responses() {
            simd::pass!(&mut counted, [residuals.column(response), weights] => |counted, [x, w]| x.simd_eq(x).select(w, counted));
        }
        for (index, out) in predictors.chunks_exact_mut(rows.len().max(1)).enumerate() {
            simd::pass!(out, [rows.column(self.responses() + index), &counted] => |_, [x, w]| simd::zero_unless(w.simd_gt(0.0), x));
        }
        let scaled = self.noise.scale_weights(sums, residuals, &counted);
        let is_gap = |(x, weight): (&f64, &f64)| x.is_nan() & (*weight > 0.0);
        let has_gaps = (0..self.responses())
            .map(|j| residuals.column(j))
            .any(|own| any_missing(own) && own.iter().zip(&*counted).any(is_gap));
        let all = Rows::from_columns(&columns, self.width());
        match has_gaps.then(|| self.gap_filler()) {
            Some(Ok(normal)) => add_rows(&normal, scatter, all, [&scaled, &counted]),
            _ => scatter.add_near(&vec![0.0; self.width()], all, &scaled),
        }
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.scatter.weight())
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let fit = |(index, (state, Residuals { scatter, sums, .. })): (
            usize,
            (&Self, &Self::Statistic),
        )| {
            let held = constraints
                .held
                .iter()
                .filter(|(_, of)| *of == index)
                .map(|(name, _)| (name.clone(), 0));
            let fit = state.fit_lines(
                scatter,
                &Constraints { held: held.collect(), ..Constraints::default() },
            );
            let (lines, left) =
                fit.unwrap_or_else(|_| (state.lines.clone(), Scatter::new(state.responses())));
            (lines, N::statistic(left, *sums))
        };
        let (lines, left): (Vec<_>, Vec<_>) =
            states.iter().zip(statistics).enumerate().map(fit).unzip();
        let mut of_noise = constraints.clone();
        of_noise.held.extend((0..states.len()).map(|state| (N::LOCATION.to_owned(), state)));
        let noises = Vec::from_iter(states.iter().map(|state| state.noise.clone()));
        let noises = N::maximize_states(&noises, &left, &of_noise)?;
        Ok(lines.into_iter().zip(noises).map(|(lines, noise)| Self { lines, noise }).collect())
    }

    fn gradient(&self, Residuals { scatter, sums, .. }: &Residuals) -> Option<Vec<f64>> {
        let responses = self.responses();
        let mean = scatter.mean().rows(0, responses).into_owned();
        let products = scatter.scatter_about(&DVector::zeros(self.width()));
        let mut by_lines =
            products.view((0, responses - 1), (responses, 1 + self.predictors())).into_owned();
        by_lines.set_column(0, &(&mean * scatter.weight()));
        let by_lines = self.noise.matrix().cholesky()?.solve(&by_lines);
        let mut gradient =
            Line::interleave(by_lines.row_iter().map(|row| row.iter().copied().collect()));
        let residuals = Scatter::of(
            scatter.weight(),
            &mean,
            &scatter.scatter().resize(responses, responses, 0.0),
        );
        let mut by_noise = self.noise.gradient(&N::statistic(residuals, *sums))?;
        let location = usize::from(N::HAS_TAILS);
        by_noise.drain(location..location + responses);
        gradient.extend(by_noise);
        Some(gradient)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let matrix = self.noise.matrix();
        let mut parameters =
            Line::parameters_of(&self.lines, |response| matrix[(response, response)].sqrt());
        parameters
            .extend(self.noise.parameters().into_iter().filter(|each| each.name != N::LOCATION));
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let responses = self.responses();
        let first = responses * (1 + self.predictors()) + usize::from(N::HAS_TAILS);
        require_len(values, first + responses * responses)?;
        let matrix = DMatrix::from_row_slice(responses, responses, &values[first..]);
        Self::with_noise(Line::all_with_values(&self.lines, values)?, matrix, values[first - 1])
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        let (responses, predictors) = row.split_at_mut(self.responses());
        self.noise.draw_row(rng, responses);
        responses.iter_mut().zip(&self.lines).for_each(|(y, line)| *y += line.at(predictors));
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self.at(row)?.marginal(response, &[])
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.noise.spread(constraints)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct NormalFields {
    intercept: Vec<f64>,
    coefficients: Vec<Vec<f64>>,
    covariance: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct TFields {
    intercept: Vec<f64>,
    coefficients: Vec<Vec<f64>>,
    df: f64,
    scale: Vec<Vec<f64>>,
}

impl<N: Noise> Serialize for MultivariateRegression<N> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (intercept, coefficients) =
            self.lines.iter().map(|line| (line.intercept, line.coefficients.clone())).unzip();
        let matrix = to_rows(&self.noise.matrix());
        match N::HAS_TAILS {
            true => TFields { intercept, coefficients, df: self.noise.df(), scale: matrix }
                .serialize(to),
            false => NormalFields { intercept, coefficients, covariance: matrix }.serialize(to),
        }
    }
}

impl<'de, N: Noise> Deserialize<'de> for MultivariateRegression<N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let TFields { intercept, coefficients, df, scale } = if N::HAS_TAILS {
            TFields::deserialize(from)?
        } else {
            let NormalFields { intercept, coefficients, covariance } =
                NormalFields::deserialize(from)?;
            TFields { intercept, coefficients, df: f64::INFINITY, scale: covariance }
        };
        let read = || -> Result<Self, Error> {
            Self::with_noise(Line::several(&intercept, coefficients)?, from_rows(&scale)?, df)
        };
        read().map_err(de::Error::custom)
    }
}
