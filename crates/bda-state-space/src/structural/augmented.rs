//! A structural model's likelihood and gradient, by the augmented Kalman filter (de Jong, 1991).
//!
//! A diffuse start adds an unknown combination of known series to the data: a constant, a line,
//! seasonal patterns and the predictors. The filter whitens those beside the data, and generalised
//! least squares takes them out. The pass back is the disturbance smoother (Durbin and Koopman).
//!
//! With one column and a few variances, covariances need no square roots, so this filter can keep
//! the transition sparse. A fit spends its time here. All else uses the general filter.

use std::f64::consts::TAU;
use std::ops::Range;

use bda_core::Rows;
use bda_core::simd::{Simd, dispatch};
use nalgebra::{DMatrix, DVector};

use super::sparse::{Table, Transition, add_scaled, dot, padded};
use super::{Block, Component, Placed, Structural};
use crate::kalman::LnLikelihood;

/// A series with less than this share of its size outside the span of others is among them.
const DEPENDENT: f64 = 1e-11;
/// With less than this, its coefficient would be vast, and mostly rounding error.
const BARELY_APART: f64 = 1e-6;

/// One sequence, with the series that its diffuse start may add.
pub(crate) struct Design {
    /// A padded column for each row: an orthonormal basis of those series, and then what least
    /// squares leaves of the data. It is 0 where the row is missing.
    series: DMatrix<f64>,
    observed: Vec<bool>,
    /// The diffuse states that the sequence determines, one for each series of the basis.
    pub(crate) states: Vec<usize>,
    /// The diffuse states that it determines barely, or not at all.
    pub(crate) doubtful: Vec<usize>,
    /// The series of the determined states, and then the data, in terms of the basis.
    triangle: DMatrix<f64>,
    /// The number of rows that are not missing.
    count: usize,
    /// Whether the series account for the data, to rounding.
    pub(crate) is_exact: bool,
}

impl Design {
    pub(crate) fn new(structural: &Structural, rows: Rows) -> Self {
        let observed: Vec<_> =
            (0..rows.len()).map(|row| rows.row(row).all(f64::is_finite)).collect();
        let mut columns = diffuse_series(structural, rows);
        columns.push((usize::MAX, DVector::from_column_slice(rows.column(0))));
        let mut triangle = DMatrix::zeros(columns.len(), columns.len());
        let (mut basis, mut states, mut is_exact) = (Vec::<DVector<f64>>::new(), Vec::new(), false);
        let mut doubtful = Vec::new();
        // Modified Gram-Schmidt. Each series is first scaled, so that its squares can be held.
        for (state, mut column) in columns {
            column.iter_mut().zip(&observed).filter(|pair| !pair.1).for_each(|(x, _)| *x = 0.0);
            let unit = column.amax().max(f64::MIN_POSITIVE);
            column /= unit;
            let (size, place) = (column.norm(), basis.len());
            for (index, earlier) in basis.iter().enumerate() {
                let share = earlier.dot(&column);
                column.axpy(-share, earlier, 1.0);
                triangle[(index, place)] = share * unit;
            }
            let left = column.norm();
            doubtful.extend((left <= BARELY_APART * size).then_some(state));
            if state == usize::MAX {
                is_exact = left <= 1e-14 * size;
                basis.push(column * unit);
            } else if left > DEPENDENT * size {
                triangle[(place, place)] = left * unit;
                basis.push(column / left);
                states.push(state);
            }
        }
        let entry = |index: usize, row: usize| basis.get(index).map_or(0.0, |column| column[row]);
        Self {
            series: DMatrix::from_fn(padded(basis.len()), rows.len(), entry),
            triangle: triangle.resize(states.len(), basis.len(), 0.0),
            count: observed.iter().filter(|&&seen| seen).count(),
            observed,
            states,
            doubtful,
            is_exact,
        }
    }
}

