//! The transition probabilities: the counts of each context, and the prior that they update.

use std::ops::Range;

use super::counts::Counts;
use super::windows::Packing;
use crate::Result;
use crate::error::ensure;

/// A context that was seen.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Seen {
    /// Its windows in the counts.
    pub(super) windows: Range<usize>,
    pub(super) total: f64,
    key: u64,
}

/// The posterior predictive of the next symbol. It is a blend of the context's own frequencies
/// with a base distribution, the prior's mean, which is all that an unseen context has.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Table {
    pub(super) counts: Counts,
    pub(super) contexts: Vec<Seen>,
    /// Each window's count, plus those of the windows before it with the same context.
    pub(super) running: Vec<f64>,
    /// The Dirichlet prior's count for each symbol. All 0 for maximum likelihood.
    pub(super) prior: Vec<f64>,
    pub(super) prior_total: f64,
}

impl Table {
    pub(super) fn new(counts: Counts, prior: Vec<f64>) -> Result<Self> {
        let prior_total: f64 = prior.iter().sum();
        let proper = prior.iter().all(|&alpha| alpha > 0.0) && prior_total.is_finite();
        let needed = "must be positive and finite, or all 0 for maximum likelihood";
        ensure!(proper || prior.iter().all(|&alpha| alpha == 0.0), "the prior's counts {needed}");
        let (mut contexts, mut running) = (Vec::new(), counts.counts().to_vec());
        for windows in counts.groups() {
            windows.clone().skip(1).for_each(|window| running[window] += running[window - 1]);
            let key = key(&counts.window(windows.start)[..counts.length() - 1], prior.len());
            contexts.push(Seen { key, total: running[windows.end - 1], windows });
        }
        ensure!(
            contexts.iter().fold(prior_total, |sum, seen| sum + seen.total).is_finite(),
            "the counts must have a finite sum"
        );
        Ok(Self { counts, contexts, running, prior, prior_total })
    }

    pub(super) fn order(&self) -> usize {
        self.counts.length() - 1
    }

    pub(super) fn n_symbols(&self) -> usize {
        self.prior.len()
    }

    pub(super) fn context(&self, seen: &Seen) -> &[u32] {
        &self.counts.window(seen.windows.start)[..self.order()]
    }

    pub(super) fn find(&self, context: &[u32]) -> Option<&Seen> {
        let key = key(context, self.n_symbols());
        let from = &self.contexts[self.contexts.partition_point(|seen| seen.key < key)..];
        if self.order() <= Packing::new(self.n_symbols()).capacity() {
            return from.first().filter(|seen| seen.key == key);
        }
        Some(&from[from.binary_search_by(|seen| self.context(seen).cmp(context)).ok()?])
    }

    /// The symbols that followed a context, in order, with their counts.
    pub(super) fn successors(&self, seen: &Seen) -> impl Iterator<Item = (u32, f64)> + use<'_> {
        seen.windows.clone().map(|index| (self.last_symbol(index), self.counts.counts()[index]))
    }

    fn last_symbol(&self, window: usize) -> u32 {
        self.counts.window(window)[self.order()]
    }

    /// The last window of a context that ends in `symbol` or a lower one, or else its first.
    fn locate(&self, seen: &Seen, symbol: u32) -> usize {
        let Range { mut start, mut end } = seen.windows;
        while end - start > 1 {
            let middle = start.midpoint(end);
            if self.last_symbol(middle) <= symbol { start = middle } else { end = middle }
        }
        start
    }

    /// How often `symbol` followed a context.
    pub(super) fn count(&self, seen: &Seen, symbol: u32) -> f64 {
        let window = self.locate(seen, symbol);
        if self.last_symbol(window) == symbol { self.counts.counts()[window] } else { 0.0 }
    }

    /// How often a lower symbol did.
    pub(super) fn count_below(&self, seen: &Seen, symbol: u32) -> f64 {
        let window = self.locate(seen, symbol.saturating_sub(1));
        if self.last_symbol(window) < symbol { self.running[window] } else { 0.0 }
    }

    /// The symbol at which a context's running count passes `count`.
    pub(super) fn symbol_at(&self, seen: &Seen, count: f64) -> u32 {
        let Range { start, end } = seen.windows;
        self.last_symbol(start + self.running[start..end - 1].partition_point(|&sum| sum <= count))
    }

    pub(super) fn base(&self, symbol: u32) -> f64 {
        if self.prior_total > 0.0 {
            self.prior[symbol as usize] / self.prior_total
        } else {
            (self.n_symbols() as f64).recip()
        }
    }

    /// The probability of `symbol` after a context, which may not have been seen.
    pub(super) fn probability(&self, seen: Option<&Seen>, symbol: u32) -> f64 {
        let Some(seen) = seen else { return self.base(symbol) };
        (self.count(seen, symbol) + self.prior[symbol as usize]) / (seen.total + self.prior_total)
    }

    pub(super) fn probabilities(&self, context: &[u32]) -> Vec<f64> {
        let seen = self.find(context);
        (0..self.n_symbols() as u32).map(|symbol| self.probability(seen, symbol)).collect()
    }

    /// The log-probability of a window's last symbol, given the others.
    pub(super) fn ln_probability(&self, window: &[u32]) -> f64 {
        self.probability(self.find(&window[..self.order()]), window[self.order()]).ln()
    }
}

/// As much of a context as fits in a number, which is quicker to search by than the symbols are.
fn key(context: &[u32], n_symbols: usize) -> u64 {
    let packing = Packing::new(n_symbols);
    packing.pack(&context[..context.len().min(packing.capacity())])
}
