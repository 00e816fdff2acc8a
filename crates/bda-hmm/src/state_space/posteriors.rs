//! The states, given all the data.

use nalgebra::{DMatrix, DMatrixView, Dyn};
use rand::Rng;
use rayon::prelude::*;

use super::batches::{batch_length, spans};
use super::kalman::{self, Estimate, Tally};
use super::model::StateSpace;
use super::require;
use crate::error::ensure;
use crate::{Result, Sequences};

/// The distribution of each row's state, given the whole of its sequence.
#[derive(Debug, Clone, PartialEq)]
pub struct Posteriors {
    dimensions: usize,
    /// Row after row, as are the sds.
    means: Vec<f64>,
    sds: Vec<f64>,
}

impl Posteriors {
    /// The means, with a row for each row of the data and a column for each dimension.
    pub fn means(&self) -> DMatrixView<'_, f64, Dyn, Dyn> {
        self.table(&self.means)
    }

    /// The standard deviations, likewise. One is infinite, and its mean arbitrary, if the start is
    /// diffuse and the sequence has too few values to pin that coordinate down.
    pub fn sds(&self) -> DMatrixView<'_, f64, Dyn, Dyn> {
        self.table(&self.sds)
    }

    fn table<'a>(&self, values: &'a [f64]) -> DMatrixView<'a, f64, Dyn, Dyn> {
        let (rows, size) = (values.len() / self.dimensions, self.dimensions);
        DMatrixView::from_slice_with_strides(values, rows, size, size, usize::from(rows > 0))
    }
}

impl StateSpace {
    /// The mean and standard deviation of each state, given the whole of its sequence. The means
    /// are also the most probable path.
    ///
    /// # Errors
    /// If the data have the wrong columns or an infinite value, a row is impossible, or the state
    /// overflows.
    #[doc(alias = "smooth")]
    pub fn posteriors(&self, data: &Sequences) -> Result<Posteriors> {
        self.smooth_into(data, None)
    }

    /// The whole covariance of each state, given the whole of its sequence.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors).
    pub fn posterior_covariances(&self, data: &Sequences) -> Result<Vec<DMatrix<f64>>> {
        let mut covariances = vec![DMatrix::zeros(0, 0); data.len()];
        self.smooth_into(data, Some(&mut covariances))?;
        Ok(covariances)
    }

    fn smooth_into(
        &self,
        data: &Sequences,
        mut covariances: Option<&mut [DMatrix<f64>]>,
    ) -> Result<Posteriors> {
        require::rows(data.rows(), self.width())?;
        let (size, spans) = (self.dimensions(), spans(data));
        let zeros = || vec![0.0; data.len() * size];
        let mut smoothed = Posteriors { dimensions: size, means: zeros(), sds: zeros() };
        let (mut means, mut sds) = (&mut smoothed.means[..], &mut smoothed.sds[..]);
        let mut jobs = Vec::new();
        for batch in spans.chunks(batch_length(&spans)) {
            let rows: usize = batch.iter().map(|(range, _)| range.len()).sum();
            let out = Estimate {
                means: means.split_off_mut(..rows * size).unwrap_or_default(),
                sds: sds.split_off_mut(..rows * size).unwrap_or_default(),
                covariances: covariances.as_mut().and_then(|all| all.split_off_mut(..rows)),
            };
            jobs.push((batch, out));
        }
        let finite = jobs.into_par_iter().all(|(batch, out)| {
            kalman::smooth(self, data.rows(), batch, out).ln_density().is_finite()
        });
        if finite { Ok(smoothed) } else { Err(self.first_fault(data, |x| !x.is_finite())) }
    }

    /// Draws a path of states for each sequence, given its rows. The result has a row for each row
    /// of the data.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors), and if a sequence does not pin down a diffuse start.
    pub fn sample_path(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        require::rows(data.rows(), self.width())?;
        let mut path = DMatrix::zeros(data.len(), self.dimensions());
        let tally = kalman::sample_paths(self, data, rng, &mut path);
        ensure!(tally.is_some(), "a sequence has too few values to pin down the diffuse start");
        let finite = tally.as_ref().map(Tally::ln_density).is_some_and(f64::is_finite);
        if finite { Ok(path) } else { Err(self.first_fault(data, |x| !x.is_finite())) }
    }
}
