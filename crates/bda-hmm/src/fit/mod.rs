//! Fitting hidden Markov models and mixtures.
//!
//! [`Fit`] holds the options, which become [`constraints`]. [`step`] makes one step of EM, which for
//! a hidden Markov model is the Baum-Welch algorithm, and [`iteration`] repeats it with acceleration.
//! [`search`] makes many runs to find the best optimum, as [`penalty`] ranks them. The Bayesian
//! methods, [`variational`] and [`gibbs`], set out from that optimum.

mod absorbing;
mod blank;
mod collinear;
mod conclude;
mod constraints;
mod fitted;
mod gibbs;
mod iteration;
mod matching;
mod objective;
mod options;
mod parameterisation;
mod penalty;
mod posterior;
mod resolution;
mod run;
mod search;
mod silence;
mod step;
mod support;
mod variational;
mod widths;

use bda_core::optimise::progress;

pub use bda_core::optimise::Starts;
pub use fitted::{Fitted, Selection};
pub use gibbs::Draws;
pub use matching::typical_states;
pub use options::{Fit, Hold, Method, Topology};
pub use posterior::Form;
pub use posterior::Posterior;
pub use progress::{Progress, Stage, Stop};
pub use support::NO_USABLE_ROWS;
