//! Reports for a person at a terminal.

mod digits;
mod progress;
mod sketch;
mod table;

use std::fmt::{self, Display};

pub(crate) use digits::{
    counted, fixed, interval, number, number_within, percent, probability, with_error,
};
pub(crate) use progress::Progress;
pub(crate) use sketch::{sketch, sketch_density};
pub(crate) use table::Table;

use crate::failure::printable;

/// Lines of text and tables, with a blank line around each table.
#[derive(Debug, Default)]
pub(crate) struct Report {
    text: String,
    after_table: bool,
}

impl Report {
    /// A report whose first line is `title`.
    pub(crate) fn new(title: impl Display) -> Self {
        let mut report = Self::default();
        report.line(title);
        report
    }

    /// Adds a line.
    pub(crate) fn line(&mut self, line: impl Display) -> &mut Self {
        if std::mem::take(&mut self.after_table) {
            self.gap();
        }
        self.text += &printable(&line.to_string());
        self.text.push('\n');
        self
    }

    /// Starts a new paragraph.
    pub(crate) fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// Adds a table.
    pub(crate) fn table(&mut self, table: &Table) -> &mut Self {
        self.gap().append(table)
    }

    /// Adds a table with a caption directly above it.
    pub(crate) fn captioned(&mut self, caption: impl Display, table: &Table) -> &mut Self {
        self.gap().line(caption).append(table)
    }

    fn append(&mut self, table: &Table) -> &mut Self {
        self.text += &table.to_string();
        self.after_table = true;
        self
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
