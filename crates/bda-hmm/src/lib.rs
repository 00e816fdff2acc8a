//! Models of sequences.

mod criteria;
mod error;
pub mod markov;
mod score;
mod sequences;
pub mod state_space;

pub use criteria::Criteria;
pub use error::{Error, Result};
pub use score::Score;
pub use sequences::Sequences;
