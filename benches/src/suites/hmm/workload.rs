//! What is timed: the shapes of model and data, and the jobs.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::{Hmm, Sequences};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use super::model::{Kind, Model, Topology};
use crate::harness::Inputs;

/// How many rows the peers' first variational posterior is worth.
pub(super) const CERTAINTY: f64 = 1e15;

/// An EM cell runs this many iterations, and its time is divided by them.
pub(super) const EM_STEPS: usize = 10;

/// Posteriors are compared at every so many rows.
pub(super) const STRIDE: usize = 101;

#[derive(Clone, Copy)]
pub(super) enum Job {
    /// Answers with the log-likelihood.
    Score,
    /// Answers with the joint log-density of the path, which ties do not change.
    Viterbi,
    Posteriors,
    /// Answers with the transitions that it ends at.
    Em,
}

#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub(super) states: usize,
    pub(super) kind: Kind,
    pub(super) topology: Topology,
    pub(super) sequences: usize,
    pub(super) length: usize,
    /// Whether lengths vary, from 1 to twice `length`.
    pub(super) ragged: bool,
    /// The share of values that are missing.
    pub(super) missing: f64,
}

/// A workload, drawn.
pub(super) struct Sample {
    pub(super) model: Model,
    pub(super) hmm: Hmm,
    pub(super) lengths: Vec<usize>,
    pub(super) data: Sequences<'static>,
}

impl Workload {
    pub(super) const fn new(states: usize, kind: Kind, sequences: usize, length: usize) -> Self {
        let topology = Topology::Sticky(0.9);
        Self { states, kind, topology, sequences, length, ragged: false, missing: 0.0 }
    }

    pub(super) const fn with(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    pub(super) fn draw(&self, seed: u64) -> Result<Sample> {
        let rng = &mut SeededRng::seed_from_u64(seed);
        let model = Model::new(self.states, self.topology, self.kind, rng);
        let hmm = model.to_bda()?;
        let length =
            |_| if self.ragged { rng.random_range(1..2 * self.length) } else { self.length };
        let lengths: Vec<usize> = (0..self.sequences).map(length).collect();
        // One long draw is quicker, and serves unless the start is unlike the rest.
        let draws = match self.topology {
            Topology::LeftRight(_) => lengths.clone(),
            _ => vec![lengths.iter().sum()],
        };
        let mut values = Vec::new();
        for length in draws {
            values.extend_from_slice(hmm.simulate(length, rng)?.rows.transpose().as_slice());
        }
        let rows: usize = lengths.iter().sum();
        let rows = DMatrix::from_row_slice(rows, values.len() / rows, &values);
        let rows = rows.map(|x| if rng.random_bool(self.missing) { f64::NAN } else { x });
        let data = Sequences::from_matrix(rows).with_lengths(&lengths)?;
        Ok(Sample { model, hmm, lengths, data })
    }
}

impl Sample {
    pub(super) fn inputs(&self) -> Inputs<'_> {
        Inputs::new()
            .table("rows", self.data.rows())
            .value("lengths", &self.lengths)
            .value("model", &self.model)
    }
}
