//! The long run: the share of time that the chain spends on each symbol, or where it is absorbed.

use bda_core::SeededRng;
use rand::{RngExt, SeedableRng};

use super::automaton::Automaton;
use super::chain::{MarkovChain, require_symbols};
use crate::absorption::from_each_state;
use crate::transition::equilibrium;
use crate::{Absorption, Error, Result, absorbing_states};

/// Up to this many nodes, the whole transition matrix is cheap to solve.
const MAX_DENSE: usize = 400;

/// The most work to spend on waiting for a distribution to settle, in nodes visited.
const PATIENCE: usize = 30_000_000;

impl MarkovChain {
    /// The stationary probability of each symbol, or `None` if the chain has more than one
    /// stationary distribution. With a prior, only absorbing symbols can cause that,
    /// so to learn whether the data show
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

    /// After each of `contexts`, the probability of ending in each of the
    /// [`absorbing`](Self::absorbing) symbols, and the expected time until then.
    ///
    /// # Errors
    /// Unless each context is `order` of the chain's symbols, or if the chain has so many contexts,
    /// and is absorbed so slowly, that the answer is out of reach.
    pub fn absorption(&self, contexts: &[Vec<u32>]) -> Result<Vec<Absorption>> {
        contexts
            .iter()
            .try_for_each(|each| require_symbols(each, self.order(), self.n_symbols()))?;
        let automaton = self.automaton()?;
        let mut ends = vec![None; automaton.len()];
        for (node, symbol) in automaton.symbols() {
            ends[node] = self.absorbing().binary_search(&symbol).ok();
        }
        let none = Absorption { probabilities: vec![0.0; self.absorbing().len()], mean_steps: 0.0 };
        if automaton.len() > MAX_DENSE {
            let mut steps = 0..PATIENCE / automaton.cost();
            let after = |context: &Vec<u32>| {
                let (mut masses, mut sum) = (automaton.place(context), none.clone());
                for _ in &mut steps {
                    for (mass, end) in masses.iter_mut().zip(&ends) {
                        end.iter().for_each(|&end| sum.probabilities[end] += std::mem::take(mass));
                    }
                    let remaining: f64 = masses.iter().sum();
                    if remaining < 1e-12 {
                        return Ok(sum);
                    }
                    (masses, sum.mean_steps) =
                        (automaton.step(&masses), sum.mean_steps + remaining);
                }
                Err(Error::Invalid("the chain is absorbed too slowly to follow it there".into()))
            };
            return contexts.iter().map(after).collect();
        }
        let mut transitions = automaton.matrix();
        for node in (0..ends.len()).filter(|&node| ends[node].is_some()) {
            transitions.row_mut(node).fill(0.0);
            transitions[(node, node)] = 1.0;
        }
        let (closed, from) = (absorbing_states(&transitions), from_each_state(&transitions));
        let after = |context: &Vec<u32>| {
            let own = &from[automaton.node_of(context)];
            let mut sum = Absorption { mean_steps: own.mean_steps, ..none.clone() };
            for (&node, &probability) in closed.iter().zip(&own.probabilities) {
                match ends[node] {
                    Some(end) => sum.probabilities[end] += probability,
                    None if probability > 0.0 => sum.mean_steps = f64::INFINITY,
                    None => {}
                }
            }
            sum
        };
        Ok(contexts.iter().map(after).collect())
    }
}

fn by_elimination(automaton: &Automaton) -> Option<Vec<f64>> {
    Some(equilibrium(&automaton.matrix()).ok()?.as_slice().to_vec())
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
