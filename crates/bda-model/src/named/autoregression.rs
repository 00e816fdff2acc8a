//! Forecasting a switching autoregression.
//!
//! Given the path, the future is Gaussian, so h steps ahead it is a mixture of Kʰ normals. Paths
//! that agree in their last few states are merged by their moments. The mean and variance are thus
//! exact at every step, and the whole distribution is exact until the first merge. With
//! Student-t noise, each path's future is the t with the same mean and variance, exact for one step.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bda_core::Rows;
use bda_core::distribution::{Normal, StudentT};
use bda_core::family::{CentredAutoregression, GeneralizedRegression, Regression};
use bda_hmm::Hmm;
use bda_hmm::internal::Block;
use bda_hmm::internal::Component;
use nalgebra::{DMatrix, DVector};

use crate::Schema;
use crate::{Error, Result};

/// The most paths that are kept apart, over all the models of a posterior.
const PATHS: usize = 64;

/// Each state's line and degrees of freedom, if `block` can have lags. The `sd` of a t is its scale.
pub(super) fn lines_of(block: &dyn Block) -> Vec<(Regression, f64)> {
    let normal = block
        .members::<Regression>()
        .into_iter()
        .flatten()
        .map(|line| (line.clone(), f64::INFINITY));
    let heavy =
        block.members::<GeneralizedRegression<StudentT>>().into_iter().flatten().filter_map(
            |state| {
                let [df, scale] = state.dispersion()[..] else { return None };
                Some((Regression::new(state.intercept(), state.coefficients(), scale).ok()?, df))
            },
        );
    let centred = block.members::<CentredAutoregression>().into_iter().flatten();
    let centred = centred
        .filter_map(|state| Some((state.after(std::iter::repeat(state)).ok()?, f64::INFINITY)));
    normal.chain(heavy).chain(centred).collect()
}

/// The variance of a t, over its squared scale. Where that is infinite, a t with 2.1 df stands in.
fn inflation(df: f64) -> f64 {
    1.0 + 2.0 / (df.max(2.1) - 2.0)
}

/// The distribution of one column's latest values, along some paths.
struct Branch {
    weight: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Branch {
    fn merge(&mut self, other: Self) {
        let (gap, share) = (other.mean - &self.mean, other.weight / (self.weight + other.weight));
        self.covariance = &self.covariance * (1.0 - share)
            + other.covariance * share
            + &gap * gap.transpose() * (share * (1.0 - share));
        self.mean += gap * share;
        self.weight += other.weight;
    }

    /// The branch one step on, in a state with this `line`. `predictors` follow the lags.
    fn extended(&self, (line, df): &(Regression, f64), predictors: &[f64], weight: f64) -> Self {
        let lags = self.mean.len();
        let shift = DMatrix::from_fn(lags, lags, |to, from| {
            if to == 0 { line.coefficients()[from] } else { f64::from(to == from + 1) }
        });
        let (mut mean, mut covariance) =
            (&shift * &self.mean, &shift * &self.covariance * shift.transpose());
        mean[0] = line.predict(&[self.mean.as_slice(), predictors].concat());
        covariance[(0, 0)] += line.sd().powi(2) * inflation(*df);
        Self { weight: self.weight * weight, mean, covariance }
    }
}

/// The forecast of one response that has lags.
pub(super) struct Autoregression {
    /// Its place among the responses.
    pub(super) response: usize,
    lines: Vec<(Regression, f64)>,
    /// The states that never show it.
    silent: Vec<usize>,
    predictors: Range<usize>,
    /// How many of its latest states tell a path apart.
    memory: usize,
    /// By those states, latest first.
    branches: BTreeMap<Vec<usize>, Branch>,
}

impl Autoregression {
    /// One for each response of `model` that has lags, whose values are in the first row of `future`.
    pub(super) fn all(model: &Hmm, schema: &Schema, future: Rows, models: usize) -> Vec<Self> {
        let responses = model.emissions().response_columns();
        let memory = (PATHS / models).max(1).ilog(model.states().max(2)).max(1) as usize;
        let lagged = model
            .emissions()
            .layout()
            .zip(schema.emissions())
            .filter(|(_, emission)| emission.lags > 0 && !future.is_empty());
        let each = lagged.filter_map(|((block, columns), emission)| {
            let (first, lags) = (columns.start + 1, emission.lags);
            let mean = DVector::from_iterator(lags, future.columns(first..first + lags).row(0));
            let branches = BTreeMap::from([(
                Vec::new(),
                Branch { weight: 1.0, mean, covariance: DMatrix::zeros(lags, lags) },
            )]);
            let response = responses.binary_search(&columns.start).ok()?;
            Some(Self {
                response,
                lines: lines_of(block),
                silent: model.emissions().silent_states(response).collect(),
                predictors: first + lags..columns.end,
                memory,
                branches,
            })
        });
        each.collect()
    }

    /// Moves on to a step with these state probabilities, and adds its components to a mixture.
    pub(super) fn advance(
        &mut self,
        states: &DVector<f64>,
        transitions: &DMatrix<f64>,
        row: &[f64],
        weights: &mut Vec<f64>,
        components: &mut Vec<Component>,
    ) -> Result<()> {
        for (path, branch) in std::mem::take(&mut self.branches) {
            for (state, line) in self.lines.iter().enumerate() {
                let weight = path.first().map_or(states[state], |&from| transitions[(from, state)]);
                if weight * branch.weight == 0.0 {
                    continue;
                }
                let extended = branch.extended(line, &row[self.predictors.clone()], weight);
                let path = [state].iter().chain(&path).copied().take(self.memory).collect();
                match self.branches.get_mut(&path) {
                    Some(earlier) => earlier.merge(extended),
                    None => drop(self.branches.insert(path, extended)),
                }
            }
        }
        for (path, Branch { weight, mean, covariance }) in &self.branches {
            let overflow = |_| {
                Error::Invalid("the autoregression is explosive, and its forecast overflows".into())
            };
            let df = self.lines[path[0]].1;
            let scale = (covariance[(0, 0)] / inflation(df)).sqrt();
            components.push(match df.is_finite() {
                true => Arc::new(StudentT::new(df, mean[0], scale).map_err(overflow)?),
                false => Arc::new(Normal::new(mean[0], scale).map_err(overflow)?),
            });
            weights.push(if self.silent.contains(&path[0]) { 0.0 } else { *weight });
        }
        Ok(())
    }
}
