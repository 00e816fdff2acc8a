//! The project's chores, run as `cargo xtask COMMAND`.

mod bench;
mod ci;
mod compare;
mod laws;
mod python;

use std::path::Path;

use anyhow::{Result, bail};
use xshell::Shell;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  ci                           check formatting, lints, tests and docs
  laws [FILTER]…               test every combination of features, and how often alarms are false
  bench [FILTER]               run the criterion benchmarks and leave an HTML report
  compare [FILTER]…            time bda beside other libraries, --alone, or on --each-level of SIMD";

fn main() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("ci", [])) => ci::run(&shell),
        Some(("laws", rest)) => laws::run(&shell, rest),
        Some(("bench", rest)) => bench::run(&shell, rest),
        Some(("compare", rest)) => compare::run(&shell, rest),
        Some(("help" | "--help" | "-h", _)) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("no such command\n\n{USAGE}"),
    }
}
