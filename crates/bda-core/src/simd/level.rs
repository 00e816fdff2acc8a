//! The choice of instruction set.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use fearless_simd::Level;

/// The levels that this processor has, best first.
static LEVELS: LazyLock<Vec<Level>> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let named = [
        best.as_avx512().map(Level::Avx512),
        best.as_avx2().map(Level::Avx2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let named = [Some(best)];
    named.into_iter().flatten().collect()
});

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The instruction set that kernels run on.
#[inline]
pub fn level() -> Level {
    LEVELS[CHOSEN.load(Ordering::Relaxed)]
}

/// Calls `run` once on each instruction set that the processor has, for tests and benchmarks.
///
/// The choice is process-wide while `run` lasts, and levels differ in their last bits: keep tests
/// that compare bits in another process.
pub fn for_each_level(mut run: impl FnMut(Level)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for (index, &level) in LEVELS.iter().enumerate().rev() {
        CHOSEN.store(index, Ordering::Relaxed);
        run(level);
    }
}

/// Runs an expression with a [`Simd`](fearless_simd::Simd) token for the best level at hand.
///
/// Unlike `fearless_simd`'s own macro it makes no copy for SSE4.2, which would be a third of the
/// code to compile and serves only processors without AVX2.
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($simd:pat => $kernel:expr) => {
        $crate::__dispatch!(@among [Avx512, Avx2, Sse2] $simd => $kernel)
    };
    (@among [$($level:ident),+] $simd:pat => $kernel:expr) => {
        match $crate::simd::level() {
            $($crate::simd::fearless_simd::Level::$level(token) => {
                let $simd = token;
                $crate::simd::Simd::vectorize(token, #[inline(always)] || $kernel)
            })+
            _ => unreachable!("no other level is ever chosen"),
        }
    };
}

/// Runs an expression with a [`Simd`](fearless_simd::Simd) token for the best level at hand.
#[cfg(not(target_arch = "x86_64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    ($simd:pat => $kernel:expr) => {
        $crate::simd::fearless_simd::dispatch!($crate::simd::level(), $simd => $kernel)
    };
}

pub use __dispatch as dispatch;
