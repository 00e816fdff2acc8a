//! A linear predictor, and its weighted least squares in several states that may share coefficients.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::least_squares;
use crate::family::kernels::add_observed;
use crate::family::{Constraints, Domain, Parameter, Triangle};
use crate::simd::Scratch;
use crate::{Error, Result, Rows, require};

/// `intercept` + `coefficients` · predictors.
#[derive(Debug, Clone)]
pub(super) struct Line {
    pub(super) intercept: f64,
    pub(super) coefficients: Vec<f64>,
    /// The predictors' root mean squares in the last fit, which give the coefficients their units.
    pub(super) magnitudes: Vec<f64>,
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        (self.intercept, &self.coefficients) == (other.intercept, &other.coefficients)
    }
}

impl Line {
    pub(super) fn new(intercept: f64, coefficients: Vec<f64>) -> Result<Self> {
        Self { intercept, coefficients, magnitudes: Vec::new() }.checked()
    }

    pub(super) fn flat(predictors: usize) -> Self {
        Self { intercept: 0.0, coefficients: vec![0.0; predictors], magnitudes: Vec::new() }
    }

    pub(super) fn checked(self) -> Result<Self> {
        require::finite("intercept", self.intercept)?;
        self.coefficients
            .iter()
            .try_for_each(|&value| require::finite("a coefficient", value).map(drop))?;
        Ok(self)
    }

    pub(super) fn at(&self, predictors: &[f64]) -> f64 {
        self.intercept + self.coefficients.iter().zip(predictors).map(|(b, x)| b * x).sum::<f64>()
    }

    /// Its height at `rows`, whose predictors follow the response. A missing predictor counts as 0.
    pub(super) fn heights(&self, rows: Rows) -> Scratch {
        let mut heights = Scratch::filled(rows.len(), self.intercept);
        for (j, &coefficient) in self.coefficients.iter().enumerate() {
            add_observed!(&mut heights, [rows.column(j + 1)] => |[x]| x * coefficient);
        }
        heights
    }

    /// A natural step for each of its values, where `unit` is a natural change of its height.
    pub(super) fn units(&self, unit: f64) -> Vec<f64> {
        let per = |j| {
            unit / self.magnitudes.get(j).copied().filter(|x: &f64| x.is_normal()).unwrap_or(1.0)
        };
        [unit].into_iter().chain((0..self.coefficients.len()).map(per)).collect()
    }

    pub(super) fn parameters(&self, unit: f64) -> Vec<Parameter> {
        Self::parameters_of(std::slice::from_ref(self), |_| unit)
    }

    /// The line with these `values`, the intercept first.
    pub(super) fn with_values(&self, values: &[f64]) -> Result<Self> {
        Self {
            intercept: values[0],
            coefficients: values[1..].to_vec(),
            magnitudes: self.magnitudes.clone(),
        }
        .checked()
    }

    pub(super) fn values(&self) -> Vec<f64> {
        [&[self.intercept], &self.coefficients[..]].concat()
    }

    /// This line plus `multiple` times an `other`.
    pub(super) fn plus(&self, other: &Self, multiple: f64) -> Result<Self> {
        let sums = self
            .values()
            .into_iter()
            .zip(other.values())
            .map(|(own, other)| own + multiple * other);
        self.with_values(&Vec::from_iter(sums))
    }

    /// A line for each intercept and row of coefficients.
    pub(super) fn several(intercepts: &[f64], coefficients: Vec<Vec<f64>>) -> Result<Vec<Self>> {
        let is_matrix = coefficients.iter().all(|row| row.len() == coefficients[0].len());
        if intercepts.is_empty() || intercepts.len() != coefficients.len() || !is_matrix {
            return Err(Error::Shape(
                "each intercept needs a row of coefficients, and all of one length".into(),
            ));
        }
        intercepts
            .iter()
            .zip(coefficients)
            .map(|(&intercept, row)| Self::new(intercept, row))
            .collect()
    }

    /// What goes with each value of several lines, in the order of their parameters: the intercepts, and then
    /// the coefficients line by line.
    pub(super) fn interleave(lines: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
        let lines = Vec::from_iter(lines);
        lines
            .iter()
            .map(|line| &line[0])
            .chain(lines.iter().flat_map(|line| &line[1..]))
            .copied()
            .collect()
    }

    /// The parameters of several `lines`, given a natural change in the height of each.
    pub(super) fn parameters_of(lines: &[Self], unit: impl Fn(usize) -> f64) -> Vec<Parameter> {
        let values = Self::interleave(lines.iter().map(Self::values));
        let units =
            Self::interleave(lines.iter().enumerate().map(|(index, line)| line.units(unit(index))));
        let part = |(name, places): (&str, Range<usize>)| {
            Parameter::new(
                name,
                &values[places.clone()],
                Domain::Real { units: units[places].to_vec() },
            )
        };
        [("intercept", 0..lines.len()), ("coefficients", lines.len()..values.len())]
            .map(part)
            .into()
    }

    /// The same `lines`, with the leading `values` for those parameters.
    pub(super) fn all_with_values(lines: &[Self], values: &[f64]) -> Result<Vec<Self>> {
        let rebuilt = |(index, line): (usize, &Self)| {
            let count = line.coefficients.len();
            line.with_values(
                &[&values[index..=index], &values[lines.len() + index * count..][..count]].concat(),
            )
        };
        lines.iter().enumerate().map(rebuilt).collect()
    }
}

/// Weighted rows of the predictors and then a response, as a [`Triangle`] holds them.
pub(super) struct System {
    pub(super) weight: f64,
    pub(super) mean: DVector<f64>,
    /// Its transpose times itself is the scatter about the mean.
    pub(super) factor: DMatrix<f64>,
}

