//! Gathering the rows of each sequence, and putting them in order of time.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::batch::Batch;
use super::column::Plan;
use super::labels::Labels;
use super::time::{FORMATS, TimeFormat};
use crate::failure::{quoted, warn};

/// The order in which rows are modelled.
#[derive(Debug, Default)]
pub(super) struct Order {
    /// The file's row at each place, unless that is the order of the file.
    pub(super) rows: Option<Vec<usize>>,
    pub(super) lengths: Vec<usize>,
    /// The names of the sequences, in order of appearance, under `--sequence`.
    pub(super) names: Option<Labels>,
    /// Whether `--time` changed the order.
    pub(super) sorted: bool,
}

impl Order {
    pub(super) fn of(plan: &Plan, batch: &Batch) -> Result<Self> {
        let mut order = match plan.sequence {
            Some(_) if batch.run_names.len() > 0 => Self::gathered(batch),
            _ => Self { lengths: vec![batch.len], ..Self::default() },
        };
        if let Some(place) = plan.time {
            order.follow_time(&Times { plan, batch, place })?;
        }
        Ok(order)
    }

    fn gathered(batch: &Batch) -> Self {
        let runs = batch.run_starts.len();
        let start = |run| {
            if run == 0 { 0 } else { batch.run_starts.get(run).copied().unwrap_or(batch.len) }
        };
        // Names that rise cannot repeat, which spares hashing a million short sequences.
        if batch.run_names.iter().map(|name| (name.len(), name)).is_sorted() {
            let lengths = (0..runs).map(|run| start(run + 1) - start(run)).collect();
            return Self { lengths, names: Some(batch.run_names.clone()), ..Self::default() };
        }
        let (mut names, mut lengths) = (Labels::default(), Vec::new());
        let mut indices = HashMap::with_capacity(runs.min(1 << 20));
        let mut owners = Vec::with_capacity(runs);
        for (run, name) in batch.run_names.iter().enumerate() {
            let owner = *indices.entry(name).or_insert_with(|| {
                names.push(name);
                lengths.push(0);
                lengths.len() - 1
            });
            lengths[owner] += start(run + 1) - start(run);
            owners.push(owner);
        }
        let rows = (lengths.len() < runs).then(|| {
            let mut by_owner: Vec<_> = (0..runs).collect();
            by_owner.par_sort_by_key(|run| owners[*run]);
            by_owner.into_iter().flat_map(|run| start(run)..start(run + 1)).collect()
        });
        Self { rows, lengths, names: Some(names), sorted: false }
    }

    fn follow_time(&mut self, times: &Times) -> Result<()> {
        let mut rows = self.rows.clone().unwrap_or_else(|| (0..times.batch.len).collect());
        let mut readings = times.readings()?;
        // A date such as 01/02/2024 reads in two ways. The right one is the one that runs in order.
        if readings.len() > 1 {
            let in_order = |keys: &Vec<f64>| {
                let runs_one_way = |rows: &mut [usize]| rises(rows, keys) || falls(rows, keys);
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
    mut rows: &'a mut [usize],
    lengths: &[usize],
) -> impl Iterator<Item = &'a mut [usize]> {
    lengths.iter().filter_map(move |length| rows.split_off_mut(..*length))
}

fn rises(rows: &[usize], keys: &[f64]) -> bool {
    rows.is_sorted_by_key(|row| keys[*row])
}

fn falls(rows: &[usize], keys: &[f64]) -> bool {
    rows.is_sorted_by_key(|row| -keys[*row])
}

/// The `--time` column.
struct Times<'a> {
    plan: &'a Plan,
    batch: &'a Batch,
    place: usize,
}

impl Times<'_> {
    /// The keys of the rows under each format that reads all of them. Labels that are not times
    /// give none, and a slip among times is an error.
    fn readings(&self) -> Result<Vec<Vec<f64>>> {
        let (labels, len) = (&self.batch.times, self.batch.len);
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
    fn sort(&self, rows: &mut [usize], keys: &[f64]) -> Result<()> {
        rows.par_sort_by(|a, b| keys[*a].total_cmp(&keys[*b]));
        if let Some(pair) = rows.windows(2).find(|pair| keys[pair[0]] == keys[pair[1]]) {
            bail!(
                "{} repeats line {}, and the times are out of order; \
                 name the series with --sequence, or leave out --time to keep the file's order",
                self.describe(pair[1]),
                self.batch.lines.of(pair[0])
            );
        }
        Ok(())
    }

    fn describe(&self, row: usize) -> String {
        let at = self.plan.at_cell(self.batch.lines.of(row), self.place);
        format!("{at}: {}", quoted(self.batch.times.get(row)))
    }
}
