//! Numbering the states: by their means, or to match another numbering.

use bda_core::Univariate;
use nalgebra::DMatrix;

use super::support::typical_row;
use crate::{Chain, Hmm, Sequences};

/// The distribution of a `response` in each state, with what it depends on at typical values.
#[doc(hidden)]
pub fn typical_states(
    model: &Hmm,
    response: usize,
    data: &Sequences,
) -> Option<Vec<Box<dyn Univariate>>> {
    let (block, columns, own) = model.emissions.response(response)?;
    let row = typical_row(data.rows().columns(columns));
    (0..model.states()).map(|state| block.marginal(state, own, &row)).collect()
}

/// For each state, the first with which it could trade places: no row is labelled with either, and
/// the same starts and moves would be possible.
pub(super) fn kinds_of_states(chain: &Chain, data: &Sequences) -> Vec<usize> {
    let states = chain.states();
    // The states of a given matrix are told apart by the data's columns.
    let mut is_named = vec![chain.columns() != chain.predictors().len(); states];
    let labels = data.labels().unwrap_or_default().iter().filter(|label| !label.is_nan());
    for state in labels.map(|label| *label as usize).chain(chain.exact().iter().copied()) {
        is_named.get_mut(state).into_iter().for_each(|is_named| *is_named = true);
    }
    let possible = chain.possible_moves().map(|weight| weight > 0.0);
    let can_trade = |a: usize, b: usize| {
        let swapped = |state| {
            if state == a {
                b
            } else if state == b {
                a
            } else {
                state
            }
        };
        let is_kept = |other| {
            possible[(a, other)] == possible[(b, swapped(other))]
                && possible[(other, a)] == possible[(swapped(other), b)]
        };
        !is_named[a]
            && !is_named[b]
            && (chain.initial()[a] > 0.0) == (chain.initial()[b] > 0.0)
            && (0..states).all(is_kept)
    };
    (0..states)
        .map(|state| (0..state).find(|&first| can_trade(first, state)).unwrap_or(state))
        .collect()
}

/// The states in order of a figure of a response, as [`Fit::order_by`](crate::Fit::order_by) says.
/// By default that is the mean of the first column of numbers, or else of the first column. Only
/// states of one of the [`kinds`](kinds_of_states) trade places.
pub(super) fn order_by(
    model: &Hmm,
    kinds: &[usize],
    figure: Option<&(usize, String)>,
    data: &Sequences,
) -> Vec<usize> {
    let mut responses = (0..).map_while(|index| model.emissions.response(index));
    let usual = responses.position(|(block, ..)| block.symbols().is_none()).unwrap_or(0);
    let (response, name) = figure.map_or((usual, "mean"), |(response, name)| (*response, name));
    let states = typical_states(model, response, data);
    let key = |state: usize| match (states.as_ref().map(|states| &states[state]), name) {
        _ if model.emissions.silent_states(response).any(|silent| silent == state) => {
            Some(f64::INFINITY)
        }
        (Some(own), "mean") => Some(own.mean().unwrap_or_else(|| own.median())),
        (Some(own), "sd") => Some(own.sd().unwrap_or(f64::INFINITY)),
        _ => {
            let parameters = model.emissions.response(response)?.0.parameters(state);
            let named = parameters.iter().find(|parameter| parameter.name == name);
            named.or(parameters.first())?.values.first().copied()
        }
    };
    let keys: Vec<_> = (0..model.states()).map(|state| key(state).unwrap_or(0.0)).collect();
    let mut places: Vec<_> = (0..model.states()).collect();
    places.sort_by_key(|&state| kinds[state]);
    let mut sorted = places.clone();
    sorted.sort_by(|&a, &b| kinds[a].cmp(&kinds[b]).then(keys[a].total_cmp(&keys[b])));
    let mut order = vec![0; places.len()];
    places.into_iter().zip(sorted).for_each(|(place, state)| order[place] = state);
    order
}

/// For each row of `agreement`, a column of its own, such that their entries have a large sum.
///
/// It takes the largest entries first, and then swaps pairs while that helps. That is exact
/// whenever the two numberings mostly agree, and when they do not, no answer means much.
pub(super) fn best_order(agreement: &DMatrix<f64>) -> Vec<usize> {
    let states = agreement.nrows();
    let mut entries: Vec<_> = (0..states * states).collect();
    entries.sort_by(|&a, &b| agreement[b].total_cmp(&agreement[a]));
    let (mut order, mut taken) = (vec![states; states], vec![false; states]);
    for (row, column) in entries.into_iter().map(|entry| (entry % states, entry / states)) {
        if order[row] == states && !taken[column] {
            (order[row], taken[column]) = (column, true);
        }
    }
    let sum =
        |order: &[usize], a: usize, b: usize| agreement[(a, order[a])] + agreement[(b, order[b])];
    let swapped =
        |order: &[usize], a: usize, b: usize| agreement[(a, order[b])] + agreement[(b, order[a])];
    let pairs = || (0..states).flat_map(|a| (0..a).map(move |b| (a, b)));
    while let Some((a, b)) =
        pairs().find(|&(a, b)| swapped(&order, a, b) > sum(&order, a, b) + 1e-9)
    {
        order.swap(a, b);
    }
    order
}

/// A numbering of the states under which few of their `moves` are between states that `allowed`
/// joins with a 0. It swaps pairs while that helps.
pub(super) fn order_within(moves: &DMatrix<f64>, allowed: &DMatrix<f64>) -> Vec<usize> {
    let states = moves.nrows();
    let mut order: Vec<_> = (0..states).collect();
    let ruled_out = |order: &[usize], pair: [usize; 2]| -> f64 {
        let among = (0..states).flat_map(|k| pair.map(|own| [(own, k), (k, own)])).flatten();
        among
            .filter(|&at| allowed[at] == 0.0)
            .map(|(from, to)| moves[(order[from], order[to])])
            .sum()
    };
    for pair in (0..3).flat_map(|_| 0..states).flat_map(|a| (0..a).map(move |b| [a, b])) {
        let before = ruled_out(&order, pair);
        order.swap(pair[0], pair[1]);
        if ruled_out(&order, pair) >= before {
            order.swap(pair[0], pair[1]);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_greedy_first_choice_is_undone() {
        let agreement = nalgebra::dmatrix![0.0, 10.0, 9.0; 0.0, 9.0, 1.0; 5.0, 0.0, 0.0];
        assert_eq!(super::best_order(&agreement), [2, 1, 0]);
    }
}
