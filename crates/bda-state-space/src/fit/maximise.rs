//! Runs the shared optimiser from several starts.

use bda_core::optimise::progress::{Stage, Watcher};
use bda_core::optimise::{MultiStart, QuasiNewton, Run};

use crate::{Error, Result, Stop};

/// The steps that a run has made when the worse half first drops out.
const FIRST_ROUND: usize = 15;

/// The value and gradient at a point, in the coordinates of the start with this index.
type Objective<'a> = dyn Fn(usize, &[f64]) -> Option<(f64, Vec<f64>)> + Sync + 'a;

/// Where a run ended.
#[derive(Clone)]
pub(super) struct Optimum {
    pub(super) start: usize,
    pub(super) run: QuasiNewton,
    pub(super) stop: Stop,
}

impl Optimum {
    /// The number of its steps, and why they ended.
    pub(super) fn ending(&self) -> (usize, Stop) {
        (self.run.steps(), self.stop)
    }
}

/// The limits on the runs of a fit.
#[derive(Clone, Copy)]
pub(super) struct Maximiser<'a> {
    pub(super) watcher: &'a Watcher<'a>,
    pub(super) max_steps: usize,
    pub(super) stage: Stage,
}

#[derive(Clone)]
struct Candidate<'a> {
    objective: &'a Objective<'a>,
    maximiser: Maximiser<'a>,
    latest: Optimum,
}

impl Run for Candidate<'_> {
    fn advance_to(&mut self, steps: usize) -> Result<()> {
        let (Maximiser { watcher, stage, .. }, Optimum { start, run, stop }) =
            (self.maximiser, &mut self.latest);
        let proceed = &mut |step, value| watcher.allows(stage, step, value);
        let more = steps.saturating_sub(run.steps());
        *stop = run.advance(&mut |at| (self.objective)(*start, at), more, proceed);
        Ok(())
    }

    fn has_converged(&self) -> bool {
        self.latest.stop == Stop::Converged
    }

    fn objective(&self) -> f64 {
        self.latest.run.value()
    }
}

impl Maximiser<'_> {
    /// The same limits, for runs that only compete for a place in the final ones.
    pub(super) fn searching(self, max_steps: usize) -> Self {
        Self { stage: Stage::Searching, max_steps: max_steps.min(self.max_steps), ..self }
    }

    /// The best few optima from these `starts`, in order. There is at least one.
    pub(super) fn optima(self, objective: &Objective, starts: &[Vec<f64>]) -> Result<Vec<Optimum>> {
        let halvings = starts.len().div_ceil(3).next_power_of_two().ilog2();
        let first = FIRST_ROUND + starts.first().map_or(0, Vec::len).min(FIRST_ROUND);
        let rounds =
            (0..halvings).map(|round| first << round).filter(|&steps| steps < self.max_steps);
        let mut search = MultiStart::new(rounds.chain([self.max_steps]).collect(), self.watcher);
        search.run(starts.len(), |start| {
            let run = QuasiNewton::new(&mut |at| objective(start, at), &starts[start])
                .ok_or_else(no_model)?;
            Ok(Candidate {
                objective,
                maximiser: self,
                latest: Optimum { start, run, stop: Stop::StepLimit },
            })
        })?;
        let optima: Vec<_> =
            search.best().iter().map(|candidate| candidate.latest.clone()).collect();
        if optima.is_empty() { Err(no_model()) } else { Ok(optima) }
    }
}

pub(super) fn no_model() -> Error {
    Error::Invalid("no model gives the data a finite likelihood".into())
}
