//! The data in memory, and the two ways to read them: all at once, or as they arrive.

mod batch;
mod index;
mod order;
mod reader;
mod sentinels;
mod store;
mod stream;

use std::fmt::Display;
use std::ops::Range;

use anyhow::{Error, Result, anyhow, ensure};
use bda_core::Rows;
use bda_model::{IndexColumns, Transform};

use self::index::Index;
use self::order::Order;
pub(crate) use self::reader::Reader;
use self::store::Store;
pub(crate) use self::stream::{Clock, Stream, StreamRow};
use super::layout::{Among, Labels, Parser, Plan, Symbols, Time, is_missing, lookalikes, renumber};
use crate::failure::{quoted, warn};
use crate::report::counted;

/// The columns asked for, in the order asked for, with each sequence's rows together and oldest
/// first. NaN is a missing value, and a symbol is its index. There is at least one row.
#[derive(Debug)]
pub(crate) struct Table {
    plan: Plan,
    names: Vec<String>,
    values: Store,
    originals: Vec<(usize, Transform, Vec<f64>)>,
    symbols: Vec<Option<Vec<String>>>,
    order: Order,
    /// In the file's order.
    index: Index,
    /// Each row that ends a hole, and the room that pictures leave for all the holes up to it.
    pub(crate) holes: Vec<(usize, f64)>,
}

impl Table {
    /// Arranges `values`, which are in the file's order and index the `seen` symbols.
    fn new(plan: Plan, mut values: Store, seen: &[Symbols], index: Index) -> Result<Self> {
        ensure!(index.len > 0, "{} has a header but no rows", plan.file);
        let order = Order::of(&plan, &index)?;
        let settle =
            |column| settle_symbols(&plan, column, &seen[column], values.column_mut(column));
        let symbols = (0..plan.columns.len()).map(settle).collect::<Result<_>>()?;
        if let Some(place) = plan.sequence {
            warn_of_missing_name(&plan, place, index.sequences.names());
        }
        if let Some(rows) = &order.rows {
            values = values.gather(rows)?;
        }
        let name = |((place, _), made): (&(usize, _), &Option<Transform>)| {
            made.as_ref().map_or_else(|| plan.layout.names[*place].clone(), Transform::to_string)
        };
        let names = plan.columns.iter().zip(&plan.transforms).map(name).collect();
        let mut table = Self {
            plan,
            names,
            values,
            originals: Vec::new(),
            symbols,
            order,
            index,
            holes: Vec::new(),
        };
        for (column, transform) in table.plan.transforms.iter().enumerate() {
            let original = transform
                .clone()
                .map(|made| (column, made, table.values.rows().column(column).to_vec()));
            table.originals.extend(original);
        }
        table.transform(|_| false).map(|()| table)
    }

    /// Makes each transformed column afresh, within each sequence. No difference is taken into a row
    /// that `follows_hole`.
    pub(crate) fn transform(&mut self, follows_hole: impl Fn(usize) -> bool) -> Result<()> {
        let mut originals = std::mem::take(&mut self.originals);
        for (column, transform, original) in &mut originals {
            for rows in self.ranges().collect::<Vec<_>>() {
                for row in rows.clone() {
                    if row == rows.start || follows_hole(row) {
                        transform.restart();
                    }
                    let made = transform.apply(original[row]);
                    let made =
                        made.ok_or_else(|| self.bad_value(row, *column, Transform::EXPECTED))?;
                    self.values.column_mut(*column)[row] = made;
                }
            }
        }
        self.originals = originals;
        Ok(())
    }

    /// Each column that was transformed, its transform after the last row, and its values before.
    pub(crate) fn originals(&self) -> &[(usize, Transform, Vec<f64>)] {
        &self.originals
    }

    /// What messages call the file.
    pub(crate) fn file(&self) -> &str {
        &self.plan.file
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.index.len
    }

