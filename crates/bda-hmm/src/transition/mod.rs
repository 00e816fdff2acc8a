//! The hidden chain: how states start and follow one another.
//!
//! A [`Chain`] is a product of parts: a start, moves of some kind, and perhaps [`stays`] and [`ends`](ending).
//! [`estimation`] puts their E-steps, M-steps and gradients together. Each kind of
//! [`Transitions`](kind::Transitions) is a file, which knows nothing of stays:
//!
//! | kind | the move from one row to the next |
//! |---|---|
//! | `fixed` | one matrix |
//! | `independent` | none: a mixture |
//! | `logit` | a multinomial logit of other columns |
//! | `continuous` | exp(Q Δt) |
//! | `given` | a matrix that is in the data |
//! | `custom` | a matrix that the user's code makes from its own parameters |

mod chain;
mod continuous;
mod counts;
mod custom;
mod ending;
mod estimation;
mod fields;
mod fixed;
mod given;
mod independent;
mod kind;
mod logit;
mod predictor;
mod stationary;
mod stays;

pub(crate) use chain::require_transitions;
pub use chain::{Chain, MAX_STATES};
pub use chain::{MAX_STATES_ACROSS_HOLES, require_states};
pub use counts::ExpectedCounts;
use counts::Sums;
pub(crate) use counts::{ChainStatistic, ChainSums};
pub use custom::MoveModel;
pub use fields::ChainFields;
pub use kind::Clock;
pub(crate) use kind::{LastMove, Limits};
pub use predictor::Predictor;
pub(crate) use predictor::PredictorRange;
pub(crate) use stationary::equilibrium;
pub use stationary::stationary_distribution;
pub use stays::KnownStay;
