//! Maximisation that knows nothing of models. HMM and state-space fits share it.

pub(crate) mod progress;
mod quasi_newton;

pub(crate) use quasi_newton::QuasiNewton;
