//! The weight, mean and centred scatter matrix of several columns.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::centring::{HEAVY_CANCELLATION, MOST_PASSES, require_sizes, write_scaled};
use super::{Moments, Weighted};
use crate::family::kernels::derived;
use crate::simd::{self, LANES, Scratch, prelude::*};
use crate::special::weighted_mean;
use crate::{Error, Result, Rows, Statistic};

/// The weight, mean and centred scatter matrix of some rows.
///
/// Where part of a row was missing, it holds expectations under the state that accumulated it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Scatter {
    weight: f64,
    mean: Vec<f64>,
    /// A square matrix by column, of which the lower triangle counts.
    lower: Vec<f64>,
    /// The moments of what was really observed in each column, kept by uncorrelated states only.
    pub(crate) observed: Vec<Moments>,
}

#[derive(Deserialize)]
struct Fields {
    weight: f64,
    mean: Vec<f64>,
    lower: Vec<f64>,
    observed: Vec<Moments>,
}

impl TryFrom<Fields> for Scatter {
    type Error = Error;

    fn try_from(Fields { weight, mean, lower, observed }: Fields) -> Result<Self> {
        require_sizes(weight, lower.len() == mean.len().pow(2) && observed.len() == mean.len())?;
        Ok(Self { weight, mean, lower, observed })
    }
}

impl Scatter {
    /// The statistic of no rows.
    pub fn new(width: usize) -> Self {
        let (mean, lower) = (vec![0.0; width], vec![0.0; width * width]);
        Self { weight: 0.0, mean, lower, observed: vec![Moments::default(); width] }
    }

    /// The statistic of uncorrelated columns with these means and variances.
    pub(crate) fn of_independent(
        weight: f64,
        columns: impl ExactSizeIterator<Item = (f64, f64)>,
    ) -> Self {
        let width = columns.len();
        let mut scatter = Self { weight, ..Self::new(width) };
        for (index, (mean, variance)) in columns.enumerate() {
            scatter.mean[index] = mean;
            scatter.lower[index * (width + 1)] = variance * weight;
        }
        scatter
    }

    /// The statistic that has this weight, mean and centred scatter.
    pub(crate) fn of(weight: f64, mean: &DVector<f64>, scatter: &DMatrix<f64>) -> Self {
        Self {
            weight,
            mean: mean.as_slice().to_vec(),
            lower: scatter.as_slice().to_vec(),
            ..Self::new(mean.len())
        }
    }

    /// Σ w.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Σ w x / Σ w, or 0 with no weight.
    pub fn mean(&self) -> DVector<f64> {
        DVector::from_column_slice(&self.mean)
    }

    /// Σ w (x − mean)(x − mean)ᵀ.
    pub fn scatter(&self) -> DMatrix<f64> {
        let width = self.mean.len();
        DMatrix::from_fn(width, width, |i, j| self.lower[i.min(j) * width + i.max(j)])
    }

    /// Σ w (x − `centre`)(x − `centre`)ᵀ.
    #[doc(hidden)]
    pub fn scatter_about(&self, centre: &DVector<f64>) -> DMatrix<f64> {
        let gap = (self.mean() - centre) * self.weight.sqrt();
        self.scatter() + &gap * gap.transpose()
    }

    /// Adds to the scatter a matrix that is given by column, of which the lower triangle counts.
    pub(crate) fn widen(&mut self, entries: impl Iterator<Item = f64>) {
        self.lower.iter_mut().zip(entries).for_each(|(entry, more)| *entry += more);
    }

    /// Takes in weighted `rows`, of which only those of weight 0 may have missing values. It takes
    /// one pass if `guess` is near the mean.
    pub(crate) fn add_near(&mut self, guess: &[f64], rows: Rows, weights: &[f64]) {
        let width = self.mean.len();
        let roots = derived!([weights] => |[w]| w.sqrt());
        let mut centre = Scratch::copy_of(if self.weight > 0.0 { &self.mean } else { guess });
        for pass in 1..=MOST_PASSES {
            let sums = Sums::about(&centre, rows, &roots);
            if sums.weight() == 0.0 {
                return;
            }
            let mut settled = true;
            for (column, centre) in centre.iter_mut().enumerate() {
                let mean = *centre + sums.shift(column);
                settled &= mean == *centre || self.keeps_digits(&sums, column, mean);
                *centre = mean;
            }
            if settled || pass == MOST_PASSES {
                for j in 0..width {
                    let (shift, lower) = (sums.shift(j), &mut self.lower[j * width..][j..width]);
                    let raw = sums.column(j + 1)[j + 1..].iter().zip(&sums.column(0)[j + 1..]);
                    for (entry, (product, sum)) in lower.iter_mut().zip(raw) {
                        *entry += product - sum * shift;
                    }
                }
                return self.move_mean(sums.weight(), &centre);
            }
        }
    }

    fn keeps_digits(&self, sums: &Sums, column: usize, mean: f64) -> bool {
        let squares = sums.column(column + 1)[column + 1];
        let own = squares - sums.column(0)[column + 1] * sums.shift(column);
        let between = self.weight.min(sums.weight()) / 2.0 * (mean - self.mean[column]).powi(2);
        self.lower[column * (self.mean.len() + 1)] + own + between >= HEAVY_CANCELLATION * squares
    }

    /// Takes in `weight` at the point `mean`.
    fn move_mean(&mut self, weight: f64, mean: &[f64]) {
        let (width, total) = (mean.len(), self.weight + weight);
        let share = weight / total;
        for j in 0..width {
            let scaled_gap = self.weight * share * (mean[j] - self.mean[j]);
            let lower = &mut self.lower[j * width..][j..width];
            for (entry, (new, old)) in lower.iter_mut().zip(mean[j..].iter().zip(&self.mean[j..])) {
                *entry += scaled_gap * (new - old);
            }
            self.mean[j] = weighted_mean((self.mean[j], self.weight), (mean[j], weight));
        }
        self.weight = total;
    }
}

/// The weighted products of the columns [1, x − centre], as a lower triangle.
struct Sums {
    products: Scratch,
    size: usize,
}

impl Sums {
    fn about(centre: &[f64], rows: Rows, roots: &[f64]) -> Self {
        let (size, stride) = (centre.len() + 1, rows.len().next_multiple_of(LANES).max(LANES));
        let mut scaled = Scratch::new(size * stride);
        let (first, later) = scaled.split_at_mut(stride);
        first[..rows.len()].copy_from_slice(roots);
        first[rows.len()..].fill(0.0);
        for (column, out) in later.chunks_exact_mut(stride).enumerate() {
            write_scaled(rows.column(column), centre[column], roots, out);
        }
        let mut products = Scratch::filled(size * size, 0.0);
        simd::add_lower_squares(Rows::from_columns(&scaled, size), &mut products);
        Self { products, size }
    }

    fn column(&self, column: usize) -> &[f64] {
        &self.products[column * self.size..][..self.size]
    }

    fn weight(&self) -> f64 {
        self.products[0]
    }

    /// How far the mean of `column` lies from the centre.
    fn shift(&self, column: usize) -> f64 {
        self.products[column + 1] / self.weight()
    }
}

impl Statistic for Scatter {
    fn merge(&mut self, other: &Self) {
        if other.weight > 0.0 {
            self.widen(other.lower.iter().copied());
            self.move_mean(other.weight, &other.mean);
            self.observed.merge(&other.observed);
        }
    }
}

impl Weighted for Scatter {
    fn total_weight(&self) -> f64 {
        self.weight
    }
}
