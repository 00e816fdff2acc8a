//! `bda fit`: a model of sequences from data. Each kind of model has a module.

mod hmm;
mod markov;
mod outcome;
mod source;
mod state_space;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::common::Common;

/// Fit a model of sequences
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda fit hmm returns.csv --column change --states 1..4 -o model.json")]
pub(crate) struct Fit {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(Debug, Subcommand)]
enum Kind {
    Hmm(hmm::FitHmm),
    Mixture(hmm::FitMixture),
    Markov(markov::FitMarkov),
    StateSpace(state_space::FitStateSpace),
}

impl Fit {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        match self.kind {
            Kind::Hmm(command) => command.run(common),
            Kind::Mixture(command) => command.run(common),
            Kind::Markov(command) => command.run(common),
            Kind::StateSpace(command) => command.run(common),
        }
    }
}
