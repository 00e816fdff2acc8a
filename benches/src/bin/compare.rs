//! Times bda beside its peers, and prints the ratios as a Markdown table.

use anyhow::{Result, ensure};
use bda_benches::harness::{Bench, Mode};
use bda_benches::suites;

const USAGE: &str = "usage: compare [--alone] [FILTER]…, where a filter is like 'hmm/*/score'";

fn main() -> Result<()> {
    let (options, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with('-'));
    ensure!(options.iter().all(|option| option == "--alone"), USAGE);
    let mode = if options.is_empty() { Mode::Compare } else { Mode::Alone };
    if options.is_empty() && !cfg!(feature = "peers") {
        eprintln!("warning: built without the `peers` feature, so the Rust peers are left out");
    }
    let report = Bench::run(suites::ALL, &filters, mode);
    print!("\n{report}");
    report.require_success()
}
