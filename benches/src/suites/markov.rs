//! Markov chains of low and high order.

use bda_core::SeededRng;
use bda_hmm::Sequences;
use bda_hmm::markov::Fit;
use rand::{RngExt, SeedableRng};

use crate::harness::{Bench, Inputs};

/// The number of symbols, the order and the number of rows.
const SHAPES: [(usize, usize, usize); 5] = [
    (4, 1, 2_000_000),
    (4, 6, 2_000_000),
    (27, 3, 2_000_000),
    (4, 20, 200_000),
    (10_000, 1, 500_000),
];

/// Symbols with skewed frequencies, as real ones have.
fn symbols(n_symbols: usize, rows: usize) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    (0..rows).map(|_| (rng.random::<f64>().powi(3) * n_symbols as f64).floor()).collect()
}

pub(super) fn run(bench: &mut Bench) {
    for (n_symbols, order, rows) in SHAPES {
        let name = format!("{n_symbols}-symbols-order-{order}");
        let fit = |data: &Sequences| Fit::new().select(n_symbols, order..=order, data);
        bench.cell(&format!("{name}/fit"), |cell| {
            let symbols = symbols(n_symbols, rows);
            let data = Sequences::new(&symbols);
            cell.rows(rows).bda(|| Ok(fit(&data)?), |fit| vec![fit.criteria.ln_likelihood])?;
            let inputs = Inputs::new().column("symbols", &symbols).value("n_symbols", n_symbols);
            cell.python("numpy", "count", &inputs.value("order", order))
        });
        bench.cell(&format!("{name}/score"), |cell| {
            let symbols = symbols(n_symbols, rows);
            let data = Sequences::new(&symbols);
            let chain = fit(&data)?.model;
            cell.rows(rows).bda(|| Ok(chain.score(&data, 0)?), |score| vec![score.ln_likelihood])
        });
    }
}
