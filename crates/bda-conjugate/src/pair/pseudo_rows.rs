//! A prior over several columns, held as the rows that it is worth.

use bda_core::family::semidefinite_factor;
use bda_core::require;
use bda_core::special::weighted_mean;
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::{Error, Result};

/// The count, mean and scatter of imagined and real rows together. The scatter is kept as an upper
/// triangular R with RᵀR = scatter, which holds twice the digits and takes in a row in O(d²).
#[derive(Debug, Clone, PartialEq)]
pub(super) struct PseudoRows {
    pub count: f64,
    pub mean: DVector<f64>,
    pub factor: DMatrix<f64>,
}

impl PseudoRows {
    pub(super) fn none(width: usize) -> Self {
        Self { count: 0.0, mean: DVector::zeros(width), factor: DMatrix::zeros(width, width) }
    }

    /// Rows with this `scatter`, which messages call `name`.
    pub(super) fn from_scatter(
        count: f64,
        mean: DVector<f64>,
        scatter: &DMatrix<f64>,
        name: &str,
    ) -> Result<Self> {
        let width = mean.len();
        if width == 0 || scatter.shape() != (width, width) {
            let (rows, columns) = scatter.shape();
            let fault = format!("the {name} is {rows} × {columns} and the mean has {width} values");
            return Err(Error::Invalid(format!("{fault}, but they must have one size, above 0")));
        }
        mean.iter().try_for_each(|&value| require::finite("mean", value).map(drop))?;
        let count = require::non_negative("count", count)?;
        let rows = Self { count, mean, factor: semidefinite_factor(scatter) };
        let (roots, again) = (scatter.diagonal().map(f64::sqrt), rows.scatter());
        let agrees = |(i, j)| (again[(i, j)] - scatter[(i, j)]).abs() <= 1e-7 * roots[i] * roots[j];
        if (0..width).all(|i| (0..width).all(|j| agrees((i, j)))) {
            return Ok(rows);
        }
        Err(Error::Invalid(format!(
            "the {name} must be finite, symmetric and positive semidefinite"
        )))
    }

    /// Rows as a file has them, which must be checked.
    pub(super) fn stored(
        count: f64,
        mean: DVector<f64>,
        factor: DMatrix<f64>,
    ) -> Result<Self, &'static str> {
        let is_square = !mean.is_empty() && factor.shape() == (mean.len(), mean.len());
        if !(is_square && factor == factor.upper_triangle() && factor.diagonal().min() >= 0.0) {
            return Err(
                "factor must be upper triangular, with a row per mean and nothing negative on its diagonal",
            );
        }
        let rows = Self { count, mean, factor };
        if rows.is_finite() && count >= 0.0 {
            Ok(rows)
        } else {
            Err("every number must be finite, and count 0 or more")
        }
    }

    pub(super) fn scatter(&self) -> DMatrix<f64> {
        self.factor.tr_mul(&self.factor)
    }

    pub(super) fn width(&self) -> usize {
        self.mean.len()
    }

    pub(super) fn is_finite(&self) -> bool {
        self.count.is_finite() && self.mean.iter().chain(&self.factor).all(|x| x.is_finite())
    }

    /// These rows and `other` together.
    pub(super) fn and(&self, other: &Self) -> Self {
        let mut whole = self.clone();
        if other.count > 0.0 {
            let mut scratch = vec![0.0; self.width()];
            for row in other.factor.row_iter() {
                scratch.iter_mut().zip(&row).for_each(|(to, from)| *to = *from);
                whole.rotate_in(&mut scratch, 0);
            }
            whole.add(other.count, other.mean.as_slice(), &mut scratch, 0);
        }
        whole
    }

    /// Takes in `weight` at `point`. Returns the factor by which det R grows over the first `columns`.
    #[inline]
    pub(super) fn add(
        &mut self,
        weight: f64,
        point: &[f64],
        scratch: &mut [f64],
        columns: usize,
    ) -> f64 {
        let share = weight / (self.count + weight);
        let root = (self.count * share).sqrt();
        for ((mean, value), gap) in
            self.mean.as_mut_slice().iter_mut().zip(point).zip(&mut *scratch)
        {
            *gap = root * (value - *mean);
            *mean = weighted_mean((*mean, self.count), (*value, weight));
        }
        self.count += weight;
        self.rotate_in(scratch, columns)
    }

    /// Adds `row`'s outer product to the scatter, by Givens rotations. Returns as [`add`](Self::add) does.
    #[inline]
    fn rotate_in(&mut self, row: &mut [f64], columns: usize) -> f64 {
        let mut shrinkage = 1.0;
        let (width, factor) = (row.len(), self.factor.as_mut_slice());
        for pivot in 0..width {
            let (old, value) = (factor[pivot * (width + 1)], row[pivot]);
            if value == 0.0 {
                continue;
            }
            let squares = old * old + value * value;
            let new = if squares.is_normal() { squares.sqrt() } else { old.hypot(value) };
            let (cos, sin) = (old / new, value / new);
            factor[pivot * (width + 1)] = new;
            shrinkage *= if pivot < columns { cos } else { 1.0 };
            for column in pivot + 1..width {
                let entry = &mut factor[column * width + pivot];
                (*entry, row[column]) =
                    (cos * *entry + sin * row[column], cos * row[column] - sin * *entry);
            }
        }
        shrinkage.recip()
    }

    /// ln det R over the first `columns`.
    #[inline]
    pub(super) fn ln_determinant(&self, columns: usize) -> f64 {
        let diagonal = || (0..columns).map(|index| self.factor[(index, index)]);
        let product: f64 = diagonal().product();
        if (1e-150..1e150).contains(&product) {
            product.ln()
        } else {
            diagonal().map(f64::ln).sum()
        }
    }

    /// Whether the constant and the columns before `column` explain it, to within `tolerance` of its
    /// spread or to within the rounding of its values.
    pub(super) fn explains(&self, column: usize, tolerance: f64) -> bool {
        let spread = self.factor.column(column).amax();
        let rounding = f64::EPSILON * self.mean[column].abs() * self.count.sqrt();
        self.factor[(column, column)] <= tolerance * spread + rounding
    }
}

pub(super) fn standard_normals(rng: &mut dyn Rng, rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}
