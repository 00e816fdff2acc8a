//! Gathering the rows of each sequence, and putting them in order of time.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::index::Index;
use super::plan::Plan;
use super::time::{FORMATS, TimeFormat};
use crate::failure::{quoted, warn};

/// The order in which rows are modelled.
#[derive(Debug, Default)]
pub(super) struct Order {
    /// The file's row at each place, unless that is the order of the file.
    pub(super) rows: Option<Vec<u32>>,
    pub(super) lengths: Vec<usize>,
    /// Whether `--time` changed the order.
    pub(super) sorted: bool,
}

impl Order {
    pub(super) fn of(plan: &Plan, index: &Index) -> Result<Self> {
        let mut order = match plan.sequence {
            Some(_) => Self::gathered(index),
            None => Self { lengths: vec![index.len], ..Self::default() },
        };
        if let Some(place) = plan.time {
            order.follow_time(&Times { plan, index, place })?;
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
        Self { rows, lengths, sorted: false }
    }

    fn follow_time(&mut self, times: &Times) -> Result<()> {
        let mut rows = self.rows.clone().unwrap_or_else(|| (0..times.index.len as u32).collect());
        let mut readings = times.readings()?;
        // A date such as 01/02/2024 reads in two ways. The right one is the one that runs in order.
        if readings.len() > 1 {
            let in_order = |keys: &Vec<f64>| {
                let runs_one_way = |rows: &mut [u32]| rises(rows, keys) || falls(rows, keys);
                sequences(&mut rows, &self.lengths).all(runs_one_way)
            };
            readings.retain(in_order);
        }
        let Some(keys) = readings.first() else {
            let name = quoted(&times.plan.layout.names[times.place]);
            warn(format!(
                "{name} holds neither numbers nor ISO dates, so the rows keep the file's order"
            ));
            return Ok(());
        };
        for rows in sequences(&mut rows, &self.lengths).filter(|rows| !rises(rows, keys)) {
            self.sorted = true;
            if falls(rows, keys) {
                rows.reverse();
            } else {
                times.sort(rows, keys)?;
            }
        }
        if self.sorted {
            self.rows = Some(rows);
        }
        Ok(())
    }
}

fn sequences<'a>(
    mut rows: &'a mut [u32],
    lengths: &[usize],
) -> impl Iterator<Item = &'a mut [u32]> {
    lengths.iter().filter_map(move |length| rows.split_off_mut(..*length))
}

fn rises(rows: &[u32], keys: &[f64]) -> bool {
    rows.is_sorted_by_key(|row| keys[*row as usize])
}

fn falls(rows: &[u32], keys: &[f64]) -> bool {
    rows.is_sorted_by_key(|row| -keys[*row as usize])
}

/// The `--time` column.
struct Times<'a> {
    plan: &'a Plan,
    index: &'a Index,
    place: usize,
}

impl Times<'_> {
    /// The keys of the rows under each format that reads all of them. Labels that are not times
    /// give none, and a slip among times is an error.
    fn readings(&self) -> Result<Vec<Vec<f64>>> {
        let (labels, len) = (&self.index.times, self.index.len);
        let probes = len.min(25);
        let reads_most = |format: &TimeFormat| {
            2 * (0..probes).filter(|row| format.key(labels.get(*row)).is_some()).count() > probes
        };
        let (mut readings, mut furthest_slip) = (Vec::new(), None);
        for format in FORMATS.into_iter().filter(reads_most) {
            let rows = (0..len).into_par_iter().with_min_len(4_096);
            let mut keys: Vec<_> =
                rows.map(|row| format.key(labels.get(row)).unwrap_or(f64::NAN)).collect();
            // A row with no time, such as a blank one, stays beside its neighbour.
            let mut last = keys.iter().copied().find(|key| !key.is_nan()).unwrap_or(0.0);
            for (key, label) in keys.iter_mut().zip(labels.iter()) {
                *key = if matches!(label, "" | "NA") { last } else { *key };
                last = *key;
            }
            match keys.iter().position(|key| key.is_nan()) {
                None if matches!(format, TimeFormat::Pattern(_)) => readings.push(keys),
                None => return Ok(vec![keys]),
                slip => furthest_slip = furthest_slip.max(slip),
            }
        }
        match furthest_slip.filter(|_| readings.is_empty()) {
            Some(row) => bail!("{} is not a time like the others", self.describe(row)),
            None => Ok(readings),
        }
    }

    /// Sorts shuffled rows, unless a time repeats: such times may be hours or months that cycle,
    /// or belong to several sequences.
    fn sort(&self, rows: &mut [u32], keys: &[f64]) -> Result<()> {
        let mut keyed: Vec<_> = rows.iter().map(|&row| (keys[row as usize], row)).collect();
        keyed.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        rows.iter_mut().zip(&keyed).for_each(|(row, (_, sorted))| *row = *sorted);
        if let Some(pair) = keyed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(
                "{} repeats line {}, and the times are out of order; \
                 name the series with --sequence, or leave out --time to keep the file's order",
                self.describe(pair[1].1 as usize),
                self.index.line(pair[0].1 as usize)
            );
        }
        Ok(())
    }

    fn describe(&self, row: usize) -> String {
        let at = self.plan.at_cell(self.index.line(row), self.place);
        format!("{at}: {}", quoted(self.index.times.get(row)))
    }
}
