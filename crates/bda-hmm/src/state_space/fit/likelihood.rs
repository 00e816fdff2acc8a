//! The log-likelihood that a fit maximises.

use std::ops::Range;

use bda_core::Rows;
use nalgebra::DVector;
use rayon::prelude::*;

use super::chart::{Chart, Guesses};
use crate::error::ensure;
use crate::optimise::QuasiNewton;
use crate::optimise::progress::{Stage, Stop, Watcher};
use crate::state_space::jobs::Span;
use crate::state_space::kalman::Tally;
use crate::state_space::model::StateSpace;
use crate::state_space::passes::{gradient, tallies};
use crate::{Error, Result};

/// A weighted sum of the log-densities of runs of rows.
pub(super) struct Likelihood<'a> {
    pub(super) rows: Rows<'a>,
    /// Conditioning on a sequence's first rows is adding them again with the opposite weight.
    terms: Vec<Span>,
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(rows: Rows<'a>, sequences: &[Span], condition_on: usize) -> Self {
        let mut terms = Vec::with_capacity(sequences.len());
        let counts = |(range, weight): &&Span| range.len() > condition_on && *weight > 0.0;
        for (range, weight) in sequences.iter().filter(counts) {
            terms.push((range.clone(), *weight));
            if condition_on > 0 {
                terms.push((range.start..range.start + condition_on, -weight));
            }
        }
        Self { rows, terms }
    }

    /// The sequences that count.
    pub(super) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        self.terms.iter().filter(|(_, weight)| *weight > 0.0).map(|(range, _)| range.clone())
    }

    /// Requires that every column varies, on a scale whose square can be held, and that there are
    /// at least as many values as parameters.
    pub(super) fn require_enough(&self, n_parameters: usize) -> Result<()> {
        let mut values = 0.0;
        for column in 0..self.rows.width() {
            let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
            for (range, weight) in &self.terms {
                for &x in self.rows.column(column)[range.clone()].iter().filter(|x| !x.is_nan()) {
                    (least, most, values) = (least.min(x), most.max(x), values + weight.signum());
                }
            }
            let cause = match most - least {
                ..0.0 => "has no values that count".into(),
                0.0 => "is constant, so it has no noise to estimate".into(),
                1e-120..1e120 => continue,
                range => format!("has a range of {range:e}: rescale it to within 1e-120 to 1e120"),
            };
            return Err(Error::Column { column, cause });
        }
        ensure!(
            values >= n_parameters as f64,
            "the model has {n_parameters} parameters, but there are only {values} values to fit"
        );
        Ok(())
    }

    /// The same sum, over one column.
    pub(super) fn of_column(&self, column: usize) -> Self {
        Self { rows: self.rows.columns(column..column + 1), terms: self.terms.clone() }
    }

    /// A cheap stand-in, over about `rows` rows from all through the data. `None` if that is not
    /// much fewer than there are.
    pub(super) fn sample(&self, rows: usize) -> Option<Self> {
        let pieces: Vec<_> = (self.sequences())
            .flat_map(|all| {
                all.clone().step_by(rows / 4).map(move |at| at..all.end.min(at + rows / 4))
            })
            .collect();
        let stride = pieces.iter().map(Range::len).sum::<usize>() / rows;
        let terms = || pieces.into_iter().step_by(stride).map(|piece| (piece, 1.0)).collect();
        (stride > 1).then(|| Self { rows: self.rows, terms: terms() })
    }

    pub(super) fn tally(&self, model: &StateSpace) -> Tally {
        let mut total = Tally::default();
        for (tally, (_, weight)) in
            tallies(model, self.rows, &self.terms, 0).iter().zip(&self.terms)
        {
            total += tally.times(*weight);
        }
        total
    }

    /// Climbs from each guess that has a finite likelihood, and returns the ends from best to worst.
    pub(super) fn climb(
        &self,
        guesses: &Guesses,
        steps: usize,
        watcher: &Watcher,
        stage: Stage,
    ) -> Vec<(StateSpace, QuasiNewton, Stop)> {
        let climb = |guess| {
            let chart = Chart::around(guess, &guesses.scales);
            let objective = &mut |at: &[f64]| {
                let (value, slopes) = self.value_and_slopes(&chart, &at.to_vec().into())?;
                Some((value, slopes.data.into()))
            };
            let mut run = QuasiNewton::new(objective, chart.origin().as_slice())?;
            let stop = run
                .advance(objective, steps, &mut |step, value| watcher.allows(stage, step, value));
            Some((chart.model(&run.point().to_vec().into())?, run, stop))
        };
        let mut ends: Vec<_> = guesses.models.par_iter().filter_map(climb).collect();
        ends.sort_by(|a, b| b.1.value().total_cmp(&a.1.value()));
        ends
    }

    fn value_and_slopes(&self, chart: &Chart, at: &DVector<f64>) -> Option<(f64, DVector<f64>)> {
        let model = chart.model(at)?;
        let total = gradient(&model, self.rows, &self.terms)?;
        Some((total.tally.ln_density(), chart.slopes(at, &model, total)?))
    }
}

#[cfg(test)]
mod tests {
    use bda_core::SeededRng;
    use nalgebra::DMatrix;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::state_space::fit::general::Standardised;
    use crate::state_space::fit::structural;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let mut rng = SeededRng::seed_from_u64(1);
        // Gaps at first, then a steady stretch that is longer than a chunk of the tape. The general
        // model forgets soon enough to have it cut into pieces.
        let rows = DMatrix::from_fn(4300, 3, |row, column| {
            let value = (row as f64 / 9.0).sin() * (1.0 + column as f64) + rng.random::<f64>();
            if row < 90 && rng.random_bool(0.3) { f64::NAN } else { value }
        });
        let likelihood = Likelihood::new((&rows).into(), &[(0..40, 2.5), (40..4300, 1.0)], 3);
        let Guesses { mut models, scales } = structural::guesses(&likelihood, 2).unwrap();
        let general = Standardised::new(&likelihood).random_guesses(2, 1, &mut rng).remove(0);
        for chart in [models.pop().unwrap(), general].map(|model| Chart::around(&model, &scales)) {
            let at = chart.origin().map(|x| x + 0.02 * rng.random::<f64>());
            let (_, slopes) = likelihood.value_and_slopes(&chart, &at).unwrap();
            for index in 0..at.len() {
                let value = |step: f64| {
                    let mut at = at.clone();
                    at[index] += step;
                    likelihood.tally(&chart.model(&at).unwrap()).ln_density()
                };
                let expected = (value(1e-5) - value(-1e-5)) / 2e-5;
                assert!((slopes[index] - expected).abs() < 1e-4, "{index}: {slopes} {expected}");
            }
        }
    }
}
