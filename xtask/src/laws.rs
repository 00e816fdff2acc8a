//! `cargo xtask laws`: the generated test in full, which is too slow for every change.

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the slow tests whose names hold any of the `filters`, or all of them.
pub(crate) fn run(shell: &Shell, filters: &[String]) -> Result<()> {
    let test = cmd!(shell, "cargo test --release --package bda-model --test laws");
    Ok(test.args(["--", "--ignored", "--nocapture"]).args(filters).run()?)
}
