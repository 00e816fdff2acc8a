//! How often the default fit finds the best optimum, and how long it takes, beside hmmlearn's.

mod problems;

use anyhow::Result;
use bda_hmm::Fit;

use self::problems::{FAMILIES, Problem, ROWS};
use crate::harness::{Bench, Inputs};

const PROBLEMS: usize = 32;

pub(super) fn run(bench: &mut Bench) {
    for family in FAMILIES {
        bench.cell(family, |cell| {
            let problems = (0..PROBLEMS)
                .map(|index| Problem::new(family, index))
                .collect::<Result<Vec<_>, _>>()?;
            let shortfall = |problem: &Problem| {
                let fitted = Fit::new().search(problem.truth.emissions().clone(), &problem.data)?;
                Ok(problem.goal - fitted.criteria.ln_likelihood)
            };
            cell.rows(PROBLEMS * ROWS).describe_answers(successes);
            cell.bda(|| problems.iter().map(shortfall).collect(), |shortfalls| shortfalls)?;

            let tables = problems.iter().map(|problem| {
                bda_core::lists::matrix::to_rows(&problem.data.rows().as_matrix().into_owned())
            });
            let inputs = Inputs::new()
                .value("family", family)
                .value("tables", tables.collect::<Vec<_>>())
                .value(
                    "states",
                    problems.iter().map(|problem| problem.truth.states()).collect::<Vec<_>>(),
                )
                .value("goals", problems.iter().map(|problem| problem.goal).collect::<Vec<_>>());
            cell.python("hmmlearn", "fit_each", &inputs)
        });
    }
}

fn successes(shortfalls: &[f64]) -> String {
    let reached = shortfalls.iter().filter(|&&shortfall| shortfall < 0.5).count();
    format!("comes within 0.5 nat in {reached} of {}", shortfalls.len())
}
