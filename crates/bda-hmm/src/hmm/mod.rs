//! The hidden Markov model, and what can be asked of one whose parameters are known.

mod check;
mod durations;
mod filter;
mod forecast;
mod gradient;
mod inference;
mod marginals;
mod memory;
mod model;
mod parameters;
mod simulate;
mod table;

pub use check::Dwell;
pub use durations::Durations;
pub use filter::Filter;
pub use forecast::{Forecast, MAX_FORECAST_STEPS};
pub use forecast::{Prospect, mixture, require_steps};
pub use gradient::Gradient;
pub use inference::Path;
pub use marginals::{Component, Components, Marginal, plain_marginal};
pub use model::Hmm;
pub use parameters::ByParameter;
pub(crate) use parameters::grouped;
pub use simulate::{Sampler, Simulation};
pub use table::TableGradient;
