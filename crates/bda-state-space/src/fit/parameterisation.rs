//! Coordinates for the models around a first guess.
//!
//! They are free of the data's units, and any values give valid covariances. A covariance is
//! written as a square, so a variance of 0 is an ordinary point that a run can converge on.

use nalgebra::{DMatrix, DVector};

use crate::covariances::square_root;
use crate::covariances::stationary_covariance;
use crate::kalman::Gradient;
use crate::model::{Start, StateSpace};

/// The names of the matrices that a fit can change.
pub(super) const MATRICES: [&str; 5] = [
    "transition",
    "transition_covariance",
    "observation",
    "observation_covariance",
    "observation_offset",
];

/// Which of those keep their values.
pub(super) type Held = [bool; 5];

pub(super) fn matrices(model: &StateSpace) -> [DMatrix<f64>; 5] {
    [
        model.transition().clone(),
        model.transition_covariance().clone(),
        model.observation().clone(),
        model.observation_covariance().clone(),
        DMatrix::from_column_slice(model.width(), 1, model.observation_offset().as_slice()),
    ]
}

impl StateSpace {
    /// The model with these [`MATRICES`], and the same kind of start. `None` if they are not valid.
    pub(super) fn with_matrices(
        &self,
        [transition, state_noise, observation, noise, offset]: [DMatrix<f64>; 5],
    ) -> Option<Self> {
        let model = Self::new(transition, state_noise, observation, noise).ok()?;
        model.with_observation_offset(offset.as_slice()).ok()?.with_start(self.start().clone()).ok()
    }

    /// The covariance of a row, given the state before it.
    pub(super) fn step_covariance(&self) -> DMatrix<f64> {
        self.observation() * self.transition_covariance() * self.observation().transpose()
            + self.observation_covariance()
    }
}

/// Starting points for runs.
pub(super) struct Guesses {
    pub(super) models: Vec<StateSpace>,
    /// The variance with which each column can be predicted, roughly. It sets the floor under the
    /// noise, which must be the same for all if their likelihoods are to compare.
    pub(super) scales: DVector<f64>,
}

impl Guesses {
    pub(super) fn of(model: &StateSpace) -> Self {
        Self { models: vec![model.clone()], scales: model.step_covariance().diagonal() }
    }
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
pub(super) struct Parameterisation {
    centre: StateSpace,
    state_noise: Covariances,
    noise: Covariances,
    /// The unit of a move of the offset, if the maps and the offset are free.
    offset_root: Option<DMatrix<f64>>,
    pub(super) held: Held,
}

/// The size of the blocks of a `model`'s state noise. Levels and slopes have noise that is independent of each other's.
fn block_of_noise(model: &StateSpace) -> usize {
    let (width, size) = model.observation().shape();
    let is_apart = |at: usize| {
        at % size / width == at / size / width || model.transition_covariance()[at] == 0.0
    };
    let has_blocks =
        *model.start() != Start::Stationary && size % width == 0 && (0..size * size).all(is_apart);
    if has_blocks { width } else { size }
}

impl Parameterisation {
    pub(super) fn around(model: &StateSpace, scales: &DVector<f64>, mut held: Held) -> Self {
        // The floors keep the likelihood bounded when a column is a function of others. Elimination
        // between such columns loses as many digits as the floor has, hence a higher one there.
        let floor = if model.width() == 1 { 1e-12 } else { 1e-8 };
        let (state_noise, noise) = (model.transition_covariance(), model.observation_covariance());
        let is_stationary = *model.start() == Start::Stationary;
        let offset_root = model.start_covariance().filter(|_| is_stationary).map(|states| {
            square_root(&(model.observation() * states * model.observation().transpose() + noise))
        });
        [0, 2, 4].into_iter().for_each(|map| held[map] |= !is_stationary);
        let block = block_of_noise(model);
        Self {
            state_noise: Covariances::around(state_noise, block, state_noise.diagonal() * floor),
            noise: Covariances::around(noise, model.width(), scales * floor),
            centre: model.clone(),
            offset_root,
            held,
        }
    }

