//! Fitting hidden Markov models and mixtures.
//!
//! [`Fit`] holds the options, which become [`constraints`]. [`step`] makes one step of EM, which for
//! a hidden Markov model is the Baum-Welch algorithm, and [`iteration`] repeats it with acceleration.
//! What EM has no step for is maximised by the gradient of the [`likelihood`].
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
mod likelihood;
mod matching;
mod options;
mod ordering;
mod penalty;
mod posterior;
mod resolution;
mod restrictions;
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
pub use options::{Fit, Hold, Method, Topology};
pub use ordering::typical_states;
pub use posterior::Form;
pub use posterior::Posterior;
pub use progress::{Progress, Stage, Stop};
pub use support::NO_USABLE_ROWS;
