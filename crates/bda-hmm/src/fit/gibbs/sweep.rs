//! The statistics of the data along one path.

use bda_core::{Rows, SeededRng};
use rand::SeedableRng;
use rayon::prelude::*;

use super::impute;
use crate::Hmm;
use crate::fit::step::{Em, Expectation};

const BLOCK: usize = 520;
const BLOCKS_PER_TASK: usize = 16;
const MOST_TASKS: usize = 16;

/// What an E-step would give if `path` were certain. `seed` is for partly missing rows.
pub(super) fn summarise<'a>(
    model: &'a Hmm,
    em: &Em<'a>,
    path: &[u32],
    seed: u64,
) -> Expectation<'a> {
    let each = (BLOCK * BLOCKS_PER_TASK).max(path.len().div_ceil(MOST_TASKS));
    let task = |first: usize| {
        let (mut seen, mut weights) = (Expectation::empty(model, em.constraints), Vec::new());
        let (end, mut rng) =
            (path.len().min(first + each), SeededRng::seed_from_u64(seed ^ first as u64));
        for start in (first..end).step_by(BLOCK) {
            let rows = start..end.min(start + BLOCK);
            let (states, rows) = (&path[rows.clone()], em.data.rows().slice(rows));
            weights.clear();
            weights.resize(states.len() * model.states(), 0.0);
            states
                .iter()
                .enumerate()
                .for_each(|(row, &state)| weights[state as usize * states.len() + row] = 1.0);
            let completed = impute::completed(&model.emissions, rows, states, &mut rng);
            let rows = completed.as_ref().map_or(rows, Rows::from);
            model.emissions.accumulate(
                &mut seen.emissions,
                rows,
                Rows::from_columns(&weights, model.states()),
            );
        }
        let is_mixture = !model.chain.has_moves();
        let mut sequence = em.data.sequence_of(first.saturating_sub(1)) + usize::from(first > 0);
        let mut next_start = em.data.start_of(sequence);
        let (starts, moves) = (seen.counts.starts.as_mut_slice(), seen.counts.moves.as_mut_slice());
        for row in first..end {
            let state = path[row] as usize;
            if row == next_start {
                sequence += 1;
                next_start = em.data.start_of(sequence);
            } else if !is_mixture {
                moves[state * starts.len() + path[row - 1] as usize] += 1.0;
                continue;
            }
            starts[state] += 1.0;
        }
        seen
    };
    let parts: Vec<_> = (0..path.len()).into_par_iter().step_by(each).map(task).collect();
    let mut seen = parts
        .into_iter()
        .reduce(Expectation::merged)
        .unwrap_or_else(|| Expectation::empty(model, em.constraints));
    if model.chain.models_lengths() {
        em.data.ranges().for_each(|rows| seen.counts.ends[path[rows.end - 1] as usize] += 1.0);
    }
    seen
}
