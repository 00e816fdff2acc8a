//! Checks on rows.

use bda_core::{Error, LogDensity, Result, Rows, family};

/// Requires that `family` can produce `rows`, and that none is partly missing if they must be `whole`.
pub(crate) fn check(family: &dyn LogDensity, rows: Rows, whole: bool) -> Result<()> {
    family::require_width(family, rows)?;
    family.check(rows)?;
    let has_gaps =
        |column: &usize| rows.column(*column).iter().fold(false, |any, x| any | x.is_nan());
    let responses = family.responses();
    // A row that lacks a predictor is wholly missing.
    let is_seen = |row: usize| {
        !rows.row(row).take(responses).all(f64::is_nan)
            && !rows.row(row).skip(responses).any(f64::is_nan)
    };
    for column in (0..responses).filter(|_| whole && responses > 1).filter(has_gaps) {
        let is_partial = |&row: &usize| rows.column(column)[row].is_nan() && is_seen(row);
        if let Some(row) = (0..rows.len()).find(is_partial) {
            let expected =
                "present like the rest of its row, for the posterior to have a closed form";
            return Err(Error::Value { row, column, value: f64::NAN, expected });
        }
    }
    Ok(())
}
