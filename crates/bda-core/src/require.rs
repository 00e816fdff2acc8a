//! Checks of parameters and of rows, for writing a family. Each error names the value at fault.

use crate::{Error, Result, Rows, dispatch};

/// How far from 1 a set of probabilities may sum, so that a person can type them.
const SUM_TOLERANCE: f64 = 1e-6;

/// Requires that `holds`, which says whether `value` is as `expected`.
pub fn that(holds: bool, name: &'static str, value: f64, expected: &'static str) -> Result<f64> {
    if holds { Ok(value) } else { Err(Error::Parameter { name, value, expected }) }
}

/// Requires a finite number.
pub fn finite(name: &'static str, value: f64) -> Result<f64> {
    that(value.is_finite(), name, value, "finite")
}

/// Requires a finite number above 0.
pub fn positive(name: &'static str, value: f64) -> Result<f64> {
    that(value > 0.0 && value.is_finite(), name, value, "positive and finite")
}

/// Requires a finite number from 0 up.
pub fn non_negative(name: &'static str, value: f64) -> Result<f64> {
    that(value >= 0.0 && value.is_finite(), name, value, "finite, and 0 or more")
}

/// Requires a number from 0 to 1.
pub fn probability(name: &'static str, value: f64) -> Result<f64> {
    that((0.0..=1.0).contains(&value), name, value, "from 0 to 1")
}

/// Requires a number strictly between 0 and 1.
pub fn fraction(name: &'static str, value: f64) -> Result<f64> {
    that(value > 0.0 && value < 1.0, name, value, "above 0 and below 1")
}

/// Requires a count that an `f64` holds exactly.
pub fn exact_count(name: &'static str, value: u64) -> Result<u64> {
    that(value <= 1 << 53, name, value as f64, "at most 2^53").map(|_| value)
}

/// Requires numbers from 0 up that sum to 1, within 1e-6. `name` is a plural.
pub fn simplex(name: &'static str, values: &[f64]) -> Result<()> {
    if let Some(bad) = values.iter().find(|value| !(0.0..=1.0 + SUM_TOLERANCE).contains(*value)) {
        return Err(Error::Invalid(format!("the {name} include {bad}, but must be from 0 to 1")));
    }
    let sum: f64 = values.iter().sum();
    // The slack lets in 0.333333 three times, whose sum rounds to just past the tolerance.
    if (sum - 1.0).abs() > SUM_TOLERANCE * 1.001 {
        return Err(Error::Sum { name, sum: sum.abs() });
    }
    Ok(())
}

impl Rows<'_> {
    /// Requires every value of `column` to be missing or `valid`.
    ///
    /// # Errors
    /// [`Error::Value`] for the first that is neither, saying that it must be `expected`.
    #[inline(always)]
    pub fn require(
        &self,
        column: usize,
        expected: &'static str,
        valid: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let values = self.column(column);
        let bad = |x: &f64| !(valid(*x) | x.is_nan());
        // A count has no early exit and so vectorises; the search runs only on failure.
        if dispatch!(_ => values.iter().filter(|x| bad(x)).count()) == 0 {
            return Ok(());
        }
        values
            .iter()
            .position(bad)
            .map_or(Ok(()), |row| Err(Error::Value { row, column, value: values[row], expected }))
    }
}
