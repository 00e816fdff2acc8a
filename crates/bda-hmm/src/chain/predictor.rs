//! A column that the transitions depend on.

use nalgebra::DMatrix;

/// The effect of one column on the transitions.
///
/// The move from j to k into a row where the column is x has its probability multiplied by
/// exp(`slopes`\[j, k\] · (x − `centre`)), and the moves from j are then scaled to sum to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Predictor {
    /// The value at which the chain has its plain transitions. A fit uses the column's mean.
    pub centre: f64,
    /// The change in the log-odds of each move, per unit. A fit keeps the diagonal at 0.
    pub slopes: DMatrix<f64>,
}
