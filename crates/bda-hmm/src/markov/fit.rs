//! Fitting, and the choice of order.

use std::ops::RangeInclusive;

use bda_core::ensure;

use super::candidate::{Candidate, n_parameters};
use super::chain::{MarkovChain, require_sizes};
use super::counting::{count_rows, shortened};
use super::counts::Packing;
use super::runs::{Reader, symbol};
use super::simulate::Starts;
use super::table::Table;
use crate::absorption::AbsorbingStates;
use crate::{Criteria, Result, Sequences};

/// Fits Markov chains, by counting their transitions.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Fit {
    condition_on: Option<usize>,
    prior: Vec<f64>,
    absorbing: AbsorbingStates,
}

impl Default for Fit {
    fn default() -> Self {
        Self { condition_on: None, prior: vec![1.0], absorbing: AbsorbingStates::default() }
    }
}

/// A fitted [`MarkovChain`].
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The chain of the most probable order.
    pub model: MarkovChain,
    /// Its maximised likelihood, its number of parameters, AIC and BIC.
    pub criteria: Criteria,
    /// The figures of every order tried, lowest first.
    pub candidates: Vec<Candidate>,
    /// The index of the model's order among those.
    pub chosen: usize,
}

impl Fit {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the Dirichlet prior in every context: a count for each symbol, or one count for them
    /// all. The default is 1.
    pub fn prior(self, counts: impl Into<Vec<f64>>) -> Self {
        Self { prior: counts.into(), ..self }
    }

    /// Fits only the rows after the first `rows` of each sequence. The default is the highest
    /// order, which is the least that it can be.
    pub fn condition_on(self, rows: usize) -> Self {
        Self { condition_on: Some(rows), ..self }
    }

    /// Declares that `symbol` is never left, which rules out order 0.
    pub fn absorbing(mut self, symbol: u32) -> Self {
        self.absorbing.declared.push(symbol as usize);
        self
    }

    /// Takes no symbol for absorbing unless it is declared. By default a symbol is absorbing if it
    /// is never left, and ends more sequences than chance can explain.
    pub fn only_declared_absorbing(mut self) -> Self {
        self.absorbing.only_declared = true;
        self
    }

    /// Counts the transitions in one column of symbols from 0 to `n_symbols` − 1, and picks one of
    /// the `orders` by its evidence, with each further order half as likely beforehand.
    ///
    /// Every order is fitted to the same rows: those that are observed, with a context of the
    /// highest order that is observed too.
    ///
    /// # Errors
    /// If a value is not a symbol, the prior is invalid, a size passes its limit, or no row has a
    /// whole context.
    pub fn select(
        &self,
        n_symbols: usize,
        orders: RangeInclusive<usize>,
        data: &Sequences,
    ) -> Result<Fitted> {
        let (lowest, highest) = (*orders.start(), *orders.end());
        ensure!(lowest <= highest, "there are no orders from {lowest} to {highest}");
        let lowest = lowest.max(usize::from(!self.absorbing.declared.is_empty()));
        ensure!(
            lowest <= highest,
            "a chain of order 0 has no memory, so no symbol can be absorbing"
        );
        let condition_on = self.condition_on.unwrap_or(highest);
        require_room(data, highest, condition_on)?;
        require_sizes(highest, n_symbols)?;
        ensure!(
            n_parameters(n_symbols, highest) < 1e300,
            "order {highest} over {n_symbols} symbols has over 1e300 parameters"
        );
        let prior = self.prior_counts(n_symbols)?;
        let counts = count_rows(Reader { data, n_symbols, order: highest, skipped: condition_on })?;
        ensure!(counts.len() > 0, "no row is observed along with the {highest} rows before it");
        let absorbing = self.absorbing.resolve(data, Some(data.rows().column(0)), n_symbols)?;
        let absorbing: Vec<_> = absorbing.into_iter().map(|symbol| symbol as u32).collect();
        let (table, best, candidates) =
            choose_order(Table::new(counts, prior, &absorbing)?, lowest)?;
        let starts = count_starts(data, table.counts.packing, best.order)?;
        let model = MarkovChain::new(table, starts);
        Ok(Fitted { model, criteria: best.criteria, candidates, chosen: best.order - lowest })
    }

    fn prior_counts(&self, n_symbols: usize) -> Result<Vec<f64>> {
        let given = self.prior.len();
        ensure!(
            given == 1 || given == n_symbols,
            "the prior has {given} counts for {n_symbols} symbols"
        );
        Ok(self.prior.repeat(n_symbols / given))
    }
}

fn require_room(data: &Sequences, order: usize, condition_on: usize) -> Result<()> {
    data.require_longer_than(0)?;
    let longest = data.longest();
    ensure!(
        order < longest,
        "order {order} needs a sequence of more than {order} rows, but the longest has {longest}"
    );
    ensure!(
        condition_on >= order,
        "order {order} must condition on at least {order} rows, not {condition_on}"
    );
    ensure!(
        condition_on < longest,
        "conditioning on {condition_on} rows leaves none, as the longest sequence has {longest}"
    );
    Ok(())
}

/// Goes down from the order of `table` to `lowest`, summing out a symbol of context at each step.
fn choose_order(mut table: Table, lowest: usize) -> Result<(Table, Candidate, Vec<Candidate>)> {
    let mut candidates = vec![Candidate::of(&table)];
    // The best table is kept only once the search has moved on from it.
    let (mut best, mut kept) = (candidates[0], None);
    while table.order() > lowest {
        let shorter = Table::new(shortened(&table.counts)?, table.prior.clone(), &table.absorbing)?;
        let longer = std::mem::replace(&mut table, shorter);
        let candidate = Candidate::of(&table);
        candidates.push(candidate);
        if candidate.ln_posterior() >= best.ln_posterior() {
            (best, kept) = (candidate, None);
        } else {
            kept.get_or_insert(longer);
        }
    }
    candidates.reverse();
    Ok((kept.unwrap_or(table), best, candidates))
}

fn count_starts(data: &Sequences, packing: Packing, order: usize) -> Result<Starts> {
    let (values, mut symbols, mut weights) = (data.rows().column(0), Vec::new(), Vec::new());
    for (sequence, range) in data.ranges().enumerate() {
        if let Some(start) = values[range].get(..order)
            && start.iter().all(|value| !value.is_nan())
        {
            symbols.extend(start.iter().copied().map(symbol));
            weights.push(data.weight(sequence));
        }
    }
    Starts::of(packing, order, symbols.chunks(order.max(1)).zip(weights).collect())
}
