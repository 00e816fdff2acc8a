//! Hierarchical posteriors, against sums over a plain fine grid and against their symmetries.

use bda_core::distribution::{Beta, Gamma, Normal};
use bda_core::numeric::integrate;
use bda_core::special::{ln_factorial, ln_rising, logistic};

use super::*;

type Conditional = Box<dyn Univariate>;

/// Checks a group against the mixture over a rectangle, given each node's log-weight and posterior.
fn check_against_grid(
    found: &dyn Univariate,
    ranges: [(f64, f64, u32); 2],
    node: impl Fn(f64, f64) -> (f64, Conditional),
) {
    let [first, second] = ranges.map(|(lower, upper, steps)| {
        (0..steps)
            .map(move |step| lower + (upper - lower) * (f64::from(step) + 0.5) / f64::from(steps))
    });
    let (ln_weights, parts): (Vec<_>, _) =
        first.flat_map(|x| second.clone().map(move |y| (x, y))).map(|(x, y)| node(x, y)).unzip();
    let exact = Mixture::from_ln_weights(ln_weights, parts).unwrap();
    let sd = exact.sd().unwrap();
    assert!(
        (found.mean().unwrap() - exact.mean().unwrap()).abs() < 1e-5 * sd,
        "{:?} for {:?}",
        found.mean(),
        exact.mean()
    );
    assert!((found.sd().unwrap() / sd - 1.0).abs() < 1e-5);
    for p in [0.025, 0.5, 0.975] {
        let reached = exact.cdf(found.quantile(p));
        assert!((reached - p).abs() < 5e-5, "{reached} for {p}");
    }
}

#[test]
fn proportions_match_a_fine_grid() {
    for (successes, trials) in
        [([4.0, 5.0, 6.0, 5.0], [20.0; 4]), ([0.0, 9.0, 2.0, 30.0], [10.0, 14.0, 50.0, 400.0])]
    {
        let found = Hierarchy::binomial(&successes, &trials).unwrap().group(0).unwrap();
        check_against_grid(&found, [(-8.0, 6.0, 1400), (-7.0, 25.0, 64)], |logit, ln_total| {
            let [a, b] = [logit, -logit].map(|x| logistic(x) * ln_total.exp());
            let ln_evidence =
                |(y, n): (&f64, f64)| ln_rising(a, *y) + ln_rising(b, n - y) - ln_rising(a + b, n);
            let ln_weight = (a * b).ln() - 2.5 * ln_total
                + successes.iter().zip(trials).map(ln_evidence).sum::<f64>();
            // A component narrower than the grid is widened to it, which the tolerance allows for.
            let widen = (2e5 / (a + b)).min(1.0);
            (
                ln_weight,
                Box::new(
                    Beta::new(a * widen + successes[0], b * widen + trials[0] - successes[0])
                        .unwrap(),
                ),
            )
        });
    }
}

#[test]
fn rates_match_a_fine_grid_in_any_unit() {
    let (counts, exposures) = ([0.0, 14.0, 3.0, 40.0, 1.0], [2.0, 3.0, 5.0, 6.0, 9.0]);
    let found = Hierarchy::poisson(&counts, &exposures).unwrap().group(0).unwrap();
    check_against_grid(&found, [(-8.0, 14.0, 400), (-8.0, 8.0, 50)], |ln_mean, ln_shape| {
        let (shape, rate) = (ln_shape.exp(), (ln_shape - ln_mean).exp());
        let ln_prior =
            ln_mean - 2.0 * (ln_mean.exp() + 58.5 / 25.0).ln() - (0.5 * ln_shape).cosh().ln();
        let ln_evidence = |(y, e): (&f64, f64)| {
            ln_rising(shape, *y) + shape * rate.ln() - (shape + y) * (rate + e).ln()
        };
        (
            ln_prior + counts.iter().zip(exposures).map(ln_evidence).sum::<f64>(),
            Box::new(Gamma::new(shape, rate + 2.0).unwrap()),
        )
    });
    let rescaled =
        Hierarchy::poisson(&counts, &exposures.map(|e| e * 1e-90)).unwrap().group(0).unwrap();
    assert!((rescaled.median() / found.median() / 1e90 - 1.0).abs() < 1e-9);
}

