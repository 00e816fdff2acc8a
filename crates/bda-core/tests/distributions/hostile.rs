//! No parameter or argument makes a distribution hang, panic or give NaN.

use bda_core::distribution::*;
use bda_core::{SeededRng, Summary};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;

fn magnitude() -> impl Strategy<Value = f64> {
    prop_oneof![
        prop::sample::select(vec![
            0.0,
            5e-324,
            1e-300,
            0.5,
            1.0,
            2.0,
            1.0 - 1e-16,
            1e300,
            f64::MAX
        ]),
        (-300.0..300.0).prop_map(|power| 10f64.powf(power)),
        (-20.0..20.0).prop_map(|power| 10f64.powf(power)),
        (-3.0..3.0).prop_map(|power| 10f64.powf(power)),
    ]
}

fn every_family(a: f64, b: f64, c: f64) -> Vec<Box<dyn Univariate>> {
    macro_rules! valid {
        ($($each:expr),+ $(,)?) => { [$($each.ok().map(|it| Box::new(it) as Box<dyn Univariate>)),+] };
    }
    let all = valid![
        Normal::new(-a, b),
        LogNormal::new(a.ln(), b),
        StudentT::new(a, c, b),
        Beta::new(a, b),
        Gamma::new(a, b),
        InverseGamma::new(a, b),
        Exponential::new(a),
        Lomax::new(a, b),
        VonMises::new(a, b),
        Weibull::new(a, b),
        WrappedCauchy::new(a, b),
        Poisson::new(a),
        Binomial::new(a as u64, b),
        NegativeBinomial::new(a, b),
        BetaBinomial::new(c as u64, a, b),
    ];
    all.into_iter().flatten().collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn every_answer_is_in_range(a in magnitude(), b in magnitude(), c in magnitude(), x in magnitude()) {
        for each in every_family(a, b, c) {
            for x in [x, -x, x.floor(), f64::INFINITY, f64::NEG_INFINITY] {
                let (below, above) = (each.cdf(x), each.sf(x));
                prop_assert!(below >= 0.0 && above >= 0.0 && (below + above - 1.0).abs() < 1e-9, "{each:?} at {x:e}: {below}, {above}");
                prop_assert!(!each.ln_pdf(x).is_nan(), "{each:?} at {x:e}");
            }
            let (lower, upper) = each.support();
            let draw = each.draw(&mut SeededRng::seed_from_u64(x.to_bits()));
            for value in [each.quantile(x.min(1.0)), each.upper_quantile(x.min(1.0)), draw] {
                prop_assert!(lower <= value && value <= upper, "{each:?} at {x:e}: {value}");
            }
            let of_nan = [each.ln_pdf(f64::NAN), each.cdf(f64::NAN), each.sf(f64::NAN), each.quantile(f64::NAN), each.quantile(1.5)];
            prop_assert!(of_nan.iter().all(|value| value.is_nan()), "{each:?}: {of_nan:?}");
        }
    }

    #[test]
    fn every_summary_is_in_order(a in magnitude(), b in magnitude(), c in magnitude()) {
        for each in every_family(a, b, c.min(300.0)) {
            let Summary { median, central, hdi, .. } = Summary::new(&each, 0.9).unwrap();
            // A distribution narrower than a few floats has quantiles that differ only by rounding.
            let precedes = |a: f64, b: f64| a <= b || a - b <= 1e-13 * a.abs();
            prop_assert!(precedes(central[0], median) && precedes(median, central[1]), "{each:?}: {median:e} in {central:?}");
            prop_assert!(!hdi.is_empty() && hdi.as_flattened().is_sorted(), "{each:?}: {hdi:?}");
        }
    }
}
