//! The log-likelihood that a fit maximises.

use std::ops::Range;
use std::sync::Arc;

use bda_core::Rows;
use bda_core::ensure;
use bda_core::optimise::information::jacobian;
use nalgebra::{DMatrix, DVector};

use super::estimates::{Estimate, Role, standard_errors};
use super::maximise::{Maximiser, Optimum, no_model};
use super::parameterisation::{Guesses, Held, MATRICES, Parameterisation, matrices};
use crate::holes::Holes;
use crate::jobs::Span;
use crate::kalman::LnLikelihood;
use crate::model::StateSpace;
use crate::passes::{gradient, ln_likelihoods};
use crate::{Error, Result, Sequences, StandardError};

/// A variance is on its boundary if setting it to 0 loses less than this many nats.
pub(super) const NEGLIGIBLE: f64 = 1e-6;

/// The most parameters for which the observed information is worked out.
const MAX_INFORMATION: usize = 1000;

/// A weighted sum of the log-densities of runs of rows.
pub(super) struct Likelihood<'a> {
    pub(super) rows: Rows<'a>,
    /// Conditioning on a sequence's first rows is adding them again with the opposite weight.
    pub(super) terms: Vec<Span>,
    /// If there are holes, the steps into each row. The gradient is then found by differences.
    holes: Option<(&'a [f64], Arc<Holes>)>,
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
        Self { rows, terms, holes: None }
    }

    pub(super) fn with_holes(self, elapsed: Option<&'a [f64]>) -> Self {
        Self { holes: elapsed.map(|steps| (steps, Holes::new(self.rows, steps).into())), ..self }
    }

    pub(super) fn has_holes(&self) -> bool {
        self.holes.is_some()
    }

    /// The mean and sd of the first sequence's first state.
    pub(super) fn first_state(&self, model: &StateSpace) -> Result<(DVector<f64>, DVector<f64>)> {
        let rows = self.terms[0].0.clone();
        let mut data = Sequences::new(self.rows.slice(rows.clone()));
        if let Some((elapsed, _)) = &self.holes {
            data = data.with_elapsed(elapsed[rows].to_vec())?;
        }
        let smoothed = model.posteriors(&data)?;
        Ok((smoothed.means().row(0).transpose(), smoothed.sds().row(0).transpose()))
    }

    /// The sequences that count.
    pub(super) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        self.terms.iter().filter(|(_, weight)| *weight > 0.0).map(|(range, _)| range.clone())
    }

    /// Requires that every column varies, on a scale whose square can be held, and that there are
    /// a value for each state that starts `diffuse` and each parameter.
    pub(super) fn require_enough(&self, diffuse: usize, n_parameters: usize) -> Result<()> {
        let mut counted = 0.0;
        for column in 0..self.rows.width() {
            let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
            for (range, weight) in &self.terms {
                for &x in self.rows.column(column)[range.clone()].iter().filter(|x| !x.is_nan()) {
                    (least, most) = (least.min(x), most.max(x));
                    counted += weight.signum();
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
        // Each sequence has a diffuse start of its own.
        let width = self.rows.width();
        let present = |rows: Range<usize>| {
            rows.flat_map(|row| self.rows.row(row)).filter(|x| !x.is_nan()).count()
        };
        let values: Vec<_> = self.sequences().map(present).collect();
        ensure!(
            diffuse == 0
                || values.iter().map(|own| own.saturating_sub(diffuse)).sum::<usize>()
                    >= n_parameters,
            "the model needs at least {} rows, {} for its diffuse start and more for its {n_parameters} parameters, but {} only {} values",
            (diffuse + n_parameters).div_ceil(width),
            diffuse / width,
            if values.len() > 1 { "the longest sequence has" } else { "there are" },
            values.iter().max().unwrap_or(&0)
        );
        ensure!(
            counted >= n_parameters as f64,
            "the model has {n_parameters} parameters, but there are only {counted} values to fit"
        );
        Ok(())
    }

    /// The same sum, over one column.
    pub(super) fn of_column(&self, column: usize) -> Self {
        let (rows, terms) = (self.rows.columns(column..column + 1), self.terms.clone());
        Self { rows, terms, holes: None }.with_holes(self.holes.as_ref().map(|holes| holes.0))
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
        (stride > 1).then(|| Self { rows: self.rows, terms: terms(), holes: self.holes.clone() })
    }

    /// It is NaN if the state overflows.
    pub(super) fn ln_likelihood(&self, model: &StateSpace) -> LnLikelihood {
        let mut total = LnLikelihood::default();
        let each = match self.holes.as_ref().map(|(_, holes)| (holes.model(model), &holes.rows)) {
            None => ln_likelihoods(model, self.rows, &self.terms, 0),
            Some((Ok(model), rows)) => ln_likelihoods(&model, rows.into(), &self.terms, 0),
            Some((Err(_), _)) => return LnLikelihood { ln_peak: f64::NAN, ..total },
        };
        each.iter().zip(&self.terms).for_each(|(own, (_, weight))| total += own.times(*weight));
        total
    }

    /// The best few optima from these guesses, in order.
    pub(super) fn optima(
        &self,
        guesses: &Guesses,
        held: Held,
        maximiser: Maximiser,
    ) -> Result<Vec<(StateSpace, Optimum)>> {
        let around = |guess| Parameterisation::around(guess, &guesses.scales, held);
        let each: Vec<_> = guesses.models.iter().map(around).collect();
        let starts: Vec<_> = each.iter().map(Parameterisation::origin).collect();
        let optima =
            maximiser.optima(&|start, at| self.value_and_gradient(&each[start], at), &starts)?;
        let with_model =
            |optimum: Optimum| Some((each[optimum.start].model(optimum.run.point())?, optimum));
        optima.into_iter().map(with_model).collect::<Option<_>>().ok_or_else(no_model)
    }

    fn value_and_gradient(
        &self,
        parameterisation: &Parameterisation,
        at: &[f64],
    ) -> Option<(f64, Vec<f64>)> {
        if self.has_holes() {
            return by_differences(
                &|at| Some(self.ln_likelihood(&parameterisation.model(at)?)),
                at,
            );
        }
        let model = parameterisation.model(at)?;
        let total = gradient(&model, self.rows, &self.terms)?;
        Some((total.ln_likelihood.ln_density(), parameterisation.slopes(at, &model, total)?))
    }

    /// The model at an optimum of this `value`, in which each variance that gains nothing is 0.
    pub(super) fn with_exact_zeros(
        &self,
        mut model: StateSpace,
        value: f64,
        held: Held,
    ) -> StateSpace {
        let noise = model.observation_covariance().trace() + model.transition_covariance().trace();
        for matrix in [1, 3].into_iter().filter(|&matrix| !held[matrix]) {
            for axis in 0..matrices(&model)[matrix].nrows() {
                let mut all = matrices(&model);
                // Only a small one is worth a pass over the data.
                if all[matrix][(axis, axis)] > 1e-4 * noise {
                    continue;
                }
                all[matrix].fill_row(axis, 0.0);
                all[matrix].fill_column(axis, 0.0);
                let holds = |without: &StateSpace| {
                    self.ln_likelihood(without).ln_density() > value - NEGLIGIBLE
                };
                model = model.with_matrices(all).filter(holds).unwrap_or(model);
            }
        }
        model
    }

    /// Each entry of a model's free matrices, with its standard error.
    pub(super) fn estimates(&self, model: &StateSpace, held: Held) -> Vec<Estimate> {
        let around = Parameterisation::around(model, &Guesses::of(model).scales, held);
        let entries = |model: &StateSpace| {
            matrices(model).iter().flat_map(DMatrix::as_slice).copied().collect()
        };
        let gradient = |at: &[f64]| Some(self.value_and_gradient(&around, at)?.1);
        let origin = around.origin();
        let errors = match origin.len() {
            ..=MAX_INFORMATION => {
                standard_errors(&gradient, &|at| Some(entries(&around.model(at)?)), &origin)
            }
            _ => Vec::new(),
        };
        let (mut errors, mut estimates) = (errors.into_iter(), Vec::new());
        for (index, (name, matrix)) in MATRICES.into_iter().zip(matrices(model)).enumerate() {
            for (at, &value) in matrix.iter().enumerate() {
                let (row, column) = (at % matrix.nrows(), at / matrix.nrows());
                let is_extreme = name.ends_with("covariance")
                    && matrix[(row, row)].min(matrix[(column, column)]) == 0.0;
                let standard_error = match errors.next().unwrap_or(StandardError::Undetermined) {
                    _ if around.held[index] => StandardError::Fixed,
                    _ if is_extreme => StandardError::OnBoundary,
                    // No coordinate moves it.
                    StandardError::OnBoundary => StandardError::Fixed,
                    error => error,
                };
                estimates.push(Estimate {
                    name: name.into(),
                    role: Role::Entry(row, column),
                    value,
                    standard_error,
                });
            }
        }
        estimates
    }
}

/// A log-likelihood and its gradient, by central differences.
pub(super) fn by_differences(
    ln_likelihood: &(dyn Fn(&[f64]) -> Option<LnLikelihood> + Sync),
    at: &[f64],
) -> Option<(f64, Vec<f64>)> {
    let value = |at: &[f64]| Some(vec![ln_likelihood(at)?.ln_density()]);
    Some((value(at)?[0], jacobian(&value, at, &vec![1e-4; at.len()])?.data.into()))
}

#[cfg(test)]
mod tests {
    use bda_core::SeededRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::fit::general::Standardised;
    use crate::fit::trends;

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
        let Guesses { mut models, scales } = trends::guesses(&likelihood, 2).unwrap();
        let general = Standardised::new(&likelihood).random_guesses(2, 1, &mut rng).remove(0);
        for parameterisation in [models.pop().unwrap(), general]
            .map(|model| Parameterisation::around(&model, &scales, Held::default()))
        {
            let at = Vec::from_iter(
                parameterisation.origin().iter().map(|x| x + 0.02 * rng.random::<f64>()),
            );
            let (_, slopes) = likelihood.value_and_gradient(&parameterisation, &at).unwrap();
            for index in 0..at.len() {
                let value = |step: f64| {
                    let mut at = at.clone();
                    at[index] += step;
                    likelihood.ln_likelihood(&parameterisation.model(&at).unwrap()).ln_density()
                };
                let expected = (value(1e-5) - value(-1e-5)) / 2e-5;
                assert!((slopes[index] - expected).abs() < 1e-4, "{index}: {slopes:?} {expected}");
            }
        }
    }
}
