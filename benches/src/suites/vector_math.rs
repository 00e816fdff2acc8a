//! The vectorised `exp` and `ln` under every density.

use bda_core::simd;

use crate::harness::{Bench, Inputs};

const ROWS: usize = 10_000;

pub(super) fn run(bench: &mut Bench) {
    let exp: fn(&[f64], &mut [f64]) = |x, out| simd::pass!(out, [x] => |_, [x]| simd::exp(x));
    let ln: fn(&[f64], &mut [f64]) = |x, out| simd::pass!(out, [x] => |_, [x]| simd::ln(x));
    for (name, function) in [("exp", exp), ("ln", ln)] {
        bench.cell(name, |cell| {
            let x: Vec<f64> = (1..=ROWS).map(|row| row as f64 / 100.0).collect();
            let apply = || {
                let mut out = vec![0.0; ROWS];
                function(&x, &mut out);
                Ok(out)
            };
            cell.rows(ROWS).tolerance(1e-15).bda(apply, |out| out)?;
            cell.python("numpy", name, &Inputs::new().column("x", &x))
        });
    }
}
