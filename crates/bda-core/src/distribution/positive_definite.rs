//! The matrices that set the shape of multivariate distributions.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use serde::{Serialize, Serializer};

use crate::{Error, Result, lists, require};

/// How far two mirrored entries may differ, as a correlation.
const SYMMETRY_TOLERANCE: f64 = 1e-8;

/// A symmetric positive-definite matrix, exactly as given, with its Cholesky factor.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct PositiveDefinite {
    pub(super) matrix: DMatrix<f64>,
    /// Lower triangular.
    pub(super) factor: DMatrix<f64>,
    pub(super) ln_determinant: f64,
}

impl PositiveDefinite {
    pub(super) fn new(name: &'static str, matrix: DMatrix<f64>) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        if rows != columns || rows == 0 {
            return Err(Error::Shape(format!(
                "the {name} is {rows} × {columns}, but must be square and not empty"
            )));
        }
        matrix.iter().try_for_each(|entry| require::finite(name, *entry).map(drop))?;
        for (row, column) in (0..rows).flat_map(|row| (0..row).map(move |column| (row, column))) {
            let (below, above) = (matrix[(row, column)], matrix[(column, row)]);
            let scale = matrix[(row, row)].sqrt() * matrix[(column, column)].sqrt();
            if (below - above).abs() > SYMMETRY_TOLERANCE * scale {
                return Err(Error::Invalid(format!(
                    "the {name} is not symmetric: {above} faces {below}"
                )));
            }
        }
        let factor = Cholesky::<f64, Dyn>::new(matrix.clone()).map(Cholesky::unpack);
        let factor = factor.ok_or(Error::NotPositiveDefinite { name })?;
        let ln_determinant = 2.0 * factor.diagonal().iter().map(|root| root.ln()).sum::<f64>();
        Ok(Self { matrix, factor, ln_determinant })
    }

    /// A matrix that goes with the vector `centre`.
    pub(super) fn around(
        centre: (&'static str, &DVector<f64>),
        name: &'static str,
        matrix: DMatrix<f64>,
    ) -> Result<Self> {
        let (centre_name, centre) = centre;
        centre.iter().try_for_each(|entry| require::finite(centre_name, *entry).map(drop))?;
        if centre.len() != matrix.nrows() {
            let (len, rows) = (centre.len(), matrix.nrows());
            let cause =
                format!("the {centre_name} has {len} values, but the {name} has {rows} rows");
            return Err(Error::Shape(cause));
        }
        Self::new(name, matrix)
    }

    /// The squared Mahalanobis distance, or NaN if `x` holds NaN or has the wrong length.
    pub(super) fn squared_distance(&self, x: &[f64], centre: &DVector<f64>) -> f64 {
        if x.len() != centre.len() || x.iter().any(|value| value.is_nan()) {
            return f64::NAN;
        }
        let mut offset = DVector::from_column_slice(x) - centre;
        self.factor.solve_lower_triangular_unchecked_mut(&mut offset);
        // What overflows on the way is infinitely far, even if it comes out as ∞ − ∞.
        offset.norm_squared().min(f64::INFINITY)
    }
}

impl Serialize for PositiveDefinite {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        lists::matrix::serialize(&self.matrix, to)
    }
}
