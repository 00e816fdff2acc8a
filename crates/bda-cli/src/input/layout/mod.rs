//! Where the table is in a file, what its columns are called, and what its cells mean.

mod header;
mod plan;
mod sample;
mod symbols;
mod time;
mod value;

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use bda_model::{IndexColumns, Transform};

use self::header::{
    commented_names, further_lines, has_names, is_header, is_value, loosely, top_row, untransformed,
};
pub(crate) use self::plan::{Column, Kind};
pub(super) use self::plan::{Parser, Plan, Verdict, require_few_columns};
use self::sample::{Row, SAMPLE_ROWS, commonest};
pub(crate) use self::symbols::{Labels, renumber};
pub(super) use self::symbols::{Symbols, lookalikes, standard_spelling};
pub(crate) use self::time::{Rank, Time, TimeFormat};
pub(super) use self::value::{Among, NumberFormat, decoded, is_missing};
use super::options::ReadOptions;
use super::source::{BLOCK_BYTES, Block, Delimiter, Format, Source, Values};
use crate::failure::{listed, quoted, warn};
use crate::limits;

/// What a command knows of its columns beforehand, which helps to find the header.
#[derive(Debug, Default)]
pub(super) struct Wanted {
    pub(super) names: Vec<String>,
    symbols: Vec<String>,
}

