//! One step of EM.

mod logit;
mod stationary;
mod trail;

use nalgebra::{DMatrix, DVector};

use self::logit::LogitStatistic;
use self::trail::Trail;
use super::climb::Ascent;
use super::rules::Rules;
use crate::emission::{Pick, Statistics};
use crate::engine::{Collector, Engine, Memo, Smoothed};
use crate::{Chain, ExpectedCounts, Hmm, Result, Sequences};

/// A row of the transitions with less expected weight than this is left as it is.
const UNVISITED: f64 = 1e-30;

/// EM on some data under some rules.
#[derive(Clone)]
pub(super) struct Em<'a> {
    pub(super) data: &'a Sequences<'a>,
    pub(super) rules: &'a Rules,
    pub(super) memo: Memo,
    /// The expected number of rows in each state, at the last step.
    pub(super) occupancy: DVector<f64>,
    trail: Trail,
}

/// The result of an E-step.
pub(super) struct Expectation<'a> {
    model: &'a Hmm,
    rules: &'a Rules,
    pub(super) counts: ExpectedCounts,
    pub(super) emissions: Vec<Box<dyn Statistics>>,
    logit: Vec<LogitStatistic>,
}

impl<'a> Expectation<'a> {
    pub(super) fn empty(model: &'a Hmm, rules: &'a Rules) -> Self {
        let varying = if model.chain.varies() { model.states() } else { 0 };
        let logit = vec![LogitStatistic::new(varying, rules.ranges.len()); varying];
        Self {
            model,
            rules,
            counts: ExpectedCounts::zeros(model.states()),
            emissions: model.emissions.empty_statistics(),
            logit,
        }
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.emissions.iter_mut().zip(&other.emissions).for_each(|(sum, part)| sum.merge(&**part));
        self.logit.iter_mut().zip(&other.logit).for_each(|(sum, part)| sum.merge(part));
        Self { counts: self.counts.merged(&other.counts), ..self }
    }

    /// The E-step of `engine`, with the statistics of `model`'s families, and the log-likelihood.
    pub(super) fn of(
        engine: Engine,
        model: &'a Hmm,
        rules: &'a Rules,
        memo: &mut Memo,
    ) -> Result<(f64, Self)> {
        let side = model.states() * (rules.ranges.len() + 1);
        let logit = if model.chain.varies() { model.states() * side * side } else { 0 };
        let bytes = size_of::<f64>() * (2 * rules.values + logit);
        let (tally, parts) = engine.smooth(memo, bytes, |_| Self::empty(model, rules));
        Ok((
            tally.possible()?,
            parts.into_iter().reduce(Self::merged).unwrap_or_else(|| Self::empty(model, rules)),
        ))
    }

    /// The M-step: to the posterior mode where there is a prior, and to the maximum elsewhere.
    fn maximize(&self) -> Result<Hmm> {
        let Self { model, rules, .. } = self;
        let emissions = model.emissions.maximize(&self.emissions, &rules.constraints)?;
        let Some(prior) = &rules.prior else {
            return Ok(Hmm { chain: self.maximize_chain(&self.counts)?, emissions });
        };
        let posterior = prior.posterior(&self.counts, &self.emissions);
        let chain = self.maximize_chain(&posterior.counts_at_mode(self.counts.clone()))?;
        Ok(Hmm { chain, emissions: posterior.pick_emissions(emissions, &mut Pick::Mode)? })
    }

    fn maximize_chain(&self, counts: &ExpectedCounts) -> Result<Chain> {
        let (chain, held) = (&self.model.chain, &self.rules.held);
        if self.rules.stationary {
            return stationary::maximize(chain, counts, &held[1..]);
        }
        let initial =
            if held[0] { chain.initial().clone() } else { &counts.starts / counts.starts.sum() };
        if chain.varies() {
            return logit::maximize(&chain.with_initial(initial), &self.logit, self.rules);
        }
        Ok(chain.with_probabilities(initial, normalised(&counts.moves, chain, &held[1..])))
    }
}

/// Each row of `weights` over its sum, except that held and unvisited rows are those of `chain`.
fn normalised(weights: &DMatrix<f64>, chain: &Chain, held: &[bool]) -> DMatrix<f64> {
    let totals = weights.column_sum();
    chain.transitions().map_with_location(|from, to, old| {
        if held.get(from) == Some(&false) && totals[from] > UNVISITED {
            weights[(from, to)] / totals[from]
        } else {
            old
        }
    })
}

impl Collector for Expectation<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        if self.counts.starts.sum() + self.counts.moves.sum() != 0.0 {
            *self = Self::empty(self.model, self.rules);
        }
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.counts.collect(chunk);
        self.model.emissions.accumulate(&mut self.emissions, chunk.rows(), chunk.states());
        logit::accumulate(&mut self.logit, &self.model.chain, &self.rules.ranges, chunk);
    }
}

impl<'a> Em<'a> {
    pub(super) fn new(data: &'a Sequences, rules: &'a Rules) -> Self {
        Self {
            data,
            rules,
            memo: Memo::default(),
            occupancy: DVector::zeros(0),
            trail: Trail::default(),
        }
    }

    /// What a step would give as the objective, at less cost.
    pub(super) fn objective(&self, model: &Hmm) -> Result<f64> {
        let tally = model.engine(self.data).score(false, &mut Memo::default());
        Ok(tally.possible()? + self.rules.ln_prior(model))
    }
}

impl Ascent for Em<'_> {
    type Point = Hmm;

    fn step(&mut self, model: &Hmm) -> Result<(f64, Hmm)> {
        let (ln_likelihood, expectation) =
            Expectation::of(model.engine(self.data), model, self.rules, &mut self.memo)?;
        self.occupancy = &expectation.counts.starts + expectation.counts.moves.row_sum_tr();
        Ok((ln_likelihood + self.rules.ln_prior(model), expectation.maximize()?))
    }

    fn remember(&mut self, from: &Hmm, to: &Hmm) {
        self.trail.push(self.rules, from, to);
    }

    fn leap(&self, next: &Hmm, steps: f64) -> Option<Hmm> {
        self.rules.assemble(next, &self.trail.foresee(steps)?).ok()
    }
}
