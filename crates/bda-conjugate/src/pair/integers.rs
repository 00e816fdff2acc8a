//! Updates straight from booleans and integers. A pass over many rows is bound by memory, and these
//! take an eighth to a half of what floats do.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::family::in_tasks;
use bda_core::simd::{fearless_simd::u8x64, prelude::*};

use super::{BernoulliPrior, CategoricalPrior, PoissonPrior};
use crate::Result;

/// Tallies kept side by side, so that a run of one symbol does not wait on a single counter.
const TALLIES: usize = 8;
/// Up to this many symbols, one vectorised search for each is quicker than a tally.
const MOST_SEARCHED: usize = 40;
/// A search counts in this many bytes side by side, over no more rows than they can hold.
const BYTES: usize = 64;
const SEARCHED_ROWS: usize = 128 * BYTES;

impl BernoulliPrior {
    /// The posterior, given `outcomes` in which `true` is a success.
    ///
    /// # Errors
    /// If a shape overflows.
    pub fn observe_outcomes(&self, outcomes: &[bool]) -> Result<Self> {
        let in_chunk = |chunk: &[bool]| {
            usize::from(chunk.iter().map(|&outcome| u8::from(outcome)).sum::<u8>())
        };
        let task = |rows: Range<usize>| dispatch!(_ => outcomes[rows].chunks(128).map(in_chunk).sum::<usize>());
        let successes: usize = in_tasks(outcomes.len(), task).into_iter().sum();
        Self::new(self.a() + successes as f64, self.b() + (outcomes.len() - successes) as f64)
    }
}

impl PoissonPrior {
    /// The posterior, given `counts` of any unsigned type.
    ///
    /// # Errors
    /// If the shape overflows.
    pub fn observe_counts<T: Copy + Into<u64> + Sync>(&self, counts: &[T]) -> Result<Self> {
        // In halves, which cannot overflow.
        let add = |(high, low): (u64, u64), count: u64| {
            (high + (count >> 32), low + (count & 0xffff_ffff))
        };
        let task = |rows: Range<usize>| dispatch!(_ => counts[rows].iter().map(|&count| count.into()).fold((0, 0), add));
        let parts = in_tasks(counts.len(), task).into_iter();
        let total: u128 = parts.map(|(high, low)| (u128::from(high) << 32) + u128::from(low)).sum();
        Self::new(self.shape() + total as f64, self.exposure() + counts.len() as f64)
    }
}

impl CategoricalPrior {
    /// The posterior, given the indices of some `symbols`.
    ///
    /// # Errors
    /// If one is not the index of a symbol.
    pub fn observe_symbols<T: Copy + Into<usize> + Sync>(&self, symbols: &[T]) -> Result<Self> {
        let mut alpha = self.alpha().to_vec();
        let known = alpha.len();
        let count = if known <= MOST_SEARCHED { search } else { tally };
        let mut counted = 0;
        for counts in in_tasks(symbols.len(), |rows| count(&symbols[rows], known)) {
            counted += counts.iter().sum::<u32>() as usize;
            alpha.iter_mut().zip(counts).for_each(|(shape, count)| *shape += f64::from(count));
        }
        if counted < symbols.len()
            && let Some(row) = symbols.iter().position(|&symbol| symbol.into() >= known)
        {
            let (value, expected) = (symbols[row].into() as f64, "the index of a symbol");
            return Err(bda_core::Error::Value { row, column: 0, value, expected }.into());
        }
        Self::new(alpha)
    }
}

/// The count of each of the `known` symbols.
fn tally<T: Copy + Into<usize>>(symbols: &[T], known: usize) -> Vec<u32> {
    // With room for any byte, a slice of them needs no bounds checks.
    let mut tallies = vec![[0u32; TALLIES]; known.max(256)];
    let tallies = &mut tallies[..known.max(256)];
    let mut count = |lane: usize, symbol: T| {
        if let Some(tally) = tallies.get_mut(symbol.into()) {
            tally[lane] += 1;
        }
    };
    let (whole, rest) = symbols.as_chunks::<TALLIES>();
    whole.iter().for_each(|chunk| (0..TALLIES).for_each(|lane| count(lane, chunk[lane])));
    rest.iter().for_each(|&symbol| count(0, symbol));
    tallies[..known].iter().map(|tally| tally.iter().sum()).collect()
}

/// [`tally`], for a few symbols.
fn search<T: Copy + Into<usize>>(symbols: &[T], known: usize) -> Vec<u32> {
    let (mut counts, mut bytes) = (vec![0; known], [0; SEARCHED_ROWS]);
    for symbols in symbols.chunks(SEARCHED_ROWS) {
        dispatch!(_ => for (byte, &symbol) in bytes.iter_mut().zip(symbols) {
            *byte = u8::try_from(symbol.into()).unwrap_or(u8::MAX);
        });
        let bytes = &mut bytes[..symbols.len().next_multiple_of(BYTES)];
        bytes[symbols.len()..].fill(u8::MAX);
        (0..).zip(&mut counts).for_each(|(symbol, count)| *count += occurrences(symbol, bytes));
    }
    counts
}

fn occurrences(byte: u8, bytes: &[u8]) -> u32 {
    dispatch!(s => {
        let (zero, one) = (u8x64::splat(s, 0), u8x64::splat(s, 1));
        let mut counts = zero;
        for bytes in bytes.as_chunks().0 {
            counts += u8x64::load_array_ref(s, bytes).simd_eq(byte).select(one, zero);
        }
        counts.to_array().iter().map(|&count| u32::from(count)).sum()
    })
}
