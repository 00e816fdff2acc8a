//! What may change how a result is read.

use std::fmt;

use bda_core::report::{counted, listed, quoted};
use bda_hmm::Stop;
use serde::Serialize;

/// Something that may change how a result is read. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Warning {
    /// The fit ended before it converged.
    Unfinished {
        /// Why.
        stop: Stop,
    },
    /// A state is as narrow as the resolution of the data allows.
    Collapsed {
        /// Its name.
        state: String,
    },
    /// Some states have too few rows to show a width.
    Widened {
        /// Their names.
        states: Vec<String>,
    },
    /// The data show no move from some states.
    Unsupported {
        /// Their names.
        states: Vec<String>,
    },
    /// The standard errors could not be found.
    NoStandardErrors {
        /// Why.
        cause: String,
    },
    /// A column is a linear function of the others.
    Collinear,
    /// A column drifts as a random walk does, so states would only cut it into levels.
    Wanders {
        /// Its name.
        column: String,
        /// The name of its changes, which would suit the model better.
        instead: String,
    },
    /// Gaps or short sequences bias the coefficients of a centred autoregression.
    ShortRuns {
        /// The name of its column.
        column: String,
        /// The number of unbroken runs of values.
        runs: usize,
    },
    /// Ordered symbols were put in alphabetical order, for want of another.
    AlphabeticalOrder {
        /// The name of their column.
        column: String,
        /// The symbols, in that order.
        symbols: Vec<String>,
    },
    /// Something was assumed in reading the data.
    Reading {
        /// What it was.
        message: String,
    },
    /// The data lack the column of labels that the model remembers.
    NoLabels {
        /// Its name.
        column: String,
    },
    /// A start that was fitted to few sequences was hedged, as [`Model::for_new_data`](super::Model::for_new_data) does.
    StartHedged {
        /// How many it was fitted to.
        sequences: usize,
    },
}

impl Warning {
    pub(super) fn of_stop(stop: Stop) -> Option<Self> {
        (!matches!(stop, Stop::Converged | Stop::StepsDone)).then_some(Self::Unfinished { stop })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unfinished { stop: stop @ Stop::StepLimit } => {
                write!(to, "the fit {stop}; raise --max-steps")
            }
            Self::Unfinished { stop: stop @ Stop::NotMixed } => {
                write!(to, "the fit {stop}; raise --draws, or try fewer states")
            }
            Self::Unfinished { stop } => write!(to, "the fit {stop}"),
            Self::Collapsed { state } => write!(
                to,
                "state {state} has collapsed onto a single value or collinear columns, so its spread is only the resolution of the data"
            ),
            Self::Widened { states } => write!(
                to,
                "too few rows show the width of state {}, so it is scaled from that of the fullest state",
                listed(states)
            ),
            Self::Unsupported { states } => write!(
                to,
                "no data support the moves from {}; a state that is never left can be declared --absorbing",
                listed(states)
            ),
            Self::NoStandardErrors { cause } => write!(to, "no standard errors: {cause}"),
            Self::Reading { message } => to.write_str(message),
            Self::Collinear => write!(
                to,
                "a column is a linear function of the others, so the likelihood means little"
            ),
            Self::Wanders { column, instead } => write!(
                to,
                "{column} wanders, so the states only cut it into levels; to find regimes in its changes, try --column '{instead}'"
            ),
            Self::ShortRuns { column, runs } => write!(
                to,
                "{column} comes in {runs} short runs, which biases centred lags toward 0; lags that are not centred have no such bias"
            ),
            Self::AlphabeticalOrder { column, symbols } => write!(
                to,
                "{column} is taken to rise as {}; ordinal(order=…) gives another order, with + between the symbols",
                symbols.join(" < ")
            ),
            Self::NoLabels { column } => write!(
                to,
                "the data have no column {}, so no row's state is known; --labels names another",
                quoted(column)
            ),
            Self::StartHedged { sequences } => write!(
                to,
                "fitted to {}, so hedged toward even; --initial fitted keeps it",
                counted(*sequences, "sequence")
            ),
        }
    }
}
