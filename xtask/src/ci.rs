//! `cargo xtask ci`: every check that a change must pass. Only those of the Python package need
//! more than a Rust toolchain.

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the checks, quickest first.
pub(crate) fn run(shell: &Shell) -> Result<()> {
    // Each build happens once, so incremental state would only cost time and disk.
    let _once = shell.var_os("CI").map(|_| shell.push_env("CARGO_INCREMENTAL", "0"));
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(
        shell,
        "cargo clippy --workspace --exclude bda-python --all-targets --features bda-benches/peers --locked -- --deny warnings"
    )
    .run()?;
    // This runs the doctests too.
    cmd!(shell, "cargo test --workspace --exclude bda-python --locked").run()?;
    cmd!(shell, "cargo doc --workspace --exclude bda-python --no-deps --locked")
        .env("RUSTDOCFLAGS", "--deny warnings")
        .run()?;
    crate::python::check(shell)
}
