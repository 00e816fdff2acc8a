//! Change points: the online filter beside the crate `changepoint`, and whole long series.

use anyhow::Result;
use bda_conjugate::prelude::*;
use bda_core::SeededRng;
use bda_core::distribution::{Normal, Poisson};
use bda_hmm::Sequences;
use bda_hmm::changepoint::ChangePoints;
use rand::SeedableRng;

use crate::harness::{Bench, Cell};

const ONLINE_ROWS: usize = 20_000;
const LONG_ROWS: usize = 1_000_000;
/// The rows in each segment, which is also the expected length.
const SEGMENT: usize = 250;

/// Rows that come from each of `regimes` in turn.
fn series(rows: usize, regimes: &[impl Univariate]) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(1);
    (0..rows).map(|row| regimes[row / SEGMENT % regimes.len()].draw(&mut rng)).collect()
}

/// Whether the answer records the most probable run length at `row`: midway through each segment
/// but the first, whose first row the peer sets apart.
fn is_probed(row: usize) -> bool {
    row > SEGMENT && row % SEGMENT == SEGMENT / 2
}

fn online(cell: &mut Cell, prior: impl Conjugate, values: &[f64]) -> Result<()> {
    let model = ChangePoints::new(prior, SEGMENT as f64)?;
    let follow = || {
        let (mut filter, mut lengths) = (model.filter(), Vec::new());
        for (row, &value) in values.iter().enumerate() {
            filter.update(&[value])?;
            if is_probed(row) {
                lengths.extend(filter.most_probable_run().map(|run| run.length as f64));
            }
        }
        Ok(lengths)
    };
    cell.rows(values.len()).target(4.0).bda(follow, |lengths| lengths)
}

fn whole(cell: &mut Cell, prior: impl Conjugate, values: &[f64]) -> Result<()> {
    let model = ChangePoints::new(prior, SEGMENT as f64)?;
    cell.rows(values.len()).describe_answers(|found| format!("finds {} changes", found[0]));
    cell.bda(
        || Ok(model.segment(&Sequences::new(values))?),
        |found| vec![found.changes().len() as f64],
    )
}

pub(super) fn run(bench: &mut Bench) {
    let normals = || anyhow::Ok([Normal::new(-4.0, 1.0)?, Normal::new(4.0, 1.0)?]);
    let normal_prior = || NormalPrior::new(0.0, 0.1, 1.0, 1.0);
    bench.cell("online-normal", |cell| {
        let values = series(ONLINE_ROWS, &normals()?);
        online(cell, normal_prior()?, &values)?;
        #[cfg(feature = "peers")]
        peers::normal(cell, &values)?;
        Ok(())
    });
    bench.cell("online-poisson", |cell| {
        let counts = series(ONLINE_ROWS, &[Poisson::new(3.0)?, Poisson::new(40.0)?]);
        online(cell, PoissonPrior::new(1.0, 0.05)?, &counts)?;
        #[cfg(feature = "peers")]
        peers::poisson(cell, &counts)?;
        Ok(())
    });
    bench.cell("segment-changing", |cell| {
        whole(cell, normal_prior()?, &series(LONG_ROWS, &normals()?))
    });
    bench.cell("segment-steady", |cell| {
        whole(cell, normal_prior()?, &series(LONG_ROWS, &normals()?[..1]))
    });
}

/// The crate's faster detector, which drops improbable long runs, at its default cut-off.
#[cfg(feature = "peers")]
mod peers {
    use anyhow::Result;
    use changepoint::rv::dist::{Gamma, Gaussian, NormalGamma, Poisson};
    use changepoint::{BocpdLike, BocpdTruncated};

    use super::{SEGMENT, is_probed};
    use crate::harness::Cell;

    fn follow<X>(mut detector: impl BocpdLike<X>, values: &[X]) -> Result<Vec<f64>> {
        let mut lengths = Vec::new();
        for (row, value) in values.iter().enumerate() {
            let runs = detector.step(value);
            if is_probed(row) {
                lengths.extend(
                    (1..runs.len())
                        .max_by(|&a, &b| runs[a].total_cmp(&runs[b]))
                        .map(|length| length as f64),
                );
            }
        }
        Ok(lengths)
    }

    pub(super) fn normal(cell: &mut Cell, values: &[f64]) -> Result<()> {
        let prior = NormalGamma::new(0.0, 0.1, 1.0, 1.0)?;
        let detector = || BocpdTruncated::<f64, Gaussian, _>::new(SEGMENT as f64, prior.clone());
        cell.peer("changepoint", || follow(detector(), values), |lengths| lengths)
    }

    pub(super) fn poisson(cell: &mut Cell, counts: &[f64]) -> Result<()> {
        let (prior, counts): (_, Vec<u32>) =
            (Gamma::new(1.0, 0.05)?, counts.iter().map(|&x| x as u32).collect());
        let detector = || BocpdTruncated::<u32, Poisson, _>::new(SEGMENT as f64, prior.clone());
        cell.peer("changepoint", || follow(detector(), &counts), |lengths| lengths)
    }
}
