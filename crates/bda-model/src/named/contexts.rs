//! A Markov chain of order m, as one of order 1 whose states are its last m symbols.

use std::collections::{HashMap, HashSet};

use bda_core::distribution::Categorical;
use bda_core::{ensure, usage};
use bda_hmm::internal::require_states;
use bda_hmm::{Chain, MAX_STATES, Predictor, Product};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::{Result, Sequences};

/// The symbols that each state stands for, oldest first. The shorter ones are those that open a sequence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contexts(pub(super) Vec<Vec<usize>>);

impl Contexts {
    /// Those of a chain of order 1.
    pub(crate) fn of_symbols(symbols: usize) -> Self {
        Self((0..symbols).map(|symbol| vec![symbol]).collect())
    }

    /// All of up to `order` symbols that a chain with the moves of `first_order` could make.
    pub(crate) fn allowed_by(first_order: &Chain, order: usize) -> Result<Self> {
        let possible = first_order.possible_moves();
        let Self(mut all) = Self::of_symbols(first_order.states());
        let mut next = 0;
        while let Some(context) = all.get(next).filter(|context| context.len() < order).cloned() {
            let symbols = (0..possible.ncols())
                .filter(|&to| possible[(context[context.len() - 1], to)] > 0.0);
            all.extend(symbols.map(|symbol| [&context[..], &[symbol]].concat()));
            usage!(
                all.len() <= MAX_STATES,
                "a chain of order {order} on these symbols has over {MAX_STATES} contexts, which is the limit for a fit by likelihood"
            );
            next += 1;
        }
        Ok(Self(all))
    }

    /// It is 0 if there are none.
    pub(crate) fn order(&self) -> usize {
        self.0.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The states that only the first rows of a sequence can be in.
    pub(crate) fn openings(&self) -> impl Iterator<Item = usize> {
        let order = self.order();
        (0..self.0.len()).filter(move |&state| self.0[state].len() < order)
    }

    /// The state that follows `state` when the next symbol is this one, if there is one.
    pub(crate) fn after(&self, state: usize, symbol: usize) -> Option<usize> {
        let context = &self.0[state];
        let kept = &context[usize::from(context.len() == self.order())..];
        self.0.iter().position(|other| other.split_last() == Some((&symbol, kept)))
    }

    /// The states whose last symbol only ever follows itself under `chain`.
    pub(crate) fn absorbed(&self, chain: &Chain) -> Vec<usize> {
        let states = 0..self.0.len();
        let last = |state: usize| self.0[state].last();
        let moves = states.clone().flat_map(|from| states.clone().map(move |to| (from, to)));
        let changes = moves
            .filter(|&(from, to)| chain.transitions()[(from, to)] > 0.0 && last(from) != last(to));
        let left = HashSet::<_>::from_iter(changes.map(|(from, _)| last(from)));
        states.filter(|&state| !left.contains(&last(state))).collect()
    }

    /// The name of each state, given those of the `symbols`.
    pub(super) fn names(&self, symbols: &[String]) -> Result<Vec<String>> {
        let is_valid = |context: &Vec<usize>| {
            !context.is_empty() && context.iter().all(|&symbol| symbol < symbols.len())
        };
        ensure!(
            self.0.iter().all(is_valid),
            "each of the contexts must list the indices of some symbols"
        );
        let name = |context: &Vec<usize>| {
            Vec::from_iter(context.iter().map(|&symbol| symbols[symbol].as_str())).join(" ")
        };
        Ok(self.0.iter().map(name).collect())
    }

    /// A `state` as the name of a parameter has it, given what each of the `symbols` is called.
    pub(crate) fn spelt(&self, state: usize, symbols: &[String]) -> String {
        Vec::from_iter(self.0[state].iter().map(|&symbol| symbols[symbol].as_str())).join(".")
    }

    /// The name and the target of each move from a `state`. A name is the `stem`, the context and the next symbol.
    pub(crate) fn moves(
        &self,
        state: usize,
        stem: &str,
        symbols: &[String],
    ) -> Vec<(String, usize)> {
        let context = self.spelt(state, symbols);
        let named =
            |(symbol, next)| Some((format!("{stem}.{context}.{next}"), self.after(state, symbol)?));
        symbols.iter().enumerate().filter_map(named).collect()
    }

    /// The emissions by which each state shows its last of so many `symbols`.
    pub(crate) fn emissions(&self, symbols: usize) -> Result<Product> {
        require_states(self.0.len())?;
        let shown = |context: &Vec<usize>| {
            Categorical::new(Vec::from_iter(
                (0..symbols).map(|symbol| f64::from(context.last() == Some(&symbol))),
            ))
        };
        let mut product = Product::new();
        product.push(self.0.iter().map(shown).collect::<Result<Vec<_>, _>>()?);
        Ok(product)
    }

    /// A chain on them with the parts of `first_order`, which starts, moves and ends about as the first
    /// column of `rows` does.
    pub(crate) fn chain_like(&self, first_order: &Chain, rows: &Sequences) -> Result<Chain> {
        let states = self.0.len();
        let symbols = first_order.states();
        let order = self.order();
        let possible = first_order.possible_moves();
        // An imagined move from each context leaves nothing impossible.
        let share = 1.0 / symbols as f64;
        let mut starts =
            DVector::from_fn(states, |state, _| share * f64::from(self.0[state].len() == 1));
        let mut ends = DVector::repeat(states, share * f64::from(first_order.models_lengths()));
        let mut moves = DMatrix::zeros(states, states);
        for (from, context) in self.0.iter().enumerate() {
            let next =
                (0..symbols).filter(|&symbol| possible[(context[context.len() - 1], symbol)] > 0.0);
            next.filter_map(|symbol| self.after(from, symbol))
                .for_each(|to| moves[(from, to)] = share);
        }
        let places: HashMap<_, _> = self.0.iter().map(Vec::as_slice).zip(0..).collect();
        for (sequence, range) in rows.ranges().enumerate() {
            let weight = rows.weight(sequence);
            let symbol = |value: &f64| if value.is_nan() { usize::MAX } else { *value as usize };
            let seen = Vec::from_iter(rows.rows().column(0)[range].iter().map(symbol));
            let state =
                |row: usize| places.get(&seen[(row + 1).saturating_sub(order)..=row]).copied();
            state(0).into_iter().for_each(|first: usize| starts[first] += weight);
            for pair in (1..seen.len()).filter_map(|row| state(row - 1).zip(state(row))) {
                moves[pair] += weight;
            }
            state(seen.len() - 1)
                .into_iter()
                .for_each(|last| ends[last] += weight * f64::from(first_order.models_lengths()));
        }
        let totals = moves.column_sum() + &ends;
        let moves = moves.map_with_location(|from, _, count| count / totals[from]);
        let starts = &starts / starts.sum();
        let chain = match first_order.models_lengths() {
            true => Chain::ending(starts, moves, ends.component_div(&totals))?,
            false => Chain::new(starts, moves)?,
        };
        let flat = |each: &Predictor| Predictor {
            centre: each.centre,
            slopes: DMatrix::zeros(states, states),
        };
        chain.with_predictors(first_order.predictors().iter().map(flat).collect())
    }
}
