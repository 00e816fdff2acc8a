//! Log-space sums, at ordinary values and at the infinities.

use bda_core::log_space::*;

use crate::assert_close;

const INFINITY: f64 = f64::INFINITY;

#[test]
fn a_geometric_series_sums_to_its_formula_at_any_length() {
    for len in [1, 7, 8, 9, 2049, 200_001] {
        let values: Vec<f64> = (0..len).map(|index| -1e-4 * f64::from(index) - 5000.0).collect();
        let expected = ((-1e-4 * f64::from(len)).exp_m1() / (-1e-4_f64).exp_m1()).ln() - 5000.0;
        assert_close(ln_sum_exp(&values), expected, 1e-15);
        assert_close(values.iter().copied().collect::<LnSum>().value(), expected, 1e-14);
    }
}

#[test]
fn infinities_and_nan_are_right_at_any_length() {
    for len in [2, 20, 5000] {
        let with = |first: f64, rest: f64| {
            let mut values = vec![rest; len];
            values[0] = first;
            ln_sum_exp(&values)
        };
        assert_eq!(with(-INFINITY, -INFINITY), -INFINITY);
        assert_eq!(with(3.0, -INFINITY), 3.0);
        assert_eq!((with(INFINITY, 0.0), with(INFINITY, INFINITY)), (INFINITY, INFINITY));
        assert!(with(f64::NAN, 0.0).is_nan() && with(-INFINITY, f64::NAN).is_nan());
        assert_close(with(0.0, -60.0), (len - 1) as f64 * (-60.0_f64).exp(), 1e-13);
    }
    assert_eq!(ln_add_exp(-INFINITY, -INFINITY), -INFINITY);
    assert_eq!(ln_weighted_sum_exp(&[INFINITY, 0.0], &[0.0, 1.0]), 0.0);
}

#[test]
fn differences_keep_their_digits() {
    assert_close(ln_1m_exp(-1e-20), 1e-20_f64.ln(), 1e-15);
    assert_close(ln_1m_exp(-50.0), -(-50.0_f64).exp(), 1e-15);
    assert_close(ln_sub_exp(5f64.ln(), 2f64.ln()), 3f64.ln(), 1e-15);
    assert_eq!(ln_sub_exp(1.0, 1.0), -INFINITY);
}

#[test]
fn softmax_gives_probabilities() {
    let mut values = [1000.0, 1000.0, -INFINITY];
    assert_eq!((softmax(&mut values), values), (1000.0 + 2f64.ln(), [0.5, 0.5, 0.0]));
    let mut values = [INFINITY, 0.0];
    assert_eq!((softmax(&mut values), values), (INFINITY, [1.0, 0.0]));
    let mut values = [-INFINITY; 2];
    assert_eq!((softmax(&mut values), values), (-INFINITY, [0.0; 2]));
}
