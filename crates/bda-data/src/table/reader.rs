//! A source whose columns can be looked at, and then loaded.

use bda_core::report::{listed, quoted};
use foldhash::HashSet;

use super::convert::Seen;
use super::store::Store;
use super::{Batch, Index, Joiner, Table};
use crate::error::{Error, Result, ensure, usage};
use crate::layout::{Head, Plan, Until, WIDE, require_few_columns};
use crate::source::{BLOCK_BYTES, Block, Format, Input};
use crate::{
    Column, Days, IndexColumns, Kind, ReadOptions, Series, Source, TimeScale, limits, pipeline,
};

/// A source whose header has been read.
pub struct Reader(Head);

impl Reader {
    /// Opens `source`. Any of its `columns` that are known already help to tell the header from titles above it.
    ///
    /// # Errors
    /// If it cannot be read, or holds no table.
    pub fn open(
        source: impl Into<Source>,
        options: &ReadOptions,
        columns: &[Column],
    ) -> Result<Self> {
        Self::new(Input::open(source.into(), options)?, options, columns)
    }

    pub(crate) fn new(input: Input, options: &ReadOptions, columns: &[Column]) -> Result<Self> {
        Head::read(input, options, columns, Until::Sample).map(Self)
    }

    /// The source's own spelling of the column `name`.
    ///
    /// # Errors
    /// If it has no such column.
    #[doc(hidden)]
    pub fn resolve(&self, name: &str) -> Result<String> {
        let (place, transform) = self.0.source_of(name)?;
        Ok(transform.map_or_else(|| self.0.layout.name(place), |made| made.to_string()))
    }

    /// Requires that no two of `names` mean one column.
    ///
    /// # Errors
    /// If two do, or one means none.
    #[doc(hidden)]
    pub fn require_distinct<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let names = Vec::from_iter(names);
        require_few_columns(names.len())?;
        let mut seen = HashSet::default();
        for name in names {
            let resolved = self.resolve(name)?;
            usage!(seen.insert(resolved.clone()), "column {} is used twice", quoted(resolved));
        }
        Ok(())
    }

    /// The columns other than those `taken`, and than those of the times and the sequences.
    ///
    /// # Errors
    /// If there is no such column as one of those.
    #[doc(hidden)]
    pub fn other_columns(&self, taken: &[&str]) -> Result<Vec<String>> {
        let IndexColumns { sequence, time, .. } = self.0.index_columns();
        let taken = taken.iter().copied().chain(time.as_deref()).chain(sequence.as_deref());
        // A lag leaves its column free to be described.
        let mut places = HashSet::default();
        for name in taken {
            let (place, transform) = self.0.source_of(name)?;
            places.extend(transform.is_none_or(|made| made.lag() == 0).then_some(place));
        }
        let others = self.0.layout.data_places().filter(|place| !places.contains(place));
        Ok(others.map(|place| self.0.layout.name(place)).collect())
    }

    /// The only column that is not `taken` for another use.
    ///
    /// # Errors
    /// Unless there is just one.
    #[doc(hidden)]
    pub fn only_column(&self, taken: &[&str]) -> Result<String> {
        if self.0.layout.wide.is_some() {
            return Ok(WIDE[0].to_owned());
        }
        match &self.other_columns(taken)?[..] {
            [only] => Ok(only.clone()),
            _ => Err(Error::Specification(format!(
                "{} has the columns {}: choose with --column",
                self.0.source.name,
                listed(&self.0.layout.columns())
            ))),
        }
    }

    /// Whether the source has the column `name`, or the one that it is made from.
    pub fn has(&self, name: &str) -> bool {
        self.0.source_of(name).is_ok()
    }

    /// Whether the column holds numbers or symbols.
    ///
    /// # Errors
    /// If there is no such column, or it cannot be read.
    #[doc(hidden)]
    pub fn kind_of(&mut self, name: &str) -> Result<Kind> {
        self.0.kind_of(name)
    }

    /// Reads `columns` as rows whose order does not matter, so that a blank row is nothing.
    ///
    /// # Errors
    /// If a column is absent, or a value is not of its kind. The message names the place.
    pub fn load(self, columns: &[Column]) -> Result<Table> {
        // The order matters after all to a lag or a difference.
        let has_memory = |column: &Column| {
            self.0
                .source_of(&column.name)
                .is_ok_and(|(_, made)| made.is_some_and(|made| made.memory() > 0))
        };
        if columns.iter().any(has_memory) {
            return Ok(self.load_series(columns, TimeScale::Steps(Days::Trading))?.table);
        }
        let mut table = self.read(columns, false)?;
        table.transform(None).map(|()| table)
    }

    /// Reads `columns` as steps in time, for a model that counts time on this `scale`.
    ///
    /// # Errors
    /// As [`load`](Self::load), or if the times cannot be read or put in order.
    pub fn load_series(mut self, columns: &[Column], scale: TimeScale) -> Result<Series> {
        self.0.arrange(columns, scale)?;
        let spacing = self.0.given.spacing()?;
        Series::new(self.read(columns, true)?, scale, spacing)
    }

    fn read(self, columns: &[Column], is_series: bool) -> Result<Table> {
        usage!(!columns.is_empty(), "there is no column to read");
        let plan = Plan::new(&self.0, columns, is_series)?;
        let (width, Head { mut source, block, more, .. }) = (columns.len(), self.0);
        let require_room = |rows: usize| {
            let (file, limit) = (&plan.file, limits::VALUES);
            ensure!(rows <= limit / width, "{file} has more values than the limit of {limit}");
            Ok(rows)
        };
        let expected = match (&source.format, &block) {
            (Format::Typed(columns, _), _) => require_room(columns.rows())?,
            (Format::Text(text), Block::Lines(head)) => {
                let lines = memchr::memchr_iter(b'\n', &head.bytes).count();
                (text.size.saturating_mul(lines + lines / 8) / head.bytes.len())
                    .min(limits::VALUES / width)
            }
            _ => 0,
        };
        let mut values = Store::new(width, expected).or_else(|_| Store::new(width, 0))?;
        let mut symbols = vec![Seen::default(); width];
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
                    symbols.symbols.names().len() <= limits::SYMBOLS,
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