#[test]
fn ten_thousand_alike_groups_of_rare_events_match_a_fine_grid() {
    // The copies of each count, as a Poisson of mean 0.1 would have them.
    let tallies = [(0.0, 9048), (1.0, 905), (2.0, 45), (3.0, 2)];
    let counts: Vec<f64> =
        tallies.iter().flat_map(|&(count, copies)| vec![count; copies]).collect();
    // Exposures that differ by a hair make every group distinct.
    let exposures: Vec<f64> = (0..10_000).map(|group| 1.0 + 1e-13 * f64::from(group)).collect();
    let found = Hierarchy::poisson(&counts, &exposures).unwrap().group(0).unwrap();
    check_against_grid(&found, [(-2.55, -2.05, 500), (-2.0, 30.0, 160)], |ln_mean, ln_shape| {
        let shape = ln_shape.exp();
        let rate = shape / ln_mean.exp();
        let ln_prior =
            ln_mean - 2.0 * (ln_mean.exp() + 0.10015).ln() - (0.5 * ln_shape).cosh().ln();
        let ln_evidence = |&(y, copies): &(f64, usize)| {
            copies as f64 * (ln_rising(shape, y) - shape * rate.recip().ln_1p() - y * rate.ln_1p())
        };
        // A component narrower than the grid is widened to it, which the tolerance allows for.
        let widen = (4e6 / shape).min(1.0);
        let posterior = Gamma::new(shape * widen, rate * widen + 1.0).unwrap();
        (ln_prior + tallies.iter().map(ln_evidence).sum::<f64>(), Box::new(posterior))
    });
}

#[test]
fn means_match_the_closed_form_given_tau() {
    let (estimates, errors) = (
        [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0],
        [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0_f64],
    );
    let given = move |tau: f64| {
        let precisions = errors.map(|error| 1.0 / (error * error + tau * tau));
        let total: f64 = precisions.iter().sum();
        let mean = estimates.iter().zip(precisions).map(|(y, w)| y * w).sum::<f64>() / total;
        let misfit: f64 =
            estimates.iter().zip(precisions).map(|(y, w)| w.ln() - w * (y - mean).powi(2)).sum();
        (0.5 * (misfit - total.ln()), mean, total)
    };
    let schools = Hierarchy::normal(&estimates, &errors).unwrap();
    check_against_grid(
        &schools.group(0).unwrap(),
        [(0.0, 400.0, 4000), (0.0, 1.0, 1)],
        |tau, _| {
            let ((ln_weight, mean, total), shrinkage) = (given(tau), 225.0 / (225.0 + tau * tau));
            let variance = shrinkage * tau * tau + shrinkage * shrinkage / total;
            (
                ln_weight,
                Box::new(Normal::new(28.0 + shrinkage * (mean - 28.0), variance.sqrt()).unwrap()),
            )
        },
    );
    let tau = bda_core::distribution::Numerical::new(move |tau| given(tau).0, 0.0, 1e6).unwrap();
    let found = schools.population(0.95).unwrap().sd.unwrap();
    assert!(
        (tau.cdf(found.median) - 0.5).abs() < 1e-4
            && (tau.sf(found.central[1]) - 0.025).abs() < 1e-4
    );
}

#[test]
fn many_huge_groups_reveal_their_population_and_keep_their_own_values() {
    let truth = Beta::new(3.0, 12.0).unwrap();
    let successes: Vec<f64> = (0..400)
        .map(|index| (1e13 * truth.quantile((f64::from(index) + 0.5) / 400.0)).round())
        .collect();
    let fit = Hierarchy::binomial(&successes, &[1e13; 400]).unwrap();
    let Population { mean, concentration, .. } = fit.population(0.95).unwrap();
    assert!((mean.median - 0.2).abs() < 1e-3 && (concentration.unwrap().median - 15.0).abs() < 0.3);
    let own = Beta::new(successes[7], 1e13 - successes[7]).unwrap();
    assert!((fit.group(7).unwrap().cdf(own.quantile(0.1)) - 0.1).abs() < 1e-4);
}

