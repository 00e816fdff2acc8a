//! The two calls that EM makes of a family, on one block of rows and one core.

use bda_core::distribution::*;
use bda_core::family::*;
use bda_core::{Result, SeededRng, simd};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use crate::harness::Bench;

const ROWS: usize = 512;

/// Rows from `state`, with a share of their values `missing`, and a column of weights per state.
fn block<F: Family>(state: &F, states: usize, missing: f64) -> [DMatrix<f64>; 2] {
    let mut rng = SeededRng::seed_from_u64(1);
    // Columns that the density is conditional on keep these values.
    let mut rows = DMatrix::from_fn(state.width(), ROWS, |_, _| f64::from(rng.random_range(5..40)));
    rows.as_mut_slice()
        .chunks_exact_mut(state.width())
        .for_each(|row| state.draw_row(&mut rng, row));
    let rows = rows.transpose().map(|x| if rng.random_bool(missing) { f64::NAN } else { x });
    [rows, DMatrix::from_fn(ROWS, states, |_, _| rng.random())]
}

fn cells<F: Family>(bench: &mut Bench, name: &str, state: Result<F>, count: usize, missing: f64) {
    let prepare = || state.clone().map(|state| (block(&state, count, missing), vec![state; count]));
    bench.cell(&format!("{name}/densities"), |cell| {
        let (([rows, _], states), mut out) = (prepare()?, vec![0.0; ROWS * count]);
        let run = || {
            F::write_state_ln_densities(&states, (&rows).into(), &mut out);
            Ok(out[0])
        };
        cell.rows(ROWS).bda(run, |first| vec![first])
    });
    bench.cell(&format!("{name}/statistics"), |cell| {
        let ([rows, weights], states) = prepare()?;
        let mut statistics: Vec<_> = states.iter().map(F::empty_statistic).collect();
        let run = || {
            F::accumulate_states(&states, &mut statistics, (&rows).into(), (&weights).into());
            Ok(())
        };
        cell.rows(ROWS).bda(run, |()| Vec::new())
    });
}

fn correlated(width: usize) -> Result<MultivariateNormal> {
    let covariance = DMatrix::from_fn(width, width, |i, j| 0.5f64.powi(i.abs_diff(j) as i32));
    MultivariateNormal::new(DVector::zeros(width), covariance)
}

pub(super) fn run(bench: &mut Bench) {
    let peaks = [-2.0, 2.0].map(|mean| Normal::new(mean, 1.0)).into_iter().collect::<Result<_>>();
    cells(bench, "4-normal", Normal::new(0.0, 1.0), 4, 0.0);
    cells(bench, "3-poisson", Poisson::new(12.0), 3, 0.0);
    cells(bench, "3-poisson-large", Poisson::new(1e6), 3, 0.0);
    cells(bench, "8-categorical-20", Categorical::uniform(20), 8, 0.0);
    cells(bench, "8-categorical-10000", Categorical::uniform(10_000), 8, 0.0);
    cells(bench, "16-diagonal-10", DiagonalNormal::standard(10), 16, 0.0);
    cells(bench, "8-full-10", correlated(10), 8, 0.0);
    cells(bench, "8-full-10-gaps", correlated(10), 8, 0.1);
    cells(bench, "4-full-100", correlated(100), 4, 0.0);
    cells(bench, "3-regression-4", Ok(Regression::standard(4)), 3, 0.0);
    cells(bench, "3-binomial", BinomialWithTrials::new(0.3), 3, 0.0);
    cells(bench, "3-multinomial-5", MultinomialCounts::uniform(5), 3, 0.0);
    cells(bench, "3-negative-binomial", NegativeBinomial::new(3.0, 0.2), 3, 0.0);
    cells(bench, "3-gamma", Gamma::new(3.5, 2.0), 3, 0.0);
    cells(bench, "3-beta", Beta::new(2.5, 4.0), 3, 0.0);
    cells(bench, "3-student-t", StudentT::new(4.0, 0.0, 1.0), 3, 0.0);
    cells(bench, "3-von-mises", VonMises::new(0.0, 2.0), 3, 0.0);
    cells(bench, "3-mixture-2", peaks.and_then(|peaks| Mixture::new([0.5; 2], peaks)), 3, 0.0);
    for width in [4, 16, 64, 256] {
        bench.cell(&format!("cross-products-{width}"), |cell| {
            let (block, mut out) =
                (DMatrix::from_element(ROWS, width, 0.5), DMatrix::zeros(width, width));
            let run = || {
                simd::add_cross_products((&block).into(), (&block).into(), &mut out);
                Ok(out[0])
            };
            cell.rows(ROWS).bda(run, |first| vec![first])
        });
    }
}
