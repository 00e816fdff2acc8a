//! Each distribution's cdf, quantile and draws, and its summary, which takes both of the first two,
//! at small, usual and large parameters.

use anyhow::Result;
use bda_core::distribution::*;
use bda_core::{SeededRng, Summary, Univariate};
use rand::SeedableRng;

use crate::harness::{Bench, Cell, Inputs};

/// Enough that SciPy's cost for a call does not show.
const POINTS: usize = 2000;
const USUAL: f64 = 300.0;

/// The distribution of one size.
type Maker = fn(f64) -> bda_core::Result<Box<dyn Univariate>>;

/// Each distribution, and whether SciPy has it. Beta and gamma tails have targets, in `special`.
#[rustfmt::skip]
const DISTRIBUTIONS: [(&str, bool, Maker); 18] = [
    ("normal",                 true,  |n| boxed(Normal::new(n, 2.0))),
    ("log-normal",             true,  |n| boxed(LogNormal::new(n.ln(), 0.5))),
    ("exponential",            true,  |n| boxed(Exponential::new(n))),
    ("lomax",                  true,  |n| boxed(Lomax::new(n, 2.0))),
    ("student-t",              true,  |n| boxed(StudentT::new(n, 0.0, 1.0))),
    ("beta",                   true,  |n| boxed(Beta::new(n, 2.0 * n))),
    ("gamma",                  true,  |n| boxed(Gamma::new(n, 1.0))),
    ("inverse-gamma",          true,  |n| boxed(InverseGamma::new(n, 1.0))),
    ("von-mises",              false, |n| boxed(VonMises::new(0.0, n))),
    ("poisson",                true,  |n| boxed(Poisson::new(n))),
    ("binomial",               true,  |n| boxed(Binomial::new(n as u64, 0.3))),
    ("negative-binomial",      true,  |n| boxed(NegativeBinomial::new(n, 0.3))),
    ("beta-binomial",          false, |n| boxed(BetaBinomial::new(n as u64, 2.5, 4.0))),
    ("beta-negative-binomial", false, |n| boxed(BetaNegativeBinomial::new(n as u64, 4.0, 2.5))),
    ("categorical",            false, |n| boxed(Categorical::from_weights(&wavy(n as usize)))),
    ("square-root",            false, |n| boxed(SquareRoot::new(InverseGamma::new(n, 1.0)?))),
    ("numerical",              false, |n| boxed(Numerical::new(move |x| n * x.ln() - x, 0.0, f64::INFINITY))),
    ("mixture",                false, |n| boxed(normals(n.sqrt() as usize))),
];

fn boxed(
    made: bda_core::Result<impl Univariate + 'static>,
) -> bda_core::Result<Box<dyn Univariate>> {
    Ok(Box::new(made?))
}

fn wavy(len: usize) -> Vec<f64> {
    (0..len).map(|index| 1.5 + (index as f64).sin()).collect()
}

fn normals(count: usize) -> bda_core::Result<Mixture<Normal>> {
    let components = (0..count).map(|index| Normal::new(1.5 * index as f64, 1.0));
    Mixture::from_ln_weights(wavy(count), components.collect::<bda_core::Result<_>>()?)
}

pub(super) fn run(bench: &mut Bench) {
    for (name, has_peer, new) in DISTRIBUTIONS {
        for size in [5.0, USUAL, 1e5] {
            bench.cell(&format!("{name}/{size}/summary"), |cell| {
                cell.bda(|| Ok(Summary::new(&*new(size)?, 0.95)?), |summary| summary.central.into())
            });
        }
        for function in ["cdf", "quantile"] {
            bench.cell(&format!("{name}/{USUAL}/{function}"), |cell| {
                let x = time_tail(cell, &*new(USUAL)?, function)?;
                let inputs = Inputs::new().value("size", USUAL).column("x", &x);
                let peer = format!("{}_{function}", name.replace('-', "_"));
                if has_peer { cell.python("scipy", &peer, &inputs) } else { Ok(()) }
            });
        }
        bench.cell(&format!("{name}/{USUAL}/draw"), |cell| {
            let (distribution, mut rng) = (new(USUAL)?, SeededRng::seed_from_u64(1));
            let draws = || Ok((0..POINTS).map(|_| distribution.draw(&mut rng)).collect());
            cell.rows(POINTS).bda(draws, |draws| draws)
        });
    }
}

/// Times the cdf or the quantile at points spread evenly in probability, and gives the arguments.
pub(super) fn time_tail(cell: &mut Cell, of: &dyn Univariate, function: &str) -> Result<Vec<f64>> {
    // A stride that is prime to the count shuffles them, so that no branch is predictable.
    let probabilities =
        (0..POINTS).map(|index| ((index * 773 % POINTS) as f64 + 0.5) / POINTS as f64);
    let is_cdf = function == "cdf";
    let x: Vec<f64> = probabilities.map(|p| if is_cdf { of.quantile(p) } else { p }).collect();
    let at = |&x: &f64| if is_cdf { of.cdf(x) } else { of.quantile(x) };
    cell.rows(POINTS).bda(|| Ok(x.iter().map(at).collect()), |out| out)?;
    Ok(x)
}