/// For each diffuse state, what a start of 1 in it adds to each row.
fn diffuse_series(structural: &Structural, rows: Rows) -> Vec<(usize, DVector<f64>)> {
    let mut all = Vec::new();
    for each in structural.placed().filter(|each| !each.component.is_stationary()) {
        if let Component::Regression(_) = each.component {
            let column = |column| DVector::from_column_slice(rows.column(column));
            all.extend(each.states.zip((1..rows.width()).map(column)));
        } else if let Some(block) = each.component.block(&structural.values[each.values]) {
            let size = each.states.len();
            let entries = block.transition.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
            let entries: Vec<_> = entries.map(|(at, &x)| (at % size, at / size, x)).collect();
            let mut series = DMatrix::zeros(size, rows.len() + 1);
            series.set_column(0, &block.loading);
            for row in 0..rows.len() {
                for &(to, from, entry) in &entries {
                    series[(from, row + 1)] += series[(to, row)] * entry;
                }
            }
            let series = series.columns(0, rows.len());
            all.extend(each.states.zip(series.row_iter().map(|row| row.transpose())));
        }
    }
    let diffuse = structural.diffuse_states();
    all.retain(|(state, _)| diffuse.contains(state));
    all
}

/// The components that noise drives. The others act only through the [`Design`].
pub(crate) struct System {
    block: Block,
    irregular: f64,
    /// The states that are part of the row, and those that are stationary.
    read: Vec<usize>,
    stationary: Range<usize>,
}

/// The derivatives of the log-likelihood by the entries of a [`System`]. Those by the transition and
/// the start are for the stationary states alone.
pub(crate) struct Score {
    irregular: f64,
    block: Block,
}

/// A pass forward over one sequence.
pub(crate) struct Filtered<'a> {
    system: &'a System,
    design: &'a Design,
    /// For each row: 1 / the sd of its prediction, and its covariance with the state times that.
    precisions: Vec<f64>,
    gains: Table,
    /// For each row, each series' prediction less its value, in sds.
    errors: DMatrix<f64>,
    /// For each row and stationary state, its filtered covariances and its mean in each series.
    covariances: Table,
    means: DMatrix<f64>,
    /// Each row combines the series into one of an orthonormal basis after whitening. The last
    /// gives the residual of generalised least squares.
    combinations: DMatrix<f64>,
    /// The density of the data with the diffuse start integrated out, but for a constant.
    pub(crate) ln_likelihood: LnLikelihood,
}

impl System {
    /// `None` if the autoregression is not stationary.
    pub(crate) fn new(structural: &Structural) -> Option<Self> {
        let mut block = structural.joined(Component::is_random)?;
        let (size, irregular) = (block.noise.len(), structural.values[0]);
        let stationary = structural.components.iter().filter(|each| each.is_stationary());
        let stationary = size - stationary.map(Component::states).sum::<usize>()..size;
        // A diffuse start absorbs any variance, and this one keeps the first rows from being exact.
        let variance = irregular + block.noise.sum();
        (0..stationary.start).for_each(|state| block.start[(state, state)] = variance);
        let read = (0..size).filter(|&state| block.loading[state] != 0.0).collect();
        Some(Self { block, irregular, read, stationary })
    }

    /// `None` if the model leaves some row no variance.
    pub(crate) fn filter<'a>(&'a self, design: &'a Design) -> Option<Filtered<'a>> {
        let ((width, length), size) = (design.series.shape(), self.block.noise.len());
        let (kept, rank) = (length * self.stationary.len(), design.states.len());
        let mut filtered = Filtered {
            system: self,
            design,
            precisions: vec![0.0; length],
            gains: Table::zeros(length, size),
            errors: DMatrix::zeros(width, length),
            covariances: Table::zeros(kept, size),
            means: DMatrix::zeros(width, kept),
            combinations: DMatrix::zeros(width, width),
            ln_likelihood: LnLikelihood::default(),
        };
        dispatch!(simd => filtered.run(simd));
        let Filtered { errors, combinations, precisions, .. } = &mut filtered;
        let mut products = DMatrix::zeros(width, width);
        let transposed = nalgebra::DMatrixView::from_slice_with_strides(
            errors.as_slice(),
            length,
            width,
            width,
            1,
        );
        products.gemm(1.0, errors, &transposed, 0.0);
        let factor = products.view((0, 0), (rank, rank)).cholesky()?;
        let inverse = factor.l().solve_lower_triangular(&DMatrix::identity(rank, rank))?;
        let coefficients = factor.solve(&products.view((0, rank), (rank, 1)));
        combinations.view_mut((0, 0), (rank, rank)).copy_from(&inverse);
        combinations.view_mut((rank, 0), (1, rank)).tr_copy_from(&-coefficients);
        combinations[(rank, rank)] = 1.0;
        *errors = &*combinations * &*errors;
        let rows = (design.count - rank) as f64;
        let ln_precisions: f64 = precisions.iter().filter(|&&x| x != 0.0).map(|x| x.ln()).sum();
        let ln_peak = ln_precisions - 0.5 * (factor.ln_determinant() + rows * TAU.ln());
        let squares = errors.row(rank).norm_squared();
        filtered.ln_likelihood = LnLikelihood { ln_peak, squares, rows };
        filtered.ln_likelihood.ln_density().is_finite().then_some(filtered)
    }
}

