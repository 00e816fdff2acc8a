//! Writing results: to standard output or atomically to a file, as JSON or as CSV.

mod csv;
mod destination;
mod json;
mod main_table;

pub(crate) use bda_core::report::{ByName, distinct_name};
pub(crate) use csv::{CsvRow, piece_rows, write_header, write_lines, write_pieces, write_table};
pub(crate) use destination::{Destination, OutputPath, check_paths};
pub(crate) use json::write_json;
pub(crate) use main_table::write_main_table;
