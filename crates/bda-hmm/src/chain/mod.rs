//! The hidden chain: how states start and follow one another.

mod logit;
mod model;
mod predictor;
mod stationary;

pub(crate) use model::require_states;
pub use model::{Chain, MAX_STATES};
pub use predictor::Predictor;
pub use stationary::stationary_distribution;
