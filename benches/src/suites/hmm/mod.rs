//! Hidden Markov models: the main table, other shapes, and other ways to fit.

#[cfg(feature = "peers")]
mod hmmlearn_rs;
mod jobs;
mod mixture;
mod model;
mod operations;
mod variational;
mod workload;

use self::model::Kind::{self, Diagonal, Full, Poisson, Symbols};
use self::model::Topology::{Banded, LeftRight, Sticky};
use self::workload::Workload;
use crate::harness::{Bench, Inputs};

const NORMAL: Kind = Kind::Normal(1.5);

/// The targets for scoring, Viterbi, posteriors and an EM iteration.
const HEADLINE: [f64; 4] = [12.0, 12.0, 12.0, 25.0];
const USUAL: [f64; 4] = [6.0, 5.0, 6.0, 12.0];
const MANY_STATES: [f64; 4] = [2.5, 5.0, 4.0, 8.0];
const AWKWARD: [f64; 4] = [2.0; 4];
const NEVER_FORGETS: [f64; 4] = [1.0; 4];

const TABLE: [(&str, Workload); 7] = [
    ("long", Workload::new(4, NORMAL, 1, 1_000_000)),
    ("short", Workload::new(4, NORMAL, 10_000, 100)),
    ("poisson", Workload::new(3, Poisson, 1, 1_000_000)),
    ("symbols", Workload::new(8, Symbols(20), 1, 1_000_000)),
    ("diagonal", Workload::new(16, Diagonal(10), 100, 2_000)),
    ("full", Workload::new(8, Full(10), 100, 2_000)),
    ("wide", Workload::new(64, NORMAL, 100, 1_000)),
];

#[rustfmt::skip]
const SHAPES: [(&str, Workload, [f64; 4]); 18] = [
    ("2-states",        Workload::new(2, NORMAL, 1, 300_000),   AWKWARD),
    ("3-states",        Workload::new(3, NORMAL, 1, 300_000),   USUAL),
    ("5-states",        Workload::new(5, NORMAL, 30, 7_000),    USUAL),
    ("7-states",        Workload::new(7, NORMAL, 3, 50_000),    USUAL),
    ("12-states",       Workload::new(12, NORMAL, 1, 100_000),  USUAL),
    ("50-states",       Workload::new(50, NORMAL, 20, 1_500),   MANY_STATES),
    ("256-states",      Workload::new(256, Symbols(20), 8, 250), AWKWARD),
    ("200-states",      Workload::new(200, Symbols(50), 1, 6_000),   AWKWARD),
    ("ten-million",     Workload::new(2, NORMAL, 10, 1_000_000), AWKWARD),
    ("ragged",          Workload { ragged: true, ..Workload::new(4, NORMAL, 1_000, 200) },      USUAL),
    ("length-3",        Workload::new(3, NORMAL, 1_000_000, 3),                                 AWKWARD),
    ("left-right",      Workload::new(6, NORMAL, 2_000, 60).with(LeftRight(0.1)),               AWKWARD),
    ("left-right-long", Workload::new(6, NORMAL, 1, 100_000).with(LeftRight(2e-4)),             NEVER_FORGETS),
    ("banded",          Workload::new(40, NORMAL, 10, 4_000).with(Banded(2)),                   AWKWARD),
    ("hardly-forgets",  Workload::new(4, Kind::Normal(0.05), 1, 300_000).with(Sticky(0.9999)),  NEVER_FORGETS),
    ("missing",         Workload { missing: 0.1, ..Workload::new(4, NORMAL, 100, 3_000) },      AWKWARD),
    ("100-columns",     Workload::new(4, Diagonal(100), 20, 1_000),                             AWKWARD),
    ("10000-symbols",   Workload::new(8, Symbols(10_000), 1, 200_000),                          AWKWARD),
];

/// Jobs of microseconds, in which setting up is much of the work.
#[rustfmt::skip]
const SMALL: [(&str, Workload); 4] = [
    ("107-rows",   Workload::new(3, Poisson, 1, 107)),
    ("2000-rows",  Workload::new(4, NORMAL, 1, 2_000)),
    ("30-states",  Workload::new(30, Symbols(20), 1, 300)),
    ("128-states", Workload::new(128, Symbols(20), 1, 400)),
];

const VARIATIONAL: [(&str, Workload); 2] = [
    ("normal", Workload::new(4, NORMAL, 1, 300_000)),
    ("symbols", Workload::new(8, Symbols(20), 1, 300_000)),
];

pub(super) fn run(bench: &mut Bench) {
    for (name, workload) in TABLE {
        jobs::declare(bench, &format!("table/{name}"), workload, HEADLINE);
    }
    for (name, workload, targets) in SHAPES {
        jobs::declare(bench, &format!("shapes/{name}"), workload, targets);
    }
    for (name, workload) in SMALL {
        jobs::declare(bench, &format!("small/{name}"), workload, AWKWARD);
    }
    operations::declare(bench);
    bench.cell("mixture/em", mixture::em);
    for (name, workload) in VARIATIONAL {
        bench.cell(&format!("variational/{name}"), |cell| variational::iterate(cell, workload));
    }
}

/// The main table through the Python package, which must keep 80% of each ratio.
pub(super) fn run_in_python(bench: &mut Bench) {
    for (name, workload) in TABLE {
        let targets = HEADLINE.map(|target| target * 4.0 / 5.0);
        jobs::declare_in_python(bench, &format!("table/{name}"), workload, targets);
    }
    jobs::declare_in_python(bench, "10-rows", Workload::new(2, NORMAL, 1, 10), AWKWARD);
    bench.cell("import", |cell| {
        cell.bda_in_python("start", &Inputs::default().value("package", "bda"))?;
        cell.python("hmmlearn", "start", &Inputs::default().value("package", "hmmlearn"))
    });
}
