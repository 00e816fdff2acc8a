//! A row, restated as scalar readings with independent errors.

use nalgebra::DMatrix;

use super::covariance::unless_cancelled;
use super::padded::Vector;
use crate::state_space::decorrelate::decorrelate;

/// Which columns of a row are missing, a bit each.
pub(super) type Gaps = u128;

/// A combination of columns that reads `loading` · state, with an error of variance `noise`.
#[derive(Clone)]
pub(super) struct Sensor<const N: usize> {
    /// The columns that take part, with their weights.
    pub(super) weights: Vec<(usize, f64)>,
    pub(super) loading: Vector<N>,
    pub(super) noise: f64,
}

/// The sensors for `map` × state + an error of covariance `noise`, without the `gaps`.
pub(super) fn sensors<const N: usize>(
    map: &DMatrix<f64>,
    noise: &DMatrix<f64>,
    gaps: Gaps,
) -> Vec<Sensor<N>> {
    let present: Vec<usize> = (0..map.nrows()).filter(|column| gaps >> column & 1 == 0).collect();
    let parts = decorrelate(&noise.select_rows(&present).select_columns(&present));
    let sensors = parts.iter().map(|part| {
        let weights = present.iter().copied().zip(part.weights.iter().copied());
        let weights: Vec<_> = weights.filter(|(_, weight)| *weight != 0.0).collect();
        let (mut sum, mut bound) = (Vector::ZERO, Vector::ZERO);
        for &(column, weight) in &weights {
            let term = Vector::new(map.row(column)) * weight;
            (sum, bound) = (sum + term, bound.zip_with(&term, |bound, x| bound + x.abs()));
        }
        Sensor { weights, loading: sum.zip_with(&bound, unless_cancelled), noise: part.variance }
    });
    sensors.collect()
}

/// The sensors of the patterns of gaps that were met lately.
#[derive(Clone)]
pub(super) struct SensorCache<const N: usize> {
    map: DMatrix<f64>,
    noise: DMatrix<f64>,
    slots: Vec<Option<(Gaps, Vec<Sensor<N>>)>>,
}

/// A prime of which 2 is a primitive root, so that no two single gaps share a slot.
const SLOTS: usize = 269;

impl<const N: usize> SensorCache<N> {
    pub(super) fn new(map: &DMatrix<f64>, noise: &DMatrix<f64>) -> Self {
        let slots = vec![None; SLOTS.min(1 << map.nrows().min(16))];
        Self { map: map.clone(), noise: noise.clone(), slots }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, gaps: Gaps) -> &[Sensor<N>] {
        let index = if gaps < SLOTS as Gaps { gaps } else { gaps % SLOTS as Gaps };
        let slot = &mut self.slots[index as usize];
        slot.take_if(|(held, _)| *held != gaps);
        &slot.get_or_insert_with(|| (gaps, sensors(&self.map, &self.noise, gaps))).1
    }
}
