//! First guesses for the general model.
//!
//! The best linear summary of the past for predicting the future is a state (Larimore's canonical
//! variate analysis). Regressions on it give a consistent estimate, close to the maximum.

use bda_core::SeededRng;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::likelihood::Likelihood;
use crate::state_space::decorrelate::square_root;
use crate::state_space::lyapunov::settled_covariance;
use crate::state_space::model::{Start, StateSpace};

/// A guess needs no more windows of past and future than this.
const MAX_WINDOWS: usize = 10_000;

/// Added to variances of standardised columns, so that duplicated columns can be whitened.
const RIDGE: f64 = 1e-9;

/// The data with each column standardised, and each gap filled with the value before it.
pub(super) struct Standardised<'a> {
    likelihood: &'a Likelihood<'a>,
    /// A column to each row of the data.
    values: DMatrix<f64>,
    means: DVector<f64>,
    sds: DVector<f64>,
}

impl<'a> Standardised<'a> {
    pub(super) fn new(likelihood: &'a Likelihood<'a>) -> Self {
        let (rows, width) = (likelihood.rows, likelihood.rows.width());
        let mut values = DMatrix::zeros(width, rows.len());
        let (mut means, mut sds) = (DVector::zeros(width), DVector::zeros(width));
        for column in 0..width {
            let raw = rows.column(column);
            let observed = likelihood.sequences().flat_map(|range| &raw[range]).copied();
            let observed = DVector::from_vec(observed.filter(|x| !x.is_nan()).collect());
            (means[column], sds[column]) = (observed.mean(), observed.variance().sqrt());
            let mut latest = 0.0;
            for (row, x) in raw.iter().enumerate() {
                latest = if x.is_nan() { latest } else { (x - means[column]) / sds[column] };
                values[(column, row)] = latest;
            }
        }
        Self { likelihood, values, means, sds }
    }

    /// Guesses from the data, for pasts and futures of a few lengths.
    pub(super) fn informed_guesses(&self, size: usize) -> Vec<StateSpace> {
        let least = size.div_ceil(self.values.nrows());
        let horizons = [least, 2 * least + 1, 4 * least + 6].into_iter();
        let affordable =
            horizons.filter(|&rows| rows == least || rows * self.values.nrows() <= 200);
        affordable.filter_map(|horizon| self.informed_guess(size, horizon)).collect()
    }

    fn informed_guess(&self, size: usize, horizon: usize) -> Option<StateSpace> {
        let presents: Vec<usize> = (self.likelihood.sequences())
            .flat_map(|range| range.start + horizon..(range.end + 1).saturating_sub(horizon))
            .collect();
        let presents: Vec<_> = presents.iter().step_by(1 + presents.len() / MAX_WINDOWS).collect();
        let width = self.values.nrows();
        if presents.len() <= 2 * horizon * width {
            return None;
        }
        // A column to each window, of the `length` rows from `offset` rows into it.
        let stacked = |offset: usize, length: usize| {
            DMatrix::from_fn(length * width, presents.len(), |entry, window| {
                self.values[(presents[window] - horizon + offset) * width + entry]
            })
        };
        let (past, future) = (stacked(0, horizon), stacked(horizon, horizon));
        let whiten = whitening(&past)?;
        let link = whitening(&future)? * moments(&future, &past) * whiten.transpose();
        let summary = link.try_svd(false, true, 1e-12, 10_000)?.v_t?.rows(0, size) * whiten;
        let (states, next) = (&summary * past, &summary * stacked(1, horizon));
        let (transition, state_noise) = regress(&next, &states)?;
        let (observation, noise) = regress(&stacked(horizon, 1), &states)?;
        // The regression's errors hold the state's uncertainty as well as the noise.
        self.guess(transition, state_noise, observation, noise * 0.5)
    }

    /// A guess with random dynamics and loadings.
    pub(super) fn random_guess(&self, size: usize, rng: &mut SeededRng) -> Option<StateSpace> {
        let width = self.values.nrows();
        let mut normal = |rows, columns| {
            DMatrix::from_fn(rows, columns, |_, _| rng.sample::<f64, _>(StandardNormal))
        };
        let mix = normal(size, size) + DMatrix::identity(size, size) * normal(1, 1)[0].abs() * 3.0;
        let transition = &mix * (0.9 / mix.singular_values().max());
        let state_noise = DMatrix::identity(size, size) - &transition * transition.transpose();
        let correlation = moments(&self.values, &self.values) * 0.5;
        let observation = square_root(&correlation) * normal(width, size) / (size as f64).sqrt();
        self.guess(transition, state_noise, observation, correlation)
    }

    /// Makes a model of the standardised data stable, and puts it in the data's units.
    fn guess(
        &self,
        transition: DMatrix<f64>,
        state_noise: DMatrix<f64>,
        observation: DMatrix<f64>,
        noise: DMatrix<f64>,
    ) -> Option<StateSpace> {
        let (state_noise, noise) = (lifted(state_noise, 0.02), lifted(noise, RIDGE));
        let mut shrunk = (0..20).map(|step| &transition * (1.0 - 0.5f64.powi(20 - step)));
        let transition =
            shrunk.find(|shrunk| settled_covariance(shrunk, &state_noise).is_some())?;
        let units = DMatrix::from_diagonal(&self.sds);
        let noise = &units * noise * &units;
        let model = StateSpace::new(transition, state_noise, units * observation, noise).ok()?;
        let model = model.with_observation_offset(self.means.clone()).ok()?;
        model.with_start(Start::Stationary).ok()
    }
}

/// A guess from which to climb on from `model`. Its states are rescaled to variance 1, as the
/// chart expects, and neither noise is left at 0.
pub(super) fn resumed(model: &StateSpace) -> Option<StateSpace> {
    let root = square_root(&lifted(model.start_covariance()?.clone(), RIDGE));
    let inverse = root.clone().try_inverse()?;
    let state_noise = &inverse * square_root(model.transition_covariance());
    let state_noise = lifted(&state_noise * state_noise.transpose(), 1e-3);
    let observation = model.observation() * &root;
    let moves = &observation * &state_noise * observation.transpose();
    let noise = model.observation_covariance() + moves * 1e-3;
    let transition = inverse * model.transition() * root;
    let resumed = StateSpace::new(transition, state_noise, observation, noise).ok()?;
    let resumed = resumed.with_observation_offset(model.observation_offset().clone()).ok()?;
    resumed.with_start(Start::Stationary).ok()
}

/// Raises each variance by a share of itself. An ascent is slow to leave a variance of 0.
fn lifted(covariance: DMatrix<f64>, share: f64) -> DMatrix<f64> {
    let lift = covariance.diagonal().map(|variance| share * variance + RIDGE * RIDGE);
    covariance + DMatrix::from_diagonal(&lift)
}

/// The mean of a bᵀ over the columns.
fn moments(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    a * b.transpose() / a.ncols() as f64
}

/// A matrix that takes these columns to uncorrelated ones of variance 1.
fn whitening(columns: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let identity = DMatrix::identity(columns.nrows(), columns.nrows());
    let factor = (moments(columns, columns) + &identity * RIDGE).cholesky()?;
    factor.l().solve_lower_triangular(&identity)
}

/// The coefficients of `targets` on `states`, and the covariance of the errors.
fn regress(targets: &DMatrix<f64>, states: &DMatrix<f64>) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
    let whiten = whitening(states)?;
    let coefficients = moments(targets, states) * whiten.tr_mul(&whiten);
    let errors = targets - &coefficients * states;
    Some((coefficients, moments(&errors, &errors)))
}
