//! The data, and the model to fit to them.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use bda_hmm::Fit;
use bda_hmm::model::{IndexColumns, Model, ModelFile, NamedFit, NamedHmm, Schema};

use super::columns::{emissions, with_options};
use super::labels::Labelled;
use super::options::Options;
use crate::commands::fit::source::Source;
use crate::common::Common;
use crate::failure::{quoted, usage};
use crate::input::{Column, Kind, Reader, Table};
use crate::output::distinct_name;
use crate::series::{Series, columns_to_read, read_model, title};
use crate::syntax::ColumnSpec;

const USUAL_STATES: usize = 2;

/// What the command line asks for.
pub(super) struct Request<'a> {
    pub(super) source: &'a Source,
    pub(super) options: &'a Options,
    pub(super) states: Option<RangeInclusive<usize>>,
    pub(super) predictors: Vec<String>,
    pub(super) is_mixture: bool,
    /// Whether the states can only come in order, which labels must then follow.
    pub(super) is_ordered: bool,
}

pub(super) struct Setup {
    pub(super) schema: Schema,
    pub(super) series: Series,
    start: Option<NamedHmm>,
    states: RangeInclusive<usize>,
    /// The names that `--labels` gives to the first states.
    labels: Option<Vec<String>>,
}

impl Setup {
    pub(super) fn new(request: &Request, common: &Common) -> Result<Self> {
        let saved = request.options.init.as_deref().map(read_model).transpose()?;
        let (start, index) = match saved {
            Some(ModelFile { model, index }) => (Some(request.start(model)?), index),
            None => Default::default(),
        };
        let (reader, schema, mut columns) = match &start {
            Some(start) => request.open_for(start, &index, common)?,
            None => request.open(common)?,
        };
        columns.extend(request.options.labels.iter().map(|name| Column::new(name, Kind::Symbol)));
        let mut series =
            Series::load(reader, columns, request.source.weights.as_deref(), request.is_mixture)?;
        let labelled = request.options.labels.as_ref().map(|_| series.table.pop_column());
        let labelled =
            labelled.map(|(values, seen)| Labelled { values, seen: seen.unwrap_or_default() });
        let schema =
            if start.is_some() { schema } else { request.with_symbols(&schema, &series.table)? };

        let usual = match (&start, &labelled) {
            (Some(start), _) => start.hmm().states(),
            (None, Some(labelled)) => labelled.states(USUAL_STATES),
            (None, None) => USUAL_STATES,
        };
        let states = request.states.clone().unwrap_or(usual..=usual);
        let mut labels = None;
        if let Some(labelled) = labelled {
            let given = start.as_ref().and_then(NamedHmm::state_names);
            let names = labelled.names(*states.start(), given, request.is_ordered)?;
            series.labels = Some(labelled.into_states(&names));
            labels = Some(names);
        }
        Ok(Self { schema, series, start, states, labels })
    }

    pub(super) fn fit(&self, options: Fit) -> Result<NamedFit> {
        let mut fit = self.series.run(|data| match &self.start {
            Some(start) => start.refine(options, data),
            None => self.schema.fit(options, self.states.clone(), data),
        })?;
        if let Some(mut names) = self.labels.clone() {
            for number in names.len() + 1..=fit.model.hmm().states() {
                names.push(distinct_name(&number.to_string(), &names));
            }
            fit.model = fit.model.with_state_names(names)?;
        }
        Ok(fit)
    }
}

impl Request<'_> {
    /// Opens the data for the emissions of `--column`.
    fn open(&self, common: &Common) -> Result<(Reader, Schema, Vec<Column>)> {
        let taken: Vec<_> =
            self.predictors.iter().chain(&self.options.labels).map(String::as_str).collect();
        let (reader, specs) = self.source.open(common, &taken)?;
        let schema =
            Schema::new(emissions(&specs, &reader)?, self.predictors.clone()).map_err(usage)?;
        let kind = |symbols: Option<_>| symbols.map_or(Kind::Number, |_| Kind::Symbol);
        let columns = schema
            .columns()
            .into_iter()
            .map(|column| Column::new(column.name, kind(column.symbols)));
        let columns = columns.collect();
        Ok((reader, schema, columns))
    }

    /// Opens the data for the emissions of `--init`.
    fn open_for(
        &self,
        start: &NamedHmm,
        index: &IndexColumns,
        common: &Common,
    ) -> Result<(Reader, Schema, Vec<Column>)> {
        let columns = columns_to_read(start.schema().columns());
        Ok((
            Reader::open_for(&self.source.data, &common.read.remembering(index), &columns)?,
            start.schema().clone(),
            columns,
        ))
    }

    /// `schema`, with the symbols that the data turned out to have.
    fn with_symbols(&self, schema: &Schema, table: &Table) -> Result<Schema> {
        const FEW_SYMBOLS: usize = 20;
        let (mut emissions, mut column) = (schema.emissions().to_vec(), 0);
        for emission in &mut emissions {
            if let Some(symbols) = table.symbols(column) {
                let name = &emission.columns[0];
                ensure!(
                    !symbols.is_empty(),
                    "{}: column {} has no values",
                    table.file(),
                    quoted(name)
                );
                // Dates, and numbers with units, would otherwise pass for categories.
                let is_chosen =
                    |spec: &ColumnSpec| spec.family.is_some() && spec.names.contains(name);
                ensure!(
                    symbols.len() <= FEW_SYMBOLS.max(table.len() / 2)
                        || self.source.columns.iter().any(is_chosen),
                    "{}: column {} holds text that hardly repeats, such as {}; if it is categories, say so with --column '{name}:categorical'",
                    table.file(),
                    quoted(name),
                    quoted(&symbols[0])
                );
                emission.symbols = Some(symbols.to_vec());
            }
            column += emission.columns.len();
        }
        Ok(Schema::new(emissions, self.predictors.clone())?)
    }

    /// The model of `--init`, which the other arguments may repeat but not contradict.
    fn start(&self, model: Model) -> Result<NamedHmm> {
        let start = match model {
            Model::Hmm(start) if start.hmm().chain().is_independent() == self.is_mixture => start,
            other => bail!("--init holds a {}, which this fit cannot start from", title(&other)),
        };
        let (schema, states) = (start.schema(), start.hmm().states());
        if self.states.as_ref().is_some_and(|asked| *asked != (states..=states)) {
            return Err(usage(format!(
                "--init has {states} states, so the fit can have no other number"
            )));
        }
        if !self.predictors.is_empty() && self.predictors != schema.transition_predictors() {
            return Err(usage("--init has other --transition-predictors"));
        }
        let mut emissions = schema.emissions().to_vec();
        for ColumnSpec { names, family } in &self.source.columns {
            for name in names {
                let emission = &mut emissions[schema.block_of(name).map_err(usage)?];
                let Some(call) = family else { continue };
                if call.name != emission.family {
                    return Err(usage(format!(
                        "--init makes {} {}, not {}",
                        quoted(name),
                        emission.family,
                        call.name
                    )));
                }
                *emission = with_options(emission.clone(), call)?;
            }
        }
        if emissions == schema.emissions() {
            return Ok(start);
        }
        let changed = NamedHmm::new(
            Schema::new(emissions, schema.transition_predictors().to_vec())?,
            start.hmm(),
        )?;
        Ok(start
            .state_names()
            .map(<[_]>::to_vec)
            .into_iter()
            .try_fold(changed, NamedHmm::with_state_names)?)
    }
}
