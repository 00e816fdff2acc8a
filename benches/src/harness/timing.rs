//! The rule by which every side is timed.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

/// How long to go on repeating a job, in seconds. The first run only warms it up.
#[derive(Serialize)]
pub(super) struct Patience {
    /// Stop after this many warm runs, once they have taken `least`.
    warm_runs: usize,
    least: f64,
    /// Stop once the warm runs have taken this long, however few they are.
    most: f64,
    /// Do not repeat a job that takes this long: warming up is a small part of it.
    once: f64,
}

pub(super) const PATIENCE: Patience = Patience { warm_runs: 3, least: 0.1, most: 0.5, once: 1.5 };

/// The shortest of a few runs in seconds, and the last result.
pub(super) fn best_time<T>(mut run: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let (mut best, mut warm, mut warm_runs) = (f64::INFINITY, 0.0, 0);
    loop {
        let start = Instant::now();
        let result = black_box(run()?);
        let seconds = start.elapsed().as_secs_f64();
        best = best.min(seconds);
        if warm_runs > 0 {
            warm += seconds;
        }
        let enough = warm_runs >= PATIENCE.warm_runs && warm >= PATIENCE.least;
        if enough || warm >= PATIENCE.most || seconds >= PATIENCE.once {
            return Ok((best, result));
        }
        warm_runs += 1;
    }
}
