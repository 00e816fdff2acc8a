//! The hidden Markov model, and what can be asked of one whose parameters are known.

mod check;
mod filter;
mod forecast;
mod inference;
mod marginals;
mod model;
mod parameters;
mod simulate;

pub use check::Dwell;
pub use filter::Filter;
pub use forecast::{Forecast, MAX_FORECAST_STEPS};
pub(crate) use forecast::{mixture, require_steps};
pub use inference::{ExpectedCounts, Path};
pub(crate) use marginals::{Component, Components, Marginal, plain_marginal};
pub use model::Hmm;
pub use parameters::ByParameter;
pub(crate) use simulate::Sampler;
pub use simulate::Simulation;
