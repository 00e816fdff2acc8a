//! Exact Bayesian inference.

mod error;

pub use error::{Error, Result};
