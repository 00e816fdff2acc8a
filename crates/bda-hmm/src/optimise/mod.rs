//! Maximisation that knows nothing of models. HMM and state-space fits share it.

pub(crate) mod information;
mod multi_start;
pub(crate) mod progress;
mod quasi_newton;

pub use information::StandardError;
pub use multi_start::Starts;
pub(crate) use multi_start::{MultiStart, Run};
pub(crate) use quasi_newton::QuasiNewton;
