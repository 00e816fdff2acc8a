//! A table of posterior probabilities, with a row for each row of the data.

use std::fmt;
use std::ops::Index;

use memmap2::MmapMut;
use nalgebra::{DMatrixView, Dyn};

/// From this size on, a table asks for huge pages. Faulting in ordinary ones takes the kernel as
/// long as the probabilities take to work out. The allocator recycles smaller blocks.
const LARGE_BYTES: usize = 16 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// The probabilities of hidden states, with a row for each row of the data. Index it by `(row, column)`, or view it as a matrix.
pub struct Probabilities {
    storage: Storage,
    shape: (usize, usize),
}

enum Storage {
    Heap(Vec<f64>),
    Mapped(MmapMut),
}

impl Probabilities {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let bytes = rows * columns * size_of::<f64>();
        let mapped = (bytes >= LARGE_BYTES).then(|| on_huge_pages(bytes)).flatten();
        let storage =
            mapped.map_or_else(|| Storage::Heap(vec![0.0; rows * columns]), Storage::Mapped);
        Self { storage, shape: (rows, columns) }
    }

    /// The table as a matrix, without a copy.
    pub fn matrix(&self) -> DMatrixView<'_, f64, Dyn, Dyn> {
        let (rows, columns) = self.shape;
        DMatrixView::from_slice_with_strides(
            self.values(),
            rows,
            columns,
            columns,
            (rows > 0).into(),
        )
    }

    /// The probabilities at one row. Panics if there is no such row.
    pub fn row(&self, row: usize) -> &[f64] {
        assert!(row < self.shape.0, "no row {row} among {}", self.shape.0);
        &self.values()[row * self.shape.1..][..self.shape.1]
    }

    /// One column, such as a state's probability at every row. Panics if there is no such column.
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        assert!(column < self.shape.1, "no column {column} among {}", self.shape.1);
        self.values().chunks_exact(self.shape.1).map(move |row| row[column])
    }

    #[doc(hidden)]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let values = rows.iter().flat_map(|&row| self.row(row)).copied().collect();
        Self { storage: Storage::Heap(values), shape: (rows.len(), self.shape.1) }
    }

    pub(crate) fn scale(&mut self, rows: std::ops::Range<usize>, factor: f64) {
        let width = self.shape.1;
        self.values_mut()[rows.start * width..rows.end * width]
            .iter_mut()
            .for_each(|value| *value *= factor);
    }

    fn values(&self) -> &[f64] {
        match &self.storage {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => &bytemuck::cast_slice(bytes)[..self.shape.0 * self.shape.1],
        }
    }

    /// The rows, one after another.
    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        match &mut self.storage {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => {
                &mut bytemuck::cast_slice_mut(bytes)[..self.shape.0 * self.shape.1]
            }
        }
    }
}

fn on_huge_pages(bytes: usize) -> Option<MmapMut> {
    let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).ok()?;
    // This is only advice, and the table works as well if it is refused.
    #[cfg(target_os = "linux")]
    drop(map.advise(memmap2::Advice::HugePage));
    Some(map)
}

impl Index<(usize, usize)> for Probabilities {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.row(row)[column]
    }
}

impl Clone for Probabilities {
    fn clone(&self) -> Self {
        Self { storage: Storage::Heap(self.values().to_vec()), shape: self.shape }
    }
}

impl PartialEq for Probabilities {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.values() == other.values()
    }
}

impl fmt::Debug for Probabilities {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Probabilities")
            .field("shape", &self.shape)
            .field("values", &self.values())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_table_has_just_its_own_values() {
        let rows = LARGE_BYTES / 16 + 1;
        let mut table = Probabilities::zeros(rows, 2);
        *table.values_mut().last_mut().unwrap() = 0.5;
        assert_eq!((table[(rows - 1, 1)], table.matrix().sum()), (0.5, 0.5));
        assert!(table.clone() == table);
    }
}
