//! Published figures, and closed forms that the library does not use.

use bda_conjugate::prelude::*;
use bda_conjugate::{BayesFactor, DensityPrior, PredictiveCheck, ln_likelihood_function};
use bda_core::family::BinomialWithTrials;

use crate::{assert_near, matrix, rng};

#[test]
fn placenta_previa_under_the_triangular_prior() {
    let prior = DensityPrior::new(
        |p| (0.5 + 5.0 * (1.0 - (p - 0.485).abs() / 0.1).max(0.0)).ln(),
        0.0,
        1.0,
    );
    let births =
        ln_likelihood_function(&BinomialWithTrials::default(), Rows::from_row(&[437.0, 980.0]))
            .unwrap();
    let summary = Summary::new(&prior.update(births).distribution().unwrap(), 0.95).unwrap();
    assert_near(summary.median, 0.449_460, 1e-6);
    assert_near(summary.central[0], 0.419_488, 1e-6);
    assert_near(summary.central[1], 0.479_864, 1e-6);
}

#[test]
fn a_g_prior_shrinks_and_weighs_predictors_by_their_r_squared() {
    // The least-squares slope is 0.8, and R² is 0.64.
    let table = matrix(&[[1.0, 1.0], [3.0, 2.0], [2.0, 3.0], [5.0, 4.0], [4.0, 5.0]]);
    let (prior, rows) = (GPrior::new(4.0).unwrap(), Rows::from(&table));
    let posterior = prior.observe(rows).unwrap();
    assert_near(posterior.marginal("coefficients", 0).unwrap().median(), 0.64, 1e-14);
    assert_near(posterior.mean_at(&[3.0]).unwrap().median(), 3.0, 1e-14);
    let factor = BayesFactor::from_ln_evidence(
        prior.ln_evidence(rows).unwrap(),
        prior.ln_evidence(rows.columns(0..1)).unwrap(),
    );
    assert_near(factor.unwrap().ratio(), 5f64.powf(1.5) / (1.0f64 + 4.0 * 0.36).powi(2), 1e-13);
    // Two rows a distance d apart have the evidence 1 / d under 1/σ².
    assert_near(prior.ln_evidence(&[1.0, 5.0]).unwrap(), 0.25f64.ln(), 1e-14);
}

#[test]
fn a_bayes_factor_compares_families() {
    let (poisson, geometric) =
        (PoissonPrior::new(1.0, 1.0).unwrap(), NegativeBinomialPrior::new(1.0, 1.0).unwrap());
    let factor = BayesFactor::between(&poisson, &geometric, &[2.0]).unwrap();
    assert_near(factor.ratio(), 12.0 / 8.0, 1e-14);
    assert_near(factor.probability(0.25).unwrap(), 1.0 / 3.0, 1e-14);
}

#[test]
fn bda3s_test_of_independence_by_switches() {
    let flips: Vec<f64> =
        "11000001111100000000".bytes().map(|digit| f64::from(digit - b'0')).collect();
    let posterior = BernoulliPrior::new(1.0, 1.0).unwrap().observe(&flips).unwrap();
    let switches =
        |rows: Rows| rows.column(0).windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
    let check = PredictiveCheck::new(&posterior, &flips, switches, 10_000, &mut rng()).unwrap();
    assert_near(check.probability_at_least(), 0.9838, 0.006);
    assert_near(check.probability_at_most(), 0.028, 0.008);
}
