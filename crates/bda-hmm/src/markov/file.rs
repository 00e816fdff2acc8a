//! The serialised form: `order`, `prior`, `counts` and `starts`, with symbols as their indices.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::chain::{MarkovChain, require_sizes, require_symbols};
use super::counts::Counts;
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
        let table = &self.table;
        let counts = table.contexts.iter().map(|seen| Transitions {
            context: table.context(seen).to_vec(),
            next: table.successors(seen).collect(),
        });
        let starts =
            self.starts.iter().map(|(context, count)| Start { context: context.to_vec(), count });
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
        let mut windows = Vec::new();
        for Transitions { context, next } in &self.counts {
            require_symbols(context, order, n_symbols)?;
            windows.extend(
                next.iter().map(|&(symbol, count)| ([context, &[symbol][..]].concat(), count)),
            );
        }
        let starts: Vec<_> =
            self.starts.into_iter().map(|start| (start.context, start.count)).collect();
        let table = Table::new(counted(&windows, order + 1, n_symbols)?, self.prior)?;
        Ok(MarkovChain::new(table, counted(&starts, order, n_symbols)?))
    }
}

fn counted(windows: &[(Vec<u32>, f64)], length: usize, n_symbols: usize) -> Result<Counts> {
    for (window, count) in windows {
        require_symbols(window, length, n_symbols)?;
        ensure!(count.is_finite() && *count >= 0.0, "a count is {count}, but must be 0 or more");
    }
    let weighted = windows.iter().map(|(window, count)| (&window[..], *count));
    Counts::of(weighted, length, n_symbols, windows.len())
}
