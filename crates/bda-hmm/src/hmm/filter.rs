//! Following a stream of rows.

use bda_core::Rows;
use nalgebra::DVector;

use super::Hmm;
use super::model::require_predictor;
use crate::emission::{Emissions, Product};
use crate::engine::Stream;
use crate::error::ensure;
use crate::{Chain, Error, Result};

/// The state of a sequence given its rows so far, in constant memory. It never looks ahead.
/// To follow many sequences, clone one: each clone holds only a few numbers per state.
///
/// ```
/// use bda_hmm::{Hmm, distribution::Categorical, nalgebra::dmatrix};
///
/// let coins = vec![Categorical::new([0.8, 0.2])?, Categorical::new([0.2, 0.8])?];
/// let hmm = Hmm::new([0.5, 0.5], dmatrix![0.9, 0.1; 0.1, 0.9], coins)?;
/// let mut filter = hmm.filter();
/// assert!((filter.update(&[0.0])? - 0.5f64.ln()).abs() < 1e-15);
/// assert!((filter.probabilities()[0] - 0.8).abs() < 1e-15);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Filter<'a> {
    chain: &'a Chain,
    emissions: Product,
    stream: Stream<'a>,
    probabilities: DVector<f64>,
    /// The number of rows taken in since the sequence began.
    rows: usize,
}

impl<E: Emissions> Hmm<E> {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter<'_> {
        Filter {
            chain: &self.chain,
            emissions: self.emissions.to_product(),
            stream: Stream::new(&self.chain),
            probabilities: self.chain.initial().clone(),
            rows: 0,
        }
    }
}

impl Filter<'_> {
    /// Takes in the next row, and returns its log-density given those before it.
    ///
    /// # Errors
    /// If the row is invalid or impossible. The filter is then as it was before.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        let (emitted, index) = (self.emissions.width(), self.rows);
        let width = emitted + self.chain.predictors().len();
        ensure!(
            row.len() == width,
            "the model takes {width} columns, but the row has {}",
            row.len()
        );
        self.emissions
            .check(Rows::from_row(row))
            .map_err(|error| error.relocated(|_| index, |column| column))?;
        (emitted..width)
            .try_for_each(|column| require_predictor(row[column], index == 0, index, column))?;
        match self.stream.push(&self.emissions, row, index == 0, self.probabilities.as_mut_slice())
        {
            f64::NEG_INFINITY => Err(Error::Impossible { row: index }),
            ln_predictive if ln_predictive.is_finite() => {
                self.rows += 1;
                Ok(ln_predictive)
            }
            _ => Err(Error::UndefinedDensity { row: index }),
        }
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.probabilities.copy_from(self.chain.initial());
        self.rows = 0;
    }

    /// The probability of each state at the last row. Before any row, it is that of the first.
    pub fn probabilities(&self) -> &DVector<f64> {
        &self.probabilities
    }

    /// The probability of each state at the next row, whose transition `predictors` these are.
    pub fn next_probabilities(&self, predictors: &[f64]) -> DVector<f64> {
        self.chain.advance((self.rows > 0).then_some(self.probabilities.as_slice()), predictors)
    }
}
