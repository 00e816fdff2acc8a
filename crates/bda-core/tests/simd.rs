//! Vector `exp` and `ln` against the standard library, on every instruction set at hand.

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
