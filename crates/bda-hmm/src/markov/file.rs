//! The serialised form: `order`, `prior`, `counts`, `starts` and `absorbing`, with symbols as their indices.

use bda_core::ensure;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::chain::{MarkovChain, require_sizes, require_symbols};
use super::counting::count_windows;
use super::counts::Packing;
use super::simulate::Starts;
use super::table::Table;
use crate::Result;

#[derive(Deserialize)]
struct File {
    order: usize,
    /// A count for each symbol, so it also gives their number.
    prior: Vec<f64>,
    counts: Vec<Transitions>,
    #[serde(default)]
    starts: Vec<Start>,
    #[serde(default)]
    absorbing: Vec<u32>,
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
        // A binary format needs every field.
        let has_absorbing = !(table.absorbing.is_empty() && to.is_human_readable());
        let mut file = to.serialize_struct("File", 4 + usize::from(has_absorbing))?;
        file.serialize_field("order", &self.order())?;
        file.serialize_field("prior", &table.prior)?;
        file.serialize_field("counts", &counts.collect::<Vec<_>>())?;
        file.serialize_field("starts", &starts.collect::<Vec<_>>())?;
        if has_absorbing {
            file.serialize_field("absorbing", &table.absorbing)?;
        }
        file.end()
    }
}

impl<'de> Deserialize<'de> for MarkovChain {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        File::deserialize(from)?.into_chain().map_err(de::Error::custom)
    }
}

impl File {
    fn into_chain(mut self) -> Result<MarkovChain> {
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
        require_symbols(&self.absorbing, self.absorbing.len(), n_symbols)?;
        ensure!(
            order > 0 || self.absorbing.is_empty(),
            "a chain of order 0 has no absorbing symbol"
        );
        self.absorbing.sort_unstable();
        self.absorbing.dedup();
        let windows = symbols.chunks(order + 1).zip(counts).collect();
        let table =
            Table::new(count_windows(packing, order + 1, windows)?, self.prior, &self.absorbing)?;
        let starts = self.starts.iter().map(|start| (&start.context[..], start.count)).collect();
        Ok(MarkovChain::new(table, Starts::of(packing, order, starts)?))
    }
}

fn require_window(symbols: &[u32], count: f64, length: usize, n_symbols: usize) -> Result<()> {
    ensure!(count.is_finite() && count >= 0.0, "a count is {count}, but must be 0 or more");
    require_symbols(symbols, length, n_symbols)
}
