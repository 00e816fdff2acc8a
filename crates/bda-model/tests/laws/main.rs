//! Laws that every combination of features must obey, unless it is a listed refusal.
//!
//! `cargo test` runs a seeded sample of the combinations. `cargo xtask laws` runs them all, with the
//! slow checks of how often alarms are false and intervals cover.

mod case;
mod data;
mod frequency;
mod hidden;
mod state_space;

/// Whether a law holds, or else how it is broken.
type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Returns from a law with a formatted message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}
use require;

fn require_near(what: &str, found: f64, expected: f64, tolerance: f64) -> Outcome {
    require!((found - expected).abs() <= tolerance, "{what} is {found}, not {expected}");
    Ok(())
}

/// Fails with all the `faults`, so that one run shows every broken law.
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} broken:\n{}", faults.len(), faults.join("\n"));
}
