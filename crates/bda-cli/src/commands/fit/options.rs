//! The arguments of each kind of fit, as the library's options.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, bail};
use bda_data::Term;
use bda_hmm::markov::MAX_ORDER;
use bda_hmm::{MAX_STATES, Topology};
use bda_model::{
    self as model, Emission, HmmOptions, Kind, MarkovOptions, Model, StateSpaceOptions, StayFamily,
    Timing,
};
use bda_state_space::MAX_DIMENSIONS;
use clap::{Args, ValueEnum};

use super::Source;
use crate::common::count;
use crate::failure::usage;
use crate::output::OutputPath;
use crate::syntax::{DistributionSpec, sizes};

fn families() -> String {
    format!(
        "Families: {}. The default is normal for numbers, and categorical for text.
A column may be made from another, as in --column 'diff(log(close))'.

Their options: binomial(trials=COL), poisson(exposure=COL), gamma(zeros=true), normal(shared=sd),
normal(lags=2), normal(lags=4,centred=true,shared=sd+lags), normal(components=3),
poisson(predictors=COL+cyclic(COL,24)), von-mises(unit=degrees),
multivariate-normal(shared=covariance), multivariate-normal(covariance=diagonal|spherical).",
        Emission::families().join(", ")
    )
}

/// Fit a hidden Markov model
#[derive(Debug, Args)]
#[command(after_help = format!("{}

Examples:
  bda fit hmm quakes.csv --column count:poisson --states 1..4 -o model.json
  bda fit hmm elk.csv --column 'step:gamma(zeros=true)' --column turn:von-mises --sequence id", families()))]
pub(super) struct FitHmm {
    #[command(flatten)]
    pub(super) source: Source,

    /// The number of states, or a range to choose from by BIC [default: 2]
    #[arg(long, value_name = "K", value_parser = sizes(1, MAX_STATES))]
    states: Option<RangeInclusive<usize>>,

    /// The distribution of the first state
    #[arg(long, value_name = "START", default_value = "free")]
    initial: Initial,

    /// The moves that the chain may make
    #[arg(long, default_value = "full", conflicts_with = "init")]
    topology: Moves,

    /// Columns, or cyclic(COL,PERIOD), that govern the move into their row, or the rates after it
    #[arg(long, value_name = "COL,…")]
    transition_predictors: Vec<String>,

    /// Add N imagined stays in each state to the prior on the transitions
    #[arg(long, value_name = "N")]
    sticky: Option<f64>,

    #[command(flatten)]
    time: Time,

    /// The length of a stay, less 1: geometric, poisson or negative-binomial, perhaps with
    /// (predictors=COL+COL) [default: geometric]
    #[arg(long, value_name = "FAMILY")]
    stays: Option<StayFamily>,

    /// Give each state a probability of ending the sequence
    #[arg(long)]
    ends: bool,

    #[command(flatten)]
    absorbing: Absorbing,

    #[command(flatten)]
    pub(super) options: Options,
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

/// The options on time that hidden models and Markov chains share.
#[derive(Debug, Args)]
struct Time {
    /// Fit rates in continuous time, for rows at uneven --time
    #[arg(long)]
    continuous: bool,

    /// The only moves between different states, such as 1-2,2-3
    #[arg(long, value_name = "FROM-TO,…", value_delimiter = ',', allow_hyphen_values = true)]
    allow: Vec<String>,

    /// An absorbing state whose time of entry is known, such as death; may repeat. `all` is for an
    /// event history, which has a row at the moment of every move
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    exact: Vec<String>,
}

impl Time {
    fn timing(&self) -> Timing {
        Timing {
            continuous: self.continuous,
            allow: self.allow.clone(),
            exact: self.exact.clone(),
            ..Timing::default()
        }
    }
}

impl FitHmm {
    pub(super) fn kind(&self, init: Option<Model>) -> Result<Kind> {
        Ok(Kind::Hmm(HmmOptions {
            states: self.states.clone(),
            initial: match self.initial {
                Initial::Free => model::Initial::Free,
                Initial::Stationary => model::Initial::Stationary,
            },
            topology: match self.topology {
                Moves::Full => Topology::Full,
                Moves::LeftRight => Topology::LeftRight,
            },
            transition_predictors: Term::list(&self.transition_predictors),
            timing: Timing { stays: self.stays.clone(), ends: self.ends, ..self.time.timing() },
            sticky: self.sticky,
            absorbing: self.absorbing.absorbing.clone(),
            only_declared_absorbing: self.absorbing.only_declared_absorbing,
            ..self.options.shared(init)?
        }))
    }
}

/// Fit a mixture, in which each row's component is drawn afresh
#[derive(Debug, Args)]
#[command(after_help = format!("{}

Example:
  bda fit mixture geyser.csv --column waiting,duration:multivariate-normal --components 1..4", families()))]
pub(super) struct FitMixture {
    #[command(flatten)]
    pub(super) source: Source,