#[test]
fn awkward_data_give_ordered_finite_summaries() {
    let fits = [
        Hierarchy::binomial(&[1.0], &[2.0]),
        Hierarchy::binomial(&[0.0, 0.0, 1.0, 0.0], &[1e9, 1e9, 1e9, 0.0]),
        Hierarchy::binomial(&[0.0, 50.0, 1.0, 50.0], &[50.0; 4]),
        Hierarchy::binomial(&[1e12 - 1.0, 1e12, 1e12 - 3.0], &[1e12; 3]),
        Hierarchy::binomial(&[4e15; 3], &[8e15; 3]),
        Hierarchy::poisson(&[0.0; 3], &[1.0, 2.0, 0.0]),
        Hierarchy::poisson(&[1e15, 0.0, 3.0], &[1e-9, 1e9, 1.0]),
        Hierarchy::normal(&[1e9; 3], &[1e-3; 3]),
        Hierarchy::normal(&[-1e12, 0.0, 1e12], &[1.0, 1e-9, 1e20]),
    ];
    for (index, fit) in fits.into_iter().enumerate() {
        let fit = fit.unwrap_or_else(|error| panic!("case {index}: {error}"));
        for Summary { mean, median, central, .. } in fit.summaries(0.9).unwrap() {
            assert!(
                mean.is_some() && [central[0], median, central[1], f64::MAX].is_sorted(),
                "case {index}"
            );
        }
        let Quantiles { median, central } = fit.population(0.9).unwrap().mean;
        assert!([central[0], median, central[1], f64::MAX].is_sorted(), "case {index}");
    }
}

#[test]
fn bad_data_and_improper_posteriors_are_refused() {
    let cause = |fit: Result<Hierarchy>| fit.unwrap_err().to_string();
    assert!(cause(Hierarchy::binomial(&[0.0, 5.0], &[5.0, 5.0])).contains("improper"));
    assert!(cause(Hierarchy::normal(&[0.0, 5.0], &[1.0, 1.0])).contains("3 groups"));
    assert!(
        cause(Hierarchy::binomial(&[1.0, 11.0], &[5.0, 10.0])).contains("row 1, column 0 is 11")
    );
    assert!(cause(Hierarchy::poisson(&[1.0, 2.0], &[1.0, 0.0])).contains("row 1, column 1 is 0"));
    assert!(cause(Hierarchy::poisson(&[], &[])).contains("0 groups"));
}

#[test]
fn a_groups_rows_are_combined() {
    let of_rows = |family, first: [f64; 4], second: [f64; 4]| {
        Hierarchy::from_rows(family, [&first, &second], &[0, 1, 2, 0])
            .unwrap()
            .summaries(0.9)
            .unwrap()
    };
    let whole = Hierarchy::binomial(&[1.0, 0.0, 1.0], &[2.0, 1.0, 1.0]).unwrap();
    assert_eq!(
        of_rows(GroupFamily::Binomial, [1.0, 0.0, 1.0, 0.0], [1.0; 4]),
        whole.summaries(0.9).unwrap()
    );
    let whole = Hierarchy::normal(&[9.0, 0.0, 1.0], &[2.4, 1.0, 1.0]).unwrap().group(0).unwrap();
    assert!(
        (of_rows(GroupFamily::Normal, [0.0, 0.0, 1.0, 25.0], [3.0, 1.0, 1.0, 4.0])[0].median
            - whole.median())
        .abs()
            < 1e-9
    );
}

