//! The general routes agree with the named pairs.

use std::f64::consts::TAU;

use bda_conjugate::prelude::*;
use bda_conjugate::{
    DensityPrior, ExponentialFamily, FinitePrior, NaturalPrior, NaturalTotals,
    ln_likelihood_function,
};
use bda_core::distribution::{Beta, Binomial, Poisson};
use bda_core::family::BinomialWithTrials;
use bda_core::special::{ln_factorial, ln_gamma};

use crate::assert_near;

#[track_caller]
fn assert_alike(found: &dyn Univariate, expected: &dyn Univariate) {
    let [found, expected] = [found, expected].map(|each| Summary::new(each, 0.9).unwrap());
    let figures =
        |of: Summary| [[of.mean.unwrap(), of.sd.unwrap()], of.central, of.hdi[0]].concat();
    figures(found)
        .into_iter()
        .zip(figures(expected))
        .for_each(|(found, expected)| assert_near(found, expected, 1e-7));
}

#[derive(Clone)]
struct Counts {
    has_normalizer: bool,
}

impl ExponentialFamily<1> for Counts {
    type Observation = f64;

    fn domain(&self) -> Vec<(f64, f64)> {
        vec![(0.0, f64::INFINITY)]
    }

    fn sufficient(&self, y: f64) -> [f64; 1] {
        [y]
    }

    fn natural(&self, theta: &[f64]) -> [f64; 1] {
        [theta[0].ln()]
    }

    fn ln_data_factor(&self, y: f64) -> f64 {
        -ln_factorial(y)
    }

    fn ln_parameter_factor(&self, theta: &[f64]) -> f64 {
        -theta[0]
    }

    fn ln_normalizer(
        &self,
        &NaturalTotals { count, sums: [sum] }: &NaturalTotals<1>,
    ) -> Option<f64> {
        self.has_normalizer.then(|| ln_gamma(sum + 1.0) - (sum + 1.0) * count.ln())
    }
}

#[test]
fn a_poisson_written_out_is_the_gamma_pair() {
    let (counts, named) = ([3.0, 0.0, 7.0, 2.0], PoissonPrior::new(2.5, 0.5).unwrap());
    let expected = named.observe(&counts).unwrap();
    for has_normalizer in [true, false] {
        let prior = NaturalPrior::new(Counts { has_normalizer }, 0.5, [1.5]).unwrap();
        let posterior = prior.observe(counts).unwrap();
        assert_near(
            prior.ln_evidence(&counts).unwrap(),
            named.ln_evidence(&counts).unwrap(),
            1e-10,
        );
        assert_alike(&posterior.distribution().unwrap(), &expected.rate().unwrap());
        assert_alike(
            &posterior.predictive_counts(40).unwrap(),
            &expected.predictive_count(1.0).unwrap(),
        );
        assert!(posterior.predictive_counts(4).is_err() && prior.observe([-1.0]).is_err());
        assert!(
            NaturalPrior::new(Counts { has_normalizer }, 0.0, [1.0])
                .unwrap()
                .ln_evidence(&counts)
                .is_err()
        );
    }
}

/// θ is the mean and the variance.
#[derive(Clone)]
struct Gaussian;

impl ExponentialFamily<2> for Gaussian {
    type Observation = f64;

    fn domain(&self) -> Vec<(f64, f64)> {
        vec![(f64::NEG_INFINITY, f64::INFINITY), (0.0, f64::INFINITY)]
    }

    fn sufficient(&self, y: f64) -> [f64; 2] {
        [y, y * y]
    }

    fn natural(&self, theta: &[f64]) -> [f64; 2] {
        [theta[0] / theta[1], -0.5 / theta[1]]
    }

    fn ln_data_factor(&self, _: f64) -> f64 {
        -0.5 * TAU.ln()
    }

    fn ln_parameter_factor(&self, theta: &[f64]) -> f64 {
        -0.5 * (theta[1].ln() + theta[0] * theta[0] / theta[1])
    }

    fn ln_normalizer(
        &self,
        &NaturalTotals { count, sums: [sum, squares] }: &NaturalTotals<2>,
    ) -> Option<f64> {
        let (shape, scale) = (0.5 * (count - 3.0), 0.5 * (squares - sum * sum / count));
        Some(0.5 * (TAU / count).ln() + ln_gamma(shape) - shape * scale.ln())
    }
}

#[test]
fn a_normal_written_out_is_the_normal_pair() {
    let (values, named) = ([1.2, -0.4, 3.1], NormalPrior::new(1.0, 7.0, 4.0, 1.5).unwrap());
    let prior = NaturalPrior::new(Gaussian, 7.0, [7.0, 16.0]).unwrap();
    assert_near(prior.ln_evidence(&values).unwrap(), named.ln_evidence(&values).unwrap(), 1e-12);
    let predictive =
        prior.observe(values).unwrap().predictive_density(f64::NEG_INFINITY, f64::INFINITY);
    assert_alike(&predictive.unwrap(), &named.observe(&values).unwrap().predictive().unwrap());
    assert!(prior.distribution().is_err());
}

