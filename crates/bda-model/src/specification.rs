//! What to fit, and the named data to fit it to.

use std::ops::RangeInclusive;

use bda_conjugate::syntax::DistributionSpec;
use bda_core::report::{counted, quoted};
use bda_core::{ensure, usage};
use bda_data::Term;
use bda_hmm::{Method, Topology};
use serde::Deserialize;

use super::{Column, Emission, IndexColumns, Model, StayFamily};
use crate::{Result, Sequences};

/// A model to fit with [`Model::fit`]. The fields are the options of `bda fit`, by the same names.
///
/// ```
/// use bda_model::Sequences;
/// use bda_model::{Dataset, Emission, HmmOptions, Kind, Model, Specification};
///
/// let options = HmmOptions { states: Some(1..=3), ..HmmOptions::default() };
/// let specification = Specification::new(Kind::Hmm(options), Emission::parse("count:poisson")?);
/// let counts = [2.0, 1.0, 3.0, 2.0, 21.0, 19.0, 20.0, 2.0, 1.0, 3.0];
/// let data = Dataset::new(specification.columns(&|_| false)?, Sequences::new(&counts));
///
/// let fitted = Model::fit(&specification, &data)?;
/// assert_eq!(fitted.model.title(), "hidden Markov model with 2 states");
/// println!("{fitted}");
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Specification {
    /// The kind of model, with its own options.
    pub kind: Kind,
    /// The columns to describe. One with no family gets the usual one for its values.
    pub emissions: Vec<Emission>,
    /// The column that gives each sequence's weight.
    pub weights: Option<String>,
    /// The rows at the start of each sequence that are not counted, so that models compare.
    pub condition_on: Option<usize>,
    /// The seed of the random starts and draws.
    pub seed: u64,
    /// The probability that intervals hold.
    pub level: f64,
}

/// A kind of model, with its options.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "a program holds one or two")]
pub enum Kind {
    /// A hidden Markov model or, with [`Topology::Independent`], a mixture.
    Hmm(HmmOptions),
    /// A Markov chain.
    Markov(MarkovOptions),
    /// A linear-Gaussian state-space model.
    StateSpace(StateSpaceOptions),
}

/// The options of a hidden Markov model or a mixture. Those that [`Fit`](bda_hmm::Fit) has mean the same.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HmmOptions {
    /// The numbers of states to choose among. The default is 2, or what `init` or `labels` call for.
    pub states: Option<RangeInclusive<usize>>,
    /// The distribution of the first state.
    pub initial: Initial,
    /// The moves that the chain may make.
    pub topology: Topology,
    /// How the chain moves in time.
    #[serde(flatten)]
    pub timing: Timing,
    /// The [`Term`]s whose values govern the move into their row.
    pub transition_predictors: Vec<String>,
    /// The states that are never left, by label or by number from 1.
    pub absorbing: Vec<String>,
    /// Whether no other state is taken for absorbing, whatever the labels show.
    pub only_declared_absorbing: bool,
    /// The column of known states, in some rows or all. The labels name the states.
    pub labels: Option<String>,
    /// The model to start from, once. It gives the columns and the states.
    pub init: Option<Model>,
    /// Lists of [parameters](super::ParameterId): `NAME` keeps its value in `init`, `NAME=VALUE` is held there,
    /// and `NAME=NAME` is tied.
    pub fix: Vec<String>,
    /// What numbers the states: `COLUMN.mean`, `COLUMN.sd` or `COLUMN.PARAMETER`.
    pub order_by: Option<String>,
    /// What is maximised or sampled.
    pub method: Method,
    /// Each prior, after what it is on: a column, for its conjugate prior, or a parameter.
    pub prior: Vec<(String, DistributionSpec)>,
    /// The imagined stays in each state that are added to the prior.
    pub sticky: Option<f64>,
    /// The number of random starts.
    pub starts: Option<usize>,
    /// An exact number of plain EM steps.
    pub em_steps: Option<usize>,
    /// The most passes over the data of the final run.
    pub max_steps: Option<usize>,
    /// The Gibbs draws to keep.
    pub draws: Option<usize>,
    /// Whether to find standard errors even where that is slow.
    pub standard_errors: bool,
}

/// The options on how a chain moves in time. States go by their labels, or by their numbers from 1.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// Whether to fit rates in continuous time, to data that have times.
    pub continuous: bool,
    /// The only moves between different states, each as `FROM-TO`. None allows all.
    pub allow: Vec<String>,
    /// The absorbing states whose time of entry is known. `all` says that every move has a row at its
    /// moment, and `none` that the rows are visits even though nearly each is a move.
    pub exact: Vec<String>,
    /// The family of the lengths of stays, less 1, if they are not geometric.
    pub stays: Option<StayFamily>,
    /// Whether each state has a probability of ending the sequence.
    pub ends: bool,
}

/// The distribution of a chain's first state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Initial {
    /// Fitted.
    #[default]
    Free,
    /// The stationary distribution of the transitions.
    Stationary,
}

