//! The data in memory, and the reading of blocks into them.

mod batch;
mod convert;
mod index;
mod joiner;
mod order;
mod reader;
mod sentinels;
mod store;

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use bda_core::Rows;
use bda_core::report::{counted, quoted};

pub(crate) use self::batch::Batch;
pub(crate) use self::convert::Converter;
use self::convert::Seen;
pub(crate) use self::index::{Index, Times};
pub(crate) use self::joiner::Joiner;
use self::order::Order;
pub use self::reader::Reader;
use self::store::Store;
use crate::error::{Error, Result, ensure, invalid};
use crate::layout::{Among, Parser, Plan, Symbols, is_missing, lookalikes, renumber};
use crate::time::{Counted, Interval};
use crate::{IndexColumns, Labels, Time, Transform};

/// What a transformed column was made from.
#[derive(Debug)]
#[doc(hidden)]
pub struct Original {
    /// The column of the table.
    pub column: usize,
    /// Its transform, as the last row left it.
    pub transform: Transform,
    /// The values before it.
    pub values: Vec<f64>,
}

/// The columns asked for, in the order asked for, with each sequence's rows together and oldest
/// first. NaN is a missing value, and a symbol is its index. There is at least one row.
#[derive(Debug)]
pub struct Table {
    pub(crate) plan: Plan,
    names: Vec<String>,
    time_name: Option<String>,
    values: Store,
    originals: Vec<Original>,
    symbols: Vec<Option<Vec<String>>>,
    order: Order,
    /// In the file's order.
    index: Index,
    /// Each row that ends a hole, and the room for all the holes up to it.
    holes: Vec<(usize, f64)>,
}

