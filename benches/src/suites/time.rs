//! Continuous time, stays and holes. The first two have R packages for peers: msm and mhsmm.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::distribution::{Categorical, Normal, Poisson};
use bda_hmm::{Chain, Fit, Hmm, Hold, Predictor, Sequences};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use crate::harness::Bench;

const EM_STEPS: usize = 5;
const RATES: [[f64; 4]; 4] =
    [[0.0, 0.13, 0.0, 0.04], [0.23, 0.0, 0.34, 0.04], [0.0, 0.13, 0.0, 0.3], [0.0; 4]];

type Graded = Hmm<Vec<Categorical>>;

/// Three grades of illness and death, with each grade taken for a neighbour with probability `error`.
fn illness(scale: f64, error: f64, slope: Option<f64>) -> Result<Graded> {
    let rates = RATES.map(|row| row.map(|rate| scale * rate));
    let predictor = |slope| Predictor {
        centre: 0.0,
        slopes: DMatrix::from_fn(4, 4, |from, to| slope * f64::from(RATES[from][to] > 0.0)),
    };
    let chain = Chain::continuous([1.0, 0.0, 0.0, 0.0], rates)?
        .with_exact(&[3])?
        .with_predictors(slope.map(predictor).into_iter().collect())?;
    let grade = |state: usize| {
        let weight = |seen: usize| {
            if seen == state {
                1.0
            } else {
                error * f64::from(seen.abs_diff(state) == 1 && seen.max(state) < 3)
            }
        };
        Categorical::from_weights(&[0, 1, 2, 3].map(weight))
    };
    Ok(Hmm::from_chain(chain, (0..4).map(grade).collect::<Result<_, _>>()?)?)
}

/// Up to 20 visits of each subject, from 0.2 to 1 apart.
fn visits(truth: &Graded, subjects: usize) -> Result<Sequences<'static>> {
    let (mut rng, width) = (SeededRng::seed_from_u64(1), 1 + truth.chain().predictors().len());
    let (mut sampler, mut values, mut elapsed, mut lengths) =
        (truth.sampler(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..subjects {
        let (mut row, first) = ([f64::NAN, rng.random_range(-1.0..1.0)], elapsed.len());
        sampler.restart();
        while elapsed.len() < first + 20 && !sampler.has_ended() {
            sampler = sampler.with_step_length(rng.random_range(0.2..1.0))?;
            sampler.draw(&mut rng, &mut row[..width])?;
            values.extend(&row[..width]);
            elapsed.push(sampler.elapsed());
        }
        lengths.push(elapsed.len() - first);
    }
    let rows = DMatrix::from_row_slice(elapsed.len(), width, &values);
    Ok(Sequences::from_matrix(rows).with_lengths(&lengths)?.with_elapsed(elapsed)?)
}

fn three_normals(chain: Chain, rows: usize) -> Result<(Hmm<Vec<Normal>>, Sequences<'static>)> {
    let states = (0..3).map(|state| Normal::new(2.0 * f64::from(state), 1.0));
    let hmm = Hmm::from_chain(chain, states.collect::<Result<_, _>>()?)?;
    let data = Sequences::from_matrix(hmm.simulate(rows, &mut SeededRng::seed_from_u64(2))?.rows);
    Ok((hmm, data))
}

pub(super) fn run(bench: &mut Bench) {
    for subjects in [500, 5_000] {
        for (name, error, slope) in
            [("seen", 0.0, None), ("hidden", 0.1, None), ("predictor", 0.0, Some(0.3))]
        {
            bench.cell(&format!("continuous/{name}/{subjects}-subjects"), |cell| {
                let data = visits(&illness(1.0, error, slope)?, subjects)?;
                let start = illness(0.5, 2.0 * error, slope.map(|_| 0.0))?;
                let fit = || {
                    let fitted = Fit::new().hold(Hold::Initial).refine(&start, &data)?;
                    Ok(fitted.standard_errors(&data).map(|_| fitted.criteria.ln_likelihood)?)
                };
                cell.rows(data.len()).bda(fit, |value| vec![value])
            });
        }
    }
    let jumps = [[0.0, 0.5, 0.5], [0.5, 0.0, 0.5], [0.5, 0.5, 0.0]];
    let semi_markov = |scale: f64, rows| {
        let stays = [10.0, 20.0, 30.0]
            .map(|mean| Poisson::new(scale * mean - 1.0))
            .into_iter()
            .collect::<Result<_, _>>()?;
        three_normals(Chain::new([1.0, 0.0, 0.0], jumps)?.with_stays(stays)?, rows)
    };
    let holed = |_, rows| {
        let (hmm, data) = three_normals(
            Chain::new([1.0, 0.0, 0.0], [[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]])?,
            rows,
        )?;
        Ok((
            hmm,
            data.with_elapsed(
                (0..rows).map(|row| if row % 100 == 0 { 1e6 } else { 1.0 }).collect(),
            )?,
        ))
    };
    let cells: [(_, &dyn Fn(f64, usize) -> Result<_>, _, _); 4] = [
        ("stays", &semi_markov, 1.0, 10_000),
        ("stays", &semi_markov, 1.0, 100_000),
        ("long-stays", &semi_markov, 10.0, 100_000),
        ("holes", &holed, 1.0, 100_000),
    ];
    for (name, make, scale, rows) in cells {
        bench.cell(&format!("{name}/em/{rows}-rows"), |cell| {
            let (hmm, data) = &make(scale, rows)?;
            let em = || Ok(Fit::new().em_steps(EM_STEPS).refine(hmm, data)?.criteria.ln_likelihood);
            cell.rows(EM_STEPS * rows).bda(em, |value| vec![value])
        });
    }
}
