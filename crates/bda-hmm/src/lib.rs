//! Hidden Markov models, mixtures and Markov chains.
//!
//! ```
//! use bda_hmm::{Fit, Sequences, distribution::Normal};
//!
//! let levels = [1.1, 0.9, 1.0, 1.2, 0.8, 5.2, 4.7, f64::NAN, 5.1, 5.0, 0.9, 1.1];
//! let data = Sequences::new(&levels);
//! let hmm = Fit::new().search(vec![Normal::default(); 2], &data)?.model;
//!
//! assert!((hmm.emissions()[1].mean() - 5.0).abs() < 1e-6);
//! assert_eq!(hmm.viterbi(&data)?.states, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0]);
//! # Ok::<(), bda_hmm::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | hold data | [`Sequences`] |
//! | score, decode, filter, forecast, simulate or check | [`Hmm`] |
//! | choose how states follow one another, or bring your own log-densities | [`Chain`] |
//! | fit an HMM or a mixture by EM, MAP, variational Bayes or Gibbs | [`Fit`], [`Prior`] |
//! | choose what states emit | [`Emissions`], [`family`], and `examples/own_family.rs` for your own |
//! | fit a Markov chain, whose states are seen | [`markov`] |
//! | read files, name columns, save and load | the crate `bda-model` |
//!
//! States, rows and columns count from 0. Work is spread over rayon's current pool, and its size
//! changes no bit of any result.
//!
//! To read the algorithms, begin with the forward recursion in `src/engine/forward.rs`. The backward
//! recursion is beside it, and Baum-Welch is in `src/fit/step/mod.rs`.

mod absorption;
mod emission;
mod engine;
mod fit;
mod hmm;
pub mod markov;
mod prior;
mod probabilities;
mod residuals;
mod transition;

pub use absorption::{Absorption, absorbing_states, absorption};
pub use bda_conjugate;
pub use bda_core;
pub use bda_core::optimise::StandardError;
pub use bda_core::parameters::Restriction;
pub use bda_core::sequences::{Criteria, Error, Result, Score, Sequences};
pub use bda_core::{Rows, SeededRng, Univariate, distribution, family, nalgebra, rand};
pub use emission::{Emissions, Product};
pub use engine::{BLOCK_CELLS, FilterState};
pub use fit::{
    Draws, Fit, Fitted, Hold, Method, Posterior, Progress, Selection, Stage, Starts, Stop, Topology,
};
pub use hmm::{
    ByParameter, Dwell, Filter, Forecast, Gradient, Hmm, MAX_FORECAST_STEPS, Path, Sampler,
    Simulation, TableGradient,
};
pub use prior::Prior;
pub use probabilities::Probabilities;
pub use residuals::ResidualSummary;
pub use transition::{
    Chain, ExpectedCounts, KnownStay, MAX_STATES, MoveModel, Predictor, stationary_distribution,
};

/// What `bda-model` needs besides. It may change in any release, as may all else that is hidden.
#[doc(hidden)]
pub mod internal {
    pub use crate::absorption::AbsorbingStates;
    pub use crate::emission::catalogue::{CATALOGUE, Entry, Shape, Values};
    pub use crate::emission::form::{Form as FamilyForm, Wrapper};
    pub use crate::emission::{Block, BlockPrior, Pick};
    pub use crate::engine::Messages;
    pub use crate::fit::{Form, NO_USABLE_ROWS, typical_states};
    pub use crate::hmm::{
        Component, Components, Durations, Marginal, Prospect, mixture, plain_marginal,
        require_steps,
    };
    pub use crate::markov::{MAX_PROBABILITIES, require_symbol_rows};
    pub use crate::transition::{ChainFields, Clock, MAX_STATES_ACROSS_HOLES, require_states};
}
