//! The coefficients of collinear predictors, which are not free parameters.

use bda_core::family::Regression;
use bda_core::{Family, Rows};

use super::options::{Fit, Hold};
use crate::{Hmm, Sequences};

/// A column is a combination of earlier ones if they leave less than this share of its spread.
const DEPENDENT: f64 = 1e-9;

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

/// Which of `count` columns are a constant plus a combination of the others, over the complete
/// rows. They are taken from the second on, and then the first.
pub(crate) fn dependent_columns(rows: Rows, count: usize) -> Vec<usize> {
    const BLOCK: usize = 4096;
    let (line, weights) = (Regression::standard(rows.width() - 1), [1.0; BLOCK]);
    let mut triangle = line.empty_statistic();
    for first in (0..rows.len()).step_by(BLOCK) {
        let block = rows.slice(first..rows.len().min(first + BLOCK));
        line.accumulate(&mut triangle, block, &weights[..block.len()]);
    }
    let (factor, rounding) = (triangle.factor(), triangle.mean() * triangle.weight().sqrt());
    let is_dependent = |&column: &usize| {
        let noise =
            DEPENDENT * factor.column(column).norm() + f64::EPSILON * rounding[column].abs();
        factor[(column, column)] <= noise
    };
    (0..count.min(rows.width())).filter(is_dependent).collect()
}
