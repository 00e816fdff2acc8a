//! State-space problems. A general model's goal is the best of a start at the truth and of four times
//! the default's most starts. A structural model's is a start at the truth.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::Sequences;
use bda_state_space::{Component, Fit, StateSpace, Structure};
use rand::{RngExt, SeedableRng};

use crate::harness::Cell;
use crate::suites::state_space::general_model;

pub(super) const KINDS: [&str; 7] = [
    "general",
    "trend+seasonal(12)",
    "level+seasonal(7)+seasonal(30.5,harmonics=2)",
    "level+cycle",
    "trend+seasonal(4)+cycle",
    "level+ar(2)",
    "trend+cycle+ar(1)",
];

const ROWS: usize = 200;

pub(super) fn run(cell: &mut Cell, kind: &str) -> Result<()> {
    let count = if kind == "general" { 72 } else { 24 };
    let problems = (0..count).map(|index| problem(kind, index)).collect::<Result<Vec<_>>>()?;
    let shortfall = |(structure, data, goal): &(Structure, Sequences, f64)| {
        Ok(goal - Fit::new().search(structure.clone(), data)?.criteria.ln_likelihood)
    };
    cell.rows(count * ROWS).describe_answers(super::successes);
    cell.bda(|| problems.iter().map(shortfall).collect(), |shortfalls| shortfalls)
}

fn problem(kind: &str, index: usize) -> Result<(Structure, Sequences<'static>, f64)> {
    let rng = &mut SeededRng::seed_from_u64(index as u64);
    let (size, width) = (1 + index % 3, 1 + index / 3 % 3);
    let (truth, structure) = match kind.parse() {
        Ok(Structure::Components(all)) => {
            (structural_model(&all, rng)?, Structure::Components(all))
        }
        _ => (general_model(size, width, rng)?, Structure::General(size)),
    };
    let missing = [0.0, 0.1][index % 2];
    let rows = truth.simulate(ROWS, rng)?.rows;
    let data =
        Sequences::from_matrix(rows.map(|x| if rng.random_bool(missing) { f64::NAN } else { x }));
    let mut goal = Fit::new().refine(&truth, &data)?.criteria.ln_likelihood;
    if kind == "general" {
        let thorough = Fit::new().starts(180).seed(1).search(structure.clone(), &data)?;
        goal = goal.max(thorough.criteria.ln_likelihood);
    }
    Ok((structure, data, goal))
}

/// Random values for the parameters of these components.
fn structural_model(components: &[Component], rng: &mut SeededRng) -> Result<StateSpace> {
    let mut draw = |low: f64, high: f64| rng.random_range(low.ln()..high.ln()).exp();
    let mut values = vec![("irregular", draw(0.1, 2.0)), ("level", draw(1e-3, 1.0))];
    let mut seasonals = ["seasonal", "seasonal_2"].into_iter();
    for component in components {
        match *component {
            Component::Trend => values.push(("slope", draw(1e-6, 1e-2))),
            Component::Seasonal { .. } => {
                values.extend(seasonals.next().map(|name| (name, draw(1e-4, 0.3))))
            }
            Component::Cycle => values.extend([
                ("cycle", draw(0.05, 2.0)),
                ("period", draw(3.0, 40.0)),
                ("damping", 1.0 - draw(0.01, 0.3)),
            ]),
            Component::Autoregression(order) => {
                let [first, second] = [draw(0.1, 1.8) - 0.9, 0.5 - draw(0.1, 1.3)];
                let second = if order == 2 { second } else { 0.0 };
                values.extend([("ar", draw(0.2, 2.0)), ("ar_1", -first * (1.0 - second))]);
                values.extend((order == 2).then_some(("ar_2", second)));
            }
            _ => {}
        }
    }
    Ok(StateSpace::structural(components, &values)?)
}
