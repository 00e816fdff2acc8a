//! Runs cells: times each side, compares the answers and reports.

mod bench;
mod cell;
mod python;
mod report;
mod timing;

pub use bench::{Bench, Mode, Suite};
pub use cell::Cell;
pub use python::{Inputs, python_binary};
pub use report::Report;

use std::path::PathBuf;

use anyhow::{Context, Result};

/// The `bda` binary that was built with the same profile as this program.
pub fn bda_binary() -> Result<PathBuf> {
    let name = format!("bda{}", std::env::consts::EXE_SUFFIX);
    let program = std::env::current_exe()?;
    let mut beside = program.ancestors().skip(1).take(2).map(|directory| directory.join(&name));
    beside.find(|path| path.is_file()).context("no bda binary: run `cargo build --release`")
}
