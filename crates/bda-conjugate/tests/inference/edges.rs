//! Improper priors, boundaries, extreme sizes and bad input.

use bda_conjugate::prelude::*;
use bda_conjugate::{DirichletPrior, Error, MeanField};
use bda_core::distribution::{BetaNegativeBinomial, Exponential, MultivariateNormal, Normal};
use bda_core::family::{PoissonWithExposure, Regression};
use bda_core::nalgebra::DMatrix;
use bda_core::{Family, LogDensity};

use crate::laws::values_of;
use crate::{assert_near, rng, vector};

fn is_improper<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Improper { .. }))
}

#[test]
fn an_improper_prior_works_once_its_posterior_is_proper() {
    let haldane = BinomialPrior::new(0.0, 0.0).unwrap();
    assert!(is_improper(haldane.ln_evidence(Rows::from_row(&[2.0, 5.0]))));
    let no_successes = haldane.observe_counts(0, 5).unwrap();
    assert!(is_improper(no_successes.p()));
    assert_eq!(no_successes.observe_counts(1, 1).unwrap().to_string(), "beta(1,5)");

    let normal = NormalPrior::reference();
    for too_little in [&[][..], &[3.0], &[0.1, 0.1, 0.1]] {
        assert!(is_improper(normal.observe(too_little).unwrap().predictive()));
    }
    let singly = normal.observe(&[3.0]).unwrap().observe(&[5.0]).unwrap();
    assert_eq!(singly.to_string(), "normal-inverse-chi2(4,2,1,1.414214)");

    let on_a_line = Rows::from_columns(&[0.1, 0.2, 0.3, 0.7, 0.3, 0.6, 0.9, 2.1], 2);
    assert!(is_improper(
        MultivariateNormalPrior::reference(2).unwrap().observe(on_a_line).unwrap().mean()
    ));
    assert!(is_improper(RegressionPrior::reference(1).observe(on_a_line).unwrap().mean()));
    assert!(is_improper(MixturePrior::new([(0.5, haldane), (0.5, haldane)])));
}

#[test]
fn a_collinear_predictor_is_named() {
    let (y, x, z) = (
        [1.0, 4.0, 2.0, 8.0, 5.0, 7.0],
        [0.1, 0.7, 0.3, 0.9, 0.2, 0.4],
        [3.0, 1.0, 4.0, 1.0, 5.0, 9.0],
    );
    let sum: Vec<f64> = x.iter().zip(z).map(|(x, z)| 3.0 * x + z + 0.1).collect();
    for last in [&sum[..], &[0.1; 6]] {
        let values = [&y[..], &x, &z, last].concat();
        let rows = Rows::from_columns(&values, 4);
        let collinear = Some(Error::Collinear { predictor: 2 });
        assert_eq!(RegressionPrior::reference(3).observe(rows).unwrap().mean().err(), collinear);
        assert_eq!(GPrior::new(6.0).unwrap().observe(rows).err(), collinear);
    }
}

#[test]
fn bad_values_are_placed_however_many_rows_come_first() {
    let mut counts = vec![1.0; 300_000];
    (counts[200_123], counts[299_000]) = (-1.0, 0.5);
    let error = PoissonPrior::new(1.0, 1.0).unwrap().observe(&counts).unwrap_err();
    assert!(matches!(error, Error::Core(bda_core::Error::Value { row: 200_123, .. })), "{error}");
    assert!(NormalPrior::reference().observe_weighted(&[1.0], &[-1.0]).is_err());
    assert!(NormalPrior::reference().observe(&[1e200, -1e200]).unwrap().location().is_err());
    assert!(BinomialPrior::new(1.0, 1.0).unwrap().observe(&[1.0]).is_err());
    assert!(MultivariateNormalPrior::reference(2).unwrap().observe_row(&[1.0, f64::NAN]).is_err());
    assert!(MultinomialPrior::symmetric(2, 1.0).unwrap().observe_row(&[f64::NAN, 2.0]).is_err());
    assert!(
        serde_json::from_str::<PoissonPrior>(r#"{"family":"gamma","shape":-1,"rate":1}"#).is_err()
    );
}

#[test]
fn integers_give_what_floats_do() {
    let mut symbols: Vec<u8> = (0..300_007u64).map(|row| (row * row % 7) as u8).collect();
    let floats: Vec<f64> = symbols.iter().map(|&symbol| symbol.into()).collect();
    let (dirichlet, gamma) =
        (CategoricalPrior::symmetric(7, 0.5).unwrap(), PoissonPrior::new(1.0, 1.0).unwrap());
    assert_eq!(dirichlet.observe_symbols(&symbols), dirichlet.observe(&floats));
    let many = CategoricalPrior::symmetric(300, 0.5).unwrap();
    assert_eq!(many.observe_symbols(&symbols), many.observe(&floats));
    assert!(
        many.observe_symbols(&[300u16]).is_err() && dirichlet.observe_symbols(&[257u16]).is_err()
    );
    assert_eq!(gamma.observe_counts(&symbols), gamma.observe(&floats));
    assert_eq!(gamma.observe_counts(&[u64::MAX; 2]).unwrap().shape(), 2f64.powi(65));
    let (outcomes, floats): (Vec<_>, Vec<_>) =
        symbols.iter().map(|&x| (x != 2, f64::from(x != 2))).unzip();
    let beta = BernoulliPrior::new(1.0, 2.0).unwrap();
    assert_eq!(beta.observe_outcomes(&outcomes), beta.observe(&floats));
    symbols[200_001] = 7;
    assert!(dirichlet.observe_symbols(&symbols).unwrap_err().to_string().starts_with("row 200001"));
    assert!(dirichlet.observe_symbols(&[0usize, 1000]).is_err());
}

#[test]
fn any_thread_count_gives_the_same_bits() {
    let values: Vec<f64> = (0..400_000).map(|row| 1e9 + f64::from(row).sin()).collect();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| NormalPrior::reference().observe(&values).unwrap())
    };
    assert_eq!(on(1), on(3));
    assert_near(on(2).sd().unwrap().median(), 0.5f64.sqrt(), 1e-5);
}

