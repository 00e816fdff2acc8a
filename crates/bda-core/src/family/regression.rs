//! Linear regression as a family.

use nalgebra::DVector;
use serde::Serialize;

use super::constraints::in_floors;
use super::delegate::{boxed, densities_of_one_state, draws_from_marginal, fits_from, require_len};
use super::kernels::counts::given;
use super::kernels::parabola::Parabola;
use super::kernels::{
    add_observed, any_missing, derived, or_impossible, splat, with_columns, write_observed,
};
use super::least_squares;
use super::{Constraints, Domain, Family, LogDensity, Parameter, Triangle};
use crate::distribution::Normal;
use crate::simd::{Scratch, prelude::*};
use crate::{Result, Rows, Univariate, require};

/// A normal response whose mean is `intercept` + `coefficients` · predictors. A row is the response
/// and then the predictors, and is missing if any of them is.
///
/// Its statistic has the predictors first and the response last. A predictor that is constant, or a
/// combination of earlier ones, keeps the coefficient that it had.
///
/// ```
/// use bda_core::{Rows, family::{self, Regression}};
///
/// let rows = Rows::from_columns(&[1.0, 3.1, 4.9, 7.0, 0.0, 1.0, 2.0, 3.0], 2);
/// let line = family::fit(&Regression::standard(1), rows)?;
/// assert!((line.coefficients()[0] - 1.98).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Serialize)]
pub struct Regression {
    intercept: f64,
    coefficients: Vec<f64>,
    sd: f64,
    /// The predictors' root mean squares in the last fit, which give the coefficients their units.
    #[serde(skip)]
    magnitudes: Vec<f64>,
}

deserialize_through_new!(Regression { intercept: f64, coefficients: Vec<f64>, sd: f64 });

impl PartialEq for Regression {
    fn eq(&self, other: &Self) -> bool {
        (self.intercept, &self.coefficients, self.sd)
            == (other.intercept, &other.coefficients, other.sd)
    }
}

impl Regression {
    /// The member with one coefficient per predictor, and residuals of standard deviation `sd`.
    ///
    /// # Errors
    /// Unless all are finite and `sd` is positive.
    pub fn new(intercept: f64, coefficients: impl Into<Vec<f64>>, sd: f64) -> Result<Self> {
        let coefficients = coefficients.into();
        require::finite("intercept", intercept)?;
        coefficients
            .iter()
            .try_for_each(|&value| require::finite("a coefficient", value).map(drop))?;
        require::positive("sd", sd)?;
        Ok(Self { intercept, coefficients, sd, magnitudes: Vec::new() })
    }

    /// A placeholder: a standard normal response, whatever the `predictors` are.
    pub fn standard(predictors: usize) -> Self {
        Self {
            intercept: 0.0,
            coefficients: vec![0.0; predictors],
            sd: 1.0,
            magnitudes: Vec::new(),
        }
    }

    /// The mean response where every predictor is 0.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// One slope per predictor.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The residuals' standard deviation.
    pub fn sd(&self) -> f64 {
        self.sd
    }

    /// The mean response at these `predictors`.
    pub fn predict(&self, predictors: &[f64]) -> f64 {
        self.intercept + self.coefficients.iter().zip(predictors).map(|(b, x)| b * x).sum::<f64>()
    }

    /// Fits whichever of the intercept and the coefficients are free, and gives the sum of squares.
    fn fit_line(
        &mut self,
        statistic: &Triangle,
        free_intercept: bool,
        free_coefficients: bool,
    ) -> f64 {
        let (predictors, root) = (self.coefficients.len(), statistic.weight().sqrt());
        let mean = statistic.mean();
        // A free intercept absorbs the means. A held one leaves them as one more equation.
        let mut system = statistic.factor().insert_row(predictors + 1, 0.0);
        let magnitude = |j| (system.column(j).norm() / root).hypot(mean[j]);
        self.magnitudes = (0..predictors).map(magnitude).collect();
        if !free_intercept {
            system.set_row(predictors + 1, &(mean.transpose() * root));
            system[(predictors + 1, predictors)] -= self.intercept * root;
        }
        let (design, response) =
            (system.columns(0, predictors).into_owned(), system.column(predictors));
        if free_coefficients {
            let rounding = mean.abs() * (4.0 * f64::EPSILON * root);
            least_squares::improve(
                &mut self.coefficients,
                &design,
                response.into_owned(),
                rounding.as_slice(),
            );
        }
        let squares =
            (response - design * DVector::from_column_slice(&self.coefficients)).norm_squared();
        if free_intercept {
            self.intercept = 0.0;
            self.intercept = mean[predictors] - self.predict(mean.as_slice());
        }
        squares
    }

