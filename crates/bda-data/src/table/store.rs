//! Room for the values of a table.

use crate::error::{Result, invalid};
use bda_core::Rows;
use memmap2::MmapMut;
use rayon::prelude::*;

/// Columns that grow side by side in one mapping, so that they need no copy to become [`Rows`].
/// Room that is never written costs no memory.
#[derive(Debug)]
pub(super) struct Store {
    map: MmapMut,
    width: usize,
    capacity: usize,
    len: usize,
}

impl Store {
    /// An empty store with room for `capacity` rows.
    pub(super) fn new(width: usize, capacity: usize) -> Result<Self> {
        let capacity = capacity.max(1);
        let map = MmapMut::map_anon(width * capacity * size_of::<f64>());
        let map = map.map_err(|_| invalid!("there is not enough memory for the data"))?;
        // Faulting in small pages takes a fifth as long as parsing does. The advice may be refused.
        #[cfg(target_os = "linux")]
        drop(map.advise(memmap2::Advice::HugePage));
        Ok(Self { map, width, capacity, len: 0 })
    }

    pub(super) fn rows(&self) -> Rows<'_> {
        let values = &bytemuck::cast_slice(&self.map)[..self.width * self.capacity];
        Rows::from_columns(values, self.width).slice(0..self.len)
    }

    pub(super) fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.map)[column * self.capacity..][..self.len]
    }

    /// Drops rows from the end, or adds rows that are then to be filled in.
    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        if len > self.capacity {
            let mut larger = Self { len: self.len, ..Self::new(self.width, 2 * len)? };
            for column in 0..self.width {
                larger.column_mut(column).copy_from_slice(self.rows().column(column));
            }
            *self = larger;
        }
        self.len = len;
        Ok(())
    }

    /// A copy of these `rows`.
    pub(super) fn gather(&self, rows: &[u32]) -> Result<Self> {
        let mut gathered = Self { len: rows.len(), ..Self::new(self.width, rows.len())? };
        for column in 0..self.width {
            let values = self.rows().column(column);
            let places = gathered.column_mut(column).par_iter_mut().zip(rows).with_min_len(1 << 16);
            places.for_each(|(place, row)| *place = values[*row as usize]);
        }
        Ok(gathered)
    }

    pub(super) fn pop_column(&mut self) -> Vec<f64> {
        let last = self.rows().column(self.width - 1).to_vec();
        self.width -= 1;
        last
    }
}
