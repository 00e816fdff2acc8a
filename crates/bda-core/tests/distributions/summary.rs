//! Intervals, against their definitions.

use bda_core::SeededRng;
use bda_core::Summary;
use bda_core::distribution::*;
use bda_core::rand::{RngExt, SeedableRng};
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

/// A mixture of two to four parts of unlike kinds and scales.
fn random_mixture(rng: &mut SeededRng, of_counts: bool) -> Mixture<Box<dyn Univariate>> {
    fn part(rng: &mut SeededRng, of_counts: bool) -> bda_core::Result<Box<dyn Univariate>> {
        let (kind, centre) = (rng.random_range(0..7), rng.random_range(-3.0..5.0));
        let [a, b] = [(); 2].map(|()| 10f64.powf(rng.random_range(-1.3..2.5)));
        let (size, p) = (10f64.powf(rng.random_range(0.0..4.4)), rng.random_range(0.01..0.99));
        Ok(match (of_counts, kind) {
            (true, 0 | 1) => Box::new(Poisson::new(size)?),
            (true, 2 | 3) => Box::new(Binomial::new(size as u64, p)?),
            (true, 4) => Box::new(NegativeBinomial::from_mean(a, size)?),
            (true, _) => Box::new(BetaBinomial::new(size as u64, a, b)?),
            // Floats could not resolve a sharper pole at 1.
            (_, 0) => Box::new(Beta::new(a, b.max(0.7))?),
            (_, 1) => Box::new(Gamma::new(a, b)?),
            (_, 2) => Box::new(Normal::new(centre, a.recip())?),
            (_, 3) => Box::new(StudentT::new(b + 0.5, centre, a.recip())?),
            (_, 4) => Box::new(LogNormal::new(centre, 2.0 * p)?),
            (_, 5) => Box::new(Lomax::new(a + 0.3, b)?),
            _ => Box::new(InverseGamma::new(a + 0.3, b)?),
        })
    }
    let count = rng.random_range(2..=4);
    let ln_weights: Vec<f64> = (0..count).map(|_| rng.random_range(-3.0..0.0)).collect();
    let parts = (0..count).map(|_| part(rng, of_counts).unwrap()).collect();
    Mixture::from_ln_weights(ln_weights, parts).unwrap()
}

/// The region holds its probability, and no draw outside it has a higher density than one inside.
#[test]
fn regions_of_random_mixtures_hold_their_probability() {
    for seed in 0..1000 {
        let (rng, of_counts) = (&mut SeededRng::seed_from_u64(seed), seed % 3 == 0);
        let (mixture, level) =
            (random_mixture(rng, of_counts), [0.95, 0.5, 0.8, 0.99][seed as usize % 4]);
        let region = highest_density_region(&mixture, level).unwrap();
        let below = |x: f64| mixture.cdf(x - f64::from(of_counts));
        let held: f64 =
            region.iter().map(|&[lower, upper]| mixture.cdf(upper) - below(lower)).sum();
        let (mut least_inside, mut most_outside) = (f64::INFINITY, 0.0_f64);
        for x in (0..300).map(|_| mixture.draw(rng)) {
            if region.iter().any(|[lower, upper]| (lower..=upper).contains(&&x)) {
                least_inside = least_inside.min(mixture.pdf(x));
            } else {
                most_outside = most_outside.max(mixture.pdf(x));
            }
        }
        let spare = if of_counts { least_inside } else { 0.0 };
        assert!(
            (-1e-7..spare + 1e-7).contains(&(held - level)),
            "seed {seed}: {held} in {region:?}"
        );
        assert!(most_outside <= least_inside * 1.000_001, "seed {seed}: {region:?}");
    }
}

#[test]
fn a_mixture_of_many_components_loses_nothing_by_leaving_far_ones_out() {
    use bda_core::Univariate;
    use bda_core::distribution::{Mixture, Normal};

    let part =
        |index: i32| Normal::new(f64::from(index * 37 % 100) * 9.0, 0.2 + f64::from(index % 7));
    let parts: Vec<_> = (0..100).map(|index| part(index).unwrap()).collect();
    let mixture = Mixture::new(vec![0.01; 100], parts.clone()).unwrap();
    for x in (-40..400).map(|step| f64::from(step) * 2.7) {
        let sum =
            |f: fn(&Normal, f64) -> f64| parts.iter().map(|part| 0.01 * f(part, x)).sum::<f64>();
        for (got, want) in [
            (mixture.pdf(x), sum(Normal::pdf)),
            (mixture.cdf(x), sum(Normal::cdf)),
            (mixture.sf(x), sum(Normal::sf)),
        ] {
            assert!((got - want).abs() <= 1e-13 * want, "at {x}: {got} for {want}");
        }
    }
}
