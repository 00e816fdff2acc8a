//! Models of sequences.

mod chain;
pub mod changepoint;
mod criteria;
mod emission;
mod engine;
mod error;
mod hmm;
pub mod markov;
mod score;
mod sequences;
pub mod state_space;

pub use bda_core::{SeededRng, Univariate, distribution, family, nalgebra, rand};
pub use chain::{Chain, MAX_STATES, Predictor, stationary_distribution};
pub use criteria::Criteria;
pub use emission::{Emissions, Product};
pub use error::{Error, Result};
pub use hmm::{ExpectedCounts, Hmm, Path, Simulation};
pub use score::Score;
pub use sequences::Sequences;
