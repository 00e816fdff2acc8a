//! The filter's covariances and gains, from row to row.
//!
//! Two things spare the work. Once they stop changing, they stay until the pattern of missing
//! values changes. And every sequence opens with the same ones, up to its first missing value.

use std::f64::consts::TAU;
use std::ops::AddAssign;

use super::covariance::{Covariance, Gain};
use super::diffuse::DiffuseDirections;
use super::observations::{Gaps, ObservationCache, ScalarObservation};
use super::padded::{Matrix, Vector};
use crate::model::StateSpace;

/// The slot of the state before any row.
const START: usize = 0;

/// The covariances at a row.
#[derive(Clone)]
pub(super) struct Step<const N: usize> {
    gaps: Gaps,
    /// Whether the next row has the same covariances, if it has the same gaps.
    steady: bool,
    /// The row's log-likelihood, but for its squares.
    pub(super) peak: LnLikelihood,
    pub(super) predicted: Covariance<N>,
    pub(super) filtered: Covariance<N>,
}

/// Steps in numbered slots: the start, then the opening, and then those of the rows at hand.
#[derive(Clone)]
pub(super) struct Steps<const N: usize> {
    transposed_transition: Matrix<N>,
    noise: Covariance<N>,
    pub(super) observations: ObservationCache<N>,
    slots: Vec<Step<N>>,
    /// A place for each column of each slot, filled from the left.
    gains: Vec<Gain<N>>,
    width: usize,
    /// The number of slots that hold the start and the opening, and the most that may.
    opening: usize,
    longest_opening: usize,
    /// The slot of the latest row.
    pub(super) latest: usize,
    /// Whether the next row is at the time of the latest state, as a sequence's first is.
    pub(super) stays: bool,
    /// Whether the matrices vary by row, so that no two rows share a step.
    varies: bool,
}

impl<const N: usize> Steps<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let mut filtered = model
            .start_covariance()
            .map_or_else(|| Covariance::zero(model.dimensions()), Covariance::new);
        filtered.unknown = DiffuseDirections::along(&model.diffuse_states());
        let (predicted, peak) = (filtered.clone(), LnLikelihood::default());
        Self {
            transposed_transition: Matrix::new(&model.transition().transpose()),
            noise: Covariance::new(model.transition_covariance()),
            observations: ObservationCache::new(
                model.observation(),
                model.observation_covariance(),
            ),
            slots: vec![Step { gaps: 0, steady: false, peak, predicted, filtered }],
            gains: vec![Gain::NONE; model.width()],
            width: model.width(),
            opening: 1,
            longest_opening: 1,
            latest: START,
            stays: true,
            varies: model.varies(),
        }
    }

    /// Goes back to the start. From the second sequence on, up to `rows` of the opening are kept.
    pub(super) fn restart(&mut self, rows: usize) {
        self.stays = true;
        if std::mem::replace(&mut self.latest, START) != START && !self.varies {
            self.longest_opening = rows + 1;
        }
    }

    /// Carries on from a `step` of some time ago.
    pub(super) fn resume(&mut self, step: Step<N>) {
        (self.latest, self.stays) = (self.opening, false);
        self.make_room(self.latest);
        // Its gains are gone, so the next row must work out its own.
        self.slots[self.latest] = Step { steady: false, ..step };
    }

    pub(super) fn set_covariance(&mut self, filtered: Covariance<N>, stays: bool) {
        let (predicted, peak) = (filtered.clone(), LnLikelihood::default());
        self.resume(Step { gaps: Gaps::MAX, steady: false, peak, predicted, filtered });
        self.stays = stays;
    }

    /// Takes the matrices of the next row from `model`.
    pub(super) fn set_model(&mut self, model: &StateSpace) {
        self.transposed_transition = Matrix::new(&model.transition().transpose());
        self.noise = Covariance::new(model.transition_covariance());
        self.observations =
            ObservationCache::new(model.observation(), model.observation_covariance());
    }

    /// Sets the next row's loading, in a model of one column.
    pub(super) fn set_loading(&mut self, loading: Vector<N>) {
        self.observations.set_loading(loading);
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

    /// The step in `slot`, its observations, and the gain of each.
    #[inline(always)]
    pub(super) fn readings(
        &mut self,
        slot: usize,
    ) -> (&Step<N>, &[ScalarObservation<N>], &[Gain<N>]) {
        let step = &self.slots[slot];
        let observations = self.observations.get(step.gaps);
        (step, observations, &self.gains[slot * self.width..][..observations.len()])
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
            (self.latest, self.stays) = (next, false);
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
        let stays = std::mem::take(&mut self.stays);
        if stays {
            step.predicted.copy_from(&last.filtered);
        } else {
            step.predicted.set_mapped(&last.filtered, &self.transposed_transition, &self.noise);
        }
        step.steady =
            !(stays || self.varies) && gaps == last.gaps && step.predicted.matches(&last.predicted);
        step.gaps = gaps;
        step.filtered.copy_from(&step.predicted);
        let gains = &mut self.gains[slot * self.width..];
        let observations = self.observations.get(gaps);
        let (mut softened, mut ln_width) = (0, 0.0);
        for (observation, gain) in observations.iter().zip(&mut *gains) {
            if step.filtered.is_diffuse() {
                let (count, gained) = step.filtered.soften(&observation.loading, observation.noise);
                (softened, ln_width) = (softened + count, ln_width + gained);
            }
            step.filtered.observe(&observation.loading, observation.noise, 0.0, gain);
        }
        step.peak = peak(&gains[..observations.len()]);
        if softened > 0 {
            step.peak.ln_peak += ln_width;
            step.peak.rows -= (softened / self.width) as f64;
        }
        if !step.predicted.variances.iter().all(|variance| variance.is_finite()) {
            step.peak.ln_peak = f64::NAN;
        }
    }
}

/// The log-likelihood of a row that is just as predicted. It takes one logarithm, unless that would overflow.
#[inline(always)]
fn peak<const N: usize>(gains: &[Gain<N>]) -> LnLikelihood {
    let (mut ln_likelihood, mut product) = (LnLikelihood::default(), 1.0f64);
    for gain in gains.iter().filter(|gain| gain.precision > 0.0) {
        let factor = gain.precision * TAU.recip();
        if !(product * factor).is_normal() {
            ln_likelihood.ln_peak += 0.5 * std::mem::replace(&mut product, 1.0).ln();
        }
        product *= factor;
        ln_likelihood.rows = 1.0;
    }
    ln_likelihood.ln_peak += 0.5 * product.ln();
    ln_likelihood
}

/// The log-density of some rows, in parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct LnLikelihood {
    /// The log-density if every value had been just as predicted.
    pub(crate) ln_peak: f64,
    /// The sum of the squared standardised errors of prediction.
    pub(crate) squares: f64,
    /// The number of rows that have a density.
    pub(crate) rows: f64,
}

impl LnLikelihood {
    /// −∞ for impossible rows, and NaN if the state overflowed.
    pub(crate) fn ln_density(&self) -> f64 {
        self.ln_peak - 0.5 * self.squares
    }

    pub(crate) fn times(self, weight: f64) -> Self {
        let Self { ln_peak, squares, rows } = self;
        Self { ln_peak: weight * ln_peak, squares: weight * squares, rows: weight * rows }
    }
}

impl AddAssign for LnLikelihood {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.ln_peak += other.ln_peak;
        self.squares += other.squares;
        self.rows += other.rows;
    }
}
