//! Initialisation: random responsibilities, which share the rows out among states of any family.

use bda_core::SeededRng;
use bda_core::simd::{self, prelude::*};
use nalgebra::{DMatrix, DVector, DVectorView};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::emission::Block;
use crate::fit::options::Topology;
use crate::fit::support::sorted_sample;
use crate::{Hmm, Sequences};

/// Standardised values are cut off here, so that an outlier cannot decide a whole start.
const REACH: f64 = 6.0;

/// The data in a form that has no units. Responsibilities are a column of weights per state.
pub(super) struct Features<'a> {
    data: &'a Sequences<'a>,
    topology: Topology,
    /// The responses: standardised numbers or symbols, with 0 or NaN where they are missing.
    columns: Vec<Column>,
    /// Where a family has predictors: its residuals, and their product with each predictor. States
    /// that differ in their intercepts or slopes differ in these.
    residuals: Vec<DVector<f64>>,
}

enum Column {
    Numbers(DVector<f64>),
    Symbols { index: usize, count: usize },
}

impl<'a> Features<'a> {
    /// Every state of `pooled` is fitted to all the rows.
    pub(super) fn new(pooled: &Hmm, data: &'a Sequences, topology: Topology) -> Self {
        let (mut columns, mut residuals) = (Vec::new(), Vec::new());
        let numbers = |index| standardised(data.rows().column(index));
        for (block, range) in pooled.emissions.layout() {
            let predictors = range.start + block.responses()..range.end;
            match block.symbols() {
                Some(count) => columns.push(Column::Symbols { index: range.start, count }),
                None => columns
                    .extend((range.start..predictors.start).map(numbers).map(Column::Numbers)),
            }
            if !predictors.is_empty() {
                let own = standardised(&residuals_of(block, data.rows().columns(range)));
                residuals.extend(predictors.map(|index| own.component_mul(&numbers(index))));
                residuals.push(own);
            }
        }
        Self { data, topology, columns, residuals }
    }

    pub(super) fn has_symbols_only(&self) -> bool {
        self.columns.iter().all(|column| matches!(column, Column::Symbols { .. }))
    }

    /// A column as numbers. Each symbol gets a random one.
    fn embed(&self, column: &Column, rng: &mut SeededRng) -> DVector<f64> {
        match column {
            Column::Numbers(values) => values.clone(),
            &Column::Symbols { index, count } => {
                let places: Vec<f64> = (0..count).map(|_| rng.sample(StandardNormal)).collect();
                let place =
                    |symbol: &f64| if symbol.is_nan() { 0.0 } else { places[*symbol as usize] };
                DVector::from_iterator(
                    self.data.len(),
                    self.data.rows().column(index).iter().map(place),
                )
            }
        }
    }

    fn points(&self, rng: &mut SeededRng) -> DMatrix<f64> {
        DMatrix::from_columns(
            &self.columns.iter().map(|column| self.embed(column, rng)).collect::<Vec<_>>(),
        )
    }

    /// Rows go to the nearest of centres that are drawn far apart and then refined: k-means++.
    pub(super) fn clusters(&self, states: usize, rng: &mut SeededRng) -> DMatrix<f64> {
        let points = self.points(rng);
        let distances = |centre: DVector<f64>| {
            let mut sum = DVector::zeros(points.nrows());
            for (column, &at) in points.as_slice().chunks_exact(points.nrows()).zip(&centre) {
                simd::pass!(sum.as_mut_slice(), [column] => |sum, [x]| sum + (x - at) * (x - at));
            }
            sum
        };
        let mut nearest = Nearest::new(points.nrows());
        for state in 0..states {
            let row = draw_index(nearest.distances.as_slice(), rng);
            nearest.offer(state, &distances(points.row(row).transpose()));
        }
        for _ in 0..3 {
            let members =
                std::mem::replace(&mut nearest, Nearest::new(points.nrows())).weights(states);
            for (state, members) in
                members.column_iter().enumerate().filter(|(_, members)| members.sum() > 0.0)
            {
                nearest.offer(state, &distances(points.tr_mul(&members) / members.sum()));
            }
        }
        nearest.weights(states)
    }

