//! Stays with no predictors. A row either ages the stay or ends it, by the stay's hazard (Langrock and
//! Zucchini's representation).

use std::sync::Arc;

use bda_core::Univariate;
use bda_core::family::Constraints;
use nalgebra::{DMatrix, DVector};

use super::Stays;
use super::table::{LOST, Table, tail_beyond};
use super::ticks::{Tick, table_for};
use crate::Result;
use crate::engine::{Extent, Smoothed};
use crate::transition::Sums;

/// For each state, lengths of its stays less 1, each with a weight.
type Lengths = Vec<Vec<(f64, f64)>>;

/// A tick for each age below `limit` that a stay of 1 + `counts` rows needs. The last may go on to itself.
pub(super) fn ticks(counts: &dyn Univariate, extent: Extent, limit: usize) -> Vec<Tick> {
    let (table, last) = table_for(counts, extent, limit);
    let tick = |age: usize| {
        let [ln_ending, ln_going_on] = table.ln_hazard(age);
        let is_truncated = age == last && last + 1 < extent.longest && ln_going_on.is_finite();
        let older = if age < last || is_truncated {
            (last.min(age + 1), ln_going_on)
        } else {
            Tick::NOWHERE
        };
        Tick {
            id: age,
            opening: f64::from(age == 0),
            ln_ending,
            onward: [older, Tick::NOWHERE],
            may_be_last: true,
            is_truncated,
        }
    };
    (0..=last).map(tick).collect()
}

/// The E-step: see [`ChainSums::ages`](crate::transition::ChainSums).
pub(super) fn accumulate(chunk: &Smoothed, sums: &mut Sums) {
    let trellis = chunk.trellis();
    let mut censored = vec![0.0; trellis.nodes()];
    if !chunk.counts_ends() {
        chunk.add_ends(&mut censored);
    }
    for state in 0..trellis.states() {
        let ages = trellis.nodes_of(state).map(|node| (node, trellis.substate(node).tick));
        let sum = sums.at(state, 1 + ages.clone().map(|(_, age)| age).max().unwrap_or(0), 2);
        for (node, age) in ages {
            sum[(age, 0)] += chunk.rows_in(node);
            sum[(age, 1)] += censored[node];
        }
    }
}

impl Stays {
    /// The expected number of whole stays of each length. One that was censored is shared out over
    /// the lengths that it might have had.
    pub(super) fn completed(&self, sums: &Sums) -> Lengths {
        let complete = |(counts, sum): (&Option<Box<dyn Univariate>>, &DMatrix<f64>)| {
            let Some(counts) = counts else { return Vec::new() };
            let (table, oldest) = Table::until(&**counts, |_| Some(sum.nrows() - 1));
            let mut going_on = 0.0;
            let seen = |age: usize, column: usize| sum.get((age, column)).copied().unwrap_or(0.0);
            let share_out = |age: usize| {
                let [ends, goes_on] = table.ln_hazard(age).map(f64::exp);
                let reached = going_on + seen(age, 1);
                going_on = reached * goes_on;
                // Those that reached this age ended there, unless they got older or were censored.
                let ended = seen(age, 0) - seen(age + 1, 0) - seen(age, 1);
                (age as f64, (if ends > 0.0 { ended.max(0.0) } else { 0.0 }) + reached * ends)
            };
            let mut lengths: Vec<_> = (0..=oldest).map(share_out).collect();
            if going_on > (-LOST).exp() * seen(0, 0) {
                let tail = tail_beyond(&**counts, oldest).into_iter();
                lengths.extend(tail.map(|(count, share)| (count, going_on * share)));
            }
            lengths
        };
        self.at_centres.iter().zip(&sums.tables).map(complete).collect()
    }

    /// The stays whose distributions are fitted to `lengths`.
    pub(super) fn fitted(&self, lengths: &Lengths, constraints: &Constraints) -> Result<Arc<Self>> {
        let (counts, weights) = self.sample(lengths);
        let mut statistics = self.lengths.empty_statistics();
        self.lengths.accumulate(&mut *statistics, (&counts).into(), (&weights).into());
        self.with(self.lengths.maximize(&*statistics, constraints)?)
    }

    /// The stays whose lengths less 1 have about these `means`.
    pub(super) fn fitted_around(&self, means: &DVector<f64>) -> Result<Arc<Self>> {
        /// Multiples of the mean, spread enough for a family to see a variance.
        const SPREAD: [f64; 4] = [0.3, 0.7, 1.1, 1.9];
        let either_side = |count: f64| {
            [(count.floor(), 1.0 - count.fract()), (count.floor() + 1.0, count.fract())]
        };
        let around =
            |mean: &f64| SPREAD.iter().flat_map(|multiple| either_side(multiple * mean)).collect();
        self.fitted(&means.iter().map(around).collect(), &Constraints::default())
    }

    /// The `lengths` that have any weight and that the family can hold, and their weights by state.
    pub(super) fn sample(&self, lengths: &Lengths) -> (Vec<f64>, DMatrix<f64>) {
        let are_held = |counts: &[f64]| self.lengths.density(0).check(counts.into()).is_ok();
        let of_states = lengths.iter().enumerate().flat_map(|(state, lengths)| {
            lengths.iter().map(move |&(count, weight)| (count, weight, state))
        });
        let mut kept: Vec<_> = of_states.filter(|(_, weight, _)| *weight > 0.0).collect();
        let counts = |kept: &[(f64, f64, usize)]| Vec::from_iter(kept.iter().map(|each| each.0));
        if !are_held(&counts(&kept)) {
            kept.retain(|(count, ..)| are_held(&[*count]));
        }
        let weight = |row: usize, state| if kept[row].2 == state { kept[row].1 } else { 0.0 };
        (counts(&kept), DMatrix::from_fn(kept.len(), lengths.len(), weight))
    }
}
