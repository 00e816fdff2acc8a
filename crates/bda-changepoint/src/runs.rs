//! The candidates for the present segment, and their weights.

use bda_core::dispatch;
use bda_core::log_space::ln_add_exp;
use bda_core::simd::{self, Simd, f64x8, prelude::*};
use serde::{Deserialize, Serialize};

/// What became of a candidate when neighbours merged.
#[derive(Debug, Clone, Copy)]
pub(super) struct Merger {
    /// The place, after merging, of the candidate that took its weight.
    pub survivor: usize,
    /// Its part of the survivor's weight.
    pub share: f64,
    /// Whether it is the survivor.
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

/// A saved candidate. JSON has no −∞, so that is `None`.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredRun {
    start: usize,
    ln_probability: Option<f64>,
    ln_path: Option<f64>,
}

impl Runs {
    pub(super) fn stored(&self) -> Vec<StoredRun> {
        let finite = |ln: f64| ln.is_finite().then_some(ln);
        let store = |(index, &start): (usize, &usize)| StoredRun {
            start,
            ln_probability: finite(self.ln_weights[index]),
            ln_path: finite(self.ln_paths[index]),
        };
        self.starts.iter().enumerate().map(store).collect()
    }

    pub(super) fn from_stored(stored: &[StoredRun]) -> Self {
        let (mut runs, ln) = (Self::default(), |ln: Option<f64>| ln.unwrap_or(f64::NEG_INFINITY));
        stored
            .iter()
            .for_each(|run| runs.begin(run.start, ln(run.ln_probability), ln(run.ln_path)));
        runs.probabilities = runs.ln_weights.iter().map(|ln| ln.exp()).collect();
        runs
    }

    /// Adds a segment that starts at `row`, with these log odds against all the others together.
    pub(super) fn begin(&mut self, row: usize, ln_odds: f64, ln_path_odds: f64) {
        self.starts.push(row);
        self.ln_weights.push(ln_odds);
        self.ln_paths.push(ln_path_odds);
    }

    /// Multiplies each weight by its density for a row, and normalises over the first `eligible`.
    /// Returns the log of their sum, which is NaN if a density is.
    pub(super) fn weigh(&mut self, ln_densities: &[f64], eligible: usize) -> f64 {
        self.probabilities.resize(self.starts.len(), 0.0);
        let ln_total = dispatch!(s => {
            let heaviest = add_and_find_greatest(s, &mut self.ln_weights, ln_densities, eligible);
            let best = add_and_find_greatest(s, &mut self.ln_paths, ln_densities, eligible);
            let (weights, out) = (&self.ln_weights[..eligible], &mut self.probabilities[..eligible]);
            let total = exponentiate(s, weights, heaviest, out);
            let (scale, ln_total) = (total.recip(), heaviest + total.ln());
            self.probabilities.iter_mut().for_each(|probability| *probability *= scale);
            self.ln_weights.iter_mut().for_each(|weight| *weight -= ln_total);
            self.ln_paths.iter_mut().for_each(|path| *path -= best);
            ln_total
        });
        if self.ln_paths.get(self.best_path) != Some(&0.0) {
            self.best_path = self.ln_paths.iter().position(|&path| path == 0.0).unwrap_or(0);
        }
        ln_total
    }

    /// The first row of the last segment of the most probable segmentation so far.
    pub(super) fn best_path_start(&self) -> usize {
        self.starts[self.best_path]
    }

    /// The log of how much each candidate matters: it does if it is probable, or if it may end the
    /// most probable segmentation.
    pub(super) fn ln_importance(&self) -> Vec<f64> {
        self.ln_weights.iter().zip(&self.ln_paths).map(|(a, b)| a.max(*b)).collect()
    }

    pub(super) fn most_probable(&self) -> Option<usize> {
        let weight = |index: &usize| self.probabilities[*index];
        (0..self.probabilities.len()).max_by(|a, b| weight(a).total_cmp(&weight(b)))
    }

    /// Gives each candidate's weight to its survivor. One that is its own survivor survives.
    pub(super) fn merge(&mut self, survivors: &[usize]) -> Vec<Merger> {
        let room = || Vec::with_capacity(survivors.len());
        let (probabilities, ln_weights, ln_paths) = (room(), room(), room());
        let starts = Vec::with_capacity(survivors.len());
        let before = std::mem::replace(
            self,
            Self { starts, probabilities, ln_weights, ln_paths, best_path: 0 },
        );

        let mut places = vec![0; survivors.len()];
        for index in (0..survivors.len()).filter(|&index| survivors[index] == index) {
            places[index] = self.starts.len();
            self.begin(before.starts[index], before.ln_weights[index], before.ln_paths[index]);
        }
        for (index, &survivor) in
            survivors.iter().enumerate().filter(|&(index, &survivor)| survivor != index)
        {
            let weight = &mut self.ln_weights[places[survivor]];
            *weight = ln_add_exp(*weight, before.ln_weights[index]);
        }
        let merger = |(index, &survivor): (usize, &usize)| {
            let (own, merged) = (before.ln_weights[index], self.ln_weights[places[survivor]]);
            let share = if own == merged { 1.0 } else { (own - merged).exp() };
            Merger { survivor: places[survivor], share, survives: survivor == index }
        };
        survivors.iter().enumerate().map(merger).collect()
    }
}

#[inline(always)]
fn add_and_find_greatest<S: Simd>(simd: S, values: &mut [f64], terms: &[f64], among: usize) -> f64 {
    values.iter_mut().zip(terms).for_each(|(value, term)| *value += term);
    let least = f64x8::splat(simd, f64::NEG_INFINITY);
    let lanes = simd::fold(
        simd,
        least,
        [&values[..among]],
        #[inline(always)]
        |best, [x]| x.simd_gt(best).select(x, best),
    );
    lanes.to_array().into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// Writes exp(each of `values` − `greatest`) to `out`, and returns their sum. NaN stays NaN.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, values: &[f64], greatest: f64, out: &mut [f64]) -> f64 {
    simd::update(
        simd,
        out,
        [values],
        #[inline(always)]
        |_, [x]| x.simd_eq(x).select(simd::exp_nonpositive(x - greatest), x),
    );
    let (whole, rest) = out.as_chunks();
    let mut sums = f64x8::splat(simd, 0.0);
    for chunk in whole {
        sums += f64x8::load_array_ref(simd, chunk);
    }
    sums.reduce_sum() + rest.iter().sum::<f64>()
}
