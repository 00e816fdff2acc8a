//! The model and its settings.

use bda_conjugate::Conjugate;
use bda_core::{Family, LogDensity, Rows};
use rayon::prelude::*;

use super::filter::Filter;
use super::segmentation::{self, Segmentation};
use crate::error::ensure;
use crate::{Result, Sequences};

/// The fewest candidates that a filter can be told to keep.
const LEAST_CAPACITY: usize = 8;
/// The capacity for a stream, and the least that is chosen for a long series.
const USUAL_CAPACITY: usize = 128;
/// Rows × capacity, up to which a series of single numbers gets more than the usual capacity.
const WORK: usize = 100_000_000;

/// A series in segments, each with its own parameters from one prior.
#[derive(Debug, Clone)]
pub struct ChangePoints<P> {
    prior: P,
    expected_length: f64,
    capacity: Option<usize>,
}

impl<P: Conjugate> ChangePoints<P> {
    /// Segments with parameters from `prior`, which are `expected_length` rows long on average.
    ///
    /// # Errors
    /// If the prior is improper, or the length is not above 1.
    pub fn new(prior: P, expected_length: f64) -> Result<Self> {
        prior.require_proper()?;
        ensure!(
            expected_length > 1.0 && expected_length.is_finite(),
            "the expected length is {expected_length}, but must be finite and above 1"
        );
        Ok(Self { prior, expected_length, capacity: None })
    }

    /// Keeps at most `capacity` candidates for the start of the present segment. Results are exact
    /// for that many rows.
    ///
    /// By default a filter keeps 128. [`segment`](Self::segment) keeps at least as many, and is exact
    /// on up to 10,000 rows of one column, or 10,000 / d rows of d columns. More than 15
    /// parameters, as with many symbols, lower that too.
    ///
    /// # Errors
    /// If `capacity` is below 8.
    pub fn with_capacity(self, capacity: usize) -> Result<Self> {
        ensure!(
            capacity >= LEAST_CAPACITY,
            "the capacity is {capacity}, but must be {LEAST_CAPACITY} or more"
        );
        Ok(Self { capacity: Some(capacity), ..self })
    }

    /// The prior of each segment's parameters.
    pub fn prior(&self) -> &P {
        &self.prior
    }

    /// A filter that has seen no rows.
    pub fn filter(&self) -> Filter<P> {
        self.filter_with(USUAL_CAPACITY)
    }

    /// The most probable segmentation of each sequence, and the probability of a change at each row.
    ///
    /// # Errors
    /// If the family cannot produce a row.
    pub fn segment(&self, data: &Sequences) -> Result<Segmentation> {
        self.prior.check(data.rows())?;
        let segment = |sequence| {
            let rows = data.range(sequence);
            let found = self.segment_one(data.rows().slice(rows.clone()));
            found.map_err(|error| error.relocated(|row| rows.start + row, |column| column))
        };
        Segmentation::joined(data, (0..data.count()).into_par_iter().map(segment).collect())
    }

    fn segment_one(&self, rows: Rows) -> Result<Segmentation> {
        let family = self.prior.family();
        let size: usize = family.parameters().iter().map(|each| each.values.len()).sum();
        let cost_of_a_step = family.width().pow(2).max(size / 8);
        let affordable = WORK / cost_of_a_step / rows.len().max(1);
        // Checkpoints and the record of one stretch then take about the same memory.
        let stretch = (rows.len() * (size + 3)).isqrt().max(1);
        segmentation::segment(self.filter_with(affordable.max(USUAL_CAPACITY)), rows, stretch)
    }

    fn filter_with(&self, default_capacity: usize) -> Filter<P> {
        let capacity = self.capacity.unwrap_or(default_capacity);
        Filter::new(self.prior.clone(), self.expected_length, capacity)
    }
}
