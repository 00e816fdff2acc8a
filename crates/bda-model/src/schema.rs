//! Which named columns a hidden Markov model describes, and how.

use std::collections::HashSet;

use bda_conjugate::syntax::DistributionSpec;
use bda_core::ensure;
use bda_data::{Regressor, Term, Transform};
use bda_hmm::Prior;
use bda_hmm::Product;

use super::emission::{Emission, Input, Levels, regressors};
use super::reading::require_distinct;
use crate::{Error, Result};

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

    /// The `columns`, as a [`Reader`](bda_data::Reader) should read them.
    #[doc(hidden)]
    pub fn to_read(columns: &[Self]) -> Vec<bda_data::Column> {
        let kind = |symbols: &Option<Vec<_>>| match symbols {
            None => bda_data::Kind::Number,
            Some(symbols) if symbols.is_empty() => bda_data::Kind::Symbol,
            Some(symbols) => bda_data::Kind::Known(symbols.clone()),
        };
        columns
            .iter()
            .map(|column| bda_data::Column::new(&column.name, kind(&column.symbols)))
            .collect()
    }
}

/// The emissions of a hidden Markov model or a mixture, and the predictors of its chain.
#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    emissions: Vec<Emission>,
    transition_predictors: Vec<String>,
    stay_predictors: Vec<String>,
    levels: Levels,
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
        regressors(&transition_predictors, &Levels::new())?;
        let schema = Self {
            emissions,
            transition_predictors,
            stay_predictors: Vec::new(),
            levels: Levels::new(),
        };
        for name in &Term::columns(&schema.transition_predictors) {
            ensure!(
                schema.block_of(name).is_err(),
                "`{name}` cannot govern the move into its own row"
            );
        }
        for (index, emission) in schema.emissions.iter().enumerate() {
            // In this order the blocks are a chain of conditionals, and so a true joint density.
            let is_unusable = |name: &str| {
                let mut others = schema.emissions.iter().enumerate();
                others.any(|(other, block)| {
                    (other > index || block.symbols.is_some())
                        && block.columns.iter().any(|own| own == name)
                })
            };
            for name in &emission.given_columns() {
                ensure!(
                    !is_unusable(name),
                    "`{}` depends on `{name}`, which must then be numeric and be described before it",
                    emission.columns[0]
                );
            }
        }
        Ok(schema)
    }

    /// The same, in which the length of a stay depends on these [`Term`]s at its first row. Give any levels afterwards.
    ///
    /// # Errors
    /// If a term is invalid or repeated, or reads a column that the model describes.
    pub(crate) fn with_stay_predictors(self, stay_predictors: Vec<String>) -> Result<Self> {
        require_distinct("predictor of the stays", &stay_predictors)?;
        regressors(&stay_predictors, &self.levels)?;
        for name in &Term::columns(&stay_predictors) {
            ensure!(
                self.block_of(name).is_err(),
                "`{name}` cannot govern the stay that it is drawn from"
            );
        }
        Ok(Self { stay_predictors, ..self })
    }

    /// The same, in which each predictor that `levels` gives levels for is a factor.
    ///
    /// # Errors
    /// If they cannot make a factor.
    pub fn with_levels(mut self, levels: impl Fn(&str) -> Option<Vec<String>>) -> Result<Self> {
        let lists = || {
            self.emissions
                .iter()
                .map(|emission| &emission.predictors)
                .chain([&self.transition_predictors, &self.stay_predictors])
        };
        let is_size = |name: &String| {
            self.emissions.iter().any(|emission| emission.size_column() == Some(name))
        };
        let free = Term::columns(lists().flatten())
            .into_iter()
            .filter(|name| !is_size(name) && self.block_of(name).is_err());
        let levels: Levels =
            free.filter_map(|name| levels(&name).map(|levels| (name, levels))).collect();
        levels.values().try_for_each(|levels| require_distinct("level", levels))?;
        lists().try_for_each(|terms| regressors(terms, &levels).map(drop))?;
        self.levels = levels;
        Ok(self)
    }

    /// The levels of each predictor that is a factor.
    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    /// The columns of the transitions' design matrix: one for each matrix of slopes.
    #[doc(hidden)]
    pub fn transition_regressors(&self) -> Vec<Regressor> {
        regressors(&self.transition_predictors, &self.levels).unwrap_or_default()
    }

    /// The same for the stays: one for each coefficient.
    pub(crate) fn stay_regressors(&self) -> Vec<Regressor> {
        regressors(&self.stay_predictors, &self.levels).unwrap_or_default()
    }

    /// The [`Term`]s that the length of a stay depends on.
    pub fn stay_predictors(&self) -> &[String] {
        &self.stay_predictors
    }

    /// The blocks of the emissions.
    pub fn emissions(&self) -> &[Emission] {
        &self.emissions
    }

    /// The [`Term`]s that the transitions depend on.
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
        for name in
            self.emissions.iter().flat_map(Emission::given_columns).chain(Term::columns(
                self.transition_predictors.iter().chain(&self.stay_predictors),
            ))
        {
            if seen.insert(name.clone()) {
                columns.push(Column::given(&name, self.levels.get(&name).cloned()));
            }
        }
        columns
    }

    /// The number of rows at the start of each sequence that serve only as lags.
    pub fn lags(&self) -> usize {
        // A first row needs no predictors of the transitions, since no move leads into it.
        let terms = Term::columns(&self.transition_predictors);
        let of_moves =
            terms.iter().filter_map(|name| Transform::parse(name)?.memory().checked_sub(1));
        let terms = Term::columns(&self.stay_predictors);
        let of_stays = terms.iter().filter_map(|name| Some(Transform::parse(name)?.memory()));
        self.emissions
            .iter()
            .map(|emission| emission.lags)
            .chain(of_moves)
            .chain(of_stays)
            .max()
            .unwrap_or(0)
    }

    /// Each column that the model itself takes.
    pub(super) fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        let predictors = self
            .transition_regressors()
            .into_iter()
            .chain(self.stay_regressors())
            .map(|each| Input::Regressor(each, 0));
        self.emissions.iter().flat_map(|emission| emission.inputs(&self.levels)).chain(predictors)
    }

    /// Emissions of the right shape, with one state.
    pub(super) fn blank(&self) -> Result<Product> {
        let blocks = self.emissions.iter().map(|emission| emission.blank(&self.levels));
        Ok(Product::new().with_blocks(blocks.collect::<Result<_>>()?))
    }

    /// The response and the figure that `COLUMN.FIGURE` names: `mean`, `sd` or a parameter.
    pub(super) fn figure<'a>(&self, written: &'a str) -> Result<(usize, &'a str)> {
        let (column, figure) = written.rsplit_once('.').unwrap_or((written, ""));
        let parameters = self.emissions[self.block_of(column)?].blank(&self.levels)?.parameters(0);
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
    #[doc(hidden)]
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
        let form = emission
            .entry()?
            .prior
            .as_ref()
            .filter(|_| emission.components.is_none() && !emission.zeros);
        let form = form.ok_or_else(|| {
            Error::Invalid(format!(
                "the family {} has no conjugate prior; --method ml and map work without one",
                emission.written_family()
            ))
        })?;
        prior.emissions.push((block, (form.parse)(written, &*emission.blank(&self.levels)?)?));
        Ok(prior)
    }
}
