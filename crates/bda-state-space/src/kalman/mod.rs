//! The recursions over one sequence: the filter, the smoother and the gradient of the likelihood.
//!
//! - Covariances are kept as factors, so rounding cannot make one indefinite.
//! - A row is taken in as independent scalar readings, so no matrix is ever inverted.
//! - Covariances depend on which values are missing and on nothing else in the data. So `steps`
//!   works them out only where they are new, and `filter` moves the means.

mod covariance;
mod diffuse;
mod disturbance;
mod filter;
mod gradient;
mod lanes;
mod observations;
mod padded;
mod recursion;
mod seam;
mod smoother;
mod smoother_gains;
mod steps;
mod triangulate;

pub(super) use gradient::Gradient;
pub(super) use recursion::{Recursion, Snapshot, recursion, tape_rows};
pub(super) use seam::Seam;
pub(super) use smoother::Output;
pub(super) use steps::LnLikelihood;
