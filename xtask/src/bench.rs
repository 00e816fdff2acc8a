//! `cargo xtask bench`: the criterion benchmarks.

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the benchmarks, passing `arguments` to criterion.
pub(crate) fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    // Some benchmarks time whole commands.
    cmd!(shell, "cargo build --release --package bda-cli").run()?;
    cmd!(shell, "cargo bench --package bda-benches --bench suites -- {arguments...}")
        .env("CRITERION_HOME", shell.current_dir().join("target/criterion"))
        .run()?;
    println!("The report is in target/criterion/report/index.html");
    Ok(())
}
