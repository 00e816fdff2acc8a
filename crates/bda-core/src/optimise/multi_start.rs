//! Multi-start optimisation by successive halving (Jamieson and Talwalkar, 2016).
//!
//! Every start is run for a few steps. The better half goes on for twice as many, and so on, so that
//! most of the work goes to the runs that may win.

use rayon::prelude::*;
use serde::Serialize;

use super::progress::{Stage, Watcher};
use crate::sequences::Result;

/// Optima this close, in nats, count as one.
const SAME: f64 = 0.05;
/// How many different optima are remembered.
const KEPT: usize = 3;

/// A local maximisation that can be paused and taken up again.
pub trait Run: Clone + Send {
    /// Goes on until it converges, or has made `steps` steps in all.
    fn advance_to(&mut self, steps: usize) -> Result<()>;

    fn has_converged(&self) -> bool;

    /// What runs are ranked by, in nats.
    fn objective(&self) -> f64;

    /// Whether it is on a floor that keeps the likelihood bounded.
    fn has_collapsed(&self) -> bool {
        false
    }
}

/// How the search went. The more runs agreed, the likelier that the optimum is the best there is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Starts {
    /// The starts that were tried: random ones, and split-and-merge moves from the best.
    pub tried: usize,
    /// Those that were promising enough to be taken to convergence.
    pub finished: usize,
    /// Those that reached the best optimum, to 0.05 nat.
    pub agreed: usize,
    /// Those of the finished in which a state came to hold a single value.
    pub collapsed: usize,
}

/// All the runs made on one objective.
pub struct MultiStart<'a, R> {
    watcher: &'a Watcher<'a>,
    /// The steps that a run has made by the end of each round. After each but the last, the worse
    /// half drops out.
    rounds: Vec<usize>,
    /// The best few optima, in order.
    best: Vec<R>,
    /// The objective of each run that finished.
    finished: Vec<f64>,
    tried: usize,
    collapsed: usize,
}

impl<'a, R: Run> MultiStart<'a, R> {
    pub fn new(rounds: Vec<usize>, watcher: &'a Watcher<'a>) -> Self {
        Self { watcher, rounds, best: Vec::new(), finished: Vec::new(), tried: 0, collapsed: 0 }
    }

    /// Runs `count` more starts, and says whether one of them is the new best. A run that fails
    /// drops out, which is an error only if there is no optimum at all.
    pub fn run(&mut self, count: usize, start: impl Fn(usize) -> Result<R> + Sync) -> Result<bool> {
        let before = self.best.first().map_or(f64::NEG_INFINITY, R::objective);
        let advanced = |mut run: R, steps| run.advance_to(steps).map(|()| run);
        let rounds = self.rounds.clone();
        let first = |index| advanced(start(index)?, rounds[0]);
        let mut runs =
            self.ranked((0..count).into_par_iter().with_max_len(1).map(first).collect())?;
        self.tried += count;
        for pair in rounds.windows(2) {
            let may_go_on =
                |best: &R| self.watcher.allows(Stage::Searching, pair[0], best.objective());
            if !runs.first().is_some_and(may_go_on) {
                break;
            }
            let (done, mut going): (_, Vec<_>) = runs.into_iter().partition(R::has_converged);
            self.record(done);
            going.truncate(going.len().div_ceil(2).max(2));
            let next = going.into_par_iter().with_max_len(1).map(|run| advanced(run, pair[1]));
            runs = self.ranked(next.collect())?;
        }
        self.record(runs);
        Ok(self.best.first().is_some_and(|best| best.objective() > before + SAME))
    }

    fn ranked(&self, outcomes: Vec<Result<R>>) -> Result<Vec<R>> {
        let failure = outcomes.iter().find_map(|outcome| outcome.as_ref().err()).cloned();
        let mut runs: Vec<_> = outcomes.into_iter().flatten().collect();
        runs.sort_by(|a, b| b.objective().total_cmp(&a.objective()));
        failure.filter(|_| runs.is_empty() && self.best.is_empty()).map_or(Ok(runs), Err)
    }

    fn record(&mut self, runs: Vec<R>) {
        self.collapsed += runs.iter().filter(|run| run.has_collapsed()).count();
        self.finished.extend(runs.iter().map(R::objective));
        self.best.extend(runs);
        self.best.sort_by(|a, b| b.objective().total_cmp(&a.objective()));
        self.best.dedup_by(|worse, better| worse.objective() >= better.objective() - SAME);
        self.best.truncate(KEPT);
    }

    /// The runs at the best few optima, in order. There is one once any start has been run.
    pub fn best(&self) -> &[R] {
        &self.best
    }

    pub fn starts(&self) -> Starts {
        let least = self.best[0].objective() - SAME;
        Starts {
            tried: self.tried,
            finished: self.finished.len(),
            agreed: self.finished.iter().filter(|&&objective| objective >= least).count(),
            collapsed: self.collapsed,
        }
    }
}
