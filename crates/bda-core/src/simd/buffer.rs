//! Reusable storage that starts on a cache line.

use std::ops::{Deref, DerefMut};

/// Values whose vectors never straddle two cache lines.
#[derive(Debug, Clone, Default)]
pub struct Buffer {
    storage: Vec<f64>,
    start: usize,
    len: usize,
}

impl Buffer {
    const LINE: usize = 64;
    const SLACK: usize = Self::LINE / size_of::<f64>();

    /// Makes room for `len` values, leaving whatever was there.
    #[inline]
    pub fn resize(&mut self, len: usize) -> &mut [f64] {
        if self.storage.len() < len + Self::SLACK {
            self.storage = vec![0.0; len + Self::SLACK];
            self.start = self.storage.as_ptr().align_offset(Self::LINE).min(Self::SLACK);
        }
        self.len = len;
        self
    }

    /// The number of values that it has allocated.
    pub fn capacity(&self) -> usize {
        self.storage.len()
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..][..self.len]
    }
}
