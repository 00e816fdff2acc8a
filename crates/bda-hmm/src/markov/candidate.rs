//! The figures by which orders are compared.

use std::ops::Range;

use bda_core::special::ln_rising;
use rayon::prelude::*;

use super::table::{Row, Table};
use crate::Criteria;

/// Contexts that make a job for a thread.
const BATCH: usize = 1024;

/// How well one order fits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    /// The order, M.
    pub order: usize,
    /// The number of distinct contexts seen.
    pub n_contexts: usize,
    /// (K − 1) Kᴹ for K symbols, less those of absorbed contexts. That of `criteria` stops at `usize::MAX`.
    pub n_parameters: f64,
    /// The maximised likelihood, and the criteria with every parameter counted, seen or not.
    pub criteria: Criteria,
    /// The exact log-probability of the rows counted, under the prior. `None` with no prior.
    pub ln_evidence: Option<f64>,
}

pub(super) fn n_parameters(n_symbols: usize, order: usize) -> f64 {
    (n_symbols - 1) as f64 * (n_symbols as f64).powi(order as i32)
}

impl Candidate {
    pub(super) fn of(table: &Table) -> Self {
        let counts = &table.counts;
        let batch = |index| Term::sum(table, index * BATCH..counts.len().min((index + 1) * BATCH));
        let sums: Vec<_> = (0..counts.len().div_ceil(BATCH)).into_par_iter().map(batch).collect();
        let ln_likelihood = sums.iter().map(|sum| sum.likelihood).sum();
        let ln_evidence = sums.iter().map(|sum| sum.evidence).sum();
        let rows: f64 = counts.totals.iter().sum();
        let (order, n_symbols) = (table.order(), table.n_symbols());
        let open = n_symbols - table.absorbing.len();
        let n_parameters = n_parameters(n_symbols, order) / n_symbols as f64 * open as f64;
        let whole = if n_parameters < usize::MAX as f64 {
            n_parameters.round() as usize
        } else {
            usize::MAX
        };
        let mut criteria = Criteria::new(ln_likelihood, whole, rows.round() as usize);
        if whole == usize::MAX {
            // The penalties are all that shows at this size, and they grow in proportion.
            let excess = n_parameters / whole as f64;
            (criteria.aic, criteria.bic) = (criteria.aic * excess, criteria.bic * excess);
        }
        let ln_evidence = (table.prior_total > 0.0).then_some(ln_evidence);
        Self { order, n_contexts: counts.len(), n_parameters, criteria, ln_evidence }
    }

    /// The log of its posterior probability, but for a constant, when each further order is half as
    /// likely beforehand. With no prior there is no evidence, and BIC stands in for it.
    pub(super) fn ln_posterior(&self) -> f64 {
        self.ln_evidence.unwrap_or(-0.5 * self.criteria.bic)
            - self.order as f64 * std::f64::consts::LN_2
    }
}

/// What a count adds to the log-likelihood and to the log-evidence.
#[derive(Clone, Copy, Default)]
struct Term {
    likelihood: f64,
    evidence: f64,
}

impl Term {
    /// That of some `contexts`. In the Dirichlet's evidence, the symbols that never followed cancel.
    fn sum(table: &Table, contexts: Range<usize>) -> Self {
        let (mut of_window, mut of_context) = (Recent([None; 64]), Recent([None; 64]));
        let mut sum = Self::default();
        for context in contexts.filter(|&context| table.row_at(context) == Row::Seen(context)) {
            let mut own = Self::default();
            for (symbol, count) in table.counts.successors(context) {
                let term = of_window.term(table.prior[symbol as usize], count);
                own.likelihood += term.likelihood;
                own.evidence += term.evidence;
            }
            let all = of_context.term(table.prior_total, table.counts.totals[context]);
            sum.likelihood += own.likelihood - all.likelihood;
            sum.evidence += own.evidence - all.evidence;
        }
        sum
    }
}

/// The terms that were met lately. In a large table, nearly all counts are small whole numbers.
struct Recent([Option<((f64, f64), Term)>; 64]);

impl Recent {
    #[inline]
    fn term(&mut self, prior: f64, count: f64) -> Term {
        let slot = &mut self.0[count as u32 as usize % 64];
        slot.take_if(|(key, _)| *key != (prior, count));
        let term = || Term { likelihood: count * count.ln(), evidence: ln_rising(prior, count) };
        slot.get_or_insert_with(|| ((prior, count), term())).1
    }
}