/// The posterior mean of a function `given` the gamma's shape and rate, which may step at one log mean,
/// and the log evidence, by nested adaptive quadrature.
fn rate_by_quadrature(
    counts: &[f64],
    exposures: &[f64],
    ln_prior: &dyn Fn(f64) -> f64,
    given: &dyn Fn(f64, f64) -> f64,
    step_at: f64,
) -> (f64, f64) {
    let total = |f: &dyn Fn(f64, f64) -> f64| {
        let over_mean = |ln_shape: f64| {
            let shape = ln_shape.exp();
            let joint = |ln_mean: f64| {
                let rate = shape / ln_mean.exp();
                let row = |(&y, &e): (&f64, &f64)| {
                    ln_rising(shape, y)
                        - ln_factorial(y)
                        - shape * (e / rate).ln_1p()
                        - y * (rate / e).ln_1p()
                };
                (ln_prior(ln_mean) + counts.iter().zip(exposures).map(row).sum::<f64>()).exp()
                    * f(shape, rate)
            };
            let near = (-0.5 * ln_shape).exp().min(0.3);
            let breaks = [-25.0, -4.0, -6.0 * near, 0.0, 6.0 * near, 4.0, 25.0]
                .map(|offset| step_at + offset);
            integrate(joint, &breaks, 1e-6).value / (0.5 * ln_shape).cosh()
        };
        integrate(over_mean, &[-30.0, -8.0, 0.0, 8.0, 30.0], 1e-6).value / std::f64::consts::TAU
    };
    let evidence = total(&|_, _| 1.0);
    (total(given) / evidence, evidence.ln())
}

#[test]
fn rates_with_few_events_are_as_accurate_as_the_rest() {
    let exposures = [2.0, 3.0, 5.0, 6.0];
    for counts in [[0.0; 4], [0.0, 1.0, 0.0, 0.0], [1.0, 2.0, 3.0, 3.0]] {
        let (found, unit) = (
            Hierarchy::poisson(&counts, &exposures).unwrap(),
            (counts.iter().sum::<f64>() + 0.5) / 16.0,
        );
        for p in [0.3, 0.7, 0.975] {
            let x = found.group(0).unwrap().quantile(p);
            let below =
                |shape: f64, rate: f64| Gamma::new(shape + counts[0], rate + 2.0).unwrap().cdf(x);
            let ln_prior = |ln_mean: f64| ln_mean - 2.0 * (ln_mean.exp() + unit).ln();
            let (reached, _) = rate_by_quadrature(&counts, &exposures, &ln_prior, &below, x.ln());
            assert!((reached - p).abs() < 5e-5, "{reached} for {p} with {counts:?}");
        }
    }
}

#[test]
fn a_negative_binomial_matches_quadrature() {
    let (counts, exposures) = ([0.0, 31.0, 2.0, 0.0, 12.0, 7.0], [1.0, 2.0, 1.0, 0.5, 1.0, 3.0]);
    let (prior, both) = (Gamma::new(2.0, 0.3).unwrap(), [counts, exposures].concat());
    let found = NegativeBinomialPosterior::new(bda_core::Rows::from_columns(&both, 2), Some(prior))
        .unwrap();
    let check = |p: f64, step_at: f64, given: &dyn Fn(f64, f64) -> f64| {
        let ln_prior = |ln_mean: f64| prior.ln_pdf(ln_mean.exp()) + ln_mean;
        let (reached, ln_evidence) =
            rate_by_quadrature(&counts, &exposures, &ln_prior, given, step_at);
        assert!((reached - p).abs() < 5e-5, "{reached} for {p}");
        assert!((ln_evidence - found.ln_evidence().unwrap()).abs() < 1e-5);
    };
    let mean = found.mean().quantile(0.9);
    check(0.9, mean.ln(), &|shape, rate| f64::from(shape / rate < mean));
    check(found.dispersion().cdf(1.0), 1.0, &|shape, _| f64::from(shape > 1.0));
    check(found.predictive(2.0).unwrap().pdf(0.0), 1.0, &|shape, rate| {
        (-shape * (2.0 / rate).ln_1p()).exp()
    });
}

