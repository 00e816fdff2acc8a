//! Columns that the transitions depend on, and the Newton step that fits their slopes.

use std::collections::HashMap;

use bda_core::distribution::Normal;
use bda_core::ensure;
use bda_core::family::{Domain, Moments, Parameter};
use bda_core::simd::{self, Scratch};
use bda_core::{Family, Rows, require};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::kind;
use crate::{Error, Result};

/// The most that the moves from one state × (predictors + 1) may be: its M-step solves a system of that size.
const MAX_COEFFICIENTS: usize = 160;

/// The effect of one column on the transitions.
///
/// The move from j to k into a row where the column is x has its probability multiplied by
/// exp(`slopes`\[j, k\] · (x − `centre`)), and the moves from j are then scaled to sum to 1. In
/// continuous time it is the rate that is multiplied, and x is that of the row before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Predictor {
    /// The value at which the chain has its plain transitions. A fit uses the column's mean.
    pub centre: f64,
    /// The change in the log-odds or log-rate of each move, per unit. A fit keeps the diagonal at 0.
    #[serde(with = "bda_core::lists::matrix")]
    pub slopes: DMatrix<f64>,
}

impl Predictor {
    /// A predictor with this `centre` and these `slopes`, which may be an array of rows.
    ///
    /// # Errors
    /// If the rows differ in length.
    pub fn new(centre: f64, slopes: impl bda_core::IntoMatrix) -> Result<Self> {
        Ok(Self { centre, slopes: slopes.into_matrix()? })
    }

    /// Requires that they suit a chain whose `possible` moves are above 0.
    pub(super) fn require_valid(predictors: &[Self], possible: &DMatrix<f64>) -> Result<()> {
        let states = possible.nrows();
        let widest = possible.map(|weight| usize::from(weight > 0.0)).column_sum().max();
        let size = (widest * (predictors.len() + 1)).max(states);
        ensure!(
            size <= MAX_COEFFICIENTS,
            "states × (transition predictors + 1) is {size}, above the limit of {MAX_COEFFICIENTS}"
        );
        for Self { centre, slopes } in predictors {
            ensure!(
                slopes.shape() == (states, states),
                "slopes must have {states} rows of {states}"
            );
            require::finite("centre", *centre)?;
            slopes.iter().try_for_each(|&slope| require::finite("a slope", slope).map(drop))?;
        }
        Ok(())
    }
}

/// How a predictor varies in the data.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PredictorRange {
    pub(crate) mean: f64,
    pub(crate) sd: f64,
    /// The furthest that it gets from its mean.
    reach: f64,
}

impl PredictorRange {
    pub(crate) fn of(rows: Rows, column: usize) -> Result<Self> {
        rows.require(column, "finite", f64::is_finite)?;
        let (values, mut moments) = (rows.columns(column..column + 1), Moments::default());
        Normal::default().accumulate(&mut moments, values, &vec![1.0; rows.len()]);
        let constant = |_| Error::Column {
            column,
            cause: "is constant, so it cannot predict the transitions or the stays".into(),
        };
        let normal = Normal::default().maximize(&moments).map_err(constant)?;
        let reach =
            values.column(0).iter().fold(0.0, |reach, x| (x - normal.mean()).abs().max(reach));
        Ok(Self { mean: normal.mean(), sd: normal.sd(), reach })
    }
}

/// The distinct rows of some predictors, so that a function of them is worked out once for each.
pub(super) struct Patterns {
    pub(super) distinct: Vec<Vec<f64>>,
    /// The place of each row among those.
    pub(super) places: Vec<usize>,
}

impl Patterns {
    /// A missing value is taken to be at its one of the `centres`.
    pub(super) fn of(rows: Rows, centres: &[f64]) -> Self {
        let mut known = HashMap::new();
        let mut distinct = Vec::new();
        let mut bits = Vec::new();
        let place = |row| {
            bits.clear();
            bits.extend(
                rows.row(row)
                    .zip(centres)
                    .map(|(x, centre)| if x.is_nan() { *centre } else { x }.to_bits()),
            );
            known.get(&bits).copied().unwrap_or_else(|| {
                known.insert(bits.clone(), distinct.len());
                distinct.push(bits.iter().copied().map(f64::from_bits).collect());
                distinct.len() - 1
            })
        };
        let places = (0..rows.len()).map(place).collect();
        Self { distinct, places }
    }
}

/// All of a chain's predictors. Their *terms* are a constant and then each of them less its centre.
#[derive(Debug, Clone, Default)]
pub(super) struct Predictors(pub(super) Vec<Predictor>);

