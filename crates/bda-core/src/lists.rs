//! Serde for nalgebra's types as plain lists, for use as `#[serde(with = "bda_core::lists::matrix")]`.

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

    use crate::Error;

    /// The rows of a matrix.
    pub fn to_rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
        matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
    }

    /// The matrix with these rows.
    ///
    /// # Errors
    /// If their lengths differ.
    pub fn from_rows(rows: &[Vec<f64>]) -> crate::Result<DMatrix<f64>> {
        let width = rows.first().map_or(0, Vec::len);
        if let Some(other) = rows.iter().map(Vec::len).find(|len| *len != width) {
            let cause = format!("a matrix has rows of different lengths, {width} and {other}");
            return Err(Error::Invalid(cause));
        }
        Ok(DMatrix::from_fn(rows.len(), width, |row, column| rows[row][column]))
    }

    /// Writes the rows.
    pub fn serialize<S: Serializer>(matrix: &DMatrix<f64>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(to_rows(matrix))
    }

    /// Reads the rows, and refuses them if their lengths differ.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DMatrix<f64>, D::Error> {
        from_rows(&Vec::deserialize(from)?).map_err(de::Error::custom)
    }
}
