//! The hidden chain: how states start and follow one another.
//!
//! A [`Chain`] is a start and one kind of [`Transitions`](kind::Transitions). Each kind is a file,
//! and owns its trellis for the engine, its parameters, its M-step, its gradient and its fields.
//!
//! | kind | the move from one row to the next |
//! |---|---|
//! | `fixed` | one matrix |
//! | `independent` | none: a mixture |
//! | `logit` | a multinomial logit of other columns |
//! | `given` | the user's own matrix for each row |
//! | `continuous` | exp(Q Δt) |
//! | `stays` | along a stay of any length, or out of it |
//! | `ending` | one matrix, or to the end of the sequence |

mod chain;
mod continuous;
mod counts;
mod ending;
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
pub(crate) use counts::{ChainStatistic, Sums};
pub use fields::ChainFields;
use fields::StayFields;
pub(crate) use kind::{LastMove, Limits};
pub use predictor::Predictor;
pub(crate) use predictor::PredictorRange;
pub(crate) use stationary::equilibrium;
pub use stationary::stationary_distribution;
pub use stays::KnownStay;
