//! Emissions of several families side by side.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::family::{Constraints, Parameter};
use bda_core::{Family, Rows, simd};
use rayon::prelude::*;

use super::{Block, Statistics, Visibility};
use crate::Result;
use crate::engine::Densities;

/// Emissions put together at run time. Each block has one family and takes the next columns of the
/// data; the blocks are independent given the state.
///
/// ```
/// use bda_hmm::Product;
/// use bda_hmm::distribution::{Normal, Poisson};
///
/// let mut emissions = Product::new();
/// emissions.push(vec![Normal::new(0.0, 1.0)?, Normal::new(5.0, 1.0)?]);
/// emissions.push(vec![Poisson::new(2.0)?, Poisson::new(9.0)?]);
/// assert_eq!(emissions.block::<Poisson>(1).unwrap()[1].rate(), 9.0);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Product {
    #[doc(hidden)]
    pub blocks: Vec<Arc<dyn Block>>,
    #[doc(hidden)]
    pub visibility: Visibility,
}

impl Product {
    /// A product of no blocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same emissions, with other `blocks` for the same states and columns.
    #[doc(hidden)]
    pub fn with_blocks(&self, blocks: Vec<Arc<dyn Block>>) -> Self {
        Self { blocks, visibility: self.visibility.clone() }
    }

    /// Adds a block with one member per state.
    pub fn push<F: Family>(&mut self, states: Vec<F>) {
        self.blocks.push(Arc::new(states));
    }

    /// The states of a block, if there is such a block and it is of the family `F`.
    pub fn block<F: Family>(&self, index: usize) -> Option<&[F]> {
        self.blocks.get(index)?.members()
    }

    /// The number of states, which all blocks must share, as each block's states must their columns.
    pub(crate) fn states(&self) -> Result<usize> {
        let states = self.blocks.first().map_or(0, |block| block.states());
        ensure!(states > 0, "the emissions have no states");
        for block in &self.blocks {
            let other = block.states();
            ensure!(
                other == states,
                "one block of emissions has {states} states and another has {other}"
            );
            let first = block.shape(0);
            ensure!(
                (1..states).all(|state| block.shape(state) == first),
                "the states of a block of emissions differ in size"
            );
        }
        Ok(states)
    }

