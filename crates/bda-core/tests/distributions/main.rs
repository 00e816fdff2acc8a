//! Distributions, special functions and solvers, against references and laws.

mod hostile;
mod laws;
mod log_space;
mod multivariate;
mod numeric;
mod numerical;
mod reference;
mod stored;
mod summary;

/// Requires agreement to a relative `tolerance`.
#[track_caller]
fn assert_close(got: f64, expected: f64, tolerance: f64) {
    let is_close = got == expected || (got - expected).abs() <= tolerance * expected.abs();
    assert!(is_close, "got {got:e}, expected {expected:e}");
}
