//! How long a chain with absorbing states takes to get to them, over a population of sequences.
//!
//! With predictors, each sequence has figures of its own, and these are their means. Those of one
//! averaged chain would depend on how long the sequences were followed.

use nalgebra::{DMatrix, DVector};

use super::Hmm;
use crate::absorption::from_each_state;
use crate::{Absorption, Chain, Sequences, absorbing_states};

#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Durations {
    #[doc(hidden)]
    pub absorbing: Vec<usize>,
    /// As [`Chain::dwell_times`].
    #[doc(hidden)]
    pub dwell_times: DVector<f64>,
    /// As [`Chain::expected_times`], in continuous time.
    #[doc(hidden)]
    pub expected_times: Option<DMatrix<f64>>,
    /// From each state.
    #[doc(hidden)]
    pub absorption: Vec<Absorption>,
}

impl Durations {
    /// Those of a `chain` with no predictors.
    fn of(chain: &Chain) -> Self {
        let (matrix, step) = chain.uniformised();
        let mut absorption = from_each_state(&matrix);
        absorption.iter_mut().for_each(|each| each.mean_steps *= step);
        Self {
            absorbing: absorbing_states(&matrix),
            dwell_times: chain.dwell_times(),
            expected_times: chain.expected_times().ok(),
            absorption,
        }
    }

    fn figures(&mut self) -> impl Iterator<Item = &mut f64> {
        let absorption = self.absorption.iter_mut();
        let absorption =
            absorption.flat_map(|each| each.probabilities.iter_mut().chain([&mut each.mean_steps]));
        self.dwell_times
            .iter_mut()
            .chain(self.expected_times.iter_mut().flatten())
            .chain(absorption)
    }
}

impl Hmm {
    /// The mean over the sequences of `data`, if the chain has an absorbing state.
    #[doc(hidden)]
    pub fn durations(&self, data: &Sequences) -> Option<Durations> {
        let chain = &self.chain;
        if !chain.has_moves() || chain.states() == 1 || chain.models_lengths() {
            return None;
        }
        let mut mean = Durations::of(chain);
        if mean.absorbing.is_empty() || chain.predictors().len() + chain.stay_centres().len() == 0 {
            return Some(mean).filter(|mean| !mean.absorbing.is_empty());
        }
        mean.figures().for_each(|sum| *sum = 0.0);
        let mut total = 0.0;
        for sequence in (0..data.count()).filter(|&sequence| data.weight(sequence) > 0.0) {
            let values = self.predictor_values(data, sequence);
            // A sequence may lack its predictors, or have ones under which a rate is out of range.
            let figures = chain.averaged_over(&values).ok().filter(|_| !values.is_empty());
            let figures = figures.map(|chain| Durations::of(&chain));
            if let Some(mut figures) = figures.filter(|each| each.absorbing == mean.absorbing) {
                let weight = data.weight(sequence);
                mean.figures()
                    .zip(figures.figures())
                    .for_each(|(sum, each)| *sum += weight * *each);
                total += weight;
            }
        }
        mean.figures().for_each(|sum| *sum /= total);
        Some(mean)
    }

    /// The values that the transitions' predictors take in a `sequence`, each with how long it holds.
    fn predictor_values(&self, data: &Sequences, sequence: usize) -> Vec<(f64, Vec<f64>)> {
        let predictors = data.rows().columns(self.emissions.width()..self.width());
        let rows = data.range(sequence);
        let mut runs: Vec<(f64, Vec<f64>)> = Vec::new();
        for row in rows.clone().filter(|&row| predictors.row(row).all(f64::is_finite)) {
            let time = match self.chain.reads_earlier_row() {
                true if row + 1 < rows.end => data.elapsed_before(row + 1),
                false if row > rows.start => data.elapsed_before(row),
                _ => 0.0,
            };
            match runs.last_mut().filter(|(_, last)| predictors.row(row).eq(last.iter().copied())) {
                Some((total, _)) => *total += time,
                // A row that governs no move still stands for a sequence that has no other.
                None => runs.push((time.max(1e-100), predictors.row(row).collect())),
            }
        }
        runs
    }
}
