//! Small vectors and square matrices, padded with zeros to a size that is known at compile time.
//!
//! A step of the filter is a few dozen short loops. With fixed lengths they unroll and vectorise,
//! and nothing is allocated.

use std::ops::{Add, Deref, DerefMut, Mul, Sub};

use nalgebra::DMatrix;

use super::lanes::{Lanes, Plain, widened};

#[derive(Clone, Copy)]
pub(super) struct Vector<const N: usize>([f64; N]);

impl<const N: usize> Vector<N> {
    pub(super) const ZERO: Self = Self([0.0; N]);

    #[inline(never)]
    pub(super) fn new(values: &[f64]) -> Self {
        let mut vector = Self::ZERO;
        vector[..values.len()].copy_from_slice(values);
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
    pub(super) fn abs(self) -> Self {
        self.zip_with(&self, |x, _| x.abs())
    }

    #[inline]
    pub(super) fn add_scaled(&mut self, term: &Self, factor: f64) {
        Plain.add_scaled(self, term, factor);
    }

    #[inline]
    pub(super) fn dot(&self, other: &Self) -> f64 {
        Plain.dot(self, other)
    }

    /// The size that [`dot`](Self::dot) would have if no terms cancelled.
    #[inline(never)]
    pub(super) fn dot_bound(&self, other: &Self) -> f64 {
        self.abs().dot(&other.abs())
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

/// A square matrix. It dereferences to its columns, without those of the padding.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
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

    #[inline(never)]
    pub(super) fn new(matrix: &DMatrix<f64>) -> Self {
        let mut padded = Self::zeros(matrix.ncols());
        let columns = matrix.as_slice().chunks(matrix.nrows());
        padded.iter_mut().zip(columns).for_each(|(to, from)| *to = Vector::new(from));
        padded
    }

    pub(super) fn unpadded(&self) -> DMatrix<f64> {
        unpadded(self, self.len())
    }

    /// The smallest sizes are never padded, which lets the compiler drop their loops.
    #[inline(always)]
    fn size(&self) -> usize {
        if N <= 2 { N } else { self.size.min(N) }
    }

    /// The transpose of an upper triangular matrix.
    #[inline(always)]
    pub(super) fn transposed_upper(&self) -> Self {
        let mut transposed = Self::zeros(self.size);
        for column in 0..if N <= 12 { N } else { self.size() } {
            for row in 0..column + 1 {
                transposed.columns[row][column] = self.columns[column][row];
            }
        }
        transposed
    }

    pub(super) fn transposed(&self) -> Self {
        let mut transposed = Self::zeros(self.size);
        (0..self.size()).for_each(|row| transposed.columns[row] = self.row(row));
        transposed
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Vector<N> {
        Vector(std::array::from_fn(|column| self.columns[column][row]))
    }

    /// Copies the upper triangle to the lower.
    pub(super) fn mirror(&mut self) {
        for column in 0..self.size() {
            (0..column).for_each(|row| self.columns[row][column] = self.columns[column][row]);
        }
    }

    #[inline]
    pub(super) fn times(&self, vector: &Vector<N>) -> Vector<N> {
        widened!(N, lanes => self.combination(lanes, vector))
    }

    #[inline]
    pub(super) fn product(&self, other: &Self) -> Self {
        widened!(N, lanes => {
            let mut product = Self::zeros(self.size);
            for index in 0..self.size() {
                product.columns[index] = self.combination(lanes, &other.columns[index]);
            }
            product
        })
    }

    /// Skips the zeros among many `weights`, since large models are often sparse.
    #[inline(always)]
    fn combination(&self, lanes: impl Lanes, weights: &Vector<N>) -> Vector<N> {
        let mut sum = self.columns[0] * weights[0];
        for index in 1..self.size() {
            if N <= 12 || weights[index].to_bits() != 0 {
                lanes.add_scaled(&mut sum, &self.columns[index], weights[index]);
            }
        }
        sum
    }

    /// The transpose, times `vector`.
    #[inline]
    pub(super) fn dots(&self, vector: &Vector<N>) -> Vector<N> {
        widened!(N, lanes => {
            let mut dots = Vector::ZERO;
            for index in 0..self.size() {
                dots[index] = lanes.dot(&self.columns[index], vector);
            }
            dots
        })
    }

    /// Adds `left` × `right`ᵀ.
    #[inline]
    pub(super) fn add_outer(&mut self, left: &Vector<N>, right: &Vector<N>) {
        widened!(N, lanes => {
            let left = *left;
            for index in 0..self.size() {
                lanes.add_scaled(&mut self.columns[index], &left, right[index]);
            }
        });
    }

    #[inline]
    pub(super) fn add_scaled(&mut self, other: &Self, factor: f64) {
        widened!(N, lanes => for index in 0..self.size() {
            lanes.add_scaled(&mut self.columns[index], &other.columns[index], factor);
        });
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

/// The matrix of these `columns`, cut to so many `rows`.
#[inline(never)]
pub(super) fn unpadded<const N: usize>(columns: &[Vector<N>], rows: usize) -> DMatrix<f64> {
    let mut values = Vec::with_capacity(rows * columns.len());
    columns.iter().for_each(|column| values.extend_from_slice(&column[..rows]));
    DMatrix::from_vec(rows, columns.len(), values)
}