    /// The number of columns.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.blocks.iter().map(|block| block.width()).sum()
    }

    /// The number of earlier rows whose states a row's density depends on.
    pub(crate) fn memory(&self) -> usize {
        self.blocks.iter().map(|block| block.density(0).memory()).max().unwrap_or(0)
    }

    /// Each block, with its columns.
    #[doc(hidden)]
    pub fn layout(&self) -> impl Iterator<Item = (&dyn Block, Range<usize>)> {
        self.blocks.iter().scan(0, |end, block| {
            *end += block.width();
            Some((&**block, *end - block.width()..*end))
        })
    }

    /// The block that has the response of this `index`, its columns, and the response's place in it.
    #[doc(hidden)]
    pub fn response(&self, index: usize) -> Option<(&dyn Block, Range<usize>, usize)> {
        let mut each = self.layout().flat_map(|(block, columns)| {
            (0..block.responses()).map(move |own| (block, columns.clone(), own))
        });
        each.nth(index)
    }

    /// The states that have no distribution for the response of this `index`.
    #[doc(hidden)]
    pub fn silent_states(&self, index: usize) -> impl Iterator<Item = usize> {
        let is_of = move |block: usize| {
            let first: usize = self.blocks[..block].iter().map(|each| each.responses()).sum();
            (first..first + self.blocks[block].responses()).contains(&index)
        };
        self.visibility.silent.iter().filter(move |pair| is_of(pair.0)).map(|pair| pair.1)
    }

    /// The `probabilities` of the states, with 0 for those that are silent in the response of this
    /// `index`. The rest are not rescaled.
    #[doc(hidden)]
    pub fn showing<'a>(&self, index: usize, probabilities: &'a [f64]) -> Cow<'a, [f64]> {
        let mut showing = Cow::Borrowed(probabilities);
        self.silent_states(index).for_each(|state| showing.to_mut()[state] = 0.0);
        showing
    }

    /// The columns that the emissions describe, as against those that they are conditional on.
    #[doc(hidden)]
    pub fn response_columns(&self) -> Vec<usize> {
        self.layout().flat_map(|(block, columns)| columns.take(block.responses())).collect()
    }

    /// Requires that the families can produce every value.
    #[doc(hidden)]
    pub fn check(&self, rows: Rows) -> Result<()> {
        const PART: usize = 1 << 14;
        let check = |part: usize| {
            let part_rows = rows.slice(part * PART..rows.len().min((part + 1) * PART));
            self.layout().find_map(|(block, columns)| {
                let checked = block.density(0).check(part_rows.columns(columns.clone()));
                checked.err().map(|error| error.offset(part * PART, columns.start))
            })
        };
        let fault = match rows.len().div_ceil(PART) {
            parts @ 0..=2 => (0..parts).find_map(check),
            parts => (0..parts).into_par_iter().find_map_first(check),
        };
        fault.map_or(Ok(()), |error| Err(error.into()))
    }

    pub(crate) fn empty_statistics(&self) -> Vec<Box<dyn Statistics>> {
        self.blocks.iter().map(|block| block.empty_statistics()).collect()
    }

    /// Adds `rows` to each state's statistics, with that state's column of `weights`.
    pub(crate) fn accumulate(
        &self,
        statistics: &mut [Box<dyn Statistics>],
        rows: Rows,
        weights: Rows,
    ) {
        for ((block, columns), statistics) in self.layout().zip(statistics) {
            block.accumulate(&mut **statistics, rows.columns(columns), weights);
        }
    }

    pub(crate) fn maximize(
        &self,
        statistics: &[Box<dyn Statistics>],
        constraints: &[Constraints],
    ) -> Result<Self> {
        let steps = self.blocks.iter().zip(statistics).zip(constraints);
        let blocks =
            steps.map(|((block, statistics), limits)| block.maximize(&**statistics, limits));
        Ok(self.with_blocks(blocks.collect::<Result<_, _>>()?))
    }

    /// Every parameter, with its block and state.
    #[doc(hidden)]
    pub fn parameters(&self) -> impl Iterator<Item = (usize, usize, Parameter)> {
        self.blocks.iter().enumerate().flat_map(|(index, block)| {
            (0..block.states()).flat_map(move |state| {
                block.parameters(state).into_iter().map(move |each| (index, state, each))
            })
        })
    }

    #[doc(hidden)]
    pub fn with_values(&self, mut values: &[f64]) -> Result<Self> {
        let blocks = self.blocks.iter().map(|block| block.with_values(&mut values));
        Ok(self.with_blocks(blocks.collect::<Result<_, _>>()?))
    }

    /// The emissions whose state k is a copy of state `states[k]` of these.
    #[doc(hidden)]
    pub fn select(&self, states: &[usize]) -> Self {
        Self {
            blocks: self.blocks.iter().map(|block| block.select(states)).collect(),
            visibility: self.visibility.select(states),
        }
    }
}

impl Densities for Product {
    fn write(&self, rows: Rows, out: &mut [f64]) {
        write_sum(out, self.layout(), |(block, columns), out| {
            let (len, by_state) = (rows.len(), block.states() * rows.len());
            if out.len() == by_state || block.density(0).memory() > 0 {
                return block.write_ln_densities(rows.columns(columns), out);
            }
            block.write_ln_densities(rows.columns(columns), &mut out[..by_state]);
            let paths = out.len() / by_state;
            for node in (0..out.len() / len).rev() {
                out.copy_within(node / paths * len..(node / paths + 1) * len, node * len);
            }
        });
    }
}

/// Fills `out` with the sum of what `write` gives for each of `blocks`.
pub(crate) fn write_sum<B>(
    out: &mut [f64],
    mut blocks: impl Iterator<Item = B>,
    write: impl Fn(B, &mut [f64]),
) {
    if let Some(first) = blocks.next() {
        write(first, out);
    }
    for block in blocks {
        let mut terms = simd::Scratch::new(out.len());
        write(block, &mut terms);
        simd::pass!(out, [&terms] => |sum, [term]| sum + term);
    }
}

impl fmt::Debug for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let entries =
            self.parameters().map(|(block, state, each)| ((block, state, each.name), each.values));
        formatter.debug_map().entries(entries).finish()
    }
}