    /// All the values.
    pub(crate) fn rows(&self) -> Rows<'_> {
        self.values.rows()
    }

    /// The values of one column.
    pub(crate) fn column(&self, column: usize) -> &[f64] {
        self.rows().column(column)
    }

    /// A column's name, as the file spells it.
    pub(crate) fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    /// The symbols that a column's values index, unless it holds numbers.
    pub(crate) fn symbols(&self, column: usize) -> Option<&[String]> {
        self.symbols[column].as_deref()
    }

    /// The length of each sequence. Without `--sequence` there is one.
    pub(crate) fn lengths(&self) -> &[usize] {
        &self.order.lengths
    }

    /// The rows of each sequence.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths().iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// The name of each sequence, under `--sequence`.
    pub(crate) fn sequence_names(&self) -> Option<&Labels> {
        self.plan.sequence.map(|_| self.index.sequences.names())
    }

    /// The columns of `--sequence` and `--time`.
    pub(crate) fn index_columns(&self) -> IndexColumns {
        self.plan.index_columns()
    }

    /// The name of the `--time` column.
    pub(crate) fn time_name(&self) -> Option<&str> {
        self.plan.time.map(|place| self.plan.layout.names[place].as_str())
    }

    /// The label of a row, under `--time`.
    pub(crate) fn time(&self, row: usize) -> Option<&str> {
        self.plan.time.map(|_| self.index.times.get(self.file_row(row)))
    }

    /// The exact time of a row, if `--time` holds numbers or dates and the row has one.
    pub(crate) fn instant(&self, row: usize) -> Option<Time> {
        self.order.format?.read(self.time(row)?)
    }

    /// What spells a time as those of `rows` are spelt.
    pub(crate) fn time_speller(&self, rows: Range<usize>) -> Option<impl Fn(Time) -> String> {
        let labels: Vec<_> = rows.filter_map(|row| self.time(row)).collect();
        self.order.format?.speller(&labels)
    }

    /// Where a row stands among the file's rows, counted from 0.
    pub(crate) fn file_row(&self, row: usize) -> usize {
        self.order.rows.as_ref().map_or(row, |rows| rows[row] as usize)
    }

    /// The inverse of [`file_row`](Self::file_row), if the rows were reordered.
    pub(crate) fn rows_in_file_order(&self) -> Option<Vec<usize>> {
        let file_rows = self.order.rows.as_ref()?;
        let mut rows = vec![0; self.len()];
        file_rows.iter().enumerate().for_each(|(row, file_row)| rows[*file_row as usize] = row);
        Some(rows)
    }

    /// Takes the last column out of the table, with its symbols if it has any.
    pub(crate) fn pop_column(&mut self) -> (Vec<f64>, Option<Vec<String>>) {
        self.plan.columns.pop();
        (self.values.pop_column(), self.symbols.pop().flatten())
    }

    /// The number of missing values.
    pub(crate) fn missing(&self) -> usize {
        let columns = (0..self.symbols.len()).map(|column| self.column(column));
        columns.map(|values| values.iter().filter(|value| value.is_nan()).count()).sum()
    }

    /// What was read, for a report: `100 rows of nile.csv, no values missing`.
    pub(crate) fn describe(&self) -> String {
        let mut words = format!("{} of {}", counted(self.len(), "row"), self.file());
        // Naming a lone column shows which line was taken for its header.
        if let [name] = &self.plan.layout.names[..]
            && self.plan.layout.has_header
        {
            words += &format!(" under the header {}", quoted(name));
        }
        if self.plan.sequence.is_some() {
            words += &format!(" in {}", counted(self.lengths().len(), "sequence"));
        }
        if let Some(name) = self.time_name().filter(|_| self.order.sorted) {
            words += &format!(", put in order of {name}");
        }
        match self.missing() {
            0 => words + ", no values missing",
            missing => format!("{words}, {} missing", counted(missing, "value")),
        }
    }

    /// The file and line of a row, to lead a message.
    pub(crate) fn at_row(&self, row: usize) -> String {
        self.plan.at_line(self.index.line(self.file_row(row)))
    }

    /// An error that names the file, line, column and value, and says what the value must be.
    pub(crate) fn bad_value(&self, row: usize, column: usize, expected: impl Display) -> Error {
        let line = self.index.line(self.file_row(row));
        let value = self.column(column)[row];
        let symbol = self.symbols(column).and_then(|symbols| symbols.get(value as usize));
        self.plan.bad_value(line, column, value, symbol.map(String::as_str), &expected)
    }

    /// Restates a library's error about [`rows`](Self::rows) in the file's terms.
    pub(crate) fn locate(&self, error: bda_core::Error) -> Error {
        match error {
            bda_core::Error::Value { row, column, expected, .. }
                if row < self.len() && column < self.symbols.len() =>
            {
                self.bad_value(row, column, expected)
            }
            other => anyhow!(other),
        }
    }
}

/// Gives the symbols `seen` in a column, and its `values`, their final order.
fn settle_symbols(
    plan: &Plan,
    column: usize,
    seen: &Symbols,
    values: &mut [f64],
) -> Result<Option<Vec<String>>> {
    let (place, parser) = &plan.columns[column];
    let (own, layout) = (&plan.layout.names[*place], &plan.layout);
    let owned = |symbols: &Symbols| symbols.names().iter().map(String::from).collect();
    let names: Vec<_> = match parser {
        Parser::Number(_) => return Ok(None),
        Parser::Known(symbols) => return Ok(Some(owned(symbols))),
        Parser::Name => {
            warn_of_missing_name(plan, *place, seen.names());
            owned(seen)
        }
        Parser::Symbol => {
            let (names, places) = seen.sorted();
            renumber(values, &places);
            names
        }
    };
    ensure!(
        !layout.is_guessed || !names.contains(own),
        "{}: {} is both the first line and a later value; pass --header-line 0 if there is no \
         header, or else name the column with --column",
        plan.file,
        quoted(own)
    );
    if let Some((first, second)) = lookalikes(&names) {
        let [name, first, second] = [own, first, second].map(quoted);
        warn(format!(
            "column {name} has both {first} and {second}, which count as different symbols"
        ));
    }
    Ok(Some(names))
}

/// `NA` may be North America, or what R writes for no name.
fn warn_of_missing_name(plan: &Plan, place: usize, names: &Labels) {
    if let Some(name) = names.iter().find(|name| is_missing(name, Among::Symbols)) {
        let [column, name] = [&plan.layout.names[place], name].map(quoted);
        warn(format!(
            "{name} is taken for a name in column {column}; pass --missing {name} if it is none"
        ));
    }
}
