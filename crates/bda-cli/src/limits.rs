//! The sizes past which input is refused. `docs/input.md` states them for users.

/// Rows in one simulation.
pub(crate) const SIMULATED_ROWS: usize = 2_000_000_000;
/// Threads.
pub(crate) const THREADS: usize = 1_024;
