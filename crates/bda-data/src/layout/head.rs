//! The start of a source, from which its layout and the kinds of its columns are judged.

use super::header::is_value;
use super::sample::{self, Row, SAMPLE_ROWS};
use super::{Among, Column, Kind, Layout, WIDE, is_missing, is_number};
use crate::error::{Result, Within, ensure};
use crate::source::{BLOCK_BYTES, Block, Input, Records};
use crate::time::{Counted, duration};
use crate::values::Typed;
use crate::{ReadOptions, Transform, Values, limits};

/// What a command knows of its columns beforehand, which helps to find the header.
#[derive(Debug, Default)]
pub(crate) struct Wanted {
    pub(crate) names: Vec<String>,
    pub(super) symbols: Vec<String>,
}

impl Wanted {
    fn of(columns: &[Column], options: &ReadOptions) -> Self {
        let mut wanted = Self::default();
        let ends = options.wide.as_ref().and_then(|ends| ends.split_once(".."));
        wanted.names.extend(ends.into_iter().flat_map(<[_; 2]>::from).map(String::from));
        for Column { name, kind } in columns {
            let is_added = options.wide.is_some() && WIDE.contains(&&*Transform::source(name));
            if !is_added && !wanted.names.contains(name) {
                wanted.names.push(name.clone());
            }
            if let Kind::Known(symbols) = kind {
                wanted.symbols.extend_from_slice(symbols);
            }
        }
        wanted
    }
}

/// The start of a file, and the layout that it shows. Files and streams are judged here alike.
pub(crate) struct Head {
    pub(crate) source: Input,
    pub(crate) block: Block,
    /// Whether more blocks may follow.
    pub(crate) more: bool,
    pub(crate) layout: Layout,
    /// The first rows of data.
    pub(crate) rows: Vec<Row>,
    pub(crate) given: ReadOptions,
    pub(super) wanted: Wanted,
}

/// How much of a pipe to wait for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    Header,
    FirstRow,
    /// As much as is sampled of a file.
    Sample,
}

impl Head {
    pub(crate) fn read(
        source: Input,
        options: &ReadOptions,
        columns: &[Column],
        until: Until,
    ) -> Result<Self> {
        let wanted = Wanted::of(columns, options);
        let (block, layout, rows) = Default::default();
        let mut head =
            Self { source, block, more: true, layout, rows, given: options.clone(), wanted };
        head.read_on(until).map(|()| head)
    }

    /// Reads and judges more of the file, unless enough has been seen.
    pub(crate) fn read_on(&mut self, until: Until) -> Result<()> {
        const LEAST_LINES: usize = 20;
        const MOST_TITLES: usize = 200;
        let is_live = self.source.is_pipe() && until != Until::Sample;
        let mut is_enough =
            !self.more || !self.layout.names.is_empty() && (!is_live || self.shows(until));
        while !is_enough {
            let mut next = Block::default();
            self.more = self.source.next(&mut next, if is_live { 1 } else { BLOCK_BYTES })?;
            match (&mut self.block, next) {
                (Block::Lines(head), Block::Lines(next)) if head.line > 0 => {
                    head.bytes.extend(next.bytes)
                }
                (block, next) => *block = next,
            }
            is_enough = match &self.block {
                Block::Lines(head) if self.more && head.bytes.len() < limits::LINE_BYTES => {
                    let least = if is_live { MOST_TITLES } else { LEAST_LINES };
                    let lines = head.bytes.split(|byte| matches!(byte, b'\n' | b'\r'));
                    lines
                        .filter(|line| line.iter().any(|byte| !b" \t,;".contains(byte)))
                        .nth(least)
                        .is_some()
                }
                _ => true,
            };
            if is_enough {
                self.judge().within(|| self.source.name.clone())?;
            } else {
                is_enough = is_live && self.judge().is_ok() && self.shows(until);
            }
        }
        Ok(())
    }

