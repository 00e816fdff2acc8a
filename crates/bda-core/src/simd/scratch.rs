//! Working space that a kernel borrows for the length of one call.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use super::Buffer;

/// A thread keeps no buffer of more values than this.
const LARGEST_KEPT: usize = 1 << 18;

thread_local! {
    static SPARE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// A slice that starts on a cache line, and goes back to its thread's pool when dropped.
///
/// Allocating and zeroing a column costs about as much as a cheap kernel does.
#[derive(Debug)]
pub struct Scratch(Buffer);

impl Scratch {
    /// Room for `len` values. They start as whatever the last borrower left.
    pub fn new(len: usize) -> Self {
        let mut buffer = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        buffer.resize(len);
        Self(buffer)
    }

    /// `len` copies of `value`.
    pub fn filled(len: usize, value: f64) -> Self {
        let mut scratch = Self::new(len);
        scratch.fill(value);
        scratch
    }

    /// A copy of `values`.
    pub fn copy_of(values: &[f64]) -> Self {
        let mut scratch = Self::new(values.len());
        scratch.copy_from_slice(values);
        scratch
    }
}

impl Deref for Scratch {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.capacity() <= LARGEST_KEPT {
            let buffer = std::mem::take(&mut self.0);
            // While a thread ends its pool may be gone, and then the buffer is simply freed.
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
        }
    }
}
