//! First guesses for the general model.
//!
//! The best linear summary of the past for predicting the future is a state (Larimore's canonical
//! variate analysis). Regressions on it give a consistent estimate, close to the maximum.

use std::f64::consts::PI;

use bda_core::SeededRng;
use nalgebra::{DMatrix, DVector, Matrix2};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::likelihood::Likelihood;
use crate::covariances::square_root;
use crate::covariances::stationary_covariance;
use crate::model::{Start, StateSpace};

/// A guess needs no more windows of past and future than this.
const MAX_WINDOWS: usize = 10_000;

/// Added to variances of standardised columns, so that duplicated columns can be whitened.
const RIDGE: f64 = 1e-9;

/// A model of the standardised data.
#[derive(Clone)]
struct Matrices {
    transition: DMatrix<f64>,
    state_noise: DMatrix<f64>,
    observation: DMatrix<f64>,
    noise: DMatrix<f64>,
}

impl Matrices {
    /// The same, with the states of an independent `other` as well.
    fn beside(self, other: Self) -> Self {
        let (first, size) =
            (self.transition.nrows(), self.transition.nrows() + other.transition.nrows());
        let joined = |ours: DMatrix<f64>, theirs: DMatrix<f64>, rows: usize| {
            let mut both = ours.resize(rows, size, 0.0);
            both.view_mut((rows - theirs.nrows(), first), theirs.shape()).copy_from(&theirs);
            both
        };
        Self {
            transition: joined(self.transition, other.transition, size),
            state_noise: joined(self.state_noise, other.state_noise, size),
            observation: joined(self.observation, other.observation, self.noise.nrows()),
            noise: self.noise,
        }
    }
}

/// The data with each column standardised, and each gap filled with the value before it.
pub(super) struct Standardised<'a> {
    likelihood: &'a Likelihood<'a>,
    /// A column to each row of the data.
    values: DMatrix<f64>,
    means: DVector<f64>,
    sds: DVector<f64>,
    correlation: DMatrix<f64>,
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
        Self { likelihood, correlation: moments(&values, &values), values, means, sds }
    }

    /// Guesses from the data, for pasts and futures of a few lengths.
    pub(super) fn informed_guesses(&self, size: usize) -> Vec<StateSpace> {
        let least = size.div_ceil(self.values.nrows());
        let horizons = [least, 2 * least + 1, 4 * least + 6].into_iter();
        let affordable =
            horizons.filter(|&rows| rows == least || rows * self.values.nrows() <= 200);
        affordable.filter_map(|horizon| self.guess(self.informed(size, horizon)?)).collect()
    }

    /// Guesses of two kinds in turn: random modes alone, and one or two random modes that are
    /// faint beside a smaller guess from the data. Most local maxima differ in such a mode.
    pub(super) fn random_guesses(
        &self,
        size: usize,
        count: usize,
        rng: &mut SeededRng,
    ) -> Vec<StateSpace> {
        let smaller = |fewer: usize| {
            let size = size.checked_sub(fewer).filter(|size| *size > 0)?;
            self.informed(size, size.div_ceil(self.values.nrows()) + 1)
        };
        let cores = [None, smaller(1), None, smaller(2)];
        let guess = |index: usize| {
            self.guess(match &cores[index % cores.len()] {
                Some(core) => {
                    core.clone().beside(self.random(size - core.transition.nrows(), 0.2, rng))
                }
                _ => self.random(size, 1.0, rng),
            })
        };
        (0..count).filter_map(guess).collect()
    }

    fn informed(&self, size: usize, horizon: usize) -> Option<Matrices> {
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
        Some(Matrices { transition, state_noise, observation, noise: noise * 0.5 })
    }

    /// States that decay or turn at random rates, with random loadings of about this `strength`.
    fn random(&self, size: usize, strength: f64, rng: &mut SeededRng) -> Matrices {
        let (mut transition, mut first) = (DMatrix::zeros(size, size), 0);
        while first < size {
            let modulus = 1.0 - 0.1f64.powf(rng.random_range(0.1..1.5));
            let (sin, cos) = rng.random_range(0.0..PI).sin_cos();
            if first + 1 < size && rng.random_bool(0.6) {
                let turn = Matrix2::new(cos, -sin, sin, cos) * modulus;
                transition.view_mut((first, first), (2, 2)).copy_from(&turn);
                first += 2;
            } else {
                transition[(first, first)] = modulus.copysign(cos);
                first += 1;
            }
        }
        let state_noise = DMatrix::identity(size, size) - &transition * transition.transpose();
        let noise = &self.correlation * 0.5;
        let loadings =
            DMatrix::<f64>::from_fn(noise.nrows(), size, |_, _| rng.sample(StandardNormal));
        let observation = square_root(&noise) * loadings * (strength / (size as f64).sqrt());
        Matrices { transition, state_noise, observation, noise }
    }

    /// Makes a model of the standardised data stable, and puts it in the data's units.
    fn guess(&self, matrices: Matrices) -> Option<StateSpace> {
        let Matrices { transition, state_noise, observation, noise } = matrices;
        let (state_noise, noise) = (lifted(state_noise, 0.02), lifted(noise, RIDGE));
        let mut shrunk = (0..20).map(|step| &transition * (1.0 - 0.5f64.powi(20 - step)));
        let transition =
            shrunk.find(|shrunk| stationary_covariance(shrunk, &state_noise).is_some())?;
        let units = DMatrix::from_diagonal(&self.sds);
        let noise = &units * noise * &units;
        let model = StateSpace::new(transition, state_noise, units * observation, noise).ok()?;
        let model = model.with_observation_offset(self.means.clone()).ok()?;
        model.with_start(Start::Stationary).ok()
    }
}

/// A guess from which to go on from `model`. Its states are rescaled to variance 1, as the
/// parameterisation expects, and neither noise is left at 0.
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

/// Raises each variance by a share of itself. A run is slow to leave a variance of 0.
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
