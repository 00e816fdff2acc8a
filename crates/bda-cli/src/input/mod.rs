//! Reading data. One path leads from bytes to numbers, and two readers stand at its end.
//!
//! `text` cuts the decoded bytes into blocks of whole lines, `layout` finds the delimiter and the
//! header, and `parse` turns a block into values. A [`Stream`] hands on each batch as it arrives.
//! A [`Reader`] parses blocks in parallel into a [`Table`]; it alone looks ahead, and reorders rows.
//!
//! ```text
//! let reader = Reader::open(path, &common.read, &["count"])?;
//! let table = reader.load(&[Column::number("count")])?;
//! let result = library_call(table.rows()).map_err(|error| table.locate(error))?;
//! ```

mod batch;
mod cell;
mod column;
mod delimiter;
mod header;
mod labels;
mod layout;
mod options;
mod order;
mod parse;
mod reader;
mod records;
mod sample;
mod stream;
mod symbols;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod time;

pub(crate) use column::{Column, Kind};
pub(crate) use options::ReadOptions;
pub(crate) use reader::Reader;
pub(crate) use stream::{Clock, Stream, StreamRow};
pub(crate) use table::Table;
pub(crate) use text::read_whole;
