//! Maximum likelihood, by quasi-Newton runs on the exact gradient from many first guesses.
//!
//! EM crawls when a variance is small, and never reaches one whose best value is 0.

mod estimates;
mod general;
mod likelihood;
mod maximise;
mod parameterisation;
mod profile;
mod restricted;
mod structural;
mod table;
mod trends;

use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;

use bda_core::SeededRng;
use rand::SeedableRng;

pub use self::estimates::{Estimate, Role};
use self::general::Standardised;
use self::likelihood::Likelihood;
use self::maximise::Maximiser;
use self::parameterisation::{Guesses, Held, Parameterisation};
use self::structural::Problem;
use super::covariances::Parts;
use super::model::{Start, StateSpace};
use super::passes::spans;
use super::require;
use super::structural::{Component, Structural, parse, written};
use crate::{Criteria, Error, Progress, Result, Sequences, Stop};
use bda_core::ensure;
use bda_core::optimise::progress::{Callback, Stage, Watcher};
use bda_core::parameters::Restriction;

/// On long data, the starts compete on about this many rows.
const SAMPLE_ROWS: usize = 2000;

/// The most steps for which the starts of a general model compete.
const SEARCH_STEPS: usize = 240;

/// The default number of those, times the rows and the squared size of the model.
const SEARCH_WORK: usize = 2_000_000;

/// The kind of model to fit. Where there are several columns, their noise may be correlated.
///
/// It parses from a sum of components, such as `trend+seasonal(12)+cycle+ar(1)`.
#[derive(Debug, Clone, PartialEq)]
pub enum Structure {
    /// A random walk for each column, from a diffuse start.
    Level,
    /// A level and a slope for each column, from a diffuse start. The state holds all the levels,
    /// and then the slopes.
    Trend,
    /// Every matrix and the offset, with a state of so many dimensions and a stationary start. The
    /// data determine the state only up to a linear change of coordinates.
    General(usize),
    /// A structural model of one column: a level or a trend, and any other components.
    Components(Vec<Component>),
}

impl Structure {
    /// A model of so many `columns` that has its parameters, with placeholders for their values.
    #[doc(hidden)]
    pub fn blank(&self, columns: usize) -> Result<StateSpace> {
        let size = match (self, columns) {
            (Self::Components(components), _) => {
                return StateSpace::of_structural(Structural::blank(components)?.placeholder());
            }
            (Self::Level, 1) => return Self::Components(vec![Component::Level]).blank(1),
            (Self::Trend, 1) => return Self::Components(vec![Component::Trend]).blank(1),
            (Self::Level, _) => columns,
            (Self::Trend, _) => 2 * columns,
            (Self::General(size), _) => *size,
        };
        require::sizes(size, columns)?;
        let identity = nalgebra::DMatrix::<f64>::identity;
        StateSpace::new(
            identity(size, size) / 2.0,
            identity(size, size),
            identity(columns, size),
            identity(columns, columns),
        )
    }
}

impl FromStr for Structure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let blank = Structural::blank(&parse(text)?)
            .map_err(|error| Error::Specification(error.to_string()))?;
        Ok(match blank.components[..] {
            [Component::Level] => Self::Level,
            [Component::Trend] => Self::Trend,
            _ => Self::Components(blank.components),
        })
    }
}

impl fmt::Display for Structure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Level => formatter.write_str("level"),
            Self::Trend => formatter.write_str("trend"),
            Self::General(_) => formatter.write_str("general"),
            Self::Components(components) => formatter.write_str(&written(components)),
        }
    }
}

fn covariance_entries(size: usize) -> usize {
    size * (size + 1) / 2
}

/// The number of a general model's parameters that the data can determine. A change of coordinates
/// absorbs as many as the transition has. The state's noise shows only through the filter's gain,
/// which has `size` × `width` entries.
fn general_parameters(size: usize, width: usize) -> usize {
    size * width + covariance_entries(size).min(size * width) + covariance_entries(width) + width
}

/// Fits state-space models by maximum likelihood. The defaults look for the best optimum.
///
/// ```
/// use bda_state_space::{Sequences, Fit};
///
/// let sales = [5.1, 7.9, 6.2, 3.8, 5.9, 9.1, 7.0, 5.1, 7.2, 9.8, 8.1, 5.8, 8.0, 11.2, 8.9, 7.1];
/// let data = Sequences::new(&sales);
/// let model = Fit::new().search("trend+seasonal(4)".parse()?, &data)?.model;
/// assert!((model.forecast(&data, 2)?[1].mean[0] - 12.0).abs() < 0.3);
/// assert_eq!(Fit::new().estimates(&model, &data)?[0].name, "irregular");
/// # Ok::<(), bda_state_space::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Fit<'a> {
    condition_on: usize,
    starts: Option<usize>,
    seed: u64,
    max_steps: usize,
    restrictions: Vec<(String, Restriction)>,
    callback: Option<Callback<'a>>,
}

