//! The transition probabilities: the counts of each context, and the prior that they update.

use std::sync::OnceLock;

use bda_core::ensure;
use foldhash::HashMap;
use rayon::prelude::*;

use super::counts::Counts;
use crate::Result;

/// The posterior predictive of the next symbol. It is a blend of the context's own frequencies
/// with a base distribution, the prior's mean, which is all that an unseen context has.
#[derive(Debug, Clone)]
pub(super) struct Table {
    pub(super) counts: Counts,
    /// The Dirichlet prior's count for each symbol. All 0 for maximum likelihood.
    pub(super) prior: Vec<f64>,
    pub(super) prior_total: f64,
    /// The symbols that only ever follow themselves, in order. A chain of order 0 has none.
    pub(super) absorbing: Vec<u32>,
    /// The first context with each head. Like the sums, it is made when it is first needed.
    index: OnceLock<HashMap<u64, usize>>,
    sums: OnceLock<Sums>,
}

/// What decides the next symbol after a context.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Row {
    /// The counts of the context with this place, and the prior.
    Seen(usize),
    /// The prior alone.
    Unseen,
    /// The context ends in this absorbing symbol.
    Absorbed(u32),
}

#[derive(Debug, Clone)]
struct Sums {
    /// For each window, the count of those before it with the same context.
    counts: Vec<f64>,
    /// For each symbol, the base probability of those before it.
    base: Vec<f64>,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.counts == other.counts
            && self.prior == other.prior
            && self.absorbing == other.absorbing
    }
}

impl Table {
    pub(super) fn new(counts: Counts, prior: Vec<f64>, absorbing: &[u32]) -> Result<Self> {
        let prior_total: f64 = prior.iter().sum();
        let proper = prior.iter().all(|&alpha| alpha > 0.0) && prior_total.is_finite();
        let needed = "must be positive and finite, or all 0 for maximum likelihood";
        ensure!(proper || prior.iter().all(|&alpha| alpha == 0.0), "the prior's counts {needed}");
        let total = prior_total + counts.totals.iter().sum::<f64>();
        ensure!(total.is_finite(), "the counts must have a finite sum");
        let absorbing = if counts.order > 0 { absorbing.to_vec() } else { Vec::new() };
        let (index, sums) = Default::default();
        Ok(Self { counts, prior, prior_total, absorbing, index, sums })
    }

    pub(super) fn without_prior(&self) -> Self {
        let prior = vec![0.0; self.n_symbols()];
        Self { prior, prior_total: 0.0, sums: OnceLock::new(), ..self.clone() }
    }

    pub(super) fn order(&self) -> usize {
        self.counts.order
    }

    pub(super) fn n_symbols(&self) -> usize {
        self.prior.len()
    }

    /// The row of `context`.
    #[inline]
    pub(super) fn row(&self, context: &[u32]) -> Row {
        self.row_ending(context.last().copied().unwrap_or(0), self.find(context))
    }

    /// The row of the context that was seen with this place.
    pub(super) fn row_at(&self, place: usize) -> Row {
        match self.absorbing.is_empty() {
            true => Row::Seen(place),
            false => self.row_ending(self.counts.symbol(place, self.order() - 1), Some(place)),
        }
    }

    #[inline]
    fn row_ending(&self, last: u32, place: Option<usize>) -> Row {
        match self.absorbing.binary_search(&last) {
            Ok(_) => Row::Absorbed(last),
            Err(_) => place.map_or(Row::Unseen, Row::Seen),
        }
    }

    #[inline]
    fn row_of_head(&self, head: u64) -> Row {
        self.row_ending(self.counts.packing.split_last(head).1, self.find_head(head))
    }

    /// The place of `context`, if it was seen.
    #[inline]
    pub(super) fn find(&self, context: &[u32]) -> Option<usize> {
        let (counts, (head, tail)) = (&self.counts, self.counts.split(context));
        let first = self.find_head(head)?;
        if tail.is_empty() {
            return Some(first);
        }
        let key = |context: usize| (counts.heads[context], counts.tail(context));
        // Long contexts seldom share a head, so the search widens from the first that has it.
        let is_before = |context: usize| context < counts.len() && key(context) < (head, tail);
        let (mut found, mut stride) = (first, 1);
        while is_before(found + stride - 1) {
            (found, stride) = (found + stride, 2 * stride);
        }
        while stride > 1 {
            stride /= 2;
            found += if is_before(found + stride - 1) { stride } else { 0 };
        }
        (found < counts.len() && key(found) == (head, tail)).then_some(found)
    }

    /// The row of the context of each window in `run`.
    #[inline]
    pub(super) fn find_rows(&self, run: &[u32], found: &mut [Row]) {
        let (packing, order) = (self.counts.packing, self.order());
        if order < packing.capacity() {
            for (found, number) in found.iter_mut().zip(packing.windows(run, order + 1)) {
                *found = self.row_of_head(packing.split_last(number).0);
            }
        } else {
            for (found, context) in found.iter_mut().zip(run.windows(order)) {
                *found = self.row(context);
            }
        }
    }

