//! Symbols packed into a number. Windows of one length sort as their numbers do.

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