    /// The number of components, or a range to choose from by BIC [default: 2]
    #[arg(long, value_name = "K", value_parser = sizes(1, MAX_STATES))]
    components: Option<RangeInclusive<usize>>,

    #[command(flatten)]
    pub(super) options: Options,
}

impl FitMixture {
    pub(super) fn kind(&self, init: Option<Model>) -> Result<Kind> {
        let (states, topology) = (self.components.clone(), Topology::Independent);
        Ok(Kind::Hmm(HmmOptions { states, topology, ..self.options.shared(init)? }))
    }
}

/// The options that hidden Markov models and mixtures share.
#[derive(Debug, Args)]
pub(super) struct Options {
    /// Start from this model, once. It gives the columns and states, and its zeros stay zero
    #[arg(long, value_name = "MODEL")]
    pub(super) init: Option<PathBuf>,

    /// Hold a parameter, as in x.mean.2=0, or tie it, as in x.sd.2=x.sd.1. A name alone keeps its --init
    /// value; may repeat
    #[arg(long, value_name = "NAME[=VALUE]")]
    fix: Vec<String>,

    /// The column of known states, in some rows or all. The labels name the states
    #[arg(long, value_name = "COL")]
    labels: Option<String>,

    /// Number the states by COLUMN.mean, COLUMN.sd or a parameter [default: the first mean]
    #[arg(long, value_name = "COLUMN.FIGURE")]
    order_by: Option<String>,

    /// What is maximised or sampled
    #[arg(long, default_value = "ml")]
    method: Method,

    /// A prior, as 'COLUMN=gamma(1,0.05)', 'transitions=dirichlet(1)' or 'x.shape.1=normal(2,1)'
    #[arg(long = "prior", value_name = "WHAT=DISTRIBUTION", value_parser = prior_on)]
    priors: Vec<(String, DistributionSpec)>,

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
    standard_errors: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// Maximum likelihood
    Ml,
    /// The posterior mode
    Map,
    /// Variational Bayes
    Vb,
    /// Gibbs sampling
    Gibbs,
}

impl From<Method> for bda_hmm::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Ml => Self::MaximumLikelihood,
            Method::Map => Self::Map,
            Method::Vb => Self::Variational,
            Method::Gibbs => Self::Gibbs,
        }
    }
}

impl Options {
    fn shared(&self, init: Option<Model>) -> Result<HmmOptions> {
        if self.save_draws.is_some() && self.method != Method::Gibbs {
            return Err(usage("draws need --method gibbs"));
        }
        Ok(HmmOptions {
            init,
            fix: self.fix.clone(),
            labels: self.labels.clone(),
            order_by: self.order_by.clone(),
            method: self.method.into(),
            prior: self.priors.clone(),
            starts: self.starts,
            em_steps: self.em_steps,
            max_steps: self.max_steps,
            draws: self.draws,
            standard_errors: self.standard_errors,
            ..HmmOptions::default()
        })
    }
}

fn prior_on(text: &str) -> Result<(String, DistributionSpec)> {
    // Both the column's name and the distribution may hold an equals sign.
    let split = |(place, _)| Some((place, text[place + 1..].parse::<DistributionSpec>().ok()?));
    match (text.match_indices('=').find_map(split), text.split_once('=')) {
        (Some((place, distribution)), _) => Ok((text[..place].trim().to_owned(), distribution)),
        (None, Some((target, rest))) if text.parse::<DistributionSpec>().is_err() => {
            Ok((target.to_owned(), rest.parse()?))
        }
        _ => bail!("say what the prior is on, as in 'count=gamma(1,0.05)'"),
    }
}

/// The options on states that are never left.
#[derive(Debug, Args)]
struct Absorbing {
    /// A state or symbol that is never left; may repeat
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    absorbing: Vec<String>,

    /// Take no other for absorbing, however many sequences it ends
    #[arg(long)]
    only_declared_absorbing: bool,
}

/// Fit a Markov chain of any order to a column of symbols
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda fit markov weather.csv --column wind --order 0..3
  bda fit markov visits.csv --column grade --sequence patient --time years --continuous --exact dead")]
pub(super) struct FitMarkov {
    #[command(flatten)]
    pub(super) source: Source,

