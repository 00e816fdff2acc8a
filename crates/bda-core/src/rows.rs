//! A borrowed block of observations.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView, DVector};

/// A block of observations, one per row, stored column by column. NaN is a missing value, and a
/// symbol is its index.
///
/// ```
/// use bda_core::{Rows, nalgebra::DMatrix};
///
/// let table = DMatrix::from_row_slice(3, 2, &[1.0, 10.0, 2.0, 20.0, 3.0, 30.0]);
/// let rows = Rows::from(&table);
/// assert_eq!(rows.slice(1..3).column(1), [20.0, 30.0]);
/// assert_eq!(Rows::from(&[4.0, 5.0]).width(), 1);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    values: &'a [f64],
    len: usize,
    width: usize,
    stride: usize,
}

impl<'a> Rows<'a> {
    /// Views `values` as `width` whole columns, one after another.
    ///
    /// # Panics
    /// If `values` does not divide into `width` columns.
    #[inline]
    pub fn from_columns(values: &'a [f64], width: usize) -> Self {
        let len = values.len().checked_div(width).unwrap_or(0);
        assert_eq!(len * width, values.len(), "the values must fill {width} columns");
        Self { values, len, width, stride: len }
    }

    /// Views `values` as a single row.
    #[inline]
    pub fn from_row(values: &'a [f64]) -> Self {
        Self { values, len: 1, width: values.len(), stride: 1 }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// One column. Panics if there is no such column.
    #[inline]
    pub fn column(&self, column: usize) -> &'a [f64] {
        assert!(column < self.width, "no column {column} among {}", self.width);
        &self.values[column * self.stride..][..self.len]
    }

    /// The values of one row. Panics if there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = f64> + use<'a> {
        let rows = *self;
        (0..self.width).map(move |column| rows.column(column)[row])
    }

    /// Some of the rows. Panics if the range is out of bounds.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.len, "no rows {rows:?}");
        let values = self.values.get(rows.start..).unwrap_or_default();
        Self { values, len: rows.len(), ..*self }
    }

    /// Some of the columns. Panics if the range is out of bounds.
    #[inline]
    pub fn columns(&self, columns: Range<usize>) -> Self {
        assert!(columns.start <= columns.end && columns.end <= self.width, "no {columns:?}");
        let values = self.values.get(columns.start * self.stride..).unwrap_or_default();
        Self { values, width: columns.len(), ..*self }
    }

    /// The same block as a matrix, without a copy.
    pub fn as_matrix(&self) -> DMatrixView<'a, f64, nalgebra::Dyn, nalgebra::Dyn> {
        DMatrixView::from_slice_with_strides(self.values, self.len, self.width, 1, self.stride)
    }
}

impl<'a> From<&'a [f64]> for Rows<'a> {
    fn from(column: &'a [f64]) -> Self {
        Self::from_columns(column, 1)
    }
}

impl<'a, const N: usize> From<&'a [f64; N]> for Rows<'a> {
    fn from(column: &'a [f64; N]) -> Self {
        column.as_slice().into()
    }
}

impl<'a> From<&'a Vec<f64>> for Rows<'a> {
    fn from(column: &'a Vec<f64>) -> Self {
        column.as_slice().into()
    }
}

impl<'a> From<&'a DVector<f64>> for Rows<'a> {
    fn from(column: &'a DVector<f64>) -> Self {
        column.as_slice().into()
    }
}

impl<'a> From<&'a DMatrix<f64>> for Rows<'a> {
    fn from(table: &'a DMatrix<f64>) -> Self {
        let (len, width) = table.shape();
        Self { values: table.as_slice(), len, width, stride: len }
    }
}
