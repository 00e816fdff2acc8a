//! Racing climbs against each other.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::Serialize;

use super::standing::{Standing, has_twins};
use crate::fit::climb::Climb;
use crate::fit::progress::{Stage, Watcher};
use crate::fit::step::Em;
use crate::{Hmm, Result, Sequences};

/// The passes that runners have made by the end of each heat, after which the slower half drops out.
const HEATS: [usize; 3] = [12, 24, 48];
/// The passes allowed to those that are left.
const FINAL: usize = 300;

/// How the search went. The more runs agreed, the likelier that the optimum is the best there is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Starts {
    /// The starts that were tried, random ones and rearrangements of the best.
    pub tried: usize,
    /// Those that were promising enough to be taken to convergence.
    pub finished: usize,
    /// Those that reached the best optimum, to 0.05 nat.
    pub agreed: usize,
    /// Those in which a state collapsed onto equal values. If that is most of them, the data may
    /// not support so many states, and the best sound fit may have the same state twice.
    pub collapsed: usize,
}

#[derive(Clone)]
pub(super) struct Runner<'a> {
    pub(super) climb: Climb<Em<'a>>,
    standing: Standing,
}

impl Runner<'_> {
    pub(super) fn beats(&self, other: &Self) -> bool {
        self.standing.beats(other.standing)
    }
}

/// All the runs made on one set of data.
pub(super) struct Race<'a> {
    em: Em<'a>,
    watcher: &'a Watcher<'a>,
    /// The best few that finished, in order.
    best: Vec<Runner<'a>>,
    /// The best in which a state collapsed, finished or not.
    best_collapsed: Option<Runner<'a>>,
    finished: Vec<Standing>,
    tried: usize,
    collapsed: usize,
}

impl<'a> Race<'a> {
    pub(super) fn new(em: Em<'a>, watcher: &'a Watcher) -> Self {
        Self {
            em,
            watcher,
            best: Vec::new(),
            best_collapsed: None,
            finished: Vec::new(),
            tried: 0,
            collapsed: 0,
        }
    }

    pub(super) fn data(&self) -> &'a Sequences<'a> {
        self.em.data
    }

    pub(super) fn enter_models(&mut self, models: &[Hmm]) -> Result<()> {
        self.enter(models.len(), |index| Ok(models[index].clone()))
    }

    /// Races `count` starts. One that fails drops out, and it is an error only if no run is left.
    pub(super) fn enter(
        &mut self,
        count: usize,
        start: impl Fn(usize) -> Result<Hmm> + Sync,
    ) -> Result<()> {
        let tolerance = 1e-3 + 1e-7 * self.em.data.len() as f64;
        let advanced = |mut climb: Climb<Em<'a>>, passes| {
            climb.advance_to(passes, tolerance)?;
            Ok(Runner { standing: Standing::of(&climb), climb })
        };
        let first = |index| advanced(Climb::new(self.em.clone(), start(index)?)?, HEATS[0]);
        let mut outcomes: Vec<Result<_>> =
            (0..count).into_par_iter().with_max_len(1).map(first).collect();
        self.tried += count;
        for passes in HEATS[1..].iter().copied().chain([FINAL]) {
            let mut field = self.survivors(outcomes)?;
            if field.first().is_none_or(|leader| {
                !self.watcher.allows(Stage::Searching, leader.climb.passes, leader.climb.value())
            }) {
                self.record(field);
                return Ok(());
            }
            let (done, mut running): (Vec<_>, Vec<_>) =
                field.drain(..).partition(|runner| runner.climb.has_converged(tolerance));
            self.record(done);
            let kept = running.len().div_ceil(2).max(2).min(running.len());
            self.note_collapses(&running.split_off(kept));
            outcomes = running
                .into_par_iter()
                .with_max_len(1)
                .map(|runner| advanced(runner.climb, passes))
                .collect();
        }
        let field = self.survivors(outcomes)?;
        self.record(field);
        Ok(())
    }

    fn survivors(&self, outcomes: Vec<Result<Runner<'a>>>) -> Result<Vec<Runner<'a>>> {
        let failure = outcomes.iter().find_map(|outcome| outcome.as_ref().err()).cloned();
        let mut field: Vec<_> = outcomes.into_iter().flatten().collect();
        field.sort_by(by_standing);
        failure.filter(|_| field.is_empty() && self.best.is_empty()).map_or(Ok(field), Err)
    }

    fn note_collapses(&mut self, runners: &[Runner<'a>]) {
        let collapsed = || runners.iter().filter(|runner| !runner.standing.is_sound);
        self.collapsed += collapsed().count();
        self.best_collapsed =
            self.best_collapsed.iter().chain(collapsed()).min_by(|a, b| by_standing(a, b)).cloned();
    }

    fn record(&mut self, runners: Vec<Runner<'a>>) {
        self.note_collapses(&runners);
        self.finished.extend(runners.iter().map(|runner| runner.standing));
        self.best.extend(runners);
        self.best.sort_by(by_standing);
        self.best.dedup_by(|worse, better| !better.beats(worse));
        self.best.truncate(3);
    }

    /// Up to `count` runners at different optima, best first. There is one once any have entered.
    pub(super) fn leaders(&self, count: usize) -> Vec<Runner<'a>> {
        // A fit that is sound only because two of its states are one is no true rival.
        let is_better = |rival: &&Runner| {
            rival.standing.merit > self.best[0].standing.merit
                && has_twins(&self.best[0].climb.point)
        };
        self.best_collapsed
            .iter()
            .filter(is_better)
            .chain(&self.best)
            .take(count)
            .cloned()
            .collect()
    }

    pub(super) fn starts(&self) -> Starts {
        let best = self.leaders(1)[0].standing;
        let agrees = |other: &&Standing| !best.beats(**other) && !other.beats(best);
        Starts {
            tried: self.tried,
            collapsed: self.collapsed,
            finished: self.finished.len(),
            agreed: self.finished.iter().filter(agrees).count(),
        }
    }
}

fn by_standing(a: &Runner, b: &Runner) -> Ordering {
    b.standing.order(a.standing)
}
