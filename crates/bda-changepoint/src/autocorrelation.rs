//! Choosing between white and autoregressive [noise](super::noise), by the evidence.
//!
//! False changes hide the noise's memory, and true ones that are missed exaggerate it. So the
//! coefficients and the segments are fitted in turn, from the segments under white noise and from none.

use std::ops::Range;

use bda_conjugate::{DefaultPrior, without_rows};
use bda_core::{Family, LogDensity, Rows};
use nalgebra::DMatrix;

use super::filter::is_missing;
use super::noise::{Autoregression, Noise};
use super::{ChangePoints, Segmentation};
use crate::{Result, Sequences};

/// The noise is judged on about this many rows, in so many stretches from all through the data.
const SAMPLE_ROWS: usize = 8000;
const STRETCHES: usize = 4;
/// The most turns from each start.
const MOST_TURNS: usize = 4;
/// Segments of this many rows, on average, are long enough to show their noise's memory.
const LONG_SEGMENT: usize = 10;
/// The default prior is vague on purpose. One that was fitted to the first few segments would make
/// each further one about so many nats likelier.
const VAGUENESS: f64 = 5.0;
const FIRST_SEGMENTS: usize = 4;

impl<P: DefaultPrior> ChangePoints<P> {
    /// This model of white noise, or one of autoregressive noise with the default prior that suits it,
    /// whichever `data` give the greater evidence.
    pub(super) fn with_likeliest_noise(self, data: &Sequences) -> Result<Self> {
        let sample = sample(data);
        let outliers = sample.ranges().flat_map(|rows| {
            P::outliers(sample.rows().slice(rows.clone()))
                .into_iter()
                .map(move |row| rows.start + row)
        });
        let ordinary = without_rows(sample.rows(), &outliers.collect::<Vec<_>>());
        let sample = &sample.excerpt_with(sample.ranges().collect(), ordinary);
        let white = self.outline(sample)?;
        let cut: Vec<_> = white.segments().collect();
        let is_clear = sample.len() >= LONG_SEGMENT * cut.len()
            && self.noise_within(&cut, sample)?.order() == 0;
        if is_clear {
            return Ok(self);
        }
        let mut best = (merit(&white, &Noise::default(), sample), Noise::default());
        let mut tried = Vec::new();
        for mut segments in [sample.ranges().collect(), cut] {
            for _ in 0..MOST_TURNS {
                let noise = self.noise_within(&segments, sample)?;
                if noise.order() == 0 || tried.contains(&noise) {
                    break;
                }
                let Ok(found) =
                    self.under(noise.clone(), sample).and_then(|model| model.outline(sample))
                else {
                    break;
                };
                let merit = merit(&found, &noise, sample);
                if merit > best.0 {
                    best = (merit, noise.clone());
                }
                segments = found.segments().collect();
                tried.push(noise);
            }
        }
        if best.1.order() == 0 { Ok(self) } else { self.under(best.1, data) }
    }

    /// The same model with this `noise`, and with the default prior for `data` once they are whitened.
    fn under(&self, noise: Noise, data: &Sequences) -> Result<Self> {
        let mut rows = without_rows(data.rows(), &P::outliers(data.rows()));
        for range in data.ranges() {
            let elapsed = data.holes()?.map(|all| &all[range.clone()]);
            let whitened = noise.whiten(Rows::from(&rows).slice(range.clone()), elapsed);
            if let Some((deepest, _)) = whitened.and_then(|mut all| all.depths.pop()) {
                rows.rows_range_mut(range).copy_from(&deepest);
            }
        }
        let prior = P::for_series(&self.prior().family(), (&rows).into())?;
        Ok(self.with_prior(prior, noise))
    }

    /// The noise that the residuals about each of the `segments`' own fit show.
    fn noise_within(&self, segments: &[Range<usize>], data: &Sequences) -> Result<Noise> {
        let responses = self.prior().family().responses();
        let mut residuals = DMatrix::repeat(data.len(), responses, f64::NAN);
        for segment in segments {
            let fit = self.prior().observe(data.rows().slice(segment.clone()))?.mean()?;
            for index in segment.clone() {
                let row: Vec<_> = data.rows().row(index).collect();
                for response in (0..responses).filter(|_| !is_missing(&row, responses)) {
                    let mean = fit.marginal(response, &row).and_then(|each| each.mean());
                    residuals[(index, response)] = row[response] - mean.unwrap_or(f64::NAN);
                }
            }
            // The prior's slight pull would pass for memory in a segment with no noise.
            for response in 0..responses {
                let mut values = residuals.view_range_mut(segment.clone(), response);
                let present = Vec::from_iter(values.iter().copied().filter(|x| !x.is_nan()));
                let is_constant = present.windows(2).all(|pair| pair[0] == pair[1]);
                let mean = present.iter().sum::<f64>() / present.len() as f64;
                values.add_scalar_mut(if is_constant { f64::NAN } else { -mean });
            }
        }
        let is_next = |_: &usize, &row: &usize| data.elapsed_before(row) == 1.0;
        let of_response = |response: usize| {
            let values = Rows::from(&residuals).column(response);
            let mut runs = Vec::new();
            if is_piecewise_constant(data.rows().column(response)) {
                return Autoregression::default();
            }
            for segment in segments.iter().map(|segment| Vec::from_iter(segment.clone())) {
                let unbroken = segment
                    .chunk_by(is_next)
                    .flat_map(|rows| rows.split(|&row| values[row].is_nan()));
                runs.extend(
                    unbroken.map(|rows| Vec::from_iter(rows.iter().map(|&row| values[row]))),
                );
            }
            Autoregression::fit(&runs)
        };
        Ok(Noise((0..responses).map(of_response).collect()))
    }
}

/// The log evidence of what was `found` in `data`, less the cost of its `noise`. Many plain steps are
/// not to pass for noise because the prior is vague.
fn merit(found: &Segmentation, noise: &Noise, data: &Sequences) -> f64 {
    let further = (found.changes().len() + 1).saturating_sub(FIRST_SEGMENTS);
    found.ln_evidence() + VAGUENESS * further as f64 - noise.cost(data.len())
}

/// Whether most `values` repeat the one before, as a flag's or a set point's do. They have no noise.
fn is_piecewise_constant(values: &[f64]) -> bool {
    let count = |holds: fn(f64) -> bool| {
        values.windows(2).filter(|pair| holds((pair[1] - pair[0]).abs())).count()
    };
    count(|step| step == 0.0) > 4 * count(|step| step > 0.0)
}

/// All of short `data`, or else some stretches of them.
fn sample<'a>(data: &'a Sequences) -> Sequences<'a> {
    if data.len() <= SAMPLE_ROWS {
        return data.borrowed();
    }
    let stretch = |index: usize| {
        let start = index * (data.len() / STRETCHES);
        let within = move |row: usize| row.clamp(start, start + SAMPLE_ROWS / STRETCHES);
        data.ranges().map(move |rows| within(rows.start)..within(rows.end))
    };
    data.excerpt((0..STRETCHES).flat_map(stretch))
}
