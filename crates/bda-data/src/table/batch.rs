//! From blocks of cells or of typed values to rows of numbers. Streams and tables both read through here.

use std::mem;
use std::ops::Range;

use super::convert::{Converter, Fault};
use super::index::{Index, Times};
use crate::error::{Error, Result, Within, invalid};
use crate::layout::{
    Among, Parser, Plan, Verdict, decoded, is_missing, is_missing_cell, standard_spelling,
};
use crate::options::BlankRows;
use crate::source::{Block, CellType, Lines, Record, Records, trimmed};
use crate::time::Counted;
use crate::values::Typed;
use crate::{Columns, Values};

/// What a row is called that nothing places in the series, and that has nothing to add to it.
const NOTE: &str = "each row with no values and no time or sequence";

/// A block, and its rows as far as they could be read. One batch serves for block after block.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) block: Block,
    pub(crate) columns: Vec<Converter>,
    pub(crate) index: Index,
    /// What is wrong with the row after the last.
    pub(crate) fault: Option<Error>,
    /// A last record whose quotes are still open.
    pub(super) unfinished: Lines,
    /// The line of a blank row that is an error if any row follows it.
    pub(super) held_blank: Option<usize>,
    /// The first row of empty cells that is taken for a missing step, and its line.
    pub(super) outage: Option<(usize, usize)>,
    /// The first line of each kind that was left out although it looks like a row, and that kind.
    pub(super) left_out: Vec<(usize, &'static str)>,
    /// Room to work in.
    records: Records,
    rows: Vec<Record>,
}

/// What the cells of a column are read for.
#[derive(Clone, Copy)]
enum Target {
    Column(usize),
    Time,
    Sequence,
}

/// Each target, and the place of its column.
fn targets(plan: &Plan) -> impl Iterator<Item = (Target, usize)> + Clone {
    let columns = plan.columns.iter().enumerate();
    (columns.map(|(column, (place, _))| (Target::Column(column), *place)))
        .chain(plan.time.map(|place| (Target::Time, place)))
        .chain(plan.sequence.map(|place| (Target::Sequence, place)))
}

/// Whether a row is a note, such as one below the table, given whether it `lacks` each target's value.
#[inline(always)]
fn is_note(plan: &Plan, lacks: impl Fn(usize, usize, Among) -> bool) -> bool {
    let width = plan.columns.len();
    (plan.time.is_some_and(|place| lacks(width, place, Among::Symbols))
        || plan.sequence.is_some_and(|place| {
            lacks(width + usize::from(plan.time.is_some()), place, Among::Names)
        }))
        && plan
            .columns
            .iter()
            .enumerate()
            .all(|(column, (place, _))| lacks(column, *place, Among::Symbols))
}

impl Batch {
    /// Replaces the rows with those of the block, as if nothing came before it.
    pub(crate) fn read(&mut self, plan: &Plan) {
        self.columns.resize_with(plan.columns.len(), Converter::default);
        self.columns.iter_mut().for_each(|column| column.values.clear());
        self.index.clear();
        (self.unfinished, self.held_blank, self.outage, self.left_out, self.fault) =
            Default::default();
        let block = mem::take(&mut self.block);
        let mut records = mem::take(&mut self.records);
        match (&block, plan.layout.delimiter) {
            (Block::Lines(lines), Some(delimiter)) => {
                self.unfinished = records.split(lines, delimiter, usize::MAX);
                self.read_records(plan, &records);
            }
            (Block::Lines(_), None) => {}
            (Block::Records(records), _) => self.read_records(plan, records),
            (Block::Typed(columns, rows), _) => {
                let read = self.read_typed(plan, &**columns, rows.clone());
                if let Err(fault) = read.within(|| format!("cannot read {}", plan.file)) {
                    (self.fault, self.index.len) = (Some(fault), 0);
                }
            }
        }
        (self.block, self.records) = (block, records);
    }

