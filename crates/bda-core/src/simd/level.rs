//! The choice of instruction set.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use fearless_simd::Level;

/// The levels that this processor has, best first.
static LEVELS: LazyLock<Vec<Level>> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let named = [
        best.as_avx512().map(Level::Avx512),
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        Some(Level::baseline()),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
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