impl Default for Fit<'_> {
    fn default() -> Self {
        Self {
            condition_on: 0,
            starts: None,
            seed: 0,
            max_steps: 2000,
            restrictions: Vec::new(),
            callback: None,
        }
    }
}

/// A fitted [`StateSpace`].
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The model. A variance whose best value is 0 is exactly 0.
    pub model: StateSpace,
    /// Its likelihood, which leaves out the rows that determine a diffuse start. Its AIC and BIC are
    /// those of the `profile`, so that they compare between structures.
    pub criteria: Criteria,
    /// The likelihood of every row, with each diffuse state's start as one more parameter.
    pub profile: Criteria,
    /// The number of steps in the final run.
    pub steps: usize,
    /// Why that run ended.
    pub stop: Stop,
    /// Whether some column is a linear function of the others. The likelihood then has no upper
    /// bound, and its value reflects only a floor under the noise.
    pub collinear: bool,
}

impl<'a> Fit<'a> {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Maximises the likelihood of the rows after the first `rows` of each sequence, given those.
    pub fn condition_on(self, rows: usize) -> Self {
        Self { condition_on: rows, ..self }
    }

    /// Sets the number of random starts, beside those taken from the data. By default there are
    /// more where a step is cheap. A level or a trend alone is searched on a grid, and needs none.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts: Some(starts), ..self }
    }

    /// Seeds those starts. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Limits the steps of one run. The default is 2,000.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { max_steps: steps, ..self }
    }

    /// Makes [`refine`](Self::refine) keep a parameter at its value. That is one of a structural
    /// model, such as `slope` or `period`, or else a whole matrix, such as `observation_covariance`.
    pub fn hold(self, parameter: &str) -> Self {
        self.restrict(parameter, Restriction::Held)
    }

    /// Holds, ties or gives a prior to one of the model's [`parameters`](StateSpace::parameters), or to one
    /// entry of a matrix, counted row by row from 0, as in `observation_covariance.1`. With a prior the fit is
    /// the posterior mode.
    pub fn restrict(mut self, path: impl Into<String>, restriction: Restriction) -> Self {
        self.restrictions.push((path.into(), restriction));
        self
    }

    /// Calls `callback` after each step of each run. If it breaks, the fit returns the best model
    /// so far.
    pub fn on_progress(
        self,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self { callback: Some(Callback::new(callback)), ..self }
    }

    /// Finds the best model with this `structure`. The result does not depend on the columns' units.
    ///
    /// # Errors
    /// If a size passes its limit, a value is infinite, a column has no variation, a predictor adds
    /// nothing, or there are too few values for the diffuse start and the parameters.
    pub fn search(&self, structure: Structure, data: &Sequences) -> Result<Fitted> {
        let has_holds = self.restrictions.iter().any(|each| matches!(each.1, Restriction::Held));
        ensure!(!has_holds, "holding a parameter needs a model to start from");
        let is_one_column = data.rows().width() == 1 && !self.restrictions.is_empty();
        let structure = match structure {
            Structure::Level if is_one_column => Structure::Components(vec![Component::Level]),
            Structure::Trend if is_one_column => Structure::Components(vec![Component::Trend]),
            other => other,
        };
        let (width, watcher) = (data.rows().width(), Watcher::new(self.callback.as_ref()));
        let (likelihood, maximiser) = (self.likelihood(data, width)?, self.maximiser(&watcher));
        let (guesses, n_parameters) = match structure {
            Structure::Components(components) => {
                return self.fit_structural(&Structural::blank(&components)?, true, data);
            }
            Structure::General(size) => {
                require::sizes(size, width)?;
                likelihood.require_enough(0, general_parameters(size, width))?;
                (
                    self.leading_guesses(&likelihood, size, maximiser)?,
                    general_parameters(size, width),
                )
            }
            Structure::Level | Structure::Trend => {
                let degree = if structure == Structure::Level { 1 } else { 2 };
                require::sizes(degree * width, width)?;
                let n_parameters = (degree + 1) * covariance_entries(width);
                likelihood.require_enough(degree * width, n_parameters)?;
                (trends::guesses(&likelihood, degree)?, n_parameters)
            }
        };
        self.fit_matrices(&guesses, Held::default(), n_parameters, maximiser, data)
    }

    /// Goes from `start` to the nearest optimum. A structural model keeps its components. Any other
    /// has its covariances fitted and, if its start is stationary, its other matrices too.
    ///
    /// # Errors
    /// As for [`search`](Self::search), if a held parameter is not the model's, or if the model has
    /// controls or an offset in its steps.
    pub fn refine(&self, start: &StateSpace, data: &Sequences) -> Result<Fitted> {
        if let Some(structural) = fittable(start)? {
            return self.fit_structural(structural, false, data);
        }
        let (width, size) = start.observation().shape();
        let guesses = Guesses::of(start);
        let held = self.held_matrices(start)?;
        let free = Parameterisation::around(start, &guesses.scales, held).n_free();
        let n_parameters = free.min(general_parameters(size, width));
        self.likelihood(data, width)?.require_enough(start.diffuse_states().len(), n_parameters)?;
        self.fit_matrices(
            &guesses,
            held,
            n_parameters,
            self.maximiser(&Watcher::new(self.callback.as_ref())),
            data,
        )
    }

    /// The parameters of a `model` that was fitted to `data` with these options, and their standard
    /// errors. A predictor's is given the other parameters. Most entries of a general model are
    /// [undetermined](crate::StandardError::Undetermined), since its state has no natural
    /// coordinates, and so are all if there are over a thousand.
    ///
    /// # Errors
    /// As for [`refine`](Self::refine).
    pub fn estimates(&self, model: &StateSpace, data: &Sequences) -> Result<Vec<Estimate>> {
        let likelihood = self.likelihood(data, model.width() + model.inputs())?;
        let mut estimates = match fittable(model)? {
            Some(own) => {
                Problem::new(&likelihood, own, &self.held(&own.parameters())?)?.estimates()?
            }
            None => likelihood.estimates(model, self.held_matrices(model)?),
        };
        self.restrict_errors(model, data, &mut estimates)?;
        Ok(estimates)
    }

    fn likelihood<'d>(&self, data: &'d Sequences, width: usize) -> Result<Likelihood<'d>> {
        data.require_longer_than(0)?;
        require::values(data.rows(), width)?;
        Ok(Likelihood::new(data.rows(), &spans(data), self.condition_on).with_holes(data.holes()?))
    }

    fn maximiser<'w>(&self, watcher: &'w Watcher<'w>) -> Maximiser<'w> {
        Maximiser { watcher, max_steps: self.max_steps, stage: Stage::Climbing }
    }

    fn held_matrices(&self, model: &StateSpace) -> Result<Held> {
        self.held(&model.parameters())
            .map(|held| std::array::from_fn(|matrix| held.get(matrix) == Some(&true)))
    }

    /// The guesses for the general model that lead after a short run.
    fn leading_guesses(
        &self,
        likelihood: &Likelihood,
        size: usize,
        maximiser: Maximiser,
    ) -> Result<Guesses> {
        let (data, mut rng) = (Standardised::new(likelihood), SeededRng::seed_from_u64(self.seed));
        let mut models = data.informed_guesses(size);
        let cost = likelihood.rows.len().min(SAMPLE_ROWS) * (size + likelihood.rows.width()).pow(2);
        let random = self
            .starts
            .unwrap_or((SEARCH_WORK / cost).clamp(8, 45))
            .max(usize::from(models.is_empty()));
        models.extend(data.random_guesses(size, random, &mut rng));
        ensure!(!models.is_empty(), "the data suggest no model to start from");
        let guesses = Guesses { scales: models[0].observation_covariance().diagonal(), models };
        let sample = likelihood.sample(SAMPLE_ROWS);
        let optima = sample.as_ref().unwrap_or(likelihood).optima(
            &guesses,
            Held::default(),
            maximiser.searching(SEARCH_STEPS),
        )?;
        let leaders = optima.iter().filter_map(|(model, _)| general::resumed(model));
        Ok(Guesses { models: leaders.collect(), ..guesses })
    }

    fn fit_matrices(
        &self,
        guesses: &Guesses,
        held: Held,
        n_parameters: usize,
        maximiser: Maximiser,
        data: &Sequences,
    ) -> Result<Fitted> {
        let likelihood = self.likelihood(data, data.rows().width())?;
        let (model, optimum) = likelihood.optima(guesses, held, maximiser)?.swap_remove(0);
        let model = likelihood.with_exact_zeros(model, optimum.run.value(), held);
        self.finish(
            self.fitted(model.starting_like(data)?, optimum.ending(), n_parameters, data)?,
            data,
        )
    }

    /// Fits the components of `given`, by a search or from its own values.
    fn fit_structural(
        &self,
        given: &Structural,
        searches: bool,
        data: &Sequences,
    ) -> Result<Fitted> {
        let (width, watcher) = (1 + given.predictors(), Watcher::new(self.callback.as_ref()));
        ensure!(
            data.rows().width() <= width,
            "{} describes one column: only a level or a trend alone describes several",
            written(&given.components)
        );
        let likelihood = self.likelihood(data, width)?;
        let parameters = given.parameters();
        let held = self.held(&parameters)?;
        let imposed = table::roles(&parameters, &self.restrictions)?.impose(&parameters)?;
        let value = |index: usize| if held[index] { imposed[index] } else { given.values[index] };
        let given = &Structural { values: (0..held.len()).map(value).collect(), ..given.clone() };
        given.require_valid(|index| held[index])?;
        let (n_parameters, diffuse) =
            (held.iter().filter(|&&held| !held).count(), given.diffuse_states().len());
        likelihood.of_column(0).require_enough(diffuse, n_parameters)?;
        let (mut problem, maximiser) =
            (Problem::new(&likelihood, given, &held)?, self.maximiser(&watcher));
        problem.require_determined()?;
        let rng = &mut SeededRng::seed_from_u64(self.seed);
        let starts = match likelihood.sample(SAMPLE_ROWS.max(given.rows_to_show())) {
            _ if !searches => vec![problem.lifted(&problem.given_coordinates())],
            None => problem.starts(self.starts, rng),
            Some(sample) => {
                let small = Problem::new(&sample, given, &held).ok();
                let small = small.as_ref().unwrap_or(&problem);
                let optima = small
                    .optima(maximiser.searching(usize::MAX), &small.starts(self.starts, rng))?;
                let leaders: Vec<_> =
                    optima.iter().map(|each| small.at(each.run.point())).collect();
                leaders.into_iter().map(|leader| problem.start_from(leader)).collect()
            }
        };
        let optimum = problem.optima(maximiser, &starts)?.swap_remove(0);
        self.finish(
            self.fitted(problem.model(&optimum)?, optimum.ending(), n_parameters, data)?,
            data,
        )
    }

    fn fitted(
        &self,
        model: StateSpace,
        (steps, stop): (usize, Stop),
        n_parameters: usize,
        data: &Sequences,
    ) -> Result<Fitted> {
        let score = model.score(data, self.condition_on)?;
        ensure!(score.n_observations > 0, "no rows are left to count");
        let diffuse = Criteria::new(score.ln_likelihood, n_parameters, score.n_observations);
        let profile = model.profile(data, self.condition_on, diffuse)?;
        Ok(Fitted {
            criteria: Criteria { aic: profile.aic, bic: profile.bic, ..diffuse },
            profile,
            steps,
            stop,
            collinear: model.is_collinear(),
            model,
        })
    }
}