    fn read_records(&mut self, plan: &Plan, records: &Records) {
        let mut rows = mem::take(&mut self.rows);
        rows.clear();
        self.fault = self.choose_rows(plan, records, &mut rows).err();
        let locate = |row: &Record, place: usize| (place < row.len).then(|| row.first + place);
        if let Some(steps) = &plan.layout.wide {
            let text = |row: usize, place| {
                locate(&rows[row], place).map_or(&[][..], |index| records.cells.get(index))
            };
            let is_lost = |cell| {
                is_missing_cell(cell, Among::Symbols)
                    || decoded(trimmed(cell)).is_ok_and(|text| plan.codes.has(text))
            };
            let places = self.lengthen(
                rows.len(),
                steps.len(),
                |row| rows[row].line,
                |row, step| is_lost(text(row, steps.start + step)),
            );
            for (target, place) in targets(plan) {
                match added_column(plan, place, &places, |row| rows[row].line) {
                    Some(values) => self.convert_typed(plan, target, place, values),
                    None => {
                        let is_value = place == plan.layout.width();
                        let own = |step: usize| if is_value { steps.start + step } else { place };
                        let cell = |row: usize| locate(&rows[places[row].0], own(places[row].1));
                        self.convert_records(plan, target, place, records, cell, |_| false);
                    }
                }
            }
        } else {
            for (target, place) in targets(plan) {
                self.convert_records(
                    plan,
                    target,
                    place,
                    records,
                    |row| locate(&rows[row], place),
                    |row| rows[row].len == 0,
                );
            }
        }
        self.rows = rows;
    }

