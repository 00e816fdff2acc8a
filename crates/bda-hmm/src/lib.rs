//! Models of sequences.

mod chain;
pub mod changepoint;
mod criteria;
mod emission;
mod engine;
mod error;
mod fit;
mod hmm;
pub mod markov;
pub mod model;
mod prior;
mod residuals;
mod score;
mod sequences;
pub mod state_space;

pub use bda_conjugate as conjugate;
pub use bda_core::{SeededRng, Univariate, distribution, family, nalgebra, rand};
pub use chain::{Chain, MAX_STATES, Predictor, stationary_distribution};
pub use criteria::Criteria;
pub use emission::{Emissions, Product};
pub use error::{Error, Result};
pub use fit::{
    ByParameter, Draws, Fit, Fitted, Hold, Method, Posterior, Progress, Selection, Stage,
    StandardError, Starts, Stop, Topology,
};
pub use hmm::{Dwell, ExpectedCounts, Filter, Forecast, Hmm, MAX_FORECAST_STEPS, Path, Simulation};
pub use prior::Prior;
pub use residuals::ResidualSummary;
pub use score::Score;
pub use sequences::Sequences;
