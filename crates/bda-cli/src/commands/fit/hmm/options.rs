//! The options that hidden Markov models and mixtures share.

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::Fit;
use bda_hmm::model::Schema;
use clap::{Args, ValueEnum};

use super::prior::{self, PriorSpec};
use crate::common::count;
use crate::failure::usage;
use crate::output::OutputPath;

#[derive(Debug, Args)]
pub(super) struct Options {
    /// Start from this model, once. It gives the columns and states, and its zeros stay zero
    #[arg(long, value_name = "MODEL")]
    pub(super) init: Option<PathBuf>,

    /// Hold initial, transitions, transitions.2, x.mean or x.mean.2 at its --init value; may repeat
    #[arg(long, value_name = "WHAT", requires = "init", value_delimiter = ',')]
    fix: Vec<String>,

    /// The column of known states, in some rows or all. The labels name the states
    #[arg(long, value_name = "COL")]
    pub(super) labels: Option<String>,

    /// What is maximised or sampled
    #[arg(long, default_value = "ml")]
    pub(super) method: Method,

    /// A prior, as 'COLUMN=gamma(1,0.05)', 'transitions=dirichlet(1)' or 'initial=dirichlet(1)'
    #[arg(long = "prior", value_name = "WHAT=DISTRIBUTION")]
    priors: Vec<PriorSpec>,

    /// Random starts to try [default: 8 to 96, the more the smaller the data]
    #[arg(long, value_name = "N", conflicts_with = "init", value_parser = count(1, 100_000))]
    starts: Option<usize>,

    /// Make exactly N plain EM steps, with no acceleration or stopping test
    #[arg(long, value_name = "N")]
    em_steps: Option<usize>,

    /// The most passes over the data in the final climb [default: 5000]
    #[arg(long, value_name = "N", conflicts_with = "em_steps")]
    max_steps: Option<usize>,

    /// Gibbs draws to keep, over all chains [default: 4000]
    #[arg(long, value_name = "N")]
    draws: Option<usize>,

    /// Write the Gibbs draws to a CSV file
    #[arg(long, value_name = "FILE")]
    pub(super) save_draws: Option<OutputPath>,

    /// Give standard errors even where they are slow to find
    #[arg(long)]
    pub(super) standard_errors: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Method {
    /// Maximum likelihood
    Ml,
    /// The posterior mode
    Map,
    /// Variational Bayes
    Vb,
    /// Gibbs sampling
    Gibbs,
}

impl Method {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ml => "maximum likelihood",
            Self::Map => "posterior mode",
            Self::Vb => "variational Bayes",
            Self::Gibbs => "Gibbs sampling",
        }
    }
}

impl Options {
    /// Refuses an option that the method would ignore.
    pub(super) fn check(&self, sticky: Option<f64>) -> Result<()> {
        let clash = match self.method {
            Method::Ml if !self.priors.is_empty() || sticky.is_some() => {
                "a prior needs --method map, vb or gibbs"
            }
            Method::Ml | Method::Map | Method::Vb
                if self.draws.is_some() || self.save_draws.is_some() =>
            {
                "draws need --method gibbs"
            }
            Method::Vb | Method::Gibbs if self.standard_errors => {
                "this --method gives intervals in place of --standard-errors"
            }
            _ => return Ok(()),
        };
        Err(usage(clash))
    }

    /// Whether the fit ends at an optimum, away from which standard errors mean little.
    pub(super) fn seeks_optimum(&self) -> bool {
        self.em_steps.is_none()
    }

    /// `fit`, with these options.
    pub(super) fn apply<'a>(
        &self,
        fit: Fit<'a>,
        schema: &Schema,
        sticky: Option<f64>,
    ) -> Result<Fit<'a>> {
        let mut fit =
            fit.prior(prior::build(&self.priors, sticky, schema)?).method(match self.method {
                Method::Ml => bda_hmm::Method::MaximumLikelihood,
                Method::Map => bda_hmm::Method::Map,
                Method::Vb => bda_hmm::Method::Variational,
                Method::Gibbs => bda_hmm::Method::Gibbs,
            });
        for what in &self.fix {
            fit = fit.hold(schema.hold(what).map_err(usage)?);
        }
        fit = self.starts.into_iter().fold(fit, Fit::starts);
        fit = self.em_steps.into_iter().fold(fit, Fit::em_steps);
        fit = self.max_steps.into_iter().fold(fit, Fit::max_steps);
        Ok(self.draws.into_iter().fold(fit, Fit::draws))
    }
}
