//! Linear regression as a family.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::line::{Line, System, fit_lines};
use crate::distribution::Normal;
use crate::family::constraints::in_floors;
use crate::family::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, fits_from, require_len,
};
use crate::family::kernels::counts::usable_responses;
use crate::family::kernels::parabola::Parabola;
use crate::family::kernels::{derived, or_impossible, splat, with_columns, write_observed};
use crate::family::{Constraints, Family, LogDensity, Parameter, Triangle};
use crate::simd::prelude::*;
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
#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    line: Line,
    sd: f64,
}

impl Serialize for Regression {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("Regression", 3)?;
        fields.serialize_field("intercept", &self.line.intercept)?;
        fields.serialize_field("coefficients", &self.line.coefficients)?;
        fields.serialize_field("sd", &self.sd)?;
        fields.end()
    }
}

deserialize_through_new!(Regression { intercept: f64, coefficients: Vec<f64>, sd: f64 });

impl Regression {
    /// The member with one coefficient per predictor, and residuals of standard deviation `sd`.
    ///
    /// # Errors
    /// Unless all are finite and `sd` is positive.
    pub fn new(intercept: f64, coefficients: impl Into<Vec<f64>>, sd: f64) -> Result<Self> {
        Ok(Self {
            line: Line::new(intercept, coefficients.into())?,
            sd: require::positive("sd", sd)?,
        })
    }

    /// A placeholder: a standard normal response, whatever the `predictors` are.
    pub fn standard(predictors: usize) -> Self {
        Self { line: Line::flat(predictors), sd: 1.0 }
    }

    /// The mean response where every predictor is 0.
    pub fn intercept(&self) -> f64 {
        self.line.intercept
    }

    /// One slope per predictor.
    pub fn coefficients(&self) -> &[f64] {
        &self.line.coefficients
    }

    /// The residuals' standard deviation.
    pub fn sd(&self) -> f64 {
        self.sd
    }

    /// The mean response at these `predictors`.
    pub fn predict(&self, predictors: &[f64]) -> f64 {
        self.line.at(predictors)
    }

    fn fit_states(
        states: &[Self],
        statistics: &[Triangle],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        let (lines, mut sds): (Vec<_>, Vec<_>) =
            states.iter().map(|state| (state.line.clone(), state.sd)).unzip();
        let systems: Vec<_> = statistics.iter().map(System::from).collect();
        let lines = fit_lines(&lines, &systems, &sds, constraints);
        fit_sds(&mut sds, &lines, &systems, constraints);
        lines
            .into_iter()
            .zip(sds)
            .map(|(line, sd)| Ok(Self { line: line.checked()?, sd: require::positive("sd", sd)? }))
            .collect()
    }
}

/// Fits the `sds` of the residuals about `lines`.
pub(super) fn fit_sds(
    sds: &mut [f64],
    lines: &[Line],
    systems: &[System],
    constraints: &Constraints,
) {
    for group in constraints.groups("sd", sds.len()) {
        let weight: f64 = systems[group.clone()].iter().map(|system| system.weight).sum();
        if weight > 0.0 {
            let squares: f64 =
                group.clone().map(|state| systems[state].squares(&lines[state])).sum();
            sds[group].fill((squares / weight).sqrt().clamp(constraints.floor(0), f64::INFINITY));
        }
    }
}

impl LogDensity for Regression {
    densities_of_one_state!();

    fn width(&self) -> usize {
        1 + self.line.coefficients.len()
    }

    fn responses(&self) -> usize {
        1
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let responses = usable_responses(rows);
        for (state, out) in with_columns(states, rows, out) {
            let Parabola { slope, peak, .. } = Parabola::new(0.0, state.sd);
            write_observed!(out, [&responses, &state.line.heights(rows)] => |[y, height]| {
                let z = (y - height) * slope;
                or_impossible((-z).mul_add(z, peak))
            });
        }
    }
}

impl Family for Regression {
    type Statistic = Triangle;

    fits_from!(Self::fit_states, shareable: ["sd", "intercept", "coefficients"]);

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
        let (system, variance) = (System::from(triangle), self.sd.powi(2));
        let by_sd = (system.squares(&self.line) / variance - system.weight) / self.sd;
        Some(
            system
                .gradient(&self.line)
                .into_iter()
                .map(|slope| slope / variance)
                .chain([by_sd])
                .collect(),
        )
    }

    fn parameters(&self) -> Vec<Parameter> {
        [self.line.parameters(self.sd), vec![Parameter::positive("sd", self.sd)]].concat()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let last = self.width();
        require_len(values, last + 1)?;
        Ok(Self {
            line: self.line.with_values(&values[..last])?,
            sd: require::positive("sd", values[last])?,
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
