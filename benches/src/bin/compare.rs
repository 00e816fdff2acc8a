//! Times bda beside its peers, and prints the ratios as a Markdown table.

use anyhow::{Result, bail};
use bda_benches::harness::{Bench, Mode};
use bda_benches::suites;
use bda_core::simd::for_each_level;

const USAGE: &str =
    "usage: compare [--alone | --each-level] [FILTER]…, where a filter is like 'hmm/*/score'";

fn main() -> Result<()> {
    let (options, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with('-'));
    let run = |mode| {
        let report = Bench::run(suites::ALL, &filters, mode);
        print!("\n{report}");
        report.require_success()
    };
    match options.join(" ").as_str() {
        "" => {
            if !cfg!(feature = "peers") {
                eprintln!(
                    "warning: built without the `peers` feature, so the Rust peers are left out"
                );
            }
            run(Mode::Compare)
        }
        "--alone" => run(Mode::Alone),
        // The level is this process's, so it does not reach the cells that run a command.
        "--each-level" => {
            let mut results = Vec::new();
            for_each_level(|level| {
                println!("\n## {level:?}");
                results.push(run(Mode::Alone));
            });
            results.into_iter().collect()
        }
        _ => bail!(USAGE),
    }
}
