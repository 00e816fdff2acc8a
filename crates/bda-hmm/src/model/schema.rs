//! Which named columns a hidden Markov model describes, and how.

use std::collections::HashSet;

use bda_conjugate::syntax::DistributionSpec;

use super::emission::{Emission, Input};
use super::reading::require_distinct;
use crate::emission::Product;
use crate::error::ensure;
use crate::{Error, Prior, Result};

/// A column that a model needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// If it is categorical, its symbols. The data hold their indices.
    pub symbols: Option<Vec<String>>,
    /// Whether the model describes it, as against being conditional on it.
    pub is_response: bool,
}

impl Column {
    /// A column that a model describes.
    pub fn response(name: &str, symbols: Option<Vec<String>>) -> Self {
        Self { name: name.into(), symbols, is_response: true }
    }

    /// Any other column.
    pub fn given(name: &str, symbols: Option<Vec<String>>) -> Self {
        Self { name: name.into(), symbols, is_response: false }
    }
}

/// The emissions of a hidden Markov model or a mixture, and the predictors of its transitions.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    emissions: Vec<Emission>,
    transition_predictors: Vec<String>,
}

impl Schema {
    /// The product of `emissions`, with transitions that depend on `transition_predictors`, if any.
    ///
    /// # Errors
    /// For an unknown family, an option that a family lacks, or a column described twice.
    pub fn new(emissions: Vec<Emission>, transition_predictors: Vec<String>) -> Result<Self> {
        ensure!(!emissions.is_empty(), "a model needs at least one block of emissions");
        emissions.iter().try_for_each(Emission::validate)?;
        let responses = emissions.iter().flat_map(|emission| &emission.columns);
        require_distinct("column", responses.chain(&transition_predictors))?;
        let schema = Self { emissions, transition_predictors };
        for (index, emission) in schema.emissions.iter().enumerate() {
            // In this order the blocks are a chain of conditionals, and so a true joint density.
            let is_unusable = |name: &str| {
                let mut others = schema.emissions.iter().enumerate();
                others.any(|(other, block)| {
                    (other > index || block.symbols.is_some())
                        && block.columns.iter().any(|own| own == name)
                })
            };
            for input in emission.inputs().into_iter().skip(emission.columns.len()) {
                if let Input::Column(name) = input {
                    ensure!(
                        !is_unusable(name),
                        "`{}` depends on `{name}`, which must then be numeric and be described before it",
                        emission.columns[0]
                    );
                }
            }
        }
        Ok(schema)
    }

    /// The blocks of the emissions.
    pub fn emissions(&self) -> &[Emission] {
        &self.emissions
    }

    /// The columns that the transitions depend on.
    pub fn transition_predictors(&self) -> &[String] {
        &self.transition_predictors
    }

    /// The columns that the data must have: the responses, and then those they are conditional on.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for Emission { columns: names, symbols, .. } in &self.emissions {
            columns.extend(names.iter().map(|name| Column::response(name, symbols.clone())));
        }
        let mut seen: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
        for input in self.inputs() {
            if let Input::Column(name) = input
                && seen.insert(name.into())
            {
                columns.push(Column::given(name, None));
            }
        }
        columns
    }

    /// The number of rows at the start of each sequence that serve only as lags.
    pub fn lags(&self) -> usize {
        self.emissions.iter().map(|emission| emission.lags).max().unwrap_or(0)
    }

    /// Each column that the model itself takes.
    pub(super) fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        let predictors = self.transition_predictors.iter().map(|name| Input::Column(name));
        self.emissions.iter().flat_map(Emission::inputs).chain(predictors)
    }

    /// Emissions of the right shape, with one state.
    pub(super) fn blank(&self) -> Result<Product> {
        Ok(Product { blocks: self.emissions.iter().map(Emission::blank).collect::<Result<_>>()? })
    }

    /// The response and the figure that `COLUMN.FIGURE` names: `mean`, `sd` or a parameter.
    pub(super) fn figure<'a>(&self, written: &'a str) -> Result<(usize, &'a str)> {
        let (column, figure) = written.rsplit_once('.').unwrap_or((written, ""));
        let parameters = self.emissions[self.block_of(column)?].blank()?.parameters(0);
        let mut figures = vec!["mean", "sd"];
        figures.extend(
            parameters
                .iter()
                .map(|each| each.name.as_str())
                .filter(|name| !["mean", "sd"].contains(name)),
        );
        ensure!(
            figures.contains(&figure),
            "`{written}` must end in one of .{}",
            figures.join(", .")
        );
        Ok((self.columns().iter().position(|own| own.name == column).unwrap_or(0), figure))
    }

    /// The block that describes the column `name`.
    ///
    /// # Errors
    /// If there is none.
    pub fn block_of(&self, name: &str) -> Result<usize> {
        let block = self
            .emissions
            .iter()
            .position(|emission| emission.columns.iter().any(|own| own == name));
        block.ok_or_else(|| {
            let names: Vec<_> =
                self.emissions.iter().flat_map(|emission| emission.columns.clone()).collect();
            Error::Invalid(format!(
                "the model describes no column `{name}`, only {}",
                names.join(", ")
            ))
        })
    }

    /// `prior`, with that of a block set to a `written` one, such as `gamma(1,0.05)`.
    ///
    /// # Errors
    /// Unless that is the conjugate prior of the block's family.
    pub fn with_prior(
        &self,
        mut prior: Prior,
        block: usize,
        written: &DistributionSpec,
    ) -> Result<Prior> {
        ensure!(block < self.emissions.len(), "the emissions have no block {block}");
        let emission = &self.emissions[block];
        let form = emission.entry()?.prior.as_ref().filter(|_| emission.components.is_none());
        let form = form.ok_or_else(|| {
            Error::Invalid(format!(
                "the family {} has no conjugate prior; --method ml and map work without one",
                emission.written_family()
            ))
        })?;
        prior.emissions.push((block, (form.parse)(written, &*emission.blank()?)?));
        Ok(prior)
    }
}
