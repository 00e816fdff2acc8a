//! State-space models, against the joint Gaussian written out in full and against statsmodels.

mod diffuse;
mod fitting;
mod holes;
mod inference;
mod joint;
mod pieces;
mod stability;
mod structural;
mod tracking;

use bda_core::SeededRng;
use bda_state_space::{Start, StateSpace};
use nalgebra::DMatrix;
use rand::RngExt;

fn matrix<const ROWS: usize, const COLUMNS: usize>(rows: [[f64; COLUMNS]; ROWS]) -> DMatrix<f64> {
    DMatrix::from_row_slice(ROWS, COLUMNS, rows.as_flattened())
}

fn uniform(rows: usize, columns: usize, rng: &mut SeededRng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
}

fn random_covariance(size: usize, rank: usize, rng: &mut SeededRng) -> DMatrix<f64> {
    let root = uniform(size, rank, rng);
    &root * root.transpose()
}

/// A stable model with a stationary start, whose state is driven by `rank` sources of noise.
fn random_model(size: usize, width: usize, rank: usize, rng: &mut SeededRng) -> StateSpace {
    let transition = uniform(size, size, rng).qr().q() * 0.9;
    let (state_noise, observation) =
        (random_covariance(size, rank, rng), uniform(width, size, rng));
    StateSpace::new(transition, state_noise, observation, random_covariance(width, width + 2, rng))
        .and_then(|model| model.with_observation_offset(uniform(width, 1, rng).as_slice()))
        .and_then(|model| model.with_start(Start::Stationary))
        .unwrap()
}

fn with_gaps(rows: DMatrix<f64>, share: f64, rng: &mut SeededRng) -> DMatrix<f64> {
    rows.map(|x| if rng.random_bool(share) { f64::NAN } else { x })
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    let allowed = tolerance * expected.abs().max(1.0);
    assert!((actual - expected).abs() <= allowed, "{actual} is not {expected}");
}
