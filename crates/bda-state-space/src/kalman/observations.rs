//! A row, restated as scalar readings with independent errors.

use nalgebra::DMatrix;

use super::diffuse::unless_cancelled;
use super::lanes::{Lanes, widened};
use super::padded::Vector;
use crate::covariances::Parts;

/// Which columns of a row are missing, a bit each.
pub(super) type Gaps = u128;

/// A combination of columns that reads `loading` · state, with an error of variance `noise`.
#[derive(Clone)]
pub(super) struct ScalarObservation<const N: usize> {
    /// The columns that take part, with their weights.
    pub(super) weights: Vec<(usize, f64)>,
    pub(super) loading: Vector<N>,
    pub(super) noise: f64,
}

/// The rows of `map`.
pub(super) fn loadings<const N: usize>(map: &DMatrix<f64>) -> Vec<Vector<N>> {
    map.transpose().as_slice().chunks(map.ncols()).map(Vector::new).collect()
}

/// The columns that are not among the `gaps`, and the independent parts of their `noise`.
fn present_parts(noise: &DMatrix<f64>, gaps: Gaps) -> (Vec<usize>, Parts) {
    let present: Vec<usize> = (0..noise.nrows()).filter(|column| gaps >> column & 1 == 0).collect();
    let parts = Parts::of(&noise.select_columns(&present).select_rows(&present));
    (present, parts)
}

/// The observations for columns with these `loadings` and errors of covariance `noise`, but the `gaps`.
#[inline(never)]
pub(super) fn observations<const N: usize>(
    loadings: &[Vector<N>],
    noise: &DMatrix<f64>,
    gaps: Gaps,
) -> Vec<ScalarObservation<N>> {
    let (present, parts) = present_parts(noise, gaps);
    let (weights, size) = (parts.weights(), present.len());
    let observation = |(part, &noise): (usize, &f64)| {
        let mut used = Vec::with_capacity(part + 1);
        let all = present.iter().copied().zip(weights.as_slice()[part * size..].iter().copied());
        used.extend(all.filter(|(_, weight)| *weight != 0.0));
        let loading = widened!(N, lanes => {
            let (mut sum, mut bound) = (Vector::ZERO, Vector::ZERO);
            for &(column, weight) in &used {
                lanes.add_scaled(&mut sum, &loadings[column], weight);
                lanes.add_scaled(&mut bound, &loadings[column].abs(), weight.abs());
            }
            sum.zip_with(&bound, unless_cancelled)
        });
        ScalarObservation { weights: used, loading, noise }
    };
    parts.variances.as_slice().iter().enumerate().map(observation).collect()
}

/// The observations of the patterns of gaps that were met lately.
#[derive(Clone)]
pub(super) struct ObservationCache<const N: usize> {
    pub(super) loadings: Vec<Vector<N>>,
    noise: DMatrix<f64>,
    slots: Vec<Option<(Gaps, Vec<ScalarObservation<N>>)>>,
}

/// A prime of which 2 is a primitive root, so that no two single gaps share a slot.
const SLOTS: usize = 269;

impl<const N: usize> ObservationCache<N> {
    pub(super) fn new(map: &DMatrix<f64>, noise: &DMatrix<f64>) -> Self {
        let slots = vec![None; SLOTS.min(1 << map.nrows().min(16))];
        Self { loadings: loadings(map), noise: noise.clone(), slots }
    }

    /// Changes the loading of the only column.
    pub(super) fn set_loading(&mut self, loading: Vector<N>) {
        self.loadings[0] = loading;
        if let Some((_, observations)) = &mut self.slots[0] {
            observations[0].loading = loading;
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, gaps: Gaps) -> &[ScalarObservation<N>] {
        let index = if gaps < SLOTS as Gaps { gaps } else { gaps % SLOTS as Gaps };
        let slot = &mut self.slots[index as usize];
        slot.take_if(|(held, _)| *held != gaps);
        &slot.get_or_insert_with(|| (gaps, observations(&self.loadings, &self.noise, gaps))).1
    }
}
