//! Following a stream of symbols, and forecasting from where it stands.

use bda_core::Rows;
use bda_core::distribution::Categorical;

use super::automaton::Automaton;
use super::chain::MarkovChain;
use super::windows::{MISSING, read_symbols};
use crate::error::ensure;
use crate::{Result, Sequences};

/// The most probabilities that one forecast may hold.
const MAX_FORECAST: usize = 1 << 26;

/// Tracks the context as symbols arrive, in constant memory. Missing symbols are summed over
/// exactly. Before a sequence begins, each context is as likely as it was frequent.
#[derive(Debug, Clone)]
pub struct Filter<'a> {
    chain: &'a MarkovChain,
    /// The symbols since the last gap, or the last `order` of them.
    recent: Vec<u32>,
    /// While `recent` is short of a context: the distribution over the automaton's nodes, or
    /// `None` at the start of a sequence.
    belief: Option<Vec<f64>>,
    /// The number of rows taken in, over all sequences.
    rows: usize,
}

impl MarkovChain {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter<'_> {
        Filter { chain: self, recent: Vec::new(), belief: None, rows: 0 }
    }

    /// The distribution of the symbol at each of the `steps` rows after the last sequence of `data`.
    ///
    /// # Errors
    /// As for [`score`](Self::score) and [`Filter::forecast`].
    pub fn forecast(&self, data: &Sequences, steps: usize) -> Result<Vec<Categorical>> {
        let (symbols, order) = (read_symbols(data.rows(), self.n_symbols())?, self.order());
        let symbols = &symbols[data.ranges().last().unwrap_or_default()];
        // Nothing before the last whole context matters.
        let is_whole = |&end: &usize| !symbols[end - order..end].contains(&MISSING);
        let mut filter = self.filter();
        if let Some(end) = (order..=symbols.len()).rev().find(is_whole) {
            (filter.recent, filter.rows) = (symbols[end - order..end].to_vec(), end);
        }
        for &symbol in &symbols[filter.rows..] {
            filter.advance(symbol)?;
        }
        filter.forecast(steps)
    }
}

impl Filter<'_> {
    /// Takes in a row of one symbol, or NaN if it is missing, and returns its log-probability given its
    /// context. That is 0 for a row that [`MarkovChain::score`] does not count.
    ///
    /// # Errors
    /// If it is not one of the chain's symbols, or the context is not whole and the chain's
    /// contexts hold more than 2²⁴ symbols between them.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        let symbols = read_symbols(Rows::from_row(row), self.chain.n_symbols());
        self.advance(symbols.map_err(|error| error.relocated(|_| self.rows, |column| column))?[0])
    }

    fn advance(&mut self, symbol: u32) -> Result<f64> {
        if self.has_context() && symbol != MISSING {
            self.recent.push(symbol);
            let ln_probability = self.chain.table.ln_probability(&self.recent);
            self.recent.remove(0);
            self.rows += 1;
            return Ok(ln_probability);
        }
        let automaton = self.chain.automaton()?;
        let mut belief = self.predict(automaton);
        if symbol == MISSING {
            self.recent.clear();
        } else {
            automaton.condition(&mut belief, symbol);
            self.recent.push(symbol);
        }
        (self.belief, self.rows) = (Some(belief), self.rows + 1);
        Ok(0.0)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        (self.recent, self.belief) = (Vec::new(), None);
    }

    fn has_context(&self) -> bool {
        self.recent.len() == self.chain.order()
    }

    /// The distribution over the automaton's nodes after the next row.
    fn predict(&self, automaton: &Automaton) -> Vec<f64> {
        match &self.belief {
            Some(belief) if !self.has_context() => automaton.step(belief),
            _ if self.has_context() || self.chain.contexts().len() == 0 => {
                automaton.step(&automaton.place([(&self.recent[..], 1.0)]))
            }
            _ => {
                let total: f64 = self.chain.contexts().map(|(_, count)| count).sum();
                let shares = self.chain.contexts().map(|(context, count)| (context, count / total));
                automaton.step(&automaton.place(shares))
            }
        }
    }

    /// The probability of each symbol at the next row.
    ///
    /// # Errors
    /// As for [`update`](Self::update).
    pub fn next_probabilities(&self) -> Result<Vec<f64>> {
        if self.has_context() {
            return Ok(self.chain.table.probabilities(&self.recent));
        }
        let automaton = self.chain.automaton()?;
        Ok(automaton.last_symbols(&self.predict(automaton)))
    }

    /// The distribution of the symbol at each of the next `steps` rows.
    ///
    /// # Errors
    /// If the chain's contexts hold more than 2²⁴ symbols, or the result 2²⁶ probabilities.
    pub fn forecast(&self, steps: usize) -> Result<Vec<Categorical>> {
        let limit = MAX_FORECAST / (self.chain.n_symbols() + 8);
        ensure!(steps <= limit, "{steps} steps are too many: the limit for this chain is {limit}");
        let automaton = self.chain.automaton()?;
        let first = self.predict(automaton);
        let beliefs = std::iter::successors(Some(first), |belief| Some(automaton.step(belief)));
        let forecast =
            |belief: Vec<f64>| Categorical::from_weights(&automaton.last_symbols(&belief));
        Ok(beliefs.take(steps).map(forecast).collect::<Result<_, _>>()?)
    }
}
