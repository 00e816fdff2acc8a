//! The filter of any kind of model, and the results that it gives.

use bda_hmm::model::{Model, NamedFilter};
use bda_hmm::{markov, state_space};

use crate::output::numbered;
use crate::series::{estimate_names, estimates};

#[derive(Clone)]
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

    pub(super) fn restart(&mut self) {
        match self {
            Self::Hmm(filter) => filter.restart(),
            Self::Markov(filter) => filter.restart(),
            Self::Kalman(filter) => filter.restart(),
        }
    }

    /// The names of the results that [`answer`](Self::answer) adds.
    pub(super) fn header(model: &Model) -> Vec<String> {
        let mut names: Vec<_> = match model {
            Model::Hmm(named) => numbered("p", named.hmm().states()).collect(),
            Model::Markov(named) => {
                named.symbols.iter().map(|symbol| format!("next_{symbol}")).collect()
            }
            Model::StateSpace(named) => estimate_names(named.model.dimensions()),
        };
        names.push("ln_predictive".to_owned());
        names
    }

    /// Takes in a row, and adds what is then known to `results`.
    pub(super) fn answer(&mut self, row: &[f64], results: &mut Vec<f64>) -> bda_hmm::Result<()> {
        let ln_predictive = match self {
            Self::Hmm(filter) => filter.update(row)?,
            Self::Markov(filter) => filter.update(row)?,
            Self::Kalman(filter) => filter.update(row)?,
        };
        match self {
            Self::Hmm(filter) => results.extend(filter.probabilities()),
            Self::Markov(filter) => results.extend(&filter.next_probabilities()?),
            Self::Kalman(filter) => {
                let (means, covariance) = filter.state();
                let part = |each: usize| (means[each], covariance[(each, each)].sqrt());
                results.extend(estimates((0..means.len()).map(part)));
            }
        }
        results.push(ln_predictive);
        Ok(())
    }
}
