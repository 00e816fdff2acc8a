//! A sample of large data, for the search to work on.

use std::ops::Range;

use super::Search;
use crate::engine::Memo;
use crate::fit::options::Topology;
use crate::{Hmm, Result, Sequences};

/// Long enough to show how states follow one another, and short enough to be taken from everywhere.
const STRETCH: usize = 125;

/// About `rows` rows in stretches from all over the data, or `None` if there are not many more.
///
/// It includes some labelled rows of each state that has any. Given a `model`, it also includes
/// the stretches that suit it least, where any rare state will be.
pub(super) fn draw(
    search: &Search,
    rows: usize,
    model: Option<&Hmm>,
) -> Result<Option<Sequences<'static>>> {
    let data = search.data;
    if 2 * data.len() <= 3 * rows {
        return Ok(None);
    }
    // A left-right chain has to be followed from its start, and one with ends to its end.
    let longest = if search.topology == Topology::LeftRight || search.blank.chain.models_lengths() {
        data.len()
    } else {
        STRETCH
    };
    let cut = |rows: Range<usize>| {
        rows.clone().step_by(longest).map(move |start| start..rows.end.min(start + longest))
    };
    let stretches: Vec<_> = data.ranges().flat_map(cut).collect();
    let count = (stretches.len() * rows / data.len()).max(8);
    if count >= stretches.len() {
        return Ok(None);
    }
    // Multiples of the golden ratio fall evenly, and out of step with any period in the data.
    let mut chosen: Vec<_> = (0..count)
        .map(|index| {
            ((index as f64 * 0.618_033_988_749_895).fract() * stretches.len() as f64) as usize
        })
        .collect();
    if let Some(model) = model {
        let lengths: Vec<_> = stretches.iter().map(Range::len).collect();
        let apart = Sequences::new(data.rows()).with_lengths(&lengths)?;
        let scores =
            model.engine(&apart).score(true, &mut Memo::default()).by_sequence(lengths.len());
        let mut order: Vec<_> = (0..lengths.len()).collect();
        let per_row = |index: &usize| scores[*index] / lengths[*index] as f64;
        order.select_nth_unstable_by(count / 16, |a, b| per_row(a).total_cmp(&per_row(b)));
        chosen.extend(&order[..=count / 16]);
    }
    if let Some(labels) = data.labels() {
        let mut wanted = vec![count.div_ceil(search.blank.states()); search.blank.states()];
        for (row, &label) in labels.iter().enumerate().filter(|(_, label)| !label.is_nan()) {
            let stretch = stretches.partition_point(|rows| rows.end <= row);
            if wanted[label as usize] > 0 {
                wanted[label as usize] -= 1;
                chosen.push(stretch);
            }
        }
    }
    chosen.sort_unstable();
    chosen.dedup();
    let sample = data.excerpt(chosen.iter().map(|&index| stretches[index].clone()));
    Ok(Some(sample).filter(|sample| sample.len() >= search.blank.states()))
}
