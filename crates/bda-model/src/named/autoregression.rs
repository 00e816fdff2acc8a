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
use bda_hmm::Product;
use bda_hmm::internal::{Block, Component, Prospect};
use nalgebra::{DMatrix, DVector};

use crate::{Emission, Error, Result, Schema};

/// The most paths that are kept apart, over all the models of a posterior.
const PATHS: usize = 64;

/// One state of a block whose responses are a linear function of the rest of their row, plus noise.
pub(super) struct Linear {
    intercept: DVector<f64>,
    /// A row for each response. The columns of the lags come first.
    coefficients: DMatrix<f64>,
    /// The covariance of the noise, or the scale matrix of a t.
    scale: DMatrix<f64>,
    df: f64,
}

impl Linear {
    /// That of a `state` of the `block` of an `emission`, if it has lags. Hamilton's form is taken to stay in the state.
    pub(super) fn of(emission: &Emission, block: &dyn Block, state: usize) -> Option<Self> {
        let parameters = block
            .given_path(&vec![state; 1 + emission.lags])
            .filter(|_| emission.lags > 0)?
            .parameters(0);
        let named =
            |names: &[&str]| parameters.iter().find(|each| names.contains(&each.name.as_str()));
        let (size, spread) = (emission.columns.len(), named(&["sd", "scale", "covariance"])?);
        let coefficients = &named(&["coefficients"])?.values;
        let scale = DMatrix::from_row_slice(size, size, &spread.values);
        Some(Self {
            intercept: named(&["intercept"])?.values.clone().into(),
            coefficients: DMatrix::from_row_slice(size, coefficients.len() / size, coefficients),
            scale: if spread.domain.is_covariance() { scale } else { scale.map(|sd| sd * sd) },
            df: named(&["df"]).map_or(f64::INFINITY, |df| df.values[0]),
        })
    }

    fn mean(&self, lags: &[f64], predictors: &[f64]) -> DVector<f64> {
        &self.intercept + &self.coefficients * DVector::from_vec([lags, predictors].concat())
    }

    /// The responses that would repeat for ever at these `predictors`, unless the lags do not pull them back.
    pub(super) fn long_run_mean(&self, predictors: &[f64]) -> Option<DVector<f64>> {
        let size = self.intercept.len();
        let lagged = self.coefficients.ncols() - predictors.len();
        let carried: DMatrix<f64> = (0..lagged)
            .step_by(size)
            .map(|first| self.coefficients.columns(first, size).into_owned())
            .sum();
        let pull = DMatrix::identity(size, size) - carried;
        let is_stable = pull
            .clone()
            .try_schur(1e-12, 10_000)?
            .complex_eigenvalues()
            .iter()
            .all(|value| value.re > 1e-3);
        pull.lu().solve(&self.mean(&vec![0.0; lagged], predictors)).filter(|_| is_stable)
    }
}

/// The variance of a t, over its squared scale. Where that is infinite, a t with 2.1 df stands in.
fn inflation(df: f64) -> f64 {
    1.0 + 2.0 / (df.max(2.1) - 2.0)
}

/// The distribution of a block's latest rows, along some paths.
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
    fn extended(&self, line: &Linear, predictors: &[f64], weight: f64) -> Self {
        let (size, lagged) = (line.intercept.len(), self.mean.len());
        let shift = DMatrix::from_fn(lagged, lagged, |to, from| {
            if to < size { line.coefficients[(to, from)] } else { f64::from(to == from + size) }
        });
        let mut mean = &shift * &self.mean;
        mean.rows_mut(0, size).copy_from(&line.mean(self.mean.as_slice(), predictors));
        let covariance = &shift * &self.covariance * shift.transpose()
            + (&line.scale * inflation(line.df)).resize(lagged, lagged, 0.0);
        Self { weight: self.weight * weight, mean, covariance }
    }
}

/// The forecast of one block that has lags.
pub(super) struct Autoregression<'a> {
    prospect: &'a Prospect,
    /// Its places among the responses.
    pub(super) responses: Range<usize>,
    /// For each path of states that the emissions tell apart.
    lines: Vec<Linear>,
    /// Those that never show it.
    silent: Vec<usize>,
    predictors: Range<usize>,
    /// How many of the latest nodes of the trellis tell a branch apart.
    memory: usize,
    /// By those nodes, latest first.
    branches: BTreeMap<Vec<usize>, Branch>,
}

impl<'a> Autoregression<'a> {
    /// One for each block of the `emissions` that has lags, whose values are in the first row of `future`.
    pub(super) fn all(
        emissions: &Product,
        schema: &Schema,
        prospect: &'a Prospect,
        future: Rows,
        models: usize,
    ) -> Vec<Self> {
        let responses = emissions.response_columns();
        let memory = (PATHS / models).max(1).ilog(prospect.nodes().max(2)).max(1) as usize;
        let lagged = emissions
            .layout()
            .zip(schema.emissions())
            .filter(|(_, emission)| emission.lags > 0 && !future.is_empty());
        let each = lagged.filter_map(|((block, columns), emission)| {
            let (first, lags) = (columns.start + block.responses(), emission.lagged_values());
            let mean = DVector::from_iterator(lags, future.columns(first..first + lags).row(0));
            let branches = BTreeMap::from([(
                Vec::new(),
                Branch { weight: 1.0, mean, covariance: DMatrix::zeros(lags, lags) },
            )]);
            let response = responses.binary_search(&columns.start).ok()?;
            Some(Self {
                prospect,
                responses: response..response + block.responses(),
                lines: (0..block.states())
                    .map(|state| Linear::of(emission, block, state))
                    .collect::<Option<_>>()?,
                silent: emissions.silent_states(response).collect(),
                predictors: first + lags..columns.end,
                memory,
                branches,
            })
        });
        each.collect()
    }

    /// Moves on to a step to which the nodes have these `successors`.
    pub(super) fn advance(&mut self, successors: &[Vec<(usize, f64)>], row: &[f64]) {
        for (path, branch) in std::mem::take(&mut self.branches) {
            for &(node, weight) in &successors[path.first().copied().unwrap_or(0)] {
                if weight * branch.weight == 0.0 {
                    continue;
                }
                let extended = branch.extended(
                    &self.lines[self.prospect.path_of(node)],
                    &row[self.predictors.clone()],
                    weight,
                );
                let path = [node].iter().chain(&path).copied().take(self.memory).collect();
                match self.branches.get_mut(&path) {
                    Some(earlier) => earlier.merge(extended),
                    None => drop(self.branches.insert(path, extended)),
                }
            }
        }
    }

    /// Adds the components of one `response` at the present step to a mixture.
    pub(super) fn add_components(
        &self,
        response: usize,
        weights: &mut Vec<f64>,
        components: &mut Vec<Component>,
    ) -> Result<()> {
        let place = response - self.responses.start;
        for (path, Branch { weight, mean, covariance }) in &self.branches {
            let overflow = |_| {
                Error::Invalid("the autoregression is explosive, and its forecast overflows".into())
            };
            let emitter = self.prospect.path_of(path[0]);
            let df = self.lines[emitter].df;
            let scale = (covariance[(place, place)] / inflation(df)).sqrt();
            components.push(match df.is_finite() {
                true => Arc::new(StudentT::new(df, mean[place], scale).map_err(overflow)?),
                false => Arc::new(Normal::new(mean[place], scale).map_err(overflow)?),
            });
            weights.push(if self.silent.contains(&emitter) { 0.0 } else { *weight });
        }
        Ok(())
    }
}
