//! The model's parameters.

use std::sync::Arc;

use bda_core::ensure;
use bda_core::{IntoMatrix, IntoVector, Rows};
use nalgebra::{DMatrix, DVector};

use super::covariances::stationary_covariance;
use super::require;
use super::structural::{Component, Structural};
use crate::{Error, Result};

/// The distribution of the state at the first row of each sequence.
#[derive(Debug, Clone, PartialEq)]
pub enum Start {
    /// Nothing is known of it: the exact limit of an infinite variance. The first values go to
    /// pin the state down, and the likelihood is that of the others, given them. A structural
    /// model's cycle and autoregression start stationary all the same.
    Diffuse {
        /// Where a simulation starts. No inference depends on it.
        origin: DVector<f64>,
    },
    /// The distribution that the state settles into, for a transition that is stable.
    Stationary,
    /// A normal distribution.
    Normal {
        /// Its mean.
        mean: DVector<f64>,
        /// Its covariance, which may be singular.
        covariance: DMatrix<f64>,
    },
}

/// A hidden state that moves linearly, seen through linear readings, both with normal noise:
///
/// - stateₜ = `transition` × stateₜ₋₁ + `transition_offset` + `control` × controlsₜ + noise of
///   `transition_covariance`
/// - rowₜ = `observation` × stateₜ + `observation_offset` + noise of `observation_covariance`
///
/// Either covariance may be singular. The data have the model's own columns, then any predictors of
/// a [structural](Self::structural) model, and then any controls. Within a hole in their
/// [times](crate::Sequences::with_times), the controls are those of the row that ends it. A clone
/// shares its matrices.
///
/// ```
/// use bda_state_space::{Sequences, StateSpace};
///
/// // A tank that leaks a tenth at each step, and is filled by a known amount.
/// let tank = StateSpace::new([[0.9]], [[0.01]], [[1.0]], [[0.25]])?.with_control([[1.0]])?;
/// let data = Sequences::from_rows([[10.0, 0.0], [9.0, 0.0], [f64::NAN, 5.0]])?;
/// assert!((tank.posteriors(&data)?.means()[(2, 0)] - 13.1).abs() < 1e-9);
/// # Ok::<(), bda_state_space::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct StateSpace(Arc<Parameters>);

#[derive(Debug, Clone, PartialEq)]
struct Parameters {
    transition: DMatrix<f64>,
    transition_covariance: DMatrix<f64>,
    transition_offset: DVector<f64>,
    control: DMatrix<f64>,
    observation: DMatrix<f64>,
    observation_covariance: DMatrix<f64>,
    observation_offset: DVector<f64>,
    start: Start,
    /// The finite part of the start's covariance, if it has one.
    start_covariance: Option<DMatrix<f64>>,
    structural: Option<Structural>,
    /// If there are any, the data's last column says which of these is each row's model.
    by_row: Vec<StateSpace>,
}

impl StateSpace {
    /// The model with these matrices, no offsets or controls, and a diffuse start.
    ///
    /// # Errors
    /// If the shapes disagree or pass the limits, an entry is not finite, or a covariance is not
    /// symmetric and positive semi-definite.
    pub fn new(
        transition: impl IntoMatrix,
        transition_covariance: impl IntoMatrix,
        observation: impl IntoMatrix,
        observation_covariance: impl IntoMatrix,
    ) -> Result<Self> {
        Self::of_matrices([
            transition.into_matrix()?,
            transition_covariance.into_matrix()?,
            observation.into_matrix()?,
            observation_covariance.into_matrix()?,
        ])
    }

    fn of_matrices(
        [transition, state_noise, observation, noise]: [DMatrix<f64>; 4],
    ) -> Result<Self> {
        let (width, size) = (observation.nrows(), transition.nrows());
        require::sizes(size, width)?;
        require::matrix("transition", &transition, (size, size))?;
        require::matrix("observation", &observation, (width, size))?;
        let state_noise = require::covariance("transition_covariance", state_noise, size)?;
        let noise = require::covariance("observation_covariance", noise, width)?;
        Ok(Self(Arc::new(Parameters {
            structural: Structural::recognised([&transition, &state_noise, &observation, &noise]),
            transition,
            transition_covariance: state_noise,
            transition_offset: DVector::zeros(size),
            control: DMatrix::zeros(size, 0),
            observation,
            observation_covariance: noise,
            observation_offset: DVector::zeros(width),
            start: Start::Diffuse { origin: DVector::zeros(size) },
            start_covariance: None,
            by_row: Vec::new(),
        })))
    }

    /// A model of one column as a sum of `components`, with a value for each of their parameters
    /// and for the variance `irregular`. Seasonals after the first are `seasonal_2` and so on.
    ///
    /// ```
    /// use bda_state_space::{Component, StateSpace};
    ///
    /// let quarterly = StateSpace::structural(
    ///     &[Component::Level, Component::seasonal(4)],
    ///     &[("irregular", 1.0), ("level", 0.1), ("seasonal", 0.01)],
    /// )?;
    /// assert_eq!(quarterly.component_names(), ["level", "seasonal", "signal"]);
    /// # Ok::<(), bda_state_space::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is one level or trend, and each parameter has a value in its domain.
    pub fn structural(components: &[Component], parameters: &[(&str, f64)]) -> Result<Self> {
        Self::of_structural(Structural::new(components, parameters)?)
    }

