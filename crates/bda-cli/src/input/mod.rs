//! Reading data. One path leads from bytes to numbers, and two readers stand at its end.
//!
//! `text` cuts the decoded bytes into blocks of whole lines, and `layout` finds the delimiter and
//! the header. `split` and `records` find a block's cells and rows, which `batch` makes values. A
//! [`Stream`] hands on each row as it arrives. A [`Reader`] has `load` parse blocks in parallel
//! for a [`Table`]; it alone looks ahead, and reorders rows.
//!
//! ```text
//! let reader = Reader::open(path, &common.read, &["count"])?;
//! let table = reader.load(&[Column::number("count")])?;
//! let result = library_call(table.rows()).map_err(|error| table.locate(error))?;
//! ```

mod batch;
mod cell;
mod column;
mod convert;
mod delimiter;
mod field;
mod header;
mod index;
mod labels;
mod layout;
mod load;
mod options;
mod order;
mod reader;
mod records;
mod sample;
mod split;
mod store;
mod stream;
mod symbols;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod verdict;

pub(crate) use column::{Column, Kind};
pub(crate) use labels::Labels;
pub(crate) use options::ReadOptions;
pub(crate) use reader::Reader;
pub(crate) use stream::{Clock, Stream, StreamRow};
pub(crate) use table::Table;
pub(crate) use text::read_whole;