impl Wanted {
    pub(super) fn of(columns: &[Column]) -> Self {
        let mut wanted = Self::default();
        for Column { name, kind } in columns {
            if !wanted.names.contains(name) {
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
pub(super) struct Head {
    pub(super) source: Source,
    pub(super) block: Block,
    /// Whether more blocks may follow.
    pub(super) more: bool,
    pub(super) layout: Layout,
    /// The first rows of data.
    pub(super) rows: Vec<Row>,
    given: ReadOptions,
    wanted: Wanted,
}

/// How much of a pipe to wait for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    Header,
    FirstRow,
    /// As much as is sampled of a file.
    Sample,
}

impl Head {
    pub(super) fn read(
        source: Source,
        options: &ReadOptions,
        wanted: Wanted,
        until: Until,
    ) -> Result<Self> {
        let (block, layout, rows) = Default::default();
        let mut head =
            Self { source, block, more: true, layout, rows, given: options.clone(), wanted };
        head.read_on(until).map(|()| head)
    }

    /// Reads and judges more of the file, unless enough has been seen.
    pub(super) fn read_on(&mut self, until: Until) -> Result<()> {
        const LEAST_LINES: usize = 20;
        const MOST_TITLES: usize = 200;
        let is_pipe = matches!(&self.source.format, Format::Text(text) if text.size == 0);
        let is_live = is_pipe && until != Until::Sample;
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
                    memchr::memchr2_iter(b'\n', b'\r', &head.bytes).nth(least).is_some()
                }
                _ => true,
            };
            if is_enough {
                self.judge().with_context(|| self.source.name.clone())?;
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
        (self.layout, self.rows) = match (&self.source.format, &self.block) {
            (_, Block::RowGroup(file, _)) => (of_names(file.names()), Vec::new()),
            (Format::Fasta(_), Block::Records(records)) => {
                let letter = if let [name] = &wanted.names[..] { name } else { "letter" };
                self.given.remembered.sequence = Some("record".to_owned());
                (of_names(vec!["record".to_owned(), letter.to_owned()]), sample::rows(records))
            }
            (_, Block::Records(records)) => {
                Layout::find(sample::rows(records), None, options, wanted)?
            }
            (_, Block::Lines(lines)) => {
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
        Ok(())
    }

    /// The columns of `--sequence` and `--time`, or those that a model remembers and the file has.
    pub(super) fn index_columns(&self) -> IndexColumns {
        self.given.index_columns(|name| self.layout.position(name).is_ok())
    }

    /// With no `--time`, takes for it a column of dates that runs newest first, lest a series be
    /// modelled backwards.
    pub(super) fn follow_falling_dates(&mut self) {
        const PROBES: usize = 20;
        let falls = |place: &usize| {
            let labels: Vec<_> =
                self.rows.iter().take(PROBES).map(|row| row.cell(*place)).collect();
            let runs = |format: &TimeFormat, sign: f64| {
                let step = |pair: &[&str]| Some(format.read(pair[1])?.since(format.read(pair[0])?));
                labels.windows(2).all(|pair| step(pair).is_some_and(|step| sign * step > 0.0))
            };
            let mut dates = TimeFormat::candidates(&labels, None);
            dates.retain(|format| {
                matches!(format, TimeFormat::Date { .. }) && !format.is_far_fetched(labels[0])
            });
            dates.iter().any(|format| runs(format, -1.0))
                && !dates.iter().any(|format| runs(format, 1.0))
        };
        if self.rows.len() > 2
            && self.given.time.is_none()
            && self.index_columns().time.is_none()
            && let Some(place) = (0..self.layout.names.len().min(PROBES)).find(falls)
        {
            let name = &self.layout.names[place];
            warn(format!("{} runs newest first, so it is taken for --time", quoted(name)));
            self.given.remembered.time = Some(name.clone());
        }
    }

    /// The place of the column `name`.
    pub(super) fn position(&self, name: &str) -> Result<usize> {
        self.layout.position(name).with_context(|| self.source.name.clone())
    }

    /// The place of the column `name`, or else of the one that it is a transform of, as `log(x)` is.
    pub(super) fn source_of(&self, name: &str) -> Result<(usize, Option<Transform>)> {
        match (self.position(name), Transform::parse(name)) {
            (Err(_), Some(mut transform)) => {
                let place = self.position(&transform.column)?;
                transform.column.clone_from(&self.layout.names[place]);
                Ok((place, Some(transform)))
            }
            (place, _) => Ok((place?, None)),
        }
    }

    /// The first values of the column at `place`. Parquet's are read only now.
    fn values(&self, place: usize) -> Result<Vec<String>> {
        let Block::RowGroup(file, _) = &self.block else {
            return Ok(sample::values(&self.rows, place).map(String::from).collect());
        };
        let rows = file.rows_in(1).min(SAMPLE_ROWS);
        let column = file.column((0, place), rows, None).with_context(|| self.source.name.clone());
        let Values::Text(cells) = column? else { return Ok(Vec::new()) };
        let texts = (0..rows).map(|row| String::from_utf8_lossy(cells.get(row)).into_owned());
        Ok(texts.filter(|text| !is_missing(text, Among::Numbers)).collect())
    }

    /// Whether the column holds numbers or symbols. It goes by the majority of the first rows, so
    /// that a typing slip among numbers is an error and not a symbol.
    pub(super) fn kind_of(&self, name: &str) -> Result<Kind> {
        let (place, None) = self.source_of(name)? else { return Ok(Kind::Number) };
        let mut values = self.values(place)?;
        values.retain(|text| !self.given.missing.contains(text));
        let numbers = values.iter().filter(|text| value::is_number(text)).count();
        Ok(if 2 * numbers >= values.len() { Kind::Number } else { Kind::Symbol })
    }
}

/// The shape of a table.
#[derive(Debug, Clone, Default)]
pub(super) struct Layout {
    /// `None` unless the file is text.
    pub(super) delimiter: Option<Delimiter>,
    /// The name of each cell of a row.
    pub(super) names: Vec<String>,
    /// Whether a line was taken for the names.
    pub(super) has_header: bool,
    /// Whether the header was found only by its text's not recurring in the first rows.
    pub(super) is_guessed: bool,
    /// The line at which the rows start, or 0 in a format that holds nothing but rows.
    first_line: usize,
    /// What the user should know of how it was judged.
    warnings: Vec<String>,
}

impl Layout {
    /// Finds the table among the first `rows` of a file. Also gives those that are data.
    fn find(
        mut rows: Vec<Row>,
        delimiter: Option<Delimiter>,
        options: &ReadOptions,
        wanted: &Wanted,
    ) -> Result<(Self, Vec<Row>)> {
        let comments = drop_comments(&mut rows);
        ensure!(!rows.is_empty(), "there are no rows");
        let (top, mut warnings) = (top_row(&rows, &wanted.names), Vec::new());
        let header = match options.header_line {
            Some(0) => None,
            Some(line) => match rows.iter().position(|row| row.line == line) {
                None => bail!("--header-line is {line}, but that line names no columns"),
                header => header,
            },
            None if has_names(&rows[top], &wanted.names) => Some(top),
            None => is_header(&rows[top..], wanted, &mut warnings)?.then_some(top),
        };
        let (has_header, is_guessed) = (header.is_some(), header.is_some() && !warnings.is_empty());
        let mut layout = Self { delimiter, has_header, is_guessed, warnings, ..Self::default() };
        if let Some(header) = header {
            layout.take_header(&mut rows, header);
            return Ok((layout, rows));
        }
        // Text above the table is a title, but a short row of numbers is a fault to report.
        let has_number = |row: &Row| value::is_number(row.cell(0));
        rows.drain(..rows[..top].iter().position(has_number).unwrap_or(top));
        let width = commonest(rows.iter().map(|row| row.cells.len())).0;
        layout.first_line = rows[0].line;
        let comment = comments.iter().rfind(|comment| comment.line < layout.first_line);
        let commented = comment.and_then(|comment| commented_names(comment, delimiter?, width));
        // Columns go by number, or take the wanted names if those are just enough.
        let fits =
            wanted.names.len() == width && !wanted.names.iter().any(|name| value::is_number(name));
        layout.names = commented.unwrap_or_else(|| match fits {
            true => wanted.names.iter().map(|name| untransformed(name)).collect(),
            false => (1..=width).map(|number| number.to_string()).collect(),
        });
        Ok((layout, rows))
    }

    /// Takes the row `header`, any above it and any further lines of it off the top of `rows`.
    fn take_header(&mut self, rows: &mut Vec<Row>, header: usize) {
        let end = header + 1 + further_lines(&rows[header + 1..]);
        let lines: Vec<_> = rows.drain(..end).collect();
        let (own, last) = (&lines[header], &lines[end - 1]);
        (self.names, self.first_line) = (own.cells.clone(), last.line + 1);
        // A name that repeats is told apart by the line below, or else by that above.
        if let Some(other) =
            lines.get(header + 1).filter(|below| below.filled() > 1).or(lines[..header].last())
        {
            let mut sorted: Vec<_> = own.cells.iter().collect();
            sorted.sort_unstable();
            for (place, name) in
                self.names.iter_mut().enumerate().filter(|(_, name)| !name.is_empty())
            {
                let first = sorted.partition_point(|each| *each < name);
                if sorted.get(first + 1) == Some(&&*name) && !other.cell(place).is_empty() {
                    *name = format!("{name} {}", other.cell(place));
                }
            }
        }
        if end > header + 1 {
            // pandas gives the name of its index a line of its own.
            if last.filled() == 1 && own.filled() > 1 {
                self.names[0] = last.cell(0).to_owned();
            }
            self.warnings.push(format!("the header is taken to run on to line {}", last.line));
        }
        // R leaves out the heading of its row names. Unquoted decimal commas look the same.
        let width = self.names.len();
        if rows.iter().all(|row| row.cells.len() == width + 1)
            && rows.iter().any(|row| row.filled() > width)
            && (own.is_quoted || self.delimiter != Some(Delimiter::Byte(b',')))
        {
            self.names.insert(0, String::new());
        }
    }

    /// The names of the columns, without those that pandas or R add for an unnamed index.
    pub(super) fn columns(&self) -> Vec<&str> {
        let is_index = |name: &&str| matches!(*name, "" | "Unnamed: 0" | "__index_level_0__");
        self.names.iter().map(String::as_str).filter(|name| !is_index(name)).collect()
    }

    /// The place of the column called `name`, exactly or else but for case and punctuation.
    fn position(&self, name: &str) -> Result<usize> {
        let spellings: [fn(&str) -> Cow<str>; 3] =
            [|name| name.into(), |name| name.to_lowercase().into(), |name| loosely(name).into()];
        for spell in spellings {
            let wanted = spell(name);
            let matches =
                |index: &usize| !wanted.is_empty() && spell(&self.names[*index]) == wanted;
            match (0..self.names.len()).filter(matches).collect::<Vec<_>>()[..] {
                [] => {}
                [index] => return Ok(index),
                [first, second, ..] => bail!(
                    "columns {} and {} are both called {}: rename one",
                    first + 1,
                    second + 1,
                    quoted(name)
                ),
            }
        }
        let hint = match self.names.iter().any(|name| name.contains(['\u{fffd}', '\0'])) {
            true => {
                ". The file is not UTF-8: give its --encoding, such as windows-1252 or utf-16le"
            }
            false => "",
        };
        bail!(
            "there is no column {}; the columns are {}{hint}",
            quoted(name),
            listed(&self.columns())
        )
    }
}

/// Takes the comments out of `rows`. In a lone column, `#x` may instead be a symbol: it is if the
/// column is text, and it is not a line above all the others that never recurs.
fn drop_comments(rows: &mut Vec<Row>) -> Vec<Row> {
    let plain: Vec<_> = rows.iter().filter(|row| !row.is_hashed()).cloned().collect();
    let widths = if plain.is_empty() { &*rows } else { &plain }.iter().map(|row| row.cells.len());
    let (width, top) = (commonest(widths).0, plain.first().map_or(0, |row| row.line));
    let is_text = !sample::mostly(plain.get(1..).unwrap_or_default(), 0, value::is_number);
    let recurs = |row: &Row| rows.iter().any(|other| other.line > top && other.cells == row.cells);
    let is_symbol = |row: &Row| is_text && (row.line > top || recurs(row));
    let is_comment =
        |row: &Row| row.is_comment(width) || width == 1 && row.is_hashed() && !is_symbol(row);
    let (comments, kept) = rows.iter().cloned().partition(is_comment);
    *rows = kept;
    comments
}
