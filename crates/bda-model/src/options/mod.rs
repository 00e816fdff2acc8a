//! The options of each kind of fit. Rust builds these types, Python deserialises them, and with the feature
//! `clap` they are the arguments of `bda fit`, whose help is their documentation.

#[cfg(feature = "clap")]
mod parse;

use std::ops::RangeInclusive;

use bda_conjugate::syntax::DistributionSpec;
use bda_hmm::{Method, Topology};
use serde::Deserialize;

use crate::{Model, StayFamily};

/// The options of a hidden Markov model or a mixture. States go by their labels, or by their numbers from 1.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct HmmOptions {
    /// The number of states, or a range to choose from by BIC. The default is 2, or what labels call for.
    #[cfg_attr(feature = "clap", arg(long, value_name = "K", value_parser = parse::sizes(1, bda_hmm::MAX_STATES)))]
    pub states: Option<RangeInclusive<usize>>,
    /// The distribution of the first state.
    #[cfg_attr(feature = "clap", arg(long, value_name = "START", default_value = "free", value_parser = parse::one_of::<Initial>(&parse::STARTS)))]
    pub initial: Initial,
    /// The moves that the chain may make.
    #[cfg_attr(feature = "clap", arg(long, default_value = "full", value_parser = parse::one_of::<Topology>(&parse::TOPOLOGIES)))]
    pub topology: Topology,
    /// How the chain moves in time.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub timing: Timing,
    /// Terms that govern the move into their row, or the rates after it.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,…"))]
    pub transition_predictors: Vec<String>,
    /// A state or symbol that is never left; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATE", allow_negative_numbers = true))]
    pub absorbing: Vec<String>,
    /// Take no other for absorbing, however many sequences it ends.
    #[cfg_attr(feature = "clap", arg(long))]
    pub only_declared_absorbing: bool,
    /// The column of known states, in some rows or all. The labels name the states.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub labels: Option<String>,
    /// The model to start from, once. It gives the columns and the states.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub init: Option<Model>,
    /// Hold a parameter, as in `x.mean.2=0`, or tie it, as in `x.sd.2=x.sd.1`. A name alone keeps the value that
    /// it starts with; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME[=VALUE]"))]
    pub fix: Vec<String>,
    /// Number the states by `COLUMN.mean`, `COLUMN.sd` or a parameter. The default is the first mean.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN.FIGURE"))]
    pub order_by: Option<String>,
    /// What is maximised or sampled.
    #[cfg_attr(feature = "clap", arg(long, default_value = "ml", value_parser = parse::one_of::<Method>(&parse::METHODS)))]
    pub method: Method,
    /// A prior on a column or a parameter, as in `count=gamma(1,0.05)`, `transitions=dirichlet(1)` or
    /// `x.shape.1=normal(2,1)`; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "WHAT=DISTRIBUTION", value_parser = parse::prior_on))]
    pub prior: Vec<(String, DistributionSpec)>,
    /// Add so many imagined stays in each state to the prior on the transitions.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub sticky: Option<f64>,
    /// Random starts to try. The default is 8 to 96, the more the smaller the data.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse::count(1, 100_000)))]
    pub starts: Option<usize>,
    /// Make exactly so many plain EM steps, with no acceleration or stopping test.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub em_steps: Option<usize>,
    /// The most passes over the data in the final run. The default is 5,000.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", conflicts_with = "em_steps"))]
    pub max_steps: Option<usize>,
    /// Gibbs draws to keep, over all chains. The default is 4,000.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub draws: Option<usize>,
    /// Give standard errors even where they are slow to find.
    #[cfg_attr(feature = "clap", arg(long))]
    pub standard_errors: bool,
}

/// The options on how a chain moves in time.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Timing {
    /// Fit rates in continuous time, for rows at uneven times.
    #[cfg_attr(feature = "clap", arg(long))]
    pub continuous: bool,
    /// The only moves between different states, such as `1-2` and `2-3`.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "FROM-TO,…", value_delimiter = ',', allow_hyphen_values = true)
    )]
    pub allow: Vec<String>,
    /// An absorbing state whose time of entry is known, such as death; may repeat. `all` is for an event
    /// history, which has a row at the moment of every move, and `none` for visits that only look like one.
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATE", allow_negative_numbers = true))]
    pub exact: Vec<String>,
    /// The length of a stay, less 1: `geometric`, which is the default, `poisson` or `negative-binomial`. The
    /// last two may have `(predictors=COL+COL)`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "FAMILY"))]
    pub stays: Option<StayFamily>,
    /// Give each state a probability of ending the sequence.
    #[cfg_attr(feature = "clap", arg(long))]
    pub ends: bool,
}

