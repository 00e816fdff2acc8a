//! A summary of counts for a family that has no sufficient statistic.

use std::f64::consts::PI;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Weighted;
use crate::family::kernels::lookup::index;
use crate::{Rows, Statistic};

/// Counts below this have a slot each.
const EXACT: usize = 64;
/// Larger ones fall in bins, eight to an octave: those whose bits agree above this one.
const BIN_SHIFT: u32 = 49;
const FIRST_BIN: u64 = (EXACT as f64).to_bits() >> BIN_SHIFT;
const NODES: usize = 8;

/// The Chebyshev points of a bin that runs from 0 to 1.
static PLACES: LazyLock<[f64; NODES]> = LazyLock::new(|| {
    std::array::from_fn(|node| 0.5 - 0.5 * (PI * (node as f64 + 0.5) / NODES as f64).cos())
});

/// For each node, the reciprocal of the product of its distances to the others.
static BARYCENTRIC: LazyLock<[f64; NODES]> = LazyLock::new(|| {
    std::array::from_fn(|node| all_but_one(PLACES.map(|other| PLACES[node] - other))[node].recip())
});

/// Weighted counts of any size, in a few hundred numbers.
///
/// Small counts are tallied. A large one is shared among the eight nodes of its bin by Lagrange
/// interpolation, so a weighted sum of ln Γ(x + r), or of any such smooth function, keeps about
/// twelve digits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Histogram {
    slots: Vec<f64>,
}

impl Histogram {
    /// Points and their weights, some of which may be negative, that stand for the counts.
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let place = |slot: usize| match slot.checked_sub(EXACT) {
            None => slot as f64,
            Some(node) => {
                let start = (FIRST_BIN + (node / NODES) as u64) << BIN_SHIFT;
                f64::from_bits(start + (PLACES[node % NODES] * (1u64 << BIN_SHIFT) as f64) as u64)
            }
        };
        let used = self.slots.iter().enumerate().filter(|(_, weight)| **weight != 0.0);
        used.map(move |(slot, &weight)| (place(slot), weight))
    }

    /// Adds `counts` to each of `histograms`, with a column of `weights` each.
    pub(crate) fn add_to_each(histograms: &mut [Self], counts: &[f64], weights: Rows) {
        let large = counts.iter().enumerate().filter(|(_, count)| **count >= EXACT as f64);
        let large: Vec<_> = large.map(|(row, &count)| (row, shares(count))).collect();
        let len = large.iter().map(|(_, (first, _))| first + NODES).max().unwrap_or(EXACT);
        for (state, histogram) in histograms.iter_mut().enumerate() {
            let (slots, weights) = (histogram.at_least(len), weights.column(state));
            for (&count, weight) in counts.iter().zip(weights) {
                if count < EXACT as f64 {
                    slots[index(count) % EXACT] += weight;
                }
            }
            for (row, (first, shares)) in &large {
                let nodes = slots[*first..][..NODES].iter_mut().zip(shares);
                nodes.for_each(|(slot, share)| *slot += weights[*row] * share);
            }
        }
    }

    fn at_least(&mut self, len: usize) -> &mut [f64] {
        self.slots.resize(len.max(self.slots.len()), 0.0);
        &mut self.slots
    }
}

/// The first slot of the bin of a large count, and each node's share of it.
fn shares(count: f64) -> (usize, [f64; NODES]) {
    let (bin, within) = (count.to_bits() >> BIN_SHIFT, count.to_bits() % (1 << BIN_SHIFT));
    let place = within as f64 / (1u64 << BIN_SHIFT) as f64;
    let (products, scales) = (all_but_one(PLACES.map(|node| place - node)), &*BARYCENTRIC);
    (EXACT + (bin - FIRST_BIN) as usize * NODES, std::array::from_fn(|k| products[k] * scales[k]))
}

/// For each factor, the product of the others.
fn all_but_one(factors: [f64; NODES]) -> [f64; NODES] {
    let (mut products, mut before, mut after) = ([1.0; NODES], 1.0, 1.0);
    for (up, down) in (0..NODES).zip((0..NODES).rev()) {
        products[up] *= before;
        products[down] *= after;
        (before, after) = (before * factors[up], after * factors[down]);
    }
    products
}

impl Statistic for Histogram {
    fn merge(&mut self, other: &Self) {
        let slots = self.at_least(other.slots.len());
        slots.iter_mut().zip(&other.slots).for_each(|(slot, more)| *slot += more);
    }
}

impl Weighted for Histogram {
    fn total_weight(&self) -> f64 {
        self.slots.iter().sum()
    }
}
