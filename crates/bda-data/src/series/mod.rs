//! Sequences of rows, with the time that passes between them.

mod calendar;
mod future;

use bda_core::report::{number, quoted};
use rayon::prelude::*;

pub use self::calendar::Upcoming;
pub use self::future::Future;
use crate::error::{Result, bail, ensure, usage};
use crate::time::{ADRIFT, Interval, NEEDS_TIME, Pace, UNTIMED};
use crate::{IndexColumns, Sequences, Spacing, Table, TimeScale};

/// Sequences of rows, with the time that passes between them.
#[derive(Debug)]
pub struct Series {
    /// The rows.
    pub table: Table,
    pace: Pace,
    spacing: Spacing,
    /// The time from the row before to each row, unless each is one step.
    elapsed: Option<Vec<f64>>,
    /// Each row's state, where it is known.
    labels: Option<Vec<Option<u32>>>,
}

/// The intervals between the times of a table.
#[derive(Default)]
struct Intervals {
    all: Vec<Interval>,
    /// The blank rows, which have no time, in order.
    untimed: Vec<usize>,
}

impl Intervals {
    fn of(table: &Table, is_continuous: bool) -> Result<Self> {
        const AT_ONCE: usize = 1 << 15;
        if let Some(all) = table.counted_intervals() {
            return Ok(Self { all, untimed: Vec::new() });
        }
        let mut found = Self { all: Vec::with_capacity(table.len()), untimed: Vec::new() };
        let mut times = Vec::new();
        for rows in table.ranges() {
            let mut earlier = None;
            for row in rows {
                if row % AT_ONCE == 0 {
                    let next =
                        (row..table.len().min(row + AT_ONCE)).into_par_iter().with_min_len(4_096);
                    next.map(|row| table.instant(row)).collect_into_vec(&mut times);
                }
                let Some(time) = times[row % AT_ONCE] else {
                    ensure!(!is_continuous, "{}: {NEEDS_TIME}", table.at_row(row));
                    ensure!(
                        table.rows().row(row).all(f64::is_nan),
                        "{}: {UNTIMED}",
                        table.at_time(row)
                    );
                    found.untimed.push(row);
                    continue;
                };
                match earlier.replace(time) {
                    Some(earlier) if time.is_adrift_from(earlier) => {
                        bail!(
                            "{}: {} {ADRIFT}",
                            table.at_time(row),
                            quoted(&*table.time(row).unwrap_or_default())
                        )
                    }
                    earlier => {
                        found.all.extend(earlier.map(|earlier| Interval::new(earlier, time)))
                    }
                }
            }
        }
        Ok(found)
    }

    /// The time from the row before to each row of `table`, unless each is one step. A blank row is one
    /// of the steps between the times around it.
    fn elapsed(&self, pace: Pace, table: &Table) -> Option<Vec<f64>> {
        let mut each = self.all.iter().map(|interval| pace.elapsed(*interval));
        if !matches!(pace, Pace::Continuous(_)) && each.clone().all(|steps| steps <= 1.0) {
            return None;
        }
        let mut untimed = self.untimed.iter().peekable();
        let mut elapsed = Vec::with_capacity(table.len());
        for rows in table.ranges() {
            let mut has_time = false;
            let mut blanks = 0.0;
            for row in rows.clone() {
                let is_blank = untimed.next_if_eq(&&row).is_some();
                let steps =
                    if is_blank || !has_time { f64::from(row > rows.start) } else { each.next()? };
                elapsed.push(if is_blank || blanks == 0.0 {
                    steps
                } else {
                    f64::max(steps - blanks, 1.0)
                });
                blanks = if is_blank { blanks + 1.0 } else { 0.0 };
                has_time |= !is_blank;
            }
        }
        Some(elapsed)
    }
}

impl Series {
    /// The rows of `table`, for a model that counts time on this `scale` and asks for this `spacing`.
    pub(crate) fn new(mut table: Table, scale: TimeScale, spacing: Spacing) -> Result<Self> {
        let is_continuous = scale == TimeScale::Continuous;
        usage!(
            !is_continuous || table.time_name().is_some() && !table.plan.has_headings_for_times,
            "{NEEDS_TIME}"
        );
        let has_grid =
            matches!(scale, TimeScale::Steps(_)) && !spacing.skips_gaps && table.has_instants();
        let intervals = if is_continuous || has_grid {
            Intervals::of(&table, is_continuous)?
        } else {
            Intervals::default()
        };
        let pace = Pace::of(&intervals.all, scale, &spacing);
        if let Some(ratio) = pace.step().zip(spacing.step).map(|(found, known)| found / known)
            && (ratio - 1.0).abs() > 0.2
        {
            table.plan.warnings.add(format!(
                "these rows are {} times as far apart as the model's were, yet each counts as one step",
                number(ratio)
            ));
        }
        let spacing = pace.spacing(spacing, table.instant(0));
        let elapsed = intervals.elapsed(pace, &table);
        table.transform(elapsed.as_deref().filter(|_| !is_continuous))?;
        Ok(Self { table, pace, spacing, elapsed, labels: None })
    }

    /// Takes the last column out of the table, as the [labels](Sequences::with_labels) of the rows.
    #[must_use]
    #[doc(hidden)]
    pub fn labelled_by_last_column(mut self) -> Self {
        let label = |value: f64| (!value.is_nan()).then_some(value as u32);
        self.labels = Some(self.table.pop_column().0.into_iter().map(label).collect());
        self
    }

    /// The time from the row before to each row, unless each is one step.
    pub fn elapsed(&self) -> Option<&[f64]> {
        self.elapsed.as_deref()
    }

    /// What to tell the user, if the times follow no grid.
    #[doc(hidden)]
    pub fn unevenness(&self) -> Option<&'static str> {
        (self.pace == Pace::Uneven).then_some(Pace::UNEVEN)
    }

    /// What a model is to remember of how the rows were arranged.
    pub fn index(&self) -> IndexColumns {
        let IndexColumns { sequence, time, .. } = self.table.index_columns();
        IndexColumns {
            sequence,
            time: time.filter(|_| !self.table.plan.has_headings_for_times),
            spacing: self.spacing.clone(),
        }
    }

    /// What was read, for a report, with what was made of its times.
    pub fn describe(&self) -> String {
        self.pace.describe(self.table.describe(), self.elapsed.as_deref())
    }

    /// Calls a library on the data.
    ///
    /// # Errors
    /// Any that the call gives, restated by the source's lines and the names of its columns.
    pub fn run<T>(&self, call: impl FnOnce(&Sequences) -> Result<T>) -> Result<T> {
        let data = Sequences::new(self.table.rows()).with_lengths(self.table.lengths());
        let data =
            self.elapsed.iter().fold(data, |data, elapsed| data?.with_elapsed(elapsed.clone()));
        let data = self.labels.iter().fold(data, |data, labels| data?.with_labels(labels));
        data.and_then(|data| call(&data)).map_err(|error| self.table.locate(error))
    }
}
