//! bda against itself: more threads, more rows, probabilities near zero, and covariates.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::distribution::Normal;
use bda_hmm::family::Regression;
use bda_hmm::{Emissions, Fit, Hmm, Method, Predictor, Sequences};
use nalgebra::DMatrix;
use rand::SeedableRng;

use crate::harness::{Bench, Cell};

const STEPS: usize = 5;

fn model(distant_move: f64) -> Result<Hmm<Vec<Normal>>> {
    let mut moves =
        DMatrix::from_fn(4, 4, |from, to| [0.9, 0.05, distant_move][from.abs_diff(to).min(2)]);
    moves.row_iter_mut().for_each(|mut row| row /= row.sum());
    let states = (0..4).map(|state| Normal::new(1.5 * f64::from(state), 1.0));
    Ok(Hmm::new([0.25; 4], moves, states.collect::<Result<_, _>>()?)?)
}

fn draw(hmm: &Hmm<Vec<Normal>>, rows: usize) -> Result<Sequences<'static>> {
    Ok(Sequences::from_matrix(hmm.simulate(rows, &mut SeededRng::seed_from_u64(5))?.rows))
}

fn with_covariate(cell: &mut Cell, hmm: &Hmm<impl Emissions>) -> Result<()> {
    let given = DMatrix::from_fn(300_000, 2, |row, _| (row as f64 / 7.0).sin());
    let data =
        Sequences::from_matrix(hmm.simulate_given(&given, &mut SeededRng::seed_from_u64(5))?.rows);
    cell.rows(STEPS * data.len()).bda(|| em(hmm, &data), |value| vec![value])
}

fn em(hmm: &Hmm<impl Emissions>, data: &Sequences) -> Result<f64> {
    Ok(Fit::new().em_steps(STEPS).refine(hmm, data)?.criteria.ln_likelihood)
}

pub(super) fn run(bench: &mut Bench) {
    bench.cell("em-on-all-threads", |cell| {
        let (hmm, one) = (model(0.02)?, rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
        let data = draw(&hmm, 2_000_000)?;
        cell.rows(STEPS * data.len())
            .target(1.7)
            .tolerance(0.0)
            .bda(|| em(&hmm, &data), |value| vec![value])?;
        cell.peer("bda on one thread", || one.install(|| em(&hmm, &data)), |value| vec![value])
    });
    for rows in [100, 10_000, 1_000_000, 10_000_000, 100_000_000] {
        bench.cell(&format!("em-on-{rows}-rows"), |cell| {
            let (hmm, data) = (model(0.02)?, draw(&model(0.02)?, rows)?);
            cell.rows(STEPS * rows).bda(|| em(&hmm, &data), |value| vec![value])
        });
    }
    bench.cell("em-with-subnormal-moves", |cell| {
        let (hmm, data) = (model(1e-310)?, draw(&model(1e-310)?, 1_000_000)?);
        cell.rows(STEPS * data.len()).bda(|| em(&hmm, &data), |value| vec![value])
    });
    bench.cell("em-with-transition-predictor", |cell| {
        let plain = model(0.02)?;
        let slopes = DMatrix::from_fn(4, 4, |from, to| 0.3 * (to as f64 - from as f64));
        let chain =
            plain.chain().clone().with_predictors(vec![Predictor { centre: 0.0, slopes }])?;
        with_covariate(cell, &Hmm::from_chain(chain, plain.emissions().clone())?)
    });
    bench.cell("em-with-regression", |cell| {
        let lines = (0..4).map(|state| Regression::new(1.5 * f64::from(state), [0.5], 1.0));
        with_covariate(
            cell,
            &Hmm::from_chain(model(0.02)?.chain().clone(), lines.collect::<Result<Vec<_>, _>>()?)?,
        )
    });
    bench.cell("gibbs-sweep", |cell| {
        // Four chains each make 100 sweeps to warm up, and then 4.
        let (hmm, data) = (model(0.02)?, draw(&model(0.02)?, 100_000)?);
        let sample = || Ok(Fit::new().method(Method::Gibbs).draws(16).refine(&hmm, &data)?);
        cell.rows(416 * data.len()).bda(sample, |_| Vec::new())
    });
}
