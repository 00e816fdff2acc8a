//! Writing results: to standard output or atomically to a file, as JSON or as CSV.

mod csv;
mod destination;

use std::io::{self, Write};

use serde::Serialize;

pub(crate) use csv::{CsvRow, write_header, write_rows};
pub(crate) use destination::Destination;

/// Writes `value` as JSON, which has no infinities: they become `null`, as NaN does.
pub(crate) fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    out.write_all(b"\n")
}