    /// Whether the wanted columns have been found, and if need be a row that is surely data.
    fn shows(&self, until: Until) -> bool {
        let places = self.wanted.names.iter().map(|name| Some(self.source_of(name).ok()?.0));
        let is_data = |row: &Row, place: usize| {
            let text = row.cell(place);
            is_value(text) || self.wanted.symbols.iter().any(|symbol| symbol == text)
        };
        // A name alone on its line may be more of the header.
        let is_full =
            |row: &&Row| row.filled() > 1 || row.cells.len() == 1 || is_value(row.cell(0));
        let has_row = |place| {
            self.rows.iter().any(|row| is_data(row, place))
                || self
                    .rows
                    .first()
                    .filter(is_full)
                    .is_some_and(|row| is_missing(row.cell(place), Among::Numbers))
        };
        match places.collect::<Option<Vec<_>>>() {
            Some(_) if until == Until::Header && self.layout.has_header => true,
            Some(places) => places.into_iter().any(has_row) || self.rows.len() > 4,
            None => {
                self.rows.iter().any(|row| (0..row.cells.len()).all(|place| is_data(row, place)))
            }
        }
    }

    fn judge(&mut self) -> Result<()> {
        let (options, wanted) = (&self.given, &self.wanted);
        let of_names = |names| Layout { names, ..Layout::default() };
        (self.layout, self.rows) = match &self.block {
            Block::Typed(columns, _) => {
                (Layout { index: columns.index(), ..of_names(columns.names()) }, Vec::new())
            }
            Block::Records(records) if self.source.is_fasta() => {
                let letter = wanted
                    .names
                    .first()
                    .map_or_else(|| "letter".to_owned(), |name| Transform::source(name));
                self.given.remembered.sequence = Some("record".to_owned());
                (of_names(vec!["record".to_owned(), letter]), sample::rows(records))
            }
            Block::Records(records) => Layout::find(sample::rows(records), None, options, wanted)?,
            Block::Lines(lines) => {
                let delimiter = sample::delimiter(lines, options.delimiter, &wanted.names);
                let mut rows = sample::split(lines, delimiter, 4 * SAMPLE_ROWS);
                rows.retain(|row| row.line > 1 || !lines.bytes.starts_with(b"sep="));
                let is_open = rows.is_empty() && lines.bytes.contains(&b'"');
                ensure!(!is_open, "there are no rows, or a quote is never closed");
                Layout::find(rows, Some(delimiter), options, wanted)?
            }
        };
        let limit = limits::FILE_COLUMNS;
        ensure!(
            self.layout.names.len() <= limit,
            "there are more columns than the limit of {limit}"
        );
        self.given.wide.iter().try_for_each(|ends| self.layout.widen(ends))
    }