#[test]
fn raw_measurements_match_a_sum_over_both_sds() {
    let values = [3.1, 4.5, 2.2, 6.0, 7.4, 5.1, 6.6, 1.0, 2.9, 4.4, 4.0];
    let groups = [0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3];
    let (sizes, means) = ([3.0, 4.0, 2.0, 2.0], [9.8 / 3.0, 6.275, 1.95, 4.2]);
    let squares: f64 =
        values.iter().zip(groups).map(|(y, group): (&f64, usize)| (y - means[group]).powi(2)).sum();
    let found =
        Hierarchy::measurements(&values, &groups, Some(Normal::new(3.0, 5.0).unwrap())).unwrap();
    check_against_grid(
        &found.group(0).unwrap(),
        [(-2.0, 4.0, 60), (-16.0, 8.0, 120)],
        |ln_sd, ln_tau| {
            let (within, between) = ((2.0 * ln_sd).exp(), (2.0 * ln_tau).exp());
            // The prior of μ counts as one more estimate of it.
            let estimates = || {
                sizes
                    .iter()
                    .zip(means)
                    .map(|(n, y)| (y, 1.0 / (within / n + between)))
                    .chain([(3.0, 0.04)])
            };
            let total: f64 = estimates().map(|(_, w)| w).sum();
            let centre = estimates().map(|(y, w)| y * w).sum::<f64>() / total;
            let misfit: f64 = estimates().map(|(y, w)| w.ln() - w * (y - centre).powi(2)).sum();
            let ln_weight = 0.5 * (misfit - total.ln() - squares / within) - 7.0 * ln_sd + ln_tau
                - (between / 25.0).ln_1p();
            let pull = within / (within + 3.0 * between);
            let sd = (pull * between + pull * pull / total).sqrt();
            (ln_weight, Box::new(Normal::new(means[0] + pull * (centre - means[0]), sd).unwrap()))
        },
    );
}

#[test]
fn a_proper_prior_serves_groups_with_no_success() {
    let prior = MeanPrior::Binomial(Beta::new(2.0, 5.0).unwrap());
    let found =
        Hierarchy::with_prior(prior, [&[0.0; 2], &[5.0, 9.0]], &[0, 1]).unwrap().group(0).unwrap();
    check_against_grid(&found, [(-12.0, 8.0, 1500), (-20.0, 26.0, 92)], |logit, ln_total| {
        let [a, b] = [logit, -logit].map(|x| logistic(x) * ln_total.min(11.0).exp());
        let ln_prior = 2.0 * logistic(logit).ln() + 5.0 * logistic(-logit).ln() + ln_total
            - 1.5 * ln_total.exp().ln_1p();
        let ln_evidence: f64 =
            [5.0, 9.0].map(|n| ln_rising(b, n) - ln_rising(a + b, n)).iter().sum();
        (ln_prior + ln_evidence, Box::new(Beta::new(a, b + 5.0).unwrap()))
    });
}

#[test]
fn thousands_of_unlike_groups_match_a_fine_grid() {
    let (truth, copies) = (Beta::new(3.0, 12.0).unwrap(), 5000);
    let kinds: Vec<f64> = (0..20)
        .map(|kind| (40.0 * truth.quantile((f64::from(kind) + 0.5) / 20.0)).round())
        .collect();
    let fit = Hierarchy::binomial(&kinds.repeat(copies), &vec![40.0; 20 * copies]).unwrap();
    let found = fit.group(0).unwrap();
    assert!(found.components().len() <= 3);
    let rough = fit.population(0.5).unwrap();
    let (logit, ln_total) =
        (bda_core::special::logit(rough.mean.median), rough.concentration.unwrap().median.ln());
    check_against_grid(
        &found,
        [(logit - 0.02, logit + 0.02, 40), (ln_total - 0.1, ln_total + 0.1, 60)],
        |logit, ln_total| {
            let [a, b] = [logit, -logit].map(|x| logistic(x) * ln_total.exp());
            let ln_evidence =
                |y: &f64| ln_rising(a, *y) + ln_rising(b, 40.0 - y) - ln_rising(a + b, 40.0);
            let ln_weight = (a * b).ln() - 2.5 * ln_total
                + copies as f64 * kinds.iter().map(ln_evidence).sum::<f64>();
            (ln_weight, Box::new(Beta::new(a + kinds[0], b + 40.0 - kinds[0]).unwrap()))
        },
    );
}