    /// Each state gets one short stretch of time, which is likely to lie within one true state.
    pub(super) fn stretches(&self, states: usize, rng: &mut SeededRng) -> DMatrix<f64> {
        let rows = self.data.len();
        let length = ((2.0 * self.columns.len() as f64 + 3.0) * 10f64.powf(rng.random())) as usize;
        let (length, mut weights) =
            (length.min(rows.div_ceil(states)), DMatrix::zeros(rows, states));
        for mut column in weights.column_iter_mut() {
            column.rows_mut(rng.random_range(0..=rows - length), length).fill(1.0);
        }
        weights
    }

    /// Bands of distance from the middle of a column, for states that differ only in spread.
    pub(super) fn shells(&self, states: usize, rng: &mut SeededRng) -> DMatrix<f64> {
        let view = self.embed(&self.columns[rng.random_range(0..self.columns.len())], rng);
        let distances = view.add_scalar(-view.mean()).abs();
        let mut sorted = distances.as_slice().to_vec();
        sorted.sort_by(f64::total_cmp);
        let bound = |state: usize| {
            let share = (state as f64 + rng.random_range(-0.4..0.4)) / states as f64;
            sorted[(share * sorted.len() as f64) as usize]
        };
        let bounds: Vec<_> = (1..states).map(bound).collect();
        DMatrix::from_fn(distances.len(), states, |row, state| {
            f64::from(bounds.partition_point(|&bound| bound < distances[row]) == state)
        })
    }

    /// Starts with all rows in one state, and splits states until there are enough.
    pub(super) fn bisected(&self, states: usize, rng: &mut SeededRng) -> DMatrix<f64> {
        let mut parts = vec![DVector::<f64>::repeat(self.data.len(), 1.0)];
        while parts.len() < states {
            let sizes: Vec<_> = parts.iter().map(|part| part.sum().powi(2)).collect();
            let state = draw_index(&sizes, rng);
            let halves = self.split(&parts[state], rng);
            parts.splice(state..=state, halves);
        }
        DMatrix::from_columns(&parts)
    }

    /// Divides one state's weights in two, at a random point of a random view of the rows.
    pub(super) fn split(&self, weights: &DVector<f64>, rng: &mut SeededRng) -> [DVector<f64>; 2] {
        let view = if self.topology == Topology::LeftRight {
            self.positions(weights)
        } else {
            self.view(weights, rng)
        };
        let mut drawn = [(); 3].map(|()| view[draw_index(weights.as_slice(), rng)]);
        drawn.sort_by(f64::total_cmp);
        let mean = weighted_mean(&view, weights);
        let threshold = if rng.random_bool(0.4) { mean } else { drawn[rng.random_range(1..3)] };
        // Equal values stay together, on the side that leaves the other some rows.
        let is_upper = |x: f64| x > threshold || x == threshold && threshold > mean;
        [false, true].map(|side| {
            weights.zip_map(&view, |weight, x| if is_upper(x) == side { weight } else { 0.0 })
        })
    }

    /// How far each row is through its sequence's stay in a state.
    fn positions(&self, weights: &DVector<f64>) -> DVector<f64> {
        let mut positions = DVector::zeros(self.data.len());
        for rows in self.data.ranges() {
            let (total, mut passed) =
                (weights.as_slice()[rows.clone()].iter().sum::<f64>().max(1e-300), 0.0);
            for row in rows {
                positions[row] = passed / total;
                passed += weights[row];
            }
        }
        positions
    }

    /// A number per row, by which states might differ: in level or in spread, at once or over time.
    fn view(&self, weights: &DVector<f64>, rng: &mut SeededRng) -> DVector<f64> {
        let mut view = match self.columns.len() {
            count if count == 1 || rng.random_bool(0.3) => {
                self.embed(&self.columns[rng.random_range(0..count)], rng)
            }
            _ => self.direction(weights, rng),
        };
        if !self.residuals.is_empty() && rng.random_bool(0.7) {
            // The residuals themselves are last, and are taken more than half of the time.
            let (count, index) =
                (self.residuals.len(), rng.random_range(0..2 * self.residuals.len()));
            view.copy_from(&self.residuals[index.min(count - 1)]);
        }
        view.add_scalar_mut(-weighted_mean(&view, weights));
        if rng.random_bool(0.3) {
            view = view.abs();
            view.add_scalar_mut(-weighted_mean(&view, weights));
        }
        let rows = view.len();
        match rng.random_range(0..if self.topology == Topology::Independent { 1 } else { 10 }) {
            0..=4 => view,
            5..=7 => smoothed(&view.component_mul(weights), 1.0 - 0.5 * 0.1f64.powf(rng.random())),
            8 => DVector::from_fn(rows, |row, _| view[(row + 1) % rows]),
            _ => DVector::from_fn(rows, |row, _| view[(row + rows - 1) % rows]),
        }
    }