    /// How many symbols before it each depends on, or a range to choose from by the evidence
    #[arg(long, value_name = "M", default_value = "1", value_parser = sizes(0, MAX_ORDER))]
    order: RangeInclusive<usize>,

    /// The prior in every context, such as 'dirichlet(0.5)', or on a parameter, as in 'rates.1.2=gamma(2,10)'
    #[arg(long, value_name = "[NAME=]DISTRIBUTION", value_parser = prior)]
    prior: Vec<(String, DistributionSpec)>,

    /// Hold a parameter, as in transitions.1.2=0.1, or tie it, as in rates.1.2=rates.2.1; may repeat
    #[arg(long, value_name = "NAME=VALUE")]
    fix: Vec<String>,

    /// ml, or map under a prior on a parameter
    #[arg(long, default_value = "ml", hide_possible_values = true)]
    method: Method,

    #[command(flatten)]
    time: Time,

    /// Columns, or cyclic(COL,PERIOD), that govern the move into their row, or the rates after it
    #[arg(long, value_name = "COL,…")]
    transition_predictors: Vec<String>,

    /// Give each symbol a probability of ending the sequence
    #[arg(long)]
    ends: bool,

    /// Give the standard errors of rates even where they are slow to find
    #[arg(long)]
    standard_errors: bool,

    #[command(flatten)]
    absorbing: Absorbing,
}

/// Takes the prior as `bda fit hmm` does, too.
fn prior(text: &str) -> Result<(String, DistributionSpec)> {
    prior_on(text).or_else(|_| Ok(("transitions".into(), text.parse()?)))
}

impl FitMarkov {
    pub(super) fn kind(&self) -> Kind {
        let is_conjugate = |(name, prior): &(String, DistributionSpec)| {
            name == "transitions" && prior.univariate().is_err()
        };
        let (mut conjugate, priors): (Vec<_>, _) =
            self.prior.iter().cloned().partition(is_conjugate);
        Kind::Markov(MarkovOptions {
            order: Some(self.order.clone()),
            prior: conjugate.pop().map(|each| each.1),
            priors,
            fix: self.fix.clone(),
            method: self.method.into(),
            timing: Timing { ends: self.ends, ..self.time.timing() },
            transition_predictors: Term::list(&self.transition_predictors),
            standard_errors: self.standard_errors,
            absorbing: self.absorbing.absorbing.clone(),
            only_declared_absorbing: self.absorbing.only_declared_absorbing,
        })
    }
}

/// Fit a linear-Gaussian state-space model
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda fit state-space sales.csv --column sales --structure 'trend+seasonal(12)' --plot parts.png")]
pub(super) struct FitStateSpace {
    #[command(flatten)]
    pub(super) source: Source,

    /// A sum of `level` or `trend`, and any of seasonal(PERIOD), cycle and ar(ORDER). A seasonal may
    /// take harmonics=N and fixed=true [default: level]
    #[arg(long)]
    structure: Option<String>,

    /// Fit every matrix, for a state of N dimensions
    #[arg(long, value_name = "N", conflicts_with = "structure", value_parser = count(1, MAX_DIMENSIONS))]
    dimensions: Option<usize>,

    /// Start from this model file, which gives the columns and the structure
    #[arg(long, value_name = "MODEL", conflicts_with = "starts")]
    pub(super) init: Option<PathBuf>,

    /// Hold a parameter, as in slope=0, or tie it, as in level=irregular. A name alone keeps its --init
    /// value; may repeat
    #[arg(long, value_name = "NAME[=VALUE]")]
    fix: Vec<String>,

    /// ml, or map under a prior
    #[arg(long, default_value = "ml", hide_possible_values = true)]
    method: Method,

    /// A prior on a parameter, as in 'period=normal(11,1)'; may repeat
    #[arg(long, value_name = "NAME=DISTRIBUTION", value_parser = prior_on)]
    prior: Vec<(String, DistributionSpec)>,

    /// Random starts, beside those taken from the data
    #[arg(long, value_name = "N", value_parser = count(0, 10_000))]
    starts: Option<usize>,

    /// The most steps of one run
    #[arg(long, value_name = "N")]
    max_steps: Option<usize>,
}

impl FitStateSpace {
    pub(super) fn kind(&self, init: Option<Model>) -> Kind {
        let Self { dimensions, starts, max_steps, .. } = *self;
        Kind::StateSpace(StateSpaceOptions {
            init,
            fix: self.fix.clone(),
            method: self.method.into(),
            prior: self.prior.clone(),
            structure: self.structure.clone(),
            dimensions,
            starts,
            max_steps,
        })
    }
}
