//! How often the default fit finds the best optimum, and how long it takes, beside hmmlearn's.

mod awkward;
mod problems;
mod state_space;
mod timed;

use anyhow::Result;

use self::problems::{FAMILIES, Problem};
use crate::harness::{Bench, Cell, Inputs};

const PROBLEMS: usize = 32;
const SHORT_PROBLEMS: usize = 200;

pub(super) fn run(bench: &mut Bench) {
    for kind in state_space::KINDS {
        bench.cell(&format!("state-space/{kind}"), |cell| state_space::run(cell, kind));
    }
    for family in FAMILIES {
        bench.cell(family, |cell| {
            let problems = (0..PROBLEMS)
                .map(|index| Problem::new(family, index))
                .collect::<Result<Vec<_>, _>>()?;
            time(cell, &problems)?;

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
    for kind in timed::KINDS {
        bench.cell(kind, |cell| {
            let problems = (0..SHORT_PROBLEMS).map(|index| timed::problem(kind, index));
            time(cell, &problems.collect::<Result<Vec<_>, _>>()?)
        });
    }
    for kind in awkward::KINDS {
        bench.cell(kind, |cell| {
            let problems = (0..PROBLEMS).map(|index| awkward::problem(kind, index));
            time(cell, &problems.collect::<Result<Vec<_>, _>>()?)
        });
    }
}

fn time(cell: &mut Cell, problems: &[Problem]) -> Result<()> {
    cell.rows(problems.iter().map(|problem| problem.data.len()).sum()).describe_answers(successes);
    cell.bda(
        || problems.iter().map(|problem| Ok(problem.shortfall()?)).collect(),
        |shortfalls| shortfalls,
    )
}

fn successes(shortfalls: &[f64]) -> String {
    let reached = shortfalls.iter().filter(|&&shortfall| shortfall < 0.5).count();
    format!("comes within 0.5 nat in {reached} of {}", shortfalls.len())
}