    pub(super) fn of_structural(structural: Structural) -> Result<Self> {
        let unstable = || Error::Invalid("the autoregression is not stationary".into());
        let block = structural.joined(|_| true).ok_or_else(unstable)?;
        let (state_noise, noise) = (DMatrix::from_diagonal(&block.noise), [[structural.values[0]]]);
        let model = Self::new(block.transition, state_noise, [block.loading.as_slice()], noise)?;
        let start = model.start().clone();
        model.with(|own| own.structural = Some(structural)).with_start(start)
    }

    /// The model that takes each row's matrices from one of these `models`, and its start from the
    /// first. They have the same shapes.
    pub(super) fn by_row(models: Vec<Self>) -> Self {
        models[0].clone().with(|own| own.by_row = models)
    }

    /// The model whose one step is a whole number of `steps` of this one, under the same controls.
    pub(super) fn across(&self, mut steps: f64) -> Result<Self> {
        let then = |first: &Self, second: &Self| {
            let map = second.transition();
            second.clone().with(|both| {
                both.transition = map * first.transition();
                both.transition_covariance +=
                    (map * first.transition_covariance() * map.transpose()).symmetric_part();
                both.transition_offset += map * first.transition_offset();
                both.control += map * first.control();
            })
        };
        let (mut all, mut power) = (self.clone(), self.clone());
        steps -= 1.0;
        while steps >= 1.0 {
            if steps % 2.0 == 1.0 {
                all = then(&all, &power);
            }
            (power, steps) = (then(&power, &power), (steps / 2.0).floor());
        }
        let is_finite = (all.transition().sum() + all.transition_covariance().sum()).is_finite();
        ensure!(is_finite, "the state overflows across a hole");
        Ok(all)
    }

