//! The probability that each group is best, and the loss from choosing it.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use bda_core::Univariate;
use bda_core::numeric::{integrate, kronrod_rule};
use rayon::prelude::*;
use serde::Serialize;

use super::mesh::{Mesh, TOLERANCE, mass};
use crate::{Error, Result};

/// The most groups that [`standings`] takes. Its time can grow with the square of their number.
pub const MOST_GROUPS: usize = 10_000;

/// Fewer groups than this are done before a thread pool could start.
const THREADED_FROM: usize = 8;

/// How one group stands against the rest, where larger is better.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Standing {
    /// The probability that its value is the largest. A tie is shared evenly.
    pub probability_best: f64,
    /// E[largest value − its value]. It is `None` if some group has no mean.
    pub expected_loss: Option<f64>,
}

/// The standing of each group, in order. Small probabilities and losses keep their digits.
///
/// # Errors
/// If there are no groups or more than [`MOST_GROUPS`], or one is a count with over 100,000 values.
pub fn standings<D: Univariate>(groups: &[D]) -> Result<Vec<Standing>> {
    rank(&groups.iter().map(|group| group as &dyn Univariate).collect::<Vec<_>>())
}

fn rank(groups: &[&dyn Univariate]) -> Result<Vec<Standing>> {
    if !(1..=MOST_GROUPS).contains(&groups.len()) {
        let count = groups.len();
        return Err(Error::Invalid(format!(
            "there are {count} groups to compare, but must be from 1 to {MOST_GROUPS}"
        )));
    }
    let mesh = Mesh::new(groups)?;
    let all =
        Groups { groups, breaks: mesh.breaks(std::iter::empty()), mesh, seen: RwLock::default() };
    let has_means = groups.iter().all(|group| group.mean().is_some());
    let in_jumps = all.wins_in_jumps();
    let standing = |group: usize| Standing {
        probability_best: (in_jumps[group] + all.wins(group)).min(1.0),
        expected_loss: has_means.then(|| all.loss(group)),
    };
    if groups.len() < THREADED_FROM {
        return Ok((0..groups.len()).map(standing).collect());
    }
    Ok((0..groups.len()).into_par_iter().map(standing).collect())
}

/// All the groups. Their integrals use the same nodes, so each product of cdfs is taken once.
struct Groups<'a> {
    groups: &'a [&'a dyn Univariate],
    mesh: Mesh,
    breaks: Vec<f64>,
    seen: RwLock<HashMap<u64, LnProduct>>,
}

impl Groups<'_> {
    /// ln P(every group but this one is at most x).
    fn ln_others_below(&self, group: usize, x: f64) -> f64 {
        let known =
            self.seen.read().unwrap_or_else(PoisonError::into_inner).get(&x.to_bits()).copied();
        let product = known.unwrap_or_else(|| {
            let product = LnProduct::of(self.groups.iter().map(|each| ln_cdf(*each, x)));
            self.seen.write().unwrap_or_else(PoisonError::into_inner).insert(x.to_bits(), product);
            product
        });
        product.without(group, || ln_cdf(self.groups[group], x))
    }

    /// ∫ own density × P(the others are below).
    fn wins(&self, group: usize) -> f64 {
        let integrand = |x| match self.mesh.density(self.groups[group], x) {
            0.0 => 0.0,
            density => density * self.ln_others_below(group, x).exp(),
        };
        integrate(integrand, &self.breaks, TOLERANCE).value
    }

    /// ∫ P(own value ≤ x < the best of the others), whose terms are all positive.
    fn loss(&self, group: usize) -> f64 {
        let integrand = |x| match self.groups[group].cdf(x) {
            0.0 => 0.0,
            below => below * self.ln_others_below(group, x).exp_m1().abs(),
        };
        integrate(integrand, &self.breaks, TOLERANCE).value
    }

    /// Within a jump every cdf is taken to rise in step, which breaks ties at random.
    fn wins_in_jumps(&self) -> Vec<f64> {
        let mut wins = vec![0.0; self.groups.len()];
        // The nodes crowd towards the top, where the product of many cdfs lies.
        let cuts = [0.0, 0.9, 0.99, 0.999, 1.0];
        let rule: Vec<_> = cuts.windows(2).flat_map(|cut| kronrod_rule(cut[0], cut[1])).collect();
        for &jump in &self.mesh.jumps {
            let rises: Vec<_> =
                self.groups.iter().map(|each| (each.cdf(jump.0), mass(*each, jump))).collect();
            for &(share, weight) in &rule {
                let ln_cdf = |&(start, rise): &(f64, f64)| (start + share * rise).ln();
                let product = LnProduct::of(rises.iter().map(ln_cdf));
                for (group, rise) in rises.iter().enumerate() {
                    wins[group] += weight * rise.1 * product.without(group, || ln_cdf(rise)).exp();
                }
            }
        }
        wins
    }
}

fn ln_cdf(distribution: &dyn Univariate, x: f64) -> f64 {
    let below = distribution.cdf(x);
    if below < 0.999 { below.ln() } else { (-distribution.sf(x)).ln_1p() }
}

/// The log of a product of probabilities, with the smallest kept apart so that any one can be
/// taken out again without cancellation.
#[derive(Clone, Copy)]
struct LnProduct {
    smallest: (usize, f64),
    rest: f64,
}

impl LnProduct {
    fn of(ln_factors: impl Iterator<Item = f64>) -> Self {
        let mut product = Self { smallest: (usize::MAX, 0.0), rest: 0.0 };
        for factor in ln_factors.enumerate() {
            let is_smallest = factor.1 < product.smallest.1;
            product.rest += if is_smallest {
                std::mem::replace(&mut product.smallest, factor).1
            } else {
                factor.1
            };
        }
        product
    }

    fn without(&self, index: usize, ln_factor: impl FnOnce() -> f64) -> f64 {
        if index == self.smallest.0 {
            self.rest
        } else if self.smallest.1 == f64::NEG_INFINITY {
            f64::NEG_INFINITY
        } else {
            self.rest - ln_factor() + self.smallest.1
        }
    }
}
