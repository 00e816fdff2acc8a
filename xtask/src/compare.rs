//! `cargo xtask compare`: bda's speed beside that of other libraries.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::python::{PACKAGE, environment};

const REQUIREMENTS: &str = "benches/python/requirements.txt";
const PEERS: &str = "target/peers";

/// Builds the `compare` binary and runs it with `arguments`.
pub(crate) fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    let alone = arguments.iter().any(|argument| ["--alone", "--each-level"].contains(&&**argument));
    if !alone {
        let python = environment(shell, PEERS, REQUIREMENTS)?;
        // Building the package takes minutes, and only the suite `python` needs it.
        if arguments.is_empty() || arguments.iter().any(|filter| filter.contains("python")) {
            cmd!(shell, "{python} -m pip install --quiet --no-deps ./{PACKAGE}").run()?;
        }
    }
    let features = (!alone).then_some("--features=bda-benches/peers");
    // Some cells time whole commands.
    cmd!(shell, "cargo build --release --package bda-cli --package bda-benches {features...}")
        .run()?;
    let target = shell.var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let compare = shell.current_dir().join(target).join("release/compare");
    cmd!(shell, "{compare} {arguments...}").run()?;
    Ok(())
}
