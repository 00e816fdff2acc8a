//! The priors, against laws, published figures and one another.

mod edges;
mod general;
mod laws;
mod pairs;
mod published;

use bda_core::SeededRng;
use bda_core::nalgebra::{DMatrix, DVector};
use bda_core::rand::SeedableRng;

fn rng() -> SeededRng {
    SeededRng::seed_from_u64(7)
}

/// Relatively, or absolutely for numbers below 1.
#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
    assert!(close, "found {found}, expected {expected}");
}

fn vector(values: &[f64]) -> DVector<f64> {
    DVector::from_column_slice(values)
}

fn matrix<const WIDTH: usize>(rows: &[[f64; WIDTH]]) -> DMatrix<f64> {
    DMatrix::from_row_slice(rows.len(), WIDTH, rows.as_flattened())
}
