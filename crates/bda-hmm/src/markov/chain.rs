//! The model, and what it says of each context.

use std::sync::OnceLock;

use bda_conjugate::DirichletPrior;
use bda_core::distribution::Beta;

use super::automaton::Automaton;
use super::counts::Counts;
use super::table::{Seen, Table};
use crate::error::ensure;
use crate::{Error, Result};

/// The highest order that a chain may have.
pub const MAX_ORDER: usize = 1000;

/// The most symbols that a chain may have.
pub const MAX_SYMBOLS: usize = 1 << 24;

/// A chain in which each symbol depends on the `order` before it, its *context*.
///
/// It holds the counts of the transitions seen, and a Dirichlet prior. Its probabilities are the
/// posterior predictive, so that no new data are impossible. A context lists its oldest symbol first.
#[derive(Debug, Clone)]
pub struct MarkovChain {
    pub(super) table: Table,
    /// The contexts with which sequences began.
    pub(super) starts: Counts,
    automaton: OnceLock<Result<Automaton>>,
}

impl PartialEq for MarkovChain {
    fn eq(&self, other: &Self) -> bool {
        self.table == other.table && self.starts == other.starts
    }
}

pub(super) fn require_sizes(order: usize, n_symbols: usize) -> Result<()> {
    ensure!(order <= MAX_ORDER, "the order is {order}, but must be at most {MAX_ORDER}");
    ensure!(
        (1..=MAX_SYMBOLS).contains(&n_symbols),
        "a chain has 1 to {MAX_SYMBOLS} symbols, not {n_symbols}"
    );
    Ok(())
}

impl MarkovChain {
    pub(super) fn new(table: Table, starts: Counts) -> Self {
        Self { table, starts, automaton: OnceLock::new() }
    }

    /// The same counts with no prior, so that the probabilities are the observed frequencies. After
    /// a context that was never seen, all symbols are equally likely.
    #[must_use]
    pub fn maximum_likelihood(&self) -> Self {
        let prior = vec![0.0; self.n_symbols()];
        Self::new(Table { prior, prior_total: 0.0, ..self.table.clone() }, self.starts.clone())
    }

    /// The number of symbols in a context.
    pub fn order(&self) -> usize {
        self.table.order()
    }

    /// The number of symbols.
    pub fn n_symbols(&self) -> usize {
        self.table.n_symbols()
    }

    /// The prior's count for each symbol, in every context.
    pub fn prior(&self) -> &[f64] {
        &self.table.prior
    }

    /// The contexts that were seen, in sorted order, and how often each was.
    pub fn contexts(&self) -> impl ExactSizeIterator<Item = (&[u32], f64)> {
        self.table.contexts.iter().map(|seen| (self.table.context(seen), seen.total))
    }

    /// The symbols that followed `context`, in order, and how often each did.
    ///
    /// # Errors
    /// Unless `context` is `order` of the chain's symbols.
    pub fn successors(&self, context: &[u32]) -> Result<Vec<(u32, f64)>> {
        Ok(self.find(context)?.into_iter().flat_map(|seen| self.table.successors(seen)).collect())
    }

    /// The probability of each symbol after `context`.
    ///
    /// # Errors
    /// As for [`successors`](Self::successors).
    pub fn probabilities(&self, context: &[u32]) -> Result<Vec<f64>> {
        self.find(context)?;
        Ok(self.table.probabilities(context))
    }

    /// The posterior of the probabilities after `context`.
    ///
    /// # Errors
    /// As for [`successors`](Self::successors), and if the chain has no prior.
    pub fn posterior(&self, context: &[u32]) -> Result<DirichletPrior> {
        let mut counts = vec![0.0; self.n_symbols()];
        for (symbol, count) in self.successors(context)? {
            counts[symbol as usize] = count;
        }
        let prior = DirichletPrior::new(self.prior());
        Ok(prior.map_err(|error| Error::Invalid(error.to_string()))?.posterior(&counts))
    }

    /// The posterior of one transition's probability, whose quantiles give an interval.
    ///
    /// # Errors
    /// As for [`posterior`](Self::posterior), and unless `next` is one of two or more symbols.
    pub fn transition_posterior(&self, context: &[u32], next: u32) -> Result<Beta> {
        require_symbols(&[next], 1, self.n_symbols())?;
        ensure!(self.n_symbols() > 1, "with one symbol, its probability is exactly 1");
        let seen = self.find(context)?;
        let (count, total) =
            seen.map_or((0.0, 0.0), |seen| (self.table.count(seen, next), seen.total));
        let prior = self.prior()[next as usize];
        Ok(Beta::new(count + prior, (total - count) + (self.table.prior_total - prior))?)
    }

    fn find(&self, context: &[u32]) -> Result<Option<&Seen>> {
        require_symbols(context, self.order(), self.n_symbols())?;
        Ok(self.table.find(context))
    }

    /// It is built when it is first needed, since fitting and scoring do without it.
    pub(super) fn automaton(&self) -> Result<&Automaton> {
        self.automaton.get_or_init(|| Automaton::new(&self.table)).as_ref().map_err(Clone::clone)
    }
}

pub(super) fn require_symbols(symbols: &[u32], len: usize, n_symbols: usize) -> Result<()> {
    ensure!(symbols.len() == len, "the context {symbols:?} must have {len} symbols");
    for &symbol in symbols {
        ensure!((symbol as usize) < n_symbols, "symbol {symbol} is not below {n_symbols}");
    }
    Ok(())
}
