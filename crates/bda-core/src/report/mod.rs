//! Reports for a person to read, which the command line and the Python package both print.

mod digits;
mod sketch;

use std::fmt::{self, Display, Write};

pub use digits::{
    counted, fixed, interval, number, number_within, percent, probability, with_error,
};
use serde::Serialize;
pub use sketch::{sketch, sketch_density, sketch_of, span, summary_table};
use unicode_width::UnicodeWidthStr;

/// Lines of text and tables, with a blank line around each table.
#[derive(Debug, Clone, Default)]
pub struct Report {
    text: String,
    after_table: bool,
}

impl Report {
    /// A report whose first line is `title`.
    pub fn new(title: impl Display) -> Self {
        let mut report = Self::default();
        report.line(title);
        report
    }

    /// Adds a line.
    pub fn line(&mut self, line: impl Display) -> &mut Self {
        if std::mem::take(&mut self.after_table) {
            self.gap();
        }
        self.text += &printable(&line.to_string());
        self.text.push('\n');
        self
    }

    /// Starts a new paragraph.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// Adds a table.
    pub fn table(&mut self, table: &Table) -> &mut Self {
        self.gap().append(table)
    }

    /// Adds a table with a caption directly above it.
    pub fn captioned(&mut self, caption: impl Display, table: &Table) -> &mut Self {
        self.gap().line(caption).append(table)
    }

    fn append(&mut self, table: &Table) -> &mut Self {
        write!(self.text, "{table}").expect("writing to a string cannot fail");
        self.after_table = true;
        self
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// A table whose first column names the rows, and whose others are aligned on the right.
#[derive(Debug, Clone)]
pub struct Table {
    /// A line for each row, with a tab after each cell. Cells are [`printable`], and so hold neither.
    cells: String,
}

impl Table {
    /// A table with these column headings.
    pub fn new(header: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = Self { cells: String::new() };
        table.row(header);
        table
    }

    /// Adds a row.
    pub fn row(&mut self, row: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.cells.extend(row.into_iter().map(|cell| printable(&cell.to_string()) + "\t"));
        self.cells.push('\n');
        self
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.cells.lines().map(|row| row.split_terminator('\t'));
        let mut widths = Vec::new();
        for row in rows.clone() {
            widths.resize(widths.len().max(row.clone().count()), 1);
            widths.iter_mut().zip(row).for_each(|(most, cell)| *most = cell.width().max(*most));
        }
        for row in rows {
            let mut line = String::new();
            for (index, (cell, width)) in row.zip(&widths).enumerate() {
                let room = " ".repeat(width - cell.width());
                line.extend(if index == 0 { ["  ", cell, &room] } else { ["  ", &room, cell] });
            }
            writeln!(formatter, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// `text` with its control characters spelt out, so that a file cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A user's text in quotes, cut short if it would swamp a message.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 60;
    let text = String::from_utf8_lossy(text.as_ref());
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("'{}…'", &text[..end]),
        None => format!("'{text}'"),
    }
}

/// The first few of `names`, for a message.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 30;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Values with names, which are written as an object in this order.
#[derive(Debug, Clone)]
pub struct ByName<'a, T>(pub Vec<(&'a str, T)>);

impl<'a, T> ByName<'a, T> {
    /// Pairs each of `names` with its value.
    pub fn new(names: &'a [String], values: impl IntoIterator<Item = T>) -> Self {
        Self(names.iter().map(String::as_str).zip(values).collect())
    }
}

impl<T: Serialize> Serialize for ByName<'_, T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// `name`, with underscores added until it is none of the `taken` names.
pub fn distinct_name(name: &str, taken: &[String]) -> String {
    let mut name = name.to_owned();
    while taken.contains(&name) {
        name.push('_');
    }
    name
}

/// The column names `stem_1` to `stem_count`.
pub fn numbered(stem: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{stem}_{number}"))
}
