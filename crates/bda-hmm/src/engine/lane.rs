//! The numbers that a recursion runs on: eight segments at once, or a single one.

use std::ops::{Add, Div, Mul, Sub};

use bda_core::simd::{self, LANES, Simd, f64x8, fearless_simd::mask64x8, prelude::*};

/// One value in each lane. `S` is the proof that the processor has the instructions for it.
pub(crate) trait Lanes<S: Copy>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The same values in memory.
    type Cell: Copy;

    fn cells(values: &[f64]) -> &[Self::Cell];
    fn cells_mut(values: &mut [f64]) -> &mut [Self::Cell];
    fn values(cells: &[Self::Cell]) -> &[f64];
    fn values_mut(cells: &mut [Self::Cell]) -> &mut [f64];
    fn all(simd: S, value: f64) -> Self;
    fn read(simd: S, cell: &Self::Cell) -> Self;
    fn write(self, cell: &mut Self::Cell);
    /// `self × factor + term`.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    fn larger(self, other: Self) -> Self;
    fn all_above(self, least: f64) -> bool;
    /// `other` in the lanes whose bit is set, and `self` in the rest.
    fn replace(self, lanes: u8, other: Self) -> Self;
    /// NaN where `other` is, and `self` elsewhere.
    fn nan_with(self, other: Self) -> Self;
    /// eˣ for x ≤ 0, and 0 for NaN.
    fn exp_nonpositive(self) -> Self;
    fn ln(self) -> Self;

    /// [`replace`](Self::replace) in each of `cells`.
    #[inline(always)]
    fn replace_each(simd: S, cells: &mut [Self::Cell], lanes: u8, other: Self) {
        for cell in cells {
            Self::read(simd, cell).replace(lanes, other).write(cell);
        }
    }
}

impl<S: Simd> Lanes<S> for f64x8<S> {
    type Cell = [f64; LANES];

    #[inline(always)]
    fn cells(values: &[f64]) -> &[Self::Cell] {
        values.as_chunks().0
    }
    #[inline(always)]
    fn cells_mut(values: &mut [f64]) -> &mut [Self::Cell] {
        values.as_chunks_mut().0
    }
    #[inline(always)]
    fn values(cells: &[Self::Cell]) -> &[f64] {
        cells.as_flattened()
    }
    #[inline(always)]
    fn values_mut(cells: &mut [Self::Cell]) -> &mut [f64] {
        cells.as_flattened_mut()
    }
    #[inline(always)]
    fn all(simd: S, value: f64) -> Self {
        Self::splat(simd, value)
    }
    #[inline(always)]
    fn read(simd: S, cell: &Self::Cell) -> Self {
        Self::load_array_ref(simd, cell)
    }
    #[inline(always)]
    fn write(self, cell: &mut Self::Cell) {
        self.store_array(cell);
    }
    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.max(other)
    }
    #[inline(always)]
    fn all_above(self, least: f64) -> bool {
        self.simd_gt(least).all_true()
    }
    #[inline(always)]
    fn replace(self, lanes: u8, other: Self) -> Self {
        mask64x8::from_bitmask(self.simd, lanes.into()).select(other, self)
    }
    #[inline(always)]
    fn nan_with(self, other: Self) -> Self {
        other.simd_eq(other).select(self, other)
    }
    #[inline(always)]
    fn exp_nonpositive(self) -> Self {
        simd::exp_nonpositive(self)
    }
    #[inline(always)]
    fn ln(self) -> Self {
        simd::ln(self)
    }
}

impl Lanes<()> for f64 {
    type Cell = f64;

    #[inline(always)]
    fn cells(values: &[f64]) -> &[f64] {
        values
    }
    #[inline(always)]
    fn cells_mut(values: &mut [f64]) -> &mut [f64] {
        values
    }
    #[inline(always)]
    fn values(cells: &[f64]) -> &[f64] {
        cells
    }
    #[inline(always)]
    fn values_mut(cells: &mut [f64]) -> &mut [f64] {
        cells
    }
    #[inline(always)]
    fn all((): (), value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn read((): (), cell: &f64) -> Self {
        *cell
    }
    #[inline(always)]
    fn write(self, cell: &mut f64) {
        *cell = self;
    }
    // Not `mul_add`, which is a slow library call on processors without it.
    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
    #[inline(always)]
    fn all_above(self, least: f64) -> bool {
        self > least
    }
    #[inline(always)]
    fn replace(self, lanes: u8, other: Self) -> Self {
        if lanes == 0 { self } else { other }
    }
    #[inline(always)]
    fn nan_with(self, other: Self) -> Self {
        if other.is_nan() { other } else { self }
    }
    // In logs one term usually dwarfs the rest, so these shortcuts spare most calls.
    #[inline(always)]
    fn exp_nonpositive(self) -> Self {
        match self {
            0.0 => 1.0,
            -708.0.. => self.exp(),
            _ => 0.0,
        }
    }
    #[inline(always)]
    fn ln(self) -> Self {
        if self == 1.0 { 0.0 } else { f64::ln(self) }
    }
}
