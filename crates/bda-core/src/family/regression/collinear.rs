//! Finding collinear columns.

use crate::family::Regression;
use crate::{Family, Rows};

/// A column is a combination of earlier ones if they leave less than this share of its spread.
const DEPENDENT: f64 = 1e-9;

/// Which of `count` columns are a constant plus a combination of the others, over the complete
/// rows. They are taken from the second on, and then the first.
#[doc(hidden)]
pub fn dependent_columns(rows: Rows, count: usize) -> Vec<usize> {
    const BLOCK: usize = 4096;
    let (line, weights) = (Regression::standard(rows.width() - 1), [1.0; BLOCK]);
    let mut triangle = line.empty_statistic();
    for first in (0..rows.len()).step_by(BLOCK) {
        let block = rows.slice(first..rows.len().min(first + BLOCK));
        line.accumulate(&mut triangle, block, &weights[..block.len()]);
    }
    let (factor, rounding) = (triangle.factor(), triangle.mean() * triangle.weight().sqrt());
    let is_dependent = |&column: &usize| {
        let noise =
            DEPENDENT * factor.column(column).norm() + f64::EPSILON * rounding[column].abs();
        factor[(column, column)] <= noise
    };
    (0..count.min(rows.width())).filter(is_dependent).collect()
}
