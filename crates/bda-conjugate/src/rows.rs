//! Checks on rows.

use bda_core::{Error, LogDensity, Result, Rows, family};

/// Requires that `family` can produce `rows`, and that none is partly missing if they must be `whole`.
pub(crate) fn check(family: &dyn LogDensity, rows: Rows, whole: bool) -> Result<()> {
    family::require_width(family, rows)?;
    family.check(rows)?;
    let has_gaps =
        |column: &usize| rows.column(*column).iter().fold(false, |any, x| any | x.is_nan());
    for column in (0..rows.width()).filter(|_| whole && rows.width() > 1).filter(has_gaps) {
        let is_partial =
            |&row: &usize| rows.column(column)[row].is_nan() && !rows.row(row).all(f64::is_nan);
        if let Some(row) = (0..rows.len()).find(is_partial) {
            let expected =
                "present like the rest of its row, for the posterior to have a closed form";
            return Err(Error::Value { row, column, value: f64::NAN, expected });
        }
    }
    Ok(())
}
