//! Coefficients that add nothing to a model, because their predictors are combinations of others.

use bda_core::family::dependent_columns;

use super::constraints::FitConstraints;
use super::restrictions::last_part;
use crate::{Hmm, Sequences};

impl FitConstraints {
    /// How many of the free parameters of `model` the `data` could never tell from the rest.
    pub(super) fn redundant_parameters(&self, model: &Hmm, data: &Sequences) -> usize {
        let rows = data.rows();
        let of_block = |(block, columns): (&dyn crate::emission::Block, std::ops::Range<usize>)| {
            let count = block.predictors();
            let first = columns.start + block.responses();
            (count, dependent_columns(rows.columns(first - 1..first + count), count))
        };
        let of_blocks = Vec::from_iter(model.emissions.layout().map(of_block));
        let of_chain = |first: usize, count: usize| match count {
            0 | 1 => Vec::new(),
            _ => dependent_columns(rows.columns(first..first + count), count),
        };
        let of_moves = of_chain(model.emissions.width(), model.chain.predictors().len());
        let stay_predictors = model.chain.stay_centres().len();
        let of_stays = of_chain(rows.width() - stay_predictors, stay_predictors);
        if of_moves.is_empty()
            && of_stays.is_empty()
            && of_blocks.iter().all(|(_, dependent)| dependent.is_empty())
        {
            return 0;
        }
        let mut redundant = 0;
        let mut place = 0;
        for parameter in model.parameters(&[]) {
            let mut parts = parameter.name.split('.');
            let (owner, index) = (
                parts.next(),
                parts.next().and_then(|index| index.parse::<usize>().ok()).unwrap_or(0),
            );
            let is_dependent = |entry: usize| match owner {
                Some("transition_predictors") => of_moves.contains(&index),
                Some("stays") => {
                    last_part(&parameter.name) == "coefficients" && of_stays.contains(&entry)
                }
                Some("emissions") if last_part(&parameter.name) == "coefficients" => {
                    let (count, dependent) = &of_blocks[index];
                    dependent.contains(&(entry % count.max(&1)))
                }
                _ => false,
            };
            let entries = 0..parameter.values.len();
            redundant += entries
                .filter(|&entry| {
                    is_dependent(entry)
                        && parameter.is_movable(entry)
                        && self.roles.is_free(place + entry)
                })
                .count();
            place += parameter.values.len();
        }
        redundant
    }
}
