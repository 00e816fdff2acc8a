//! Vectors and matrices as plain lists: in arguments, and for `#[serde(with = "lists::matrix")]`.

use nalgebra::{DMatrix, DVector};

use crate::{Error, Result};

/// What can be given where a vector is asked for: an array, a slice, a `Vec` or a `DVector`.
pub trait IntoVector {
    /// The vector.
    fn into_vector(self) -> DVector<f64>;
}

/// What can be given where a matrix is asked for: an array, slice or `Vec` of rows, or a `DMatrix`.
///
/// ```
/// use bda_core::IntoMatrix;
///
/// assert_eq!([[1.0, 2.0], [3.0, 4.0]].into_matrix()?[(0, 1)], 2.0);
/// assert!(vec![vec![1.0, 2.0], vec![3.0]].into_matrix().is_err());
/// # Ok::<(), bda_core::Error>(())
/// ```
pub trait IntoMatrix {
    /// The matrix.
    ///
    /// # Errors
    /// [`Error::Shape`] if the rows differ in length.
    fn into_matrix(self) -> Result<DMatrix<f64>>;
}

macro_rules! from_lists {
    ($([$($len:ident)?] $values:ty, $rows:ty;)+) => {$(
        impl<$(const $len: usize)?> IntoVector for $values {
            fn into_vector(self) -> DVector<f64> {
                DVector::from_column_slice(&self[..])
            }
        }

        impl<R: AsRef<[f64]> $(, const $len: usize)?> IntoMatrix for $rows {
            fn into_matrix(self) -> Result<DMatrix<f64>> {
                matrix::from_rows(&self[..])
            }
        }
    )+};
}

from_lists! {
    [N] [f64; N], [R; N];
    [N] &[f64; N], &[R; N];
    [] &[f64], &[R];
    [] Vec<f64>, Vec<R>;
    [] &Vec<f64>, &Vec<R>;
}

impl IntoVector for DVector<f64> {
    fn into_vector(self) -> Self {
        self
    }
}

impl IntoVector for &DVector<f64> {
    fn into_vector(self) -> DVector<f64> {
        self.clone()
    }
}

impl IntoMatrix for DMatrix<f64> {
    fn into_matrix(self) -> Result<Self> {
        Ok(self)
    }
}

impl IntoMatrix for &DMatrix<f64> {
    fn into_matrix(self) -> Result<DMatrix<f64>> {
        Ok(self.clone())
    }
}

/// A `DVector<f64>` as a list.
pub mod vector {
    use nalgebra::DVector;
    use serde::{Deserialize, Deserializer, Serializer};

    /// Writes the list.
    pub fn serialize<S: Serializer>(vector: &DVector<f64>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(vector.as_slice())
    }

    /// Reads the list.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DVector<f64>, D::Error> {
        Vec::deserialize(from).map(DVector::from_vec)
    }
}

/// A `DMatrix<f64>` as a list of rows.
pub mod matrix {
    use nalgebra::DMatrix;
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::Error;

    /// The rows of a matrix.
    pub fn to_rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
        matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
    }

    /// The matrix with these rows.
    ///
    /// # Errors
    /// If their lengths differ.
    pub fn from_rows(rows: &[impl AsRef<[f64]>]) -> crate::Result<DMatrix<f64>> {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        if let Some(other) = rows.iter().map(|row| row.as_ref().len()).find(|len| *len != width) {
            let cause = format!("a matrix has rows of different lengths, {width} and {other}");
            return Err(Error::Shape(cause));
        }
        Ok(DMatrix::from_fn(rows.len(), width, |row, column| rows[row].as_ref()[column]))
    }

    /// Writes the rows.
    pub fn serialize<S: Serializer>(matrix: &DMatrix<f64>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(to_rows(matrix))
    }

    /// Reads the rows, and refuses them if their lengths differ.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DMatrix<f64>, D::Error> {
        from_rows(&Vec::<Vec<f64>>::deserialize(from)?).map_err(de::Error::custom)
    }
}
