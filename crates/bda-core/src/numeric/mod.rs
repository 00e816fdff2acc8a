//! Roots, maxima and integrals in one dimension. Each takes a bounded number of steps.
//!
//! ```
//! use bda_core::numeric::{find_root, integrate};
//!
//! let root = find_root(|x| x * x - 2.0, 0.0, 2.0).unwrap();
//! assert!((root - 2f64.sqrt()).abs() < 1e-15);
//! let area = integrate(|x| (-x).exp(), &[0.0, f64::INFINITY], 1e-12);
//! assert!((area.value - 1.0).abs() < 1e-12);
//! ```

mod maximum;
mod quadrature;
mod root;

pub use maximum::{Maximum, maximize};
pub use quadrature::{Integral, integrate, kronrod_rule};
pub(crate) use root::float_midpoint;
pub use root::{find_increasing_root, find_root};
