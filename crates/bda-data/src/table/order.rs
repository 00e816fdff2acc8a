//! Gathering the rows of each sequence, and putting them in order of time.

use crate::error::{Result, bail, ensure};
use rayon::prelude::*;

use super::index::{Index, Times};
use crate::layout::Plan;
use crate::time::{Counted, NO_COUNT, Rank, Time, TimeFormat};
use bda_core::report::quoted;

/// The order in which rows are modelled.
#[derive(Debug, Default)]
pub(super) struct Order {
    /// The file's row at each place, unless that is the order of the file.
    pub(super) rows: Option<Vec<u32>>,
    pub(super) lengths: Vec<usize>,
    /// How the labels of `--time` were read, if they are times.
    pub(super) format: Option<TimeFormat>,
    /// Whether `--time` changed the order.
    pub(super) sorted: bool,
}

/// How the times run under some reading, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Run {
    Forwards,
    Backwards,
    Shuffled,
}

/// The rows of each sequence in order, if the times are in one format.
struct Reading {
    format: TimeFormat,
    /// The worst of the sequences.
    run: Run,
    rank: Rank,
    rows: Vec<u32>,
    /// Two rows of a shuffled sequence that have one time.
    repeat: Option<[u32; 2]>,
}

impl Order {
    pub(super) fn of(plan: &Plan, index: &mut Index) -> Result<Self> {
        let mut order = match plan.sequence {
            Some(_) => Self::gathered(index),
            None => {
                Self { lengths: plan.lengths.clone().unwrap_or(vec![index.len]), ..Self::default() }
            }
        };
        let total = order.lengths.iter().fold(0, |sum: usize, length| sum.saturating_add(*length));
        ensure!(
            total == index.len,
            "the lengths add up to {total}, but there are {} rows",
            index.len
        );
        ensure!(!order.lengths.contains(&0), "the length of a sequence cannot be 0");
        if let Some(place) = plan.time.filter(|_| !plan.has_headings_for_times) {
            order.spell_doubtful_numbers(plan, index);
            order.follow_time(plan, index, place)?;
        }
        Ok(order)
    }

    fn gathered(index: &Index) -> Self {
        // Blank rows above the first run belong to it.
        let ends = index.runs.iter().skip(1).map(|run| run.start).chain([index.len as u32]);
        let runs = index.runs.iter().zip(ends).scan(0, |start, (run, end)| {
            Some((run.sequence as usize, std::mem::replace(start, end)..end))
        });
        let mut lengths = vec![0; index.sequences.names().len()];
        runs.clone().for_each(|(sequence, rows)| lengths[sequence] += rows.len());
        let rows = (lengths.len() < index.runs.len()).then(|| {
            let mut rows = vec![0; index.len];
            let mut room: Vec<_> = sequences(&mut rows, &lengths).map(<[_]>::iter_mut).collect();
            for (sequence, run) in runs {
                run.zip(&mut room[sequence]).for_each(|(row, place)| *place = row);
            }
            rows
        });
        Self { rows, lengths, ..Self::default() }
    }

    /// Whole numbers are read as text is if they may be dates, as 202401 may, or are out of order.
    fn spell_doubtful_numbers(&self, plan: &Plan, index: &mut Index) {
        let Times::Counted(counts, Counted::Units) = &index.times else { return };
        let first = index.times.label(0);
        let is_date = |format: &TimeFormat| {
            matches!(format, TimeFormat::Date { .. }) && !format.is_far_fetched(&first)
        };
        if !self.has_rising(counts)
            || TimeFormat::candidates(&[&first], plan.date_order).iter().any(is_date)
        {
            index.times.spell_out();
        }
    }

