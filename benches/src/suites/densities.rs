//! Log-densities in bulk: a million values in, a new vector out.

use anyhow::Result;
use bda_core::distribution::{
    Beta, Exponential, Gamma, LogNormal, NegativeBinomial, Normal, Poisson, StudentT, VonMises,
};
use bda_core::{LogDensity, SeededRng, Univariate, family};
use rand::SeedableRng;
#[cfg(feature = "peers")]
use {
    rv::traits::HasDensity,
    statrs::distribution::{Continuous, Discrete},
};

use crate::harness::{Bench, Cell, Inputs};

const ROWS: usize = 1_000_000;

/// Times bda and SciPy's `name` on draws from `density`, and gives the draws.
fn time(cell: &mut Cell, name: &str, density: &(impl LogDensity + Univariate)) -> Result<Vec<f64>> {
    let mut rng = SeededRng::seed_from_u64(1);
    let x: Vec<f64> = (0..ROWS).map(|_| density.draw(&mut rng)).collect();
    // These two run at the speed of memory, for every library.
    let target = if ["normal", "exponential"].contains(&name) { 1.0 } else { 3.0 };
    cell.rows(ROWS).target(target).bda(|| Ok(family::ln_densities(density, &x)?), |out| out)?;
    cell.python("scipy", name, &Inputs::new().column("x", &x))?;
    Ok(x)
}

/// One cell: bda's distribution, then each Rust peer's and its log-density at `x`.
macro_rules! cells {
    ($bench:ident; $($name:literal: $ours:expr $(, $peer:literal: $theirs:expr => |$density:ident, $x:ident| $at:expr)*;)+) => {$(
        $bench.cell($name, |cell| {
            let _draws = time(cell, &$name.replace('-', "_"), &$ours?)?;
            $(
                #[cfg(feature = "peers")]
                {
                    let $density = $theirs?;
                    cell.peer($peer, || Ok(_draws.iter().map(|&$x| $at).collect()), |out| out)?;
                }
            )*
            Ok(())
        });
    )+};
}

pub(super) fn run(bench: &mut Bench) {
    cells! { bench;
        "normal": Normal::new(1.0, 2.0),
            "statrs": statrs::distribution::Normal::new(1.0, 2.0) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::Gaussian::new(1.0, 2.0) => |d, x| d.ln_f(&x);
        "log-normal": LogNormal::new(1.0, 0.5),
            "statrs": statrs::distribution::LogNormal::new(1.0, 0.5) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::LogNormal::new(1.0, 0.5) => |d, x| d.ln_f(&x);
        "exponential": Exponential::new(2.0),
            "statrs": statrs::distribution::Exp::new(2.0) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::Exponential::new(2.0) => |d, x| d.ln_f(&x);
        "gamma": Gamma::new(3.5, 2.0),
            "statrs": statrs::distribution::Gamma::new(3.5, 2.0) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::Gamma::new(3.5, 2.0) => |d, x| d.ln_f(&x);
        "beta": Beta::new(2.5, 4.0),
            "statrs": statrs::distribution::Beta::new(2.5, 4.0) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::Beta::new(2.5, 4.0) => |d, x| d.ln_f(&x);
        "student-t": StudentT::new(4.0, 0.0, 1.0),
            "statrs": statrs::distribution::StudentsT::new(0.0, 1.0, 4.0) => |d, x| d.ln_pdf(x),
            "rv": rv::dist::StudentsT::new(4.0) => |d, x| d.ln_f(&x);
        "von-mises": VonMises::new(std::f64::consts::PI, 2.0),
            "rv": rv::dist::VonMises::new(std::f64::consts::PI, 2.0) => |d, x| d.ln_f(&x);
        "poisson": Poisson::new(12.0),
            "statrs": statrs::distribution::Poisson::new(12.0) => |d, x| d.ln_pmf(x as u64),
            "rv": rv::dist::Poisson::new(12.0) => |d, x| d.ln_f(&(x as u32));
        "negative-binomial": NegativeBinomial::new(3.0, 0.2),
            "statrs": statrs::distribution::NegativeBinomial::new(3.0, 0.2) => |d, x| d.ln_pmf(x as u64),
            "rv": rv::dist::NegBinomial::new(3.0, 0.2) => |d, x| d.ln_f(&(x as u32));
    }
}
