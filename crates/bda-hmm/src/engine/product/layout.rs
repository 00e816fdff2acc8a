//! A transition matrix, laid out for the kernel that will multiply by it.

use std::ops::Range;

use bda_core::simd::LANES;
use nalgebra::DMatrix;

use super::stays::Stays;
use crate::engine::arithmetic::{Arithmetic, TRANSITION_FLOOR};
use crate::engine::trellis::{Moves, Sparse, Trellis};
use crate::engine::window::Direction;

/// Six sums fill the registers of AVX2.
pub(crate) const WIDEST_TILE: usize = 6;

/// The moves of a chain, as seen in one direction.
#[derive(Debug, Clone)]
pub(crate) enum Layout {
    /// For eight lanes: the targets, a few at a time.
    Tiles(Vec<Tile>),
    /// For a single lane: a row for each source, filled out to whole vectors.
    Rows(Vec<f64>),
    Edges(Edges),
    /// For each target, the moves that reach it.
    VaryingEdges {
        into: Vec<Vec<VaryingEdge>>,
        entries: usize,
    },
    Stays(Stays),
}

/// The possible moves, one by one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Edges {
    /// For each target, the moves that reach it. A mixture has no list at all.
    pub(crate) into: Vec<Vec<Edge>>,
    /// For logs with many moves, the same matrix as probabilities.
    pub(crate) scaled: Option<Box<Layout>>,
}

/// The moves into some consecutive targets. Sources that reach none of them are left out, so a
/// sparse chain costs in proportion to its moves.
#[derive(Debug, Clone)]
pub(crate) struct Tile {
    pub(crate) width: usize,
    /// Never empty. A chain of one tile lists them all.
    pub(crate) sources: Vec<u32>,
    /// Source by source, a weight for each target.
    pub(crate) weights: Vec<f64>,
}

/// One possible move into a state.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) source: u32,
    pub(crate) weight: f64,
}

/// A move, with any entry of the row's matrix that it takes.
pub(crate) type VaryingEdge = (Edge, Option<u32>);

impl Layout {
    /// The layout of `trellis` that is quickest for so many `lanes`.
    pub(crate) fn of(
        trellis: &Trellis,
        arithmetic: Arithmetic,
        direction: Direction,
        lanes: usize,
    ) -> Self {
        match &trellis.moves {
            Moves::Independent | Moves::ByRow(_) => Self::Edges(Edges::default()),
            Moves::Matrix(entries) => Matrix { entries, arithmetic, direction }.lay_out(lanes),
            Moves::Sparse(Sparse { moves, matrices }) => {
                let mut into = vec![Vec::new(); trellis.nodes()];
                for each in moves {
                    let (source, target) = direction.orient(each.from, each.to);
                    let weight = arithmetic.encode_ln(each.ln_weight);
                    if arithmetic != Arithmetic::Scaled || weight >= TRANSITION_FLOOR {
                        into[target].push((
                            Edge { source: source as u32, weight },
                            each.entry.map(|entry| entry as u32),
                        ));
                    }
                }
                if matrices.is_some() {
                    return Self::VaryingEdges { into, entries: trellis.states().pow(2) };
                }
                let fixed =
                    |edges: Vec<(Edge, _)>| edges.into_iter().map(|(edge, _)| edge).collect();
                Self::Edges(Edges { into: into.into_iter().map(fixed).collect(), scaled: None })
            }
            Moves::Stays(hazards) => {
                Self::Stays(Stays::new(hazards, &trellis.bounds, arithmetic, direction))
            }
        }
    }

    #[inline(always)]
    pub(crate) fn stays(&self) -> Option<&Stays> {
        if let Self::Stays(stays) = self { Some(stays) } else { None }
    }
}

/// A chain's matrix, as one arithmetic sees it in one direction.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) entries: &'a DMatrix<f64>,
    pub(crate) arithmetic: Arithmetic,
    pub(crate) direction: Direction,
}

impl Matrix<'_> {
    fn lay_out(self, lanes: usize) -> Layout {
        let (states, in_logs) = (self.entries.nrows(), self.arithmetic == Arithmetic::Log);
        if in_logs || lanes == 1 && self.is_sparser_than(12) {
            let into: Vec<_> = (0..states).map(|target| self.edges(target)).collect();
            let has_shortcut = in_logs && into.iter().map(Vec::len).sum::<usize>() > 3 * states;
            let scaled = Self { arithmetic: Arithmetic::Scaled, ..self };
            Layout::Edges(Edges {
                into,
                scaled: has_shortcut.then(|| scaled.lay_out(lanes).into()),
            })
        } else if lanes == 1 {
            let targets = 0..states.next_multiple_of(LANES);
            let mut weights = Vec::with_capacity(states * targets.len());
            (0..states).for_each(|source| weights.extend(self.weights(source, targets.clone())));
            Layout::Rows(weights)
        } else {
            Layout::Tiles(tile_targets(states).map(|targets| self.tile(targets)).collect())
        }
    }

    /// The possible moves, if they are to be counted one by one and not as a product of matrices.
    pub(crate) fn few_moves(self) -> Option<Vec<(usize, usize)>> {
        let states = 0..self.entries.nrows();
        let all = states.clone().flat_map(|from| states.clone().map(move |to| (from, to)));
        let possible = all.filter(|&(from, to)| self.probability(from, to) > 0.0);
        (self.arithmetic == Arithmetic::Log || self.is_sparser_than(5)).then(|| possible.collect())
    }

    /// Whether no more than one move in `ratio` is possible.
    fn is_sparser_than(self, ratio: usize) -> bool {
        let (all, least) = (self.entries.as_slice(), self.least());
        ratio * all.iter().filter(|&&probability| probability >= least).count() <= all.len()
    }

    /// The floor stands in for smaller weights, whose products would be slow subnormals.
    fn least(self) -> f64 {
        if self.arithmetic == Arithmetic::Scaled { TRANSITION_FLOOR } else { 5e-324 }
    }

    /// It is 0 past the last target.
    #[inline(always)]
    fn probability(self, source: usize, target: usize) -> f64 {
        let (states, (from, to)) = (self.entries.nrows(), self.direction.orient(source, target));
        let probability =
            if target < states { self.entries.as_slice()[to * states + from] } else { 0.0 };
        if probability >= self.least() { probability } else { 0.0 }
    }

    fn weights(self, source: usize, targets: Range<usize>) -> impl Iterator<Item = f64> {
        targets.map(move |target| self.arithmetic.encode(self.probability(source, target)))
    }

    fn tile(self, targets: Range<usize>) -> Tile {
        let states = self.entries.nrows();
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
        let edge = |source: usize| {
            let probability = self.probability(source, target);
            (probability > 0.0).then(|| Edge {
                source: source as u32,
                weight: self.arithmetic.encode(probability),
            })
        };
        (0..self.entries.nrows()).filter_map(edge).collect()
    }
}

/// The targets of each tile, as evenly as can be: a thin one would leave the multipliers waiting.
fn tile_targets(states: usize) -> impl Iterator<Item = Range<usize>> {
    let tiles = states.div_ceil(WIDEST_TILE);
    (0..tiles).map(move |tile| tile * states / tiles..(tile + 1) * states / tiles)
}
