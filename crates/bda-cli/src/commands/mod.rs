//! The command line, with one module per command.

mod changepoints;
mod check;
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

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::common::Common;

/// Bayesian data analysis and models of sequences, on CSV files
#[derive(Debug, Parser)]
#[command(name = "bda", version, max_term_width = 100)]
#[command(after_help = "Examples:
  bda posterior binomial 437/980
  bda fit hmm returns.csv --column change --states 2 -o model.json
  bda decode model.json returns.csv --plot regimes.png

Exit status: 0, 1 for bad data or a bad model, 2 for bad usage.")]
pub(crate) struct Cli {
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
    Changepoints(changepoints::Changepoints),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Cli {
    /// Runs the command.
    pub(crate) fn run(self) -> Result<()> {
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
            Command::Changepoints(command) => command.run(common),
            Command::Completions(command) => command.run(Self::command(), common),
            Command::Man(command) => command.run(Self::command(), common),
        }
    }
}
