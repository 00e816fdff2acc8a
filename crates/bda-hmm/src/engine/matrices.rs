//! Powers and exponentials of eight small matrices at once, with their derivatives.
//!
//! No entry is negative and nothing is subtracted, so the smallest probabilities keep their digits,
//! and the same code works in logs.
//!
//! The derivatives give the E-step. Let the data before and after a step have the messages α and β,
//! so that the likelihood is α f(A) β. Its derivative by A(i, j) is entry (j, i) of the derivative
//! of f at A along the matrix β α.

use bda_core::simd::{LANES, Simd, f64x8};
use bda_core::{Rows, dispatch};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::lane::Lanes;

/// One number for each of eight rows.
pub(crate) type Cell = [f64; LANES];

/// The columns that a product works on together. Each row is filled out to a multiple of it.
const TILE: usize = 4;
/// An exponential's series is summed over an interval in which a state is left at most this often.
const SERIES_REACH: f64 = 0.25;

/// Eight square matrices, and perhaps the derivative of each along some direction.
#[derive(Clone)]
pub(crate) struct Matrices {
    side: usize,
    arithmetic: Arithmetic,
    values: Vec<[Cell; TILE]>,
    /// Empty if no derivative is wanted.
    slopes: Vec<[Cell; TILE]>,
}

impl Matrices {
    /// The matrices with these entries, as `arithmetic` holds them.
    pub(crate) fn from_fn(
        side: usize,
        arithmetic: Arithmetic,
        entry: impl Fn(usize, usize) -> Cell,
    ) -> Self {
        let tiles = side.div_ceil(TILE);
        let mut values = vec![[[arithmetic.encode(0.0); LANES]; TILE]; side * tiles];
        for (row, cells) in values.as_flattened_mut().chunks_exact_mut(tiles * TILE).enumerate() {
            cells[..side]
                .iter_mut()
                .enumerate()
                .for_each(|(column, cell)| *cell = entry(row, column));
        }
        Self { side, arithmetic, values, slopes: Vec::new() }
    }

    /// The direction β α, from the messages at the places `8 × vector` onward.
    pub(crate) fn of_messages(
        [alpha, beta]: [Rows; 2],
        vector: usize,
        arithmetic: Arithmetic,
    ) -> Self {
        Self::from_fn(alpha.width(), arithmetic, |to, from| {
            let [alpha, beta] =
                [alpha.column(from), beta.column(to)].map(|all| &all[vector * LANES..][..LANES]);
            std::array::from_fn(|lane| arithmetic.times(alpha[lane], beta[lane]))
        })
    }

    fn place(&self, row: usize, column: usize) -> usize {
        row * self.side.next_multiple_of(TILE) + column
    }

    pub(crate) fn value(&self, row: usize, column: usize) -> Cell {
        self.values.as_flattened()[self.place(row, column)]
    }

    pub(crate) fn slope(&self, row: usize, column: usize) -> Cell {
        self.slopes.as_flattened()[self.place(row, column)]
    }

    /// The identity, with a derivative of 0 if this has one.
    fn identity(&self) -> Self {
        let [zero, one] = [0.0, 1.0].map(|p| [self.arithmetic.encode(p); LANES]);
        let identity =
            Self::from_fn(self.side, self.arithmetic, |i, j| if i == j { one } else { zero });
        Self { slopes: vec![[zero; TILE]; self.slopes.len()], ..identity }
    }

    /// The product with `right`, with no derivative.
    pub(crate) fn times(&self, right: &Self) -> Self {
        let mut product = Self { values: self.values.clone(), slopes: Vec::new(), ..*self };
        product.set_product(self, right, 0.0);
        product
    }

    /// Becomes `left` × `right` + `diagonal` × I.
    fn set_product(&mut self, left: &Self, right: &Self, diagonal: f64) {
        let diagonal = self.arithmetic.encode(diagonal);
        match self.arithmetic {
            Arithmetic::Scaled => {
                dispatch!(simd => self.multiply::<_, Scaled>(simd, left, right, diagonal))
            }
            Arithmetic::Log => {
                dispatch!(simd => self.multiply::<_, Log>(simd, left, right, diagonal))
            }
            Arithmetic::Max => {
                dispatch!(simd => self.multiply::<_, Max>(simd, left, right, diagonal))
            }
        }
    }

