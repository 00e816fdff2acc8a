//! What vectorised kernels are made of: run-time dispatch, loops over blocks, `exp` and `ln`.
//! It is public for the other `bda` crates only, and may change in any release.
//!
//! A kernel is generic over [`Simd`] and is entered through [`dispatch!`]. Every
//! function and closure below that point must be `#[inline(always)]`, or it is compiled without
//! the wider instructions and runs many times slower.
//!
//! ```
//! use bda_core::simd;
//!
//! let mut out = [0.0; 3];
//! simd::pass!(&mut out, [&[1.0, 2.0, 4.0]] => |_, [x]| simd::ln(x));
//! assert!((out[2] - 4f64.ln()).abs() < 1e-15);
//! ```

mod angles;
mod buffer;
mod level;
mod loops;
mod math;
mod products;
mod scratch;
mod series;

pub use angles::sin_cos;
pub use buffer::Buffer;
pub use fearless_simd::{self, Simd, f64x8, prelude};
pub use level::{dispatch, for_each_level, level};
pub(crate) use loops::fold_weighted;
pub use loops::{LANES, fold, observed, pass, update, zero_unless};
pub use math::{exp, exp_nonpositive, ln, ln_1p};
pub use products::add_cross_products;
pub(crate) use products::add_lower_squares;
pub use scratch::Scratch;
pub use series::{odd_series, stirling_error};
