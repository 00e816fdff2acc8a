//! Reading data. One path leads from bytes to numbers, and two readers stand at its end.
//!
//! 1. `text` cuts the decoded bytes into blocks of whole lines.
//! 2. From the first, `layout` finds the delimiter and the header, and `plan` how to read each column.
//! 3. `batch` parses a block: `split` finds its cells, `records` its lines, `verdict` which of those
//!    are rows, and `convert` their values.
//! 4. A [`Stream`] hands on each row as it arrives. A [`Reader`] has `load` parse blocks in parallel
//!    for a [`Table`]; it alone looks ahead, and lets `order` move rows.
//!
//! ```text
//! let reader = Reader::open(path, &common.read, &["count"])?;
//! let table = reader.load(&[Column::number("count")])?;
//! let result = library_call(table.rows()).map_err(|error| table.locate(error))?;
//! ```

mod batch;
mod cell;
mod clock;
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
mod plan;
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

pub(crate) use clock::Clock;
pub(crate) use column::{Column, Kind};
pub(crate) use labels::Labels;
pub(crate) use options::ReadOptions;
pub(crate) use reader::Reader;
pub(crate) use stream::{Stream, StreamRow};
pub(crate) use symbols::renumber;
pub(crate) use table::Table;
pub(crate) use text::read_whole;
