//! How often each symbol followed each context. Memory follows the windows that were seen.

use std::ops::Range;

/// The contexts that were seen, in sorted order, each with the symbols that followed it, in order.
/// A context and one such symbol make a *window*. Both are known by their place in that order.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Counts {
    pub(super) packing: Packing,
    pub(super) order: usize,
    /// As many of the first symbols of each context as a number holds, and then any others.
    pub(super) heads: Vec<u64>,
    tails: Vec<u32>,
    /// Each context's first window, and its count.
    firsts: Vec<usize>,
    pub(super) totals: Vec<f64>,
    /// Each window's last symbol, and its count.
    pub(super) symbols: Vec<u32>,
    pub(super) counts: Vec<f64>,
}

impl Counts {
    /// No counts yet, and room for so many `windows`.
    pub(super) fn new(packing: Packing, order: usize, windows: usize) -> Self {
        let contexts = packing.table_size(order, windows).unwrap_or(windows);
        Self {
            packing,
            order,
            heads: Vec::with_capacity(contexts),
            tails: Vec::new(),
            firsts: Vec::with_capacity(contexts),
            totals: Vec::with_capacity(contexts),
            symbols: Vec::with_capacity(windows),
            counts: Vec::with_capacity(windows),
        }
    }

    /// Adds a window that sorts after all those so far.
    #[inline(always)]
    pub(super) fn push(&mut self, (head, tail): (u64, &[u32]), symbol: u32, count: f64) {
        let is_same =
            self.heads.last() == Some(&head) && (tail.is_empty() || self.tails.ends_with(tail));
        match self.totals.last_mut() {
            Some(total) if is_same => *total += count,
            _ => {
                self.heads.push(head);
                self.tails.extend_from_slice(tail);
                self.firsts.push(self.symbols.len());
                self.totals.push(count);
            }
        }
        self.symbols.push(symbol);
        self.counts.push(count);
    }

    /// The number of contexts.
    pub(super) fn len(&self) -> usize {
        self.heads.len()
    }

    fn head_length(&self) -> usize {
        self.order.min(self.packing.capacity())
    }

    /// A context as it is stored: its head and its tail.
    #[inline]
    pub(super) fn split<'a>(&self, context: &'a [u32]) -> (u64, &'a [u32]) {
        let (head, tail) = context.split_at(self.head_length());
        (self.packing.pack(head), tail)
    }

    #[inline]
    pub(super) fn tail(&self, context: usize) -> &[u32] {
        let length = self.order - self.head_length();
        &self.tails[context * length..][..length]
    }

    /// One symbol of a context, counted from the oldest.
    pub(super) fn symbol(&self, context: usize, place: usize) -> u32 {
        match place.checked_sub(self.head_length()) {
            Some(place) => self.tail(context)[place],
            None => self.packing.symbol(self.heads[context], self.head_length() - 1 - place),
        }
    }

    pub(super) fn context(&self, context: usize) -> Vec<u32> {
        (0..self.order).map(|place| self.symbol(context, place)).collect()
    }

    #[inline]
    pub(super) fn windows(&self, context: usize) -> Range<usize> {
        self.firsts[context]..self.firsts.get(context + 1).copied().unwrap_or(self.symbols.len())
    }

    /// The symbols that followed a context, with their counts.
    #[inline]
    pub(super) fn successors(&self, context: usize) -> impl Iterator<Item = (u32, f64)> + use<'_> {
        self.windows(context).map(|window| (self.symbols[window], self.counts[window]))
    }

    /// The symbols of every window, with its count.
    pub(super) fn unpacked(&self) -> impl Iterator<Item = (Vec<u32>, f64)> {
        (0..self.len()).flat_map(move |context| {
            let symbols = self.context(context);
            (self.successors(context))
                .map(move |(next, count)| ([&symbols, &[next][..]].concat(), count))
        })
    }
}

/// Symbols packed into a number. Windows of one length sort as their numbers do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Packing {
    bits: usize,
}

impl Packing {
    pub(super) fn new(n_symbols: usize) -> Self {
        Self { bits: n_symbols.max(2).next_power_of_two().ilog2() as usize }
    }

    /// The most symbols that a number can hold.
    pub(super) fn capacity(self) -> usize {
        (u64::BITS as usize - 1) / self.bits
    }

    /// How many numbers the windows of this `length` can have, if that is no more than `limit`.
    pub(super) fn table_size(self, length: usize, limit: usize) -> Option<usize> {
        1usize.checked_shl((self.bits * length) as u32).filter(|size| *size <= limit)
    }

    #[inline]
    pub(super) fn pack(self, window: &[u32]) -> u64 {
        window.iter().fold(0, |number, &symbol| self.append(number, symbol))
    }

    #[inline]
    pub(super) fn append(self, number: u64, symbol: u32) -> u64 {
        number << self.bits | u64::from(symbol)
    }

    /// The last `length` symbols of `number`.
    #[inline]
    pub(super) fn suffix(self, number: u64, length: usize) -> u64 {
        number & ((1 << (self.bits * length)) - 1)
    }

    /// All but the last symbol, and that symbol.
    #[inline]
    pub(super) fn split_last(self, number: u64) -> (u64, u32) {
        (number >> self.bits, self.suffix(number, 1) as u32)
    }

    /// The symbol that has `later` ones after it.
    #[inline]
    pub(super) fn symbol(self, number: u64, later: usize) -> u32 {
        self.split_last(number >> (self.bits * later)).1
    }

    /// The number of each window of this `length` in `run`, which is at least as long.
    #[inline]
    pub(super) fn windows(self, run: &[u32], length: usize) -> impl Iterator<Item = u64> {
        let (context, rest) = run.split_at(length - 1);
        let mut number = self.pack(context);
        rest.iter().map(move |&symbol| {
            number = self.append(number, symbol);
            self.suffix(number, length)
        })
    }
}
