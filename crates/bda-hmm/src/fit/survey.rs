//! What a fit needs to know of the data before it starts.

use std::collections::HashSet;

use bda_core::Rows;

use crate::error::ensure;
use crate::{Error, Hmm, Result, Sequences};

/// About `count` of the observed values, from all over the column, in order of size.
pub(super) fn sorted_sample(column: &[f64], count: usize) -> Vec<f64> {
    let observed = |stretch: &[f64]| stretch.iter().copied().find(|x| !x.is_nan());
    let mut sample: Vec<_> =
        column.chunks((column.len() / count) | 1).filter_map(observed).collect();
    sample.sort_by(f64::total_cmp);
    sample
}

/// A value that the column really holds, from the middle of its range. NaN if it holds none.
pub(super) fn typical_value(column: &[f64]) -> f64 {
    let sample = sorted_sample(column, 256);
    sample.get(sample.len() / 2).copied().unwrap_or(f64::NAN)
}

/// How finely a column's values are spaced.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spacing {
    /// The smallest spread that a state may have: a thousandth of the gap between close neighbours.
    /// Unlike a share of the variance, that is unmoved by outliers and by distant states.
    pub(super) floor: f64,
    /// The gap between the closest different values.
    pub(super) resolution: f64,
}

impl Spacing {
    pub(super) fn of(rows: Rows, column: usize) -> Result<Self> {
        // Beyond these, variances overflow or underflow.
        const LARGEST: f64 = 1e140;
        const FINEST: f64 = 1e-140;
        rows.require(
            column,
            "within ±1e140 for a spread to be fitted: rescale it, or leave it out",
            |x| x.abs() <= LARGEST,
        )?;
        let (values, sample) = (rows.column(column), sorted_sample(rows.column(column), 1024));
        let typical = sample.get(sample.len() / 2).copied().unwrap_or(0.0);
        let mut gaps: Vec<_> =
            sample.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
        if gaps.is_empty() {
            gaps.extend(values.iter().map(|x| (x - typical).abs()).find(|&gap| gap > 0.0));
        }
        gaps.sort_by(f64::total_cmp);
        if gaps.last().is_some_and(|&widest| widest < FINEST) {
            return Err(Error::Column {
                column,
                cause: "varies by less than 1e-140: rescale it".into(),
            });
        }
        let gap = gaps.get(gaps.len() / 8).copied().unwrap_or(if typical == 0.0 {
            1e-3
        } else {
            1e-3 * typical.abs()
        });
        let floor = (1e-3 * gap).max(4.0 * f64::EPSILON * typical.abs()).max(1e-10 * FINEST);
        Ok(Self { floor, resolution: gaps.first().copied().unwrap_or(0.0) })
    }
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

/// Requires that the data can tell the model's states apart.
pub(super) fn require_support(model: &Hmm, data: &Sequences) -> Result<()> {
    let (rows, states) = (data.rows(), model.states());
    let noun = if model.chain.is_independent() { "components" } else { "states" };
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
    if model.chain.is_independent()
        || model.emissions.blocks.iter().any(|block| block.can_collapse())
    {
        let distinct =
            distinct_rows(rows, &(0..model.emissions.width()).collect::<Vec<_>>(), states);
        ensure!(
            distinct >= states,
            "{states} {noun} cannot be fitted to only {distinct} distinct rows of values"
        );
    }
    Ok(())
}
