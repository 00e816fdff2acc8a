//! Fitting hidden Markov models and mixtures.
//!
//! [`Fit`] holds the options. They become [`rules`], under which [`step`] makes one EM step and
//! [`climb`] repeats it, with acceleration. [`search`] races many climbs to find the best optimum.
//! The Bayesian methods set out from that optimum.

mod absorbing;
mod blank;
mod chart;
mod climb;
mod collinear;
mod conclude;
mod fitted;
mod gibbs;
mod matching;
mod objective;
mod options;
mod penalty;
mod posterior;
mod resolution;
mod rules;
mod run;
mod search;
mod step;
mod support;
mod variational;

use crate::optimise::progress;

pub use crate::optimise::Starts;
pub use fitted::{Fitted, Selection};
pub use gibbs::Draws;
pub use options::{Fit, Hold, Method, Topology};
pub(crate) use posterior::Form;
pub use posterior::Posterior;
pub use progress::{Progress, Stage, Stop};