    /// Whether `other` is a clone of this very model.
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn with(mut self, change: impl FnOnce(&mut Parameters)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// A level that takes a random walk, and is read with noise.
    ///
    /// # Errors
    /// If a variance is negative or not finite.
    pub fn local_level(level_variance: f64, observation_variance: f64) -> Result<Self> {
        Self::new([[1.0]], [[level_variance]], [[1.0]], [[observation_variance]])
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
        let state_noise = [[level_variance, 0.0], [0.0, slope_variance]];
        Self::new([[1.0, 1.0], [0.0, 1.0]], state_noise, [[1.0, 0.0]], [[observation_variance]])
    }

    /// The same model, with a constant added to each column.
    ///
    /// # Errors
    /// Unless there is one finite number per column.
    pub fn with_observation_offset(self, offset: impl IntoVector) -> Result<Self> {
        let offset = offset.into_vector();
        require::vector("observation_offset", &offset, self.width())?;
        Ok(self.with(|own| own.observation_offset = offset))
    }

    /// The same model, with a constant added to the state at each step.
    ///
    /// # Errors
    /// Unless there is one finite number per dimension.
    pub fn with_transition_offset(self, offset: impl IntoVector) -> Result<Self> {
        let offset = offset.into_vector();
        require::vector("transition_offset", &offset, self.dimensions())?;
        Ok(self.with(|own| own.transition_offset = offset))
    }

    /// The same model, with known inputs that move the state. `control` has a column for each, and
    /// so have the data, after their others. A row's controls act on the step into it.
    ///
    /// # Errors
    /// Unless there is one row of finite numbers per dimension.
    pub fn with_control(self, control: impl IntoMatrix) -> Result<Self> {
        let control = control.into_matrix()?;
        require::matrix("control", &control, (self.dimensions(), control.ncols()))?;
        Ok(self.with(|own| own.control = control))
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
                let partly = self.as_structural().filter(|own| own.diffuse_states().len() < size);
                partly.and_then(|own| own.joined(|_| true)).map(|block| block.start)
            }
            Start::Stationary => {
                let settled =
                    stationary_covariance(&self.0.transition, &self.0.transition_covariance);
                let needed = "a transition whose eigenvalues lie inside the unit circle";
                ensure!(settled.is_some(), "a stationary start needs {needed}");
                settled
            }
            Start::Normal { mean, covariance: given } => {
                require::vector("start.mean", mean, size)?;
                Some(require::covariance("start.covariance", given.clone(), size)?)
            }
        };
        Ok(self.with(|own| (own.start, own.start_covariance) = (start, start_covariance)))
    }

    /// The same model, in which each diffuse state starts near its `mean` with its variance and that
    /// of one step, times `factor`. `None` if there are none, or one has no finite variance.
    pub(super) fn starting_near(
        &self,
        mean: &[f64],
        variances: &[f64],
        factor: f64,
    ) -> Option<Self> {
        let (size, diffuse) = (self.dimensions(), self.diffuse_states());
        let mut covariance = self.start_covariance().cloned().unwrap_or(DMatrix::zeros(size, size));
        let mut centre = self.start_mean();
        for &state in &diffuse {
            let step = self.transition_covariance()[(state, state)];
            (centre[state], covariance[(state, state)]) =
                (mean[state], factor * (variances[state] + step));
        }
        diffuse.first()?;
        self.clone().with_start(Start::Normal { mean: centre, covariance }).ok()
    }

    /// The same model, in which no reading is exact. Exact ones can make the smoother's gain singular.
    /// The added sd is a millionth of that which one step gives a reading.
    pub(super) fn with_trace_of_noise(&self) -> Self {
        let step =
            self.observation() * self.transition_covariance() * self.observation().transpose();
        let added = DMatrix::from_diagonal(&(1e-12 * step.diagonal()));
        self.clone().with(|own| own.observation_covariance += added)
    }

    /// The number of dimensions of the state.
    pub fn dimensions(&self) -> usize {
        self.0.transition.nrows()
    }

    /// The number of columns in a row.
    pub fn width(&self) -> usize {
        self.0.observation.nrows()
    }

    /// The matrix that takes a state to the mean of the next.
    pub fn transition(&self) -> &DMatrix<f64> {
        &self.0.transition
    }

    /// The covariance of a state, given the one before.
    pub fn transition_covariance(&self) -> &DMatrix<f64> {
        &self.0.transition_covariance
    }

    /// The matrix that takes a state to the mean of its row, but for the offset.
    pub fn observation(&self) -> &DMatrix<f64> {
        &self.0.observation
    }

    /// The covariance of a row, given its state.
    pub fn observation_covariance(&self) -> &DMatrix<f64> {
        &self.0.observation_covariance
    }

    /// The constant in each column.
    pub fn observation_offset(&self) -> &DVector<f64> {
        &self.0.observation_offset
    }

    /// The distribution of the first state.
    pub fn start(&self) -> &Start {
        &self.0.start
    }

    /// The constant in each step of the state.
    pub fn transition_offset(&self) -> &DVector<f64> {
        &self.0.transition_offset
    }

    /// The matrix that takes a row's controls to their effect on its state.
    pub fn control(&self) -> &DMatrix<f64> {
        &self.0.control
    }

    /// The number of columns that its data have after its own: predictors, and then controls.
    pub fn inputs(&self) -> usize {
        self.predictors() + self.control().ncols() + usize::from(!self.0.by_row.is_empty())
    }

    /// The components of a structural model. Any other has none.
    pub fn components(&self) -> &[Component] {
        self.as_structural().map_or(&[], |own| &own.components)
    }

    /// The parts of a row under a structural model, such as `level`, `slope` and `seasonal`. The
    /// last is the `signal`: the row without its irregular term.
    pub fn component_names(&self) -> Vec<String> {
        self.parts().into_iter().map(|(name, _)| name).collect()
    }

    pub(super) fn parts(&self) -> Vec<(String, DVector<f64>)> {
        self.as_structural().map_or(Vec::new(), |own| own.parts(self.observation().as_slice()))
    }

    pub(super) fn as_structural(&self) -> Option<&Structural> {
        self.0.structural.as_ref()
    }

    /// Its components, if they are all there is to it.
    pub(super) fn purely_structural(&self) -> Option<&Structural> {
        let is_driven = !self.control().is_empty() || self.transition_offset().amax() > 0.0;
        self.as_structural().filter(|_| !is_driven && matches!(self.start(), Start::Diffuse { .. }))
    }

    pub(crate) fn predictors(&self) -> usize {
        self.as_structural().map_or(0, Structural::predictors)
    }

    /// Whether its matrices differ from row to row.
    pub(super) fn varies(&self) -> bool {
        self.predictors() > 0 || !self.0.by_row.is_empty()
    }

    pub(super) fn row_models(&self) -> &[Self] {
        &self.0.by_row
    }

    /// A row's own model, if it has one.
    #[inline]
    pub(super) fn of_row(&self, rows: Rows, row: usize) -> Option<&Self> {
        self.0.by_row.first()?;
        self.0.by_row.get(rows.column(rows.width() - 1)[row] as usize)
    }

    /// The mean of the first state. A stationary one is the fixed point of a step with no controls.
    pub(super) fn start_mean(&self) -> DVector<f64> {
        let (size, offset) = (self.dimensions(), self.transition_offset());
        match self.start() {
            Start::Diffuse { origin: mean } | Start::Normal { mean, .. } => mean.clone(),
            Start::Stationary if offset.amax() == 0.0 => offset.clone(),
            Start::Stationary => {
                let solved = (DMatrix::identity(size, size) - self.transition()).lu().solve(offset);
                solved.unwrap_or_else(|| offset * f64::NAN)
            }
        }
    }

    pub(super) fn start_covariance(&self) -> Option<&DMatrix<f64>> {
        self.0.start_covariance.as_ref()
    }

    #[doc(hidden)]
    pub fn diffuse_states(&self) -> Vec<usize> {
        match (self.start(), self.start_covariance(), self.as_structural()) {
            (_, None, _) => (0..self.dimensions()).collect(),
            (Start::Diffuse { .. }, _, Some(structural)) => structural.diffuse_states(),
            _ => Vec::new(),
        }
    }
}
