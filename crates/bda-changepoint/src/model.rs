//! The model and its settings.

use bda_conjugate::{Conjugate, DefaultPrior, without_rows};
use bda_core::ensure;
use bda_core::log_space::ln_add_exp;
use bda_core::{Family, LogDensity, Rows};
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::filter::{Filter, Hazard, Series};
use super::noise::Noise;
use super::segmentation::{ForwardPass, Segmentation};
use crate::{Result, Sequences};

/// The fewest candidates that a filter can be told to keep.
const LEAST_CAPACITY: usize = 8;
/// The capacity for a stream, and the least that is chosen for a long series.
const USUAL_CAPACITY: usize = 128;
/// Rows × capacity, up to which a series of single numbers gets more than the usual capacity.
const WORK: usize = 4_000_000;
/// Each row of the shortest segment is one more candidate to carry.
const LONGEST_MIN_LENGTH: usize = 10_000;
/// The most times that a series is searched again because outliers were found in it.
const OUTLIER_ROUNDS: usize = 3;

/// A series in segments, each with its own parameters from one prior.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ChangePoints<P> {
    prior: P,
    expected_length: f64,
    min_length: usize,
    capacity: Option<usize>,
    /// Only a search by name makes it other than white, and that is never saved.
    #[serde(skip)]
    noise: Noise,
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
        Ok(Self { prior, expected_length, min_length: 1, capacity: None, noise: Noise::default() })
    }

    /// Has [`segment`](Self::segment) allow only segmentations in which every segment has at least so
    /// many `rows`, missing or not. A sequence shorter than that is one segment.
    ///
    /// # Errors
    /// Unless `rows` is from 1 to 10,000.
    pub fn with_min_length(self, rows: usize) -> Result<Self> {
        ensure!(
            (1..=LONGEST_MIN_LENGTH).contains(&rows),
            "the least length is {rows}, but must be from 1 to {LONGEST_MIN_LENGTH}"
        );
        Ok(Self { min_length: rows, ..self })
    }

    /// Keeps at most `capacity` candidates for the start of the present segment. Results are exact
    /// for that many rows.
    ///
    /// By default a filter keeps 128. [`segment`](Self::segment) keeps at least as many, and is exact
    /// on up to 2,000 rows of one column, or 2,000 / d rows of d columns. More than 15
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

    /// The same settings, with this `noise` and a `prior` for the rows that it whitens.
    pub(super) fn with_prior(&self, prior: P, noise: Noise) -> Self {
        Self { prior, noise, ..*self }
    }

    pub(super) fn noise(&self) -> &Noise {
        &self.noise
    }

    /// A filter that has seen no rows. A stream has no last segment to hold to a least length, so the
    /// filter takes none.
    pub fn filter(&self) -> Filter<P> {
        Filter::new(
            self.prior.clone(),
            self.expected_length,
            1,
            self.capacity.unwrap_or(USUAL_CAPACITY),
        )
    }

    /// The most probable segmentation of each sequence, and the probability of a change at each row.
    /// A change within a hole in the [times](Sequences::with_times) counts as one at the row that ends it.
    ///
    /// # Errors
    /// If the family cannot produce a row.
    pub fn segment(&self, data: &Sequences) -> Result<Segmentation> {
        self.each_sequence(data, &|series| {
            self.finish(self.forward(series, self.min_length)?, series)
        })
    }

    /// The most probable segments of `data` and its evidence alone, from one pass with no least length.
    pub(super) fn outline(&self, data: &Sequences) -> Result<Segmentation> {
        self.each_sequence(data, &|series| {
            let whitened = self.noise.whiten(series.rows, series.elapsed);
            Ok(self.forward(Series { whitened: whitened.as_ref(), ..series }, 1)?.outline())
        })
    }

    /// The posterior of the parameters in each segment that was `found` in `data`.
    ///
    /// # Errors
    /// If the family cannot produce a row.
    ///
    /// # Panics
    /// If `data` has fewer rows than were searched.
    pub fn posteriors(&self, found: &Segmentation, data: &Sequences) -> Result<Vec<P>> {
        let rows = &without_rows(data.rows(), found.outliers());
        found.segments().map(|own| Ok(self.prior.observe(Rows::from(rows).slice(own))?)).collect()
    }

    fn each_sequence(
        &self,
        data: &Sequences,
        segment: &(dyn Fn(Series) -> Result<Segmentation> + Sync),
    ) -> Result<Segmentation> {
        self.prior.check(data.rows())?;
        let elapsed = data.holes()?;
        let segment = |sequence| {
            let rows = data.range(sequence);
            let found = segment(Series {
                rows: data.rows().slice(rows.clone()),
                elapsed: elapsed.map(|all| &all[rows.clone()]),
                whitened: None,
            });
            found.map_err(|error| error.relocated(|row| rows.start + row, |column| column))
        };
        Segmentation::joined(data, (0..data.count()).into_par_iter().map(segment).collect())
    }

    fn forward(&self, series: Series, min_length: usize) -> Result<ForwardPass<P>> {
        let (family, rows) = (self.prior.family(), series.rows);
        let size: usize = family.parameters().iter().map(|each| each.values.len()).sum();
        let cost_of_a_step = family.width().min(size).pow(2).max(size / 8).max(1);
        let affordable = (WORK / cost_of_a_step / rows.len().max(1)).max(USUAL_CAPACITY);
        let capacity = self.capacity.unwrap_or(affordable);
        let filter = Filter::new(self.prior.clone(), self.expected_length, min_length, capacity);
        // Checkpoints and the record of one stretch then take about the same memory.
        ForwardPass::new(filter, series, (rows.len() * (size + 3)).isqrt().max(1))
    }

    fn finish(&self, pass: ForwardPass<P>, series: Series) -> Result<Segmentation> {
        let ln_allowed = ln_chance_of_min_length(series, self.expected_length, self.min_length);
        pass.smooth(&self.prior, series, self.min_length, ln_allowed)
    }
}

