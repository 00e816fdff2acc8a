//! Repeating a step that never lowers an objective, with leaps that are kept only if they pay.

use super::progress::{Stage, Stop, Watcher};
use crate::Result;

/// An iteration such as EM.
pub(super) trait Ascent {
    type Point: Clone;

    /// The objective at `point`, and a point where it is no lower.
    fn step(&mut self, point: &Self::Point) -> Result<(f64, Self::Point)>;

    /// A guess at where three successive points lead, and how many steps' worth it is.
    fn leap(&self, _points: [&Self::Point; 3], _longest: f64) -> Option<(Self::Point, f64)> {
        None
    }
}

/// The end of a climb.
pub(super) struct Summit<P> {
    pub(super) point: P,
    /// The objective at each point that was kept. The last is that of `point`.
    pub(super) trace: Vec<f64>,
    pub(super) stop: Stop,
}

/// A climb that can be taken up again.
#[derive(Clone)]
pub(super) struct Climb<A: Ascent> {
    pub(super) ascent: A,
    pub(super) point: A::Point,
    pub(super) passes: usize,
    trace: Vec<f64>,
    /// The point of which `point` is the plain successor, if any.
    previous: Option<A::Point>,
    next: A::Point,
    longest_leap: f64,
    /// What the last plain step gained, and what the last two cycles of a step and a leap did.
    step_gain: f64,
    cycle_gains: [f64; 2],
}

impl<A: Ascent> Climb<A> {
    const SHORTEST_LIMIT: f64 = 4.0;

    pub(super) fn new(mut ascent: A, point: A::Point) -> Result<Self> {
        let (value, next) = ascent.step(&point)?;
        let (step_gain, cycle_gains) = (f64::INFINITY, [f64::INFINITY; 2]);
        let longest_leap = Self::SHORTEST_LIMIT;
        Ok(Self {
            ascent,
            point,
            passes: 1,
            trace: vec![value],
            previous: None,
            next,
            longest_leap,
            step_gain,
            cycle_gains,
        })
    }

    pub(super) fn value(&self) -> f64 {
        self.trace[self.trace.len() - 1]
    }

    /// Whether less than about `tolerance` is left to gain.
    pub(super) fn has_converged(&self, tolerance: f64) -> bool {
        self.step_gain < tolerance / 100.0 || self.cycle_gains.iter().all(|&gain| gain < tolerance)
    }

    /// Goes on until it converges, or has made `passes` passes over the data in all.
    pub(super) fn advance_to(&mut self, passes: usize, tolerance: f64) -> Result<()> {
        while self.passes < passes && !self.has_converged(tolerance) {
            self.advance()?;
        }
        Ok(())
    }

    /// Goes on to the top, for at most `passes` more passes.
    pub(super) fn finish(
        mut self,
        passes: usize,
        tolerance: f64,
        watcher: &Watcher,
    ) -> Result<Summit<A::Point>> {
        let limit = self.passes.saturating_add(passes);
        let stop = loop {
            // Rounding alone can lower the objective by a little.
            if self.step_gain < -(1e3 * tolerance + 1e-12 * self.value().abs()) {
                break Stop::Decreased;
            } else if self.has_converged(tolerance) {
                break if watcher.is_interrupted() { Stop::Interrupted } else { Stop::Converged };
            } else if !watcher.allows(Stage::Climbing, self.trace.len() - 1, self.value()) {
                break Stop::Interrupted;
            } else if self.passes >= limit {
                break Stop::StepLimit;
            }
            self.advance()?;
        };
        Ok(Summit { point: self.point, trace: self.trace, stop })
    }

    fn advance(&mut self) -> Result<()> {
        let before = self.value();
        if self.previous.take().is_some_and(|previous| self.try_leap(&previous)) {
            self.cycle_gains = [self.cycle_gains[1], self.value() - before + self.step_gain];
            return Ok(());
        }
        self.passes += 1;
        let (value, after) = self.ascent.step(&self.next)?;
        self.step_gain = value - before;
        // The first step may lose: it brings a given model within the fit's constraints.
        if self.passes == 2 && self.step_gain < 0.0 {
            self.step_gain = -self.step_gain;
        }
        if self.step_gain >= 0.0 {
            let point = std::mem::replace(&mut self.next, after);
            self.previous = Some(std::mem::replace(&mut self.point, point));
            self.trace.push(value);
        }
        Ok(())
    }

    /// Leaps and then steps, which puts right what the leap overshot. Keeps the result if it gains.
    fn try_leap(&mut self, previous: &A::Point) -> bool {
        let Some((target, length)) =
            self.ascent.leap([previous, &self.point, &self.next], self.longest_leap)
        else {
            return false;
        };
        let least = self.value();
        let mut step = |point: &A::Point, least: f64| {
            self.passes += 1;
            self.ascent.step(point).ok().filter(|(value, _)| *value >= least)
        };
        let settled =
            step(&target, least - 1.0 - 10.0 * self.step_gain).map(|(_, settled)| settled);
        let Some((point, (value, next))) =
            settled.and_then(|point| step(&point, least).map(|result| (point, result)))
        else {
            self.longest_leap = (length / 4.0).max(Self::SHORTEST_LIMIT);
            return false;
        };
        if length == self.longest_leap {
            self.longest_leap *= 4.0;
        }
        (self.point, self.next) = (point, next);
        self.trace.push(value);
        true
    }
}

/// Exactly `steps` plain steps. Unless interrupted, the trace stops short of the last point, which
/// the caller can score more cheaply than a step can.
pub(super) fn walk<A: Ascent>(
    ascent: &mut A,
    mut point: A::Point,
    steps: usize,
    watcher: &Watcher,
) -> Result<Summit<A::Point>> {
    let mut trace = Vec::new();
    for step in 0..steps {
        let (value, next) = ascent.step(&point)?;
        trace.push(value);
        if !watcher.allows(Stage::Climbing, step, value) {
            return Ok(Summit { point, trace, stop: Stop::Interrupted });
        }
        point = next;
    }

    Ok(Summit { point, trace, stop: Stop::StepsDone })
}
