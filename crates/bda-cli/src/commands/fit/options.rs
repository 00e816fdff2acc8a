//! Each kind of fit: the library's options, and the files that go with them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bda_data::Term;
use bda_hmm::{Method, Topology};
use bda_model::{Emission, HmmOptions, Initial, Kind, MarkovOptions, Model, StateSpaceOptions};
use clap::{Args, Subcommand};

use super::Source;
use crate::failure::usage;
use crate::output::OutputPath;

/// The options of a hidden Markov model that say how its states follow one another.
const OF_MOVES: [&str; 11] = [
    "initial",
    "topology",
    "continuous",
    "allow",
    "exact",
    "stays",
    "ends",
    "transition_predictors",
    "absorbing",
    "only_declared_absorbing",
    "sticky",
];

fn families() -> String {
    format!(
        "Families: {}. The default is normal for numbers, and categorical for text.
A column may be made from another, as in --column 'diff(log(close))'.

Their options: binomial(trials=COL), poisson(exposure=COL), gamma(zeros=true), normal(shared=sd),
normal(lags=2), normal(lags=4,centred=true,shared=sd+lags), normal(components=3),
poisson(predictors=COL+cyclic(COL,24)), von-mises(unit=degrees),
categorical(predictors=COL), ordinal(predictors=COL,order=A+B+C), multivariate-normal(lags=1),
multivariate-normal(shared=covariance), multivariate-normal(covariance=diagonal|spherical).",
        Emission::families().join(", ")
    )
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Fit a hidden Markov model
    #[command(after_help = format!("{}

Examples:
  bda fit hmm quakes.csv --column count:poisson --states 1..4 -o model.json
  bda fit hmm elk.csv --column 'step:gamma(zeros=true)' --column turn:von-mises --sequence id", families()))]
    Hmm(Hidden),

    /// Fit a mixture, in which each row's component is drawn afresh
    #[command(after_help = format!("{}

Example:
  bda fit mixture geyser.csv --column waiting,duration:multivariate-normal --components 1..4", families()))]
    #[command(mut_args(for_mixture))]
    Mixture(Hidden),

    /// Fit a Markov chain of any order to a column of symbols
    #[command(after_help = "Examples:
  bda fit markov weather.csv --column wind --order 0..3
  bda fit markov visits.csv --column grade --sequence patient --time years --continuous --exact dead")]
    #[command(mut_arg("stays", |stays| stays.hide(true)))]
    Markov(Markov),

    /// Fit a linear-Gaussian state-space model
    #[command(after_help = "Example:
  bda fit state-space sales.csv --column sales --structure 'trend+seasonal(12)' --plot parts.png")]
    StateSpace(StateSpace),
}

fn for_mixture(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "states" => argument
            .long("components")
            .help("The number of components, or a range to choose from by BIC. The default is 2"),
        id if OF_MOVES.contains(&id) => argument.hide(true),
        _ => argument,
    }
}

#[derive(Debug, Args)]
pub(super) struct Hidden {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    options: HmmOptions,

    /// Start from this model, once. It gives the columns and states, and its zeros stay zero
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["topology", "starts"])]
    init: Option<PathBuf>,

    /// Write the Gibbs draws to a CSV file
    #[arg(long, value_name = "FILE")]
    save_draws: Option<OutputPath>,
}

#[derive(Debug, Args)]
pub(super) struct Markov {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    options: MarkovOptions,
}

#[derive(Debug, Args)]
pub(super) struct StateSpace {
    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    options: StateSpaceOptions,

    /// Start from this model file, which gives the columns and the structure
    #[arg(long, value_name = "MODEL", conflicts_with = "starts")]
    init: Option<PathBuf>,
}

impl Command {
    /// The file of any model to start from.
    pub(super) fn init(&self) -> Option<&Path> {
        match self {
            Self::Hmm(command) | Self::Mixture(command) => command.init.as_deref(),
            Self::Markov(_) => None,
            Self::StateSpace(command) => command.init.as_deref(),
        }
    }

    /// What to fit to, what to fit, and where any draws go. `init` is the model of [`init`](Self::init).
    pub(super) fn into_parts(
        self,
        init: Option<Model>,
    ) -> Result<(Source, Kind, Option<OutputPath>)> {
        let is_mixture = matches!(self, Self::Mixture(_));
        match self {
            Self::Hmm(command) | Self::Mixture(command) => {
                let Hidden { source, mut options, save_draws, .. } = command;
                if save_draws.is_some() && options.method != Method::Gibbs {
                    return Err(usage("draws need --method gibbs"));
                }
                if is_mixture {
                    // The library refuses the other options on moves.
                    if options.topology != Topology::Full
                        || options.initial != Initial::Free
                        || options.only_declared_absorbing
                    {
                        return Err(usage(
                            "a mixture has no moves, and so takes no option on them",
                        ));
                    }
                    options.topology = Topology::Independent;
                }
                options.transition_predictors = Term::list(&options.transition_predictors);
                Ok((source, Kind::Hmm(HmmOptions { init, ..options }), save_draws))
            }
            Self::Markov(Markov { source, mut options }) => {
                options.transition_predictors = Term::list(&options.transition_predictors);
                Ok((source, Kind::Markov(options), None))
            }
            Self::StateSpace(StateSpace { source, options, .. }) => {
                Ok((source, Kind::StateSpace(StateSpaceOptions { init, ..options }), None))
            }
        }
    }
}
