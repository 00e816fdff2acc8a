//! A table of posterior probabilities, with a row for each row of the data.

use std::fmt;
use std::ops::Index;

use memmap2::MmapMut;
use nalgebra::{DMatrixView, Dyn};

/// From this size on, a table asks for huge pages. Faulting in ordinary ones takes the kernel as
/// long as the probabilities take to work out.
const LARGE_BYTES: usize = 4 << 20;

/// Probabilities given all the data. Index it by `(row, column)`, or view it as a matrix.
pub struct Posteriors {
    storage: Storage,
    shape: (usize, usize),
}

enum Storage {
    Heap(Vec<f64>),
    Mapped(MmapMut),
}

impl Posteriors {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let bytes = rows * columns * size_of::<f64>();
        let mapped = (bytes >= LARGE_BYTES).then(|| MmapMut::map_anon(bytes).ok()).flatten();
        // This is only advice, and the table works as well if it is refused.
        #[cfg(target_os = "linux")]
        let mapped = mapped.inspect(|map| drop(map.advise(memmap2::Advice::HugePage)));
        let storage =
            mapped.map_or_else(|| Storage::Heap(vec![0.0; rows * columns]), Storage::Mapped);
        Self { storage, shape: (rows, columns) }
    }

    /// The table as a matrix, without a copy.
    pub fn matrix(&self) -> DMatrixView<'_, f64> {
        DMatrixView::from_slice_generic(self.values(), Dyn(self.shape.0), Dyn(self.shape.1))
    }

    /// One column, such as a state's probability at every row. Panics if there is no such column.
    pub fn column(&self, column: usize) -> &[f64] {
        assert!(column < self.shape.1, "no column {column} among {}", self.shape.1);
        &self.values()[column * self.shape.0..][..self.shape.0]
    }

    fn values(&self) -> &[f64] {
        match &self.storage {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }

    /// The columns, one after another.
    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        match &mut self.storage {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => bytemuck::cast_slice_mut(bytes),
        }
    }
}

impl Index<(usize, usize)> for Posteriors {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.column(column)[row]
    }
}

impl Clone for Posteriors {
    fn clone(&self) -> Self {
        Self { storage: Storage::Heap(self.values().to_vec()), shape: self.shape }
    }
}

impl PartialEq for Posteriors {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.values() == other.values()
    }
}

impl fmt::Debug for Posteriors {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Posteriors")
            .field("shape", &self.shape)
            .field("values", &self.values())
            .finish()
    }
}
