//! The Rauch-Tung-Striebel smoother, and draws of whole paths.
//!
//! Both condition each filtered state on the state after it. That is one more set of readings, so
//! singular noise and a diffuse start need nothing beyond what the filter has.

use bda_core::Rows;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::covariance::Covariance;
use super::filter::Tally;
use super::padded::{Matrix, Vector, with_padding};
use super::sensors::{Sensor, sensors};
use super::tape::{Stretch, Tape};
use crate::Sequences;
use crate::state_space::batches::Span;
use crate::state_space::model::StateSpace;

/// Where the smoother writes: `dimensions` means and sds for each row, and matrices if wanted.
pub(in crate::state_space) struct Estimate<'a> {
    pub(in crate::state_space) means: &'a mut [f64],
    pub(in crate::state_space) sds: &'a mut [f64],
    pub(in crate::state_space) covariances: Option<&'a mut [DMatrix<f64>]>,
}

/// A state given the next one: its mean moves by `gain` × the next state's distance from its
/// prediction, and the covariance that remains.
#[inline]
fn given_next<const N: usize>(
    stretch: &Stretch<N>,
    next: &[Sensor<N>],
) -> (Matrix<N>, Covariance<N>) {
    let mut remaining = stretch.filtered.clone();
    let mut gain = Matrix::zeros(remaining.directions.len());
    for sensor in next {
        if sensor.noise == 0.0 && is_spent(sensor, &remaining, &stretch.predicted) {
            continue;
        }
        let step = remaining.observe(&sensor.loading, sensor.noise).vector;
        gain.iter_mut().for_each(|column| *column -= step * sensor.loading.dot(column));
        sensor.weights.iter().for_each(|&(column, weight)| gain[column] += step * weight);
    }
    (gain, remaining)
}

/// Whether an exact reading of the next state is known so nearly already that its news would be
/// mostly the rounding error of its terms. The pass back would amplify that without limit.
fn is_spent<const N: usize>(
    sensor: &Sensor<N>,
    state: &Covariance<N>,
    predicted: &Covariance<N>,
) -> bool {
    let variances = predicted.diagonal();
    let terms = sensor.weights.iter().map(|&(axis, weight)| weight * weight * variances[axis]);
    !predicted.is_diffuse() && state.variance_along(&sensor.loading) < 1e-18 * terms.sum::<f64>()
}

/// Smooths consecutive `sequences` of `rows`. The output begins at the first of them.
pub(in crate::state_space) fn smooth(
    model: &StateSpace,
    rows: Rows,
    sequences: &[Span],
    out: Estimate,
) -> Tally {
    with_padding!(model.dimensions(), smooth_padded(model, rows, sequences, out))
}

fn smooth_padded<const N: usize>(
    model: &StateSpace,
    rows: Rows,
    sequences: &[Span],
    mut out: Estimate,
) -> Tally {
    let next = sensors(model.transition(), model.transition_covariance(), 0);
    let (mut tape, mut total) = (Tape::<N>::new(model), Tally::default());
    for (sequence, _) in sequences {
        // The next state's smoothed covariance, and its smoothed mean less its predicted one.
        // Working in such differences keeps their digits when the means are large.
        let (mut later, mut distance) = (None::<Covariance<N>>, Vector::ZERO);
        total += tape.play_backwards(rows.slice(sequence.clone()), |tape, first| {
            for stretch in tape.stretches.iter().rev() {
                let (gain, remaining) = given_next(stretch, &next);
                let (size, mut steady, mut sds) = (gain.len(), false, Vector::ZERO);
                for row in stretch.rows.clone().rev() {
                    if !steady {
                        let covariance = match &later {
                            Some(later) => later.mapped(&gain, &remaining),
                            None => stretch.filtered.clone(),
                        };
                        steady = later.as_ref().is_some_and(|later| covariance.matches(later));
                        sds = covariance.diagonal().zip_with(&sds, |variance, _| variance.sqrt());
                        later = Some(covariance);
                    }
                    let (predicted, shift) = tape.means[row];
                    distance = gain.times(&distance) + shift;
                    let row = sequence.start - sequences[0].0.start + first + row;
                    out.means[row * size..][..size]
                        .copy_from_slice(&(predicted + distance)[..size]);
                    out.sds[row * size..][..size].copy_from_slice(&sds[..size]);
                    if let (Some(covariances), Some(covariance)) = (&mut out.covariances, &later) {
                        covariances[row] = covariance.unpadded();
                    }
                }
            }
        });
    }
    total
}

/// Draws the states into the rows of `path`. `None` if some state is not known.
pub(in crate::state_space) fn sample_paths(
    model: &StateSpace,
    data: &Sequences,
    rng: &mut dyn Rng,
    path: &mut DMatrix<f64>,
) -> Option<Tally> {
    with_padding!(model.dimensions(), sample_padded(model, data, rng, path))
}

fn sample_padded<const N: usize>(
    model: &StateSpace,
    data: &Sequences,
    rng: &mut dyn Rng,
    path: &mut DMatrix<f64>,
) -> Option<Tally> {
    let next = sensors(model.transition(), model.transition_covariance(), 0);
    let (mut tape, mut total, mut known) = (Tape::<N>::new(model), Tally::default(), true);
    for sequence in data.ranges() {
        let mut distance = Vector::ZERO;
        total += tape.play_backwards(data.rows().slice(sequence.clone()), |tape, first| {
            for stretch in tape.stretches.iter().rev() {
                let (gain, remaining) = given_next(stretch, &next);
                for row in stretch.rows.clone().rev() {
                    let (predicted, shift) = tape.means[row];
                    let row = sequence.start + first + row;
                    let spread =
                        if row + 1 == sequence.end { &stretch.filtered } else { &remaining };
                    known &= !spread.is_diffuse();
                    distance = gain.times(&distance) + shift + draw(spread, rng);
                    path.row_mut(row).copy_from_slice(&(predicted + distance)[..gain.len()]);
                }
            }
        });
    }
    known.then_some(total)
}

fn draw<const N: usize>(covariance: &Covariance<N>, rng: &mut dyn Rng) -> Vector<N> {
    let terms = covariance.directions.iter().zip(covariance.variances.iter());
    terms.fold(Vector::ZERO, |sum, (&direction, variance)| {
        sum + direction * (variance.sqrt() * rng.sample::<f64, _>(StandardNormal))
    })
}