/// The index of the pair `a`, `b` among all pairs, in either order.
pub(super) fn pair(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

impl Predictors {
    pub(super) fn terms(&self) -> usize {
        self.0.len() + 1
    }

    /// Adds the slopes' effect on one move to `out`, at each of `rows`.
    pub(super) fn add_effect(&self, from: usize, to: usize, rows: Rows, out: &mut [f64]) {
        for (index, Predictor { centre, slopes }) in self.0.iter().enumerate() {
            let (slope, centre) = (slopes[(from, to)], *centre);
            if slope != 0.0 {
                simd::pass!(out, [rows.column(index)] => |sum, [x]| sum + simd::observed(x, (x - centre) * slope));
            }
        }
    }

    /// `weights`, each multiplied by the effect on its move of the predictors' having these `values`.
    pub(super) fn scale(&self, weights: &DMatrix<f64>, values: &[f64]) -> DMatrix<f64> {
        weights.map_with_location(|from, to, weight| {
            let effect =
                |(each, x): (&Predictor, &f64)| each.slopes[(from, to)] * (x - each.centre);
            weight * self.0.iter().zip(values).map(effect).sum::<f64>().exp()
        })
    }

    /// The product of each [`pair`] of terms at each of `rows`, with a column each.
    pub(super) fn products(&self, rows: Rows) -> Scratch {
        let len = rows.len();
        let mut products = Scratch::new(pair(self.terms(), 0) * len);
        products[..len].fill(1.0);
        for (term, &Predictor { centre, .. }) in (1..).zip(&self.0) {
            let (earlier, own) = products.split_at_mut(pair(term, 0) * len);
            let (alone, with_others) = own[..(term + 1) * len].split_at_mut(len);
            simd::pass!(alone, [rows.column(term - 1)] => |_, [x]| simd::observed(x, x - centre));
            for (other, out) in (1..).zip(with_others.chunks_exact_mut(len)) {
                let other = if other == term { &*alone } else { &earlier[pair(other, 0) * len..] };
                simd::pass!(out, [&*alone, other] => |_, [x, y]| x * y);
            }
        }
        products
    }

    /// Each predictor's slopes, row by row. Those of a move that `is_free` are in these `units`.
    pub(super) fn parameters(
        &self,
        units: &[f64],
        is_free: impl Fn(usize, usize) -> bool,
    ) -> Vec<(usize, Parameter)> {
        let mut parameters = Vec::new();
        for (index, Predictor { slopes, .. }) in self.0.iter().enumerate() {
            let (name, unit) =
                (format!("transition_predictors.{index}.slopes"), units.get(index).unwrap_or(&1.0));
            for (from, row) in kind::row_parameters(&name, slopes, &Domain::Positive) {
                let units = (0..slopes.ncols())
                    .map(|to| if is_free(from, to) { *unit } else { 0.0 })
                    .collect();
                parameters.push((from, Parameter { domain: Domain::Real { units }, ..row }));
            }
        }
        parameters
    }

    pub(super) fn map_slopes(&self, mut map: impl FnMut(&DMatrix<f64>) -> DMatrix<f64>) -> Self {
        Self(
            self.0
                .iter()
                .map(|each| Predictor { centre: each.centre, slopes: map(&each.slopes) })
                .collect(),
        )
    }

    /// A step of Newton's method for the coefficients of some `moves`, as term by move. Only
    /// the terms that are `free` move.
    ///
    /// `gradient(a, product)` and `curvature(a, b, product)` give the derivatives of Q by the log-odds
    /// or log-rates of moves a and b, summed over the rows with one of the [`products`](Self::products).
    pub(super) fn newton_step(
        &self,
        moves: usize,
        free: &[bool],
        ranges: &[PredictorRange],
        gradient: impl Fn(usize, usize) -> f64,
        curvature: impl Fn(usize, usize, usize) -> f64,
    ) -> Option<DMatrix<f64>> {
        let (terms, size) = (self.terms(), moves * self.terms());
        let unit =
            |place: usize| (place % terms).checked_sub(1).map_or(1.0, |index| ranges[index].sd);
        let information = DMatrix::from_fn(size, size, |a, b| {
            if !free[a % terms] || !free[b % terms] {
                return f64::from(a == b);
            }
            let entry =
                curvature(a / terms, b / terms, pair(a % terms, b % terms)) / (unit(a) * unit(b));
            // The ridge only shortens the step, and lets collinear predictors through.
            if a == b { entry * (1.0 + 1e-9) + 1e-12 } else { entry }
        });
        let slopes = DVector::from_fn(size, |a, _| match free[a % terms] {
            true => gradient(a / terms, pair(a % terms, 0)) / unit(a),
            false => 0.0,
        });
        let solved = information.cholesky()?.solve(&slopes);
        let step =
            DMatrix::from_fn(terms, moves, |term, each| solved[each * terms + term] / unit(term));

        // Along a step that moves no log-odds by more than R, the curvature grows by at most e^R.
        // So this share of the step is sure to raise Q, and it tends to 1 as the fit converges.
        let reaches = self
            .0
            .iter()
            .zip(ranges)
            .map(|(own, range)| range.reach + (own.centre - range.mean).abs());
        let reaches = DVector::from_iterator(terms, [1.0].into_iter().chain(reaches));
        let furthest =
            step.abs().tr_mul(&reaches).iter().fold(1e-300, |most, change| change.max(most));
        let change = furthest * if moves > 1 { 2.0 } else { 1.0 };
        Some(step * (change.ln_1p() / change))
    }

    /// Adds `step`, which has an entry for each term, to the slopes of one move.
    pub(super) fn shift(&mut self, from: usize, to: usize, step: &[f64]) {
        self.0.iter_mut().zip(&step[1..]).for_each(|(each, step)| each.slopes[(from, to)] += step);
    }
}
