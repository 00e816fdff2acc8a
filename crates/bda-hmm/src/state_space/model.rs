//! The model's parameters.

use bda_core::lists;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::lyapunov::settled_covariance;
use super::require;
use crate::error::ensure;
use crate::{Error, Result};

/// The distribution of the state at the first row of each sequence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Start {
    /// Nothing is known of it: the exact limit of an infinite variance. The first values go to
    /// pin the state down, and the likelihood is that of the others, given them.
    Diffuse {
        /// Where a simulation starts. No inference depends on it.
        #[serde(with = "lists::vector")]
        origin: DVector<f64>,
    },
    /// The distribution that the state settles into, for a transition that is stable.
    Stationary,
    /// A normal distribution.
    Normal {
        /// Its mean.
        #[serde(with = "lists::vector")]
        mean: DVector<f64>,
        /// Its covariance, which may be singular.
        #[serde(with = "lists::matrix")]
        covariance: DMatrix<f64>,
    },
}

/// A hidden state that moves linearly, seen through linear readings, both with normal noise:
///
/// - stateₜ = `transition` × stateₜ₋₁ + noise of `transition_covariance`
/// - rowₜ = `observation` × stateₜ + `observation_offset` + noise of `observation_covariance`
///
/// Either covariance may be singular. In its serialised form the offset and the start may be left
/// out, and are then 0 and diffuse.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct StateSpace {
    #[serde(with = "lists::matrix")]
    transition: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    transition_covariance: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    observation: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    observation_covariance: DMatrix<f64>,
    #[serde(with = "lists::vector")]
    observation_offset: DVector<f64>,
    start: Start,
    /// `None` if the start is diffuse.
    #[serde(skip)]
    start_covariance: Option<DMatrix<f64>>,
}

impl StateSpace {
    /// The model with these matrices, no offset and a diffuse start.
    ///
    /// # Errors
    /// If the shapes disagree or pass the limits, an entry is not finite, or a covariance is not
    /// symmetric and positive semi-definite.
    pub fn new(
        transition: DMatrix<f64>,
        transition_covariance: DMatrix<f64>,
        observation: DMatrix<f64>,
        observation_covariance: DMatrix<f64>,
    ) -> Result<Self> {
        let (width, size) = (observation.nrows(), transition.nrows());
        require::sizes(size, width)?;
        require::matrix("transition", &transition, (size, size))?;
        require::matrix("observation", &observation, (width, size))?;
        Ok(Self {
            transition,
            transition_covariance: require::covariance(
                "transition_covariance",
                transition_covariance,
                size,
            )?,
            observation,
            observation_covariance: require::covariance(
                "observation_covariance",
                observation_covariance,
                width,
            )?,
            observation_offset: DVector::zeros(width),
            start: Start::Diffuse { origin: DVector::zeros(size) },
            start_covariance: None,
        })
    }

    /// A level that takes a random walk, and is read with noise.
    ///
    /// # Errors
    /// If a variance is negative or not finite.
    pub fn local_level(level_variance: f64, observation_variance: f64) -> Result<Self> {
        let scalar = |value| DMatrix::from_element(1, 1, value);
        Self::new(scalar(1.0), scalar(level_variance), scalar(1.0), scalar(observation_variance))
    }

    /// A level that also moves by a slope, which takes a random walk of its own.
    ///
    /// # Errors
    /// If a variance is negative or not finite.
    pub fn local_trend(
        level_variance: f64,
        slope_variance: f64,
        observation_variance: f64,
    ) -> Result<Self> {
        Self::new(
            DMatrix::from_row_slice(2, 2, &[1.0, 1.0, 0.0, 1.0]),
            DMatrix::from_partial_diagonal(2, 2, &[level_variance, slope_variance]),
            DMatrix::identity(1, 2),
            DMatrix::from_element(1, 1, observation_variance),
        )
    }

    /// The same model, with a constant added to each column.
    ///
    /// # Errors
    /// Unless there is one finite number per column.
    pub fn with_observation_offset(self, offset: DVector<f64>) -> Result<Self> {
        require::vector("observation_offset", &offset, self.width())?;
        Ok(Self { observation_offset: offset, ..self })
    }

    /// The same model, with another start.
    ///
    /// # Errors
    /// If the start does not fit the state, or is stationary when the transition is not stable.
    pub fn with_start(self, start: Start) -> Result<Self> {
        let size = self.dimensions();
        let start_covariance = match &start {
            Start::Diffuse { origin } => {
                require::vector("start.origin", origin, size)?;
                None
            }
            Start::Stationary => {
                let settled = settled_covariance(&self.transition, &self.transition_covariance);
                let needed = "a transition whose eigenvalues lie inside the unit circle";
                ensure!(settled.is_some(), "a stationary start needs {needed}");
                settled
            }
            Start::Normal { mean, covariance: given } => {
                require::vector("start.mean", mean, size)?;
                Some(require::covariance("start.covariance", given.clone(), size)?)
            }
        };
        Ok(Self { start, start_covariance, ..self })
    }

    /// The number of dimensions of the state.
    pub fn dimensions(&self) -> usize {
        self.transition.nrows()
    }

    /// The number of columns in a row.
    pub fn width(&self) -> usize {
        self.observation.nrows()
    }

    /// The matrix that takes a state to the mean of the next.
    pub fn transition(&self) -> &DMatrix<f64> {
        &self.transition
    }

    /// The covariance of a state, given the one before.
    pub fn transition_covariance(&self) -> &DMatrix<f64> {
        &self.transition_covariance
    }

    /// The matrix that takes a state to the mean of its row, but for the offset.
    pub fn observation(&self) -> &DMatrix<f64> {
        &self.observation
    }

    /// The covariance of a row, given its state.
    pub fn observation_covariance(&self) -> &DMatrix<f64> {
        &self.observation_covariance
    }

    /// The constant in each column.
    pub fn observation_offset(&self) -> &DVector<f64> {
        &self.observation_offset
    }

    /// The distribution of the first state.
    pub fn start(&self) -> &Start {
        &self.start
    }

    pub(super) fn start_mean(&self) -> DVector<f64> {
        match &self.start {
            Start::Diffuse { origin: mean } | Start::Normal { mean, .. } => mean.clone(),
            Start::Stationary => DVector::zeros(self.dimensions()),
        }
    }

    pub(super) fn start_covariance(&self) -> Option<&DMatrix<f64>> {
        self.start_covariance.as_ref()
    }
}

#[derive(Deserialize)]
struct Unchecked {
    #[serde(with = "lists::matrix")]
    transition: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    transition_covariance: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    observation: DMatrix<f64>,
    #[serde(with = "lists::matrix")]
    observation_covariance: DMatrix<f64>,
    observation_offset: Option<Vec<f64>>,
    start: Option<Start>,
}

impl TryFrom<Unchecked> for StateSpace {
    type Error = Error;

    fn try_from(file: Unchecked) -> Result<Self> {
        let (state_noise, noise) = (file.transition_covariance, file.observation_covariance);
        let mut model = Self::new(file.transition, state_noise, file.observation, noise)?;
        if let Some(offset) = file.observation_offset {
            model = model.with_observation_offset(offset.into())?;
        }
        file.start.into_iter().try_fold(model, Self::with_start)
    }
}
