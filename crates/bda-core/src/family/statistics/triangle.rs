//! The triangular factor of several centred columns, for least squares without XᵀX.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::Weighted;
use super::centring::{require_sizes, write_scaled};
use crate::family::kernels::{largest, sum};
use crate::simd::{self, LANES, Scratch, f64x8, prelude::*};
use crate::special::weighted_mean;
use crate::{Error, Result, Statistic, dispatch};

/// Columns are padded to a multiple of this, so that a dot product has two vectors of sums.
const STEP: usize = 2 * LANES;

/// The weight and means of some columns, and the R of their QR decomposition once they are centred
/// and each row is scaled by the root of its weight. So RᵀR is their scatter matrix, but R keeps
/// twice the digits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
#[doc(hidden)]
pub struct Triangle {
    weight: f64,
    mean: Vec<f64>,
    /// R, by column.
    factor: Vec<f64>,
}

#[derive(Deserialize)]
struct Fields {
    weight: f64,
    mean: Vec<f64>,
    factor: Vec<f64>,
}

impl TryFrom<Fields> for Triangle {
    type Error = Error;

    fn try_from(Fields { weight, mean, factor }: Fields) -> Result<Self> {
        require_sizes(weight, !mean.is_empty() && factor.len() == mean.len().pow(2))?;
        Ok(Self { weight, mean, factor })
    }
}

impl Triangle {
    /// The statistic of no rows.
    pub fn new(width: usize) -> Self {
        Self { weight: 0.0, mean: vec![0.0; width], factor: vec![0.0; width * width] }
    }

    /// Σ w.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Each column's weighted mean, or 0 with no weight.
    pub fn mean(&self) -> DVector<f64> {
        DVector::from_column_slice(&self.mean)
    }

    /// R: upper triangular, with nothing negative on its diagonal.
    pub fn factor(&self) -> DMatrix<f64> {
        DMatrix::from_column_slice(self.mean.len(), self.mean.len(), &self.factor)
    }

    /// Takes in weighted `columns`, of which only rows of weight 0 may have missing values.
    pub(crate) fn add(&mut self, columns: &[&[f64]], weights: &[f64]) {
        let Some(heaviest) = heaviest(weights) else { return };
        let (len, stride) = (weights.len(), (weights.len() + 1).next_multiple_of(STEP));
        let mut roots = Scratch::filled(stride, 0.0);
        simd::pass!(&mut roots[..len], [weights] => |_, [w]| w.sqrt());
        let (mut block, mut mean) =
            (Scratch::new(columns.len() * stride), Scratch::new(columns.len()));
        let weight = sum(weights);
        for ((values, out), mean) in
            columns.iter().zip(block.chunks_exact_mut(stride)).zip(&mut *mean)
        {
            // About one of the values, so that a constant column comes out as exactly 0.
            let origin = values[heaviest];
            write_scaled(values, origin, &roots[..len], out);
            let shift = dot(out, &roots) / weight;
            add_multiple(out, -shift, &roots);
            *mean = origin + shift;
        }
        self.absorb(&mut block, weight, &mean);
    }

    /// Takes in rows that are centred on `mean` and scaled. Their columns lie end to end in
    /// `block`, each with a spare last row for the gap between the two means.
    fn absorb(&mut self, block: &mut [f64], weight: f64, mean: &[f64]) {
        let (width, total) = (mean.len(), self.weight + weight);
        let (stride, share) = (block.len() / width, weight / total);
        for ((column, own), &other) in block.chunks_exact_mut(stride).zip(&mut self.mean).zip(mean)
        {
            column[stride - 1] = (self.weight * share).sqrt() * (other - *own);
            *own = weighted_mean((*own, self.weight), (other, weight));
        }
        self.weight = total;
        for pivot in 0..width {
            self.reflect(pivot, &mut block[pivot * stride..], stride);
        }
    }

    /// The Householder reflection that moves the first column of `block` into row `pivot` of R.
    fn reflect(&mut self, pivot: usize, block: &mut [f64], stride: usize) {
        let width = self.mean.len();
        let (first, later) = block.split_at_mut(stride);
        let squares = dot(first, first);
        if squares == 0.0 {
            return;
        }
        let old = self.factor[pivot * width + pivot];
        let new = (old * old + squares).sqrt();
        self.factor[pivot * width + pivot] = new;
        for (index, column) in (pivot + 1..).zip(later.chunks_exact_mut(stride)) {
            let entry = &mut self.factor[index * width + pivot];
            let reflected = (old * *entry + dot(first, column)) / new;
            let multiple = -(*entry + reflected) / (old + new);
            *entry = reflected;
            add_multiple(column, multiple, first);
        }
    }
}

/// The first row of the greatest weight, if any has weight.
fn heaviest(weights: &[f64]) -> Option<usize> {
    let most = largest(weights);
    weights.iter().position(|&weight| weight == most).filter(|_| most > 0.0)
}

/// For columns whose length is a multiple of [`STEP`].
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_front, a_back), (b_front, b_back)) = (a.split_at(a.len() / 2), b.split_at(a.len() / 2));
    dispatch!(s => {
        let [front, back] = simd::fold(s, [f64x8::splat(s, 0.0); 2], [a_front, b_front, a_back, b_back],
            #[inline(always)] |[front, back], [a, b, c, d]| [a.mul_add(b, front), c.mul_add(d, back)]);
        (front + back).reduce_sum()
    })
}

fn add_multiple(column: &mut [f64], multiple: f64, of: &[f64]) {
    simd::pass!(column, [of] => |sum, [x]| x.mul_add(multiple, sum));
}

impl Statistic for Triangle {
    fn merge(&mut self, other: &Self) {
        if self.weight == 0.0 {
            self.clone_from(other);
        } else if other.weight > 0.0 {
            let width = self.mean.len();
            let stride = (width + 1).next_multiple_of(STEP);
            let mut block = Scratch::filled(width * stride, 0.0);
            for (out, column) in
                block.chunks_exact_mut(stride).zip(other.factor.chunks_exact(width))
            {
                out[..width].copy_from_slice(column);
            }
            self.absorb(&mut block, other.weight, &other.mean);
        }
    }
}

impl Weighted for Triangle {
    fn total_weight(&self) -> f64 {
        self.weight
    }
}
