//! The penalised likelihood by which optima are ranked.
//!
//! Narrowing a state raises the likelihood, whether or not the state is real. The penalty takes back
//! what a state earns by being narrower than its rows can show. It is 0 for an ordinary fit, so those
//! are ranked by their likelihood alone.

use std::f64::consts::TAU;

use bda_core::family::Constraints;

use super::constraints::FitConstraints;
use super::resolution::Resolution;
use super::support::typical_row;
use crate::emission::Block;
use crate::{Hmm, Result, Sequences};

/// A state this many floors wide has an sd of half a step, and so about one value.
const ONE_VALUE: f64 = 1.26;
/// Heavy tails lower the peak of such a state, but not by more than this.
const SPIKE: f64 = 10.0;

/// The penalty on models of some data.
pub(super) struct Penalty<'a> {
    constraints: &'a FitConstraints,
    /// The model whose every state is fitted to all the rows.
    pub(super) pooled: Hmm,
    /// Typical values of the columns, for the families that are conditional on some.
    row: Vec<f64>,
}

/// One block of one model's states.
struct States<'a> {
    block: &'a dyn Block,
    resolutions: &'a [Resolution],
    row: &'a [f64],
    /// For each state: its width in floors, its expected rows, and its probability of staying.
    spreads: Vec<f64>,
    rows: &'a [f64],
    stays: &'a [f64],
}

impl<'a> Penalty<'a> {
    pub(super) fn new(
        blank: &Hmm,
        constraints: &'a FitConstraints,
        data: &Sequences,
    ) -> Result<Self> {
        const PART: usize = 1024;
        let (one, mut weights) = (blank.emissions.select(&[0]), Vec::new());
        let mut statistics = one.empty_statistics();
        for first in (0..data.len()).step_by(PART) {
            let rows = first..data.len().min(first + PART);
            weights.clear();
            weights.extend(rows.clone().map(|row| data.row_weight(row)));
            one.accumulate(&mut statistics, data.rows().slice(rows), weights[..].into());
        }
        let fitted = one.maximize(&statistics, &constraints.unheld())?;
        let pooled = Hmm { emissions: fitted.select(&vec![0; blank.states()]), ..blank.clone() };
        Ok(Self { constraints, pooled, row: typical_row(data.rows()) })
    }

    /// In nats, for a model whose states have these expected `rows`.
    pub(super) fn of(&self, model: &Hmm, rows: &[f64]) -> f64 {
        let stays = model.chain.dwell_times().map(|stay| 1.0 - stay.recip());
        let of_block = |(index, (block, columns)): (usize, (&dyn Block, std::ops::Range<_>))| {
            let limits: &Constraints = &self.constraints.blocks[index];
            let pooled = self.pooled.emissions.blocks[index].spread(0, limits)?;
            let shown = |state| f64::from(!model.emissions.visibility.is_silent(index, state));
            let rows =
                &Vec::from_iter(rows.iter().enumerate().map(|(state, rows)| rows * shown(state)));
            let states = States {
                block,
                resolutions: &self.constraints.resolutions[index],
                row: &self.row[columns],
                spreads: (0..rows.len()).map(|k| block.spread(k, limits)).collect::<Option<_>>()?,
                rows,
                stays: stays.as_slice(),
            };
            Some((0..rows.len()).map(|state| states.penalty(state, pooled)).sum::<f64>())
        };
        model.emissions.layout().enumerate().filter_map(of_block).sum()
    }
}

impl States<'_> {
    fn penalty(&self, state: usize, pooled: f64) -> f64 {
        let (spread, rows) = (self.spreads[state], self.rows[state]);
        let wide = (0..self.rows.len()).filter(|&k| k != state && self.spreads[k] > ONE_VALUE);
        let fullest = wide.max_by(|&a, &b| self.rows[a].total_cmp(&self.rows[b]));
        let usual = fullest.map_or(pooled, |other| self.spreads[other]);

        // Some state fits any p rows exactly, if it has p parameters. Under a prior worth p rows of
        // the usual spread, those rows pay Occam's factor for a spread under usual / √(rows / p).
        let parameters = (self.block.width() + 1) as f64;
        let plausible = usual / (rows / parameters).max(1.0).sqrt();
        let occam = rows.min(parameters) * ln_excess(plausible, spread);
        if spread > ONE_VALUE {
            return occam;
        }
        // If no column holds one value, the rows lie on a plane or the spike is one of a state's
        // components. Nothing is earned in the directions that the rows leave flat.
        let columns = self.resolutions.len();
        let flat = (columns as f64 + 1.0 - rows).clamp(1.0, columns as f64);
        let ties = (0..columns).filter_map(|column| self.earned_by_ties(state, column));
        let per_row = ties.reduce(|a, b| a + b).unwrap_or(flat * ln_excess(pooled, spread));
        (rows * per_row).max(occam)
    }

    /// If `state` holds one value of `column`, what each row earns from knowing it too exactly.
    ///
    /// A value is known to the gap between it and the next. But ties that are scattered at random
    /// through the thick of the data are a heap: rows that were more coarsely rounded than the rest.
    fn earned_by_ties(&self, state: usize, column: usize) -> Option<f64> {
        let (resolution, own) =
            (&self.resolutions[column], self.block.marginal(state, column, self.row)?);
        let value = own.median();
        // The sd of a normal that has the same density there.
        let sd = (TAU.sqrt() * own.pdf(value)).recip();
        let share = self.rows[state] / self.rows.iter().sum::<f64>();
        let is_scattered = self.stays[state] < 0.5 * (1.0 + share);
        (sd <= SPIKE * resolution.floor()).then(|| {
            let heap = resolution.reach_of_heap(value, share).filter(|_| is_scattered);
            let known_to = heap.unwrap_or(0.0).max(0.5 * resolution.gap_at(value));
            ln_excess(known_to.min(resolution.sd_around(value)), sd)
        })
    }
}

/// What a row earns from a density of width `narrow` in place of `wide`, if that is narrower.
fn ln_excess(wide: f64, narrow: f64) -> f64 {
    (wide / narrow).ln().max(0.0)
}
