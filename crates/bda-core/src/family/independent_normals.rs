//! The multivariate normal family with a diagonal or a spherical covariance matrix.

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::constraints::in_floors;
use super::delegate::{boxed, densities_of_one_state, fits_from, require_len};
use super::kernels::parabola::{Parabola, write_independent};
use super::{Constraints, Domain, Family, LogDensity, Moments, Parameter};
use crate::distribution::Normal;
use crate::{Error, Result, Rows, Univariate, lists, require};

/// Independent normal columns, each with its own variance.
pub type DiagonalNormal = IndependentNormals<false>;

/// Independent normal columns with one variance.
pub type SphericalNormal = IndependentNormals<true>;

/// [`DiagonalNormal`] or [`SphericalNormal`]. Both are serialised as a multivariate normal is, with
/// a `mean` and a whole `covariance` matrix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct IndependentNormals<const SPHERICAL: bool> {
    mean: Vec<f64>,
    variances: Vec<f64>,
    parabolas: Vec<Parabola>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object of named parameters")]
struct Fields {
    mean: Vec<f64>,
    #[serde(with = "lists::matrix")]
    covariance: DMatrix<f64>,
}

impl<const SPHERICAL: bool> TryFrom<Fields> for IndependentNormals<SPHERICAL> {
    type Error = Error;

    fn try_from(Fields { mean, covariance }: Fields) -> Result<Self> {
        let off_diagonal =
            |(index, entry): (usize, &f64)| index % (covariance.nrows() + 1) > 0 && *entry != 0.0;
        if !covariance.is_square() || covariance.iter().enumerate().any(off_diagonal) {
            return Err(Error::Invalid(
                "the covariance must be square, and 0 off its diagonal".into(),
            ));
        }
        Self::new(mean, covariance.diagonal().as_slice())
    }
}

impl<const SPHERICAL: bool> From<IndependentNormals<SPHERICAL>> for Fields {
    fn from(normals: IndependentNormals<SPHERICAL>) -> Self {
        Self { covariance: normals.covariance(), mean: normals.mean }
    }
}

impl<const SPHERICAL: bool> IndependentNormals<SPHERICAL> {
    /// The member with a mean and a variance for each column.
    ///
    /// # Errors
    /// Unless all are finite, and the variances are positive and, if spherical, equal.
    pub fn new(mean: impl Into<Vec<f64>>, variances: impl Into<Vec<f64>>) -> Result<Self> {
        let (mean, variances) = (mean.into(), variances.into());
        if mean.is_empty() || mean.len() != variances.len() {
            let (means, variances) = (mean.len(), variances.len());
            return Err(Error::Shape(format!(
                "{means} means and {variances} variances make no columns"
            )));
        }
        let parabola = |(&mean, &variance): (&f64, &f64)| {
            let sd = require::positive("a variance", variance)?.sqrt();
            require::that(
                !SPHERICAL || variance == variances[0],
                "a variance",
                variance,
                "equal to the others",
            )?;
            Ok(Parabola::new(require::finite("mean", mean)?, sd))
        };
        let parabolas = mean.iter().zip(&variances).map(parabola).collect::<Result<_>>()?;
        Ok(Self { mean, variances, parabolas })
    }

    /// A placeholder: standard normals.
    ///
    /// # Errors
    /// If `dimension` is 0.
    pub fn standard(dimension: usize) -> Result<Self> {
        Self::new(vec![0.0; dimension], vec![1.0; dimension])
    }

    /// Each column's mean.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// Each column's variance.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// The whole covariance matrix.
    pub fn covariance(&self) -> DMatrix<f64> {
        DMatrix::from_diagonal(&DVector::from_column_slice(&self.variances))
    }

    fn fit(
        states: &[Self],
        statistics: &[Vec<Moments>],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        let mean = |state: usize, column: usize| match statistics[state][column] {
            moments if moments.weight > 0.0 && !constraints.holds("mean", state) => moments.mean,
            _ => states[state].mean[column],
        };
        let mut variances: Vec<_> = states.iter().map(|state| state.variances.clone()).collect();
        let width = states.first().map_or(0, Self::width);
        let tied = if SPHERICAL { width.max(1) } else { 1 };
        for group in constraints.groups("covariance", states.len()) {
            for columns in (0..width).step_by(tied).map(|first| first..first + tied) {
                let cells = || group.clone().flat_map(|k| columns.clone().map(move |j| (k, j)));
                let weight: f64 = cells().map(|(k, j)| statistics[k][j].weight).sum();
                let squares: f64 =
                    cells().map(|(k, j)| statistics[k][j].squares_about(mean(k, j))).sum();
                let floor =
                    columns.clone().map(|column| constraints.floor(column)).fold(0.0, f64::max);
                for (k, j) in cells().filter(|_| weight > 0.0) {
                    variances[k][j] = (squares / weight).clamp(floor * floor, f64::INFINITY);
                }
            }
        }
        let means = |state| (0..width).map(|column| mean(state, column)).collect::<Vec<_>>();
        variances
            .into_iter()
            .enumerate()
            .map(|(state, variances)| Self::new(means(state), variances))
            .collect()
    }
}

impl<const SPHERICAL: bool> LogDensity for IndependentNormals<SPHERICAL> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.mean.len()
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let parabolas: Vec<_> = states.iter().map(|state| &state.parabolas[..]).collect();
        write_independent(&parabolas, rows, out);
    }
}

impl<const SPHERICAL: bool> Family for IndependentNormals<SPHERICAL> {
    /// The moments of each column.
    type Statistic = Vec<Moments>;

    fits_from!(Self::fit, shareable: ["covariance"]);

    fn empty_statistic(&self) -> Vec<Moments> {
        vec![Moments::default(); self.width()]
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Vec<Moments>],
        rows: Rows,
        weights: Rows,
    ) {
        let mut each: Vec<_> = statistics
            .iter_mut()
            .zip(states)
            .map(|(columns, state)| (&mut columns[..], state.mean()))
            .collect();
        Moments::add_columns_to_each(&mut each, rows, weights);
    }

    fn gradient(&self, columns: &Vec<Moments>) -> Option<Vec<f64>> {
        let width = self.width();
        let mut gradient = vec![0.0; width * (width + 1)];
        for (column, moments) in columns.iter().enumerate() {
            let sd = self.variances[column].sqrt();
            let [by_mean, by_sd] = moments.normal_gradient(self.mean[column], sd);
            (gradient[column], gradient[width + column * (width + 1)]) =
                (by_mean, 0.5 * by_sd / sd);
        }
        Some(gradient)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let units = self.variances.iter().map(|variance| variance.sqrt()).collect();
        let domain =
            if SPHERICAL { Domain::SphericalCovariance } else { Domain::DiagonalCovariance };
        vec![
            Parameter::new("mean", self.mean(), Domain::Real { units }),
            Parameter::new("covariance", self.covariance().as_slice(), domain),
        ]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let width = self.width();
        require_len(values, width * (width + 1))?;
        let (mean, covariance) = values.split_at(width);
        Fields {
            mean: mean.to_vec(),
            covariance: DMatrix::from_row_slice(width, width, covariance),
        }
        .try_into()
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        for ((x, mean), variance) in row.iter_mut().zip(&self.mean).zip(&self.variances) {
            *x = mean + variance.sqrt() * Normal::default().draw(rng);
        }
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Normal::new(*self.mean.get(response)?, self.variances[response].sqrt()))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        let spread = |(column, variance): (usize, &f64)| {
            in_floors(variance.sqrt(), constraints.floor(column))
        };
        self.variances.iter().enumerate().map(spread).reduce(f64::min)
    }
}
