//! Small vectors and square matrices, padded with zeros to a size that is known at compile time.
//!
//! A step of the filter is a few dozen short loops. With fixed lengths they unroll and vectorise,
//! and nothing is allocated.

use std::ops::{Add, AddAssign, Deref, DerefMut, Mul, Sub, SubAssign};

use nalgebra::DMatrix;

/// Calls a function that is generic over `N`, with the least `N` that holds `dimensions`.
macro_rules! with_padding {
    ($dimensions:expr, $function:ident($($argument:expr),*)) => {
        match $dimensions {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            ..=4 => $function::<4>($($argument),*),
            ..=12 => $function::<12>($($argument),*),
            ..=24 => $function::<24>($($argument),*),
            _ => $function::<{ $crate::state_space::require::MAX_DIMENSIONS }>($($argument),*),
        }
    };
}
pub(super) use with_padding;

/// Runs `work` on the widest vector instructions at hand, if `N` is large enough to gain by them.
/// They change no bits, since nothing here fuses a product with a sum.
#[inline(always)]
pub(super) fn widened<const N: usize, T>(work: impl FnOnce() -> T) -> T {
    if const { N <= 4 } { work() } else { bda_core::dispatch!(_ => work()) }
}

#[derive(Clone, Copy)]
pub(super) struct Vector<const N: usize>([f64; N]);

impl<const N: usize> Vector<N> {
    pub(super) const ZERO: Self = Self([0.0; N]);

    pub(super) fn new<'a>(values: impl IntoIterator<Item = &'a f64>) -> Self {
        let mut vector = Self::ZERO;
        vector.iter_mut().zip(values).for_each(|(slot, value)| *slot = *value);
        vector
    }

    /// Combines two vectors entry by entry.
    #[inline(always)]
    pub(super) fn zip_with(mut self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        for index in 0..N {
            self.0[index] = combine(self.0[index], other.0[index]);
        }
        self
    }

    #[inline(always)]
    pub(super) fn dot(&self, other: &Self) -> f64 {
        if N < 4 {
            return (1..N).fold(self[0] * other[0], |sum, index| sum + self[index] * other[index]);
        }
        const { assert!(N < 4 || N.is_multiple_of(4)) };
        let mut sums = Vector::<4>::ZERO;
        for (ours, theirs) in self.as_chunks().0.iter().zip(other.as_chunks().0) {
            sums += Vector(*ours).zip_with(&Vector(*theirs), |a, b| a * b);
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    /// The size that [`dot`](Self::dot) would have if no terms cancelled.
    #[inline(always)]
    pub(super) fn dot_bound(&self, other: &Self) -> f64 {
        self.zip_with(other, |a, b| (a * b).abs()).dot(&Self([1.0; N]))
    }
}

impl<const N: usize> Deref for Vector<N> {
    type Target = [f64; N];
    #[inline(always)]
    fn deref(&self) -> &[f64; N] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Vector<N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64; N] {
        &mut self.0
    }
}

impl<const N: usize> Add for Vector<N> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip_with(&other, |a, b| a + b)
    }
}

impl<const N: usize> Sub for Vector<N> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip_with(&other, |a, b| a - b)
    }
}

impl<const N: usize> Mul<f64> for Vector<N> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self.zip_with(&self, |a, _| a * factor)
    }
}

impl<const N: usize> AddAssign for Vector<N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const N: usize> SubAssign for Vector<N> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// A square matrix. It dereferences to its columns, without those of the padding.
#[derive(Clone, Copy)]
pub(super) struct Matrix<const N: usize> {
    columns: [Vector<N>; N],
    size: usize,
}

impl<const N: usize> Matrix<N> {
    #[inline(always)]
    pub(super) fn zeros(size: usize) -> Self {
        Self { columns: [Vector::ZERO; N], size }
    }

    pub(super) fn identity(size: usize) -> Self {
        Self::new(&DMatrix::identity(size, size))
    }

    pub(super) fn new(matrix: &DMatrix<f64>) -> Self {
        let mut padded = Self::zeros(matrix.ncols());
        padded.iter_mut().zip(matrix.column_iter()).for_each(|(to, from)| *to = Vector::new(from));
        padded
    }

    pub(super) fn unpadded(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.len(), self.len(), |row, column| self[column][row])
    }

    /// The smallest sizes are never padded, which lets the compiler drop their loops.
    #[inline(always)]
    fn size(&self) -> usize {
        if N <= 2 { N } else { self.size.min(N) }
    }

    #[inline(always)]
    pub(super) fn times(&self, vector: &Vector<N>) -> Vector<N> {
        let mut product = self.columns[0] * vector[0];
        for index in 1..self.size() {
            product += self.columns[index] * vector[index];
        }
        product
    }

    #[inline(always)]
    pub(super) fn product(&self, other: &Self) -> Self {
        let mut product = *other;
        for column in product.iter_mut() {
            *column = self.times(column);
        }
        product
    }

    /// Adds `left` × `right`ᵀ.
    #[inline(always)]
    pub(super) fn add_outer(&mut self, left: Vector<N>, right: &Vector<N>) {
        self.iter_mut().zip(right.iter()).for_each(|(column, &factor)| *column += left * factor);
    }

    #[inline(always)]
    pub(super) fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.iter_mut().zip(other.iter()).for_each(|(column, &term)| *column += term * factor);
    }
}

impl<const N: usize> Deref for Matrix<N> {
    type Target = [Vector<N>];
    #[inline(always)]
    fn deref(&self) -> &[Vector<N>] {
        &self.columns[..self.size()]
    }
}

impl<const N: usize> DerefMut for Matrix<N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Vector<N>] {
        let size = self.size();
        &mut self.columns[..size]
    }
}
