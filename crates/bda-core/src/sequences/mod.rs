//! What every model of sequences shares: its data, its score and its error.

mod criteria;
mod data;
mod error;
mod score;

pub use criteria::Criteria;
pub use data::Sequences;
pub use error::{Error, Result};
pub use score::Score;