    #[inline(always)]
    fn multiply<S: Simd, A: Semiring>(
        &mut self,
        simd: S,
        left: &Self,
        right: &Self,
        diagonal: f64,
    ) {
        let (side, tiles) = (self.side, self.side.div_ceil(TILE));
        let zeros = [f64x8::all(simd, A::ZERO); TILE];
        for row in 0..side {
            let first = row * tiles * TILE;
            let values = &left.values.as_flattened()[first..][..side];
            for tile in 0..tiles {
                let mut sums = zeros;
                if tile == row / TILE {
                    for (column, sum) in sums.iter_mut().enumerate() {
                        *sum =
                            f64x8::all(simd, if column == row % TILE { diagonal } else { A::ZERO });
                    }
                }
                let sums = add_row::<S, A>(simd, sums, values, &right.values[tile..], tiles);
                write_tile(sums, &mut self.values[row * tiles + tile]);
                if A::SMOOTHS && !self.slopes.is_empty() {
                    let slopes = &left.slopes.as_flattened()[first..][..side];
                    let sums = add_row::<S, A>(simd, zeros, values, &right.slopes[tile..], tiles);
                    let sums = add_row::<S, A>(simd, sums, slopes, &right.values[tile..], tiles);
                    write_tile(sums, &mut self.slopes[row * tiles + tile]);
                }
            }
        }
    }

    /// Scales each row to sum to 1. Rounding would otherwise double with each squaring.
    fn normalise(&mut self) {
        match self.arithmetic {
            Arithmetic::Scaled => dispatch!(simd => self.normalise_with::<_, Scaled>(simd)),
            _ => dispatch!(simd => self.normalise_with::<_, Log>(simd)),
        }
    }

    #[inline(always)]
    fn normalise_with<S: Simd, A: Semiring>(&mut self, simd: S) {
        let pitch = self.side.next_multiple_of(TILE);
        let mut slopes = self.slopes.as_flattened_mut().chunks_exact_mut(pitch);
        for row in self.values.as_flattened_mut().chunks_exact_mut(pitch) {
            let inverse = A::inverse(simd, A::total::<S, f64x8<S>>(simd, row));
            for cells in [row, slopes.next().unwrap_or_default()] {
                for cell in cells {
                    A::times(f64x8::read(simd, cell), inverse).write(cell);
                }
            }
        }
    }

    /// Each matrix to its own whole power, by repeated squaring.
    fn power(mut self, mut exponents: Cell) -> Self {
        let arithmetic = self.arithmetic;
        let sum = |row, lane| {
            (0..self.side).map(|to| arithmetic.decode(self.value(row, to)[lane])).sum::<f64>()
        };
        let is_stochastic = arithmetic != Arithmetic::Max
            && (0..self.side * LANES).all(|at| (sum(at / LANES, at % LANES) - 1.0).abs() < 1e-6);
        let (mut power, mut spare) = (self.identity(), self.clone());
        loop {
            spare.set_product(&power, &self, 0.0);
            let cells = power.values.iter_mut().chain(&mut power.slopes).flatten();
            for (cell, product) in cells.zip(spare.values.iter().chain(&spare.slopes).flatten()) {
                let is_odd = |lane: &usize| exponents[*lane] % 2.0 == 1.0;
                (0..LANES).filter(is_odd).for_each(|lane| cell[lane] = product[lane]);
            }
            exponents = exponents.map(|exponent| (exponent / 2.0).floor());
            if exponents == [0.0; LANES] {
                return power;
            }
            spare.set_product(&self, &self, 0.0);
            std::mem::swap(&mut self, &mut spare);
            if is_stochastic {
                self.normalise();
            }
        }
    }

    /// exp(Q t), by uniformisation (Jensen's method) with scaling and squaring. Equal rates, which
    /// leave Q without a full set of eigenvectors, are no special case.
    ///
    /// `rates` has Q's entries row by row, with 0 on the diagonal. The derivative is by Q.
    pub(crate) fn exponential(
        rates: &[Cell],
        elapsed: Cell,
        arithmetic: Arithmetic,
        direction: Option<&Self>,
    ) -> Self {
        let side = rates.len().isqrt();
        let add = |a: Cell, b: &Cell| std::array::from_fn(|lane| a[lane] + b[lane]);
        let leaving: Vec<Cell> =
            rates.chunks_exact(side).map(|row| row.iter().fold([0.0; LANES], add)).collect();
        let fastest: Cell =
            std::array::from_fn(|lane| leaving.iter().fold(0.0, |most, own| own[lane].max(most)));
        let reach = (0..LANES).fold(0.0, |most, lane| (fastest[lane] * elapsed[lane]).max(most));
        let squarings = (reach / SERIES_REACH).log2().ceil().clamp(0.0, 1e3) as i32;
        let share = 0.5f64.powi(squarings);
        let interval = elapsed.map(|time| time * share);

        // Q + λI has no negative entry. Normalising the rows takes the λ out again.
        let mut shifted = Self::from_fn(side, arithmetic, |from, to| {
            let rate = |lane: usize| match from == to {
                true => fastest[lane] - leaving[from][lane],
                false => rates[from * side + to][lane],
            };
            std::array::from_fn(|lane| arithmetic.encode(rate(lane) * interval[lane]))
        });
        if let Some(direction) = direction {
            let interval = interval.map(|time| arithmetic.encode(time));
            let scaled = |cell: Cell| {
                std::array::from_fn(|lane| arithmetic.times(cell[lane], interval[lane]))
            };
            shifted.slopes = direction.values.iter().map(|tile| tile.map(scaled)).collect();
        }
        // A state that is several moves away first appears that many terms into the series.
        let (mut terms, mut last) = (0u32, 1.0);
        while last > 1e-14 && terms < 20 {
            terms += 1;
            last *= reach * share / f64::from(terms);
        }
        let (mut sum, mut spare, mut coefficient) = (shifted.identity(), shifted.clone(), 1.0);
        for term in (1..terms + side.min(16) as u32).rev() {
            coefficient *= f64::from(term);
            spare.set_product(&shifted, &sum, coefficient);
            std::mem::swap(&mut sum, &mut spare);
        }
        sum.normalise();
        for _ in 0..squarings {
            spare.set_product(&sum, &sum, 0.0);
            std::mem::swap(&mut sum, &mut spare);
            sum.normalise();
        }
        sum
    }
}

