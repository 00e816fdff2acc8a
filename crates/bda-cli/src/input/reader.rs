//! A file whose columns can be looked at, and then loaded.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::cell;
use super::column::{Column, Kind};
use super::layout::Layout;
use super::load::Loaded;
use super::options::{BlankRows, ReadOptions};
use super::plan::{Plan, require_few_columns};
use super::sample::{self, Row};
use super::table::Table;
use super::text::{BLOCK_BYTES, Text};
use super::time::TimeFormat;
use crate::failure::{listed, quoted, usage, warn};
use crate::limits;

/// A file whose header has been read.
pub(crate) struct Reader {
    text: Text,
    options: ReadOptions,
    layout: Layout,
    first_block: Vec<u8>,
    first_rows: Vec<Row>,
}

impl Reader {
    /// Opens `path`, or standard input for `-`. Any `wanted` columns that are known already help
    /// to tell the header from titles above it.
    pub(crate) fn open(path: &Path, options: &ReadOptions, wanted: &[&str]) -> Result<Self> {
        Self::new(Text::open(path, options)?, options, wanted)
    }

    pub(super) fn new(mut text: Text, options: &ReadOptions, wanted: &[&str]) -> Result<Self> {
        const LEAST_LINES: usize = 20;
        let mut first_block = Vec::new();
        while memchr::memchr2_iter(b'\n', b'\r', &first_block).nth(LEAST_LINES).is_none()
            && first_block.len() < limits::LINE_BYTES
            && !text.has_ended()
        {
            text.append_block(&mut first_block, BLOCK_BYTES)?;
        }
        let (layout, first_rows) =
            Layout::detect(&first_block, options, wanted).with_context(|| text.name.clone())?;
        let options = options.resolved(|name| layout.position(name).is_ok());
        Ok(Self { text, options, layout, first_block, first_rows })
    }

    /// Reads the file as one sequence, by `--time` only if it has that column. It is for a second
    /// file, when the options were meant for the first.
    pub(crate) fn beside_data(mut self) -> Self {
        self.options.sequence = None;
        self.options.time.take_if(|name| self.layout.position(name).is_err());
        self
    }

    /// The names of the columns, without an unnamed index.
    fn names(&self) -> Vec<&str> {
        self.layout.columns()
    }

    /// The file's own spelling of the column `name`.
    fn resolve(&self, name: &str) -> Result<&str> {
        Ok(&self.layout.names[self.position(name)?])
    }

    /// Refuses two of `names` that mean one column.
    pub(crate) fn require_distinct(&self, names: Vec<&str>) -> Result<()> {
        require_few_columns(names.len())?;
        let mut seen = HashSet::default();
        for name in names {
            let own = self.resolve(name)?;
            ensure!(seen.insert(own), usage(format!("column {} is used twice", quoted(own))));
        }
        Ok(())
    }

    /// The columns other than `taken`, `--time` and `--sequence`.
    pub(crate) fn other_columns(&self, taken: &[&str]) -> Result<Vec<String>> {
        let labels = [&self.options.time, &self.options.sequence].map(Option::as_deref);
        let taken = taken.iter().copied().chain(labels.into_iter().flatten());
        let taken: Vec<_> = taken.map(|name| self.resolve(name)).collect::<Result<_>>()?;
        Ok(self
            .names()
            .into_iter()
            .filter(|name| !taken.contains(name))
            .map(String::from)
            .collect())
    }

    /// The `chosen` column or, with no `--column`, the only one that is not `taken` for another use.
    pub(crate) fn column_or_only(&self, chosen: Option<&str>, taken: &[&str]) -> Result<String> {
        if let Some(name) = chosen {
            return Ok(self.resolve(name)?.to_owned());
        }
        match &self.other_columns(taken)?[..] {
            [only] => Ok(only.clone()),
            _ => Err(usage(format!(
                "{} has the columns {}: choose with --column",
                self.text.name,
                listed(&self.names())
            ))),
        }
    }

    /// Whether the column holds numbers or symbols. It goes by the majority of the first rows, so
    /// that a typing slip among numbers is an error and not a symbol.
    pub(crate) fn kind_of(&self, name: &str) -> Result<Kind> {
        let (rows, place) = (&self.first_rows, self.position(name)?);
        let is_empty = sample::values(rows, place).next().is_none();
        let is_numeric = is_empty || sample::mostly(rows, place, cell::is_number);
        Ok(if is_numeric { Kind::Number } else { Kind::Symbol })
    }

    /// Reads `columns` as rows whose order does not matter, so that a blank row is nothing.
    pub(crate) fn load(mut self, columns: &[Column]) -> Result<Table> {
        self.options.blank_rows.get_or_insert(BlankRows::Skip);
        self.read(columns)
    }

    /// Reads `columns` as steps in time.
    pub(crate) fn load_series(self, columns: &[Column]) -> Result<Table> {
        if self.options.time.is_none() {
            self.warn_if_newest_first();
        }
        self.read(columns)
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.layout.position(name).with_context(|| self.text.name.clone())
    }

    fn warn_if_newest_first(&self) {
        let rows = &self.first_rows[..self.first_rows.len().min(20)];
        let falls = |place: &usize| {
            let key = |row: &Row| TimeFormat::Iso.key(row.cell(*place));
            rows.len() > 2
                && rows
                    .windows(2)
                    .all(|pair| key(&pair[1]).is_some_and(|later| key(&pair[0]) > Some(later)))
        };
        if let Some(place) = (0..self.layout.names.len()).find(falls) {
            let name = quoted(&self.layout.names[place]);
            warn(format!(
                "{name} runs newest first; pass --time {name} to model the rows oldest first"
            ));
        }
    }

    fn read(self, columns: &[Column]) -> Result<Table> {
        let Self { text, options, layout, mut first_block, first_rows } = self;
        let start = layout.start.0;
        let sampled = first_rows.last().map_or(1, |row| row.next.0 - start);
        let expected = text.size.saturating_mul(first_rows.len()) / sampled;
        let plan = Plan::new(&text.name, layout, &first_rows, columns, &options)?;
        first_block.drain(..start);
        let loaded = Loaded::read(&plan, first_block, text, expected)?;
        Table::new(plan, loaded)
    }
}
