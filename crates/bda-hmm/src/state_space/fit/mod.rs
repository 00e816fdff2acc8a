//! Maximum likelihood, by quasi-Newton ascent on the exact gradient from many first guesses.
//!
//! EM crawls when a variance is small, and never reaches one whose best value is 0.

mod chart;
mod general;
mod likelihood;
mod structural;

use bda_core::SeededRng;
use rand::SeedableRng;

use self::chart::Guesses;
use self::general::Standardised;
use self::likelihood::Likelihood;
use super::decorrelate::Parts;
use super::model::{Start, StateSpace};
use super::passes::spans;
use super::require;
use crate::error::ensure;
use crate::optimise::progress::{Stage, Watcher};
use crate::{Criteria, Error, Result, Sequences, Stop};

/// On long data, guesses for the general model compete on about this many rows.
const SAMPLE_ROWS: usize = 2000;

/// Guesses for the general model compete for this many steps, and only the leaders go on.
const HEAT_STEPS: usize = 60;
const LEADERS: usize = 3;

/// The default number of random guesses, times the rows and the squared size of their heat.
const HEAT_WORK: usize = 1_000_000;

/// The kind of model to fit. Noise may be correlated across columns in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    /// A random walk for each column, from a diffuse start.
    Level,
    /// A level and a slope for each column, from a diffuse start. The state holds all the levels,
    /// and then the slopes.
    Trend,
    /// Every matrix and the offset, with a state of so many dimensions and a stationary start. The
    /// data determine the state only up to a linear change of coordinates.
    General(usize),
}

impl Structure {
    fn dimensions(self, width: usize) -> usize {
        match self {
            Self::Level => width,
            Self::Trend => 2 * width,
            Self::General(dimensions) => dimensions,
        }
    }

    /// The number of parameters that the data can determine.
    fn n_parameters(self, width: usize) -> usize {
        let covariance = |size: usize| size * (size + 1) / 2;
        match self {
            Self::Level => 2 * covariance(width),
            Self::Trend => 3 * covariance(width),
            // A change of coordinates absorbs as many as the transition has. The state's noise
            // shows only through the filter's gain, which has `size` × `width` entries.
            Self::General(size) => {
                size * width + covariance(size).min(size * width) + covariance(width) + width
            }
        }
    }
}

/// Fits state-space models by maximum likelihood. The defaults look for the best optimum.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Fit {
    condition_on: usize,
    starts: Option<usize>,
    seed: u64,
    max_steps: usize,
}

impl Default for Fit {
    fn default() -> Self {
        Self { condition_on: 0, starts: None, seed: 0, max_steps: 2000 }
    }
}

/// A fitted [`StateSpace`].
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The model. A variance whose best value is 0 comes out tiny, but positive.
    pub model: StateSpace,
    /// Its likelihood, and the criteria that follow.
    pub criteria: Criteria,
    /// The number of steps in the final ascent.
    pub steps: usize,
    /// Why the winning climb ended.
    pub stop: Stop,
    /// Whether some column is a linear function of the others. The likelihood then has no upper
    /// bound, and its value reflects only a floor under the noise.
    pub collinear: bool,
}

impl Fit {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Maximises the likelihood of the rows after the first `rows` of each sequence, given those.
    pub fn condition_on(self, rows: usize) -> Self {
        Self { condition_on: rows, ..self }
    }

    /// Sets the number of random starts for a general model, beside those taken from the data.
    /// The default is 8 to 32: the cheaper a step, the more.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts: Some(starts), ..self }
    }

    /// Seeds those starts. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Limits the steps of one climb. The default is 2,000.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { max_steps: steps, ..self }
    }

    /// Finds the best model with this `structure`. The result does not depend on the columns' units.
    ///
    /// # Errors
    /// If a size passes its limit, a value is infinite, a column has no variation, or there are too
    /// few values for the parameters.
    pub fn search(&self, structure: Structure, data: &Sequences) -> Result<Fitted> {
        let width = data.rows().width();
        require::sizes(structure.dimensions(width), width)?;
        require::rows(data.rows(), width)?;
        let likelihood = Likelihood::new(data.rows(), &spans(data), self.condition_on);
        let n_parameters = structure.n_parameters(width);
        likelihood.require_enough(n_parameters)?;
        let watcher = Watcher::new(None);
        let guesses = match structure {
            Structure::Level => structural::guesses(&likelihood, 1)?,
            Structure::Trend => structural::guesses(&likelihood, 2)?,
            Structure::General(size) => leading_guesses(&likelihood, size, self, &watcher)?,
        };
        let Some((model, run, stop)) = likelihood
            .climb(&guesses, self.max_steps, &watcher, Stage::Climbing)
            .into_iter()
            .next()
        else {
            return Err(Error::Invalid("no model gives the data a finite likelihood".into()));
        };
        let model = model.starting_like(data)?;
        let score = model.score(data, self.condition_on)?;
        ensure!(score.n_observations > 0, "no rows are left to count");
        Ok(Fitted {
            criteria: Criteria::new(score.ln_likelihood, n_parameters, score.n_observations),
            steps: run.steps(),
            stop,
            collinear: model.is_collinear(),
            model,
        })
    }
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
        let moves =
            self.observation() * self.transition_covariance() * self.observation().transpose();
        let noise = moves + self.observation_covariance();
        let parts = Parts::of(&noise);
        let apart = parts.weights().map(|x| x * x).tr_mul(&noise.diagonal());
        parts.variances.iter().zip(&apart).any(|(variance, apart)| *variance < 1e-7 * apart)
    }
}

/// The guesses for the general model that lead after a short climb.
fn leading_guesses(
    likelihood: &Likelihood,
    size: usize,
    options: &Fit,
    watcher: &Watcher,
) -> Result<Guesses> {
    let (data, mut rng) = (Standardised::new(likelihood), SeededRng::seed_from_u64(options.seed));
    let mut models = data.informed_guesses(size);
    let cost = likelihood.rows.len().min(SAMPLE_ROWS) * (size + likelihood.rows.width()).pow(2);
    let random = options
        .starts
        .unwrap_or((HEAT_WORK / cost).clamp(8, 32))
        .max(usize::from(models.is_empty()));
    models.extend(data.random_guesses(size, random, &mut rng));
    ensure!(!models.is_empty(), "the data suggest no model to start from");
    let guesses = Guesses { scales: models[0].observation_covariance().diagonal(), models };
    let (sample, steps) = (likelihood.sample(SAMPLE_ROWS), HEAT_STEPS.min(options.max_steps));
    let ends =
        sample.as_ref().unwrap_or(likelihood).climb(&guesses, steps, watcher, Stage::Searching);
    let leaders = ends.iter().filter_map(|(model, ..)| general::resumed(model)).take(LEADERS);
    Ok(Guesses { models: leaders.collect(), ..guesses })
}
