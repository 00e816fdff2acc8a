//! Which named columns a hidden Markov model describes, and how.

use std::collections::HashSet;

use serde_json::Value;

use super::emission::{Emission, Input};
use super::reading::require_distinct;
use crate::emission::Product;
use crate::error::ensure;
use crate::{Error, Hold, Prior, Result};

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
            columns.extend(names.iter().map(|name| Column {
                name: name.clone(),
                symbols: symbols.clone(),
                is_response: true,
            }));
        }
        let mut seen: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
        for input in self.inputs() {
            if let Input::Column(name) = input
                && seen.insert(name.into())
            {
                columns.push(Column { name: name.into(), symbols: None, is_response: false });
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

    /// Reads `initial`, `weights`, `transitions`, `transitions.STATE`, `COLUMN.PARAMETER` or
    /// `COLUMN.PARAMETER.STATE`. Here, as for people, states count from 1.
    ///
    /// # Errors
    /// If it is none of those.
    pub fn hold(&self, what: &str) -> Result<Hold> {
        let numbered = what
            .rsplit_once('.')
            .and_then(|(rest, state)| Some((rest, state.parse::<usize>().ok()?)));
        ensure!(numbered.is_none_or(|(_, state)| state > 0), "in `{what}`, states count from 1");
        let (path, state) = numbered.map_or((what, None), |(rest, state)| (rest, Some(state - 1)));
        match (path, state) {
            ("initial" | "weights", None) => return Ok(Hold::Initial),
            ("transitions", _) => return Ok(Hold::Transitions(state)),
            _ => {}
        }
        // Both a column's name and a parameter's may have dots in them.
        let held = path.rmatch_indices('.').find_map(|(dot, _)| {
            Some(Hold::Emission {
                block: self.block_of(&path[..dot]).ok()?,
                name: path[dot + 1..].into(),
                state,
            })
        });
        held.ok_or_else(|| {
            Error::Invalid(format!(
                "`{what}` is not initial, transitions, or a parameter of one of the model's columns"
            ))
        })
    }

    /// `prior`, with the prior of a block set from its serialised form, such as
    /// `{"family": "gamma", "shape": 1, "rate": 0.05}`.
    ///
    /// # Errors
    /// Unless that is the conjugate prior of the block's family.
    pub fn with_prior(&self, mut prior: Prior, block: usize, written: Value) -> Result<Prior> {
        ensure!(block < self.emissions.len(), "the emissions have no block {block}");
        let emission = &self.emissions[block];
        let (family, column) = (&emission.family, &emission.columns[0]);
        let form = emission.entry()?.prior.as_ref().filter(|_| emission.components.is_none());
        let form = form.ok_or_else(|| {
            Error::Invalid(format!("the family {family} of `{column}` has no conjugate prior"))
        })?;
        let belief = (form.read)(Value::Array(vec![written])).map_err(|cause| {
            Error::Invalid(format!(
                "that is not a prior for the family {family} of `{column}`: {cause}"
            ))
        })?;
        prior.emissions.push((block, belief));
        Ok(prior)
    }
}
