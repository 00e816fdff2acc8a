//! Models of sequences: hidden Markov models, mixtures, Markov chains, state-space models and
//! change points.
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
//! | save and load, with named columns | [`model`] |
//! | fit the other models | [`markov`], [`state_space`], [`changepoint`] |
//!
//! States, rows and columns count from 0. Work is spread over rayon's current pool, and its size
//! changes no bit of any result.
//!
//! To read the algorithms, begin with the forward recursion in `src/engine/forward.rs`. The backward
//! recursion is beside it, and Baum-Welch is in `src/fit/step/mod.rs`.

mod absorption;
pub mod changepoint;
mod criteria;
mod emission;
mod engine;
mod error;
mod fit;
mod hmm;
pub mod markov;
pub mod model;
mod optimise;
mod prior;
mod probabilities;
mod residuals;
mod score;
mod sequences;
pub mod state_space;
mod transition;

pub use absorption::{Absorption, absorbing_states, absorption};
pub use bda_conjugate;
pub use bda_core;
pub use bda_core::{Rows, SeededRng, Univariate, distribution, family, nalgebra, rand};
pub use criteria::Criteria;
pub use emission::{Emissions, Product};
pub use engine::{BLOCK_CELLS, FilterState};
pub use error::{Error, Result};
pub use fit::{
    Draws, Fit, Fitted, Hold, Method, Posterior, Progress, Selection, Stage, Starts, Stop, Topology,
};
pub use hmm::{
    ByParameter, Dwell, Filter, Forecast, Gradient, Hmm, MAX_FORECAST_STEPS, Path, Sampler,
    Simulation, TableGradient,
};
pub use optimise::StandardError;
pub use prior::Prior;
pub use probabilities::Probabilities;
pub use residuals::ResidualSummary;
pub use score::Score;
pub use sequences::Sequences;
pub use transition::{
    Chain, ExpectedCounts, KnownStay, MAX_STATES, Predictor, stationary_distribution,
};