#[test]
fn a_beta_density_by_quadrature_is_the_beta_pair() {
    let (rows, named) =
        (Rows::from_columns(&[3.0, 8.0, 10.0, 30.0], 2), BinomialPrior::new(0.5, 2.0).unwrap());
    let (prior, expected) = (
        DensityPrior::from_distribution(Beta::new(0.5, 2.0).unwrap()),
        named.observe(rows).unwrap(),
    );
    let data = ln_likelihood_function(&BinomialWithTrials::default(), rows).unwrap();
    assert_near(prior.ln_evidence(data.clone()).unwrap(), named.ln_evidence(rows).unwrap(), 1e-9);
    let posterior = prior.update(data);
    assert_alike(&posterior.distribution().unwrap(), &expected.p().unwrap());
    assert_alike(
        &posterior.predictive(|p| Binomial::new(12, p)).unwrap(),
        &expected.predictive(12).unwrap(),
    );
}

#[test]
fn a_likelihood_counts_every_copy_of_a_row() {
    let member = Poisson::new(2.5).unwrap();
    for counts in [&[3.0, 0.0, 3.0, 7.0, 3.0, 0.0][..], &[1.0, 1.0], &[4.0], &[]] {
        let want = counts.iter().map(|&count| member.ln_pdf(count)).sum();
        assert_near(ln_likelihood_function(&member, counts).unwrap()(2.5), want, 1e-13);
    }
}

#[test]
fn a_finite_prior_sums_and_recovers_from_far_behind() {
    let prior = FinitePrior::new([(1.0, 3.0), (4.0, 1.0)]).unwrap();
    let data = ln_likelihood_function(&Poisson::default(), &[2.0]).unwrap();
    let joint = [0.75 * (-1f64).exp() / 2.0, 0.25 * (-4f64).exp() * 8.0];
    assert_near(prior.ln_evidence(|&rate| data(rate)).unwrap(), (joint[0] + joint[1]).ln(), 1e-14);
    let posterior = prior.update(|&rate| data(rate)).unwrap();
    let summary = Summary::new(&posterior.distribution().unwrap(), 0.7).unwrap();
    assert_near(summary.mean.unwrap(), (joint[0] + 4.0 * joint[1]) / (joint[0] + joint[1]), 1e-14);
    assert_eq!((summary.central, summary.hdi), ([1.0, 4.0], vec![[1.0, 1.0]]));

    let swung = prior.update(|rate| -1000.0 * rate).unwrap().update(|rate| 1001.0 * rate).unwrap();
    assert_eq!(*swung.mode(), 4.0);
    assert!(prior.update(|_| f64::NEG_INFINITY).is_err() && prior.update(|_| f64::NAN).is_err());
}

#[test]
fn the_mean_of_amounts_with_zeros_matches_draws_from_its_parts() {
    use bda_conjugate::prelude::*;
    for (buyers, others, sd) in [(300, 9700, 1.0), (6, 50, 0.7), (40, 0, 1.5), (200, 300, 0.001)] {
        let amount = |index| {
            (3.0 + sd * bda_core::special::normal_quantile((index as f64 + 0.5) / buyers as f64))
                .exp()
        };
        let values: Vec<f64> = (0..buyers).map(amount).chain(vec![0.0; others]).collect();
        let zeros = BernoulliPrior::new(1.0, 1.0).unwrap();
        let posterior = bda_conjugate::LogNormalPosterior::new(
            &NormalPrior::reference(),
            Some(&zeros),
            &values,
        )
        .unwrap();
        let (mean, rng) = (posterior.mean().unwrap(), &mut crate::rng());
        let mut draw = || {
            let logs = posterior.logs.draw(rng).unwrap();
            (1.0 - posterior.zeros.unwrap().draw(rng).unwrap().p())
                * (logs.mean() + 0.5 * logs.sd().powi(2)).exp()
        };
        let draws: Vec<f64> = (0..100_000).map(|_| draw()).collect();
        for p in [0.025, 0.5, 0.975] {
            let x = mean.quantile(p);
            let share = draws.iter().filter(|draw| **draw < x).count() as f64 / 1e5;
            assert!(
                (share - p).abs() < 4.0 * (p * (1.0 - p) / 1e5).sqrt(),
                "{share} for {p}, {buyers} buyers"
            );
        }
    }
}

#[test]
fn a_priors_narrow_peak_is_found_under_a_steep_likelihood() {
    // The spike's flank shows on the prior's own grid, but not beside the likelihood's slope.
    let (spike, slope) = (bda_core::distribution::Normal::new(0.301_3, 1.2e-4).unwrap(), 60.0);
    let prior = bda_conjugate::DensityPrior::new(
        move |p| bda_core::Univariate::pdf(&spike, p).ln_1p(),
        0.0,
        1.0,
    );
    let falling =
        (-slope * 0.301_3 + 0.5 * (slope * 1.2e-4_f64).powi(2)).exp() - (-slope).exp_m1() / slope;
    assert_near(prior.ln_evidence(move |p| -slope * p).unwrap(), (falling / 2.0).ln(), 1e-9);
}

#[test]
fn a_predictive_keeps_both_peaks_of_its_prior() {
    use bda_core::distribution::{Mixture, Normal};
    let modes = vec![Normal::new(-9.0, 0.6).unwrap(), Normal::new(9.0, 0.6).unwrap()];
    let prior =
        bda_conjugate::DensityPrior::from_distribution(Mixture::new([0.5, 0.5], modes).unwrap());
    let predictive = prior.predictive(|mean| Normal::new(mean, 0.8)).unwrap();
    let region = bda_core::summary::highest_density_region(&predictive, 0.95).unwrap();
    assert_eq!(region.len(), 2);
    assert_near(region[1][0], 9.0 - 1.959_963_985, 1e-7);
}
