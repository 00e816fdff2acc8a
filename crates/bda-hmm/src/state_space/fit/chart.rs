//! Coordinates for the models around a first guess.
//!
//! They are free of the data's units, and any values give valid covariances. A covariance is
//! written as a square, so a variance of 0 is an ordinary point that an ascent can converge on.

use nalgebra::{DMatrix, DVector};

use crate::state_space::decorrelate::square_root;
use crate::state_space::kalman::Gradient;
use crate::state_space::lyapunov::settled_covariance;
use crate::state_space::model::{Start, StateSpace};

/// Starting points for ascents.
pub(super) struct Guesses {
    pub(super) models: Vec<StateSpace>,
    /// The variance with which each column can be predicted, roughly. It sets the floor under the
    /// noise, which must be the same for all if their likelihoods are to compare.
    pub(super) scales: DVector<f64>,
}

/// The covariances `floor` + (root L)(root L)ᵀ, for lower triangular L.
struct Covariances {
    root: DMatrix<f64>,
    floor: DVector<f64>,
    /// The entries of L that are free.
    entries: Vec<(usize, usize)>,
}

impl Covariances {
    /// Those that are block diagonal, as `guess` is, in blocks of this size.
    fn around(guess: &DMatrix<f64>, block: usize, floor: DVector<f64>) -> Self {
        let mut root = guess + DMatrix::from_diagonal(&floor);
        for first in (0..guess.nrows()).step_by(block) {
            let mut part = root.view_mut((first, first), (block, block));
            part.copy_from(&square_root(&part.clone_owned()));
        }
        let row_entries = |row: usize| (row - row % block..=row).map(move |column| (row, column));
        Self { root, floor, entries: (0..guess.nrows()).flat_map(row_entries).collect() }
    }

    fn origin(&self) -> impl Iterator<Item = f64> {
        self.entries.iter().map(|(row, column)| f64::from(row == column))
    }

    fn factor(&self, coordinates: &[f64]) -> DMatrix<f64> {
        let mut lower = DMatrix::zeros(self.root.nrows(), self.root.nrows());
        self.entries.iter().zip(coordinates).for_each(|(&entry, &x)| lower[entry] = x);
        &self.root * lower
    }

    fn at(&self, coordinates: &[f64]) -> DMatrix<f64> {
        let factor = self.factor(coordinates);
        &factor * factor.transpose() + DMatrix::from_diagonal(&self.floor)
    }

    fn slopes(&self, coordinates: &[f64], gradient: &DMatrix<f64>) -> Vec<f64> {
        let slopes = self.root.tr_mul(&(gradient * self.factor(coordinates)));
        self.entries.iter().map(|&entry| 2.0 * slopes[entry]).collect()
    }
}

/// The coordinates: those of the two covariances and then, for a model with a stationary start,
/// moves of the two maps and of the offset, measured in the noise.
pub(super) struct Chart {
    centre: StateSpace,
    state_noise: Covariances,
    noise: Covariances,
    /// The unit of a move of the offset, if the maps and the offset are free.
    offset_root: Option<DMatrix<f64>>,
}

impl Chart {
    pub(super) fn around(model: &StateSpace, scales: &DVector<f64>) -> Self {
        // The floors keep the likelihood bounded when a column is a function of others. Elimination
        // between such columns loses as many digits as the floor has, hence a higher one there.
        let floor = if model.width() == 1 { 1e-12 } else { 1e-8 };
        let (state_noise, noise) = (model.transition_covariance(), model.observation_covariance());
        let offset_root = model.start_covariance().map(|states| {
            square_root(&(model.observation() * states * model.observation().transpose() + noise))
        });
        let block = if offset_root.is_some() { model.dimensions() } else { model.width() };
        Self {
            state_noise: Covariances::around(state_noise, block, state_noise.diagonal() * floor),
            noise: Covariances::around(noise, model.width(), scales * floor),
            centre: model.clone(),
            offset_root,
        }
    }

    /// The coordinates of the guess.
    pub(super) fn origin(&self) -> DVector<f64> {
        let (width, size) = self.centre.observation().shape();
        let moves = if self.offset_root.is_some() { (size + width) * size + width } else { 0 };
        let covariances = self.state_noise.origin().chain(self.noise.origin());
        covariances.chain(std::iter::repeat_n(0.0, moves)).collect::<Vec<_>>().into()
    }

    fn split<'a>(&self, coordinates: &'a DVector<f64>) -> [&'a [f64]; 3] {
        let (state_noise, rest) = coordinates.as_slice().split_at(self.state_noise.entries.len());
        let (noise, moves) = rest.split_at(self.noise.entries.len());
        [state_noise, noise, moves]
    }

    /// The model at `coordinates`. `None` if its start is stationary and its transition unstable.
    pub(super) fn model(&self, coordinates: &DVector<f64>) -> Option<StateSpace> {
        let [state_noise, noise, moves] = self.split(coordinates);
        let (state_noise, noise) = (self.state_noise.at(state_noise), self.noise.at(noise));
        let (transition, observation) = (self.centre.transition(), self.centre.observation());
        let Some(offset_root) = &self.offset_root else {
            return StateSpace::new(transition.clone(), state_noise, observation.clone(), noise)
                .ok();
        };
        let (width, size) = observation.shape();
        let (of_transition, moves) = moves.split_at(size * size);
        let (of_observation, of_offset) = moves.split_at(width * size);
        let transition = transition
            + &self.state_noise.root * DMatrix::from_column_slice(size, size, of_transition);
        let observation = observation
            + &self.noise.root * DMatrix::from_column_slice(width, size, of_observation);
        let offset =
            self.centre.observation_offset() + offset_root * DVector::from_column_slice(of_offset);
        let model = StateSpace::new(transition, state_noise, observation, noise).ok()?;
        model.with_observation_offset(offset).ok()?.with_start(Start::Stationary).ok()
    }

    /// Restates the gradient at `model`, which has these `coordinates`, in terms of them.
    pub(super) fn slopes(
        &self,
        coordinates: &DVector<f64>,
        model: &StateSpace,
        mut gradient: Gradient,
    ) -> Option<DVector<f64>> {
        if let Some(start) = model.start_covariance() {
            // A stationary start is itself a function of the transition and its noise.
            let through =
                settled_covariance(&model.transition().transpose(), &gradient.start_covariance)?;
            gradient.transition += &through * model.transition() * start * 2.0;
            gradient.transition_covariance += through;
        }
        let [state_noise, noise, _] = self.split(coordinates);
        let mut slopes = self.state_noise.slopes(state_noise, &gradient.transition_covariance);
        slopes.extend(self.noise.slopes(noise, &gradient.observation_covariance));
        if let Some(offset_root) = &self.offset_root {
            slopes.extend(&self.state_noise.root.tr_mul(&gradient.transition));
            slopes.extend(&self.noise.root.tr_mul(&gradient.observation));
            slopes.extend(&offset_root.tr_mul(&gradient.observation_offset));
        }
        Some(slopes.into())
    }
}
