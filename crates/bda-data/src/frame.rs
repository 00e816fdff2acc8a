//! Columns that have types: a program's own, or another library's.

use std::ops::Range;
use std::sync::Arc;

use bda_core::report::quoted;

use crate::Values;
use crate::error::{Result, ensure};

/// Named columns of one length. Implement it to read a frame of another library: only the columns in
/// use are asked for, a block of rows at a time and from any thread.
pub trait Columns: Send + Sync {
    /// The name of each column.
    fn names(&self) -> Vec<String>;

    /// The number of rows.
    fn rows(&self) -> usize;

    /// Some `rows` of the column at `place`.
    ///
    /// # Errors
    /// If they have a type that cannot be read.
    fn values(&self, place: usize, rows: Range<usize>) -> Result<Values>;

    /// The places of the columns that label the rows, as pandas' index does. One of dates is their time.
    fn index(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Whether the column at `place` is known to hold numbers that spell no dates, which spares a look at it.
    #[doc(hidden)]
    fn has_plain_numbers(&self, _place: usize) -> bool {
        false
    }

    /// Where the block of rows that begins at `start` ends.
    #[doc(hidden)]
    fn block_end(&self, start: usize) -> usize {
        self.rows().min(start + (1 << 17))
    }

    /// As [`values`](Self::values), when they are to be numbers, for which there is `room`.
    #[doc(hidden)]
    fn numbers(&self, place: usize, rows: Range<usize>, room: Vec<f64>) -> Result<Values> {
        drop(room);
        self.values(place, rows)
    }
}

/// Columns in memory. Its clones share them, and messages count its rows from 0.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    columns: Vec<(String, Arc<Values>)>,
}

impl Frame {
    /// A frame with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// With one more column.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, values: impl Into<Values>) -> Self {
        self.columns.push((name.into(), Arc::new(values.into())));
        self
    }
}

impl Columns for Frame {
    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    fn rows(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.len()).max().unwrap_or(0)
    }

    fn values(&self, place: usize, rows: Range<usize>) -> Result<Values> {
        let (name, values) = &self.columns[place];
        ensure!(
            values.len() == self.rows(),
            "the columns differ in length: {} has {} rows, and another has {}",
            quoted(name),
            values.len(),
            self.rows()
        );
        Ok(values.select(rows))
    }
}
