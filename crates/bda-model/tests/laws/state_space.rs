//! The laws of state-space models, over every sum of components.

use bda_hmm::distribution::Normal;
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::rand::SeedableRng;
use bda_hmm::{SeededRng, Sequences, Univariate};
use bda_model::{Dataset, Emission, FittedModel, Kind, Model, Specification, StateSpaceOptions};
use rayon::prelude::*;

use crate::{Outcome, assert_none, require, require_near};

const ROWS: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Case {
    has_slope: bool,
    has_seasonal: bool,
    has_autoregression: bool,
    /// A dummy that begins in the second half.
    has_intervention: bool,
    has_missing: bool,
    sequences: usize,
    condition_on: Option<usize>,
}

impl Case {
    fn numbered(number: usize) -> Self {
        let bit = |place: usize| number >> place & 1 == 1;
        Self {
            has_slope: bit(0),
            has_seasonal: bit(1),
            has_autoregression: bit(2),
            has_intervention: bit(3),
            has_missing: bit(4),
            sequences: 1 + usize::from(bit(5)),
            condition_on: bit(6).then_some(8),
        }
    }

    /// A level, and each other part that it has. They are all large enough to be found.
    fn simulate(&self, seed: u64) -> DMatrix<f64> {
        let rng = &mut SeededRng::seed_from_u64(seed);
        let mut level = 0.0;
        let mut table = DMatrix::zeros(ROWS * self.sequences, 2);
        for (index, mut row) in table.row_iter_mut().enumerate() {
            let step = index % ROWS;
            level += 0.3 * Normal::default().draw(rng) + f64::from(self.has_slope);
            row[1] = f64::from(step >= 80);
            row[0] = level
                + Normal::default().draw(rng)
                + f64::from(self.has_seasonal) * [3.0, -1.0, 0.0, -2.0][step % 4]
                + f64::from(self.has_intervention) * 8.0 * row[1];
            if self.has_missing && step % 11 == 9 {
                row[0] = f64::NAN;
            }
        }
        table
    }

    fn rows<'a>(&self, table: &'a DMatrix<f64>) -> Sequences<'a> {
        let columns = bda_hmm::Rows::from(table).columns(0..1 + usize::from(self.has_intervention));
        Sequences::new(columns).with_lengths(&vec![ROWS; self.sequences]).unwrap()
    }

    fn fit(&self, table: &DMatrix<f64>) -> bda_hmm::Result<FittedModel> {
        let parts = [
            if self.has_slope { "trend" } else { "level" },
            if self.has_seasonal { "+seasonal(4)" } else { "" },
            if self.has_autoregression { "+ar(1)" } else { "" },
        ];
        let options = StateSpaceOptions { structure: Some(parts.concat()), ..Default::default() };
        let column = if self.has_intervention { "y:normal(predictors=law)" } else { "y" };
        let specification = Specification {
            condition_on: self.condition_on,
            ..Specification::new(Kind::StateSpace(options), Emission::parse(column)?)
        };
        let data = Dataset::new(specification.columns(&|_| false)?, self.rows(table));
        Model::fit(&specification, &data)
    }

    fn obeys(&self, seed: u64) -> Outcome {
        let table = self.simulate(seed);
        let fitted = self.fit(&table);
        if self.has_intervention && self.sequences > 1 {
            let is_refused =
                fitted.is_err_and(|error| error.to_string().contains("single sequence"));
            require!(is_refused, "predictors were not refused");
            return Ok(());
        }
        let fitted = fitted?;
        let saved = Model::from_json(fitted.file().to_json()?)?;
        let rows = self.rows(&table);
        let score = saved.score(&rows, self.condition_on.unwrap_or(0))?.ln_likelihood;
        require_near("the score", score, fitted.criteria().ln_likelihood, 1e-7)?;

        let mut sum = 0.0;
        for range in rows.ranges() {
            let mut filter = saved.filter();
            for (step, row) in range.enumerate() {
                let ln_predictive = filter.update(&Vec::from_iter(rows.rows().row(row)))?;
                let is_counted = step >= self.condition_on.unwrap_or(0) && !ln_predictive.is_nan();
                sum += if is_counted { ln_predictive } else { 0.0 };
            }
        }
        require_near("the sum of the predictives", sum, score, 1e-6)?;

        let mut rescaled = table.clone();
        rescaled.column_mut(0).scale_mut(1e6);
        rescaled.column_mut(1).scale_mut(1e-3);
        let simpler = [
            Self { has_slope: false, ..*self },
            Self { has_seasonal: false, ..*self },
            Self { has_intervention: false, ..*self },
        ];
        for other in simpler.into_iter().filter(|other| other != self) {
            let gain = |table| -> bda_hmm::Result<f64> {
                Ok(other.fit(table)?.criteria().bic - self.fit(table)?.criteria().bic)
            };
            let found = gain(&table)?;
            require!(found > 0.0, "BIC prefers {other:?} by {}", -found);
            require_near("the gain in BIC in other units", gain(&rescaled)?, found, 0.02)?;
        }
        Ok(())
    }
}

fn obey(numbers: Vec<usize>) {
    let fault = |number: usize| {
        let case = Case::numbered(number);
        Some(format!("{}\n    in {case:?}", case.obeys(number as u64).err()?))
    };
    assert_none(&numbers.into_par_iter().filter_map(fault).collect::<Vec<_>>());
}

#[test]
fn a_sample_of_the_structures_obeys_every_law() {
    obey(vec![3, 25, 50, 74]);
}

#[test]
#[ignore = "slow: `cargo xtask laws` runs it"]
fn every_structure_obeys_every_law() {
    obey((0..128).collect());
}
