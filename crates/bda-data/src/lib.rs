//! One table from every source: files, frames and a program's own columns.
//!
//! ```
//! use bda_data::{Column, Days, Frame, ReadOptions, Reader, TimeScale};
//!
//! let frame = Frame::new()
//!     .with("month", ["2024-05", "2024-02", "2024-01"])
//!     .with("sales", [130.0, 121.0, 110.0]);
//! let columns = [Column::number("diff(sales)")];
//! let reader = Reader::open(frame, &ReadOptions::new().time("month"), &columns)?;
//! let series = reader.load_series(&columns, TimeScale::Steps(Days::Trading))?;
//!
//! // The rows are oldest first, and no change is taken across the hole.
//! assert_eq!(series.elapsed(), Some(&[0.0, 1.0, 3.0][..]));
//! assert_eq!(series.table.column(0)[1], 11.0);
//! assert!(series.table.column(0)[2].is_nan());
//! # Ok::<(), bda_data::Error>(())
//! ```
//!
//! A [`Source`] gives text, or [`Values`] that have a type. Only text is guessed at, and all that follows
//! is the same for every source:
//!
//! | job | done by |
//! |---|---|
//! | find the header, match names, and read numbers, symbols and times | [`Reader`] |
//! | gather each sequence's rows, put them in order, and [`Transform`] them | [`Table`] |
//! | count the steps between rows, and find the times to come | [`Series`], [`Future`] |
//! | do the same for rows as they arrive | [`Stream`] |
//! | make the columns of a regression | [`Term`] |
//!
//! Delimited text is always read. The features `parquet`, `workbook` and `fasta` add those formats.

mod error;
mod frame;
mod layout;
mod limits;
mod options;
#[doc(hidden)]
pub mod pipeline;
mod series;
mod source;
mod stream;
mod table;
mod terms;
#[cfg(test)]
mod tests;
mod time;
mod transform;
mod values;

pub use bda_core::sequences::{Error, Result, Sequences};
pub use frame::{Columns, Frame};
#[doc(hidden)]
pub use layout::is_formula;
pub use layout::{Column, Kind, Labels};
pub use options::{BlankRows, DateOrder, Decimal, Gaps, IndexColumns, ReadOptions};
pub use series::{Future, Series, Upcoming};
pub use source::{Source, read_whole};
pub use stream::{CellReader, Past, Stream, StreamPace, StreamRow};
pub use table::{Original, Reader, Table};
pub use terms::{Basis, Regressor, Term};
pub use time::{Days, Grid, Spacing, Time, TimeScale, TimeUnit};
pub use transform::Transform;
pub use values::Values;
pub use {bda_core, jiff};
