//! Which columns arrange the rows, where the options do not say: a model's, an index, or falling dates.

use std::cell::LazyCell;

use bda_core::report::{listed, quoted};
use foldhash::HashMap;

use super::sample::Row;
use super::{Head, WIDE};
use crate::error::{Result, ensure, usage};
use crate::time::{Counted, TimeFormat};
use crate::values::Typed;
use crate::{Column, IndexColumns, TimeScale, Values};

/// The most rows, and the most columns, that are searched for dates.
const PROBES: usize = 20;

impl Head {
    /// The columns of `--sequence` and `--time`, or those that stand in for them.
    pub(crate) fn index_columns(&self) -> IndexColumns {
        let mut index = self.given.index_columns(|name| self.layout.position(name).is_ok());
        if self.given.lengths.is_some() {
            index.sequence = None;
        }
        if self.layout.wide.is_some() {
            index.sequence.get_or_insert_with(|| WIDE[2].to_owned());
        }
        index
    }

    /// Settles what arranges the `columns` of a series that counts time on this `scale`.
    pub(crate) fn arrange(&mut self, columns: &[Column], scale: TimeScale) -> Result<()> {
        let given = &self.given;
        let names_sequences =
            given.sequence.as_ref().is_some_and(|name| !name.is_empty()) || given.wide.is_some();
        usage!(
            given.lengths.is_none() || !names_sequences,
            "give --sequence or --lengths, not both"
        );
        let used = Vec::from_iter(
            columns.iter().filter_map(|column| Some(self.source_of(&column.name).ok()?.0)),
        );
        let is_open = given.sequence.is_none()
            && given.lengths.is_none()
            && self.index_columns().sequence.is_none();
        if is_open && scale != TimeScale::Ignored && !given.is_beside_data {
            match given.remembered.sequence.clone() {
                Some(name) => self.replace_sequence(&name, &used)?,
                None => self.require_flat_index()?,
            }
        }
        if self.given.time.is_none() && self.index_columns().time.is_none() {
            match &self.layout.wide {
                None => self.find_time(&used, scale),
                Some(steps) if falls(&self.layout.names[steps.clone()], &[]) => {
                    self.source
                        .warnings
                        .add("the headings run newest first, so they are taken for --time".into());
                    self.given.remembered.time = Some(WIDE[1].to_owned());
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// An index of several levels may be a panel's, or the year and the month of one series.
    fn require_flat_index(&self) -> Result<()> {
        let levels = Vec::from_iter(self.layout.index.iter().map(|place| self.layout.name(*place)));
        ensure!(
            levels.len() < 2,
            "the index of {} has the levels {}; name that of the series with --sequence, or pass --sequence '' if the rows are one sequence",
            self.source.name,
            listed(&levels)
        );
        Ok(())
    }

    /// The model's sequences were named by a column that these data lack. Unless they can only be one
    /// sequence, to join them would give a wrong answer.
    fn replace_sequence(&mut self, name: &str, used: &[usize]) -> Result<()> {
        if self.layout.position(WIDE[2]).is_ok() {
            self.given.remembered.sequence = Some(WIDE[2].to_owned());
            return Ok(());
        }
        let time = self.index_columns().time.and_then(|time| self.layout.position(&time).ok());
        let lacks = format!(
            "the model's sequences are named by the column {}, which is not in {}",
            quoted(name),
            self.source.name
        );
        ensure!(
            self.layout.data_places().all(|place| used.contains(&place) || Some(place) == time),
            "{lacks}; name another with --sequence, or pass --sequence '' if the rows are one sequence"
        );
        self.source.warnings.add(format!("{lacks}, so the rows are one sequence"));
        Ok(())
    }

    /// Takes for `--time` an index of dates, or else a column of dates that runs newest first, lest a series
    /// be modelled backwards.
    fn find_time(&mut self, used: &[usize], scale: TimeScale) {
        let has_dates = |place: &usize| matches!(self.typed(*place, 1), Some(Ok(Values(Typed::Times(_, counted)))) if !matches!(counted, Counted::TimesOfDay(_)));
        let indexed = self
            .layout
            .index
            .iter()
            .copied()
            .filter(|_| scale != TimeScale::Ignored || self.given.is_beside_data)
            .find(has_dates);
        let sequences =
            self.index_columns().sequence.and_then(|name| self.layout.position(&name).ok());
        let falling = || {
            let sequences = LazyCell::new(|| {
                sequences
                    .filter(|place| *place < self.layout.width())
                    .map(|place| self.first_cells(place))
                    .unwrap_or_default()
            });
            let mut places =
                (0..self.layout.width()).take(PROBES).chain(self.layout.index.iter().copied());
            let place = places.find(|place| {
                !used.contains(place)
                    && !self.has_plain_numbers(*place)
                    && falls(&self.first_cells(*place), &sequences)
            })?;
            let name = quoted(self.layout.name(place));
            self.source
                .warnings
                .add(format!("{name} runs newest first, so it is taken for --time"));
            Some(place)
        };
        match (indexed.or_else(falling), &self.given.remembered) {
            (Some(place), _) => self.given.remembered.time = Some(self.layout.name(place)),
            (None, IndexColumns { time: Some(name), spacing, .. })
                if spacing.step.is_some() && !self.given.is_beside_data =>
            {
                self.source.warnings.add(format!(
                    "the model's times are in the column {}, which is not in {}, so each row is one step; --time names another",
                    quoted(name),
                    self.source.name
                ));
            }
            _ => {}
        }
    }

    /// The text of the first cells of a column.
    fn first_cells(&self, place: usize) -> Vec<String> {
        match self.typed(place, PROBES) {
            Some(Ok(values)) => (0..values.len()).map(|row| values.text(row)).collect(),
            _ => self.rows.iter().take(PROBES).map(|row| row.cell(place).to_owned()).collect(),
        }
    }

    /// Whether the first rows are numbered or dated, and the count runs on across any rows of empty cells,
    /// so that those are no lost steps.
    pub(super) fn has_counter(&self, used: &[usize]) -> bool {
        let counts = |place: usize| {
            let labels = self.first_cells(place);
            let labels = Vec::from_iter(labels.iter().map(String::as_str));
            let is_whole = |format: &TimeFormat| {
                !matches!(format, TimeFormat::Number(_))
                    || labels.iter().all(|label| label.parse::<i64>().is_ok())
            };
            let mut formats = TimeFormat::candidates(&labels, None).into_iter().filter(is_whole);
            formats.any(|format| {
                [1.0, -1.0].into_iter().any(|sign| runs(format, &labels, &[], sign))
                    && !self.counts_blank_rows(place, format)
            })
        };
        self.rows.len() > 2
            && (0..self.layout.width())
                .take(PROBES)
                .any(|place| !used.contains(&place) && counts(place))
    }

    /// Whether the times at `place` jump across some blank rows by just so many steps.
    fn counts_blank_rows(&self, place: usize, format: TimeFormat) -> bool {
        let step = |pair: &[Row]| {
            let [earlier, later] = [&pair[0], &pair[1]].map(|row| format.read(row.cell(place)));
            Some((pair[1].line - pair[0].line, later?.since(earlier?).abs()))
        };
        let steps = self.rows.windows(2).filter_map(step);
        let Some((_, usual)) = steps.clone().find(|(lines, _)| *lines == 1) else { return false };
        steps
            .into_iter()
            .any(|(lines, time)| lines > 1 && (time / usual / lines as f64 - 1.0).abs() < 0.15)
    }
}

/// Whether the `labels` are dates that run newest first, within any `sequences`.
fn falls(labels: &[String], sequences: &[String]) -> bool {
    let labels = Vec::from_iter(labels.iter().map(String::as_str));
    // A format must read them all, so the first will do to find those that might.
    let mut dates = TimeFormat::candidates(&labels[..labels.len().min(1)], None);
    dates.retain(|format| {
        matches!(format, TimeFormat::Date { .. }) && !format.is_far_fetched(labels[0])
    });
    let run = |sign| dates.iter().any(|format| runs(*format, &labels, sequences, sign));
    run(-1.0) && !run(1.0)
}

/// Whether there are two or more steps between the `labels` of one sequence, and all have this `sign`.
fn runs(format: TimeFormat, labels: &[&str], sequences: &[String], sign: f64) -> bool {
    let mut latest = HashMap::default();
    let is_onward = |(row, label): (usize, &&str)| {
        format.read(label).is_some_and(|time| {
            latest
                .insert(sequences.get(row), time)
                .is_none_or(|before| sign * time.since(before) > 0.0)
        })
    };
    labels.iter().enumerate().all(is_onward) && labels.len() >= latest.len() + 2
}
