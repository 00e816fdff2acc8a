//! The filter of any kind of model, and the cells that it writes.

use bda_hmm::model::{Model, NamedFilter};
use bda_hmm::{markov, state_space};

use crate::output::{CsvRow, numbered};

#[allow(clippy::large_enum_variant, reason = "all the trackers of a run are of one variant")]
pub(super) enum Tracker<'a> {
    Hmm(NamedFilter<'a>),
    Markov(markov::Filter<'a>),
    Kalman(state_space::Filter<'a>),
}

impl<'a> Tracker<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        match model {
            Model::Hmm(named) => Self::Hmm(named.filter()),
            Model::Markov(named) => Self::Markov(named.chain.filter()),
            Model::StateSpace(named) => Self::Kalman(named.model.filter()),
        }
    }

    /// The names of the cells that [`answer`](Self::answer) adds.
    pub(super) fn header(model: &Model) -> Vec<String> {
        let mut names: Vec<_> = match model {
            Model::Hmm(named) => numbered("p", named.hmm().states()).collect(),
            Model::Markov(named) => {
                named.symbols.iter().map(|symbol| format!("next_{symbol}")).collect()
            }
            Model::StateSpace(named) => {
                let dimensions = named.model.dimensions();
                numbered("mean", dimensions).chain(numbered("sd", dimensions)).collect()
            }
        };
        names.push("ln_predictive".to_owned());
        names
    }

    /// Takes in a row, and adds what is then known to `line`.
    pub(super) fn answer(&mut self, row: &[f64], line: &mut CsvRow) -> bda_hmm::Result<()> {
        let ln_predictive = match self {
            Self::Hmm(filter) => filter.update(row)?,
            Self::Markov(filter) => filter.update(row)?,
            Self::Kalman(filter) => filter.update(row)?,
        };
        match self {
            Self::Hmm(filter) => line.numbers(&filter.probabilities()),
            Self::Markov(filter) => line.numbers(&filter.next_probabilities()?),
            Self::Kalman(filter) => {
                let (means, covariance) = filter.state();
                let sds = covariance.map_diagonal(f64::sqrt);
                line.numbers(
                    &means.zip_map(&sds, |mean, sd| if sd.is_finite() { mean } else { f64::NAN }),
                );
                line.numbers(&sds);
            }
        }
        line.number(ln_predictive);
        Ok(())
    }
}
