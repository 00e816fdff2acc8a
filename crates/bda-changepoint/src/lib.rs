//! Change points, for any conjugate pair.
//!
//! The rows fall into segments. Each segment draws its parameters afresh from the prior, and each
//! row starts a new segment with probability 1 / `expected_length`.
//!
//! ```
//! use bda_conjugate::{DefaultPrior, NormalPrior};
//! use bda_core::distribution::Normal;
//! use bda_changepoint::{Sequences, ChangePoints};
//!
//! let level = [10.1, 9.8, 10.3, 9.9, 10.0, 14.2, 13.9, f64::NAN, 14.1, 13.8];
//! let prior = NormalPrior::for_series(&Normal::default(), (&level).into())?;
//! let found = ChangePoints::new(prior, 100.0)?.segment(&Sequences::new(&level))?;
//! assert_eq!(found.changes().len(), 1);
//! assert_eq!(found.changes()[0].row, 5);
//! assert!(found.changes()[0].probability > 0.9);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`ChangePoints::filter`] follows a stream, as Adams and MacKay (2007) do, and
//! [`ChangePoints::segment`] looks back over a whole series.
//!
//! # Bounded memory
//! An exact filter keeps a candidate for every row at which the present segment may have begun.
//! Those from before a clear change can never matter again, and are dropped. That does not bound
//! their number, since in a long quiet stretch they fade only polynomially. So a filter has a
//! capacity. When it is full, neighbouring candidates merge, starting with those that are light and
//! nearly alike, and no probability is lost. Until then every figure is exact.

mod autocorrelation;
mod filter;
mod merging;
mod model;
pub mod named;
mod noise;
mod runs;
mod segmentation;
mod smoothing;
mod stabilised;
#[cfg(test)]
mod tests;

pub use bda_conjugate;
pub use bda_core;
pub use bda_core::sequences::{Error, Result, Sequences};
pub use filter::{Filter, Run};
pub use model::ChangePoints;
pub use segmentation::{Change, Segmentation};
