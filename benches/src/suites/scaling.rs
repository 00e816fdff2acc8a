//! bda against itself: more threads, more rows, probabilities near zero, and covariates.

use std::hint::black_box;

use anyhow::Result;
use bda_core::simd::{LANES, f64x8, prelude::*};
use bda_core::{SeededRng, dispatch};
use bda_hmm::distribution::Normal;
use bda_hmm::family::Regression;
use bda_hmm::{Emissions, Fit, Hmm, Method, Predictor, Sequences};
use nalgebra::DMatrix;
use rand::SeedableRng;

use crate::harness::{Bench, Cell};

const STEPS: usize = 5;
const SUMS: usize = 6;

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

/// Multiplies and adds on every thread, with enough independent sums to keep each one busy.
fn multiply_add(rounds: usize) -> Vec<f64> {
    rayon::broadcast(|_| {
        dispatch!(simd => {
            let half = f64x8::splat(simd, black_box(0.5));
            let mut sums = [half; SUMS];
            sums.iter_mut().for_each(#[inline(always)] |sum| *sum += black_box(1.0));
            for _ in 0..rounds {
                for sum in &mut sums {
                    *sum = sum.mul_add(half, half);
                }
            }
            black_box(sums)[0].reduce_sum()
        })
    })
}

pub(super) fn run(bench: &mut Bench) {
    // Its rows are thousands of floating-point operations.
    bench.cell("peak-arithmetic", |cell| {
        let (rounds, threads) = (2_000_000, rayon::current_num_threads());
        cell.rows(2 * LANES * SUMS * rounds * threads / 1000)
            .bda(|| Ok(multiply_add(rounds)), |sums| sums)
    });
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
