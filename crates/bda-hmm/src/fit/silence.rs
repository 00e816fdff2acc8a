//! Finding the states that never show a block of the emissions, as the dead never show a reading.
//! Nothing would determine their distribution, so they have none.

use bda_core::Rows;

use crate::emission::Block;
use crate::{Hmm, Result, Sequences, absorbing_states};

/// The most often that chance alone may make a labelled state pass for silent.
const SIGNIFICANCE: f64 = 0.05;
/// A state shows no value if it is expected to have shown fewer than this many.
const NO_VALUES: f64 = 1e-3;

fn has_value(block: &dyn Block, rows: Rows, row: usize) -> bool {
    rows.row(row).take(block.responses()).any(|value| !value.is_nan())
}

/// Each block and absorbing state whose labels show it to be silent: from its first label on, a
/// sequence has no value of that block, and values are missing too seldom for that to be chance.
pub(super) fn by_labels(model: &Hmm, data: &Sequences) -> Vec<(usize, usize)> {
    let Some(labels) = data.labels() else { return Vec::new() };
    let mut silent = Vec::new();
    for state in absorbing_states(&model.chain.possible_moves()) {
        let from_entry =
            |rows: std::ops::Range<usize>| rows.skip_while(|&row| labels[row] != state as f64);
        let absorbed: Vec<_> = data.ranges().flat_map(from_entry).collect();
        for (index, (block, columns)) in model.emissions.layout().enumerate() {
            let is_shown =
                |row: &usize| has_value(block, data.rows().columns(columns.clone()), *row);
            let others = (data.len() - absorbed.len()) as f64;
            let shown = (0..data.len()).filter(is_shown).count() as f64;
            // Laplace's rule of succession.
            let missing = (others - shown + 1.0) / (others + 2.0);
            if !absorbed.iter().any(is_shown) && missing.powf(absorbed.len() as f64) < SIGNIFICANCE
            {
                silent.push((index, state));
            }
        }
    }
    silent
}

/// Each block and state of a fitted `model` such that the state holds rows, but none with a value.
pub(super) fn by_posteriors(model: &Hmm, data: &Sequences) -> Result<Vec<(usize, usize)>> {
    let is_whole = |column: usize| !data.rows().column(column).iter().any(|value| value.is_nan());
    let mut silent = model.emissions.visibility.silent.clone();
    if model.emissions.response_columns().into_iter().all(is_whole) {
        return Ok(silent);
    }
    let (occupancy, shown) = rows_by_state(model, data)?;
    for (block, shown) in shown.iter().enumerate().filter(|(_, all)| all.iter().sum::<f64>() > 0.0)
    {
        let is_silent = |&state: &usize| shown[state] < NO_VALUES && occupancy[state] > 0.5;
        silent.extend((0..model.states()).filter(is_silent).map(|state| (block, state)));
    }
    silent.sort_unstable();
    silent.dedup();
    Ok(silent)
}

/// The expected number of rows in each state, and for each block the number of those that have a
/// value of it. A sequence counts once if it has any weight.
pub(super) fn rows_by_state(model: &Hmm, data: &Sequences) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
    let data = &data.borrowed().without_weightless();
    let mut occupancy = vec![0.0; model.states()];
    let mut shown = vec![occupancy.clone(); model.emissions.blocks.len()];
    let add = |sums: &mut [f64], shares: &[f64]| {
        sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
    };
    model.engine(data).smoothed_blocks(crate::BLOCK_CELLS, &mut |first, posteriors| {
        let count = posteriors.matrix().nrows();
        (0..count).for_each(|row| add(&mut occupancy, posteriors.row(row)));
        for ((block, columns), shown) in model.emissions.layout().zip(&mut shown) {
            let rows = data.rows().columns(columns);
            let with_values = (0..count).filter(|row| has_value(block, rows, first + row));
            with_values.for_each(|row| add(shown, posteriors.row(row)));
        }
        Ok(())
    })?;
    Ok((occupancy, shown))
}
