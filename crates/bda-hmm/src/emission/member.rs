//! One member of any family, with its type hidden. Extra zeros, mixtures and degrees are each compiled once,
//! over this, and so go with every family.

use std::sync::Arc;

use bda_core::family::{Constraints, Parameter};
use bda_core::{Error, Family, LogDensity, Result, Rows, Statistic, Univariate};
use rand::Rng;

use super::{Block, Statistics};

/// A block of one state.
#[derive(Clone)]
pub(super) struct Member(pub(super) Arc<dyn Block>);

/// The statistics of such a block.
pub(super) struct MemberStatistic(Box<dyn Statistics>);

impl Clone for MemberStatistic {
    fn clone(&self) -> Self {
        Self(self.0.select(0))
    }
}

impl Statistic for MemberStatistic {
    fn merge(&mut self, other: &Self) {
        self.0.merge(&*other.0);
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        let values = |member: &Self| member.parameters().into_iter().map(|each| each.values);
        values(self).eq(values(other))
    }
}

impl Member {
    /// Each state of a `block`.
    pub(super) fn all_of(block: &dyn Block) -> Vec<Self> {
        (0..block.states()).map(|state| Self(block.select(&[state]))).collect()
    }

    /// The `members` as one block, so that their family can share work among them.
    fn block_of(members: &[Self]) -> Option<Arc<dyn Block>> {
        Some(members.first()?.0.followed_by(&mut members[1..].iter().map(|member| &*member.0)))
    }
}

fn statistics_of(parts: &[MemberStatistic]) -> Option<Box<dyn Statistics>> {
    Some(parts.first()?.0.followed_by(&mut parts[1..].iter().map(|part| &*part.0)))
}

impl LogDensity for Member {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.0.density(0).ln_density(row)
    }

    fn width(&self) -> usize {
        self.0.width()
    }

    fn responses(&self) -> usize {
        self.0.responses()
    }

    fn check(&self, rows: Rows) -> Result<()> {
        self.0.density(0).check(rows)
    }

    fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
        self.0.write_ln_densities(rows, out);
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        if let Some(block) = Self::block_of(states) {
            block.write_ln_densities(rows, out);
        }
    }
}

impl Family for Member {
    type Statistic = MemberStatistic;

    fn empty_statistic(&self) -> MemberStatistic {
        MemberStatistic(self.0.empty_statistics())
    }

    fn accumulate(&self, statistic: &mut MemberStatistic, rows: Rows, weights: &[f64]) {
        self.0.accumulate(&mut *statistic.0, rows, weights.into());
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [MemberStatistic],
        rows: Rows,
        weights: Rows,
    ) {
        let Some((block, mut all)) = Self::block_of(states).zip(statistics_of(statistics)) else {
            return;
        };
        block.accumulate(&mut *all, rows, weights);
        statistics
            .iter_mut()
            .enumerate()
            .for_each(|(state, statistic)| statistic.0 = all.select(state));
    }

    fn maximize(&self, statistic: &MemberStatistic) -> Result<Self> {
        self.0.maximize(&*statistic.0, &Constraints::default()).map(Self)
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[MemberStatistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let (block, all) =
            Self::block_of(states).zip(statistics_of(statistics)).ok_or(Error::NoObservations)?;
        Ok(Self::all_of(&*block.maximize(&*all, constraints)?))
    }

    fn gradient(&self, statistic: &MemberStatistic) -> Option<Vec<f64>> {
        self.0.gradient(&*statistic.0)
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.0.parameters(0)
    }

    fn with_parameters(&self, mut values: &[f64]) -> Result<Self> {
        self.0.with_values(&mut values).map(Self)
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        self.0.draw(0, rng, row);
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self.0.marginal(0, response, row)
    }

    fn marginal_reads_responses(&self) -> bool {
        self.0.marginal_reads_responses()
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.0.spread(0, constraints)
    }
}
