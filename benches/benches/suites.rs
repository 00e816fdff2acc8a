//! bda's side of every cell, measured by criterion.

use std::time::Duration;

use bda_benches::harness::{Bench, Mode};
use bda_benches::suites;
use criterion::{Criterion, SamplingMode, Throughput};

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let mut measure = |name: &str, rows: usize, job: &mut dyn FnMut()| {
        let (group, cell) = name.rsplit_once('/').unwrap_or(("", name));
        criterion
            .benchmark_group(group)
            .sampling_mode(SamplingMode::Flat)
            .throughput(Throughput::Elements(rows as u64))
            .bench_function(cell, |bencher| bencher.iter(&mut *job));
    };
    // criterion filters too, but only after a cell has made its data.
    let is_plain = |filter: &String| {
        !filter.starts_with('-') && filter.chars().all(|c| c.is_alphanumeric() || "/-".contains(c))
    };
    let filter = std::env::args().nth(1).filter(is_plain);
    let report = Bench::run(suites::ALL, filter.as_slice(), Mode::Delegate(&mut measure));
    criterion.final_summary();
    report.require_success()
}
