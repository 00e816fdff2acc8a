//! Change points: the online filter beside the crate `changepoint`, and whole long series.

use anyhow::Result;
use bda_changepoint::ChangePoints;
use bda_conjugate::prelude::*;
use bda_core::distribution::{Categorical, MultivariateNormal, Normal, Poisson};
use bda_core::family::Regression;
use bda_core::{LogDensity, SeededRng};
use bda_hmm::Sequences;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use crate::harness::{Bench, Cell};

const ONLINE_ROWS: usize = 20_000;
/// The rows in each segment, which is also the expected length.
const SEGMENT: usize = 250;

/// A job, its rows, and the rows in each of their segments.
const SERIES: [(&str, usize, usize); 3] =
    [("filter", 10_000, SEGMENT), ("segment-100", 100, 50), ("segment-10000", 10_000, SEGMENT)];
const NORMAL_SERIES: [(&str, usize, usize); 3] = [
    ("segment-100000", 100_000, SEGMENT),
    ("segment-1000000", 1_000_000, SEGMENT),
    ("segment-10000-steady", 10_000, usize::MAX),
];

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

/// Times a family under its default prior. `value` draws for a column, in regime 0 or 1.
fn family<P: DefaultPrior>(
    bench: &mut Bench,
    name: &str,
    family: impl Fn() -> Result<P::Family>,
    value: fn(usize, f64, &mut SeededRng) -> f64,
) {
    let more = if name == "normal" { &NORMAL_SERIES[..] } else { &[] };
    for &(job, rows, segment) in SERIES.iter().chain(more) {
        bench.cell(&format!("{name}/{job}"), |cell| {
            let (family, rng) = (family()?, &mut SeededRng::seed_from_u64(1));
            let draw = |row, column| value(column, (row / segment % 2) as f64, rng);
            let data = Sequences::from_matrix(DMatrix::from_fn(rows, family.width(), draw));
            let model = ChangePoints::new(P::for_series(&family, data.rows())?, SEGMENT as f64)?;
            if job == "filter" {
                let follow = || {
                    let mut filter = model.filter();
                    let update =
                        |row| Ok(filter.update(&data.rows().row(row).collect::<Vec<_>>())?);
                    (0..rows).map(update).sum::<Result<f64>>()
                };
                return cell.rows(rows).bda(follow, |ln_evidence| vec![ln_evidence]);
            }
            cell.rows(rows).describe_answers(|found| format!("finds {} changes", found[0]));
            cell.bda(|| Ok(model.segment(&data)?), |found| vec![found.changes().len() as f64])
        });
    }
}

fn noise(rng: &mut SeededRng) -> f64 {
    rng.sample(Normal::default())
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
    family::<NormalPrior>(
        bench,
        "normal",
        || Ok(Normal::default()),
        |_, regime, rng| 3.0 * regime + noise(rng),
    );
    family::<BernoulliPrior>(
        bench,
        "bernoulli",
        || Ok(Default::default()),
        |_, regime, rng| rng.random_bool(0.1 + 0.7 * regime).into(),
    );
    family::<PoissonPrior>(
        bench,
        "poisson",
        || Ok(Poisson::default()),
        |_, regime, rng| (4.0 + 2.0 * regime + 0.5 * noise(rng)).powi(2).round(),
    );
    family::<ExponentialPrior>(
        bench,
        "exponential",
        || Ok(Default::default()),
        |_, regime, rng| -(1.0 + 4.0 * regime) * rng.random::<f64>().ln(),
    );
    family::<CategoricalPrior>(
        bench,
        "categorical",
        || Ok(Categorical::uniform(8)?),
        |_, regime, rng| (8.0 * rng.random::<f64>().powf(1.0 + 4.0 * regime)).floor(),
    );
    family::<RegressionPrior>(
        bench,
        "regression",
        || Ok(Regression::standard(2)),
        |column, regime, rng| 3.0 * regime * f64::from(column == 0) + noise(rng),
    );
    family::<MultivariateNormalPrior>(
        bench,
        "multivariate",
        || Ok(MultivariateNormal::standard(3)?),
        |_, regime, rng| 2.0 * regime + noise(rng),
    );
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