impl Table {
    /// Arranges `values`, which are in the file's order and index the `seen` symbols.
    fn new(plan: Plan, mut values: Store, seen: &[Seen], mut index: Index) -> Result<Self> {
        ensure!(index.len > 0 || plan.first_row == 1, "there are no rows in {}", plan.file);
        ensure!(index.len > 0, "{} has a header but no rows", plan.file);
        if let Some(place) = plan.sequence.filter(|_| plan.layout.wide.is_some()) {
            ensure!(
                index.sequences.names().len() == index.wide_rows,
                "{}: under --wide each row is a sequence, but two rows have the same {}",
                plan.file,
                quoted(plan.layout.name(place))
            );
        }
        if plan.numbers_sequences() {
            index.sequences = Symbols::default();
            (0..index.wide_rows)
                .for_each(|row| _ = index.sequences.intern(&(plan.first_row + row).to_string()));
        }
        let order = Order::of(&plan, &mut index)?;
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
            made.as_ref().map_or_else(|| plan.layout.name(*place), Transform::to_string)
        };
        let names = plan.columns.iter().zip(&plan.transforms).map(name).collect();
        let time_name = plan.index_columns().time;
        Ok(Self {
            plan,
            names,
            time_name,
            values,
            originals: Vec::new(),
            symbols,
            order,
            index,
            holes: Vec::new(),
        })
    }

    /// Makes each transformed column, within each sequence, and notes the holes. Each row comes so many
    /// `steps` after the last, or else one.
    pub(crate) fn transform(&mut self, steps: Option<&[f64]>) -> Result<()> {
        for column in 0..self.plan.transforms.len() {
            let Some(mut transform) = self.plan.transforms[column].clone() else { continue };
            let values = self.column(column).to_vec();
            let mut made = Vec::with_capacity(values.len());
            for rows in self.ranges() {
                transform.restart();
                for row in rows {
                    transform.cross(steps.map_or(1.0, |steps| steps[row]));
                    let value = transform.apply(values[row]);
                    made.push(
                        value.ok_or_else(|| self.bad_value(row, column, transform.expected()))?,
                    );
                }
            }
            self.values.column_mut(column).copy_from_slice(&made);
            self.originals.push(Original { column, transform, values });
        }
        let mut room = 0.0;
        for (row, steps) in
            steps.into_iter().flatten().enumerate().filter(|(_, steps)| **steps > 1.0)
        {
            room += (steps - 1.0).min(self.len() as f64);
            self.holes.push((row, room));
        }
        Ok(())
    }

    /// What each transformed column was made from.
    #[doc(hidden)]
    pub fn originals(&self) -> &[Original] {
        &self.originals
    }

    /// What the user should know of how the rows were read.
    pub fn warnings(&self) -> Vec<String> {
        self.plan.warnings.since(0)
    }

    /// Adds to its [`warnings`](Self::warnings).
    #[doc(hidden)]
    pub fn warn(&self, warning: String) {
        self.plan.warnings.add(warning);
    }

    /// The missing steps before a row, for a picture. No hole counts for more than all the rows together.
    #[doc(hidden)]
    pub fn room_before(&self, row: usize) -> f64 {
        self.holes[..self.holes.partition_point(|hole| hole.0 <= row)]
            .last()
            .map_or(0.0, |hole| hole.1)
    }

    /// Whether steps are missing just before a row.
    #[doc(hidden)]
    pub fn follows_hole(&self, row: usize) -> bool {
        self.holes.binary_search_by_key(&row, |hole| hole.0).is_ok()
    }

    /// What messages call the source.
    pub fn file(&self) -> &str {
        &self.plan.file
    }

    /// The number of rows.
    #[expect(clippy::len_without_is_empty, reason = "there is always a row")]
    pub fn len(&self) -> usize {
        self.index.len
    }

    /// All the values.
    pub fn rows(&self) -> Rows<'_> {
        self.values.rows()
    }

    /// The values of one column.
    pub fn column(&self, column: usize) -> &[f64] {
        self.rows().column(column)
    }

    /// A column's name, as the file spells it.
    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    /// A column's name, as it was asked for.
    #[doc(hidden)]
    pub fn asked_name(&self, column: usize) -> &str {
        &self.plan.asked[column]
    }

    /// The symbols that a column's values index, unless it holds numbers.
    pub fn symbols(&self, column: usize) -> Option<&[String]> {
        self.symbols[column].as_deref()
    }

    /// The length of each sequence. Without `--sequence` there is one.
    pub fn lengths(&self) -> &[usize] {
        &self.order.lengths
    }

    /// The rows of each sequence.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths().iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// The name of each sequence, under `--sequence`.
    pub fn sequence_names(&self) -> Option<&Labels> {
        self.plan.sequence.map(|_| self.index.sequences.names())
    }

    /// The columns of `--sequence` and `--time`.
    #[doc(hidden)]
    pub fn index_columns(&self) -> IndexColumns {
        self.plan.index_columns()
    }

    /// The name of the `--time` column.
    pub fn time_name(&self) -> Option<&str> {
        self.time_name.as_deref()
    }

    /// The label of a row, under `--time`.
    #[inline]
    pub fn time(&self, row: usize) -> Option<Cow<'_, str>> {
        self.plan.time.map(|_| self.index.times.label(self.file_row(row)))
    }

    /// The exact time of a row, if `--time` holds numbers, durations or dates, and the row has one.
    #[inline]
    pub fn instant(&self, row: usize) -> Option<Time> {
        self.index.times.read(self.file_row(row), self.order.format?)
    }

    /// Whether `--time` holds more than labels.
    pub(crate) fn has_instants(&self) -> bool {
        self.order.format.is_some()
    }

    /// The order of the parts of its dates, if they were read from text.
    pub(crate) fn date_parts(&self) -> Option<&'static str> {
        self.order.format?.parts().filter(|_| self.counted().is_none())
    }

    /// What its times count, if they were typed.
    pub(crate) fn counted(&self) -> Option<&Counted> {
        if let Times::Counted(_, counted) = &self.index.times { Some(counted) } else { None }
    }

    /// The intervals within each sequence, if its times are counted and can be had quickly.
    pub(crate) fn counted_intervals(&self) -> Option<Vec<Interval>> {
        let Times::Counted(counts, counted) = &self.index.times else { return None };
        let mut intervals = Vec::with_capacity(self.len());
        self.ranges().try_for_each(|rows| {
            counted.add_intervals(rows.map(|row| counts[self.file_row(row)]), &mut intervals)
        })?;
        Some(intervals)
    }

    /// What spells a time as those of `rows` are spelt.
    pub(crate) fn time_speller(
        &self,
        rows: Range<usize>,
    ) -> Option<Box<dyn Fn(Time) -> String + '_>> {
        if let Some(counted) = self.counted() {
            return Some(Box::new(|time| {
                counted.spell(counted.on_the_clock(time).unwrap_or(time))
            }));
        }
        let labels = Vec::from_iter(rows.filter_map(|row| self.time(row)));
        Some(Box::new(
            self.order.format?.speller(&Vec::from_iter(labels.iter().map(|label| &**label)))?,
        ))
    }

    /// What to call a row: its place among a file's rows from 1, or among those in memory from 0.
    #[doc(hidden)]
    pub fn row_number(&self, row: usize) -> usize {
        match self.plan.first_row == 0 && self.plan.layout.wide.is_none() {
            true => self.index.line(self.file_row(row)),
            false => self.file_row(row) + self.plan.first_row,
        }
    }

    /// Where a row stands among the file's rows, counted from 0.
    #[doc(hidden)]
    pub fn file_row(&self, row: usize) -> usize {
        self.order.rows.as_ref().map_or(row, |rows| rows[row] as usize)
    }

    /// Whether its rows are in another order than the source's.
    #[doc(hidden)]
    pub fn is_reordered(&self) -> bool {
        self.order.rows.is_some()
    }

    /// The inverse of [`file_row`](Self::file_row), if the rows were reordered.
    pub fn rows_in_file_order(&self) -> Option<Vec<usize>> {
        let file_rows = self.order.rows.as_ref()?;
        let mut rows = vec![0; self.len()];
        file_rows.iter().enumerate().for_each(|(row, file_row)| rows[*file_row as usize] = row);
        Some(rows)
    }

    /// Takes the last column out of the table, with its symbols if it has any.
    #[doc(hidden)]
    pub fn pop_column(&mut self) -> (Vec<f64>, Option<Vec<String>>) {
        self.plan.columns.pop();
        self.originals.retain(|original| original.column < self.plan.columns.len());
        (self.values.pop_column(), self.symbols.pop().flatten())
    }

    /// The number of missing values.
    pub fn missing(&self) -> usize {
        let columns = (0..self.symbols.len()).map(|column| self.column(column));
        columns.map(|values| values.iter().filter(|value| value.is_nan()).count()).sum()
    }

    /// What was read, for a report: `100 rows of nile.csv, no values missing`.
    pub fn describe(&self) -> String {
        let mut words = counted(self.len(), "row");
        if self.plan.first_row == 1 {
            words += &format!(" of {}", self.file());
        }
        // Naming a lone column shows which line was taken for its header.
        if let [name] = &self.plan.layout.names[..]
            && self.plan.layout.has_header
        {
            words += &format!(" under the header {}", quoted(name));
        }
        if self.plan.sequence.is_some() || self.lengths().len() > 1 {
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
    #[doc(hidden)]
    pub fn bad_value(&self, row: usize, column: usize, expected: impl Display) -> Error {
        let line = self.index.line(self.file_row(row));
        let value = self.column(column)[row];
        let symbol = self.symbols(column).and_then(|symbols| symbols.get(value as usize));
        self.plan.bad_value(line, column, value, symbol.map(String::as_str), &expected)
    }

    /// The words that lead a message about the time of a row.
    pub(crate) fn at_time(&self, row: usize) -> String {
        self.plan.at_cell(self.index.line(self.file_row(row)), self.plan.time.unwrap_or_default())
    }

    /// Restates a library's error about [`rows`](Self::rows) in the source's terms.
    #[doc(hidden)]
    pub fn locate(&self, error: Error) -> Error {
        let is_inside = |row: usize, column: usize| row < self.len() && column < self.symbols.len();
        match error {
            Error::Domain(bda_core::Error::Value { row, column, expected, .. })
                if is_inside(row, column) =>
            {
                self.bad_value(row, column, expected)
            }
            Error::Cell { row, column, expected } if is_inside(row, column) => {
                self.bad_value(row, column, expected)
            }
            Error::Column { column, cause } if is_inside(0, column) => {
                invalid!("{}: column {} {cause}", self.file(), quoted(self.name(column)))
            }
            Error::Simultaneous { row } => {
                invalid!(
                    "{} is at the same time as {}, and they cannot both hold",
                    self.at_row(row),
                    self.at_row(row - 1)
                )
            }
            other => match other.row().filter(|row| *row < self.len()) {
                Some(row) => other
                    .relocated(|_| self.row_number(row), |column| column)
                    .within(&self.at_row(row)),
                None => other,
            },
        }
    }
}

/// Gives the symbols `seen` in a column, and its `values`, their final order.
fn settle_symbols(
    plan: &Plan,
    column: usize,
    Seen { symbols: seen, declared }: &Seen,
    values: &mut [f64],
) -> Result<Option<Vec<String>>> {
    let (place, parser) = &plan.columns[column];
    let (own, layout) = (&plan.layout.names[*place], &plan.layout);
    match parser {
        Parser::Number(_) => return Ok(None),
        Parser::Known(symbols) => {
            return Ok(Some(symbols.names().iter().map(String::from).collect()));
        }
        Parser::Name => warn_of_missing_name(plan, *place, seen.names()),
        Parser::Symbol => {}
    }
    let (names, places) = seen.sorted(declared.names(), matches!(parser, Parser::Name));
    renumber(values, &places);
    ensure!(
        !layout.is_guessed || !names.contains(own),
        "{}: {} is both the first line and a later value; pass --header-line 0 if there is no \
         header, or else name the column with --column",
        plan.file,
        quoted(own)
    );
    if let Some((first, second)) = lookalikes(&names) {
        let [name, first, second] = [own, first, second].map(quoted);
        plan.warnings.add(format!(
            "column {name} has both {first} and {second}, which count as different symbols"
        ));
    }
    Ok(Some(names))
}

/// `NA` may be North America, or what R writes for no name.
fn warn_of_missing_name(plan: &Plan, place: usize, names: &Labels) {
    if let Some(name) = names.iter().find(|name| is_missing(name, Among::Symbols)) {
        let [column, name] = [&plan.layout.names[place], name].map(quoted);
        plan.warnings.add(format!(
            "{name} is taken for a name in column {column}; pass --missing {name} if it is none"
        ));
    }
}
