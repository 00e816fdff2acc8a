//! The benchmarks. Each is written once, as a *cell* of a *suite*, and serves two programs:
//! `cargo xtask bench` hands bda's side to criterion, and `cargo xtask compare` times it beside
//! its peers, checks that the answers agree and prints the ratios.
//!
//! A suite is one file in `src/suites/`, one line in [`suites::ALL`] and, if it has Python peers,
//! `python/suite_NAME.py`, whose form `python/serve.py` describes.
//!
//! ```
//! use bda_benches::harness::{Bench, Inputs};
//!
//! fn run(bench: &mut Bench) {
//!     // The closure runs only if the filter selects the cell, so make the data inside it.
//!     bench.cell("sum", |cell| {
//!         let values = vec![0.5; 1000];
//!         cell.rows(values.len()).target(8.0);
//!         // The first closure is timed. The second turns its result into the numbers to compare.
//!         cell.bda(|| Ok(values.iter().sum::<f64>()), |sum| vec![sum])?;
//!         cell.python("numpy", "total", &Inputs::new().column("values", &values))
//!     });
//! }
//! ```

pub mod harness;
pub mod suites;