/// `sums`, plus the product of `row` with one tile of columns, whose rows are `pitch` tiles apart.
#[inline(always)]
fn add_row<S: Simd, A: Semiring>(
    simd: S,
    mut sums: [f64x8<S>; TILE],
    row: &[Cell],
    columns: &[[Cell; TILE]],
    pitch: usize,
) -> [f64x8<S>; TILE] {
    for (index, factor) in row.iter().enumerate() {
        let (factor, tile) = (f64x8::read(simd, factor), &columns[index * pitch]);
        for column in 0..TILE {
            let (sum, other) = (sums[column], f64x8::read(simd, &tile[column]));
            sums[column] = if A::SUMS_IN_PAIRS {
                A::plus_product(sum, factor, other)
            } else {
                A::add(simd, sum, factor + other)
            };
        }
    }
    sums
}

#[inline(always)]
fn write_tile<S: Simd>(sums: [f64x8<S>; TILE], tile: &mut [Cell; TILE]) {
    for column in 0..TILE {
        sums[column].write(&mut tile[column]);
    }
}

/// Whether any of some steps of a discrete chain is longer than one.
pub(super) fn has_hole(elapsed: &[f64]) -> bool {
    elapsed.iter().fold(false, |any, &steps| any | (steps > 1.0))
}

/// Each vector of `elapsed` that has a hole: its index and its numbers of steps.
fn holes(elapsed: &[f64]) -> impl Iterator<Item = (usize, Cell)> {
    let vectors = elapsed.as_chunks::<LANES>().0.iter().enumerate();
    vectors
        .filter(|(_, steps)| has_hole(*steps))
        .map(|(vector, steps)| (vector, steps.map(|n| n.max(1.0))))
}

fn matrices_at(weights: Rows, vector: usize, arithmetic: Arithmetic) -> Matrices {
    let states = weights.width().isqrt();
    Matrices::from_fn(states, arithmetic, |from, to| {
        weights.column(from * states + to).as_chunks().0[vector]
    })
}

/// Raises the matrix of each step to the power of its length. `weights` has a column for each entry.
pub(super) fn cross_holes(
    states: usize,
    elapsed: &[f64],
    arithmetic: Arithmetic,
    weights: &mut [f64],
) {
    for (vector, steps) in holes(elapsed) {
        let power = matrices_at(Rows::from_columns(weights, states * states), vector, arithmetic)
            .power(steps);
        for (entry, column) in weights.chunks_exact_mut(elapsed.len()).enumerate() {
            column.as_chunks_mut().0[vector] = power.value(entry / states, entry % states);
        }
    }
}

/// Writes the expected number of each move within each hole to that move's column of `out`.
pub(super) fn count_in_holes(
    single_steps: Rows,
    elapsed: &[f64],
    messages: [Rows; 2],
    arithmetic: Arithmetic,
    out: &mut [f64],
) {
    for (vector, steps) in holes(elapsed) {
        let single = matrices_at(single_steps, vector, arithmetic);
        let slopes = Matrices::of_messages(messages, vector, arithmetic).values;
        let power = Matrices { slopes, ..single.clone() }.power(steps);
        for (entry, column) in out.chunks_exact_mut(elapsed.len()).enumerate() {
            let (from, to) = (entry / single.side, entry % single.side);
            let (weight, slope) = (single.value(from, to), power.slope(to, from));
            column.as_chunks_mut::<LANES>().0[vector] = std::array::from_fn(|lane| {
                arithmetic.decode(arithmetic.times(weight[lane], slope[lane]))
            });
        }
    }
}