    /// Finds the records that are rows. A blank one that counts is given no cells.
    fn choose_rows(
        &mut self,
        plan: &Plan,
        records: &Records,
        rows: &mut Vec<Record>,
    ) -> Result<()> {
        let may_have_notes = plan.layout.wide.is_none()
            && plan.lengths.is_none()
            && plan.time.or(plan.sequence).is_some();
        for record in &records.list {
            let lacks = |_, place: usize, among| {
                place >= record.len
                    || is_missing_cell(records.cells.get(record.first + place), among)
            };
            match (plan.verdict(records, record)?, plan.blank_rows) {
                (Verdict::Row, _) if may_have_notes && is_note(plan, lacks) => {
                    self.leave_out(record.line, NOTE)
                }
                (Verdict::Row, _) => {
                    self.held_blank.map_or(Ok(()), |line| Err(plan.ambiguous_blank(line)))?;
                    rows.push(*record);
                    self.index.add_rows(record.line, 1);
                    self.index.trailing_blanks = 0;
                }
                (Verdict::Blank, _) if plan.layout.wide.is_some() => {}
                (Verdict::Blank, Some(BlankRows::Missing)) | (Verdict::Outage, _) => {
                    self.outage =
                        self.outage.or(plan.has_outages.then_some((rows.len(), record.line)));
                    rows.push(Record { len: 0, ..*record });
                    self.index.add_rows(record.line, 1);
                    self.index.trailing_blanks += 1;
                }
                (Verdict::Blank, None) => self.held_blank = self.held_blank.or(Some(record.line)),
                (Verdict::LeftOut(what), _) => self.leave_out(record.line, what),
                _ => {}
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, line: usize, what: &'static str) {
        if self.left_out.iter().all(|(_, old)| *old != what) {
            self.left_out.push((line, what));
        }
    }

    /// Makes a row of each of the `steps` of so many wide `rows`, up to the last that is not lost.
    fn lengthen(
        &mut self,
        rows: usize,
        steps: usize,
        line: impl Fn(usize) -> usize,
        is_lost: impl Fn(usize, usize) -> bool,
    ) -> Vec<(usize, usize)> {
        let last = |row| (0..steps).rfind(|step| !is_lost(row, *step)).unwrap_or(0);
        let places =
            Vec::from_iter((0..rows).flat_map(|row| (0..=last(row)).map(move |step| (row, step))));
        self.index.clear();
        places.iter().for_each(|(row, _)| self.index.add_rows(line(*row), 1));
        self.index.wide_rows = rows;
        places
    }

    fn read_typed(&mut self, plan: &Plan, columns: &dyn Columns, rows: Range<usize>) -> Result<()> {
        let line = |row: usize| plan.first_row + rows.start + row;
        let fetch = |place: usize| columns.values(place, rows.clone());
        let mut all: Vec<_> = if let Some(steps) = &plan.layout.wide {
            let steps: Vec<_> = steps.clone().map(fetch).collect::<Result<_>>()?;
            let is_lost = |row, step: usize| {
                steps[step].is_missing(row, Among::Symbols)
                    || plan.codes.has(&steps[step].text(row))
            };
            let places = self.lengthen(rows.len(), steps.len(), line, is_lost);
            let lengthened = |(_, place)| match added_column(plan, place, &places, line) {
                Some(values) => Ok(values),
                None if place == plan.layout.width() => Ok(Values::interleave(&steps, &places)),
                None => Ok(fetch(place)?.select(places.iter().map(|(row, _)| *row))),
            };
            targets(plan).map(lengthened).collect::<Result<_>>()?
        } else {
            let read = |(target, place)| match target {
                Target::Column(column) if matches!(plan.columns[column].1, Parser::Number(_)) => {
                    columns.numbers(
                        place,
                        rows.clone(),
                        mem::take(&mut self.columns[column].values),
                    )
                }
                _ => fetch(place),
            };
            targets(plan).map(read).collect::<Result<_>>()?
        };
        if plan.layout.wide.is_none() {
            if let Some(values) = all.iter().find(|values| values.len() != rows.len()) {
                return Err(invalid!(
                    "a column gave {} rows in place of {}",
                    values.len(),
                    rows.len()
                ));
            }
            let is_left_out =
                |row: &usize| is_note(plan, |target, _, among| all[target].is_missing(*row, among));
            let may_have_notes = plan.lengths.is_none() && plan.time.or(plan.sequence).is_some();
            match may_have_notes.then(|| (0..rows.len()).find(is_left_out)).flatten() {
                None => self.index.add_rows(line(0), rows.len()),
                Some(first) => {
                    let kept = Vec::from_iter((0..rows.len()).filter(|row| !is_left_out(row)));
                    self.leave_out(line(first), NOTE);
                    kept.iter().for_each(|row| self.index.add_rows(line(*row), 1));
                    all.iter_mut().for_each(|values| *values = values.select(kept.iter().copied()));
                }
            }
        }
        for ((target, place), values) in targets(plan).zip(all) {
            self.convert_typed(plan, target, place, values);
        }
        Ok(())
    }

    /// Reads into `target` the cell of `records` that each row has, if it has one.
    fn convert_records(
        &mut self,
        plan: &Plan,
        target: Target,
        place: usize,
        records: &Records,
        locate: impl Fn(usize) -> Option<usize>,
        is_blank: impl Fn(usize) -> bool,
    ) {
        let cell = |row: usize| locate(row).map_or(&[][..], |index| records.cells.get(index));
        let cell_type =
            |row: usize| locate(row).and_then(|index| records.types.get(index).copied());
        let is_sheet = !records.types.is_empty();
        if is_sheet
            && let Some(row) =
                (0..self.index.len).find(|row| cell_type(*row) == Some(CellType::Uncalculated))
        {
            let at = plan.at_cell(self.index.line(row), place);
            self.fault = Some(invalid!(
                "{at}: the formula has no stored value; open the workbook in a spreadsheet, and save it"
            ));
            self.index.len = row;
        }
        let rows = 0..self.index.len;
        let result = match target {
            Target::Column(column) => match (&mut self.columns[column], &plan.columns[column].1) {
                // Only a sheet's text is guessed at.
                (converter, parser @ Parser::Number(_)) if is_sheet => {
                    let number = |row: usize| records.number(locate(row)?);
                    let texts =
                        rows.map(|row| if number(row).is_some() { &[][..] } else { cell(row) });
                    let result = converter.read_cells(parser, &plan.codes, texts);
                    converter
                        .values
                        .iter_mut()
                        .enumerate()
                        .for_each(|(row, value)| *value = number(row).unwrap_or(*value));
                    converter.blank_codes(&plan.codes);
                    result
                }
                (converter, parser) => converter.read_cells(parser, &plan.codes, rows.map(cell)),
            },
            Target::Time => {
                let labels = self.index.times.spell_out();
                rows.into_iter().try_for_each(|row| {
                    decoded(trimmed(cell(row)))
                        .map(|label| labels.push(label))
                        .map_err(|cause| (row, cause))
                })
            }
            Target::Sequence => {
                let mut last = None;
                let mut starts = rows
                    .filter(|row| !is_blank(*row) && last.replace(cell(*row)) != Some(cell(*row)));
                starts
                    .try_for_each(|row| begin_run(&mut self.index, plan, row, cell(row)).map(drop))
            }
        };
        if let Err((row, cause)) = result {
            self.end_at(plan, row, place, cell(row), &cause);
        }
    }

    fn convert_typed(&mut self, plan: &Plan, target: Target, place: usize, mut values: Values) {
        let (index, room) = (&mut self.index, &mut String::new());
        let result = match (target, &mut values.0) {
            (Target::Column(column), _) => {
                self.columns[column].read_typed(&plan.columns[column].1, &plan.codes, &mut values)
            }
            (Target::Time, Typed::Times(counts, counted)) => {
                index.times = Times::Counted(mem::take(counts), counted.clone());
                Ok(())
            }
            (Target::Time, Typed::Integers(counts)) => {
                index.times = Times::Counted(mem::take(counts), Counted::Units);
                Ok(())
            }
            (Target::Time, _) => {
                let labels = index.times.spell_out();
                (0..index.len).try_for_each(|row| {
                    decoded(trimmed(values.spelt(row, room)))
                        .map(|label| labels.push(label))
                        .map_err(|cause| (row, cause))
                })
            }
            (Target::Sequence, typed) => {
                // A code's sequence is looked up once.
                let mut known =
                    vec![
                        None;
                        if let Typed::Coded(_, levels, _) = typed { levels.len() } else { 0 }
                    ];
                let mut last = None;
                (0..index.len).try_for_each(|row| {
                    let key = values.key(row);
                    if key.is_none() || mem::replace(&mut last, key) != key {
                        match key.and_then(|key| known.get_mut(key as usize)) {
                            Some(Some(sequence)) => index.note_run(row, *sequence),
                            slot => {
                                *slot.unwrap_or(&mut None) =
                                    Some(begin_run(index, plan, row, values.spelt(row, room))?)
                            }
                        }
                    }
                    Ok(())
                })
            }
        };
        if let Err((row, cause)) = result {
            self.end_at(plan, row, place, values.spelt(row, room), &cause);
        }
    }

    /// Ends the batch with the fault of a `cell`, unless it has ended sooner.
    fn end_at(&mut self, plan: &Plan, row: usize, place: usize, cell: &[u8], cause: &str) {
        if row < self.index.len {
            self.fault = Some(plan.bad_cell(self.index.line(row), place, cell, cause));
            self.index.len = row;
        }
    }
}

/// The `step` or the `sequence` of `--wide` at these `places`, if the column at `place` is one of those.
fn added_column(
    plan: &Plan,
    place: usize,
    places: &[(usize, usize)],
    line: impl Fn(usize) -> usize,
) -> Option<Values> {
    let headings = &plan.layout.names[plan.layout.wide.clone()?];
    match place.checked_sub(plan.layout.width())? {
        0 => None,
        1 => Some(Values::ordered(places.iter().map(|(_, step)| *step as u32).collect(), headings)),
        _ => Some(places.iter().map(|(row, _)| line(*row) as i64).collect()),
    }
}

/// Says that the rows from `row` on are of the sequence that `cell` names, and gives its number.
#[inline]
fn begin_run(index: &mut Index, plan: &Plan, row: usize, cell: &[u8]) -> Result<usize, Fault> {
    let name = decoded(trimmed(cell)).map_err(|cause| (row, cause))?;
    if is_missing(name, Among::Names) || !plan.numbers_sequences() && plan.codes.has(name) {
        return Err((row, "is missing, but each row needs a --sequence".to_owned()));
    }
    let sequence = index.sequences.intern(&standard_spelling(name));
    index.note_run(row, sequence);
    Ok(sequence)
}
