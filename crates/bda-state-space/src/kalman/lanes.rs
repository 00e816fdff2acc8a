//! The two loops that nearly all the time is spent in, and the instructions that they run on.
//!
//! AVX2 has a version of its own, and AVX-512 for large states. Small ones would mostly hold padding.

#[cfg(target_arch = "x86_64")]
use bda_core::simd::fearless_simd::{
    f64x4, f64x8,
    prelude::*,
    x86::{Avx2, Avx512},
};

/// A choice of instructions. Whatever takes one must be `#[inline(always)]`.
pub(super) trait Lanes: Copy {
    #[inline(always)]
    fn dot<const N: usize>(self, a: &[f64; N], b: &[f64; N]) -> f64 {
        if const { N < 4 } {
            return (1..N).fold(a[0] * b[0], |sum, index| sum + a[index] * b[index]);
        }
        const { assert!(N < 4 || N.is_multiple_of(4)) };
        let mut sums = [-0.0; 4];
        for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
            for lane in 0..4 {
                sums[lane] += a[lane] * b[lane];
            }
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    #[inline(always)]
    fn add_scaled<const N: usize>(self, sum: &mut [f64; N], term: &[f64; N], factor: f64) {
        for index in 0..N {
            sum[index] += term[index] * factor;
        }
    }
}

/// Whatever the compiler makes of plain loops.
#[derive(Clone, Copy)]
pub(super) struct Plain;

impl Lanes for Plain {}

/// Evaluates an expression with the best [`Lanes`] at hand for vectors of this size. Unless they are
/// tiny, it is compiled apart from its caller.
macro_rules! widened {
    ($size:expr, $lanes:ident => $work:expr) => {
        'chosen: {
            use $crate::kalman::lanes::{Plain, apart};
            if const { $size <= 4 } {
                let $lanes = Plain;
                break 'chosen ($work);
            }
            #[cfg(target_arch = "x86_64")]
            if const { $size >= 16 }
                && let Some($lanes) = bda_core::simd::level().as_avx512()
            {
                break 'chosen bda_core::simd::Simd::vectorize(
                    $lanes,
                    #[inline(always)]
                    || $work,
                );
            }
            #[cfg(target_arch = "x86_64")]
            if let Some($lanes) = bda_core::simd::level().as_avx2() {
                break 'chosen bda_core::simd::Simd::vectorize(
                    $lanes,
                    #[inline(always)]
                    || $work,
                );
            }
            apart(|$lanes| $work)
        }
    };
}
pub(super) use widened;

#[inline(never)]
pub(super) fn apart<T>(work: impl FnOnce(Plain) -> T) -> T {
    work(Plain)
}

/// The loops on whole vectors of so many lanes.
macro_rules! vectorised {
    ($level:ty, $vector:ident, $lanes:literal) => {
        #[cfg(target_arch = "x86_64")]
        impl Lanes for $level {
            #[inline(always)]
            fn dot<const N: usize>(self, a: &[f64; N], b: &[f64; N]) -> f64 {
                let (a, b) = (a.as_chunks().0, b.as_chunks().0);
                let mut sums =
                    $vector::load_array_ref(self, &a[0]) * $vector::load_array_ref(self, &b[0]);
                for index in 1..N / $lanes {
                    let factor = $vector::load_array_ref(self, &b[index]);
                    sums = $vector::load_array_ref(self, &a[index]).mul_add(factor, sums);
                }
                sums.reduce_sum()
            }

            #[inline(always)]
            fn add_scaled<const N: usize>(self, sum: &mut [f64; N], term: &[f64; N], factor: f64) {
                let (sum, term) = (sum.as_chunks_mut().0, term.as_chunks().0);
                for index in 0..N / $lanes {
                    let before = $vector::load_array_ref(self, &sum[index]);
                    let after = $vector::load_array_ref(self, &term[index]).mul_add(factor, before);
                    after.store_array(&mut sum[index]);
                }
            }
        }
    };
}

vectorised!(Avx2, f64x4, 4);
vectorised!(Avx512, f64x8, 8);
