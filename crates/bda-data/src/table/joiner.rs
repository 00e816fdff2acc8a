//! Joining blocks that were read side by side.

use std::mem;

use bda_core::report::quoted;

use super::batch::Batch;
use super::convert::Converter;
use super::sentinels::Sentinels;
use crate::error::{Result, Within, ensure, invalid};
use crate::layout::{NumberFormat, Parser, Plan};
use crate::limits;
use crate::source::{Block, Lines, line_too_long};

/// What the blocks so far mean for the next. Blocks are read side by side, and joined here in order.
#[derive(Default)]
pub(crate) struct Joiner {
    unfinished: Lines,
    held_blank: Option<usize>,
    /// The line of the first row of empty cells.
    outage: Option<usize>,
    /// For each column, its format if a cell has settled its decimal mark, and its extremes.
    columns: Vec<(Option<NumberFormat>, Sentinels)>,
    told: Vec<&'static str>,
}

impl Joiner {
    /// Takes in the next `batch`. If a quoted cell runs into it, or earlier rows have settled a
    /// decimal mark, it is read again.
    pub(crate) fn join(&mut self, plan: &Plan, batch: &mut Batch) -> Result<()> {
        self.columns.resize_with(plan.columns.len(), Default::default);
        let mut columns = self.columns.iter().zip(&batch.columns);
        let mut is_stale = columns.any(|((settled, _), own)| {
            settled.is_some() && own.format.is_some() && own.format != *settled
        });
        if let (Block::Lines(lines), false) = (&mut batch.block, self.unfinished.bytes.is_empty()) {
            self.unfinished.bytes.extend(&lines.bytes);
            let may_close = lines.bytes.contains(&b'"');
            *lines = if may_close { mem::take(&mut self.unfinished) } else { Lines::default() };
            is_stale = true;
        }
        if is_stale {
            // What a wrong reading took for symbols is forgotten.
            let fresh = |(format, _): &(_, _)| Converter::with_format(*format);
            batch.columns = self.columns.iter().map(fresh).collect();
            batch.read(plan);
        }
        if !batch.unfinished.bytes.is_empty() {
            self.unfinished = mem::take(&mut batch.unfinished);
        }
        if self.unfinished.bytes.len() > limits::LINE_BYTES {
            return self.finish(plan).within(line_too_long);
        }
        if let Some(line) = self.held_blank.filter(|_| batch.index.len > 0) {
            return Err(plan.ambiguous_blank(line));
        }
        self.held_blank = self.held_blank.or(batch.held_blank);
        let filled = batch.index.len.saturating_sub(batch.index.trailing_blanks);
        let followed = batch.outage.filter(|(row, _)| *row < filled).map(|(_, line)| line);
        if let Some(line) = self.outage.filter(|_| filled > 0).or(followed) {
            plan.warnings.add(format!(
                "{}: each row of empty cells is taken for a missing step; --blank-rows skip leaves them out",
                plan.at_line(line)
            ));
        }
        self.outage = self.outage.or(batch.outage.map(|(_, line)| line));
        for (line, what) in &batch.left_out {
            if !self.told.contains(what) {
                plan.warnings.add(format!("{}: {what} is left out", plan.at_line(*line)));
                self.told.push(what);
            }
        }
        let columns = self.columns.iter_mut().zip(&batch.columns).zip(&plan.columns);
        for (((settled, sentinels), own), (_, parser)) in columns {
            *settled = settled.or(own.format.filter(|format| format.decimal.is_some()));
            if matches!(parser, Parser::Number(_)) {
                sentinels.add(&own.values[..batch.index.len], |row| batch.index.line(row));
            }
        }
        Ok(())
    }

    /// Refuses a number that, in the rows so far, is plainly a code for a missing value.
    pub(crate) fn require_no_sentinel(&self, plan: &Plan) -> Result<()> {
        let mut columns = self.columns.iter().zip(&plan.columns);
        let found =
            columns.find_map(|((_, sentinels), (place, _))| Some((sentinels.found()?, *place)));
        found.filter(|_| !plan.codes.has("none")).map_or(Ok(()), |((code, line), place)| {
            Err(invalid!(
                "{}: {} repeats, far from all the other values; pass --missing={code} if it marks \
                 a missing value, or --missing none if it is a reading",
                plan.at_cell(line, place),
                quoted(&code)
            ))
        })
    }

    /// Requires the last record to be whole.
    pub(crate) fn finish(&self, plan: &Plan) -> Result<()> {
        let Lines { bytes, line } = &self.unfinished;
        ensure!(bytes.is_empty(), "{}: a quote is opened and never closed", plan.at_line(*line));
        Ok(())
    }
}
