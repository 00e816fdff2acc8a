//! Markov chains of low and high order.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::Sequences;
use bda_hmm::markov::{Fit, MarkovChain};
use rand::{RngExt, SeedableRng};

use crate::harness::{Bench, Inputs};

/// The number of symbols, the order and the number of rows.
const SHAPES: [(usize, usize, usize); 9] = [
    (2, 1, 200),
    (2, 1, 200_000),
    (2, 1, 2_000_000),
    (4, 6, 2_000_000),
    (27, 3, 2_000_000),
    (4, 20, 50_000),
    (4, 20, 500_000),
    (10_000, 1, 200_000),
    (10_000, 1, 2_000_000),
];

type Verb = fn(&MarkovChain, &Sequences) -> Result<f64>;

/// The operations that have no peer. A forecast is of ten steps.
const VERBS: [(&str, Verb); 6] = [
    ("select", |chain, data| {
        Ok(Fit::new().select(chain.n_symbols(), 0..=chain.order(), data)?.criteria.bic)
    }),
    ("score", |chain, data| Ok(chain.ln_likelihood(data)?)),
    ("filter", |chain, data| {
        let mut filter = chain.filter();
        data.rows().column(0).iter().map(|&symbol| Ok(filter.update(&[symbol])?)).sum()
    }),
    ("forecast", |chain, data| Ok(chain.forecast(data, 10)?[9].probabilities()[0])),
    ("simulate", |chain, data| {
        Ok(chain.simulate(data.len(), &mut SeededRng::seed_from_u64(2))?.rows[0])
    }),
    ("residuals", |chain, data| {
        Ok(chain.residuals(data, &mut SeededRng::seed_from_u64(2))?[data.len() - 1])
    }),
];

/// Symbols with skewed frequencies, as real ones have.
fn symbols(n_symbols: usize, rows: usize) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    (0..rows).map(|_| (rng.random::<f64>().powi(3) * n_symbols as f64).floor()).collect()
}

pub(super) fn run(bench: &mut Bench) {
    for (n_symbols, order, rows) in SHAPES {
        let name = format!("{n_symbols}-symbols-order-{order}-rows-{rows}");
        let fit = |data: &Sequences| Fit::new().select(n_symbols, order..=order, data);
        bench.cell(&format!("{name}/fit"), |cell| {
            let symbols = symbols(n_symbols, rows);
            let data = Sequences::new(&symbols);
            cell.rows(rows).bda(|| Ok(fit(&data)?), |fit| vec![fit.criteria.ln_likelihood])?;
            let inputs = Inputs::new().column("symbols", &symbols).value("n_symbols", n_symbols);
            cell.python("numpy", "count", &inputs.value("order", order))
        });
        // On the most rows, only the operations that use all threads.
        for (verb, run) in &VERBS[..if rows < 500_000 { VERBS.len() } else { 2 }] {
            bench.cell(&format!("{name}/{verb}"), |cell| {
                let symbols = symbols(n_symbols, rows);
                let data = Sequences::new(&symbols);
                let chain = fit(&data)?.model;
                cell.rows(rows).bda(|| run(&chain, &data), |answer| vec![answer])
            });
        }
    }
}