    /// The entries of a `model`'s state noise that stay 0.
    pub(super) fn structural_zeros(model: &StateSpace) -> Vec<usize> {
        let (size, block) = (model.dimensions(), block_of_noise(model));
        (0..size * size).filter(|at| at % size / block != at / size / block).collect()
    }

    /// The coordinates of the guess.
    pub(super) fn origin(&self) -> Vec<f64> {
        let (width, size) = self.centre.observation().shape();
        let moves = if self.offset_root.is_some() { (size + width) * size + width } else { 0 };
        let covariances = self.state_noise.origin().chain(self.noise.origin());
        covariances.chain(std::iter::repeat_n(0.0, moves)).collect()
    }

    fn split<'a>(&self, coordinates: &'a [f64]) -> [&'a [f64]; 3] {
        let (state_noise, rest) = coordinates.split_at(self.state_noise.entries.len());
        let (noise, moves) = rest.split_at(self.noise.entries.len());
        [state_noise, noise, moves]
    }

    /// The model at `coordinates`. `None` if its start is stationary and its transition unstable.
    pub(super) fn model(&self, coordinates: &[f64]) -> Option<StateSpace> {
        let ([state_noise, noise, moves], mut all) =
            (self.split(coordinates), matrices(&self.centre));
        for (matrix, covariances, own) in
            [(1, &self.state_noise, state_noise), (3, &self.noise, noise)]
        {
            if !self.held[matrix] {
                all[matrix] = covariances.at(own);
            }
        }
        let mut moves = moves.iter().copied();
        for (matrix, unit) in self.units() {
            let (rows, columns) = all[matrix].shape();
            let own = DMatrix::from_iterator(rows, columns, moves.by_ref().take(rows * columns));
            all[matrix].gemm(f64::from(!self.held[matrix]), unit, &own, 1.0);
        }
        self.centre.with_matrices(all)
    }

    /// The maps and the offset if they are free, each with the unit of its moves.
    fn units(&self) -> impl Iterator<Item = (usize, &DMatrix<f64>)> {
        self.offset_root
            .iter()
            .flat_map(|root| [(0, &self.state_noise.root), (2, &self.noise.root), (4, root)])
    }

    /// The number of entries that may change.
    pub(super) fn n_free(&self) -> usize {
        let (width, size) = self.centre.observation().shape();
        let counts = [
            size * size,
            self.state_noise.entries.len(),
            width * size,
            self.noise.entries.len(),
            width,
        ];
        counts.into_iter().zip(self.held).filter(|(_, held)| !held).map(|(count, _)| count).sum()
    }

    /// Restates the gradient at `model`, which has these `coordinates`, in terms of them.
    pub(super) fn slopes(
        &self,
        coordinates: &[f64],
        model: &StateSpace,
        mut gradient: Gradient,
    ) -> Option<Vec<f64>> {
        if let (Some(start), Start::Stationary) = (model.start_covariance(), model.start()) {
            // A stationary start is itself a function of the transition and its noise.
            let through =
                stationary_covariance(&model.transition().transpose(), &gradient.start_covariance)?;
            gradient.transition += &through * model.transition() * start * 2.0;
            gradient.transition_covariance += through;
        }
        let Gradient {
            transition,
            transition_covariance,
            observation,
            observation_covariance,
            observation_offset,
            ..
        } = gradient;
        let offset = DMatrix::from_column_slice(model.width(), 1, observation_offset.as_slice());
        let mut by =
            [transition, transition_covariance, observation, observation_covariance, offset];
        by.iter_mut().zip(self.held).filter(|(_, held)| *held).for_each(|(by, _)| by.fill(0.0));
        let [state_noise, noise, _] = self.split(coordinates);
        let mut slopes = self.state_noise.slopes(state_noise, &by[1]);
        slopes.extend(self.noise.slopes(noise, &by[3]));
        self.units().for_each(|(matrix, unit)| slopes.extend(&unit.tr_mul(&by[matrix])));
        Some(slopes)
    }
}