/// The components of a model that a fit can start from, if it is structural.
fn fittable(model: &StateSpace) -> Result<Option<&Structural>> {
    let structural = model.purely_structural().filter(|_| model.observation_offset().amax() == 0.0);
    ensure!(
        structural.is_some()
            || model.inputs() == 0
                && model.transition_offset().amax() == 0.0
                && model.components().len() <= 1,
        "a fit cannot take controls or a transition_offset, nor components with an offset or a start of their own"
    );
    Ok(structural)
}

impl StateSpace {
    /// Moves a diffuse start's origin to where the data begin, so that simulations resemble them.
    fn starting_like(self, data: &Sequences) -> Result<Self> {
        let Start::Diffuse { .. } = self.start() else { return Ok(self) };
        let opening = Sequences::new(data.rows().slice(0..data.range(0).end.min(SAMPLE_ROWS)));
        let origin = self.posteriors(&opening)?.means().row(0).transpose();
        self.with_start(Start::Diffuse { origin })
    }

    /// Whether some combination of the columns has almost none of the noise that they have.
    fn is_collinear(&self) -> bool {
        let noise = self.step_covariance();
        let parts = Parts::of(&noise);
        let apart = parts.weights().map(|x| x * x).tr_mul(&noise.diagonal());
        parts.variances.iter().zip(&apart).any(|(variance, apart)| *variance < 1e-7 * apart)
    }
}
