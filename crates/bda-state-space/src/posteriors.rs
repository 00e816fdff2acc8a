//! The states, given all the data.

use bda_core::ensure;
use nalgebra::{DMatrix, DMatrixView, DVector, Dyn};
use rand::Rng;

use super::kalman::{Output, recursion};
use super::model::StateSpace;
use super::passes;
use super::require;
use crate::{Error, Result, Sequences};

/// The distribution of each row's state, given the whole of its sequence or the rows up to it.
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

    #[doc(hidden)]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let size = self.dimensions;
        let select =
            |all: &[f64]| rows.iter().flat_map(|row| &all[row * size..][..size]).copied().collect();
        Self { dimensions: size, means: select(&self.means), sds: select(&self.sds) }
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
        self.on_checked(data, |model, data| model.smooth_into(data, &[], None))
    }

    /// The same for the parts of each row under a structural model, with a column for each of the
    /// [`component_names`](Self::component_names). A part that needs a missing predictor is NaN.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors), and if the model is not structural.
    pub fn decompose(&self, data: &Sequences) -> Result<Posteriors> {
        let weights: Vec<_> = self.parts().into_iter().map(|(_, weights)| weights).collect();
        ensure!(!weights.is_empty(), "only a structural model has components");
        self.on_checked(data, |model, data| model.smooth_into(data, &weights, None))
    }

    /// The mean and standard deviation of each state, given its sequence up to its row. For rows
    /// that arrive one at a time, see [`filter`](Self::filter).
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors).
    pub fn filtered(&self, data: &Sequences) -> Result<Posteriors> {
        let size = self.dimensions();
        let (mut means, mut sds) = (vec![0.0; data.len() * size], vec![0.0; data.len() * size]);
        self.row_by_row(data, &mut |filter, row, ln_density| {
            filter
                .write_marginals(&mut means[row * size..][..size], &mut sds[row * size..][..size]);
            require::possible(ln_density, row)
        })?;
        Ok(Posteriors { dimensions: size, means, sds })
    }

    /// The whole covariance of each state, given the whole of its sequence.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors).
    pub fn posterior_covariances(&self, data: &Sequences) -> Result<Vec<DMatrix<f64>>> {
        let mut covariances = vec![DMatrix::zeros(0, 0); data.len()];
        self.on_checked(data, |model, data| model.smooth_into(data, &[], Some(&mut covariances)))?;
        Ok(covariances)
    }

    fn smooth_into(
        &self,
        data: &Sequences,
        combinations: &[DVector<f64>],
        mut covariances: Option<&mut [DMatrix<f64>]>,
    ) -> Result<Posteriors> {
        let size = if combinations.is_empty() { self.dimensions() } else { combinations.len() };
        let zeros = || vec![0.0; data.len() * size];
        let (mut means, mut sds) = (zeros(), zeros());
        // Whether the likelihood is finite, and whether the results are.
        let mut smooth = |model: &Self| {
            let covariances = covariances.as_deref_mut();
            let out = Output { means: &mut means, sds: &mut sds, covariances, combinations };
            let ln_likelihood = passes::smooth(model, data, size, out);
            // An overflow on the way back reaches the first row of its sequence.
            let overflows = data.ranges().filter(|range| !range.is_empty()).any(|range| {
                let mut first = range.start * size
                    ..range.start * size + if combinations.is_empty() { size } else { 1 };
                first.any(|index| !means[index].is_finite() || sds[index].is_nan())
            });
            (ln_likelihood.ln_density().is_finite(), !overflows)
        };
        let mut outcome = smooth(self);
        if outcome == (true, false) {
            outcome = smooth(&self.with_trace_of_noise());
        }
        if outcome != (true, true) {
            return Err(self.first_fault(data, |x| !x.is_finite()));
        }
        Ok(Posteriors { dimensions: size, means, sds })
    }

    /// Draws a path of states for each sequence, given its rows. The result has a row for each row
    /// of the data.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors), and if a sequence does not pin down a diffuse start.
    pub fn sample_path(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        self.on_checked(data, |model, data| model.draw_path(data, rng))
    }

    fn draw_path(&self, data: &Sequences, rng: &mut dyn Rng) -> Result<DMatrix<f64>> {
        let size = self.dimensions();
        let mut path = DMatrix::zeros(size, data.len());
        let mut filter = recursion(self);
        for range in data.ranges() {
            let rows = data.rows().slice(range.clone());
            let Some(ln_likelihood) =
                filter.sample(rows, rng, &mut path.as_mut_slice()[range.start * size..])
            else {
                let cause = "a sequence has too few values to pin down the diffuse start";
                return Err(Error::Invalid(cause.into()));
            };
            if !ln_likelihood.ln_density().is_finite() {
                return Err(self.first_fault(data, |x| !x.is_finite()));
            }
        }
        Ok(path.transpose())
    }
}
