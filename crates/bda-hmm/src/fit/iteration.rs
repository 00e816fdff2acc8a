//! A run of EM, or of any iteration that never lowers its objective. Plain steps alternate with
//! extrapolations, which are kept only if they gain.

use super::progress::{Stage, Stop, Watcher};
use crate::Result;

/// An iteration such as EM.
pub(super) trait Iteration {
    type Point: Clone;

    /// The objective at `point`, and a point where it is no lower.
    fn step(&mut self, point: &Self::Point) -> Result<(f64, Self::Point)>;

    /// The expected number of rows in each state at the last step, if it knows.
    fn occupancy(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Takes note of a step, for the sake of later extrapolations.
    fn remember(&mut self, _from: &Self::Point, _to: &Self::Point) {}

    /// A guess at where some `steps` more would lead, after the last one noted, which gave `next`.
    fn extrapolate(&self, _next: &Self::Point, _steps: f64) -> Option<Self::Point> {
        None
    }
}

/// Where a run ended.
pub(super) struct Optimum<P> {
    pub(super) point: P,
    /// The objective at each point that was kept. The last is that of `point`.
    pub(super) trace: Vec<f64>,
    pub(super) stop: Stop,
    /// The [occupancy](Iteration::occupancy) near `point`.
    pub(super) occupancy: Vec<f64>,
}

/// A run that can be taken up again.
#[derive(Clone)]
pub(super) struct EmRun<A: Iteration> {
    pub(super) iteration: A,
    pub(super) point: A::Point,
    pub(super) passes: usize,
    trace: Vec<f64>,

    next: A::Point,
    /// Whether the last move was a plain step, so that an extrapolation is due.
    has_stepped: bool,
    /// How many steps ahead the next extrapolation is to go.
    reach: f64,
    /// What the last plain step gained, and what the last two cycles of a step and an extrapolation did.
    step_gain: f64,
    cycle_gains: [f64; 2],
}

impl<A: Iteration> EmRun<A> {
    const LEAST_REACH: f64 = 2.0;
    /// Short, since a long extrapolation from a rough start often lands in a poorer basin.
    const FIRST_REACH: f64 = 3.0;
    const MOST_REACH: f64 = 1e7;

    pub(super) fn new(mut iteration: A, point: A::Point) -> Result<Self> {
        let (value, next) = iteration.step(&point)?;
        iteration.remember(&point, &next);
        let (step_gain, cycle_gains) = (f64::INFINITY, [f64::INFINITY; 2]);

        Ok(Self {
            iteration,
            point,
            passes: 1,
            trace: vec![value],
            next,
            has_stepped: false,
            reach: Self::FIRST_REACH,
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

    /// Goes on to convergence, for at most `passes` more passes.
    pub(super) fn finish(
        mut self,
        passes: usize,
        tolerance: f64,
        watcher: &Watcher,
    ) -> Result<Optimum<A::Point>> {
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
        Ok(Optimum {
            point: self.point,
            trace: self.trace,
            stop,
            occupancy: self.iteration.occupancy(),
        })
    }

    fn advance(&mut self) -> Result<()> {
        let before = self.value();
        if std::mem::take(&mut self.has_stepped) && self.try_extrapolating() {
            self.cycle_gains = [self.cycle_gains[1], self.value() - before + self.step_gain];
            return Ok(());
        }
        let (value, after) = self.step_from(&self.next.clone())?;
        self.step_gain = value - before;
        // The first step may lose: it brings a given model within the fit's constraints.
        if self.passes == 2 && self.step_gain < 0.0 {
            self.step_gain = -self.step_gain;
        }
        if self.step_gain >= 0.0 {
            (self.point, self.has_stepped) = (std::mem::replace(&mut self.next, after), true);
            self.trace.push(value);
        }
        Ok(())
    }

    fn step_from(&mut self, point: &A::Point) -> Result<(f64, A::Point)> {
        self.passes += 1;
        self.iteration.step(point).inspect(|(_, next)| self.iteration.remember(point, next))
    }

    /// Extrapolates and then steps, which puts right any overshoot. Keeps the result if it gains.
    fn try_extrapolating(&mut self) -> bool {
        let (least, slack) = (self.value(), 1.0 + 10.0 * self.step_gain);
        let landing = self.iteration.extrapolate(&self.next, self.reach).and_then(|target| {
            let (_, point) =
                self.step_from(&target).ok().filter(|(value, _)| *value >= least - slack)?;
            let (value, next) = self.step_from(&point).ok().filter(|(value, _)| *value >= least)?;
            Some((point, value, next))
        });
        let Some((point, value, next)) = landing else {
            self.reach = (self.reach / 6.0).max(Self::LEAST_REACH);
            return false;
        };
        self.reach = (self.reach * 3.0).min(Self::MOST_REACH);
        (self.point, self.next) = (point, next);
        self.trace.push(value);
        true
    }
}

/// Exactly `steps` plain steps. Unless interrupted, the trace stops short of the last point, which
/// the caller can score more cheaply than a step can.
pub(super) fn plain_steps<A: Iteration>(
    iteration: &mut A,
    mut point: A::Point,
    steps: usize,
    watcher: &Watcher,
) -> Result<Optimum<A::Point>> {
    let mut trace = Vec::new();
    for step in 0..steps {
        let (value, next) = iteration.step(&point)?;
        trace.push(value);
        if !watcher.allows(Stage::Climbing, step, value) {
            return Ok(Optimum {
                point,
                trace,
                stop: Stop::Interrupted,
                occupancy: iteration.occupancy(),
            });
        }
        point = next;
    }

    Ok(Optimum { point, trace, stop: Stop::StepsDone, occupancy: iteration.occupancy() })
}