#[test]
fn the_evidence_of_huge_counts_keeps_its_digits() {
    for trials in [1e8, 1e14] {
        let evidence = BinomialPrior::new(1.0, 1.0)
            .unwrap()
            .ln_evidence(Rows::from_row(&[0.37 * trials, trials]));
        assert_near(evidence.unwrap(), -(trials + 1.0).ln(), 1e-12);
    }
    let evidence = PoissonPrior::new(1.0, 1e-12).unwrap().ln_evidence(&[1e12]).unwrap();
    assert_near(evidence, 1e-12f64.ln() - 1.0, 1e-11);
}

#[test]
fn draws_are_valid_at_tiny_shapes() {
    fn check<P: MeanField>(prior: P, row: &[f64]) {
        let mut rng = rng();
        for _ in 0..300 {
            let member = prior.draw(&mut rng).unwrap();
            assert!(member.ln_density(row).is_finite(), "{prior} drew {:?}", values_of(&member));
        }
        assert!(prior.ln_pdf(&prior.mode().unwrap()).is_finite(), "{prior}");
        assert!(prior.expected().is_ok() && prior.kl_divergence(&prior).unwrap().abs() < 1e-12);
    }
    check(BinomialPrior::new(1e-5, 1e-5).unwrap(), &[1.0, 2.0]);
    check(NegativeBinomialPrior::new(1e-5, 1e-5).unwrap(), &[1.0]);
    check(PoissonPrior::new(1e-5, 1e-5).unwrap(), &[1.0]);
    check(ExponentialPrior::new(1e-5, 1e-5).unwrap(), &[1.0]);
    check(CategoricalPrior::symmetric(3, 1e-5).unwrap(), &[1.0]);
    check(NormalPrior::new(0.0, 1e-5, 1e-5, 1e5).unwrap(), &[1.0]);
    let scale = DMatrix::identity(2, 2) * 1e9;
    check(
        MultivariateNormalPrior::new(vector(&[0.0, 0.0]), 1e-5, 1.000_01, &scale).unwrap(),
        &[1.0, 1.0],
    );
    check(RegressionPrior::new([0.0, 0.0], &scale, 1e-5, 1.0).unwrap(), &[1.0, 1.0]);
}

#[test]
fn the_mode_is_the_top_of_the_capped_density_on_the_boundary() {
    let shapes = [0.3, 0.6, 1.0, 2.5];
    let grid = [0.0, 1e-300, 1e-16, 1e-8, 0.1, 0.5, 0.9, 1.0 - 1e-8, 1.0];
    for (a, b) in shapes.into_iter().flat_map(|a| shapes.map(|b| (a, b))) {
        let (beta, gamma) = (BernoulliPrior::new(a, b).unwrap(), PoissonPrior::new(a, b).unwrap());
        let dirichlet = DirichletPrior::new([a, 0.0, b]).unwrap();
        let tops = [
            beta.ln_pdf(&beta.mode().unwrap()),
            gamma.ln_pdf(&gamma.mode().unwrap()),
            dirichlet.ln_pdf(&dirichlet.mode()),
        ];
        for p in grid {
            let (coin, counts) =
                (beta.family().with_parameters(&[p]), gamma.family().with_parameters(&[p]));
            let heights = [
                beta.ln_pdf(&coin.unwrap()),
                gamma.ln_pdf(&counts.unwrap()),
                dirichlet.ln_pdf(&[p, 0.0, 1.0 - p]),
            ];
            assert!(
                heights
                    .iter()
                    .zip(tops)
                    .all(|(&height, top)| top.is_finite() && height <= top + 1e-12),
                "{a} {b} {p}"
            );
        }
    }
}

