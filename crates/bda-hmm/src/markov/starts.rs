//! The contexts with which sequences began.

use bda_core::distribution::Categorical;
use rand::{Rng, RngExt};

use super::counting::count_windows;
use super::packing::Packing;
use crate::Result;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Starts {
    /// In sorted order, with how often each was seen.
    pub(super) counted: Vec<(Vec<u32>, f64)>,
    shares: Option<Categorical>,
}

impl Starts {
    /// Adds up weighted `contexts` of one `order`.
    pub(super) fn of(packing: Packing, order: usize, contexts: Vec<(&[u32], f64)>) -> Result<Self> {
        let counts = (order > 0).then(|| count_windows(packing, order, contexts)).transpose()?;
        Self::new(counts.iter().flat_map(|counts| counts.unpacked()).collect())
    }

    pub(super) fn new(counted: Vec<(Vec<u32>, f64)>) -> Result<Self> {
        let counts: Vec<_> = counted.iter().map(|(_, count)| *count).collect();
        let shares =
            (!counts.is_empty()).then(|| Categorical::from_weights(&counts)).transpose()?;
        Ok(Self { counted, shares })
    }

    /// One of them, as often as it was seen.
    pub(super) fn draw(&self, rng: &mut dyn Rng) -> Option<&[u32]> {
        let place: usize = rng.sample(self.shares.as_ref()?);
        Some(&self.counted[place].0)
    }
}
