//! Exact Bayesian inference.
