//! Small least-squares problems whose columns may depend on each other.

use nalgebra::{DMatrix, DVector};

/// A column is a combination of the earlier ones if they leave less than this share of it.
const DEPENDENT: f64 = 1e-11;

/// Sets `slopes` to bring `design` × `slopes` as near to `response` as it can be.
///
/// A column that is a combination of earlier ones, to within its `rounding`, keeps its slope. A
/// pivoted or singular value decomposition would choose among them by their units instead.
pub(super) fn improve(
    slopes: &mut [f64],
    design: &DMatrix<f64>,
    response: DVector<f64>,
    rounding: &[f64],
) {
    let (kept, basis, triangle) = independent_columns(design, rounding);
    kept.iter().for_each(|&j| slopes[j] = 0.0);
    let mut left = response - design * DVector::from_column_slice(slopes);
    let mut along = DVector::from_vec(take_out(&basis, &mut left));
    triangle.solve_upper_triangular_mut(&mut along);
    kept.iter().zip(&along).for_each(|(&j, &slope)| slopes[j] = slope);
}

/// The QR decomposition of those columns of `design` that are not combinations of earlier ones, to
/// within their `rounding`: their indices, Q's columns and R.
fn independent_columns(
    design: &DMatrix<f64>,
    rounding: &[f64],
) -> (Vec<usize>, Vec<DVector<f64>>, DMatrix<f64>) {
    let (mut kept, mut basis) = (Vec::new(), Vec::new());
    let mut triangle = DMatrix::zeros(design.ncols(), design.ncols());
    for (j, column) in design.column_iter().enumerate() {
        let mut left = column.into_owned();
        let (mut entries, length) = (take_out(&basis, &mut left), left.norm());
        if length > DEPENDENT * column.norm() + rounding[j] {
            entries.push(length);
            triangle.column_mut(kept.len()).as_mut_slice()[..entries.len()]
                .copy_from_slice(&entries);
            basis.push(left / length);
            kept.push(j);
        }
    }
    let rank = kept.len();
    (kept, basis, triangle.resize(rank, rank, 0.0))
}

/// Takes the orthonormal `basis` out of `vector`, and gives how much of each went.
fn take_out(basis: &[DVector<f64>], vector: &mut DVector<f64>) -> Vec<f64> {
    let take = |direction: &DVector<f64>| {
        let amount = direction.dot(vector);
        vector.axpy(-amount, direction, 1.0);
        amount
    };
    basis.iter().map(take).collect()
}

/// An upper triangular R with RᵀR = `scatter`, which may be singular, as that of a few rows is.
pub fn semidefinite_factor(scatter: &DMatrix<f64>) -> DMatrix<f64> {
    let width = scatter.nrows();
    let mut factor = DMatrix::zeros(width, width);
    for pivot in 0..width {
        let left = |column: usize, factor: &DMatrix<f64>| {
            scatter[(pivot, column)] - factor.column(pivot).dot(&factor.column(column))
        };
        let square = left(pivot, &factor);
        if square.is_finite() && square <= 8.0 * f64::EPSILON * scatter[(pivot, pivot)] {
            continue;
        }
        let row: Vec<f64> =
            (pivot..width).map(|column| left(column, &factor) / square.sqrt()).collect();
        factor.view_mut((pivot, pivot), (1, width - pivot)).copy_from_slice(&row);
    }
    factor
}
