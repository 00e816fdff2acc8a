//! Whether the data can support a fit, and samples of their columns.

use std::collections::HashSet;

use bda_core::Rows;
use bda_core::ensure;

use crate::{Error, Hmm, Result, Sequences};

/// What is wrong with a column that [`require_usable_rows`] refuses.
#[doc(hidden)]
pub const NO_USABLE_ROWS: &str =
    "has no row to fit: wherever it has a value, one of its lags or predictors is missing";

/// About `count` of the observed values, from all over the column, in order of size.
pub(super) fn sorted_sample(column: &[f64], count: usize) -> Vec<f64> {
    let observed = |stretch: &[f64]| stretch.iter().copied().find(|x| !x.is_nan());
    let mut sample: Vec<_> =
        column.chunks((column.len() / count) | 1).filter_map(observed).collect();
    sample.sort_by(f64::total_cmp);
    sample
}

/// For each column, a value that it really holds, from the middle of its range. NaN if it holds none.
pub(super) fn typical_row(rows: Rows) -> Vec<f64> {
    let typical = |column| {
        let sample = sorted_sample(rows.column(column), 256);
        sample.get(sample.len() / 2).copied().unwrap_or(f64::NAN)
    };
    (0..rows.width()).map(typical).collect()
}

/// The number of different rows that are not wholly missing, counted up to `enough`.
fn distinct_rows(rows: Rows, columns: &[usize], enough: usize) -> usize {
    let (mut seen, mut key) = (HashSet::new(), Vec::new());
    for row in 0..rows.len() {
        let values = columns.iter().map(|&column| rows.column(column)[row]);
        key.clear();
        key.extend(values.map(|x| (!x.is_nan()).then(|| (x + 0.0).to_bits())));
        if key.iter().any(Option::is_some) && !seen.contains(&key) {
            seen.insert(key.clone());
            if seen.len() >= enough {
                break;
            }
        }
    }
    seen.len()
}

/// Requires that each block that has values and is conditional on other columns has a row with both.
pub(super) fn require_usable_rows(model: &Hmm, data: &Sequences) -> Result<()> {
    for (block, columns) in model.emissions.layout() {
        let rows = data.rows().columns(columns.clone());
        let has_value = |row: usize| rows.row(row).take(block.responses()).any(|x| !x.is_nan());
        if (0..rows.len()).any(has_value) && !(0..rows.len()).any(|row| block.counts(rows, row)) {
            return Err(Error::Column { column: columns.start, cause: NO_USABLE_ROWS.into() });
        }
    }
    let is_informative =
        |row| data.label(row).is_some() || data.rows().row(row).any(|x| !x.is_nan());
    ensure!((0..data.len()).any(is_informative), "no row that the fit counts has a value");
    Ok(())
}

/// Requires that the data can tell the model's states apart.
pub(super) fn require_support(model: &Hmm, data: &Sequences) -> Result<()> {
    let (rows, states) = (data.rows(), model.states());
    let noun = format!("{}s", model.chain.noun());
    ensure!(states <= data.len(), "{states} {noun} cannot be fitted to {} rows", data.len());
    for (block, columns) in model.emissions.layout() {
        for column in columns.take(block.responses()) {
            let cause = match distinct_rows(rows, &[column], 2) {
                0 => "has no values: all are missing",
                1 if block.can_collapse() => {
                    "is constant: with one distinct value, it has no spread to fit"
                }
                _ => continue,
            };
            return Err(Error::Column { column, cause: cause.into() });
        }
    }
    require_usable_rows(model, data)?;
    if !model.chain.has_moves() || model.emissions.blocks.iter().any(|block| block.can_collapse()) {
        let distinct =
            distinct_rows(rows, &(0..model.emissions.width()).collect::<Vec<_>>(), states);
        ensure!(
            distinct >= states,
            "{states} {noun} cannot be fitted to only {distinct} distinct rows of values"
        );
    }
    Ok(())
}
