//! Maximisation that knows nothing of models. HMM and state-space fits share it.

pub mod information;
mod multi_start;
pub mod progress;
mod quasi_newton;

pub use information::StandardError;
pub use multi_start::{MultiStart, Run, Starts};
pub use progress::{Progress, Stage, Stop};
pub use quasi_newton::QuasiNewton;
