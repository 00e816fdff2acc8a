//! Virtual environments under `target/`, and the Python package's checks.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

pub(crate) const PACKAGE: &str = "crates/bda-python";
const INTERPRETER: &str = if cfg!(windows) { "python" } else { "python3" };

/// The interpreter of an environment in `folder` that has these pinned `requirements`.
pub(crate) fn environment(shell: &Shell, folder: &str, requirements: &str) -> Result<PathBuf> {
    let scripts = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    let python = shell.current_dir().join(folder).join(scripts);
    let (wanted, receipt) = (shell.read_file(requirements)?, format!("{folder}/installed.txt"));
    if shell.read_file(&receipt).is_ok_and(|installed| installed == wanted) {
        return Ok(python);
    }
    if !python.exists() {
        cmd!(shell, "{INTERPRETER} -m venv {folder}").run().context("this needs Python 3.11+")?;
    }
    cmd!(shell, "{python} -m pip install --quiet --requirement {requirements}").run()?;
    shell.write_file(receipt, wanted)?;
    Ok(python)
}

/// Builds the package, and runs its lints and tests. The tests run the debug build of `bda`.
pub(crate) fn check(shell: &Shell) -> Result<()> {
    let is_recent = "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))";
    if cmd!(shell, "{INTERPRETER} -c {is_recent}").quiet().ignore_stderr().run().is_err() {
        ensure!(shell.var_os("CI").is_none(), "the Python package's checks need Python 3.11+");
        eprintln!("Skipped the Python package's checks, which need Python 3.11+.");
        return Ok(());
    }
    let (root, folder) = (shell.current_dir(), "target/python");
    let python = environment(shell, folder, &format!("{PACKAGE}/requirements-dev.txt"))?;
    let target = root.join(shell.var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
    let _target = shell.push_env("CARGO_TARGET_DIR", &target);
    let _environment = shell.push_env("VIRTUAL_ENV", root.join(folder));
    let _package = shell.push_dir(PACKAGE);
    let benchmark = root.join("benches/python/suite_python.py");
    cmd!(shell, "{python} -m ruff format --check --config pyproject.toml . {benchmark}").run()?;
    cmd!(shell, "{python} -m ruff check --config pyproject.toml . {benchmark}").run()?;
    cmd!(shell, "{python} -m mypy").run()?;
    cmd!(shell, "cargo clippy --locked -- --deny warnings").run()?;
    // An optimised build takes no longer to compile, and its tests are far quicker.
    let maturin = python.with_file_name("maturin");
    cmd!(shell, "{maturin} develop --release --locked").run()?;
    Ok(cmd!(shell, "{python} -m pytest --quiet").env("BDA", target.join("debug/bda")).run()?)
}
