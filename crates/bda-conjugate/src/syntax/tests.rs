use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn arguments(text: &str) -> crate::Result<[f64; 2]> {
    text.parse::<DistributionSpec>()?.single()?.numbers(["shape", "rate"])
}

#[test]
fn arguments_go_by_position_or_by_name() {
    for text in ["gamma(3,0.5)", " Gamma ( 3e+0 , rate = 1/2 ) ", "gamma(rate=.5,shape=3)"] {
        assert_eq!(arguments(text).unwrap(), [3.0, 0.5], "{text}");
    }
}

#[test]
fn a_fault_is_named() {
    for (text, word) in [
        ("gamma(3)", "rate"),
        ("gamma(3,4,5)", "3 arguments"),
        ("gamma(3,scale=2)", "scale"),
        ("gamma(3,shape=2)", "twice"),
        ("gamma(3,nan)", "nan"),
        ("gamma(3,4", "bracket"),
        ("gamma(3,4)x", "'x'"),
        ("0.5*gamma(3,4)+0.6*gamma(1,1)", "1.1"),
    ] {
        let message = arguments(text).unwrap_err().to_string();
        assert!(message.contains(word), "{text}: {message}");
    }
}

#[test]
fn a_mixture_keeps_its_weights() {
    let mixture: DistributionSpec = "7.5e-1*beta(2e+1,20) + 1/4*beta(1,1)".parse().unwrap();
    let parts: Vec<_> =
        mixture.components.iter().map(|(weight, call)| (*weight, call.list().unwrap())).collect();
    assert_eq!(parts, [(0.75, vec![20.0, 20.0]), (0.25, vec![1.0, 1.0])]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, ..Default::default() })]

    #[test]
    fn any_spelling_gives_the_same_arguments(
        values in [1e-9..1e9_f64, -9.0..9.0],
        space in " {0,2}",
        form in 0..3_usize,
        exponents: bool,
    ) {
        let [shape, rate] = values.map(|x| if exponents { format!("{x:e}") } else { x.to_string() });
        let forms = [format!("gamma({shape},{rate})"), format!("Gamma({shape},rate={rate})"), format!("1*gamma(RATE={rate},shape={shape})")];
        let spaced = |text: String, mark| text.replace(mark, &format!("{space}{mark}{space}"));
        let text = "(,=*)".chars().fold(forms[form].clone(), spaced);
        prop_assert_eq!(arguments(&text).unwrap(), values);
    }

    #[test]
    fn damaged_text_is_refused_or_sound(text in r#"(beta|a|é|1|0\.5|e|[-+*/(),:=" ]){0,14}"#) {
        if let Ok(spec) = text.parse::<DistributionSpec>() {
            let total: f64 = spec.components.iter().map(|(weight, _)| weight).sum();
            prop_assert!((total - 1.0).abs() < 1e-12);
            let values = spec.components[0].1.numbers(["a", "b"]).unwrap_or_default();
            prop_assert!(values.iter().all(|value| value.is_finite()));
        }
    }
}
