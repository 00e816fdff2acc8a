//! Checks on rows, and the statistic of those that pass.

use bda_core::{Family, LogDensity, Rows, family};

use crate::{Conjugate, Error, Result, StatisticOf};

/// Requires that `family` can produce `rows`.
pub(crate) fn check(family: &impl LogDensity, rows: Rows) -> Result<()> {
    require_width(family.width(), rows.width())?;
    Ok(family.check(rows)?)
}

/// [`check`], which also refuses a partly missing row: only EM can fill in the rest of it.
pub(crate) fn check_whole_rows(family: &impl LogDensity, rows: Rows) -> Result<()> {
    check(family, rows)?;
    let has_gaps =
        |column: &usize| rows.column(*column).iter().fold(false, |any, x| any | x.is_nan());
    for column in (0..rows.width()).filter(|_| rows.width() > 1).filter(has_gaps) {
        let is_partial =
            |&row: &usize| rows.column(column)[row].is_nan() && !rows.row(row).all(f64::is_nan);
        if let Some(row) = (0..rows.len()).find(is_partial) {
            let expected =
                "present like the rest of its row, for the posterior to have a closed form";
            return Err(bda_core::Error::Value { row, column, value: f64::NAN, expected }.into());
        }
    }
    Ok(())
}

pub(crate) fn require_width(expected: usize, width: usize) -> Result<()> {
    if width == expected {
        return Ok(());
    }
    Err(Error::Invalid(format!("a row must have {expected} column(s), but has {width}")))
}

/// The statistic of `rows` that have a closed-form posterior under `prior`.
pub(crate) fn statistic<P: Conjugate>(
    prior: &P,
    rows: Rows,
    weights: Option<&[f64]>,
) -> Result<StatisticOf<P>> {
    accumulate(&prior.family(), rows, weights, &|block| prior.check(block))
}

/// The statistic of `rows`, each block of which must pass `check`.
pub(crate) fn accumulate<F: Family>(
    family: &F,
    rows: Rows,
    weights: Option<&[f64]>,
    check: &(dyn Fn(Rows) -> Result<()> + Sync),
) -> Result<F::Statistic> {
    let located = |block: Rows, start| check(block).map_err(|error| error.offset(start));
    family::summarize(family, rows, weights, &located)
}
