//! Numbers and distributions.

pub mod distribution;
mod error;
pub mod family;
mod rows;
pub mod simd;

pub use distribution::Univariate;
pub use error::{Error, Result};
pub use family::{Family, LogDensity, Statistic};
pub use rows::Rows;
pub use {nalgebra, rand};

/// The generator behind every seeded result. Unlike `StdRng`, its stream never changes.
pub type SeededRng = rand::rngs::Xoshiro256PlusPlus;
