//! Reading data, in three jobs.
//!
//! 1. A `source` gives cells, block by block: CSV, Parquet, a workbook or FASTA.
//! 2. A `layout` says where the table is among them, and what its cells mean.
//! 3. A `table` holds the values, with the rows of each sequence in order. A [`Reader`] fills it from
//!    blocks in parallel, and a [`Stream`] hands on the rows of each block as it arrives.
//!
//! ```text
//! let reader = Reader::open(path, &common.read, &["count"])?;
//! let table = reader.load(&[Column::number("count")])?;
//! let result = library_call(table.rows()).map_err(|error| table.locate(error))?;
//! ```

mod layout;
mod options;
mod source;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use layout::{Column, Kind, Labels, Time, TimeFormat};
pub(crate) use options::ReadOptions;
pub(crate) use source::read_whole;
pub(crate) use table::{Clock, Reader, Stream, StreamRow, Table};
