//! Writing results: to standard output or atomically to a file, as JSON or as CSV.

mod csv;
mod destination;
mod json;

pub(crate) use csv::{
    CsvRow, distinct_name, numbered, piece_rows, write_header, write_pieces, write_table,
};
pub(crate) use destination::Destination;
pub(crate) use json::{ByName, write_json};
