//! One step of EM, which for a hidden Markov model is the Baum-Welch algorithm (Bishop, PRML,
//! section 13.2.1). The chain and each family do their own share of it.

mod anderson;

use nalgebra::DVector;

use self::anderson::History;
use super::constraints::FitConstraints;
use super::iteration::Iteration;
use super::likelihood::HmmLikelihood;
use crate::emission::{Pick, Statistics};
use crate::engine::{Collector, Engine, Memo, Smoothed};
use crate::transition::ChainSums;
use crate::{ExpectedCounts, Hmm, Result, Sequences, Stop};

/// EM on some data under some constraints.
#[derive(Clone)]
pub(super) struct Em<'a> {
    pub(super) data: &'a Sequences<'a>,
    pub(super) constraints: &'a FitConstraints,
    pub(super) memo: Memo,
    /// The expected number of rows in each state, at the last step.
    pub(super) occupancy: DVector<f64>,
    history: History,
    /// Where EM has no step, the values at which quasi-Newton steps have converged.
    settled: Vec<f64>,
}

/// The result of an E-step.
pub(super) struct Expectation<'a> {
    model: &'a Hmm,
    constraints: &'a FitConstraints,
    pub(super) counts: ExpectedCounts,
    pub(super) emissions: Vec<Box<dyn Statistics>>,
    sums: ChainSums,
}

impl<'a> Expectation<'a> {
    pub(super) fn empty(model: &'a Hmm, constraints: &'a FitConstraints) -> Self {
        Self {
            model,
            constraints,
            counts: ExpectedCounts::zeros(&model.chain),
            emissions: model.emissions.empty_statistics(),
            sums: ChainSums::default(),
        }
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.emissions.iter_mut().zip(&other.emissions).for_each(|(sum, part)| sum.merge(&**part));
        Self {
            counts: self.counts.merged(&other.counts),
            sums: self.sums.merged(other.sums),
            ..self
        }
    }

    /// The E-step of `engine`, with the statistics of `model`'s families, and the log-likelihood.
    pub(super) fn of(
        engine: Engine,
        model: &'a Hmm,
        constraints: &'a FitConstraints,
        memo: &mut Memo,
    ) -> Result<(f64, Self)> {
        let bytes = size_of::<f64>()
            * 2
            * constraints.values
            * (1 + model.chain.columns() * model.states());
        let (likelihood, parts) = engine.smooth(memo, bytes, |_| Self::empty(model, constraints));
        Ok((
            likelihood.possible()?,
            parts
                .into_iter()
                .reduce(Self::merged)
                .unwrap_or_else(|| Self::empty(model, constraints)),
        ))
    }

    /// The M-step: to the posterior mode where there is a prior, and to the maximum elsewhere.
    fn maximize(&self) -> Result<Hmm> {
        let Self { model, constraints, .. } = self;
        let emissions = model.emissions.maximize(&self.emissions, &constraints.blocks)?;
        let chain = |counts| model.chain.maximize(counts, &self.sums, constraints.limits());
        let Some(prior) = &constraints.prior else {
            return Ok(Hmm { chain: chain(&self.counts)?, emissions });
        };
        let posterior = prior.posterior(&self.counts, &self.emissions);
        let at_mode = posterior.counts_at_mode(&self.counts);
        Ok(Hmm {
            chain: chain(&at_mode)?,
            emissions: posterior.pick_emissions(emissions, &mut Pick::Mode)?,
        })
    }
}

impl Collector for Expectation<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        if self.counts.starts.sum() + self.counts.moves.sum() != 0.0 {
            *self = Self::empty(self.model, self.constraints);
        }
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.model.chain.accumulate(chunk, &mut self.counts, &mut self.sums);
        for ((block, columns), statistics) in self.model.emissions.layout().zip(&mut self.emissions)
        {
            block.accumulate(
                &mut **statistics,
                chunk.rows().columns(columns),
                chunk.weights(block.density(0).memory()),
            );
        }
    }
}

impl<'a> Em<'a> {
    pub(super) fn new(data: &'a Sequences, constraints: &'a FitConstraints) -> Self {
        Self {
            data,
            constraints,
            memo: Memo::default(),
            occupancy: DVector::zeros(0),
            history: History::default(),
            settled: Vec::new(),
        }
    }

    /// In place of an M-step, a model that is no worse than `model`, whose objective has this `value`.
    fn climb(&mut self, model: &Hmm, value: f64) -> Hmm {
        const STEPS: usize = 200;
        if self.settled == model.values() {
            return model.clone();
        }
        let likelihood = HmmLikelihood::new(model, self.constraints, self.data, 0);
        match likelihood.maximise(STEPS, &mut |_, _| true) {
            Some((better, stop)) if likelihood.value_at(&better) > value => {
                if stop == Stop::Converged {
                    self.settled = better.values();
                }
                better
            }
            _ => model.clone(),
        }
    }
}

impl Iteration for Em<'_> {
    type Point = Hmm;

    fn step(&mut self, model: &Hmm) -> Result<(f64, Hmm)> {
        let (ln_likelihood, expectation) =
            Expectation::of(model.engine(self.data), model, self.constraints, &mut self.memo)?;
        self.occupancy = expectation.counts.occupancy();
        let value = ln_likelihood + self.constraints.ln_prior(model);
        Ok((
            value,
            if self.constraints.is_closed_form() {
                expectation.maximize()?
            } else {
                self.climb(model, value)
            },
        ))
    }

    fn occupancy(&self) -> Vec<f64> {
        self.occupancy.as_slice().to_vec()
    }

    fn remember(&mut self, from: &Hmm, to: &Hmm) {
        if self.constraints.is_closed_form() {
            self.history.push(self.constraints, from, to);
        }
    }

    fn extrapolate(&self, next: &Hmm, steps: f64) -> Option<Hmm> {
        self.constraints.assemble(next, &self.history.extrapolate(steps)?).ok()
    }
}