    /// The rows along a random direction, turned some way toward that in which they vary most.
    fn direction(&self, weights: &DVector<f64>, rng: &mut SeededRng) -> DVector<f64> {
        let points = self.points(rng);
        let mut view =
            &points * DVector::from_fn(points.ncols(), |_, _| rng.sample::<f64, _>(StandardNormal));
        for _ in 0..rng.random_range(0..4) {
            view.add_scalar_mut(-weighted_mean(&view, weights));
            let direction = points.tr_mul(&view.component_mul(weights));
            view = &points * (&direction / direction.norm().max(1e-300));
        }
        view
    }
}

/// Each row's nearest centre so far.
struct Nearest {
    states: Vec<f64>,
    distances: DVector<f64>,
}

impl Nearest {
    fn new(rows: usize) -> Self {
        Self { states: vec![0.0; rows], distances: DVector::repeat(rows, 1e100) }
    }

    fn offer(&mut self, state: usize, distances: &DVector<f64>) {
        let (state, distances) = (state as f64, distances.as_slice());
        simd::pass!(&mut self.states, [distances, self.distances.as_slice()] => |nearest, [own, least]| {
            own.simd_lt(least).select(own * 0.0 + state, nearest)
        });
        simd::pass!(self.distances.as_mut_slice(), [distances] => |least, [own]| least.min(own));
    }

    fn weights(&self, states: usize) -> DMatrix<f64> {
        let mut weights = DMatrix::zeros(self.states.len(), states);
        self.states
            .iter()
            .enumerate()
            .for_each(|(row, &state)| weights[(row, state as usize)] = 1.0);
        weights
    }
}

/// Centred on the median, in units of the middle 80%, which outliers do not move.
fn standardised(column: &[f64]) -> DVector<f64> {
    let sample = sorted_sample(column, 512);
    let at = |share: f64| {
        sample.get((share * (sample.len() as f64 - 1.0)) as usize).copied().unwrap_or(0.0)
    };
    let unit = [(at(0.9) - at(0.1)) / 2.5, (at(1.0) - at(0.0)) / REACH]
        .into_iter()
        .find(|&unit| unit > 0.0)
        .unwrap_or(1.0);
    let median = at(0.5);
    let standardise =
        |x: &f64| if x.is_nan() { 0.0 } else { ((x - median) / unit).clamp(-REACH, REACH) };
    DVector::from_iterator(column.len(), column.iter().map(standardise))
}

/// The first response less its mean under the first state of `block`, or NaN where there is none.
fn residuals_of(block: &dyn Block, rows: bda_core::Rows) -> Vec<f64> {
    let residual = |index| {
        let row: Vec<_> = rows.row(index).collect();
        Some(row[0] - block.marginal(0, 0, &row)?.mean()?)
    };
    (0..rows.len()).map(|index| residual(index).unwrap_or(f64::NAN)).collect()
}

fn weighted_mean(values: &DVector<f64>, weights: &DVector<f64>) -> f64 {
    values.dot(weights) / weights.sum().max(1e-300)
}

/// The sum of each value's neighbours on both sides, fading by `memory` at each step.
fn smoothed(values: &DVector<f64>, memory: f64) -> DVector<f64> {
    let (mut sums, mut before, mut after) = (values.clone(), 0.0, 0.0);
    for (row, mirrored) in (0..values.len()).zip((0..values.len()).rev()) {
        sums[row] += before;
        sums[mirrored] += after;
        (before, after) = (memory * (before + values[row]), memory * (after + values[mirrored]));
    }
    sums
}

/// An index drawn in proportion to `weights`, or the last if they are all 0.
pub(super) fn draw_index(weights: &[f64], rng: &mut SeededRng) -> usize {
    let mut left = rng.random::<f64>() * DVectorView::from(weights).sum();
    let passes = |weight: &f64| {
        left -= weight;
        left < 0.0
    };
    weights.iter().position(passes).unwrap_or(weights.len() - 1)
}