#[test]
fn impossible_outcomes_stay_impossible() {
    let (prior, without) =
        (DirichletPrior::new([2.0, 0.0, 0.5]).unwrap(), DirichletPrior::new([2.0, 0.5]).unwrap());
    let posterior = prior.posterior(&[3.0, 0.0, 1.0]);
    for probabilities in [posterior.mean(), posterior.mode(), posterior.draw(&mut rng())] {
        assert_eq!(probabilities[1], 0.0);
    }
    assert_eq!(posterior.expected_ln_probabilities()[1], f64::NEG_INFINITY);
    assert_eq!(
        posterior.kl_divergence(&prior),
        without.posterior(&[3.0, 1.0]).kl_divergence(&without)
    );
    assert_near(prior.ln_evidence(&[1.0, 0.0, 1.0]), (2.0f64 / 2.5 * 0.5 / 3.5).ln(), 1e-14);
    assert_eq!(prior.ln_evidence(&[1.0, 1.0, 1.0]), f64::NEG_INFINITY);
}

#[test]
fn default_priors_follow_a_change_of_units() {
    /// How the log evidence moves when each column becomes `shift + factor × itself`.
    fn gain<P: DefaultPrior>(family: P::Family, units: &[(f64, f64)]) -> f64 {
        let evidence = |units: &[(f64, f64)]| {
            let value =
                |column: usize, row: usize| ((row * row + 3 * column * row) % 11 + 1) as f64;
            let table = DMatrix::from_fn(20, units.len(), |row, at| {
                units[at].0 + units[at].1 * value(at, row)
            });
            P::weak_for(&family, &table).unwrap().ln_evidence(&table).unwrap()
        };
        (evidence(units) - evidence(&vec![(0.0, 1.0); units.len()])) / 20.0
    }
    let (large, small) = ((5e9, 1e6), (-1e-7, 1e-9));
    assert_near(gain::<NormalPrior>(Normal::default(), &[small]), -small.1.ln(), 1e-10);
    assert_near(
        gain::<ExponentialPrior>(Exponential::default(), &[(0.0, 1e6)]),
        -1e6f64.ln(),
        1e-10,
    );
    assert_near(
        gain::<ExposurePrior>(PoissonWithExposure::default(), &[(0.0, 1.0), (0.0, 1e6)]),
        0.0,
        1e-10,
    );
    assert_near(
        gain::<RegressionPrior>(Regression::standard(1), &[large, small]),
        -large.1.ln(),
        1e-10,
    );
    let both =
        gain::<MultivariateNormalPrior>(MultivariateNormal::standard(2).unwrap(), &[large, small]);
    assert_near(both, -(large.1 * small.1).ln(), 1e-10);
}

#[test]
fn the_beta_negative_binomial_agrees_with_its_own_sums() {
    let waits = BetaNegativeBinomial::new(4, 9.0, 12.0).unwrap();
    let terms = || (0..3000).map(f64::from).map(|count| (count, waits.pdf(count)));
    let mean: f64 = terms().map(|(count, p)| count * p).sum();
    assert_near(waits.mean().unwrap(), mean, 1e-10);
    assert_near(
        waits.variance().unwrap(),
        terms().map(|(count, p)| (count - mean).powi(2) * p).sum(),
        1e-9,
    );
    assert_near(waits.cdf(6.5), terms().take(7).map(|term| term.1).sum(), 1e-13);
    assert_eq!(waits.mode(), terms().max_by(|a, b| a.1.total_cmp(&b.1)).map(|term| term.0));
    // Under a uniform prior, P(more than k failures before a success) is 1 / (k + 2).
    let heavy = BetaNegativeBinomial::new(1, 1.0, 1.0).unwrap();
    assert_near(heavy.sf(1e20) * 1e20, 1.0, 1e-9);
    assert_eq!(heavy.quantile(0.9895), 94.0);
}
