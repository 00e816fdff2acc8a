//! The command line, with one module per command.

mod changepoints;
mod check;
mod classify;
mod compare;
mod decode;
mod distribution;
mod elicit;
mod filter;
mod fit;
mod forecast;
mod manual;
mod posterior;
mod score;
mod shrink;
mod simulate;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::common::Common;
use crate::failure::usage;
use crate::output::{OutputPath, check_paths};
use crate::plot::PlotFile;

/// Bayesian data analysis and models of sequences, on tables of data
#[derive(Debug, Parser)]
#[command(name = "bda", version, max_term_width = 100)]
#[command(after_help = "Examples:
  bda posterior binomial 437/980
  bda fit hmm returns.csv --column change --states 2 -o model.json
  bda decode model.json returns.csv --plot regimes.png

Exit status: 0, 1 for bad data or a bad model, 2 for bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Subcommand)]
enum Command {
    Posterior(posterior::Posterior),
    Compare(compare::Compare),
    Shrink(shrink::Shrink),
    Elicit(elicit::Elicit),
    Distribution(distribution::Distribution),
    Fit(Box<fit::Fit>),
    Score(score::Score),
    Decode(decode::Decode),
    Filter(filter::Filter),
    Forecast(forecast::Forecast),
    Simulate(simulate::Simulate),
    Check(check::Check),
    Classify(classify::Classify),
    Changepoints(changepoints::Changepoints),
    Completions(manual::Completions),
    Man(manual::Man),
}

/// Runs the command that the `arguments` ask for.
pub(crate) fn run(arguments: Vec<OsString>) -> Result<()> {
    let has_controls =
        arguments.iter().any(|each| each.to_string_lossy().contains(char::is_control));
    let matches = match Cli::command().try_get_matches_from(arguments) {
        // The parser's own message would send them to a terminal, and its plain text has none.
        Err(fault) if has_controls && fault.use_stderr() => {
            let message = fault.to_string().replace("\n  ", " ");
            return Err(usage(
                message.trim_start_matches("error: ").lines().next().unwrap_or_default(),
            ));
        }
        parsed => parsed.unwrap_or_else(|fault| fault.exit()),
    };
    check_files(&matches)?;
    Cli::from_arg_matches(&matches)?.run()
}

/// Checks the files that any command writes against those that it reads. The types of the
/// arguments tell them apart, so that no command can forget.
fn check_files(mut matches: &ArgMatches) -> Result<()> {
    while let Some((_, inner)) = matches.subcommand() {
        matches = inner;
    }
    let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
    for id in matches.ids().map(clap::Id::as_str) {
        let paths = matches.try_get_raw(id).ok().flatten().into_iter().flatten().map(Path::new);
        if matches.try_get_many::<OutputPath>(id).is_ok()
            || matches.try_get_many::<PlotFile>(id).is_ok()
        {
            outputs.extend(paths);
        } else if id == "data" || matches.try_get_many::<PathBuf>(id).is_ok() {
            inputs.extend(paths);
        }
    }
    check_paths(&outputs, &inputs)
}

impl Cli {
    fn run(self) -> Result<()> {
        let common = &self.common;
        if let Some(threads) = common.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        }
        match self.command {
            Command::Posterior(command) => command.run(common),
            Command::Compare(command) => command.run(common),
            Command::Shrink(command) => command.run(common),
            Command::Elicit(command) => command.run(common),
            Command::Distribution(command) => command.run(common),
            Command::Fit(command) => command.run(common),
            Command::Score(command) => command.run(common),
            Command::Decode(command) => command.run(common),
            Command::Filter(command) => command.run(common),
            Command::Forecast(command) => command.run(common),
            Command::Simulate(command) => command.run(common),
            Command::Check(command) => command.run(common),
            Command::Classify(command) => command.run(common),
            Command::Changepoints(command) => command.run(common),
            Command::Completions(command) => command.run(Self::command(), common),
            Command::Man(command) => command.run(Self::command(), common),
        }
    }
}
