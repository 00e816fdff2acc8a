//! Following a stream of symbols, and forecasting from where it stands.

use bda_core::Rows;
use bda_core::distribution::Categorical;
use bda_core::ensure;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::automaton::Automaton;
use super::chain::{MarkovChain, require_symbols};
use super::runs::{MISSING, require_symbol_rows, symbol};
use crate::{Result, Sequences};

/// The most probabilities that one forecast may hold.
#[doc(hidden)]
pub const MAX_PROBABILITIES: usize = 1 << 26;

/// Tracks the context as symbols arrive, in constant memory. Missing symbols are summed over
/// exactly. Before a sequence begins, each context is as likely as it was frequent.
///
/// It owns its chain, and can be saved with serde and resumed.
///
/// ```
/// use bda_hmm::{Sequences, markov::Fit};
///
/// let weather = Sequences::from_symbols(&[0, 0, 0, 1, 0, 0, 1]);
/// let mut filter = Fit::new().select(2, 1..=1, &weather)?.model.filter();
/// filter.update(&[1.0])?;
/// assert_eq!(filter.next_probabilities()?, [2.0 / 3.0, 1.0 / 3.0]);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Filter {
    chain: MarkovChain,
    /// The symbols since the last gap, or the last `order` of them.
    recent: Vec<u32>,
    /// While `recent` is short of a context: the distribution over the automaton's nodes, or
    /// `None` at the start of a sequence.
    masses: Option<Vec<f64>>,
    /// The number of rows taken in, over all sequences.
    rows: usize,
}

impl MarkovChain {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter {
        Filter { chain: self.clone(), recent: Vec::new(), masses: None, rows: 0 }
    }

    /// The distribution of the symbol at each of the `steps` rows after the last sequence of `data`.
    ///
    /// # Errors
    /// As for [`score`](Self::score) and [`Filter::forecast`].
    pub fn forecast(&self, data: &Sequences, steps: usize) -> Result<Vec<Categorical>> {
        require_symbol_rows(data.rows(), self.n_symbols())?;
        let (rows, order) = (data.ranges().last().unwrap_or_default(), self.order());
        let values = &data.rows().column(0)[rows.clone()];
        let steps_into = |place: usize| data.elapsed_before(rows.start + place);
        // Nothing before the last whole context matters.
        let is_whole = |&first: &usize| {
            (first..first + order).all(|place| {
                !values[place].is_nan() && (place == first || steps_into(place) <= 1.0)
            })
        };
        let first = (0..(values.len() + 1).saturating_sub(order)).rev().find(is_whole);
        let context = first.map_or(0..0, |first| first..first + order);
        let recent = values[context.clone()].iter().copied().map(symbol).collect();
        let mut filter = Filter { recent, ..self.filter() };
        for (place, &value) in values.iter().enumerate().skip(context.end) {
            filter.cross(steps_into(place))?;
            filter.advance(symbol(value))?;
        }
        filter.forecast(steps)
    }
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let filter = Self::deserialize(from)?;
        filter.check().map(|()| filter).map_err(serde::de::Error::custom)
    }
}

impl Filter {
    fn check(&self) -> Result<()> {
        require_symbols(
            &self.recent,
            self.recent.len().min(self.chain.order()),
            self.chain.n_symbols(),
        )?;
        if let Some(masses) = &self.masses {
            ensure!(
                masses.len() == self.chain.automaton()?.len(),
                "the filter is of another chain"
            );
            bda_core::require::simplex("masses", masses)?;
        }
        Ok(())
    }

    /// Takes in a row of one symbol, or NaN if it is missing, and returns its log-probability given its
    /// context. That is 0 for a row that [`MarkovChain::score`] does not count.
    ///
    /// # Errors
    /// If it is not one of the chain's symbols, or the context is not whole and the chain's
    /// contexts hold more than 2²⁴ symbols between them.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        self.update_after(1.0, row)
    }

    /// As [`update`](Self::update), for a row that comes so many `steps` after the last.
    ///
    /// # Errors
    /// As [`update`](Self::update).
    pub fn update_after(&mut self, steps: f64, row: &[f64]) -> Result<f64> {
        require_symbol_rows(Rows::from_row(row), self.chain.n_symbols())
            .map_err(|error| error.relocated(|_| self.rows, |column| column))?;
        self.cross(steps)?;
        let ln_probability = self.advance(symbol(row[0]))?;
        self.rows += 1;
        Ok(ln_probability)
    }

    /// Passes all but the last of so many `steps`, which are missing.
    fn cross(&mut self, steps: f64) -> Result<()> {
        /// The likelihood does not depend on the length of a hole, and after this many steps nor, to
        /// speak of, does the context.
        const FORGOTTEN: usize = 10_000;
        (1..FORGOTTEN.min(steps as usize)).try_for_each(|_| self.advance(MISSING).map(drop))
    }

    fn advance(&mut self, symbol: u32) -> Result<f64> {
        let table = &self.chain.table;
        if symbol != MISSING && self.has_context() {
            let probability = table.probability(table.row(&self.recent), symbol);
            self.recent.push(symbol);
            self.recent.remove(0);
            return Ok(probability.ln());
        }
        if symbol == MISSING || self.recent.len() + 1 < table.order() {
            let automaton = self.chain.automaton()?;
            let masses = self.masses.insert(self.predict(automaton));
            if symbol == MISSING {
                self.recent.clear();
                return Ok(0.0);
            }
            automaton.condition(masses, symbol);
        }
        self.recent.push(symbol);
        Ok(0.0)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        (self.recent, self.masses) = (Vec::new(), None);
    }

    fn has_context(&self) -> bool {
        self.recent.len() == self.chain.order()
    }

    /// The distribution over the automaton's nodes after the next row.
    fn predict(&self, automaton: &Automaton) -> Vec<f64> {
        match &self.masses {
            _ if self.has_context() => automaton.step(&automaton.place(&self.recent)),
            Some(masses) => automaton.step(masses),
            None => automaton.step(&automaton.spread(&self.chain.table.counts.totals)),
        }
    }

    /// The probability of each symbol at the next row.
    ///
    /// # Errors
    /// As for [`update`](Self::update).
    pub fn next_probabilities(&self) -> Result<Vec<f64>> {
        if self.has_context() {
            return self.chain.probabilities(&self.recent);
        }
        let automaton = self.chain.automaton()?;
        Ok(automaton.last_symbols(&self.predict(automaton)))
    }

    /// The distribution of the symbol at each of the next `steps` rows.
    ///
    /// # Errors
    /// If the chain's contexts hold more than 2²⁴ symbols, or the result 2²⁶ probabilities.
    pub fn forecast(&self, steps: usize) -> Result<Vec<Categorical>> {
        crate::Error::require_few_steps(steps, MAX_PROBABILITIES / (self.chain.n_symbols() + 8))?;
        let automaton = self.chain.automaton()?;
        let first = self.predict(automaton);
        let massess = std::iter::successors(Some(first), |masses| Some(automaton.step(masses)));
        let forecast =
            |masses: Vec<f64>| Categorical::from_weights(&automaton.last_symbols(&masses));
        Ok(massess.take(steps).map(forecast).collect::<Result<_, _>>()?)
    }
}
