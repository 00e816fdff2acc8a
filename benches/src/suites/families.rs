//! The two calls that EM makes of a family, on one block of rows and one core, and whole fits.

use bda_core::distribution::*;
use bda_core::family::*;
use bda_core::simd::{self, Scratch};
use bda_core::{Result, Rows, SeededRng};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use crate::harness::Bench;

/// The rows of a block, which starts on a cache line as the engine's do.
const ROWS: usize = 528;

/// Rows from `state`, with a share of their values `missing`.
pub(super) fn simulate<F: Family>(state: &F, rows: usize, missing: f64) -> DMatrix<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    // Columns that the density is conditional on keep these values.
    let mut table =
        DMatrix::from_fn(state.width(), rows, |_, _| f64::from(rng.random_range(5..40)));
    table
        .as_mut_slice()
        .chunks_exact_mut(state.width())
        .for_each(|row| state.draw_row(&mut rng, row));
    table.transpose().map(|x| if rng.random_bool(missing) { f64::NAN } else { x })
}

/// The cells of `count` states like `state`.
fn cells<F: Family>(bench: &mut Bench, name: &str, count: usize, state: Result<F>) {
    for (suffix, missing) in [("", 0.0), ("-gaps", 0.1)] {
        let block = || -> Result<_> {
            let states = vec![state.clone()?; count];
            Ok((Scratch::copy_of(simulate(&states[0], ROWS, missing).as_slice()), states))
        };
        bench.cell(&format!("{count}-{name}{suffix}/densities"), |cell| {
            let ((values, states), mut out) = (block()?, Scratch::new(ROWS * count));
            let run = || {
                F::write_state_ln_densities(&states, columns(&values), &mut out);
                Ok(out[0])
            };
            cell.rows(ROWS).bda(run, |first| vec![first])
        });
        bench.cell(&format!("{count}-{name}{suffix}/statistics"), |cell| {
            let ((values, states), weights) = (block()?, Scratch::filled(ROWS * count, 0.3));
            let mut statistics: Vec<_> = states.iter().map(F::empty_statistic).collect();
            let run = || {
                F::accumulate_states(&states, &mut statistics, columns(&values), columns(&weights));
                Ok(())
            };
            cell.rows(ROWS).bda(run, |()| Vec::new())
        });
    }
    for values in [3000, 100_000, 1_000_000] {
        bench.cell(&format!("{name}/fit-to-{values}-values"), |cell| {
            let state = state.clone()?;
            let rows = simulate(&state, values / state.width(), 0.0);
            cell.rows(rows.nrows()).bda(|| Ok(fit(&state, &rows)?), |_| Vec::new())
        });
    }
}

fn columns(values: &[f64]) -> Rows<'_> {
    Rows::from_columns(values, values.len() / ROWS)
}

pub(super) fn correlated(width: usize) -> Result<MultivariateNormal> {
    let covariance = DMatrix::from_fn(width, width, |i, j| 0.5f64.powi(i.abs_diff(j) as i32));
    MultivariateNormal::new(DVector::zeros(width), covariance)
}

pub(super) fn run(bench: &mut Bench) {
    let peaks = [-2.0, 2.0].map(|mean| Normal::new(mean, 1.0)).into_iter().collect::<Result<_>>();
    cells(bench, "normal", 4, Normal::new(0.0, 1.0));
    cells(bench, "poisson", 3, Poisson::new(12.0));
    cells(bench, "poisson-large", 3, Poisson::new(1e6));
    cells(bench, "categorical-20", 8, Categorical::uniform(20));
    cells(bench, "categorical-10000", 8, Categorical::uniform(10_000));
    cells(bench, "diagonal-10", 16, DiagonalNormal::standard(10));
    cells(bench, "diagonal-100", 4, DiagonalNormal::standard(100));
    cells(bench, "full-10", 8, correlated(10));
    cells(bench, "full-100", 4, correlated(100));
    cells(bench, "regression-4", 3, Ok(Regression::standard(4)));
    cells(bench, "binomial", 3, BinomialWithTrials::new(0.3));
    cells(bench, "multinomial-5", 3, MultinomialCounts::uniform(5));
    cells(bench, "negative-binomial", 3, NegativeBinomial::new(3.0, 0.2));
    cells(bench, "bernoulli", 3, Bernoulli::new(0.3));
    cells(bench, "poisson-with-exposure", 3, PoissonWithExposure::new(0.4));
    cells(bench, "exponential", 3, Exponential::new(2.0));
    cells(bench, "log-normal", 3, LogNormal::new(1.0, 0.5));
    cells(
        bench,
        "gamma-with-zeros",
        3,
        Gamma::new(3.5, 2.0).and_then(|rest| WithZeros::new(rest, 0.2)),
    );
    cells(bench, "gamma", 3, Gamma::new(3.5, 2.0));
    cells(bench, "beta", 3, Beta::new(2.5, 4.0));
    cells(bench, "student-t", 3, StudentT::new(4.0, 0.0, 1.0));
    cells(bench, "von-mises", 3, VonMises::new(0.0, 2.0));
    cells(bench, "mixture-2", 3, peaks.and_then(|peaks| Mixture::new([0.5; 2], peaks)));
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