impl Filtered<'_> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S) {
        let System { block, irregular, read, stationary } = self.system;
        let (size, width) = (block.noise.len(), self.errors.nrows());
        let mut transition = Transition::new(&block.transition, width);
        let (mut means, mut covariance) = (Table::zeros(size, width), Table::zeros(size, size));
        for (state, column) in block.start.as_slice().chunks(size).enumerate() {
            covariance[state][..size].copy_from_slice(column);
        }
        for (row, values) in self.design.series.as_slice().chunks_exact(width).enumerate() {
            if self.design.observed[row] {
                let gain = &mut self.gains[row];
                let errors = &mut self.errors.as_mut_slice()[row * width..][..width];
                let variance = read.iter().fold(*irregular, |sum, &a| {
                    read.iter().fold(sum, |sum, &b| sum + covariance[a][b])
                });
                let precision = variance.sqrt().recip();
                add_scaled(simd, errors, values, -precision);
                for &state in read {
                    add_scaled(simd, gain, &covariance[state], precision);
                    add_scaled(simd, errors, &means[state], precision);
                }
                covariance.add_outer(simd, (0, 0), -1.0, [&gain[..size], gain]);
                means.add_outer(simd, (0, 0), -1.0, [&gain[..size], errors]);
                self.precisions[row] = precision;
            }
            for (place, state) in (row * stationary.len()..).zip(stationary.clone()) {
                self.covariances[place].copy_from_slice(&covariance[state]);
                self.means.as_mut_slice()[place * width..][..width].copy_from_slice(&means[state]);
            }
            transition.forward(simd, &mut means, &mut covariance);
            for (state, variance) in block.noise.as_slice().iter().enumerate() {
                covariance[state][state] += variance;
            }
        }
    }

    /// The estimates of the first row's [`Design::states`], and their standard errors. Only
    /// those of fixed components are right, since the others include the filter's own start.
    pub(crate) fn start(&self) -> Option<(DVector<f64>, DVector<f64>)> {
        let (triangle, rank) = (&self.design.triangle, self.design.states.len());
        let mut in_basis = self.combinations.view((0, 0), (rank + 1, rank)).transpose();
        in_basis.set_column(rank, &(triangle.column(rank) - in_basis.column(rank)));
        let solved = triangle.columns(0, rank).solve_upper_triangular(&in_basis)?;
        let sds = DVector::from_fn(rank, |state, _| solved.view((state, 0), (1, rank)).norm());
        Some((solved.column(rank).into(), sds))
    }

    /// The score, and each row's t statistics of an outlier there and of a level shift into it.
    pub(crate) fn score(&self) -> (Score, Vec<[f64; 2]>) {
        let means = &self.combinations * &self.means;
        dispatch!(simd => self.run_back(simd, means.as_slice()))
    }

    /// Each whitened series adds to the gradient just as the residual does.
    #[inline(always)]
    fn run_back<S: Simd>(&self, simd: S, means: &[f64]) -> (Score, Vec<[f64; 2]>) {
        let System { block, read, stationary, .. } = self.system;
        let (size, (width, length)) = (block.noise.len(), self.errors.shape());
        let mut transition = Transition::new(&block.transition, width);
        let (mut slopes, mut curvature) = (Table::zeros(size, width), Table::zeros(size, size));
        let (mut wide, mut narrow) = (vec![0.0; width], vec![0.0; padded(size)]);
        let noisy: Vec<_> = (0..size).filter(|&state| block.noise[state] > 0.0).collect();
        let (mut by, mut irregular) = (Block::zeros(size), 0.0);
        let (mut auxiliary, residual) = (vec![[f64::NAN; 2]; length + 1], self.design.states.len());
        for row in (0..length).rev() {
            for &state in &noisy {
                let squares = dot(simd, &slopes[state], &slopes[state]);
                by.noise[state] += 0.5 * (squares - curvature[state][state]);
            }
            auxiliary[row + 1][1] = t_statistic(simd, &slopes[0], residual, curvature[0][0]);
            for (place, from) in (row * stationary.len()..).zip(stationary.clone()) {
                transition.times(simd, &self.covariances[place], &mut narrow);
                slopes.combine(simd, 0, &narrow[..size], &mut wide);
                add_scaled(simd, &mut wide, &means[place * width..][..width], 1.0);
                for to in stationary.clone() {
                    by.transition[(to, from)] +=
                        dot(simd, &slopes[to], &wide) - dot(simd, &curvature[to], &narrow);
                }
            }
            transition.backward(simd, &mut slopes, &mut curvature);
            if self.design.observed[row] {
                let (precision, gain) = (self.precisions[row], &self.gains[row]);
                slopes.combine(simd, 0, &gain[..size], &mut wide);
                add_scaled(simd, &mut wide, &self.errors.as_slice()[row * width..][..width], 1.0);
                curvature.combine(simd, 0, &gain[..size], &mut narrow);
                let spread = 1.0 + dot(simd, &narrow, gain);
                irregular += 0.5 * precision * precision * (dot(simd, &wide, &wide) - spread);
                auxiliary[row][0] = -t_statistic(simd, &wide, residual, spread);
                read.iter().for_each(|&state| narrow[state] -= 0.5 * precision * spread);
                for &state in read {
                    add_scaled(simd, &mut slopes[state], &wide, -precision);
                    add_scaled(simd, &mut curvature[state], &narrow, -precision);
                    (0..size)
                        .for_each(|other| curvature[other][state] -= precision * narrow[other]);
                }
            }
        }
        for a in stationary.clone() {
            for b in stationary.clone() {
                by.start[(a, b)] = 0.5 * (dot(simd, &slopes[a], &slopes[b]) - curvature[a][b]);
            }
        }
        auxiliary.truncate(length);
        (Score { irregular, block: by }, auxiliary)
    }
}

