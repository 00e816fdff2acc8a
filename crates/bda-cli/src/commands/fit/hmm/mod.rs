//! `bda fit hmm` and `bda fit mixture`, which is the case with independent states.
//!
//! `setup` reads the data for the emissions that `columns` describes, `options` turns the other
//! arguments into the library's, and `results` presents the fit through `tables` and `picture`.

mod columns;
mod labels;
mod names;
mod options;
mod picture;
mod prior;
mod results;
mod setup;
mod tables;
mod uncertainty;

use std::ops::{ControlFlow, RangeInclusive};

use anyhow::Result;
use bda_hmm::{Fit, MAX_STATES, Stage, Topology};
use clap::{Args, ValueEnum};

use self::options::Options;
use self::setup::{Request, Setup};
use super::source::Source;
use crate::common::Common;
use crate::report::{Progress, fixed};
use crate::syntax::sizes;

const FAMILIES: &str = "\
Families: normal (the default for numbers), categorical (for text), student-t, log-normal,
exponential, gamma, beta, von-mises, poisson, negative-binomial, bernoulli, binomial, and, over
several columns, multivariate-normal and multinomial.

Their options: binomial(trials=COL), poisson(exposure=COL), gamma(zeros=true), normal(shared=sd),
normal(lags=2), normal(predictors=COL+COL), normal(components=3), von-mises(unit=degrees),
multivariate-normal(shared=covariance), multivariate-normal(covariance=diagonal|spherical).";

/// Fit a hidden Markov model
#[derive(Debug, Args)]
#[command(after_help = format!("{FAMILIES}

Examples:
  bda fit hmm quakes.csv --column count:poisson --states 1..4 -o model.json
  bda fit hmm elk.csv --column 'step:gamma(zeros=true)' --column turn:von-mises --sequence id"))]
pub(super) struct FitHmm {
    #[command(flatten)]
    source: Source,

    /// The number of states, or a range to choose from by BIC [default: 2]
    #[arg(long, value_name = "K", value_parser = sizes(1, MAX_STATES))]
    states: Option<RangeInclusive<usize>>,

    /// The distribution of the first state
    #[arg(long, value_name = "START", default_value = "free")]
    initial: Initial,

    /// The moves that the chain may make
    #[arg(long, default_value = "full", conflicts_with = "init")]
    topology: Moves,

    /// Columns whose values govern the move into their row, by a multinomial logit
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    transition_predictors: Vec<String>,

    /// Add N imagined stays in each state to the prior on the transitions
    #[arg(long, value_name = "N")]
    sticky: Option<f64>,

    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Initial {
    /// Fitted
    Free,
    /// Tied to the transitions
    Stationary,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Moves {
    /// From any state to any
    Full,
    /// Start in state 1; stay or move on by one
    LeftRight,
}

impl FitHmm {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let mut fit = Fit::new().topology(match self.topology {
            Moves::Full => Topology::Full,
            Moves::LeftRight => Topology::LeftRight,
        });
        if self.initial == Initial::Stationary {
            fit = fit.stationary();
        }
        let request = Request {
            source: &self.source,
            options: &self.options,
            states: self.states,
            predictors: self.transition_predictors,
            is_mixture: false,
            is_ordered: matches!(self.topology, Moves::LeftRight),
        };
        run(&request, fit, self.sticky, common)
    }
}

/// Fit a mixture, in which each row's component is drawn afresh
#[derive(Debug, Args)]
#[command(after_help = format!("{FAMILIES}

Example:
  bda fit mixture geyser.csv --column waiting,duration:multivariate-normal --components 1..4"))]
pub(super) struct FitMixture {
    #[command(flatten)]
    source: Source,

    /// The number of components, or a range to choose from by BIC [default: 2]
    #[arg(long, value_name = "K", value_parser = sizes(1, MAX_STATES))]
    components: Option<RangeInclusive<usize>>,

    #[command(flatten)]
    options: Options,
}

impl FitMixture {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let request = Request {
            source: &self.source,
            options: &self.options,
            states: self.components,
            predictors: Vec::new(),
            is_mixture: true,
            is_ordered: false,
        };
        run(&request, Fit::new().topology(Topology::Independent), None, common)
    }
}

fn run(request: &Request, fit: Fit<'static>, sticky: Option<f64>, common: &Common) -> Result<()> {
    request.options.check(sticky)?;
    let setup = Setup::new(request, common)?;
    let progress = Progress::new("fitting", None);
    let fit = request
        .options
        .apply(fit, &setup.schema, sticky)?
        .seed(common.seed)
        .condition_on(request.source.condition_on.unwrap_or(0))
        .on_progress(move |now| {
            let stage = match now.stage {
                Stage::Searching => "trying starts",
                Stage::Sampling => "sampling",
                _ => "climbing",
            };
            progress.update(now.step as u64, || format!("{stage}, at {}", fixed(now.objective, 2)));
            ControlFlow::Continue(())
        });
    results::deliver(&setup.fit(fit)?, &setup.series, request.options, common)
}
