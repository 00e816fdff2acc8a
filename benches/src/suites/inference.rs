//! Exact inference beyond the update: evidence, predictives, checks, comparisons and hierarchies.

use anyhow::Result;
use bda_conjugate::comparison::{Contrast, standings};
use bda_conjugate::elicitation::Elicit;
use bda_conjugate::hierarchy::{GroupFamily, Hierarchy};
use bda_conjugate::prelude::*;
use bda_conjugate::{DensityPrior, FinitePrior, PredictiveCheck, ln_likelihood_function};
use bda_core::distribution::{Beta, Binomial, Categorical, Exponential, Gamma, Normal, Poisson};
use bda_core::family::{BinomialWithTrials, MultinomialCounts, PoissonWithExposure, Regression};
use bda_core::{Family, SeededRng};
use rand::{RngExt, SeedableRng};

use super::families::{correlated, simulate};
use crate::harness::Bench;

const SIZES: [usize; 3] = [100, 10_000, 100_000];

pub(super) fn run(bench: &mut Bench) {
    pair::<NormalPrior>(bench, "normal", Normal::new(3.0, 2.0));
    pair::<PoissonPrior>(bench, "poisson", Poisson::new(12.0));
    pair::<ExposurePrior>(bench, "exposure", PoissonWithExposure::new(0.4));
    pair::<ExponentialPrior>(bench, "exponential", Exponential::new(2.0));
    pair::<BinomialPrior>(bench, "binomial", BinomialWithTrials::new(0.3));
    pair::<CategoricalPrior>(bench, "categorical-1000", Categorical::uniform(1000));
    pair::<MultinomialPrior>(bench, "multinomial-5", MultinomialCounts::uniform(5));
    pair::<MultivariateNormalPrior>(bench, "full-10", correlated(10));
    pair::<RegressionPrior>(bench, "regression-10", Ok(Regression::standard(10)));
    by_quadrature(bench, "poisson", Poisson::new(12.0));
    by_quadrature(bench, "exponential", Exponential::new(2.0));
    comparisons(bench);
    for (name, family) in [
        ("binomial", GroupFamily::Binomial),
        ("poisson", GroupFamily::Poisson),
        ("normal", GroupFamily::Normal),
    ] {
        for groups in [30, 1000, 10_000] {
            bench.cell(&format!("hierarchy/{name}/{groups}"), |cell| {
                let ([first, second], names) =
                    (alike_groups(family, groups)?, Vec::from_iter(0..groups));
                let run = || {
                    Ok(Hierarchy::from_rows(family, [&first, &second], &names)?.summaries(0.95)?)
                };
                cell.rows(groups).bda(run, |summaries| vec![summaries[0].median])
            });
        }
    }
    bench.cell("elicit/beta", |cell| {
        cell.bda(|| Ok(Beta::from_quantiles([(0.5, 1e-4), (0.9, 2e-4)])?), |beta| vec![beta.a()])
    });
    bench.cell("elicit/gamma", |cell| {
        cell.bda(
            || Ok(Gamma::from_quantiles([(0.5, 3.0), (0.9, 5.0)])?),
            |gamma| vec![gamma.shape()],
        )
    });
    for size in SIZES {
        bench.cell(&format!("finite/{size}"), |cell| {
            let prior = FinitePrior::uniform((1..=size).map(|index| index as f64 / size as f64))?;
            let run = || {
                Ok(Summary::new(&prior.update(|p| 7.0 * p.ln() - 20.0 * p)?.distribution()?, 0.95)?)
            };
            cell.rows(size).bda(run, |summary| vec![summary.median])
        });
    }
}

