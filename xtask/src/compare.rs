//! `cargo xtask compare`: bda's speed beside that of other libraries.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const REQUIREMENTS: &str = "benches/python/requirements.txt";
const PEERS: &str = "target/peers";

/// Builds the `compare` binary and runs it with `arguments`.
pub(crate) fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    let alone = arguments.iter().any(|argument| argument == "--alone");
    if !alone {
        install_python_peers(shell)?;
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

/// Installs the pinned peers in a virtual environment, unless they are there already.
fn install_python_peers(shell: &Shell) -> Result<()> {
    let wanted = shell.read_file(REQUIREMENTS)?;
    let receipt = format!("{PEERS}/installed.txt");
    if shell.read_file(&receipt).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    let scripts = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    let python = shell.current_dir().join(PEERS).join(scripts);
    if !python.exists() {
        cmd!(shell, "python3 -m venv {PEERS}").run().context("the peers need Python 3.11+")?;
    }
    cmd!(shell, "{python} -m pip install --quiet --requirement {REQUIREMENTS}").run()?;
    Ok(shell.write_file(receipt, wanted)?)
}
