//! Angles, which all states must put on one circle.

use std::f64::consts::{PI, TAU};

use bda_hmm::bda_core::Summary;
use bda_hmm::bda_core::numeric::integrate;
use bda_hmm::distribution::VonMises;
use bda_hmm::family::Degrees;
use bda_hmm::{Fit, ResidualSummary, Univariate};

use super::*;

fn turns(states: [(f64, f64); 2]) -> Vec<VonMises> {
    states.map(|(mean, concentration)| VonMises::new(mean, concentration).unwrap()).to_vec()
}

#[test]
fn a_true_model_passes_its_check_on_either_turn() {
    let model = two_states(turns([(-3.0, 1.0), (0.0, 1.0)]));
    let rows = simulate(&model, 3000, 1);
    assert!(rows.amax() <= PI);
    for rows in [rows.map(|angle| angle.rem_euclid(TAU)), rows] {
        let residuals = model.residuals(&Sequences::new(&rows), &mut rng(0)).unwrap();
        let summary = ResidualSummary::new(&[residuals.as_slice()], 5);
        assert!(summary.mean.abs() < 0.06 && (summary.sd - 1.0).abs() < 0.04, "{summary:?}");
        assert!(summary.normality_p > 0.001, "{summary:?}");
    }
}

#[test]
fn a_forecast_lies_on_one_turn_about_its_mean_direction() {
    for states in
        [[(-3.0, 1.0), (0.0, 1.0)], [(-3.0, 400.0), (3.1, 30.0)], [(1.0, 0.0), (-2.0, 9.0)]]
    {
        let step =
            two_states(turns(states)).forecast(&Sequences::new(&[-3.0]), 4).unwrap().remove(3);
        let (angle, parts) = (&step.responses[0], turns(states));
        let density = |x| step.states[0] * parts[0].pdf(x) + step.states[1] * parts[1].pdf(x);
        let over = |[low, high]: [f64; 2], f: &dyn Fn(f64) -> f64| {
            let breaks: Vec<_> =
                (0..=50).map(|at| low + (high - low) * f64::from(at) / 50.0).collect();
            integrate(|x| f(x) * density(x), &breaks, 1e-11).value
        };
        let Summary { mean, sd, central, hdi, .. } = Summary::new(angle, 0.95).unwrap();
        let mean = mean.unwrap();
        assert_near(over([-PI, PI], &|x| 1.0 + (x - mean).sin()), 1.0, 1e-9);
        assert_near(
            over([mean - PI, mean + PI], &|x| (x - mean).powi(2)).sqrt(),
            sd.unwrap(),
            1e-8,
        );
        assert_near(over(central, &|_| 1.0), 0.95, 1e-8);
        assert_near(hdi.iter().map(|piece| over(*piece, &|_| 1.0)).sum(), 0.95, 1e-6);
    }
}

#[test]
fn degrees_are_refused_as_radians_and_fit_as_their_radians_do() {
    let radians = simulate(&two_states(turns([(-3.1, 4.0), (1.0, 2.0)])), 500, 2);
    let degrees = radians.map(f64::to_degrees);
    let (radians, degrees) = (Sequences::new(&radians), Sequences::new(&degrees));
    let refused = Fit::new().search(vec![VonMises::default(); 2], &degrees).unwrap_err();
    assert!(refused.to_string().contains("unit=degrees"), "{refused}");
    let plain = Fit::new().search(vec![VonMises::default(); 2], &radians).unwrap();
    let fitted = Fit::new().search(vec![Degrees::<VonMises>::default(); 2], &degrees).unwrap();
    let jacobian = 500.0 * 1f64.to_radians().ln();
    assert_near(fitted.criteria.ln_likelihood, plain.criteria.ln_likelihood + jacobian, 1e-4);
    let next = fitted.model.forecast(&degrees, 1).unwrap()[0].responses[0].quantile(0.2);
    let expected = plain.model.forecast(&radians, 1).unwrap()[0].responses[0].quantile(0.2);
    assert_near(next, expected.to_degrees(), 0.05);
}