/// The options of a Markov chain.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarkovOptions {
    /// The orders to choose among. The default is 1.
    pub order: Option<RangeInclusive<usize>>,
    /// The Dirichlet prior in every context. The default is `dirichlet(1)`.
    pub prior: Option<DistributionSpec>,
    /// What is held or tied, as for a hidden Markov model. The chain is then fitted by its likelihood.
    pub fix: Vec<String>,
    /// Maximum likelihood, or the posterior mode.
    pub method: Method,
    /// Each prior on a single parameter, after its name.
    pub priors: Vec<(String, DistributionSpec)>,
    /// Whether time is continuous, and which moves are allowed. With either, or with ends or
    /// predictors, the chain is fitted by its likelihood.
    #[serde(flatten)]
    pub timing: Timing,
    /// The columns whose values govern the moves.
    pub transition_predictors: Vec<String>,
    /// Whether to find standard errors even where that is slow.
    pub standard_errors: bool,
    /// The symbols that are never left.
    pub absorbing: Vec<String>,
    /// Whether no other symbol is taken for absorbing, whatever the data show.
    pub only_declared_absorbing: bool,
}

/// The options of a state-space model.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StateSpaceOptions {
    /// The model to start from, once. It gives the columns and the structure.
    pub init: Option<Model>,
    /// What is held or tied, as for a hidden Markov model.
    pub fix: Vec<String>,
    /// Maximum likelihood, or the posterior mode.
    pub method: Method,
    /// Each prior, after the parameter that it is on.
    pub prior: Vec<(String, DistributionSpec)>,
    /// A sum of components, such as `trend+seasonal(12)`. The default is `level`.
    pub structure: Option<String>,
    /// The dimensions of a state whose every matrix is fitted, in place of a `structure`.
    pub dimensions: Option<usize>,
    /// The number of random starts.
    pub starts: Option<usize>,
    /// The most steps of one run.
    pub max_steps: Option<usize>,
}

impl Specification {
    /// That `kind` of model for these columns, with no weights and the default seed and level.
    pub fn new(kind: Kind, emissions: Vec<Emission>) -> Self {
        Self { kind, emissions, weights: None, condition_on: None, seed: 0, level: 0.95 }
    }

    /// The columns that the options name for another use than being described.
    pub fn other_columns(&self) -> Vec<String> {
        let (terms, labels) = match &self.kind {
            Kind::Hmm(options) => (
                [&options.transition_predictors, options.timing.stay_predictors()].concat(),
                options.label_column(),
            ),
            Kind::Markov(options) => (options.transition_predictors.clone(), None),
            Kind::StateSpace(_) => (Vec::new(), None),
        };
        Term::columns(&terms)
            .into_iter()
            .chain(labels.map(String::from))
            .chain(self.weights.clone())
            .collect()
    }

    /// The columns that the [`Dataset`] must have: the model's, then any labels, then any weights.
    /// `is_text` says whether a column holds text. An empty list of symbols is for the data to fill.
    ///
    /// # Errors
    /// If the options clash, or name a family or an option that there is not.
    pub fn columns(&self, is_text: &dyn Fn(&str) -> bool) -> Result<Vec<Column>> {
        let mut columns = match &self.kind {
            Kind::Hmm(options) => options.columns(&self.emissions, is_text)?,
            Kind::Markov(options) => {
                usage!(self.emissions.len() == 1, "a Markov chain describes one --column");
                let symbols = |name: &str| is_text(name).then(Vec::new);
                let columns = self.plain_columns("categorical", Some(Vec::new()))?;
                usage!(columns.len() == 1, "a Markov chain describes one --column");
                options.schema(&columns[0], &symbols)?.columns()
            }
            Kind::StateSpace(options) => options.columns(&self.emissions, is_text)?,
        };
        columns.extend(self.weights.iter().map(|name| Column::given(name, None)));
        Ok(columns)
    }

    /// The columns of a model that has only one `family`.
    fn plain_columns(&self, family: &str, symbols: Option<Vec<String>>) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for emission in &self.emissions {
            let is_plain = |family| *emission == Emission::new(family, &emission.columns);
            usage!(
                is_plain("") || is_plain(family),
                "this model's columns are plain {family}, so it cannot take {}",
                quoted(emission.written_family())
            );
            columns.extend(
                emission.columns.iter().map(|name| Column::response(name, symbols.clone())),
            );
        }
        Ok(columns)
    }
}

/// Sequences of rows, with the names of their columns and symbols.
#[derive(Debug, Clone)]
pub struct Dataset<'a> {
    /// Those that the [`Specification`] asks for, with the symbols that their values index.
    pub columns: Vec<Column>,
    /// The values.
    pub sequences: Sequences<'a>,
    /// The columns that arranged the rows, which the model file remembers.
    pub index: IndexColumns,
}

impl<'a> Dataset<'a> {
    /// The data, with no index columns.
    pub fn new(columns: Vec<Column>, sequences: Sequences<'a>) -> Self {
        Self { columns, sequences, index: IndexColumns::default() }
    }

    pub(super) fn symbols(&self, name: &str) -> Option<&[String]> {
        self.columns.iter().find(|column| column.name == name)?.symbols.as_deref()
    }

    /// Requires the columns of `specification`, and a value in each column of symbols.
    pub(super) fn check(&self, specification: &Specification) -> Result<()> {
        let wanted = specification.columns(&|name| self.symbols(name).is_some())?;
        let form = |column: &Column| (column.name.clone(), column.symbols.is_some());
        ensure!(
            self.columns.iter().map(form).eq(wanted.iter().map(form))
                && self.sequences.rows().width() == wanted.len(),
            "the data must have the {} that the specification lists",
            counted(wanted.len(), "column")
        );
        let empty = self.columns.iter().position(|column| column.symbols == Some(Vec::new()));
        empty.map_or(Ok(()), |column| {
            Err(crate::Error::Column { column, cause: "has no values".into() })
        })
    }
}
