//! Which rows stand in which lanes, and copying between the two orders.

use std::ops::Range;

use bda_core::simd::{LANES, Simd, f64x8, prelude::*};
use bda_core::{Rows, dispatch};

/// Which way a sweep runs through time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// Two things in order of time, in the order in which a sweep meets them.
    #[inline(always)]
    pub(super) fn orient(self, earlier: usize, later: usize) -> (usize, usize) {
        if self == Self::Forward { (earlier, later) } else { (later, earlier) }
    }
}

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

    #[inline]
    pub(super) fn start(self, lane: usize) -> isize {
        self.first + (lane * self.spacing) as isize
    }

    /// Whether every place holds one of the first `rows` rows.
    pub(super) fn is_within(self, rows: usize) -> bool {
        self.first >= 0 && self.start(self.lanes - 1) as usize + self.steps <= rows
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
    pub(super) fn pieces(self, steps: usize) -> impl ExactSizeIterator<Item = Self> {
        self.pieces_toward(Direction::Forward, steps)
    }

    /// The same, in the order in which a sweep in `direction` meets them.
    pub(super) fn pieces_toward(
        self,
        direction: Direction,
        steps: usize,
    ) -> impl ExactSizeIterator<Item = Self> {
        (0..self.steps).step_by(steps).map(move |done| {
            let steps = steps.min(self.steps - done);
            let before =
                if direction == Direction::Forward { done } else { self.steps - done - steps };
            Self { first: self.first + before as isize, steps, ..self }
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
        if self.lanes == LANES && self.is_within(column.len()) {
            let lane = |lane| &column[self.start(lane) as usize..][..self.steps];
            let lanes: [_; LANES] = std::array::from_fn(lane);
            return dispatch!(simd => interleave(simd, lanes, out.as_chunks_mut().0));
        }
        out.fill(column[0]);
        for lane in 0..self.lanes {
            let (rows, step) = self.overlap(lane, 0..column.len());
            if self.lanes == 1 {
                out[step..][..rows.len()].copy_from_slice(&column[rows]);
            } else {
                let cells = out.as_chunks_mut::<LANES>().0[step..].iter_mut();
                cells.zip(&column[rows]).for_each(|(cell, value)| cell[lane % LANES] = *value);
            }
        }
    }

    /// Copies `columns` out of lane order into `out`, which has `width` values for each row from
    /// `first_row` on. Rows that it has no room for are left out.
    pub(super) fn scatter(self, columns: Rows, first_row: usize, width: usize, out: &mut [f64]) {
        let cells: Vec<_> =
            (0..columns.width()).map(|at| columns.column(at).as_chunks::<LANES>().0).collect();
        let (fours, rest) = cells.as_chunks::<4>();
        // Backward, as the chunks come, so that each lane is one stream through memory.
        dispatch!(_ => for step in (0..self.steps).rev() {
            let mut places = [0; LANES];
            for (lane, place) in places.iter_mut().enumerate() {
                let row = (self.start(lane) as usize + step).checked_sub(first_row);
                *place = row.map_or(out.len(), |row| row * width);
            }
            for (index, [a, b, c, d]) in fours.iter().enumerate() {
                let [a, b, c, d] = [&a[step], &b[step], &c[step], &d[step]];
                for lane in 0..LANES {
                    let place = places[lane] + 4 * index;
                    if let Some(out) = out.get_mut(place..place + 4) {
                        out.copy_from_slice(&[a[lane], b[lane], c[lane], d[lane]]);
                    }
                }
            }
            for (index, column) in rest.iter().enumerate() {
                for lane in 0..LANES {
                    if let Some(out) = out.get_mut(places[lane] + 4 * fours.len() + index) {
                        *out = column[step][lane];
                    }
                }
            }
        });
    }
}

/// Reading all the lanes together keeps eight cache misses under way at once.
#[inline(always)]
fn interleave<S: Simd>(simd: S, mut lanes: [&[f64]; LANES], out: &mut [[f64; LANES]]) {
    for lane in &mut lanes {
        *lane = &lane[..out.len()];
    }
    for (step, cell) in out.iter_mut().enumerate() {
        f64x8::from_fn(
            simd,
            #[inline(always)]
            |lane| lanes[lane][step],
        )
        .store_array(cell);
    }
}
