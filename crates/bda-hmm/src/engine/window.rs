//! Which rows stand in which lanes, and copying between the two orders.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::simd::LANES;

use super::moves::Direction;

/// Evenly spaced stretches of rows, one per lane. It may hang over either end of the data.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Window {
    /// The first row of the first lane.
    pub(super) first: isize,
    /// The distance from each lane's rows to the next one's.
    pub(super) spacing: usize,
    /// 1, or [`LANES`].
    pub(super) lanes: usize,
    pub(super) steps: usize,
}

impl Window {
    /// The number of places in it.
    pub(super) fn len(self) -> usize {
        self.lanes * self.steps
    }

    pub(super) fn start(self, lane: usize) -> isize {
        self.first + (lane * self.spacing) as isize
    }

    /// The `steps` steps that a sweep in `direction` meets just before this window.
    pub(super) fn approach(self, direction: Direction, steps: usize) -> Self {
        let first = match direction {
            Direction::Forward => self.first - steps as isize,
            Direction::Backward => self.first + self.steps as isize,
        };
        Self { first, steps, ..self }
    }

    /// The same rows in pieces of at most `steps` steps.
    pub(super) fn pieces(
        self,
        steps: usize,
    ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..self.steps).step_by(steps).map(move |done| Self {
            first: self.first + done as isize,
            steps: steps.min(self.steps - done),
            ..self
        })
    }

    /// The rows of `lane` that lie within `rows`, and the step of the first of them.
    #[inline]
    pub(super) fn overlap(self, lane: usize, rows: Range<usize>) -> (Range<usize>, usize) {
        let start = self.start(lane);
        let clamp = |row: isize| row.clamp(rows.start as isize, rows.end as isize) as usize;
        let inside = clamp(start)..clamp(start + self.steps as isize);
        let step = (inside.start as isize - start).clamp(0, self.steps as isize) as usize;
        (inside, step)
    }

    /// Copies `column` into lane order. Places outside the data repeat its first row, which any
    /// model that can produce the data can start with.
    pub(super) fn gather(self, column: &[f64], out: &mut [f64]) {
        if self.first < 0 || self.start(self.lanes - 1) as usize + self.steps > column.len() {
            out.fill(column[0]);
        }
        for lane in 0..self.lanes {
            let (rows, step) = self.overlap(lane, 0..column.len());
            if self.lanes == LANES {
                for (cell, value) in
                    out.as_chunks_mut::<LANES>().0[step..].iter_mut().zip(&column[rows])
                {
                    cell[lane % LANES] = *value;
                }
            } else {
                out[step..][..rows.len()].copy_from_slice(&column[rows]);
            }
        }
    }

    /// Copies `values` out of lane order into `out`, which holds the rows from `first_row` on.
    pub(super) fn scatter<T: Copy>(self, values: &[T], first_row: usize, out: &mut [T]) {
        let cells = values.as_chunks::<LANES>().0;
        dispatch!(_ => for lane in 0..LANES {
            let (rows, step) = self.overlap(lane, first_row..first_row + out.len());
            // Whole vectors are stored, so that many more cache misses can be under way at once.
            let (runs, rest) = out[rows.start - first_row..rows.end - first_row].as_chunks_mut::<LANES>();
            let (whole, last) = cells[step..].split_at(runs.len() * LANES);
            for (run, [a, b, c, d, e, f, g, h]) in runs.iter_mut().zip(whole.as_chunks().0) {
                *run = [a[lane], b[lane], c[lane], d[lane], e[lane], f[lane], g[lane], h[lane]];
            }
            rest.iter_mut().zip(last).for_each(|(value, cell)| *value = cell[lane]);
        });
    }
}
