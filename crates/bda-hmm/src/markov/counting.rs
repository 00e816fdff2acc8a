//! Adding up windows: in a table of all that could occur if that is small, and else by sorting.

use bda_core::ensure;
use rayon::prelude::*;

use super::counts::Counts;
use super::counts::Packing;
use super::runs::{BLOCK_ROWS, Block, Reader};
use crate::Result;

/// The most symbols that distinct windows too long for a number may hold between them.
const MAX_STORED: usize = 1 << 27;

/// The most entries in a table. A larger one would miss the caches, and sorting would be quicker.
pub(super) const MAX_TABLE: usize = 1 << 22;

/// The windows of the rows that count.
pub(super) fn count_rows(reader: Reader) -> Result<Counts> {
    let (data, length, packing) = (reader.data, reader.length(), Packing::new(reader.n_symbols));
    if length > packing.capacity() {
        let (blocks, mut windows) = (reader.map_blocks(BLOCK_ROWS, |block| block)?, Vec::new());
        for block in &blocks {
            block.for_each_run(|run| {
                let weight = data.weight(run.sequence);
                windows.extend(run.symbols.windows(length).map(|window| (window, weight)));
            });
        }
        return count_windows(packing, length, windows);
    }
    if let Some(size) = packing.table_size(length, MAX_TABLE.min(data.len())) {
        let tables = reader.map_blocks(BLOCK_ROWS.max(size), |block| {
            let mut table = vec![0.0; size];
            block.for_each_run(|run| {
                let weight = data.weight(run.sequence);
                packing.windows(run.symbols, length).for_each(|at| table[at as usize] += weight);
            });
            table
        })?;
        let total = |at: usize| (at as u64, tables.iter().map(|table| table[at]).sum());
        return Ok(from_sorted(packing, length, size, (0..size).map(total)));
    }
    if (0..data.count()).any(|sequence| data.weight(sequence) != 1.0) {
        let weighted = numbers(reader, |number, sequence| (number, data.weight(sequence)))?;
        return Ok(count_numbers(packing, length, weighted));
    }
    // Bare numbers sort twice as fast.
    let mut numbers = numbers(reader, |number, _| number)?;
    sort(&mut numbers, rayon::current_num_threads());
    let distinct = numbers.chunk_by(u64::eq).map(|same| (same[0], same.len() as f64));
    Ok(from_sorted(packing, length, numbers.len(), distinct))
}

/// What `entry` makes of each window's number and sequence.
fn numbers<T: Send + Clone>(
    reader: Reader,
    entry: impl Fn(u64, usize) -> T + Sync,
) -> Result<Vec<T>> {
    let packing = Packing::new(reader.n_symbols);
    let of_block = |block: Block| {
        let mut entries = Vec::with_capacity(BLOCK_ROWS.min(reader.data.len()));
        block.for_each_run(|run| {
            let numbers = packing.windows(run.symbols, reader.length());
            entries.extend(numbers.map(|number| entry(number, run.sequence)));
        });
        entries
    };
    Ok(reader.map_blocks(BLOCK_ROWS, of_block)?.concat())
}

/// Adds up weighted windows of one `length`.
pub(super) fn count_windows(
    packing: Packing,
    length: usize,
    windows: Vec<(&[u32], f64)>,
) -> Result<Counts> {
    if length <= packing.capacity() {
        let numbers = windows.iter().map(|&(window, weight)| (packing.pack(window), weight));
        return Ok(count_numbers(packing, length, numbers.collect()));
    }
    let distinct = summed(windows);
    ensure!(
        distinct.len() * length <= MAX_STORED,
        "the order is too high: its contexts would hold over {MAX_STORED} symbols"
    );
    let mut counts = Counts::new(packing, length - 1, distinct.len());
    for (window, count) in distinct {
        counts.push(counts.split(&window[..length - 1]), window[length - 1], count);
    }
    Ok(counts)
}

/// The same rows, counted with one symbol less of context.
pub(super) fn shortened(counts: &Counts) -> Result<Counts> {
    let (packing, length) = (counts.packing, counts.order);
    if length > packing.capacity() {
        let windows: Vec<_> = counts.unpacked().collect();
        let shorter = windows.iter().map(|(window, count)| (&window[1..], *count));
        return count_windows(packing, length, shorter.collect());
    }
    let mut numbers = Vec::with_capacity(counts.symbols.len());
    for (context, &head) in counts.heads.iter().enumerate() {
        let head = packing.suffix(head, length - 1);
        numbers.extend(
            counts.successors(context).map(|(next, count)| (packing.append(head, next), count)),
        );
    }
    Ok(count_numbers(packing, length, numbers))
}

fn count_numbers(packing: Packing, length: usize, numbers: Vec<(u64, f64)>) -> Counts {
    let Some(size) = packing.table_size(length, MAX_TABLE.min(4 * numbers.len())) else {
        let distinct = summed(numbers);
        return from_sorted(packing, length, distinct.len(), distinct.into_iter());
    };
    let mut table = vec![0.0; size];
    numbers.iter().for_each(|&(number, weight)| table[number as usize] += weight);
    from_sorted(packing, length, numbers.len(), (0..).zip(table))
}

/// The counts of at `most` so many distinct numbers, which come in order.
fn from_sorted(
    packing: Packing,
    length: usize,
    most: usize,
    distinct: impl Iterator<Item = (u64, f64)>,
) -> Counts {
    let mut counts = Counts::new(packing, length - 1, most);
    for (number, count) in distinct.filter(|(_, count)| *count > 0.0) {
        let (head, symbol) = packing.split_last(number);
        counts.push((head, &[]), symbol, count);
    }
    counts
}

/// Sorts the keys, and adds up the weights of each. Those of weight 0 are left out.
fn summed<Key: Ord + Copy + Send>(mut weighted: Vec<(Key, f64)>) -> Vec<(Key, f64)> {
    weighted.retain(|(_, weight)| *weight > 0.0);
    // A merge sort, since shortened windows come in a few runs that are in order already.
    weighted.par_sort_by_key(|(key, _)| *key);
    weighted.dedup_by(|later, first| {
        let same = later.0 == first.0;
        if same {
            first.1 += later.1;
        }
        same
    });
    weighted
}

/// Shares the standard sort out among `threads`, as it is faster on numbers than rayon's own.
fn sort(numbers: &mut [u64], threads: usize) {
    if threads == 1 || numbers.len() <= BLOCK_ROWS {
        return numbers.sort_unstable();
    }
    let half = threads / 2;
    let (lower, _, upper) = numbers.select_nth_unstable(numbers.len() / threads * half);
    rayon::join(|| sort(lower, half), || sort(upper, threads - half));
}
