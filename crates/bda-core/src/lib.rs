//! Numbers and distributions: accurate at large shapes and far into the tails, and never a hang.
//!
//! ```
//! use bda_core::distribution::Beta;
//! use bda_core::{Summary, Univariate};
//!
//! // A rate, after 1,000 events in a hundred million trials.
//! let rate = Beta::new(1001.0, 99_999_001.0)?;
//! let summary = Summary::new(&rate, 0.95)?;
//! assert!((summary.central[1] - 1.063_951_8e-5).abs() < 1e-12);
//! assert!(0.0 < rate.sf(2e-5) && rate.sf(2e-5) < 1e-130);
//! # Ok::<(), bda_core::Error>(())
//! ```
//!
//! [`distribution`] has the distributions, [`summary`] their intervals, and [`family`] fits them to
//! weighted [`Rows`]. They rest on the functions in [`special`]. [`sequences`] has what
//! all models of sequences share.
//!
//! Whatever is hidden from these pages serves the other `bda` crates, and may change in any release.

#[macro_use]
pub mod distribution;
mod error;
pub mod family;
#[doc(hidden)]
pub mod lists;
#[doc(hidden)]
pub mod log_space;
#[doc(hidden)]
pub mod numeric;
#[doc(hidden)]
pub mod optimise;
pub mod parameters;
#[doc(hidden)]
pub mod report;
pub mod require;
mod rows;
pub mod sequences;
#[doc(hidden)]
pub mod simd;
pub mod special;
pub mod summary;
#[doc(hidden)]
pub mod syntax;

pub use distribution::Univariate;
pub use error::{Error, Result};
pub use family::{Family, LogDensity, Statistic};
pub use lists::{IntoMatrix, IntoVector};
pub use rows::Rows;
pub use sequences::Sequences;
#[doc(hidden)]
pub use simd::dispatch;
pub use summary::Summary;
pub use {nalgebra, rand, rand_distr};

/// The generator behind every seeded result. Unlike `StdRng`, its stream never changes.
pub type SeededRng = rand::rngs::Xoshiro256PlusPlus;
