//! The filter's covariances and gains, from row to row.
//!
//! Two things spare the work. Once they stop changing, they stay until the pattern of missing
//! values changes. And every sequence opens with the same ones, up to its first missing value.

use std::f64::consts::TAU;

use super::covariance::{Covariance, Gain};
use super::padded::Matrix;
use super::sensors::{Gaps, Sensor, SensorCache};
use super::tally::Tally;
use crate::state_space::model::StateSpace;

/// The slot of the state before any row.
pub(super) const START: usize = 0;

/// The covariances at a row.
#[derive(Clone)]
pub(super) struct Step<const N: usize> {
    gaps: Gaps,
    /// Whether the next row has the same covariances, if it has the same gaps.
    steady: bool,
    /// The row's tally, but for its squares.
    pub(super) peak: Tally,
    pub(super) predicted: Covariance<N>,
    pub(super) filtered: Covariance<N>,
}

/// Steps in numbered slots: the start, then the opening, and then those of the rows at hand.
#[derive(Clone)]
pub(super) struct Steps<const N: usize> {
    transposed_transition: Matrix<N>,
    noise: Covariance<N>,
    sensors: SensorCache<N>,
    slots: Vec<Step<N>>,
    /// A place for each column of each slot, filled from the left.
    gains: Vec<Gain<N>>,
    width: usize,
    /// The number of slots that hold the start and the opening, and the most that may.
    opening: usize,
    longest_opening: usize,
    /// The slot of the latest row.
    pub(super) latest: usize,
}

impl<const N: usize> Steps<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let filtered = model
            .start_covariance()
            .map_or_else(|| Covariance::diffuse(model.dimensions()), Covariance::new);
        let (predicted, peak) = (filtered.clone(), Tally::default());
        Self {
            transposed_transition: Matrix::new(&model.transition().transpose()),
            noise: Covariance::new(model.transition_covariance()),
            sensors: SensorCache::new(model.observation(), model.observation_covariance()),
            slots: vec![Step { gaps: 0, steady: false, peak, predicted, filtered }],
            gains: vec![Gain::NONE; model.width()],
            width: model.width(),
            opening: 1,
            longest_opening: 1,
            latest: START,
        }
    }

    /// Goes back to the start. From the second sequence on, up to `rows` of the opening are kept.
    pub(super) fn restart(&mut self, rows: usize) {
        if std::mem::replace(&mut self.latest, START) != START {
            self.longest_opening = rows + 1;
        }
    }

    /// Carries on from a `step` of some time ago.
    pub(super) fn resume(&mut self, step: Step<N>) {
        self.latest = self.opening;
        self.make_room(self.latest);
        // Its gains are gone, so the next row must work out its own.
        self.slots[self.latest] = Step { steady: false, ..step };
    }

    /// Sets memory aside for the steps of so many `rows`, which spares moving them as they come.
    pub(super) fn reserve(&mut self, rows: usize) {
        self.slots
            .reserve_exact((self.longest_opening + 2 + rows).saturating_sub(self.slots.len()));
    }

    /// Whether `slot` holds the same step for every sequence.
    #[inline(always)]
    pub(super) fn is_opening(&self, slot: usize) -> bool {
        slot < self.opening
    }

    #[inline(always)]
    pub(super) fn at(&self, slot: usize) -> &Step<N> {
        &self.slots[slot]
    }

    /// The step in `slot`, its sensors, and the gain of each.
    #[inline(always)]
    pub(super) fn readings(&mut self, slot: usize) -> (&Step<N>, &[Sensor<N>], &[Gain<N>]) {
        let step = &self.slots[slot];
        let sensors = self.sensors.get(step.gaps);
        (step, sensors, &self.gains[slot * self.width..][..sensors.len()])
    }

    /// Moves on to a row with these `gaps`. Unless it `keeps` them, earlier steps are overwritten.
    #[inline(always)]
    pub(super) fn advance(&mut self, gaps: Gaps, keeps: bool) {
        let latest = &self.slots[self.latest];
        if latest.steady && latest.gaps == gaps {
            return;
        }
        let (next, opens) = (self.latest + 1, gaps == 0 && self.is_opening(self.latest));
        if opens && self.is_opening(next) {
            self.latest = next;
            return;
        }
        let slot = if keeps || self.latest == self.opening {
            next.max(self.opening)
        } else {
            self.opening
        };
        self.opening += usize::from(opens && self.opening < self.longest_opening);
        self.work_out(slot, gaps);
    }

    #[inline(always)]
    fn make_room(&mut self, slot: usize) {
        while self.slots.len() <= slot {
            self.slots.extend_from_within(..1);
            self.gains.extend_from_within(..self.width);
        }
    }

    /// Puts the step after the latest in `slot`.
    #[inline(never)]
    fn work_out(&mut self, slot: usize, gaps: Gaps) {
        self.make_room(slot);
        let before = std::mem::replace(&mut self.latest, slot);
        let [last, step] =
            self.slots.get_disjoint_mut([before, slot]).expect("two slots are in use");
        if before == START {
            step.predicted.copy_from(&last.filtered);
        } else {
            step.predicted.set_mapped(&last.filtered, &self.transposed_transition, &self.noise);
        }
        step.steady =
            before != START && gaps == last.gaps && step.predicted.matches(&last.predicted);
        step.gaps = gaps;
        step.filtered.copy_from(&step.predicted);
        let gains = &mut self.gains[slot * self.width..];
        let sensors = self.sensors.get(gaps);
        for (sensor, gain) in sensors.iter().zip(&mut *gains) {
            step.filtered.observe(&sensor.loading, sensor.noise, 0.0, gain);
        }
        step.peak = peak(&gains[..sensors.len()]);
        if !step.predicted.variances.iter().all(|variance| variance.is_finite()) {
            step.peak.ln_peak = f64::NAN;
        }
    }
}

/// The tally of a row that is just as predicted. It takes one logarithm, unless that would overflow.
#[inline(always)]
fn peak<const N: usize>(gains: &[Gain<N>]) -> Tally {
    let (mut tally, mut product) = (Tally::default(), 1.0f64);
    for gain in gains.iter().filter(|gain| gain.precision > 0.0) {
        let factor = gain.precision * TAU.recip();
        if !(product * factor).is_normal() {
            tally.ln_peak += 0.5 * std::mem::replace(&mut product, 1.0).ln();
        }
        product *= factor;
        tally.rows = 1.0;
    }
    tally.ln_peak += 0.5 * product.ln();
    tally
}
