//! Where the table is in a file, what its columns are called, and what its cells mean.

mod arrangement;
mod head;
mod header;
mod plan;
mod sample;
mod symbols;
mod value;

use std::borrow::Cow;
use std::ops::Range;

use bda_core::report::{listed, quoted};

pub(crate) use self::head::{Head, Until, Wanted};
use self::header::{commented_names, further_lines, has_names, is_header, loosely, top_row};
pub use self::plan::{Column, Kind};
pub(crate) use self::plan::{Parser, Plan, Verdict, require_few_columns};
use self::sample::{Row, commonest};
#[cfg(feature = "parquet")]
pub(crate) use self::symbols::natural_order;
pub use self::symbols::{Labels, is_formula};
pub(crate) use self::symbols::{Symbols, lookalikes, renumber, standard_spelling};
pub(crate) use self::value::{
    Among, Codes, NumberFormat, decoded, is_missing, is_missing_cell, is_number, plain_spelling,
};
use crate::error::{Result, bail, ensure, usage};
use crate::source::Delimiter;
use crate::{ReadOptions, Transform};

/// The columns that `--wide` adds: each step's value and heading, and a name for each row.
pub(crate) const WIDE: [&str; 3] = ["value", "step", "sequence"];

/// The shape of a table.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    /// `None` unless the file is text.
    pub(crate) delimiter: Option<Delimiter>,
    /// The name of each cell of a row.
    pub(crate) names: Vec<String>,
    /// Whether a line was taken for the names.
    pub(crate) has_header: bool,
    /// Whether the header was found only by its text's not recurring in the first rows.
    pub(crate) is_guessed: bool,
    /// The line at which the rows start, or 0 in a format that holds nothing but rows.
    first_line: usize,
    /// What the user should know of how it was judged.
    warnings: Vec<String>,
    /// The places of the columns that label a frame's rows.
    index: Vec<usize>,
    /// Under `--wide`, the places of the steps. The [`WIDE`] columns then come last among the names.
    pub(crate) wide: Option<Range<usize>>,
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
            true => wanted.names.iter().map(|name| Transform::source(name)).collect(),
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

    /// Takes the columns from `FIRST..LAST` for the steps of each row.
    fn widen(&mut self, ends: &str) -> Result<()> {
        let splits = (1..ends.len()).filter(|at| ends.as_bytes()[*at..].starts_with(b".."));
        let places = |at: usize| {
            Ok((self.position(ends[..at].trim())?, self.position(ends[at + 2..].trim())?))
        };
        let found: Option<Result<_>> = splits.map(places).reduce(Result::or);
        usage!(
            found.is_some(),
            "--wide needs the first and the last column, as in --wide jan..dec"
        );
        let Some((first, last)) = found.transpose()? else { return Ok(()) };
        ensure!(
            first <= last,
            "in --wide, {} comes after {}",
            quoted(&self.names[first]),
            quoted(&self.names[last])
        );
        self.wide = Some(first..last + 1);
        self.names.extend(WIDE.map(String::from));
        Ok(())
    }

    /// The number of cells in a row.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.names.len() - if self.wide.is_some() { WIDE.len() } else { 0 }
    }

    /// What to call the column at `place`: its name, or its position if no name leads to it.
    pub(crate) fn name(&self, place: usize) -> String {
        let name = &self.names[place];
        // Tens of thousands of columns would take too long to compare, and are too many to use.
        let is_clear = !name.is_empty() && self.names.len() > crate::limits::USED_COLUMNS
            || self.position(name).is_ok_and(|found| found == place);
        if is_clear { name.clone() } else { (place + 1).to_string() }
    }

    /// The places of the columns of data: not an index, such as pandas or R add, nor a step of `--wide`.
    pub(crate) fn data_places(&self) -> impl Iterator<Item = usize> {
        let is_data = |place: &usize| {
            !matches!(&*self.names[*place], "" | "Unnamed: 0" | "__index_level_0__")
                && !self.index.contains(place)
                && self
                    .wide
                    .as_ref()
                    .is_none_or(|steps| !steps.contains(place) && *place <= self.width())
        };
        (0..self.names.len()).filter(is_data)
    }

    /// The names of those columns.
    pub(crate) fn columns(&self) -> Vec<&str> {
        self.data_places().map(|place| self.names[place].as_str()).collect()
    }

    /// The place of the column called `name`, exactly or else but for case and punctuation. Failing
    /// that, a number is its position from 1.
    fn position(&self, name: &str) -> Result<usize> {
        // A column that the data have is hidden by the steps' `value`, but hides the other two.
        if self.wide.is_some()
            && let Some(added) = WIDE.iter().position(|each| *each == name)
            && (added == 0 || self.names[..self.width()].iter().all(|each| each != name))
        {
            return Ok(self.width() + added);
        }
        let spellings: [fn(&str) -> Cow<str>; 3] =
            [|name| name.into(), |name| name.to_lowercase().into(), |name| loosely(name).into()];
        for spell in spellings {
            let wanted = spell(name);
            let matches =
                |index: &usize| !wanted.is_empty() && spell(&self.names[*index]) == wanted;
            match (0..self.width()).filter(matches).collect::<Vec<_>>()[..] {
                [] => {}
                [index] => return Ok(index),
                [first, second, ..] => bail!(
                    "columns {} and {} are both called {}: rename one, or give its number",
                    first + 1,
                    second + 1,
                    quoted(name)
                ),
            }
        }
        if let Some(number) = name.parse().ok().filter(|number| (1..=self.width()).contains(number))
        {
            return Ok(number - 1);
        }
        let hint = if self.names.iter().any(|name| name.contains(['\u{fffd}', '\0'])) {
            ". The file is not UTF-8: give its --encoding, such as windows-1252 or utf-16le"
        } else if name == WIDE[0] {
            ". If each row is a sequence, name its steps with --wide"
        } else {
            ""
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
