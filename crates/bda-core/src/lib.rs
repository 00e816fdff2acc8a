//! Numbers and distributions.

#[macro_use]
pub mod distribution;
mod error;
pub mod family;
pub mod lists;
pub mod log_space;
pub mod numeric;
pub mod require;
mod rows;
pub mod simd;
pub mod special;
pub mod summary;

pub use distribution::Univariate;
pub use error::{Error, Result};
pub use family::{Family, LogDensity, Statistic};
pub use rows::Rows;
pub use summary::Summary;
pub use {nalgebra, rand, rand_distr};

/// The generator behind every seeded result. Unlike `StdRng`, its stream never changes.
pub type SeededRng = rand::rngs::Xoshiro256PlusPlus;
