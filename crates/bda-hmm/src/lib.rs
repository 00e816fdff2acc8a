//! Models of sequences.

mod criteria;
mod error;
mod sequences;

pub use criteria::Criteria;
pub use error::{Error, Result};
pub use sequences::Sequences;
