//! The distribution of each response in each state, which forecasts and residuals mix.

use std::sync::Arc;

use bda_core::Univariate;

use crate::emission::{Block, Product, catalogue};
use crate::{Error, Result};

/// A distribution that several mixtures can share.
#[doc(hidden)]
pub type Component = Arc<dyn Univariate>;

/// Gives the distribution of a response from its block, its state, its index and the block's columns.
#[doc(hidden)]
pub type Marginal<'a> =
    Box<dyn Fn(usize, usize, usize, &[f64]) -> Result<Box<dyn Univariate>> + 'a>;

#[doc(hidden)]
pub fn plain_marginal(emissions: &Product) -> Marginal<'_> {
    Box::new(|block, state, response, row| {
        let block: &dyn Block = &*emissions.blocks[block];
        let missing = || {
            Error::Invalid(format!(
                "the family {} gives no distribution for this row",
                catalogue::family_name(block)
            ))
        };
        block.marginal(state, response, row).ok_or_else(missing)
    })
}

/// The distribution of each response in each state, worked out again only when its row changes.
#[doc(hidden)]
pub struct Components<'a> {
    emissions: &'a Product,
    marginal: Marginal<'a>,
    row: Vec<f64>,
    each: Vec<Vec<Component>>,
}

impl<'a> Components<'a> {
    #[doc(hidden)]
    pub fn new(emissions: &'a Product, marginal: Marginal<'a>) -> Self {
        let each = vec![Vec::new(); emissions.response_columns().len()];
        Self { emissions, marginal, row: vec![f64::NAN; emissions.width()], each }
    }

    /// By response and then by state. A response has none if `row` lacks a value that it needs.
    #[doc(hidden)]
    pub fn at(&mut self, row: &[f64]) -> Result<&[Vec<Component>]> {
        let mut responses = self.each.iter_mut();
        for (index, (block, columns)) in self.emissions.layout().enumerate() {
            let reads_all = block.marginal_reads_responses();
            let given = columns.start + if reads_all { 0 } else { block.responses() }..columns.end;
            for (response, each) in responses.by_ref().take(block.responses()).enumerate() {
                if each.is_empty() || row[given.clone()] != self.row[given.clone()] {
                    let lacks_one = !reads_all && row[given.clone()].iter().any(|x| x.is_nan());
                    let states = 0..if lacks_one { 0 } else { block.states() };
                    let one = |state| {
                        (self.marginal)(index, state, response, &row[columns.clone()])
                            .map(Arc::from)
                    };
                    *each = states.map(one).collect::<Result<_>>()?;
                }
            }
        }
        self.row.iter_mut().zip(row).for_each(|(kept, value)| *kept = *value);
        Ok(&self.each)
    }
}
