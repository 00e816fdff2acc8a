//! The share of time that the chain spends on each symbol in the long run.

use bda_core::SeededRng;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use super::automaton::Automaton;
use super::chain::MarkovChain;
use crate::{Error, Result, stationary_distribution};

/// Up to this many nodes, the whole transition matrix is cheap to solve.
const MAX_DENSE: usize = 400;

/// The most work to spend on waiting for a distribution to settle, in nodes visited.
const PATIENCE: usize = 30_000_000;

impl MarkovChain {
    /// The stationary probability of each symbol, or `None` if the chain has more than one
    /// stationary distribution. With a prior it never has, so to learn whether the data show
    /// classes that never meet, ask its [`maximum_likelihood`](Self::maximum_likelihood).
    ///
    /// # Errors
    /// If the chain has so many contexts, and mixes so slowly, that the answer is out of reach.
    pub fn stationary(&self) -> Result<Option<Vec<f64>>> {
        let automaton = self.automaton()?;
        let small = automaton.len() <= MAX_DENSE;
        let masses = if small { by_elimination(automaton) } else { by_iteration(automaton)? };
        Ok(masses.map(|masses| automaton.last_symbols(&masses)))
    }
}

fn by_elimination(automaton: &Automaton) -> Option<Vec<f64>> {
    let size = automaton.len();
    let from = |node| automaton.step(&Vec::from_iter((0..size).map(|at| f64::from(at == node))));
    let transitions = DMatrix::from_row_iterator(size, size, (0..size).flat_map(from));
    Some(stationary_distribution(&transitions).ok()?.as_slice().to_vec())
}

/// Runs the chain from two random starts. They settle together only if the limit is unique.
fn by_iteration(automaton: &Automaton) -> Result<Option<Vec<f64>>> {
    let mut rng = SeededRng::seed_from_u64(0);
    let mut limit = || settle(automaton, (0..automaton.len()).map(|_| rng.random()).collect());
    let (first, second) = (limit()?, limit()?);
    Ok((distance(&first, &second) < 1e-8).then_some(first))
}

fn settle(automaton: &Automaton, mut masses: Vec<f64>) -> Result<Vec<f64>> {
    for _ in 0..PATIENCE / automaton.cost() {
        // Staying put some of the time keeps the limit, and lets a periodic chain reach it.
        let mut next = automaton.step(&masses);
        next.iter_mut().zip(&masses).for_each(|(next, mass)| *next += 0.25 * mass);
        let total: f64 = next.iter().sum();
        next.iter_mut().for_each(|next| *next /= total);
        if distance(&next, &masses) < 1e-13 {
            return Ok(next);
        }
        masses = next;
    }
    Err(Error::Invalid("the chain mixes too slowly to find its stationary distribution".into()))
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}