impl From<&Triangle> for System {
    fn from(rows: &Triangle) -> Self {
        Self { weight: rows.weight(), mean: rows.mean(), factor: rows.factor() }
    }
}

impl System {
    /// The mean residual about `line`, and the others' projection on the factor.
    fn residuals(&self, line: &Line) -> (f64, DVector<f64>) {
        let count = line.coefficients.len();
        let signed = DVector::from_iterator(
            count + 1,
            line.coefficients.iter().map(|slope| -slope).chain([1.0]),
        );
        (self.mean[count] - line.at(self.mean.as_slice()), &self.factor * signed)
    }

    /// The weighted sum of squares about `line`.
    pub(super) fn squares(&self, line: &Line) -> f64 {
        let (offset, rest) = self.residuals(line);
        rest.norm_squared() + self.weight * offset * offset
    }

    /// The derivative of −½ of that, by the intercept and each coefficient.
    pub(super) fn gradient(&self, line: &Line) -> Vec<f64> {
        let (offset, rest) = self.residuals(line);
        let by_slopes = self.factor.tr_mul(&rest) + &self.mean * (self.weight * offset);
        [&[self.weight * offset], &by_slopes.as_slice()[..line.coefficients.len()]].concat()
    }
}

/// Whether term `term` of a line, which is 0 for the intercept, has one value in all states.
pub(super) fn is_shared(term: usize, constraints: &Constraints) -> bool {
    term.checked_sub(1)
        .map_or(constraints.shares("intercept"), |index| constraints.shares_coefficient(index))
}

/// The `lines` that minimise each state's sum of squares over its variance. `sds` matter only to
/// states that share a term. A term that the others determine keeps its value.
pub(super) fn fit_lines(
    lines: &[Line],
    systems: &[System],
    sds: &[f64],
    constraints: &Constraints,
) -> Vec<Line> {
    let mut lines = lines.to_vec();
    let terms = lines.first().map_or(0, |line| line.coefficients.len() + 1);
    let size = if (0..terms).any(|term| is_shared(term, constraints)) { lines.len() } else { 1 };
    for first in (0..lines.len()).step_by(size) {
        if systems[first..first + size].iter().any(|system| system.weight > 0.0) {
            fit_together(&mut lines, first..first + size, systems, sds, constraints);
        }
    }
    lines
}

/// Stacks the systems of some `states`, with a column for each term that is free.
fn fit_together(
    lines: &mut [Line],
    states: Range<usize>,
    systems: &[System],
    sds: &[f64],
    constraints: &Constraints,
) {
    let count = lines[0].coefficients.len();
    let narrowest = sds[states.clone()].iter().copied().fold(f64::INFINITY, f64::min);
    let name = |term: usize| if term == 0 { "intercept" } else { "coefficients" };
    // A free intercept of a state's own absorbs the means. Any other leaves them as one more equation.
    let absorbs =
        |state: usize| !is_shared(0, constraints) && !constraints.holds("intercept", state);
    let equations = |state: usize| {
        let System { weight, mean, factor } = &systems[state];
        let mut rows = factor.clone().insert_column(0, 0.0).insert_row(count + 1, 0.0);
        if !absorbs(state) {
            rows.set_row(count + 1, &(mean.clone().insert_row(0, 1.0).transpose() * weight.sqrt()));
        }
        rows * (narrowest / sds[state])
    };
    let blocks: Vec<DMatrix<f64>> = states.clone().map(equations).collect();
    let stacked = |term: usize, owners: &Range<usize>| {
        let entry = |row: usize, _| match (row / (count + 2), row % (count + 2)) {
            (block, row) if owners.contains(&(states.start + block)) => blocks[block][(row, term)],
            _ => 0.0,
        };
        DVector::from_fn(blocks.len() * (count + 2), entry)
    };
    let mut response = stacked(count + 1, &states);
    let (mut unknowns, mut columns, mut values, mut rounding) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for term in 0..=count {
        let size = if is_shared(term, constraints) { states.len() } else { 1 };
        for owners in states.clone().step_by(size).map(|first| first..first + size) {
            if owners.clone().any(|state| constraints.holds(name(term), state)) {
                owners.for_each(|state| {
                    response -= stacked(term, &(state..state + 1)) * lines[state].values()[term]
                });
                continue;
            }
            let error = |state: usize| match term.checked_sub(1) {
                Some(index) => {
                    systems[state].mean[index].abs() * systems[state].weight.sqrt() * narrowest
                        / sds[state]
                }
                None => 0.0,
            };
            rounding.push(4.0 * f64::EPSILON * owners.clone().map(error).sum::<f64>());
            columns.push(stacked(term, &owners));
            values.push(lines[owners.start].values()[term]);
            unknowns.push((term, owners));
        }
    }
    if !columns.is_empty() {
        least_squares::improve(&mut values, &DMatrix::from_columns(&columns), response, &rounding);
    }
    for ((term, owners), value) in unknowns.into_iter().zip(values) {
        for line in &mut lines[owners] {
            *term
                .checked_sub(1)
                .map_or(&mut line.intercept, |index| &mut line.coefficients[index]) = value;
        }
    }
    for state in states.filter(|state| systems[*state].weight > 0.0) {
        let (line, System { weight, mean, factor }) = (&mut lines[state], &systems[state]);
        line.magnitudes =
            (0..count).map(|j| (factor.column(j).norm() / weight.sqrt()).hypot(mean[j])).collect();
        if absorbs(state) {
            line.intercept = 0.0;
            line.intercept = mean[count] - line.at(mean.as_slice());
        }
    }
}
