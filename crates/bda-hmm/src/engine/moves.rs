//! A transition matrix, laid out for the kernel that will multiply by it.

use bda_core::simd::LANES;
use nalgebra::DMatrix;

use super::arithmetic::{Arithmetic, LEAK};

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
    /// Rows are independent: a mixture.
    None,
    /// Every weight, in tiles of [`tile_width`] targets, each tile source by source.
    Dense(Vec<f64>),
    /// Every weight, for a single lane: a row for each source, filled out to whole vectors.
    Rows(Vec<f64>),
    /// For each target, only the moves that reach it.
    Sparse(Vec<Vec<Edge>>),
}

/// One possible move into a state.
#[derive(Debug, Clone, Copy)]
pub(super) struct Edge {
    pub(super) source: u32,
    /// Its place in the matrix, row by row, for a chain whose weights vary from step to step.
    pub(super) entry: u32,
    pub(super) weight: f64,
}

/// Six sums fill the registers of AVX2.
pub(super) const WIDEST_TILE: usize = 6;

/// How many of the `remaining` targets the next tile takes. Fewer than three would leave the
/// multipliers waiting.
#[inline(always)]
pub(super) fn tile_width(remaining: usize) -> usize {
    match remaining {
        0..=WIDEST_TILE => remaining,
        7 | 8 => 4,
        9 | 10 => 5,
        _ => WIDEST_TILE,
    }
}

impl Moves {
    /// Lays out `matrix` for so many `lanes`. If `varies`, it only says which moves are possible.
    pub(super) fn new(
        matrix: &DMatrix<f64>,
        varies: bool,
        arithmetic: Arithmetic,
        direction: Direction,
        lanes: usize,
    ) -> Self {
        let states = matrix.nrows();
        let place = |source, target| match direction {
            Direction::Forward => (source, target),
            Direction::Backward => (target, source),
        };
        // The leak stands in for smaller weights, whose products would be slow subnormals.
        let least = if arithmetic == Arithmetic::Scaled && !varies { LEAK } else { 5e-324 };
        let kept = |weight: f64| if weight >= least { weight } else { 0.0 };
        let possible = matrix.iter().filter(|&&weight| weight >= least).count();

        if varies || arithmetic == Arithmetic::Log || 4 * possible <= states * states {
            let edge = |source: usize, target| {
                let (from, to) = place(source, target);
                let (source, entry) = (source as u32, (from * states + to) as u32);
                let weight = matrix[(from, to)];
                (weight >= least).then(|| Edge { source, entry, weight: arithmetic.encode(weight) })
            };
            let into = |target| (0..states).filter_map(|source| edge(source, target)).collect();
            return Self::Sparse((0..states).map(into).collect());
        }
        let weight = |source, target| {
            arithmetic.encode(if target < states {
                kept(matrix[place(source, target)])
            } else {
                0.0
            })
        };
        let mut packed = Vec::with_capacity(states * (states + LANES));
        if lanes == 1 {
            for source in 0..states {
                packed.extend(
                    (0..states.next_multiple_of(LANES)).map(|target| weight(source, target)),
                );
            }
            return Self::Rows(packed);
        }
        let mut first = 0;
        while first < states {
            let tile = first..first + tile_width(states - first);
            for source in 0..states {
                packed.extend(tile.clone().map(|target| weight(source, target)));
            }
            first = tile.end;
        }
        Self::Dense(packed)
    }
}
