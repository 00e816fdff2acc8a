//! What must hold between the methods of every distribution.

use bda_core::SeededRng;
use bda_core::distribution::*;
use bda_core::numeric::integrate;
use rand::{RngExt, SeedableRng};

use crate::assert_close;

macro_rules! boxed {
    ($($each:expr),+ $(,)?) => { vec![$(Box::new($each.unwrap()) as Box<dyn Univariate>),+] };
}

pub(crate) fn densities() -> Vec<Box<dyn Univariate>> {
    boxed![
        Normal::new(-3.0, 0.5),
        LogNormal::new(0.3, 0.4),
        StudentT::new(9.0, 2.0, 3.0),
        Beta::new(2.0, 5.0),
        Beta::new(438.0, 544.0),
        Gamma::new(3.5, 0.1),
        Gamma::new(250.0, 7.0),
        InverseGamma::new(9.0, 4.0),
        Exponential::new(3.0),
        Lomax::new(9.0, 2.0),
        Weibull::new(2.5, 3.0),
        WrappedCauchy::new(1.0, 0.6),
        VonMises::new(1.0, 0.3),
        VonMises::new(-2.0, 400.0),
        SquareRoot::new(InverseGamma::new(6.0, 3.0).unwrap()),
        Mixture::new(
            [0.3, 0.0, 0.7],
            boxed![Normal::new(0.0, 1.0), StudentT::new(1.0, 0.0, 1.0), Gamma::new(30.0, 5.0)]
        ),
        Numerical::new(|x| -x.abs() - 0.1 * x.powi(4), f64::NEG_INFINITY, f64::INFINITY),
    ]
}

pub(crate) fn counts() -> Vec<Box<dyn Univariate>> {
    boxed![
        Poisson::new(4.5),
        Poisson::new(30_000.0),
        Binomial::new(40, 0.3),
        NegativeBinomial::new(2.5, 0.2),
        NegativeBinomial::new(0.7, 0.001),
        NegativeBinomial::from_mean(1e15, 3.3),
        BetaBinomial::new(30, 2.0, 7.0),
        BetaBinomial::new(3000, 0.5, 0.7),
        BetaNegativeBinomial::new(40, 30.0, 12.0),
        Categorical::new([0.2, 0.0, 0.5, 0.3, 0.0]),
        Mixture::new([0.4, 0.6], boxed![PointMass::new(0.0), Poisson::new(6.5)]),
        Mixture::new([0.45, 0.55], boxed![Poisson::new(2000.5), Poisson::new(5000.5)]),
    ]
}

#[test]
fn tails_and_moments_are_integrals_of_the_density() {
    for each in densities() {
        let breaks = [
            each.quantile(1e-30),
            each.quantile(0.01),
            each.quantile(0.3),
            each.quantile(0.99),
            each.upper_quantile(1e-16),
        ];
        let expect =
            |f: &dyn Fn(f64) -> f64, breaks| integrate(|x| f(x) * each.pdf(x), breaks, 1e-12).value;
        assert_close(expect(&|_| 1.0, &breaks[..3]), 0.3, 1e-10);
        assert_close(expect(&|_| 1.0, &breaks[2..]), each.sf(breaks[2]), 1e-10);
        let mean = each.mean().unwrap();
        assert!(expect(&|x| x - mean, &breaks).abs() < 1e-9, "{each:?}");
        assert_close(expect(&|x| (x - mean).powi(2), &breaks), each.variance().unwrap(), 1e-8);
        assert_close(each.sd().unwrap().powi(2), each.variance().unwrap(), 1e-14);
        assert_close(each.cdf(each.quantile(1e-5)), 1e-5, 1e-9);
        assert_close(each.sf(each.upper_quantile(1e-5)), 1e-5, 1e-9);
    }
}