    /// The place of the column `name`.
    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.layout.position(name).within(|| self.source.name.clone())
    }

    /// The place of the column `name`, or else of the one that it is a transform of, as `log(x)` is.
    pub(crate) fn source_of(&self, name: &str) -> Result<(usize, Option<Transform>)> {
        let absent = match self.position(name) {
            Ok(place) => return Ok((place, None)),
            Err(absent) => absent,
        };
        let mut transform = Transform::read(name)?.ok_or(absent)?;
        let place = self.position(&transform.column)?;
        transform.column = self.layout.name(place);
        Ok((place, Some(transform)))
    }

    /// Up to so many `rows` of the column at `place`, if the source is typed.
    pub(super) fn typed(&self, place: usize, rows: usize) -> Option<Result<Values>> {
        let Block::Typed(columns, first) = &self.block else { return None };
        let values = columns.values(place, 0..first.end.min(rows));
        Some(values.within(|| format!("cannot read {}", self.source.name)))
    }

    pub(super) fn has_plain_numbers(&self, place: usize) -> bool {
        matches!(&self.block, Block::Typed(columns, _) if columns.has_plain_numbers(place))
    }

    /// The places in a row that hold the values of the column at `place`.
    fn cells_of(&self, place: usize) -> std::ops::Range<usize> {
        let steps = self.layout.wide.clone().filter(|_| place == self.layout.width());
        steps.unwrap_or(place..place + 1)
    }

    /// The first values of the column at `place`, if they are text.
    pub(super) fn texts(&self, place: usize) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        if let Some(steps) = self.layout.wide.clone().filter(|_| place > self.layout.width()) {
            let is_heading = place == self.layout.width() + 1;
            return Ok(if is_heading { self.layout.names[steps].to_vec() } else { texts });
        }
        for place in self.cells_of(place).filter(|place| !self.has_plain_numbers(*place)) {
            match self.typed(place, SAMPLE_ROWS).transpose()? {
                Some(values) => texts.extend(self.texts_among(&values)),
                None => texts.extend(
                    sample::values(&self.rows, place)
                        .filter(|text| self.is_given(text))
                        .map(String::from),
                ),
            }
            if texts.len() > SAMPLE_ROWS {
                break;
            }
        }
        Ok(texts)
    }

    fn texts_among(&self, values: &Values) -> Vec<String> {
        let rows = (0..values.len()).filter(|_| values.is_text());
        rows.map(|row| values.text(row))
            .filter(|text| self.is_given(text))
            .take(SAMPLE_ROWS)
            .collect()
    }

    fn is_given(&self, text: &str) -> bool {
        !is_missing(text, Among::Numbers) && self.given.missing.iter().all(|code| code != text)
    }

    /// The first values of a column that has none in the sample. A pipe's blocks are kept meanwhile.
    fn later_texts(&mut self, place: usize) -> Result<Vec<String>> {
        const MOST_BLOCKS: usize = 2_000;
        let mut texts = self.texts_in(&self.block, place)?;
        let mut more = self.more;
        for before in 0..MOST_BLOCKS {
            if !more || !texts.is_empty() {
                break;
            }
            more = self.source.peek(before)?;
            texts = self.texts_in(self.source.peeked(before), place)?;
        }
        Ok(texts)
    }

    fn texts_in(&self, block: &Block, place: usize) -> Result<Vec<String>> {
        let mut split = Records::default();
        let records = match (block, self.layout.delimiter) {
            (Block::Typed(columns, rows), _) => {
                return Ok(self.texts_among(&columns.values(place, rows.clone())?));
            }
            (Block::Records(records), _) => records,
            (Block::Lines(lines), delimiter) => {
                delimiter
                    .into_iter()
                    .for_each(|delimiter| _ = split.split(lines, delimiter, usize::MAX));
                &split
            }
        };
        let rows = records.list.iter().filter(|record| {
            record.line >= self.layout.first_line && record.len == self.layout.width()
        });
        let texts =
            rows.filter_map(|record| str::from_utf8(records.cells_of(record).nth(place)?).ok());
        Ok(texts.filter(|text| self.is_given(text)).take(SAMPLE_ROWS).map(String::from).collect())
    }

    /// Whether the column holds numbers or symbols. Text goes by the majority of its first values, so
    /// that a typing slip among numbers is an error and not a symbol.
    pub(crate) fn kind_of(&mut self, name: &str) -> Result<Kind> {
        let place = match self.source_of(name)? {
            (_, Some(transform)) if transform.is_factor() => return Ok(Kind::Symbol),
            (_, Some(transform)) if transform.computes() => return Ok(Kind::Number),
            (place, _) => place,
        };
        let first = self.cells_of(place).start;
        let is_in_source = first < self.layout.width();
        if is_in_source && self.has_plain_numbers(first) {
            return Ok(Kind::Number);
        }
        match is_in_source.then(|| self.typed(first, 1)).flatten().transpose()? {
            Some(Values(
                Typed::Numbers(_) | Typed::Integers(_) | Typed::Times(_, Counted::Durations(_)),
            )) => return Ok(Kind::Number),
            Some(values) if !values.is_text() => return Ok(Kind::Symbol),
            _ => {}
        }
        let mut texts = self.texts(place)?;
        if texts.is_empty() && is_in_source {
            texts = self.later_texts(first)?;
        }
        let numbers = texts.iter().filter(|text| is_number(text)).count();
        let are_durations =
            texts.iter().all(|text| text.contains(" day") && duration(text).is_some());
        Ok(if 2 * numbers >= texts.len() || are_durations { Kind::Number } else { Kind::Symbol })
    }
}
