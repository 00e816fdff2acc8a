//! Where the delimiters, quotes and line ends of a block are.

use bda_core::simd::fearless_simd::u8x64;
use bda_core::simd::prelude::*;

const WORD: usize = 64;

/// One bit per byte of a block, set at each delimiter, quote and line end.
pub(super) struct Marks(Vec<u64>);

impl Marks {
    pub(super) fn new(block: &[u8], delimiter: u8) -> Self {
        let (whole, rest) = block.as_chunks::<WORD>();
        let mut last = [b'x'; WORD];
        last[..rest.len()].copy_from_slice(rest);
        let mut words = vec![0; whole.len() + 1];
        bda_core::dispatch!(simd => {
            for (word, bytes) in words.iter_mut().zip(whole.iter().chain([&last])) {
                let bytes = u8x64::from_slice(simd, bytes);
                let line_ends = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
                *word = (line_ends | bytes.simd_eq(delimiter) | bytes.simd_eq(b'"')).to_bitmask();
            }
        });
        Self(words)
    }

    /// The places of the marks from `start` on.
    #[inline(always)]
    pub(super) fn from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut index = start / WORD;
        let mut bits = self.0[index] & (u64::MAX << (start % WORD));
        std::iter::from_fn(move || {
            while bits == 0 {
                index += 1;
                bits = *self.0.get(index)?;
            }
            let place = index * WORD + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(place)
        })
    }
}