/// The `residual` series' entry of `slopes`, over its sd: the root of what the other series leave of
/// `variance`. NaN if they leave nothing, as at an intervention that is in the model.
#[inline(always)]
fn t_statistic<S: Simd>(simd: S, slopes: &[f64], residual: usize, variance: f64) -> f64 {
    let left = variance - (dot(simd, slopes, slopes) - slopes[residual].powi(2));
    if left > 1e-6 * variance { slopes[residual] / left.sqrt() } else { f64::NAN }
}

impl Score {
    pub(crate) fn times(self, weight: f64) -> Self {
        let Block { transition, noise, loading, start } = self.block;
        let block = Block {
            transition: transition * weight,
            noise: noise * weight,
            loading,
            start: start * weight,
        };
        Self { irregular: self.irregular * weight, block }
    }

    pub(crate) fn plus(mut self, other: &Self) -> Self {
        self.irregular += other.irregular;
        self.block.transition += &other.block.transition;
        self.block.noise += &other.block.noise;
        self.block.start += &other.block.start;
        self
    }

    /// The change in the log-likelihood between two models close to this one, to first order.
    pub(crate) fn change(&self, from: &Structural, to: &Structural) -> Option<f64> {
        let (mut change, mut first) = (self.irregular * (to.values[0] - from.values[0]), 0);
        for Placed { component, states, values } in
            from.placed().filter(|each| each.component.is_random())
        {
            let (before, after) = (&from.values[values.clone()], &to.values[values]);
            if before != after {
                let (before, after, by) =
                    (component.block(before)?, component.block(after)?, &self.block);
                let (corner, shape) = ((first, first), before.start.shape());
                change += by.noise.rows(first, states.len()).dot(&(after.noise - before.noise))
                    + by.transition
                        .view(corner, shape)
                        .dot(&(after.transition - before.transition))
                    + by.start.view(corner, shape).dot(&(after.start - before.start));
            }
            first += states.len();
        }
        Some(change)
    }
}
