//! Turning responsibilities into a model to start from.

use std::borrow::Cow;

use bda_core::family::{Domain, Parameter};
use bda_core::simd::add_cross_products;
use bda_core::{Rows, SeededRng};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::Search;
use super::responsibilities::Features;
use crate::emission::Product;
use crate::fit::matching::{best_order, order_within};
use crate::fit::options::Topology;
use crate::{Hmm, Result, Sequences};

/// A family with no closed form needs more than one M-step to get near its fit.
const FITTING_ROUNDS: usize = 2;

/// Makes starts on one set of data.
pub(super) struct Starter<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) data: &'a Sequences<'a>,
    pub(super) features: Features<'a>,
}

impl<'a> Starter<'a> {
    pub(super) fn new(search: &'a Search, data: &'a Sequences) -> Self {
        Self {
            search,
            data,
            features: Features::new(&search.penalty.pooled, data, search.topology),
        }
    }

    /// A generator that belongs to one start, so that the order in which starts run is of no account.
    pub(super) fn rng(&self, round: usize, index: usize) -> SeededRng {
        let stream = SeededRng::seed_from_u64(self.search.seed).random::<u64>();
        SeededRng::seed_from_u64(stream ^ ((round as u64) << 32 | index as u64))
    }

    /// Start number `index`. The kinds take turns.
    pub(super) fn random(&self, index: usize) -> Result<Hmm> {
        let (blank, features, rng) = (self.search.blank, &self.features, &mut self.rng(0, index));
        let states = blank.states();
        let weights = match (index % 4, self.search.topology) {
            _ if states == 1 => features.bisected(states, rng),
            (_, Topology::LeftRight) if index == 0 => self.equal_parts(),
            (0, Topology::Full | Topology::Independent) if !features.has_symbols_only() => {
                features.clusters(states, rng)
            }
            (1, Topology::Full) => features.stretches(states, rng),
            (3, Topology::Full) if index % 8 == 7 && !features.has_symbols_only() => {
                features.shells(states, rng)
            }
            _ => features.bisected(states, rng),
        };
        let weights = self.with_labels(weights, index == 0);
        let moves = match rng.random_range(0..4) {
            _ if index == 0 || self.search.topology == Topology::LeftRight => {
                self.successions(&weights)
            }
            0 => self.successions(&weights),
            1 => DMatrix::from_fn(states, states, |_, _| rng.sample::<f64, _>(Exp1).powi(2)),
            2 => DMatrix::repeat(states, states, 1.0),
            _ => {
                DMatrix::repeat(states, states, 1.0)
                    + DMatrix::identity(states, states) * 6.0 * states as f64
            }
        };
        self.model(&blank.emissions, &weights, &moves)
    }

    /// Each sequence in equal consecutive parts.
    fn equal_parts(&self) -> DMatrix<f64> {
        let states = self.search.blank.states();
        let mut weights = DMatrix::zeros(self.data.len(), states);
        for rows in self.data.ranges() {
            rows.clone().enumerate().for_each(|(step, row)| {
                weights[(row, step * states / rows.len().max(states))] = 1.0
            });
        }
        weights
    }

    /// Numbers the states as the labels do, and gives each labelled row to its state. With
    /// `only`, a state that has labelled rows gets no others.
    pub(super) fn with_labels(&self, weights: DMatrix<f64>, only: bool) -> DMatrix<f64> {
        let Some(labels) = self.data.labels() else { return weights };
        let known = DMatrix::from_fn(labels.len(), weights.ncols(), |row, state| {
            f64::from(labels[row] == state as f64)
        });
        let is_ordered = self.search.topology == Topology::LeftRight;
        let weights = if is_ordered {
            weights
        } else {
            weights.select_columns(&best_order(&known.tr_mul(&weights)))
        };
        let counts = known.row_sum();
        weights.map_with_location(|row, state, weight| {
            match labels[row].is_nan() && !(only && counts[state] > 2.0) {
                true => weight,
                false => known[(row, state)],
            }
        })
    }

    /// How much of each state's weight is followed by each other's.
    pub(super) fn successions(&self, weights: &DMatrix<f64>) -> DMatrix<f64> {
        let (rows, mut counts) =
            (Rows::from(weights), DMatrix::zeros(weights.ncols(), weights.ncols()));
        if self.search.topology != Topology::Independent {
            add_cross_products(
                rows.slice(0..rows.len() - 1),
                rows.slice(1..rows.len()),
                &mut counts,
            );
        }
        counts
    }

