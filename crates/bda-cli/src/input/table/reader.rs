//! A file whose columns can be looked at, and then loaded.

use std::path::Path;

use anyhow::{Result, ensure};
use bda_model::IndexColumns;
use foldhash::HashSet;

use super::Table;
use super::batch::{Batch, Joiner};
use super::index::Index;
use super::store::Store;
use crate::failure::{listed, quoted, usage};
use crate::input::layout::{Column, Head, Kind, Plan, Symbols, Until, Wanted, require_few_columns};
use crate::input::options::ReadOptions;
use crate::input::source::{BLOCK_BYTES, Block, Format, Source};
use crate::{limits, pipeline};

/// A file whose header has been read.
pub(crate) struct Reader(Head);

impl Reader {
    /// Opens `path`, or standard input for `-`. Any `wanted` columns that are known already help
    /// to tell the header from titles above it.
    pub(crate) fn open(path: &Path, options: &ReadOptions, wanted: &[&str]) -> Result<Self> {
        let columns: Vec<_> = wanted.iter().copied().map(Column::number).collect();
        Self::open_for(path, options, &columns)
    }

    /// Opens a file that should have `columns`.
    pub(crate) fn open_for(path: &Path, options: &ReadOptions, columns: &[Column]) -> Result<Self> {
        Self::new(Source::open(path, options)?, options, columns)
    }

    pub(in crate::input) fn new(
        source: Source,
        options: &ReadOptions,
        columns: &[Column],
    ) -> Result<Self> {
        Head::read(source, options, Wanted::of(columns), Until::Sample).map(Self)
    }

    /// The file's own spelling of the column `name`.
    fn resolve(&self, name: &str) -> Result<String> {
        let (place, transform) = self.0.source_of(name)?;
        Ok(transform.map_or_else(|| self.0.layout.names[place].clone(), |made| made.to_string()))
    }

    /// Refuses two of `names` that mean one column.
    pub(crate) fn require_distinct(&self, names: Vec<&str>) -> Result<()> {
        require_few_columns(names.len())?;
        let mut seen = HashSet::default();
        for name in names {
            let own = self.resolve(name)?;
            ensure!(
                seen.insert(own.clone()),
                usage(format!("column {} is used twice", quoted(own)))
            );
        }
        Ok(())
    }

    /// The columns other than `taken`, `--time` and `--sequence`.
    pub(crate) fn other_columns(&self, taken: &[&str]) -> Result<Vec<String>> {
        let IndexColumns { sequence, time, .. } = self.0.index_columns();
        let labels = [time.as_deref(), sequence.as_deref()];
        let taken = taken.iter().copied().chain(labels.into_iter().flatten());
        let taken: Vec<_> = taken
            .map(|name| Ok(&*self.0.layout.names[self.0.source_of(name)?.0]))
            .collect::<Result<_>>()?;
        Ok(self
            .0
            .layout
            .columns()
            .into_iter()
            .filter(|name| !taken.contains(name))
            .map(String::from)
            .collect())
    }

    /// The `chosen` column or, with no `--column`, the only one that is not `taken` for another use.
    pub(crate) fn column_or_only(&self, chosen: Option<&str>, taken: &[&str]) -> Result<String> {
        if let Some(name) = chosen {
            return self.resolve(name);
        }
        match &self.other_columns(taken)?[..] {
            [only] => Ok(only.clone()),
            _ => Err(usage(format!(
                "{} has the columns {}: choose with --column",
                self.0.source.name,
                listed(&self.0.layout.columns())
            ))),
        }
    }

    /// Whether the file has the column `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.source_of(name).is_ok()
    }

    /// Whether the column holds numbers or symbols.
    pub(crate) fn kind_of(&self, name: &str) -> Result<Kind> {
        self.0.kind_of(name)
    }

    /// Reads `columns` as rows whose order does not matter, so that a blank row is nothing.
    pub(crate) fn load(self, columns: &[Column]) -> Result<Table> {
        self.read(columns, false)
    }

    /// Reads `columns` as steps in time.
    pub(crate) fn load_series(mut self, columns: &[Column]) -> Result<Table> {
        self.0.follow_falling_dates();
        self.read(columns, true)
    }

    fn read(self, columns: &[Column], is_series: bool) -> Result<Table> {
        let plan = Plan::new(&self.0, columns, is_series)?;
        let (width, Head { mut source, block, more, .. }) = (columns.len(), self.0);
        let require_room = |rows: usize| {
            let (file, limit) = (&plan.file, limits::VALUES);
            ensure!(rows <= limit / width, "{file} has more values than the limit of {limit}");
            Ok(rows)
        };
        let expected = match (&source.format, &block) {
            (Format::Parquet(file, _), _) => require_room(file.rows_in(file.groups()))?,
            (Format::Text(text), Block::Lines(head)) => {
                let lines = memchr::memchr_iter(b'\n', &head.bytes).count();
                (text.size.saturating_mul(lines + lines / 8) / head.bytes.len())
                    .min(limits::VALUES / width)
            }
            _ => 0,
        };
        let mut values = Store::new(width, expected).or_else(|_| Store::new(width, 0))?;
        let mut symbols = vec![Symbols::default(); width];
        let (mut index, mut joiner, mut first) = (Index::default(), Joiner::default(), Some(block));
        let take = |batch: &mut Batch| match first.take() {
            Some(block) => {
                batch.block = block;
                Ok(more)
            }
            None => source.next(&mut batch.block, BLOCK_BYTES),
        };
        let give = |batch: &mut Batch| {
            joiner.join(&plan, batch)?;
            batch.fault.take().map_or(Ok(()), Err)?;
            let start = index.len;
            index.append(&batch.index);
            values.resize(require_room(index.len)?)?;
            for (column, (own, symbols)) in batch.columns.iter_mut().zip(&mut symbols).enumerate() {
                own.copy_to(&mut values.column_mut(column)[start..], symbols);
                ensure!(
                    symbols.names().len() <= limits::SYMBOLS,
                    "{}: there are more symbols than the limit of {}",
                    plan.at_cell(index.line(index.len - 1), plan.columns[column].0),
                    limits::SYMBOLS
                );
            }
            Ok(())
        };
        pipeline::run(take, |batch| batch.read(&plan), give)?;
        joiner.finish(&plan)?;
        joiner.require_no_sentinel(&plan)?;
        index.trim();
        values.resize(index.len)?;
        Table::new(plan, values, &symbols, index)
    }
}
