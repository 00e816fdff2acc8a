//! The categorical family.

use std::hint::select_unpredictable;

use super::delegate::{
    Weighted, densities_of_one_state, draws_itself, fits_from, require_len, require_weight,
};
use super::kernels::lookup::{SmallIndices, add_entries, index};
use super::kernels::with_columns;
use super::{Constraints, Counts, Domain, Family, LogDensity, Parameter};
use crate::distribution::Categorical;
use crate::simd::Scratch;
use crate::{Result, Rows, dispatch};

impl LogDensity for Categorical {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        let symbols = self.probabilities().len() as f64;
        rows.require(0, "the index of a symbol", |x| (x >= 0.0) & (x < symbols) & (x == x.floor()))
    }

    fn add_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let tables =
            with_columns(states, rows, out).map(|(state, out)| (state.ln_probabilities(), out));
        if states
            .iter()
            .all(|state| state.probabilities().len() <= SmallIndices::MISSING.min(rows.len()))
        {
            SmallIndices::new(rows.column(0)).add_entries(tables);
        } else {
            tables.for_each(|(table, out)| add_entries(table, rows.column(0), out));
        }
    }
}

impl Family for Categorical {
    type Statistic = Counts;

    fits_from!(fit, shareable: ["probabilities"]);

    fn empty_statistic(&self) -> Counts {
        Counts::new(self.probabilities().len())
    }

    fn accumulate_states(_: &[Self], statistics: &mut [Counts], rows: Rows, weights: Rows) {
        let symbols = rows.column(0);
        for (first, statistics) in (0..).step_by(8).zip(statistics.chunks_mut(8)) {
            let weights = weights.columns(first..first + statistics.len());
            let few_symbols = 4 * statistics[0].counts.len() <= symbols.len();
            match statistics.len() {
                5.. if few_symbols => tally_together::<8>(statistics, symbols, weights),
                2.. if few_symbols => tally_together::<4>(statistics, symbols, weights),
                _ => tally_apart(statistics, symbols, weights),
            }
        }
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::new("probabilities", self.probabilities(), Domain::Simplex)]
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        require_len(values, self.probabilities().len())?;
        Self::new(values.to_vec())
    }

    draws_itself!();
}

fn tally_apart(statistics: &mut [Counts], symbols: &[f64], weights: Rows) {
    for (state, statistic) in statistics.iter_mut().enumerate() {
        for (&symbol, weight) in symbols.iter().zip(weights.column(state)) {
            let observed = !symbol.is_nan();
            // Selects, not a branch, which gaps would make unpredictable.
            let at = select_unpredictable(observed, index(symbol), 0);
            statistic.counts[at] +=
                f64::from_bits(select_unpredictable(observed, weight.to_bits(), 0));
        }
    }
}

/// Counts for up to `N` states side by side, so that a row costs one vector addition.
fn tally_together<const N: usize>(statistics: &mut [Counts], symbols: &[f64], weights: Rows) {
    let len = statistics[0].counts.len();
    let mut table = Scratch::filled(N * (len + 1), 0.0);
    let table = table.as_chunks_mut::<N>().0;
    let columns: [_; N] = std::array::from_fn(|state| weights.column(state % weights.width()));
    dispatch!(_ => add_rows(table, symbols, columns));
    for (state, statistic) in statistics.iter_mut().enumerate() {
        statistic.counts.iter_mut().zip(&*table).for_each(|(count, all)| *count += all[state]);
    }
}

/// The last line of `table` takes the missing symbols.
#[inline(always)]
fn add_rows<const N: usize>(table: &mut [[f64; N]], symbols: &[f64], mut columns: [&[f64]; N]) {
    for column in &mut columns {
        *column = &column[..symbols.len()];
    }
    let spare = (table.len() - 1) as f64;
    for (row, &symbol) in symbols.iter().enumerate() {
        let line = &mut table[index(if symbol < spare { symbol } else { spare })];
        *line = std::array::from_fn(
            #[inline(always)]
            |state| line[state] + columns[state][row],
        );
    }
}

pub(super) fn fit(
    states: &[Categorical],
    counts: &[Counts],
    constraints: &Constraints,
) -> Vec<Result<Categorical>> {
    constraints.fit_each("probabilities", states, counts, |_, pooled| {
        let total = pooled.total_weight();
        require_weight(total)?;
        Categorical::new(pooled.counts.iter().map(|count| count / total).collect::<Vec<_>>())
    })
}