/// The log of the prior probability that a `series` has no segment that is too short.
fn ln_chance_of_min_length(series: Series, expected_length: f64, min_length: usize) -> f64 {
    if min_length == 1 {
        return 0.0;
    }
    let (rows, hazard) =
        (series.rows.len(), |row| Hazard::over(series.steps_into(row), expected_length));
    // The sum of the odds of every such segmentation against having no change.
    let mut sums = vec![0.0; rows + 1];
    for len in 2 * min_length..=rows {
        sums[len] =
            ln_add_exp(sums[len - 1], hazard(len - min_length).ln_odds + sums[len - min_length]);
    }
    sums[rows] + (1..rows).map(|row| hazard(row).ln_none).sum::<f64>()
}

impl<P: DefaultPrior> ChangePoints<P> {
    /// [`segment`](Self::segment), with wild values taken as missing and listed as
    /// [`outliers`](Segmentation::outliers). They are the prior's own [`outliers`](DefaultPrior::outliers),
    /// and any one or two rows that would be cut off from the segments around them.
    ///
    /// # Errors
    /// If the family cannot produce a row.
    pub fn segment_without_outliers(&self, data: &Sequences) -> Result<Segmentation> {
        self.each_sequence(data, &|Series { rows, elapsed, .. }| {
            let mut outliers = P::outliers(rows);
            let mut rounds = 0..OUTLIER_ROUNDS;
            loop {
                let ordinary = &without_rows(rows, &outliers);
                let whitened = self.noise.whiten(ordinary.into(), elapsed);
                let series = Series { rows: ordinary.into(), elapsed, whitened: whitened.as_ref() };
                let mut pass = self.forward(series, 1)?;
                let isolated = pass.isolated_rows(series.rows, self.prior.family().responses());
                if !isolated.is_empty() && rounds.next().is_some() {
                    outliers.extend(isolated);
                    continue;
                }
                if self.min_length > 1 {
                    pass = self.forward(series, self.min_length)?;
                }
                return Ok(self.finish(pass, series)?.with_outliers(outliers));
            }
        })
    }
}

impl<'de, P: Conjugate + Deserialize<'de>> Deserialize<'de> for ChangePoints<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields<P> {
            prior: P,
            expected_length: f64,
            min_length: usize,
            capacity: Option<usize>,
        }
        let Fields { prior, expected_length, min_length, capacity } = Fields::deserialize(from)?;
        let model =
            Self::new(prior, expected_length).and_then(|model| model.with_min_length(min_length));
        let model =
            model.and_then(|model| capacity.into_iter().try_fold(model, Self::with_capacity));
        model.map_err(de::Error::custom)
    }
}
