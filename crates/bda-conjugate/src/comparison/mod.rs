//! Decisions between groups whose posteriors are independent, by quadrature.
//!
//! ```
//! use bda_conjugate::comparison::{Contrast, standings};
//! use bda_core::{Summary, distribution::Beta};
//!
//! let groups = [Beta::new(301.0, 9701.0)?, Beta::new(341.0, 9661.0)?];
//! assert!(standings(&groups)?[1].probability_best > 0.94);
//! let lift = Summary::new(&Contrast::ratio(&groups[1], &groups[0])?, 0.95)?;
//! assert!(lift.central[0] < 1.0 && 1.3 < lift.central[1]);
//! # Ok::<(), bda_conjugate::Error>(())
//! ```

mod contrast;
mod effect;
mod mesh;
mod standing;
#[cfg(test)]
mod tests;

pub use contrast::Contrast;
pub use effect::Effect;
pub use standing::{MOST_GROUPS, Standing, standings};
