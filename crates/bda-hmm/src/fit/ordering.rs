//! Numbering the states by their means, as far as nothing else numbers them.

use bda_core::Univariate;

use super::constraints::FitConstraints;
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

    let mut is_named = vec![chain.numbers_states(); states];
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

/// The order nearest to the one that is `wanted`, under which `model` still meets its `constraints`.
pub(super) fn permitted(wanted: &[usize], model: &Hmm, constraints: &FitConstraints) -> Vec<usize> {
    if !constraints.is_restricted {
        return wanted.to_vec();
    }
    let ln_prior = constraints.roles.ln_prior(&model.values());
    let is_met = |order: &[usize]| {
        let values = model.reordered(order).values();
        constraints.roles.are_met(&values)
            && (constraints.roles.ln_prior(&values) - ln_prior).abs() < 1e-9
    };
    if is_met(wanted) {
        return wanted.to_vec();
    }
    let rank = |state: usize| wanted.iter().position(|&own| own == state);
    let mut order = Vec::from_iter(0..wanted.len());
    for (a, b) in (0..wanted.len()).flat_map(|a| (a + 1..wanted.len()).map(move |b| (a, b))) {
        if constraints.kinds[a] == constraints.kinds[b] && rank(order[a]) > rank(order[b]) {
            order.swap(a, b);
            if !is_met(&order) {
                order.swap(a, b);
            }
        }
    }
    order
}

/// Orders in which only states of one of the `kinds` trade places: all of them, or the first 120, which
/// are those of the fewest swaps.
pub(super) fn orders(kinds: &[usize]) -> Vec<Vec<usize>> {
    const MOST: usize = 120;
    let mut all = vec![Vec::from_iter(0..kinds.len())];
    let mut next = 0;
    while let Some(order) = all.get(next).cloned() {
        for (a, b) in (0..kinds.len()).flat_map(|a| (a + 1..kinds.len()).map(move |b| (a, b))) {
            let mut swapped = order.clone();
            swapped.swap(a, b);
            if all.len() == MOST {
                return all;
            } else if kinds[a] == kinds[b] && !all.contains(&swapped) {
                all.push(swapped);
            }
        }
        next += 1;
    }
    all
}
