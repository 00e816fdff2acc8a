//! Intervals, against their definitions.

use bda_core::Summary;
use bda_core::distribution::*;
use bda_core::summary::highest_density_region;

use crate::assert_close;
use crate::laws::{counts, densities};

#[test]
fn a_region_holds_its_level_and_nothing_outside_is_denser() {
    for each in densities() {
        let region = highest_density_region(&each, 0.9).unwrap();
        assert_close(
            region.iter().map(|&[lower, upper]| each.cdf(upper) - each.cdf(lower)).sum(),
            0.9,
            1e-10,
        );
        let cut = region.as_flattened().iter().map(|x| each.pdf(*x)).fold(f64::INFINITY, f64::min);
        for x in (0..200).map(|step| each.quantile((f64::from(step) + 0.5) / 200.0)) {
            let is_inside = region.iter().any(|&[lower, upper]| lower <= x && x <= upper);
            assert_eq!(is_inside, each.pdf(x) >= cut, "{each:?} at {x}: {region:?}");
        }
    }
}

#[test]
fn the_region_of_a_count_is_its_likeliest_values() {
    for each in counts() {
        let mut ranked: Vec<(f64, f64)> = (0..=each.upper_quantile(1e-9) as u32)
            .map(|k| (f64::from(k), each.pdf(f64::from(k))))
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let region = highest_density_region(&each, 0.9).unwrap();
        let mut mass = 0.0;
        for (k, p) in ranked {
            let is_inside = region.iter().any(|&[lower, upper]| lower <= k && k <= upper);
            assert_eq!(is_inside, mass < 0.9, "{each:?} at {k}: {region:?}");
            mass += p;
        }
    }
}

#[test]
fn flat_and_u_shaped_densities_have_the_expected_regions() {
    let check = |distribution: &dyn Univariate, expected: &[f64]| {
        let region = highest_density_region(distribution, 0.95).unwrap();
        assert_eq!(region.len() * 2, expected.len(), "{region:?}");
        region
            .as_flattened()
            .iter()
            .zip(expected)
            .for_each(|(got, end)| assert_close(*got, *end, 1e-9));
    };
    check(&Beta::new(1.0, 1.0).unwrap(), &[0.025, 0.975]);
    let edge = (0.475 * std::f64::consts::FRAC_PI_2).sin().powi(2);
    check(&Beta::new(0.5, 0.5).unwrap(), &[0.0, edge, 1.0 - edge, 1.0]);
    check(&BetaBinomial::new(100, 1.0, 1.0).unwrap(), &[2.0, 97.0]);
    check(&PointMass::new(2.5).unwrap(), &[2.5, 2.5]);
}

#[test]
fn a_spike_belongs_to_the_region_and_holds_quantiles() {
    let amount = Gamma::new(50.0, 5.0).unwrap();
    let parts: Vec<Box<dyn Univariate>> =
        vec![Box::new(PointMass::new(0.0).unwrap()), Box::new(amount)];
    let Summary { median, hdi, .. } =
        Summary::new(&Mixture::new([0.6, 0.4], parts).unwrap(), 0.9).unwrap();
    assert_eq!((median, hdi[0], hdi.len()), (0.0, [0.0; 2], 2));
    assert_close(hdi[1][1], highest_density_region(&amount, 0.75).unwrap()[0][1], 1e-9);
}

#[test]
fn a_finite_set_is_summarised_as_the_count_of_its_places() {
    let count = Binomial::new(50_000, 0.3).unwrap();
    let value = |place: f64| 0.25 * place - 0.1;
    let weighted =
        (0..=50_000).rev().map(f64::from).map(|place| (value(place), 7.0 * count.pdf(place)));
    let got = Summary::new(&Finite::new(Vec::from_iter(weighted)).unwrap(), 0.9).unwrap();
    let want = Summary::new(&count, 0.9).unwrap();
    assert_eq!((got.median, got.central), (value(want.median), want.central.map(value)));
    assert_eq!(got.hdi, [want.hdi[0].map(value)]);
    assert_close(got.mean.unwrap(), value(15_000.0), 1e-12);
    assert_close(got.sd.unwrap(), 0.25 * want.sd.unwrap(), 1e-12);

    let repeats = Finite::new([(2.5, 1.0), (-1.0, 2.0), (2.5, 1.0), (9.0, 0.0)]).unwrap();
    assert_eq!((repeats.pdf(2.5), repeats.pdf(0.0), repeats.support()), (0.5, 0.0, (-1.0, 2.5)));
    assert!(Finite::new([]).is_err() && Finite::new([(f64::NAN, 1.0)]).is_err());
}

#[test]
fn json_has_nulls_for_missing_moments_and_lists_short_counts() {
    let json = |distribution: &dyn Univariate| {
        serde_json::to_value(Summary::new(distribution, 0.5).unwrap()).unwrap()
    };
    let cauchy = json(&StudentT::new(1.0, 0.0, 1.0).unwrap());
    assert!(cauchy["mean"].is_null() && cauchy.get("probabilities").is_none());
    assert_close(cauchy["hdi"][0][1].as_f64().unwrap(), 1.0, 1e-10);
    assert_eq!(
        json(&Binomial::new(1, 0.5).unwrap())["probabilities"],
        serde_json::json!([0.5, 0.5])
    );
    assert!(Summary::new(&Poisson::new(1.0).unwrap(), 1.0).is_err());
}
