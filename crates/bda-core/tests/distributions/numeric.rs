//! Solvers and special functions, on problems with known answers.

use bda_core::numeric::*;
use bda_core::special::*;

use crate::assert_close;

#[test]
fn roots_are_found_at_any_scale() {
    for root in [1e-300, 1e-9, 0.7, 1e200] {
        assert_close(find_root(|x| (x / root).ln(), 0.0, f64::INFINITY).unwrap(), root, 1e-15);
        assert_close(find_root(|x| (x - root).signum(), -1.0, 1e300).unwrap(), root, 1e-15);
    }
    assert_close(find_increasing_root(|x| x.powi(3) + 8e9, 0.0, 1.0).unwrap(), -2000.0, 1e-15);
    assert_eq!(find_root(|x| x * x + 1.0, -1.0, 1.0), None);
    assert_eq!(find_increasing_root(|x| x.atan() + 2.0, 0.0, 1.0), None);
}

#[test]
fn maxima_are_found_smooth_or_kinked() {
    assert_close(maximize(|x| 3.0 * x.ln() - x, 0.0, 50.0).at, 3.0, 1e-7);
    assert_close(maximize(|x| -(x - 0.3).abs(), 0.0, 1.0).at, 0.3, 1e-7);
}

#[test]
fn integrals_cope_with_singularities_and_infinite_ends() {
    let line = [f64::NEG_INFINITY, f64::INFINITY];
    assert_close(
        integrate(|x| 1.0 / (1.0 + x * x), &line, 1e-13).value,
        std::f64::consts::PI,
        1e-14,
    );
    assert_close(integrate(|x| x.powf(-0.5), &[0.0, 4.0], 1e-12).value, 4.0, 1e-11);
    let degree_30: f64 = kronrod_rule(0.0, 1.0).iter().map(|(x, weight)| weight * x.powi(30)).sum();
    assert_close(degree_30, 1.0 / 31.0, 1e-14);
}

#[test]
fn special_functions_obey_their_identities() {
    assert_close(ln_choose(52.0, 5.0), 2_598_960_f64.ln(), 1e-15);
    assert_close(ln_rising(1e15, 2.0), 1e30_f64.ln(), 1e-15);
    assert_close(ln_beta(30.0, 40.0), ln_gamma(30.0) + ln_gamma(40.0) - ln_gamma(70.0), 1e-14);
    assert_close(digamma(3.5) - digamma(2.5), 0.4, 1e-14);
    assert_close(trigamma(2.5) - trigamma(3.5), 0.16, 1e-13);
    assert_close(inverse_bessel_ratio(bessel_ratio(7.0)), 7.0, 1e-12);
    assert!(
        [digamma(-1e9), trigamma(-1.0), ln_gamma(-2.5), ln_beta(0.0, 1.0)]
            .iter()
            .all(|x| x.is_nan())
    );
}

#[test]
fn tails_are_integrals_of_their_kernels_on_both_sides_of_each_change_of_method() {
    for a in [0.09_f64, 0.11, 1.0, 9.9, 10.1, 49.0, 51.0, 99.0, 100.0, 400.0, 4999.0, 5001.0] {
        for z in [-6.0, -3.1, -2.9, -0.3, 0.0, 0.2, 1.0, 2.5] {
            let (ln_x, sd) = (a.ln() + z / a.max(1.0).sqrt(), a.sqrt().recip().max(1.0 / a));
            let breaks = [ln_x - 60.0 * sd, ln_x - 5.0 * sd, ln_x - sd, ln_x];
            let area =
                |kernel: &dyn Fn(f64) -> f64| integrate(|t| kernel(t).exp(), &breaks, 1e-12).value;
            assert_close(
                gamma_cdf(a, ln_x.exp()),
                area(&|t| ln_gamma_kernel(a, 1.0, t.exp())),
                1e-12,
            );
            let x = |t: f64| logistic(t - 9.0);
            assert_close(
                beta_cdf(a, 8100.0, x(ln_x)),
                area(&|t| ln_beta_kernel(a, 8100.0, x(t))),
                1e-12,
            );
        }
    }
}