    fn fit_states(
        states: &[Self],
        statistics: &[Triangle],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        let (mut fits, mut squares) = (states.to_vec(), vec![0.0; states.len()]);
        for (state, statistic) in
            statistics.iter().enumerate().filter(|(_, each)| each.weight() > 0.0)
        {
            let free = |name| !constraints.holds(name, state);
            squares[state] =
                fits[state].fit_line(statistic, free("intercept"), free("coefficients"));
        }
        for group in constraints.groups("sd", states.len()) {
            let weight: f64 = statistics[group.clone()].iter().map(Triangle::weight).sum();
            let sd = (squares[group.clone()].iter().sum::<f64>() / weight).sqrt();
            for fit in fits[group].iter_mut().filter(|_| weight > 0.0) {
                fit.sd = sd.clamp(constraints.floor(0), f64::INFINITY);
            }
        }
        let checked = |fit: Self| {
            Ok(Self {
                magnitudes: fit.magnitudes,
                ..Self::new(fit.intercept, fit.coefficients, fit.sd)?
            })
        };
        fits.into_iter().map(checked).collect()
    }
}

/// The responses, missing wherever a predictor is.
fn usable_responses(rows: Rows) -> Scratch {
    let holed = (1..rows.width()).map(|j| rows.column(j)).filter(|column| any_missing(column));
    holed.fold(Scratch::copy_of(rows.column(0)), |responses, column| given(&responses, column))
}

impl LogDensity for Regression {
    densities_of_one_state!();

    fn width(&self) -> usize {
        1 + self.coefficients.len()
    }

    fn responses(&self) -> usize {
        1
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let responses = usable_responses(rows);
        for (state, out) in with_columns(states, rows, out) {
            let Parabola { mean, slope, peak } = Parabola::new(state.intercept, state.sd);
            let mut residuals = derived!([&responses] => |[y]| y - mean);
            for (j, &coefficient) in state.coefficients.iter().enumerate() {
                add_observed!(&mut residuals, [rows.column(j + 1)] => |[x]| x * -coefficient);
            }
            write_observed!(out, [&responses, &residuals] => |[_, residual]| {
                let z = residual * slope;
                or_impossible((-z).mul_add(z, peak))
            });
        }
    }
}

impl Family for Regression {
    type Statistic = Triangle;

    fits_from!(Self::fit_states, shareable: ["sd"]);

    fn empty_statistic(&self) -> Triangle {
        Triangle::new(self.width())
    }

    fn accumulate_states(_: &[Self], statistics: &mut [Triangle], rows: Rows, weights: Rows) {
        let responses = usable_responses(rows);
        let columns: Vec<_> = (1..rows.width()).chain([0]).map(|j| rows.column(j)).collect();
        for (state, triangle) in statistics.iter_mut().enumerate() {
            let weights = derived!([&responses, weights.column(state)] => |[y, w]| {
                y.simd_eq(y).select(w, splat(w, 0.0))
            });
            triangle.add(&columns, &weights);
        }
    }

    fn gradient(&self, triangle: &Triangle) -> Option<Vec<f64>> {
        let (count, weight, variance) =
            (self.coefficients.len(), triangle.weight(), self.sd.powi(2));
        let (mean, factor) = (triangle.mean(), triangle.factor());
        let offset = mean[count] - self.predict(&mean.as_slice()[..count]);
        let line = self.coefficients.iter().map(|slope| -slope).chain([1.0]);
        let residuals = &factor * nalgebra::DVector::from_iterator(count + 1, line);
        let by_slopes = (factor.tr_mul(&residuals) + mean * (weight * offset)) / variance;
        let by_sd =
            ((residuals.norm_squared() + weight * offset * offset) / variance - weight) / self.sd;
        Some([&[weight * offset / variance], &by_slopes.as_slice()[..count], &[by_sd]].concat())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let unit = |j| {
            self.sd / self.magnitudes.get(j).copied().filter(|x: &f64| x.is_normal()).unwrap_or(1.0)
        };
        let units = (0..self.coefficients.len()).map(unit).collect();
        vec![
            Parameter::real("intercept", self.intercept, self.sd),
            Parameter::new("coefficients", self.coefficients(), Domain::Real { units }),
            Parameter::positive("sd", self.sd),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let last = self.width();
        require_len(values, last + 1)?;
        Ok(Self {
            magnitudes: self.magnitudes.clone(),
            ..Self::new(values[0], &values[1..last], values[last])?
        })
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Normal::new(self.predict(row.get(1..self.width())?), self.sd))
            .filter(|_| response == 0)
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        Some(in_floors(self.sd, constraints.floor(0)))
    }
}