/// What is asked of a posterior, under the default prior for rows from `truth`.
fn pair<P: DefaultPrior>(bench: &mut Bench, name: &str, truth: bda_core::Result<P::Family>) {
    let prepare = |size| -> Result<_> {
        let (truth, rows) =
            truth.clone().map(|truth| (truth.clone(), simulate(&truth, size, 0.0)))?;
        Ok((P::weak_for(&truth, &rows)?, rows))
    };
    for size in SIZES {
        bench.cell(&format!("{name}/{size}/evidence"), |cell| {
            let (prior, rows) = prepare(size)?;
            cell.rows(size).bda(|| Ok(prior.ln_evidence(&rows)?), |evidence| vec![evidence])
        });
    }
    bench.cell(&format!("{name}/summaries"), |cell| {
        let (prior, rows) = prepare(SIZES[1])?;
        let (posterior, row) = (prior.observe(&rows)?, Vec::from_iter(Rows::from(&rows).row(0)));
        let run = || {
            let all = posterior
                .marginals()?
                .into_iter()
                .flatten()
                .chain([posterior.predictive_of(0, &row)?]);
            all.map(|each| Ok(Summary::new(&each, 0.95)?.median)).collect()
        };
        cell.bda(run, |medians| medians)
    });
    bench.cell(&format!("{name}/predictive-check"), |cell| {
        let ((prior, rows), mut rng) = (prepare(SIZES[0])?, SeededRng::seed_from_u64(1));
        let (posterior, total) = (prior.observe(&rows)?, |rows: Rows| rows.column(0).iter().sum());
        let run = || Ok(PredictiveCheck::new(&posterior, &rows, total, 1000, &mut rng)?);
        cell.rows(1000 * SIZES[0]).bda(run, |check| vec![check.probability_at_least()])
    });
}

/// The posterior of a rate and its predictive, under a prior that is not conjugate.
fn by_quadrature<F: Family + Univariate>(
    bench: &mut Bench,
    name: &str,
    truth: bda_core::Result<F>,
) {
    let posterior = |size| -> Result<_> {
        let (truth, prior) =
            (truth.clone()?, DensityPrior::new(|x| -(x * x).ln_1p(), 0.0, f64::INFINITY));
        Ok((prior.update(ln_likelihood_function(&truth, &simulate(&truth, size, 0.0))?), truth))
    };
    for size in SIZES {
        bench.cell(&format!("density-prior/{name}/{size}"), |cell| {
            let (posterior, _) = posterior(size)?;
            cell.bda(
                || Ok(Summary::new(&posterior.distribution()?, 0.95)?),
                |summary| vec![summary.median],
            )
        });
    }
    bench.cell(&format!("density-prior/{name}/predictive"), |cell| {
        let (posterior, family) = posterior(SIZES[0])?;
        let predictive = posterior.predictive(move |rate| family.with_parameters(&[rate]))?;
        cell.bda(|| Ok(Summary::new(&predictive, 0.95)?), |summary| vec![summary.median])
    });
}

fn comparisons(bench: &mut Bench) {
    let group = |index: usize| Beta::new(300.0 + 30.0 * (index as f64).sin(), 9700.0);
    for count in [2, 100, 1000] {
        bench.cell(&format!("standings/{count}"), |cell| {
            let groups: Vec<_> = (0..count).map(group).collect::<Result<_, _>>()?;
            cell.rows(count).bda(|| Ok(standings(&groups)?), |all| vec![all[0].probability_best])
        });
    }
    for name in ["difference", "ratio"] {
        bench.cell(name, |cell| {
            let (first, second) = (group(1)?, group(0)?);
            let of = if name == "ratio" { Contrast::ratio } else { Contrast::difference };
            cell.bda(
                || Ok(Summary::new(&of(&first, &second)?, 0.95)?),
                |summary| vec![summary.median],
            )
        });
    }
}

/// Groups whose parameters differ by less than their data can show, which is the costly case.
fn alike_groups(family: GroupFamily, groups: usize) -> Result<[Vec<f64>; 2]> {
    let (mut rng, population) = (SeededRng::seed_from_u64(1), Beta::new(60.0, 340.0)?);
    let group = |_| -> Result<_> {
        let (rate, size) = (population.draw(&mut rng), rng.random_range(20..400u32));
        Ok(match (family, f64::from(size)) {
            (GroupFamily::Binomial, n) => (Binomial::new(size.into(), rate)?.draw(&mut rng), n),
            (GroupFamily::Poisson, n) => (Poisson::new(rate * n)?.draw(&mut rng), n),
            (GroupFamily::Normal, n) => (Normal::new(rate, 5.0 / n)?.draw(&mut rng), 5.0 / n),
        })
    };
    Ok((0..groups).map(group).collect::<Result<(_, _)>>()?.into())
}
