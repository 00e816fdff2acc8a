//! How probable some data are under a model.

use serde::Serialize;

use super::Sequences;

/// The log-likelihood of data, in all and by sequence. It is −∞ for impossible data.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Score {
    /// The sum over the sequences, each times its weight.
    pub ln_likelihood: f64,
    /// The number of rows counted, each times its sequence's weight.
    pub n_observations: usize,
    /// Each sequence's own log-likelihood, without its weight.
    pub sequences: Vec<f64>,
}

impl Score {
    /// Adds up each sequence's log-likelihood and number of rows counted.
    #[doc(hidden)]
    pub fn of(data: &Sequences, parts: impl Iterator<Item = (f64, f64)>) -> Self {
        let (mut ln_likelihood, mut rows, mut sequences) = (0.0, 0.0, Vec::new());
        for (sequence, (own, counted)) in parts.enumerate() {
            let weight = data.weight(sequence);
            if weight > 0.0 {
                ln_likelihood += weight * own;
                rows += weight * counted;
            }
            sequences.push(own);
        }
        Self { ln_likelihood, n_observations: rows.round() as usize, sequences }
    }
}
