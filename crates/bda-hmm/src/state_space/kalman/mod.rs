//! The recursions: the filter, the smoother and the gradient of the likelihood.
//!
//! - Covariances are kept as factors, so rounding cannot make one indefinite.
//! - A row is taken in as independent scalar readings, so no matrix is ever inverted.
//! - Covariances depend on which values are missing and on nothing else in the data. Once they
//!   stop changing, only the means move, until the pattern of missing values changes.

mod covariance;
mod filter;
mod gradient;
mod padded;
mod sensors;
mod smoother;
mod tape;

pub(super) use filter::{Recursion, Tally, recursion};
pub(super) use gradient::{Gradient, gradient};
pub(super) use smoother::{Estimate, sample_paths, smooth};
