//! A transition matrix, laid out for the kernel that will multiply by it.

use std::ops::Range;

use bda_core::simd::LANES;

use super::arithmetic::{Arithmetic, LEAK};
use crate::Chain;

/// Six sums fill the registers of AVX2.
pub(super) const WIDEST_TILE: usize = 6;

/// Which way a sweep runs through time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// The two segments that meet at `seam`: the one that a sweep leaves, and the one it enters.
    pub(super) fn sides(self, seam: usize) -> (usize, usize) {
        if self == Self::Forward { (seam - 1, seam) } else { (seam, seam - 1) }
    }
}

/// The moves of a chain, as seen in one direction.
#[derive(Debug, Clone)]
pub(super) enum Moves {
    /// For eight lanes: the targets, a few at a time.
    Tiles(Vec<Tile>),
    /// For a single lane: a row for each source, filled out to whole vectors.
    Rows(Vec<f64>),
    Edges(Edges),
}

/// The possible moves, one by one.
#[derive(Debug, Clone, Default)]
pub(super) struct Edges {
    /// For each target, the moves that reach it. A mixture has no list at all.
    pub(super) into: Vec<Vec<Edge>>,
    /// For logs with many moves, the same matrix as probabilities.
    pub(super) scaled: Option<Box<Moves>>,
}

/// The moves into some consecutive targets. Sources that reach none of them are left out, so a
/// sparse chain costs in proportion to its moves.
#[derive(Debug, Clone)]
pub(super) struct Tile {
    pub(super) width: usize,
    /// Never empty. A chain of one tile lists them all.
    pub(super) sources: Vec<u32>,
    /// Source by source, a weight for each target.
    pub(super) weights: Vec<f64>,
}

/// One possible move into a state.
#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub(super) source: u32,
    /// Its place in the matrix, row by row, for a chain whose weights vary from step to step.
    pub(super) entry: u32,
    pub(super) weight: f64,
}

/// A chain's matrix, as one arithmetic sees it in one direction.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub(super) chain: &'a Chain,
    pub(super) arithmetic: Arithmetic,
    pub(super) direction: Direction,
}

impl Matrix<'_> {
    /// The layout that is quickest for so many `lanes`.
    pub(super) fn lay_out(self, lanes: usize) -> Moves {
        let states = self.chain.states();
        if self.chain.is_independent() {
            Moves::Edges(Edges::default())
        } else if self.needs_edges() || lanes == 1 && self.is_sparser_than(12) {
            let into: Vec<_> = (0..states).map(|target| self.edges(target)).collect();
            let is_crowded = into.iter().map(Vec::len).sum::<usize>() > 3 * states;
            let has_shortcut =
                is_crowded && self.arithmetic == Arithmetic::Log && !self.chain.varies();
            let scaled = Self { arithmetic: Arithmetic::Scaled, ..self };
            Moves::Edges(Edges { into, scaled: has_shortcut.then(|| scaled.lay_out(lanes).into()) })
        } else if lanes == 1 {
            let targets = 0..states.next_multiple_of(LANES);
            let mut weights = Vec::with_capacity(states * targets.len());
            (0..states).for_each(|source| weights.extend(self.weights(source, targets.clone())));
            Moves::Rows(weights)
        } else {
            Moves::Tiles(tile_targets(states).map(|targets| self.tile(targets)).collect())
        }
    }

    /// The possible moves, if they are to be counted one by one and not as a product of matrices.
    pub(super) fn few_moves(self) -> Option<Vec<(usize, usize)>> {
        let states = 0..self.chain.states();
        let all = states.clone().flat_map(|from| states.clone().map(move |to| (from, to)));
        let possible = all.filter(|&(from, to)| self.probability(from, to) > 0.0);
        (self.needs_edges() || self.is_sparser_than(5)).then(|| possible.collect())
    }

    fn needs_edges(self) -> bool {
        self.chain.varies() || self.arithmetic == Arithmetic::Log
    }

    /// Whether no more than one move in `ratio` is possible.
    fn is_sparser_than(self, ratio: usize) -> bool {
        let (all, least) = (self.chain.transitions().as_slice(), self.least());
        ratio * all.iter().filter(|&&probability| probability >= least).count() <= all.len()
    }

    /// The leak stands in for smaller weights, whose products would be slow subnormals.
    fn least(self) -> f64 {
        if self.arithmetic == Arithmetic::Scaled && !self.chain.varies() { LEAK } else { 5e-324 }
    }

    /// The row and column of the chain's own matrix.
    fn place(self, source: usize, target: usize) -> (usize, usize) {
        if self.direction == Direction::Forward { (source, target) } else { (target, source) }
    }

    /// It is 0 past the last target.
    #[inline(always)]
    fn probability(self, source: usize, target: usize) -> f64 {
        let (states, (from, to)) = (self.chain.states(), self.place(source, target));
        let probability = if target < states {
            self.chain.transitions().as_slice()[to * states + from]
        } else {
            0.0
        };
        if probability >= self.least() { probability } else { 0.0 }
    }

    fn weights(self, source: usize, targets: Range<usize>) -> impl Iterator<Item = f64> {
        targets.map(move |target| self.arithmetic.encode(self.probability(source, target)))
    }

    fn tile(self, targets: Range<usize>) -> Tile {
        let states = self.chain.states();
        let (mut sources, mut weights) = (Vec::new(), Vec::with_capacity(states * targets.len()));
        for source in 0..states {
            let is_needed = source == 0
                || targets.len() == states
                || targets.clone().any(|target| self.probability(source, target) > 0.0);
            if is_needed {
                sources.push(source as u32);
                weights.extend(self.weights(source, targets.clone()));
            }
        }
        Tile { width: targets.len(), sources, weights }
    }

    fn edges(self, target: usize) -> Vec<Edge> {
        let states = self.chain.states();
        let edge = |source: usize| {
            let ((from, to), probability) =
                (self.place(source, target), self.probability(source, target));
            let (source, entry) = (source as u32, (from * states + to) as u32);
            (probability > 0.0).then(|| Edge {
                source,
                entry,
                weight: self.arithmetic.encode(probability),
            })
        };
        (0..states).filter_map(edge).collect()
    }
}

/// The targets of each tile, as evenly as can be: a thin one would leave the multipliers waiting.
fn tile_targets(states: usize) -> impl Iterator<Item = Range<usize>> {
    let tiles = states.div_ceil(WIDEST_TILE);
    (0..tiles).map(move |tile| tile * states / tiles..(tile + 1) * states / tiles)
}
