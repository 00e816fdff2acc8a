//! Comparisons whose answers have closed forms.

use bda_core::Summary;
use bda_core::distribution::*;

use super::*;

#[track_caller]
fn assert_close(got: f64, expected: f64, tolerance: f64) {
    assert!(
        (got - expected).abs() <= tolerance * expected.abs(),
        "got {got:e}, expected {expected:e}"
    );
}

#[test]
fn two_normals_keep_their_digits_far_apart() {
    for (gap, sd) in [(0.3, 1.0), (10.0, 1.0), (30.0, 1e-3), (2.0, 50.0)] {
        let groups = [Normal::new(0.0, 1.0).unwrap(), Normal::new(gap, sd).unwrap()];
        let lead = Normal::new(gap, sd.hypot(1.0)).unwrap();
        let found = standings(&groups).unwrap();
        assert_close(found[0].probability_best, lead.cdf(0.0), 1e-9);
        let loss = (1.0 + sd * sd) * lead.pdf(0.0) - gap * lead.cdf(0.0);
        assert_close(found[1].expected_loss.unwrap(), loss, 1e-8);
        assert_close(found[0].expected_loss.unwrap(), loss + gap, 1e-9);
    }
}

#[test]
fn powers_of_a_uniform_win_in_proportion_to_their_shapes() {
    let many: Vec<f64> = (1..=60).map(f64::from).collect();
    for shapes in [&[0.02, 0.05, 0.5][..], &[1e9, 3.0], &many] {
        let groups: Vec<_> = shapes.iter().map(|a| Beta::new(*a, 1.0).unwrap()).collect();
        let total: f64 = shapes.iter().sum();
        for (standing, a) in standings(&groups).unwrap().iter().zip(shapes) {
            assert_close(standing.probability_best, a / total, 1e-6);
            assert_close(
                standing.expected_loss.unwrap(),
                (total - a) / (total + 1.0) / (a + 1.0),
                1e-6,
            );
        }
    }
}

#[test]
fn like_groups_tie_even_with_singular_densities_or_counts() {
    let groups: [&dyn Univariate; 5] = [
        &Beta::new(1000.5, 0.5).unwrap(),
        &Beta::new(0.001, 0.001).unwrap(),
        &Gamma::new(0.001, 5.0).unwrap(),
        &StudentT::new(1.0, 3.0, 2.0).unwrap(),
        &Poisson::new(2.0).unwrap(),
    ];
    for group in groups {
        let standing = standings(&[group; 3]).unwrap()[1];
        assert_close(standing.probability_best, 1.0 / 3.0, 1e-6);
        assert_eq!(standing.expected_loss.is_some(), group.mean().is_some());
    }
    assert!(standings::<Normal>(&[]).is_err());
}

fn assert_same_summary(found: &dyn Univariate, exact: &dyn Univariate) {
    let figures = |of| {
        let Summary { mean, sd, median, central, hdi, .. } = Summary::new(of, 0.95).unwrap();
        mean.into_iter()
            .chain(sd)
            .chain([median])
            .chain(central)
            .chain(hdi.concat())
            .collect::<Vec<_>>()
    };
    let (found, exact) = (figures(found), figures(exact));
    assert_eq!(found.len(), exact.len(), "{found:?} against {exact:?}");
    found.iter().zip(exact).for_each(|(got, expected)| assert_close(*got, expected, 1e-7));
}

#[test]
fn differences_and_ratios_match_their_closed_forms() {
    for sd in [1e-4, 2.0, 1e4] {
        let (first, second) = (Normal::new(5.0, 1.0).unwrap(), Normal::new(2.0, sd).unwrap());
        assert_same_summary(
            &Contrast::difference(&first, &second).unwrap(),
            &Normal::new(3.0, sd.hypot(1.0)).unwrap(),
        );
    }
    for shape in [0.5, 1.5, 7.0] {
        let (first, second) = (Exponential::new(1.0).unwrap(), Gamma::new(shape, 3.0).unwrap());
        assert_same_summary(
            &Contrast::ratio(&first, &second).unwrap(),
            &Lomax::new(shape, 3.0).unwrap(),
        );
    }
    let normal = Normal::new(1.0, 1.0).unwrap();
    assert!(Contrast::ratio(&normal, &normal).is_err());
}

#[test]
fn like_quantities_with_a_pole_differ_symmetrically() {
    for shape in [0.001, 0.05, 0.5] {
        let each = Beta::new(shape, 10.0).unwrap();
        let found = Summary::new(&Contrast::difference(&each, &each).unwrap(), 0.95).unwrap();
        assert_eq!(found.hdi.len(), 1, "{found:?}");
        for (edge, central) in found.hdi[0].into_iter().zip(found.central) {
            assert_close(edge, central, 1e-5);
        }
        assert_close(-found.central[0], found.central[1], 1e-7);
    }
}

#[test]
fn a_ratio_spans_hundreds_of_decades_until_floats_run_out() {
    // For powers of a uniform, P(ratio ≤ x) = x^shape / 2 up to 1.
    let each = Beta::new(0.02, 1.0).unwrap();
    let ratio = Contrast::ratio(&each, &each).unwrap();
    assert_close(ratio.cdf(1e-50), 0.05, 1e-7);
    assert_close(ratio.median(), 1.0, 1e-7);
    let lost = Beta::new(0.001, 1.0).unwrap();
    assert!(Contrast::ratio(&each, &lost).is_err() && Contrast::ratio(&lost, &each).is_err());
}