    /// The model whose emissions are `like`, refitted to `weights`, and whose moves go as `moves` do.
    pub(super) fn model(
        &self,
        like: &Product,
        weights: &DMatrix<f64>,
        moves: &DMatrix<f64>,
    ) -> Result<Hmm> {
        let (mut emissions, blank) = (like.clone(), &self.search.blank.chain);
        let mut weights = Cow::Borrowed(weights);
        if self.data.is_weighted() {
            let by_row = DVector::from_fn(weights.nrows(), |row, _| self.data.row_weight(row));
            weights
                .to_mut()
                .column_iter_mut()
                .for_each(|mut own| own.component_mul_assign(&by_row));
        }
        for _ in 0..FITTING_ROUNDS {
            let mut statistics = emissions.empty_statistics();
            emissions.accumulate(&mut statistics, self.data.rows(), (&*weights).into());
            emissions = emissions.maximize(&statistics, &self.search.constraints.unheld())?;
        }
        // Where some moves are ruled out and nothing else numbers the states, those moves do.
        let mut moves = moves.clone();
        if self.search.topology == Topology::Full
            && !self.search.constraints.exchangeable
            && self.data.labels().is_none()
        {
            let order = order_within(&self.successions(&weights), &blank.possible_moves());
            (emissions, moves) =
                (emissions.select(&order), moves.select_rows(&order).select_columns(&order));
        }
        let chain = blank.resembling(&weights.row_sum_tr().add_scalar(1e-9), &moves)?;
        self.search.softened(&Hmm { chain, emissions }, 0.05)
    }
}

/// The parameters of `model`, which are spared the making of their paths.
fn own_parameters(model: &Hmm) -> impl Iterator<Item = Parameter> {
    model
        .chain
        .parameters(&[])
        .into_iter()
        .chain(model.emissions.parameters().map(|(_, _, each)| each))
}

impl Search<'_> {
    /// Moves every probability and rate `share` of the way to the pooled model's, since EM never
    /// leaves a 0 and is slow to leave its neighbourhood. A free start begins afresh.
    pub(super) fn softened(&self, model: &Hmm, share: f64) -> Result<Hmm> {
        let mut values = Vec::new();
        let mut follows_r = false;
        for (index, (own, pooled)) in
            own_parameters(model).zip(own_parameters(&self.penalty.pooled)).enumerate()
        {
            let share = match own.domain {
                _ if index == 0 && model.chain.has_moves() => 1.0,
                // A negative binomial's p is near 1 wherever its r is large, and sets its mean.
                Domain::Probability if follows_r && own.values[0] < 1.0 => 0.0,
                Domain::Simplex | Domain::Probability | Domain::NonNegative => share,
                _ => 0.0,
            };
            follows_r = own.name.rsplit('.').next() == Some("r");
            values.extend(
                own.values
                    .iter()
                    .zip(pooled.values)
                    .map(|(own, pooled)| own + share * (pooled - own)),
            );
        }
        self.unsaturated(self.constraints.assemble(model, &values)?, share)
    }

    /// The same for symbols that have predictors. A state's coefficients move halfway to the pooled ones, until
    /// at the predictors' means each symbol has that `share` of its pooled probability.
    fn unsaturated(&self, mut model: Hmm, share: f64) -> Result<Hmm> {
        const MOST_HALVINGS: usize = 20;
        let pooled = &self.penalty.pooled.emissions;
        for (index, (block, predictors)) in
            pooled.blocks.iter().zip(&self.constraints.predictors).enumerate()
        {
            let Some(symbols) = block.symbols().filter(|_| !predictors.is_empty()) else {
                continue;
            };
            let row = Vec::from_iter(
                [f64::NAN].into_iter().chain(predictors.iter().map(|[mean, _]| *mean)),
            );
            let is_saturated = |model: &Hmm, state: usize| {
                let own = model.emissions.blocks[index].marginal(state, 0, &row);
                own.zip(block.marginal(state, 0, &row)).is_some_and(|(own, usual)| {
                    (0..symbols)
                        .any(|symbol| own.pdf(symbol as f64) < share * usual.pdf(symbol as f64))
                })
            };
            for _ in 0..MOST_HALVINGS {
                let saturated =
                    Vec::from_iter((0..model.states()).map(|state| is_saturated(&model, state)));
                if !saturated.contains(&true) {
                    break;
                }
                let mut values = Vec::new();
                for ((owner, state, own), (.., usual)) in
                    model.emissions.parameters().zip(pooled.parameters())
                {
                    let step = 0.5 * f64::from(owner == index && saturated[state]);
                    values.extend(
                        own.values
                            .iter()
                            .zip(usual.values)
                            .map(|(own, usual)| own + step * (usual - own)),
                    );
                }
                model.emissions = model.emissions.with_values(&values)?;
            }
        }
        Ok(model)
    }
}