/// The distribution of a chain's first state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Initial {
    /// Fitted.
    #[default]
    Free,
    /// The long-run share of each state, with any predictors at their centres.
    Stationary,
}

/// The options of a Markov chain. With none but `order`, `prior` and those on absorbing symbols, its moves
/// are counted. With any other, it is fitted by its likelihood.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct MarkovOptions {
    /// How many symbols before it each depends on, or a range to choose from. The default is 1.
    #[cfg_attr(feature = "clap", arg(long, value_name = "M", value_parser = parse::sizes(0, bda_hmm::markov::MAX_ORDER)))]
    pub order: Option<RangeInclusive<usize>>,
    /// The Dirichlet prior in every context. The default is `dirichlet(1)`.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub prior: Option<DistributionSpec>,
    /// A prior on a parameter, as in `rates.1.2=gamma(2,10)`, or in every context, as in `dirichlet(0.5)`.
    #[cfg_attr(feature = "clap", arg(long = "prior", value_name = "[NAME=]DISTRIBUTION", value_parser = parse::prior_on_moves))]
    pub priors: Vec<(String, DistributionSpec)>,
    /// Hold a parameter, as in `transitions.1.2=0.1`, or tie it, as in `rates.1.2=rates.2.1`; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=VALUE"))]
    pub fix: Vec<String>,
    /// What is maximised: the likelihood, or the posterior under a prior on a parameter.
    #[cfg_attr(feature = "clap", arg(long, default_value = "ml", value_parser = parse::one_of::<Method>(&parse::METHODS[..2])))]
    pub method: Method,
    /// How the chain moves in time.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub timing: Timing,
    /// Terms that govern the move into their row, or the rates after it.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,…"))]
    pub transition_predictors: Vec<String>,
    /// Give standard errors even where they are slow to find.
    #[cfg_attr(feature = "clap", arg(long))]
    pub standard_errors: bool,
    /// A state or symbol that is never left; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATE", allow_negative_numbers = true))]
    pub absorbing: Vec<String>,
    /// Take no other for absorbing, however many sequences it ends.
    #[cfg_attr(feature = "clap", arg(long))]
    pub only_declared_absorbing: bool,
}

/// The options of a state-space model.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct StateSpaceOptions {
    /// A sum of `level` or `trend`, and any of `seasonal(PERIOD)`, `cycle` and `ar(ORDER)`. A seasonal may take
    /// `harmonics=N` and `fixed=true`. The default is `level`.
    #[cfg_attr(feature = "clap", arg(long))]
    pub structure: Option<String>,
    /// Fit every matrix, for a state of so many dimensions.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", conflicts_with = "structure", value_parser = parse::count(1, bda_state_space::MAX_DIMENSIONS)))]
    pub dimensions: Option<usize>,
    /// The model to start from, once. It gives the columns and the structure.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub init: Option<Model>,
    /// Hold a parameter, as in `slope=0`, or tie it, as in `level=irregular`. A name alone keeps the value that
    /// it starts with; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME[=VALUE]"))]
    pub fix: Vec<String>,
    /// What is maximised: the likelihood, or the posterior under a prior on a parameter.
    #[cfg_attr(feature = "clap", arg(long, default_value = "ml", value_parser = parse::one_of::<Method>(&parse::METHODS[..2])))]
    pub method: Method,
    /// A prior on a parameter, as in `period=normal(11,1)`; may repeat.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=DISTRIBUTION", value_parser = parse::prior_on))]
    pub prior: Vec<(String, DistributionSpec)>,
    /// Random starts, beside those taken from the data.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse::count(0, 10_000)))]
    pub starts: Option<usize>,
    /// The most steps of one run.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub max_steps: Option<usize>,
}