#[test]
fn tails_and_moments_are_sums_of_the_probabilities() {
    for each in counts() {
        let values = || (0..=each.upper_quantile(1e-17) as u32).map(f64::from);
        let median = each.median();
        let below: f64 = values().filter(|k| *k <= median).map(|k| each.pdf(k)).sum();
        assert_close(each.cdf(median + 0.5), below, 1e-11);
        assert_close(each.sf(median), 1.0 - below, 1e-11);
        assert!(each.cdf(median - 1.0) < 0.5 && below > 0.5 - 1e-11, "{each:?}");
        assert_eq!(each.quantile(each.cdf(median)), median);
        assert_eq!(each.pdf(median + 0.5), 0.0);
        let mean: f64 = values().map(|k| k * each.pdf(k)).sum();
        assert_close(each.mean().unwrap(), mean, 1e-11);
        let variance = values().map(|k| (k - mean).powi(2) * each.pdf(k)).sum();
        assert_close(each.variance().unwrap(), variance, 1e-10);
    }
}

#[test]
fn no_quantile_is_denser_than_the_mode() {
    for each in densities().into_iter().chain(counts()) {
        let top = each.ln_pdf(each.mode().unwrap()) + 1e-12;
        assert!(
            (1..50).all(|step| each.ln_pdf(each.quantile(f64::from(step) / 50.0)) <= top),
            "{each:?}"
        );
    }
}

#[test]
fn draws_follow_the_cdf() {
    let mut rng = SeededRng::seed_from_u64(1);
    let extreme =
        boxed![Beta::new(0.001, 0.003), StudentT::new(0.05, 0.0, 1.0), Poisson::new(1e15)];
    for each in densities().into_iter().chain(counts()).chain(extreme) {
        let draws: Vec<f64> = (0..4000).map(|_| each.draw(&mut rng)).collect();
        for x in [0.4, 0.6, 0.7].map(|p| each.quantile(p)) {
            let share = draws.iter().filter(|draw| **draw <= x).count() as f64 / 4000.0;
            assert!((share - each.cdf(x)).abs() < 0.03, "{each:?}: {share} below {x}");
        }
    }
    assert_eq!(rng.sample(Categorical::new([0.0, 1.0, 0.0]).unwrap()), 1);
}

#[test]
fn a_long_beta_binomial_tail_is_integrated_to_the_same_value_as_its_sum() {
    for (a, b, k) in
        [(3.0, 2.0, 150_000), (0.5, 0.5, 180_000), (4e6, 4e6, 195_000), (900.0, 900.0, 120_000)]
    {
        let count = BetaBinomial::new(400_000, a, b).unwrap();
        let sum = (0..=k).map(|k| count.pdf(f64::from(k))).sum();
        assert_close(count.cdf(f64::from(k)), sum, 1e-10);
    }
    assert_close(BetaBinomial::new(999_999_999, 1.0, 1.0).unwrap().sf(749_999_999.0), 0.25, 1e-10);
}

#[test]
fn moments_that_do_not_exist_are_none() {
    let root = |shape| SquareRoot::new(InverseGamma::new(shape, 1.0).unwrap()).unwrap();
    assert_eq!((root(0.5).mean(), root(1.0).sd()), (None, None));
    assert_close(root(1.0).mean().unwrap(), std::f64::consts::PI.sqrt(), 1e-9);
    assert_eq!(StudentT::new(2.0, 0.0, 1.0).unwrap().sd(), None);
    assert_eq!(
        Mixture::new([0.9, 0.1], boxed![Normal::new(0.0, 1.0), Lomax::new(1.0, 1.0)])
            .unwrap()
            .mean(),
        None
    );
}

#[test]
fn serde_keeps_the_bits_and_checks_the_parameters() {
    let text = r#"{"weights":[0.3333333,0.6666666],"components":[{"mean":0.1,"sd":1.0},{"mean":5.0,"sd":2.0}]}"#;
    let mixture: Mixture<Normal> = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&mixture).unwrap(), text);
    let error = serde_json::from_str::<Normal>(r#"{"mean":0,"sd":-1}"#).unwrap_err();
    assert!(error.to_string().starts_with("sd is -1, but must be positive"));
    assert!(serde_json::from_str::<Categorical>(r#"{"probabilities":[0.5,0.4]}"#).is_err());
}
