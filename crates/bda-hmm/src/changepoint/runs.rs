//! The candidates for the present segment, and their weights.

use bda_core::dispatch;
use bda_core::log_space::{ln_add_exp, softmax};
use bda_core::simd::{self, f64x8, prelude::*};

use super::thinning;

/// What became of a candidate when neighbours merged.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fate {
    /// The place, after merging, of the candidate that took its weight.
    pub heir: usize,
    /// Its part of the heir's weight.
    pub share: f64,
    /// Whether it is the heir.
    pub survives: bool,
}

/// One entry per candidate, oldest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Runs {
    /// The first row of the segment.
    pub starts: Vec<usize>,
    /// The probability of that start, given the rows so far, as [`Runs::weigh`] left it.
    pub probabilities: Vec<f64>,
    /// The same in logs, which do not underflow. A candidate far behind can still come back.
    ln_weights: Vec<f64>,
    /// The log-probability of the best segmentation that ends so, less that of the best of all.
    ln_paths: Vec<f64>,
    /// The candidate that ends the best segmentation.
    best_path: usize,
}

impl Runs {
    /// Adds a segment that starts at `row`, with these log odds against all the others together.
    pub(super) fn begin(&mut self, row: usize, ln_odds: f64, ln_path_odds: f64) {
        self.starts.push(row);
        self.ln_weights.push(ln_odds);
        self.ln_paths.push(ln_path_odds);
    }

    /// Multiplies each weight by its density for a row and normalises. Returns the log of the sum.
    pub(super) fn weigh(&mut self, ln_densities: &[f64]) -> f64 {
        add(&mut self.ln_weights, ln_densities);
        self.probabilities.clone_from(&self.ln_weights);
        let ln_total = softmax(&mut self.probabilities);
        subtract(&mut self.ln_weights, ln_total);

        add(&mut self.ln_paths, ln_densities);
        let best = greatest(&self.ln_paths);
        if self.ln_paths.get(self.best_path) != Some(&best) {
            self.best_path = self.ln_paths.iter().position(|&path| path == best).unwrap_or(0);
        }
        subtract(&mut self.ln_paths, best);
        ln_total
    }

    /// The first row of the last segment of the most probable segmentation so far.
    pub(super) fn best_path_start(&self) -> usize {
        self.starts[self.best_path]
    }

    /// Merges neighbours until `keep` are left, before row `now`.
    pub(super) fn thin(&mut self, keep: usize, now: usize) -> Vec<Fate> {
        // A candidate matters if it is probable, or if it may end the most probable segmentation.
        let importance = self.ln_weights.iter().zip(&self.ln_paths).map(|(a, b)| a.max(*b));
        let heirs = thinning::heirs(&self.starts, importance.collect(), now, keep);
        let before = std::mem::take(self);

        let mut places = vec![0; heirs.len()];
        for index in (0..heirs.len()).filter(|&index| heirs[index] == index) {
            places[index] = self.starts.len();
            self.begin(before.starts[index], before.ln_weights[index], before.ln_paths[index]);
        }
        for (index, &heir) in heirs.iter().enumerate().filter(|&(index, &heir)| heir != index) {
            let weight = &mut self.ln_weights[places[heir]];
            *weight = ln_add_exp(*weight, before.ln_weights[index]);
        }
        let fate = |(index, &heir): (usize, &usize)| {
            let (own, merged) = (before.ln_weights[index], self.ln_weights[places[heir]]);
            let share = if own == merged { 1.0 } else { (own - merged).exp() };
            Fate { heir: places[heir], share, survives: heir == index }
        };
        heirs.iter().enumerate().map(fate).collect()
    }
}

fn add(values: &mut [f64], terms: &[f64]) {
    dispatch!(_ => values.iter_mut().zip(terms).for_each(|(value, term)| *value += term));
}

fn subtract(values: &mut [f64], term: f64) {
    dispatch!(_ => values.iter_mut().for_each(|value| *value -= term));
}

fn greatest(values: &[f64]) -> f64 {
    let lanes = dispatch!(s => {
        let least = f64x8::splat(s, f64::NEG_INFINITY);
        simd::fold(s, least, [values], #[inline(always)] |best, [x]| x.simd_gt(best).select(x, best))
            .to_array()
    });
    lanes.into_iter().fold(f64::NEG_INFINITY, f64::max)
}
