//! One cell of a block, as it is written.

use std::borrow::Cow;

/// The bytes between two delimiters.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Field<'a> {
    /// The cell, and the rest of its block.
    onward: &'a [u8],
    len: usize,
}

impl<'a> Field<'a> {
    /// The cell of `block` that is at `start`, when the next is at `next`.
    #[inline(always)]
    pub(super) fn new(block: &'a [u8], start: u32, next: u32) -> Self {
        Self { onward: &block[start as usize..], len: (next - start - 1) as usize }
    }

    /// As in the file.
    #[inline(always)]
    pub(super) fn raw(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    /// A short cell as one number, which no other text gives. Unlike bytes, it is compared and
    /// hashed with no branch on its length.
    #[inline(always)]
    pub(super) fn packed(self) -> Option<u128> {
        const MASKS: [u128; 16] = {
            let (mut masks, mut len) = ([0; 16], 1);
            while len < 16 {
                masks[len] = masks[len - 1] << 8 | 0xff;
                len += 1;
            }
            masks
        };
        let bytes = u128::from_le_bytes(*self.onward.first_chunk()?) & MASKS.get(self.len)?;
        Some(bytes | (self.len as u128) << 120)
    }

    /// Without the spaces and quotes around it. Quotes within it are still doubled.
    #[inline(always)]
    pub(super) fn trimmed(self) -> &'a [u8] {
        match self.raw().trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            text => text,
        }
    }

    /// The text that it stands for.
    #[inline]
    pub(super) fn text(self) -> Cow<'a, [u8]> {
        match (self.raw(), self.trimmed()) {
            ([b'"', rest @ ..], trimmed) if trimmed.contains(&b'"') => {
                let close = rest.iter().rposition(|byte| *byte == b'"').unwrap_or(0);
                let text = [&simd_csv::unescape(&rest[..close], b'"'), &rest[close + 1..]].concat();
                text.trim_ascii().to_vec().into()
            }
            (_, trimmed) => trimmed.into(),
        }
    }
}
