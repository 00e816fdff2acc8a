//! The vector kernels against scalar code, on every instruction set at hand.

use bda_core::nalgebra::DMatrix;
use bda_core::{dispatch, simd};

const EDGES: [f64; 9] =
    [0.0, 1.0, -1.0, 5e-324, 1e-310, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

macro_rules! assert_agrees {
    ($vector:path, $scalar:expr, $inputs:expr) => {
        let inputs: Vec<f64> = $inputs.collect();
        simd::for_each_level(|level| {
            let mut out = vec![0.0; inputs.len()];
            dispatch!(s => simd::update(s, &mut out, [&inputs], #[inline(always)] |_, [x]| $vector(x)));
            for (&x, got) in inputs.iter().zip(out) {
                let want: f64 = $scalar(x);
                let same = got.to_bits().abs_diff(want.to_bits()) <= 2;
                assert!(same || got.is_nan() && want.is_nan(), "{level:?}: {x} gave {got}, not {want}");
            }
        });
    };
}

fn grid(from: f64, to: f64) -> impl Iterator<Item = f64> {
    (0..20_011).map(move |i| from + (to - from) * f64::from(i) / 20_010.0)
}

#[test]
fn exp_matches_std() {
    assert_agrees!(simd::exp, f64::exp, grid(-760.0, 760.0).chain(grid(-1.0, 1.0)).chain(EDGES));
    assert_agrees!(simd::exp_nonpositive, f64::exp, grid(-708.0, 0.0).chain([-1e300, EDGES[7]]));
}

#[test]
fn ln_matches_std() {
    let wide = || grid(-745.0, 709.0).map(f64::exp).chain(EDGES);
    assert_agrees!(simd::ln, f64::ln, wide().chain(grid(0.5, 2.0)));
    assert_agrees!(simd::ln_1p, f64::ln_1p, wide().chain(grid(-1.0, 1.0)));
}

#[test]
fn sine_and_cosine_match_std() {
    let angles: Vec<f64> = grid(-20.0, 20.0).chain(grid(-2e6, 2e6)).chain([1e300]).collect();
    simd::for_each_level(|level| {
        let (mut sines, mut cosines) = (angles.clone(), angles.clone());
        dispatch!(s => simd::update(s, &mut sines, [], #[inline(always)] |x, []| simd::sin_cos(x).0));
        dispatch!(s => simd::update(s, &mut cosines, [], #[inline(always)] |x, []| simd::sin_cos(x).1));
        for ((x, sine), cosine) in angles.iter().zip(sines).zip(cosines) {
            assert!((sine - x.sin()).abs().max((cosine - x.cos()).abs()) < 1e-15, "{level:?}: {x}");
        }
    });
}

#[test]
fn cross_products_match_the_matrix_product() {
    let whole = |len, width| DMatrix::from_fn(len, width, |i, j| ((i * 7 + j * j * 3) % 11) as f64);
    let small = (1..=9).flat_map(|a| (1..=9).map(move |b| (13, a, b)));
    for (len, a, b) in small.chain([(0, 2, 2), (1, 3, 1), (1301, 5, 2), (9, 101, 50)]) {
        let (left, right) = (whole(len, a), whole(len, b).add_scalar(-4.0));
        simd::for_each_level(|_| {
            let mut out = DMatrix::from_element(a, b, 1.0);
            simd::add_cross_products((&left).into(), (&right).into(), &mut out);
            assert_eq!(out, left.tr_mul(&right).add_scalar(1.0));
        });
    }
}
