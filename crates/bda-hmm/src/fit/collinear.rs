//! The coefficients of collinear predictors, which are not free parameters.

use bda_core::family::dependent_columns;

use super::options::{Fit, Hold};
use crate::{Hmm, Sequences};

impl Fit<'_> {
    /// How many of the fitted coefficients of `model` add nothing to the others on `data`.
    pub(super) fn redundant_parameters(&self, model: &Hmm, data: &Sequences) -> usize {
        let (rows, mut redundant) = (data.rows(), 0);
        for (index, (block, columns)) in model.emissions.layout().enumerate() {
            let slopes = block.parameters(0).into_iter().find(|each| each.name == "coefficients");
            let Some(count) = slopes.map(|slopes| slopes.values.len()) else { continue };
            let is_free = |&state: &usize| {
                let held =
                    |state| Hold::Emission { block: index, name: "coefficients".into(), state };
                !self.holds.contains(&held(None)) && !self.holds.contains(&held(Some(state)))
            };
            let design = rows.columns(columns.start..columns.end.min(columns.start + 1 + count));
            let free = (0..block.states()).filter(is_free).count();
            for column in dependent_columns(design, count) {
                let names = ["coefficients".to_owned(), format!("coefficients.{column}")];
                let is_shared = names.into_iter().any(|name| self.shared.contains(&(index, name)));
                redundant += if is_shared { free.min(1) } else { free };
            }
        }
        let predictors = rows.columns(model.emissions.width()..rows.width());
        if model.chain.predictors().len() > 1 {
            let possible = model.chain.possible_moves();
            for predictor in dependent_columns(predictors, predictors.width()) {
                let is_free = |&from: &usize| {
                    let path = format!("transition_predictors.{predictor}.slopes.{from}");
                    !self.holds.iter().any(|hold| hold.covers(&path, from))
                };
                let moves = |from| possible.row(from).iter().filter(|&&p| p > 0.0).count() - 1;
                redundant += (0..model.states()).filter(is_free).map(moves).sum::<usize>();
            }
        }
        redundant
    }
}
