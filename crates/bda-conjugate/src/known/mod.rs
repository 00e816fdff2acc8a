//! Families with one parameter held at a known value, which is what gives them a conjugate prior.

mod dispersion;
mod negative_binomial;
mod normal;

pub use dispersion::KnownDispersion;
pub use negative_binomial::KnownSuccesses;
pub use normal::{KnownMean, KnownSd};
