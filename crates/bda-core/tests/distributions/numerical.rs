//! The distribution by quadrature, on densities that have closed forms.

use bda_core::distribution::*;

use crate::assert_close;

fn check(exact: impl Univariate + Clone + 'static, support: (f64, f64), tolerance: f64) {
    let copy = exact.clone();
    let found = Numerical::new(move |x| copy.ln_pdf(x) + 1234.5, support.0, support.1).unwrap();
    assert!((found.ln_normalizer() - 1234.5).abs() < tolerance, "{exact:?}: {found:?}");
    for p in [1e-4, 0.2, 0.6] {
        let (lower, upper) = (exact.quantile(p), exact.upper_quantile(p));
        assert_close(found.cdf(lower), exact.cdf(lower), 100.0 * tolerance);
        assert_close(found.sf(upper), exact.sf(upper), 100.0 * tolerance);
        assert_close(found.quantile(p), lower, 1000.0 * tolerance);
    }
    for (got, expected) in [(found.mean(), exact.mean()), (found.sd(), exact.sd())] {
        assert_eq!(got.is_some(), expected.is_some(), "{exact:?}");
        assert_close(got.unwrap_or(0.0), expected.unwrap_or(0.0), 10.0 * tolerance);
    }
}

const LINE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const POSITIVE: (f64, f64) = (0.0, f64::INFINITY);

#[test]
fn narrow_peaks_are_found_anywhere() {
    check(Beta::new(3e11, 7e11).unwrap(), (0.0, 1.0), 1e-9);
    check(Beta::new(3.0, 1e12).unwrap(), (0.0, 1.0), 1e-10);
    check(Normal::new(-1e9, 1.0).unwrap(), LINE, 1e-7);
    check(Normal::new(3e-40, 1e-41).unwrap(), LINE, 1e-10);
    check(Gamma::new(5.0, 1e-60).unwrap(), POSITIVE, 1e-10);
}

#[test]
fn singular_ends_and_heavy_tails_are_integrated() {
    check(Beta::new(0.5, 0.5).unwrap(), (0.0, 1.0), 1e-9);
    check(Gamma::new(0.02, 1.0).unwrap(), POSITIVE, 1e-10);
    check(StudentT::new(1.0, 5.0, 2.0).unwrap(), LINE, 1e-10);
    check(StudentT::new(2.0, 5.0, 2.0).unwrap(), LINE, 1e-10);
    check(Lomax::new(2.1, 3.0).unwrap(), POSITIVE, 1e-10);
    check(Lomax::new(0.05, 3.0).unwrap(), POSITIVE, 1e-10);
}

#[test]
fn cliffs_and_distant_peaks_are_integrated() {
    check(Beta::new(1.0, 1.0).unwrap(), (-3.3, 7.1), 1e-10);
    check(Exponential::new(2.0).unwrap(), LINE, 1e-10);
    let peaks =
        [(-40.0, 0.1), (1.0, 1.0), (700.0, 0.5)].map(|(mean, sd)| Normal::new(mean, sd).unwrap());
    check(Mixture::new([0.25, 0.25, 0.5], peaks.to_vec()).unwrap(), LINE, 1e-10);
}

#[test]
fn a_hint_reveals_a_spike_on_level_ground() {
    let spike = Normal::new(0.123_456, 1e-9).unwrap();
    let found =
        Numerical::new_with_hints(move |x| spike.pdf(x).ln_1p(), 0.0, 1.0, &[0.123_456]).unwrap();
    assert_close(found.ln_normalizer(), 2f64.ln(), 1e-7);
}

#[test]
fn improper_and_empty_densities_are_refused() {
    let cause = |f: fn(f64) -> f64, (lower, upper)| {
        Numerical::new(f, lower, upper).unwrap_err().to_string()
    };
    assert!(cause(|_| 0.0, LINE).contains("improper"));
    assert!(cause(|x| -x.ln(), (0.0, 1.0)).contains("improper"));
    assert!(cause(|x| -(-x).ln_1p(), (0.0, 1.0)).contains("improper"));
    assert!(cause(|x| -x.ln_1p(), POSITIVE).contains("improper"));
    assert!(cause(f64::exp, LINE).contains("improper"));
    assert!(cause(|_| f64::NAN, LINE).contains("undefined"));
}
