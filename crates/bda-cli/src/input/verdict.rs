//! Telling rows from the comments, totals and blank lines among them.

use anyhow::{Result, bail, ensure};

use super::cell;
use super::options::BlankRows;
use super::plan::Plan;
use super::records::Record;
use crate::failure::quoted;

/// What a record is.
pub(super) enum Verdict {
    Row,
    Missing,
    Nothing,
    /// It might have been a row, so the user is told what it was taken for.
    LeftOut(&'static str),
}

impl Verdict {
    pub(super) fn of(record: Record, plan: &Plan) -> Result<Self> {
        let first = record.field(0).trimmed();
        let is_hashed = record.first_byte() == b'#' && !cell::is_spreadsheet_error(first);
        Ok(if record.is_comment(plan.layout.names.len()) {
            Self::Nothing
        } else if is_hashed && plan.skips_hashed {
            Self::LeftOut("as a comment, each line that starts with #")
        } else if record.has_stray_quote(plan.layout.delimiter) {
            bail!("{}: a stray quote joins this line to the next", plan.at_line(record.line));
        } else if record.is_blank() {
            if plan.blank_rows == Some(BlankRows::Skip) { Self::Nothing } else { Self::Missing }
        } else if plan.skips_totals && cell::is_total(first) {
            Self::LeftOut("a row of totals")
        } else {
            check_width(record, plan)?;
            Self::Row
        })
    }

    /// The first bytes which show that a line with the right cells is a row, as most lines do.
    pub(super) fn plain_leads(plan: &Plan) -> [bool; 256] {
        std::array::from_fn(|lead| match lead as u8 {
            lead if lead == plan.layout.delimiter => false,
            b'-'..=b'9' => true,
            lead => (lead.is_ascii_alphabetic() || !lead.is_ascii()) && !plan.skips_totals,
        })
    }
}

fn check_width(record: Record, plan: &Plan) -> Result<()> {
    let (cells, width) = (record.len(), plan.layout.names.len());
    let line = || format!("{}: {}", plan.at_line(record.line), quoted(record.raw().trim_ascii()));
    ensure!(cells >= plan.layout.least_cells(), "{} has only {cells} of the {width} cells", line());
    ensure!(
        (width..cells).all(|extra| record.field(extra).trimmed().is_empty()),
        "{} has {cells} cells, but there are {width} columns; \
         quote a cell that holds the delimiter, or give the right --delimiter",
        line()
    );
    Ok(())
}
