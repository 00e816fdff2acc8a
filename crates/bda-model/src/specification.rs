//! What to fit, and the named data to fit it to.

use bda_core::report::{counted, quoted};
use bda_core::{ensure, usage};
use bda_data::Term;

use serde::Deserialize;

use super::{Column, Emission, HmmOptions, IndexColumns, MarkovOptions, StateSpaceOptions};
use crate::{Result, Sequences};

/// A model to fit with [`Model::fit`](crate::Model::fit). The fields are the options of `bda fit`, by the same names.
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
    /// A hidden Markov model or, with [`Topology::Independent`](bda_hmm::Topology::Independent), a mixture.
    Hmm(HmmOptions),
    /// A Markov chain.
    Markov(MarkovOptions),
    /// A linear-Gaussian state-space model.
    StateSpace(StateSpaceOptions),
}

impl Specification {
    /// That `kind` of model for these columns, with no weights and the default seed and level.
    pub fn new(kind: Kind, emissions: Vec<Emission>) -> Self {
        Self { kind, emissions, weights: None, condition_on: None, seed: 0, level: 0.95 }
    }

    /// The columns that the options name for another use than being described.
    #[doc(hidden)]
    pub fn other_columns(&self) -> Vec<String> {
        let labels = self.options().label_column();
        Term::columns(&self.options().terms())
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
        let mut columns = self.options().columns(&self.emissions, is_text)?;
        columns.extend(self.weights.iter().map(|name| Column::given(name, None)));
        Ok(columns)
    }
}

/// The columns of a model that has only one `family`.
pub(crate) fn plain_columns(
    emissions: &[Emission],
    family: &str,
    symbols: Option<Vec<String>>,
) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for emission in emissions {
        let is_plain = |family| *emission == Emission::new(family, &emission.columns);
        usage!(
            is_plain("") || is_plain(family),
            "this model's columns are plain {family}, so it cannot take {}",
            quoted(emission.written_family())
        );
        columns.extend(emission.columns.iter().map(|name| Column::response(name, symbols.clone())));
    }
    Ok(columns)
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
