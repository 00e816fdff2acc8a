//! Passes over many rows: in blocks that stay in cache, on all threads, merged in a fixed order.

use std::ops::Range;

use bda_core::{Family, LogDensity, Rows, Statistic};
use rayon::prelude::*;

use crate::{Conjugate, Error, Result, StatisticOf};

/// Rows that are checked and then summarised while they are in the first-level cache.
const BLOCK: usize = 2048;
/// Rows that one thread takes at a time.
const TASK: usize = 64 * BLOCK;

static UNIT_WEIGHTS: [f64; BLOCK] = [1.0; BLOCK];

fn pieces(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}

/// Runs `task` on stretches that the length alone fixes. One stretch does not wake the pool.
pub(crate) fn in_tasks<T: Send>(
    len: usize,
    task: impl Fn(Range<usize>) -> T + Sync + Send,
) -> Vec<T> {
    if len <= TASK {
        return vec![task(0..len)];
    }
    pieces(0..len, TASK).collect::<Vec<_>>().into_par_iter().map(task).collect()
}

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

fn require_weights(weights: &[f64], rows: usize) -> Result<()> {
    if weights.len() != rows {
        return Err(Error::Invalid(format!("there are {} weights for {rows} rows", weights.len())));
    }
    let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) else {
        return Ok(());
    };
    let weight = weights[row];
    Err(Error::Invalid(format!("row {row} has weight {weight}, but it must be finite, 0 or more")))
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
    weights.map_or(Ok(()), |weights| require_weights(weights, rows.len()))?;
    let parts = in_tasks(rows.len(), |task| {
        let mut part = family.empty_statistic();
        for range in pieces(task, BLOCK) {
            let block = rows.slice(range.clone());
            check(block).map_err(|error| error.offset(range.start))?;
            let weights = weights.map_or(&UNIT_WEIGHTS[..range.len()], |all| &all[range]);
            family.accumulate(&mut part, block, weights);
        }
        Ok(part)
    });
    parts.into_iter().try_fold(family.empty_statistic(), |mut whole, part: Result<_>| {
        whole.merge(&part?);
        Ok(whole)
    })
}

/// The log-likelihood of checked rows.
pub(crate) fn ln_likelihood<F: Family>(member: &F, rows: Rows) -> f64 {
    let task = |task: Range<usize>| {
        let mut terms = vec![0.0; task.len().min(BLOCK)];
        for range in pieces(task, BLOCK) {
            member.add_ln_densities(rows.slice(range.clone()), &mut terms[..range.len()]);
        }
        terms.iter().sum::<f64>()
    };
    in_tasks(rows.len(), task).iter().sum()
}