    #[inline]
    fn find_head(&self, head: u64) -> Option<usize> {
        let index = || self.counts.heads.iter().copied().zip(0..self.counts.len()).rev().collect();
        self.index.get_or_init(index).get(&head).copied()
    }

    /// Where the window of a context and `symbol` is or would be, and whether it was seen.
    #[inline]
    fn locate(&self, context: usize, symbol: u32) -> (usize, bool) {
        let windows = self.counts.windows(context);
        let place = self.counts.symbols[windows.clone()].binary_search(&symbol);
        (windows.start + place.unwrap_or_else(|place| place), place.is_ok())
    }

    /// How often `symbol` followed a context.
    #[inline]
    pub(super) fn count(&self, context: usize, symbol: u32) -> f64 {
        let (window, is_seen) = self.locate(context, symbol);
        if is_seen { self.counts.counts[window] } else { 0.0 }
    }

    #[inline]
    pub(super) fn base(&self, symbol: u32) -> f64 {
        if self.prior_total > 0.0 {
            self.prior[symbol as usize] / self.prior_total
        } else {
            (self.n_symbols() as f64).recip()
        }
    }

    /// The count of a context with that of its prior.
    #[inline]
    pub(super) fn weight(&self, context: usize) -> f64 {
        self.counts.totals[context] + self.prior_total
    }

    #[inline(always)]
    pub(super) fn probability(&self, row: Row, symbol: u32) -> f64 {
        match row {
            Row::Seen(context) => {
                (self.count(context, symbol) + self.prior[symbol as usize]) / self.weight(context)
            }
            Row::Unseen => self.base(symbol),
            Row::Absorbed(last) => f64::from(symbol == last),
        }
    }

    pub(super) fn probabilities(&self, row: Row) -> Vec<f64> {
        let Row::Seen(context) = row else {
            return (0..self.n_symbols() as u32)
                .map(|symbol| self.probability(row, symbol))
                .collect();
        };
        let (mut counts, weight) = (self.prior.clone(), self.weight(context));
        self.counts.successors(context).for_each(|(next, count)| counts[next as usize] += count);
        counts.into_iter().map(|count| count / weight).collect()
    }

    /// A table of this `size`, by the windows' numbers.
    pub(super) fn ln_probability_of_every_window(&self, size: usize) -> Vec<f64> {
        let (mut every, row) = (vec![0.0; size], self.counts.packing.append(1, 0) as usize);
        every.par_chunks_mut(row).with_min_len(1 + (1 << 12) / row).enumerate().for_each(
            |(head, row)| {
                let probabilities = self.probabilities(self.row_of_head(head as u64));
                row.iter_mut()
                    .zip(probabilities)
                    .for_each(|(log, probability)| *log = probability.ln());
            },
        );
        every
    }

    /// The probability of a lower symbol than `symbol`.
    pub(super) fn probability_below(&self, row: Row, symbol: u32) -> f64 {
        let (sums, base) = (&self.sums().counts, self.sums().base[symbol as usize]);
        let context = match row {
            Row::Seen(context) => context,
            Row::Unseen => return base,
            Row::Absorbed(last) => return f64::from(last < symbol),
        };
        let (window, _) = self.locate(context, symbol);
        let is_past = window == self.counts.windows(context).end;
        let count = if is_past { self.counts.totals[context] } else { sums[window] };
        (count + self.prior_total * base) / self.weight(context)
    }

    /// The symbol that a `uniform` draw from [0, 1) picks after a context.
    #[inline]
    pub(super) fn pick(&self, row: Row, mut uniform: f64) -> u32 {
        let place = |sums: &[f64], at: f64| sums[1..].partition_point(|&sum| sum <= at);
        if let Row::Absorbed(last) = row {
            return last;
        }
        if let Row::Seen(context) = row {
            let (count, total) = (uniform * self.weight(context), self.counts.totals[context]);
            if count < total || self.prior_total == 0.0 {
                let windows = self.counts.windows(context);
                return self.counts.symbols
                    [windows.start + place(&self.sums().counts[windows], count)];
            }
            uniform = (count - total) / self.prior_total;
        }
        place(&self.sums().base, uniform) as u32
    }

    #[inline]
    fn sums(&self) -> &Sums {
        let before = |sum: &mut f64, term: f64| Some(std::mem::replace(sum, *sum + term));
        self.sums.get_or_init(|| {
            let counts = |context| self.counts.successors(context).map(|(_, count)| count);
            Sums {
                counts: (0..self.counts.len())
                    .flat_map(|at| counts(at).scan(0.0, before))
                    .collect(),
                base: self.probabilities(Row::Unseen).into_iter().scan(0.0, before).collect(),
            }
        })
    }
}
