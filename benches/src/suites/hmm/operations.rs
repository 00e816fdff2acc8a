//! The other operations and ways of fitting, each on a small, a usual and a large input.

use std::cell::LazyCell;

use anyhow::anyhow;
use bda_core::SeededRng;
use bda_core::distribution::Normal;
use bda_hmm::{Fit, Method, Topology};
use rand::SeedableRng;

use super::model::Kind;
use super::workload::{Sample, Workload};
use crate::harness::Bench;

type Operation = fn(&Sample, &mut SeededRng) -> bda_hmm::Result<()>;

fn search(fit: Fit, Sample { hmm, data, .. }: &Sample) -> bda_hmm::Result<()> {
    fit.search(vec![Normal::default(); hmm.states()], data).map(drop)
}

const QUESTIONS: [(&str, Operation); 9] = [
    ("filtered", |s, _| s.hmm.filtered(&s.data).map(drop)),
    ("filter-by-row", |s, _| {
        let mut filter = s.hmm.filter();
        s.data.rows().column(0).iter().try_for_each(|&x| filter.update(&[x]).map(drop))
    }),
    ("pair-posteriors", |s, _| s.hmm.pair_posteriors(&s.data).map(drop)),
    ("expected-counts", |s, _| s.hmm.expected_counts(&s.data).map(drop)),
    ("sample-path", |s, rng| s.hmm.sample_path(&s.data, rng).map(drop)),
    ("residuals", |s, rng| s.hmm.residuals(&s.data, rng).map(drop)),
    ("dwells", |s, rng| s.hmm.dwells(&s.data, rng).map(drop)),
    ("forecast", |s, _| s.hmm.forecast(&s.data, 10).map(drop)),
    ("simulate", |s, rng| s.hmm.simulate(s.data.len(), rng).map(drop)),
];

const FITS: [(&str, Operation); 8] = [
    ("fit", |s, _| search(Fit::new(), s)),
    ("fit-stationary", |s, _| search(Fit::new().stationary(), s)),
    ("fit-mixture", |s, _| search(Fit::new().topology(Topology::Independent), s)),
    ("fit-map", |s, _| search(Fit::new().method(Method::Map), s)),
    ("fit-variational", |s, _| search(Fit::new().method(Method::Variational), s)),
    ("fit-gibbs", |s, _| search(Fit::new().method(Method::Gibbs).draws(400), s)),
    ("select", |s, _| Fit::new().select(vec![Normal::default()], 1..=4, &s.data).map(drop)),
    ("standard-errors", |s, _| {
        Fit::new().refine(&s.hmm, &s.data)?.standard_errors(&s.data).map(drop)
    }),
];

pub(super) fn declare(bench: &mut Bench) {
    let groups = [(&QUESTIONS[..], [200, 100_000, 1_000_000]), (&FITS, [200, 20_000, 200_000])];
    for (operations, sizes) in groups {
        for rows in sizes {
            let sample = LazyCell::new(|| Workload::new(3, Kind::Normal(2.0), 1, rows).draw(2));
            for (name, operation) in operations {
                bench.cell(&format!("operations/{name}/{rows}-rows"), |cell| {
                    let sample = sample.as_ref().map_err(|error| anyhow!("{error}"))?;
                    let run = || Ok(operation(sample, &mut SeededRng::seed_from_u64(3))?);
                    cell.rows(rows).bda(run, |()| Vec::new())
                });
            }
        }
    }
}
