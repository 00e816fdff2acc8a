//! The Kalman filter and smoother, and fits of state-space models.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::Sequences;
use bda_hmm::state_space::{Fit, Start, StateSpace, Structure};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use crate::harness::{Bench, Cell, Inputs};

struct Workload {
    name: &'static str,
    structure: Structure,
    columns: usize,
    rows: usize,
    missing: f64,
    target: f64,
}

/// Gaps keep the filter from its steady state, but are held to the same targets.
#[rustfmt::skip]
const WORKLOADS: [Workload; 6] = [
    Workload { name: "level", structure: Structure::Level, columns: 1, rows: 200_000, missing: 0.0, target: 20.0 },
    Workload { name: "level-gaps", structure: Structure::Level, columns: 1, rows: 200_000, missing: 0.1, target: 20.0 },
    Workload { name: "trend", structure: Structure::Trend, columns: 1, rows: 100_000, missing: 0.0, target: 4.0 },
    Workload { name: "3-states", structure: Structure::General(3), columns: 2, rows: 50_000, missing: 0.0, target: 4.0 },
    Workload { name: "10-states", structure: Structure::General(10), columns: 5, rows: 20_000, missing: 0.0, target: 4.0 },
    Workload { name: "10-states-gaps", structure: Structure::General(10), columns: 5, rows: 20_000, missing: 0.1, target: 4.0 },
];

pub(super) fn run(bench: &mut Bench) {
    for workload in &WORKLOADS {
        bench.cell(&format!("{}/score", workload.name), |cell| score(cell, workload));
        bench.cell(&format!("{}/smooth", workload.name), |cell| smooth(cell, workload));
        bench.cell(&format!("{}/fit", workload.name), |cell| fit(cell, workload));
    }
}

impl Workload {
    fn draw(&self, rows: usize) -> Result<(StateSpace, DMatrix<f64>)> {
        let rng = &mut SeededRng::seed_from_u64(1);
        let model = match self.structure {
            Structure::Level => StateSpace::local_level(0.1, 1.0)?,
            Structure::Trend => StateSpace::local_trend(0.1, 1e-4, 1.0)?,
            Structure::General(size) => general_model(size, self.columns, rng)?,
        };
        let rows = model.simulate(rows, rng)?.rows;
        Ok((model, rows.map(|x| if rng.random_bool(self.missing) { f64::NAN } else { x })))
    }

    /// dynamax has neither a diffuse start nor missing values.
    fn suits_dynamax(&self) -> bool {
        matches!(self.structure, Structure::General(_)) && self.missing == 0.0
    }
}

fn general_model(size: usize, width: usize, rng: &mut SeededRng) -> Result<StateSpace> {
    let mut random =
        |rows, columns| DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0));
    let (transition, observation) = (random(size, size).qr().q() * 0.9, random(width, size));
    let [state_noise, noise] = [size, width].map(|size| {
        let root = random(size, size);
        &root * root.transpose() / size as f64 + DMatrix::identity(size, size) * 0.1
    });
    Ok(StateSpace::new(transition, state_noise, observation, noise)?
        .with_start(Start::Stationary)?)
}

fn score(cell: &mut Cell, workload: &Workload) -> Result<()> {
    let (model, rows) = workload.draw(workload.rows)?;
    let data = Sequences::new(&rows);
    cell.rows(data.len())
        .target(workload.target)
        .bda(|| Ok(model.score(&data, 0)?), |score| vec![score.ln_likelihood])?;
    peers(cell.tolerance(1e-8), workload, "score", &model, &rows)
}

fn smooth(cell: &mut Cell, workload: &Workload) -> Result<()> {
    let (model, rows) = workload.draw(workload.rows)?;
    let data = Sequences::new(&rows);
    cell.rows(data.len()).target(workload.target).bda(
        || Ok(model.posteriors(&data)?),
        |smoothed| smoothed.means().iter().chain(&smoothed.sds()).copied().collect(),
    )?;
    // The peers stop updating their covariances at a looser tolerance, or add jitter to them.
    peers(cell.tolerance(1e-5), workload, "smooth", &model, &rows)
}

fn peers(
    cell: &mut Cell,
    workload: &Workload,
    job: &str,
    model: &StateSpace,
    rows: &DMatrix<f64>,
) -> Result<()> {
    let inputs = Inputs::new().table("rows", rows).value("model", model);
    cell.python("statsmodels", &format!("statsmodels_{job}"), &inputs)?;
    if workload.suits_dynamax() {
        cell.python("dynamax", &format!("dynamax_{job}"), &inputs)?;
    }
    Ok(())
}

fn fit(cell: &mut Cell, workload: &Workload) -> Result<()> {
    let (truth, rows) = workload.draw(workload.rows / 20)?;
    let data = Sequences::new(&rows);
    cell.rows(data.len()).describe_answers(|answer| format!("reaches {:.3}", answer[0]));
    let fit = || Ok(Fit::new().search(workload.structure, &data)?);
    cell.bda(fit, |fit| vec![fit.criteria.ln_likelihood])?;
    if let Structure::General(_) = workload.structure {
        return Ok(());
    }
    let inputs = Inputs::new().table("rows", &rows).value("states", truth.dimensions());
    cell.python("statsmodels", "statsmodels_fit", &inputs)
}