    /// A date such as 01/02/03 reads in several ways. The right one moves the rows least, and then
    /// is the most usual and has the most even steps.
    fn follow_time(&mut self, plan: &Plan, index: &Index, place: usize) -> Result<()> {
        const PROBES: usize = 25;
        let describe = |row: usize| {
            format!(
                "{}: {}",
                plan.at_cell(index.line(row), place),
                quoted(&*index.times.label(row))
            )
        };
        let timed = (0..index.len).filter(|row| !index.times.is_missing(*row));
        let labels = Vec::from_iter(timed.take(PROBES).map(|row| index.times.label(row)));
        let labels = Vec::from_iter(labels.iter().map(|label| &**label));
        let formats = match &index.times {
            Times::Counted(counts, counted) if self.has_rising(counts) => {
                self.format = Some(counted.format());
                return Ok(());
            }
            Times::Counted(_, counted) if !labels.is_empty() => vec![counted.format()],
            _ => TimeFormat::candidates(&labels, plan.date_order),
        };
        let (mut readings, mut furthest_slip) = (Vec::<Reading>::new(), None);
        for format in formats {
            let is_far_fetched = format.is_far_fetched(labels[0]);
            // A date is meant by digits such as 20240131, if they all make one.
            let is_last_resort = is_far_fetched || matches!(format, TimeFormat::Number(_));
            if is_last_resort && readings.iter().any(|reading| reading.run == Run::Forwards) {
                break;
            }
            match times(index, format).map(|times| self.reading(index, format, labels[0], &times)) {
                Ok(reading) if is_far_fetched && reading.run == Run::Shuffled => {}
                Ok(reading) => readings.push(reading),
                Err(row) => furthest_slip = furthest_slip.max((!is_far_fetched).then_some(row)),
            }
        }
        let is_unusual =
            |format: TimeFormat| plan.usual_dates.is_some() && format.parts() != plan.usual_dates;
        readings.sort_by_key(|reading| (reading.run, is_unusual(reading.format), reading.rank));
        let [best, others @ ..] = &readings[..] else {
            if let Some(row) = furthest_slip {
                bail!("{} is not a time like the others", describe(row));
            }
            let name = quoted(plan.layout.name(place));
            plan.warnings.add(format!(
                "{name} holds neither numbers nor dates, so the rows keep the file's order"
            ));
            return Ok(());
        };
        // Times that repeat may be hours or months that cycle, or belong to several sequences.
        if let Some([first, second]) = best.repeat {
            bail!(
                "{} repeats {}, and the times are out of order; \
                 name the series with --sequence, or pass --time '' to keep the file's order",
                describe(second as usize),
                plan.line_name(index.line(first as usize))
            );
        }
        let is_rival =
            |other: &Reading| best.format.rivals(other.format) && other.rows != best.rows;
        ensure!(
            best.run != Run::Shuffled || !others.iter().any(is_rival),
            "{} and the dates below it are out of order, and can be read in several ways; \
             say which with --date-order dmy, mdy or ymd",
            describe(0)
        );
        (self.format, self.sorted) = (Some(best.format), best.run != Run::Forwards);
        if self.sorted {
            self.rows = Some(readings.swap_remove(0).rows);
        }
        Ok(())
    }

    /// Whether each sequence has all its `counts`, and in order.
    fn has_rising(&self, counts: &[i64]) -> bool {
        let count = |row: usize| counts[self.rows.as_ref().map_or(row, |rows| rows[row] as usize)];
        let mut end = 0;
        self.lengths.iter().all(|length| {
            end += length;
            count(end - length) != NO_COUNT && (end - length..end).map(count).is_sorted()
        })
    }

    fn reading(&self, index: &Index, format: TimeFormat, label: &str, times: &[Time]) -> Reading {
        let mut rows = self.rows.clone().unwrap_or_else(|| (0..times.len() as u32).collect());
        let time = |row: &u32| times[*row as usize];
        let (mut run, mut repeat) = (Run::Forwards, None);
        for rows in sequences(&mut rows, &self.lengths) {
            if rows.is_sorted_by(|a, b| time(b).follows(time(a))) {
            } else if rows.is_sorted_by(|a, b| time(a).follows(time(b))) {
                rows.reverse();
                run = run.max(Run::Backwards);
            } else {
                let mut keyed: Vec<_> = rows.iter().map(|row| (time(row).ticks, *row)).collect();
                keyed.par_sort_unstable();
                rows.iter_mut().zip(&keyed).for_each(|(row, (_, sorted))| *row = *sorted);
                let is_timed = |(_, row): &(i128, u32)| !index.times.is_missing(*row as usize);
                let pair = keyed
                    .windows(2)
                    .find(|pair| pair[0].0 == pair[1].0 && pair.iter().all(is_timed));
                (run, repeat) = (Run::Shuffled, repeat.or(pair.map(|pair| [pair[0].1, pair[1].1])));
            }
        }
        let pairs = sequences(&mut rows, &self.lengths).flat_map(|rows| rows.windows(2));
        let rank = format.rank(label, pairs.map(|pair| time(&pair[1]).since(time(&pair[0]))));
        Reading { format, run, rank, rows, repeat }
    }
}

fn sequences<'a>(
    mut rows: &'a mut [u32],
    lengths: &[usize],
) -> impl Iterator<Item = &'a mut [u32]> {
    lengths.iter().filter_map(move |length| rows.split_off_mut(..*length))
}

/// The time of each row in the file, or else the first row that `format` does not read. A row with
/// no time, such as a blank one, has that of its neighbour.
fn times(index: &Index, format: TimeFormat) -> Result<Vec<Time>, usize> {
    let rows = (0..index.len).into_par_iter().with_min_len(4_096);
    let times: Vec<_> = rows.map(|row| index.times.read(row, format)).collect();
    let mut last = times.iter().find_map(|time| *time).ok_or(0_usize)?;
    let fill = |(row, time): (usize, Option<Time>)| {
        last = time.or_else(|| index.times.is_missing(row).then_some(last)).ok_or(row)?;
        Ok(last)
    };
    times.into_iter().enumerate().map(fill).collect()
}
