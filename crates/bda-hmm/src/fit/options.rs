//! The options of a fit.

use std::ops::ControlFlow;

use bda_core::parameters::Restriction;
use serde::Deserialize;

use super::progress::{Callback, Progress};
use crate::Prior;
use crate::absorption::AbsorbingStates;

/// What a fit maximises or samples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Maximum likelihood.
    #[default]
    #[serde(rename = "ml")]
    MaximumLikelihood,
    /// The posterior mode. Whatever has no conjugate prior gets a flat one.
    Map,
    /// Variational Bayes, with the states independent of the parameters.
    #[serde(rename = "vb")]
    Variational,
    /// Blocked Gibbs sampling: forward filtering and backward sampling.
    Gibbs,
}

/// Which moves the chain of a new model may make.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    /// Any state may start a sequence, and follow any other.
    #[default]
    Full,
    /// Sequences start in the first state, and then stay or move on by one.
    LeftRight,
    /// Each row's state is drawn afresh: a mixture.
    Independent,
}

/// Parameters that keep the values that the fit starts with. Everything counts from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    /// The distribution of the first state, or a mixture's weights.
    Initial,
    /// All that governs the moves from one state, or from every state: their probabilities or rates,
    /// and any slopes and stays.
    Transitions(Option<usize>),

    /// A parameter of the emissions.
    Emission {
        /// Its block: 0 unless the emissions are a product.
        block: usize,
        /// Its name, such as `mean`.
        name: String,
        /// Its state, or `None` for all.
        state: Option<usize>,
    },
}

/// Fits hidden Markov models and mixtures. The defaults look for the best optimum of the likelihood.
///
/// ```
/// use bda_hmm::{Fit, Sequences, Stop, distribution::Poisson};
///
/// let counts = [2.0, 1.0, 3.0, 2.0, 21.0, 19.0, 20.0, 2.0, 1.0, 3.0];
/// let fitted = Fit::new().stationary().search(vec![Poisson::default(); 2], &Sequences::new(&counts))?;
/// assert_eq!(fitted.stop, Stop::Converged);
/// assert!((fitted.model.emissions()[1].rate() - 20.0).abs() < 1e-3);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Fit<'a> {
    pub(super) method: Method,
    pub(super) prior: Prior,
    pub(super) topology: Topology,
    pub(super) absorbing: AbsorbingStates,
    pub(super) stationary: bool,
    pub(super) timing: super::blank::Timing,
    pub(super) predictors: usize,
    pub(super) holds: Vec<Hold>,
    pub(super) restrictions: Vec<(String, Restriction)>,
    pub(super) shared: Vec<(usize, String)>,
    #[doc(hidden)]
    pub condition_on: usize,
    /// The rows before each sequence's first, which served only as its lags.
    #[doc(hidden)]
    pub lags: usize,
    /// Whether states may be found silent. Only a [`Product`](crate::Product) can remember that.
    #[doc(hidden)]
    pub finds_silences: bool,
    /// Whether its result will be compared with those of other fits, and so needs its penalty.
    #[doc(hidden)]
    pub is_candidate: bool,
    pub(super) order: Option<(usize, String)>,
    pub(super) seed: u64,
    pub(super) starts: Option<usize>,
    pub(super) em_steps: Option<usize>,
    pub(super) max_steps: Option<usize>,
    pub(super) draws: Option<usize>,
    pub(super) callback: Option<Callback<'a>>,
}

impl<'a> Fit<'a> {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses what is maximised or sampled.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Numbers the states of a [`search`](Self::search) by a `figure` of one `response`, counted from
    /// 0: its `mean`, its `sd`, or a parameter of its family. So they keep their numbers across fits.
    /// A fit refuses it if labels, priors or the moves that are allowed already number the states.
    pub fn order_by(self, response: usize, figure: impl Into<String>) -> Self {
        Self { order: Some((response, figure.into())), ..self }
    }

    /// Replaces the weak default priors of the Bayesian methods.
    pub fn prior(self, prior: Prior) -> Self {
        Self { prior, ..self }
    }

    /// Chooses the moves that a [`search`](Self::search) allows. A model that is given to
    /// [`refine`](Self::refine) has its own: its zeros stay zero.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Declares that `state` is never left.
    pub fn absorbing(mut self, state: usize) -> Self {
        self.absorbing.declared.push(state);
        self
    }

    /// Takes no state for absorbing unless it is declared. By default a labelled state is absorbing
    /// if it is never left, and ends more sequences than chance can explain.
    pub fn only_declared_absorbing(mut self) -> Self {
        self.absorbing.only_declared = true;
        self
    }

    /// Ties the first state's distribution to the transitions, as their stationary distribution.
    pub fn stationary(self) -> Self {
        Self { stationary: true, ..self }
    }

    /// Has a [`search`](Self::search) predict the transitions from the last `columns` of the data.
    pub fn transition_predictors(self, columns: usize) -> Self {
        Self { predictors: columns, ..self }
    }

    /// Keeps some parameters as they are in the model given to [`refine`](Self::refine).
    pub fn hold(mut self, parameters: Hold) -> Self {
        self.holds.push(parameters);
        self
    }

    /// Holds, ties or gives a prior to the values at a [path](crate::ByParameter), which may go on to one
    /// entry or stop short: `transitions.0.1`, `emissions.0.states.1.mean` or `stays`. A prior needs
    /// [`Method::Map`]. A [`search`](Self::search) gives the part to whichever state suits it best.
    ///
    /// ```
    /// use bda_hmm::{Fit, Restriction, Sequences, distribution::Normal};
    ///
    /// let fit = Fit::new().restrict("emissions.0.states.0.mean", Restriction::At(0.0));
    /// let fitted = fit.search(vec![Normal::default()], &Sequences::new(&[1.0, 7.0, -1.0, 7.0]))?;
    /// assert_eq!(fitted.model.emissions()[0], Normal::new(0.0, 5.0)?);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    pub fn restrict(mut self, path: impl Into<String>, restriction: Restriction) -> Self {
        self.restrictions.push((path.into(), restriction));
        self
    }

    /// Gives all states of a block of emissions one value of `parameter`, such as `sd`, or
    /// `coefficients.0` for the first coefficient of a regression.
    pub fn share(mut self, block: usize, parameter: impl Into<String>) -> Self {
        self.shared.push((block, parameter.into()));
        self
    }

    /// Fits only the rows after the first `rows` of each sequence, and reports their likelihood
    /// given those, so that it compares with that of a model with lags.
    pub fn condition_on(self, rows: usize) -> Self {
        Self { condition_on: rows, ..self }
    }

    /// Seeds the starts and the sampler. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of random starts. The default is 8 to 96: the cheaper a step, the more.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts: Some(starts), ..self }
    }

    /// Makes exactly this many plain steps from one start, with no acceleration or stopping test.
    pub fn em_steps(self, steps: usize) -> Self {
        Self { em_steps: Some(steps), ..self }
    }

    /// Limits the passes over the data in the final run. The default is 5,000.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { max_steps: Some(steps), ..self }
    }

    /// Sets how many Gibbs draws are kept, over all four chains. The default is 4,000.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws: Some(draws), ..self }
    }

    /// Calls `callback` after each step of the final run, and now and then at other stages. If it
    /// breaks, the fit returns the best model so far.
    pub fn on_progress(
        self,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self { callback: Some(Callback::new(callback)), ..self }
    }
}
