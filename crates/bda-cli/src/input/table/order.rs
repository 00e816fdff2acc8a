//! Gathering the rows of each sequence, and putting them in order of time.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::index::Index;
use crate::failure::{quoted, warn};
use crate::input::layout::{Among, Plan, Rank, Time, TimeFormat, is_missing};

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
    pub(super) fn of(plan: &Plan, index: &Index) -> Result<Self> {
        let mut order = match plan.sequence {
            Some(_) => Self::gathered(index),
            None => Self { lengths: vec![index.len], ..Self::default() },
        };
        if let Some(place) = plan.time {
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

    /// A date such as 01/02/03 reads in several ways. The right one moves the rows least, and then
    /// is the most usual and has the most even steps.
    fn follow_time(&mut self, plan: &Plan, index: &Index, place: usize) -> Result<()> {
        const PROBES: usize = 25;
        let describe = |row: usize| {
            format!("{}: {}", plan.at_cell(index.line(row), place), quoted(index.times.get(row)))
        };
        let labels: Vec<_> =
            index.times.iter().filter(|label| is_given(label)).take(PROBES).collect();
        let (mut readings, mut furthest_slip) = (Vec::<Reading>::new(), None);
        for format in TimeFormat::candidates(&labels, plan.date_order) {
            let is_far_fetched = format.is_far_fetched(labels[0]);
            // A date is meant by digits such as 20240131, if they all make one.
            let is_last_resort = is_far_fetched || matches!(format, TimeFormat::Number(_));
            if is_last_resort && readings.iter().any(|reading| reading.run == Run::Forwards) {
                break;
            }
            match times(index, format).map(|times| self.reading(format, labels[0], &times)) {
                Ok(reading) if is_far_fetched && reading.run == Run::Shuffled => {}
                Ok(reading) => readings.push(reading),
                Err(row) => furthest_slip = furthest_slip.max((!is_far_fetched).then_some(row)),
            }
        }
        readings.sort_by_key(|reading| (reading.run, reading.rank));
        let [best, others @ ..] = &readings[..] else {
            if let Some(row) = furthest_slip {
                bail!("{} is not a time like the others", describe(row));
            }
            let name = quoted(&plan.layout.names[place]);
            warn(format!(
                "{name} holds neither numbers nor dates, so the rows keep the file's order"
            ));
            return Ok(());
        };
        // Times that repeat may be hours or months that cycle, or belong to several sequences.
        if let Some([first, second]) = best.repeat {
            bail!(
                "{} repeats line {}, and the times are out of order; \
                 name the series with --sequence, or pass --time '' to keep the file's order",
                describe(second as usize),
                index.line(first as usize)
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

    fn reading(&self, format: TimeFormat, label: &str, times: &[Time]) -> Reading {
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
                let pair = keyed.windows(2).find(|pair| pair[0].0 == pair[1].0);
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

fn is_given(label: &str) -> bool {
    !is_missing(label, Among::Symbols)
}

/// The time of each row in the file, or else the first row that `format` does not read. A row with
/// no time, such as a blank one, has that of its neighbour.
fn times(index: &Index, format: TimeFormat) -> Result<Vec<Time>, usize> {
    let rows = (0..index.len).into_par_iter().with_min_len(4_096);
    let times: Vec<_> = rows.map(|row| format.read(index.times.get(row))).collect();
    let mut last = times.iter().find_map(|time| *time).ok_or(0_usize)?;
    let fill = |(row, time): (usize, Option<Time>)| {
        last = time.or_else(|| (!is_given(index.times.get(row))).then_some(last)).ok_or(row)?;
        Ok(last)
    };
    times.into_iter().enumerate().map(fill).collect()
}
