//! The serialised form: `order`, `prior`, `counts` and `starts`, with symbols as their indices.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::chain::{MarkovChain, require_sizes, require_symbols};
use super::counting::count_windows;
use super::packing::Packing;
use super::starts::Starts;
use super::table::Table;
use crate::Result;
use crate::error::ensure;

#[derive(Serialize, Deserialize)]
struct File {
    order: usize,
    /// A count for each symbol, so it also gives their number.
    prior: Vec<f64>,
    counts: Vec<Transitions>,
    #[serde(default)]
    starts: Vec<Start>,
}

/// The symbols that came next after a context, and how often each did.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Transitions {
    context: Vec<u32>,
    next: Vec<(u32, f64)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    context: Vec<u32>,
    count: f64,
}

impl Serialize for MarkovChain {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (table, seen) = (&self.table, &self.table.counts);
        let counts = (0..seen.len()).map(|context| Transitions {
            context: seen.context(context),
            next: seen.successors(context).collect(),
        });
        let starts = self.starts.counted.iter().cloned();
        let starts = starts.map(|(context, count)| Start { context, count });
        let (counts, starts) = (counts.collect(), starts.collect());
        File { order: self.order(), prior: table.prior.clone(), counts, starts }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for MarkovChain {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        File::deserialize(from)?.into_chain().map_err(de::Error::custom)
    }
}

impl File {
    fn into_chain(self) -> Result<MarkovChain> {
        let (order, n_symbols) = (self.order, self.prior.len());
        require_sizes(order, n_symbols)?;
        let (mut symbols, mut counts, packing) = (Vec::new(), Vec::new(), Packing::new(n_symbols));
        for Transitions { context, next } in &self.counts {
            require_symbols(context, order, n_symbols)?;
            for &(symbol, count) in next {
                require_window(&[symbol], count, 1, n_symbols)?;
                symbols.extend(context.iter().chain([&symbol]));
                counts.push(count);
            }
        }
        for Start { context, count } in &self.starts {
            require_window(context, *count, order, n_symbols)?;
        }
        let windows = symbols.chunks(order + 1).zip(counts).collect();
        let table = Table::new(count_windows(packing, order + 1, windows)?, self.prior)?;
        let starts = self.starts.iter().map(|start| (&start.context[..], start.count)).collect();
        Ok(MarkovChain::new(table, Starts::of(packing, order, starts)?))
    }
}

fn require_window(symbols: &[u32], count: f64, length: usize, n_symbols: usize) -> Result<()> {
    ensure!(count.is_finite() && count >= 0.0, "a count is {count}, but must be 0 or more");
    require_symbols(symbols, length, n_symbols)
}
