//! Log-sum-exp, the tails and quantiles of beta and gamma distributions, and summaries of mixtures.

use bda_core::distribution::{Beta, Gamma, Mixture, Normal, Poisson};
use bda_core::{Summary, Univariate, log_space};

use super::distributions::time_tail;
use crate::harness::{Bench, Inputs};

const SUMMED: usize = 1_000_000;

pub(super) fn run(bench: &mut Bench) {
    bench.cell("log-sum-exp", |cell| {
        let values: Vec<f64> = (0..SUMMED).map(|index| 30.0 * (index as f64).sin()).collect();
        cell.rows(SUMMED).target(8.0).tolerance(1e-13);
        cell.bda(|| Ok(log_space::ln_sum_exp(&values)), |sum| vec![sum])?;
        cell.python("scipy", "log_sum_exp", &Inputs::new().column("values", &values))
    });
    for [a, b] in [[438.0, 544.0], [2.5, 7.5], [0.5, 20.5], [3e4, 1e6]] {
        tails(bench, "beta", [a, b], Beta::new);
    }
    for shape in [0.5, 6.0, 238.5, 1e5] {
        tails(bench, "gamma", [shape, 7.0], Gamma::new);
    }
    summary(bench, "normals", |index| Normal::new(1.5 * index, 1.0));
    summary(bench, "poissons", |index| Poisson::new(5.0 + 3.0 * index));
}

/// The summary of a mixture of 64 components, as a forecast needs at every step.
fn summary<D: Univariate>(bench: &mut Bench, name: &str, new: fn(f64) -> bda_core::Result<D>) {
    bench.cell(&format!("summary-of-64-{name}"), |cell| {
        let indices = || (0..64).map(f64::from);
        let components = indices().map(new).collect::<bda_core::Result<_>>()?;
        let ln_weights: Vec<f64> = indices().map(f64::sin).collect();
        let mixture = Mixture::from_ln_weights(ln_weights, components)?;
        cell.rows(1).bda(|| Ok(Summary::new(&mixture, 0.95)?), |summary| summary.central.into())
    });
}

/// The cdf and the quantile, at points spread evenly in probability.
fn tails<D: Univariate>(
    bench: &mut Bench,
    family: &str,
    parameters: [f64; 2],
    new: fn(f64, f64) -> bda_core::Result<D>,
) {
    let [first, second] = parameters;
    for function in ["cdf", "quantile"] {
        bench.cell(&format!("{family}({first},{second})-{function}"), |cell| {
            let x = time_tail(cell.target(1.0).tolerance(1e-11), &new(first, second)?, function)?;
            let inputs = Inputs::new().column("parameters", &parameters).column("x", &x);
            cell.python("scipy", &format!("{family}_{function}"), &inputs)
        });
    }
}
