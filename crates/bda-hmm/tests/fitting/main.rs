//! Fitting, and what comes after a fit.

mod absorbing;
mod after;
mod angles;
mod arguments;
mod bayes;
mod em;
mod file;
mod gradient;
mod regression;
mod search;
mod time;

use bda_hmm::distribution::{Normal, Poisson};
use bda_hmm::nalgebra::{DMatrix, dmatrix};
use bda_hmm::rand::SeedableRng;
use bda_hmm::{Emissions, Hmm, SeededRng, Sequences};

fn rng(seed: u64) -> SeededRng {
    SeededRng::seed_from_u64(seed)
}

fn normals(states: &[(f64, f64)]) -> Vec<Normal> {
    states.iter().map(|&(mean, sd)| Normal::new(mean, sd).unwrap()).collect()
}

fn poissons(rates: &[f64]) -> Vec<Poisson> {
    rates.iter().map(|&rate| Poisson::new(rate).unwrap()).collect()
}

fn two_states<E: Emissions>(emissions: E) -> Hmm<E> {
    Hmm::new([0.5, 0.5], dmatrix![0.9, 0.1; 0.2, 0.8], emissions).unwrap()
}

fn three_states<E: Emissions>(emissions: E) -> Hmm<E> {
    let moves = dmatrix![0.9, 0.06, 0.04; 0.1, 0.8, 0.1; 0.05, 0.1, 0.85];
    Hmm::new([0.2, 0.3, 0.5], moves, emissions).unwrap()
}

fn simulate(hmm: &Hmm<impl Emissions>, rows: usize, seed: u64) -> DMatrix<f64> {
    hmm.simulate(rows, &mut rng(seed)).unwrap().rows
}

fn in_pieces(rows: &DMatrix<f64>, pieces: usize) -> Sequences<'_> {
    Sequences::new(rows).with_lengths(&vec![rows.nrows() / pieces; pieces]).unwrap()
}

#[track_caller]
fn assert_near(got: f64, want: f64, within: f64) {
    assert!((got - want).abs() <= within, "{got} is not within {within} of {want}");
}

#[track_caller]
fn assert_rises(trace: &[f64]) {
    assert!(trace.len() > 1 && trace.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9), "{trace:?}");
}
