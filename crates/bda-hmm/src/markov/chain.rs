//! The model, and what it says of each context.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use bda_conjugate::DirichletPrior;
use bda_core::distribution::Beta;
use bda_core::ensure;
use rand::Rng;

use super::automaton::Automaton;
use super::runs::{require_symbol_rows, symbol};
use super::simulate::Starts;
use super::table::Table;
use crate::{Result, Sequences};

/// The highest order that a chain may have.
pub const MAX_ORDER: usize = 1000;

/// The most symbols that a chain may have.
pub const MAX_SYMBOLS: usize = 1 << 24;

/// A chain in which each symbol depends on the `order` before it, its *context*.
///
/// It holds the counts of the transitions seen, and a Dirichlet prior. Its probabilities are the
/// posterior predictive, so no new data are impossible unless they leave an [absorbing](Self::absorbing)
/// symbol. A context lists its oldest symbol first.
/// Clones share their counts.
#[derive(Debug, Clone)]
pub struct MarkovChain {
    pub(super) table: Arc<Table>,
    pub(super) starts: Arc<Starts>,
    /// These two are built when they are first needed, since fitting and scoring do without them.
    starts_anywhere: Arc<OnceLock<Result<Starts>>>,
    automaton: Arc<OnceLock<Result<Automaton>>>,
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
    pub(super) fn new(table: Table, starts: Starts) -> Self {
        let (starts_anywhere, automaton) = Default::default();
        Self { table: table.into(), starts: starts.into(), starts_anywhere, automaton }
    }

    /// The same counts with no prior, so that the probabilities are the observed frequencies. After
    /// a context that was never seen, all symbols are equally likely.
    #[must_use]
    pub fn maximum_likelihood(&self) -> Self {
        Self::new(self.table.without_prior(), Starts::clone(&self.starts))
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

    /// The symbols that only ever follow themselves, whatever the prior, in order.
    pub fn absorbing(&self) -> &[u32] {
        &self.table.absorbing
    }

    /// The contexts that were seen, in sorted order, and how often each was.
    pub fn contexts(&self) -> impl ExactSizeIterator<Item = (Vec<u32>, f64)> {
        let counts = &self.table.counts;
        counts.totals.iter().enumerate().map(|(context, &total)| (counts.context(context), total))
    }

    /// The symbols that followed `context`, in order, and how often each did.
    ///
    /// # Errors
    /// Unless `context` is `order` of the chain's symbols.
    pub fn successors(&self, context: &[u32]) -> Result<Vec<(u32, f64)>> {
        Ok(self
            .find(context)?
            .into_iter()
            .flat_map(|seen| self.table.counts.successors(seen))
            .collect())
    }

    /// The probability of each symbol after `context`.
    ///
    /// # Errors
    /// As for [`successors`](Self::successors).
    pub fn probabilities(&self, context: &[u32]) -> Result<Vec<f64>> {
        require_symbols(context, self.order(), self.n_symbols())?;
        Ok(self.table.probabilities(self.table.row(context)))
    }

    /// The posterior of the probabilities after `context`.
    ///
    /// # Errors
    /// As for [`successors`](Self::successors), and if the chain has no prior or the context is absorbed.
    pub fn posterior(&self, context: &[u32]) -> Result<DirichletPrior> {
        self.require_uncertain(context)?;
        let mut counts = vec![0.0; self.n_symbols()];
        for (symbol, count) in self.successors(context)? {
            counts[symbol as usize] = count;
        }
        Ok(DirichletPrior::new(self.prior())?.posterior(&counts))
    }

    /// The posterior of one transition's probability, whose quantiles give an interval.
    ///
    /// # Errors
    /// As for [`posterior`](Self::posterior), and unless `next` is one of two or more symbols.
    pub fn transition_posterior(&self, context: &[u32], next: u32) -> Result<Beta> {
        require_symbols(&[next], 1, self.n_symbols())?;
        ensure!(self.n_symbols() > 1, "with one symbol, its probability is exactly 1");
        self.require_uncertain(context)?;
        let seen = self.find(context)?;
        let (count, total) = seen.map_or((0.0, 0.0), |seen| {
            (self.table.count(seen, next), self.table.counts.totals[seen])
        });
        let prior = self.prior()[next as usize];
        Ok(Beta::new(count + prior, (total - count) + (self.table.prior_total - prior))?)
    }

    /// Whether `context` ends in an absorbing symbol.
    pub fn is_absorbed(&self, context: &[u32]) -> bool {
        context.last().is_some_and(|last| self.absorbing().contains(last))
    }

    /// The contexts that end a sequence of `data` and are not absorbed, but were never seen to be
    /// followed, in order. Their probabilities are the prior's alone.
    ///
    /// # Errors
    /// Unless `data` are one column of its symbols.
    pub fn unsupported_contexts(&self, data: &Sequences) -> Result<Vec<Vec<u32>>> {
        require_symbol_rows(data.rows(), self.n_symbols())?;
        let last = |rows: std::ops::Range<usize>| {
            let values = &data.rows().column(0)[rows];
            let end = values.iter().rposition(|value| !value.is_nan())? + 1;
            let context: Vec<_> =
                values[end.checked_sub(self.order())?..end].iter().copied().map(symbol).collect();
            (self.find(&context) == Ok(None) && !self.is_absorbed(&context)).then_some(context)
        };
        Ok(data.ranges().filter_map(last).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn require_uncertain(&self, context: &[u32]) -> Result<()> {
        ensure!(!self.is_absorbed(context), "after an absorbing symbol, the next is certain");
        Ok(())
    }

    fn find(&self, context: &[u32]) -> Result<Option<usize>> {
        require_symbols(context, self.order(), self.n_symbols())?;
        Ok(self.table.find(context))
    }

    /// The first context of a simulated sequence, unless none was ever seen.
    pub(super) fn draw_start(&self, rng: &mut dyn Rng) -> Result<&[u32]> {
        if let Some(start) = self.starts.draw(rng) {
            return Ok(start);
        }
        let anywhere = self.starts_anywhere.get_or_init(|| Starts::new(self.contexts().collect()));
        Ok(anywhere.as_ref().map_err(Clone::clone)?.draw(rng).unwrap_or_default())
    }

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
