//! The categorical family.

use super::delegate::{
    Weighted, densities_of_one_state, draws_itself, fits_from, require_len, require_weight,
};
use super::kernels::lookup::{add_entries, index};
use super::{Constraints, Counts, Domain, Family, LogDensity, Parameter};
use crate::distribution::Categorical;
use crate::{Result, Rows};

impl LogDensity for Categorical {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        let symbols = self.probabilities().len() as f64;
        rows.require(0, "the index of a symbol", |x| (x >= 0.0) & (x < symbols) & (x == x.floor()))
    }

    fn add_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let tables: Vec<_> = states.iter().map(Self::ln_probabilities).collect();
        add_entries(&tables, rows.column(0), out);
    }
}

impl Family for Categorical {
    type Statistic = Counts;

    fits_from!(fit, shareable: ["probabilities"]);

    fn empty_statistic(&self) -> Counts {
        Counts::new(self.probabilities().len())
    }

    fn accumulate_states(_: &[Self], statistics: &mut [Counts], rows: Rows, weights: Rows) {
        // Several states at once, so that a run of one symbol does not wait on a single counter.
        let symbols = rows.column(0);
        let (fours, rest) = statistics.as_chunks_mut::<4>();
        let (twos, last) = rest.as_chunks_mut::<2>();
        let mut weights = (0..weights.width()).map(|state| weights.column(state));
        fours.iter_mut().for_each(|four| tally(four, symbols, &mut weights));
        twos.iter_mut().for_each(|two| tally(two, symbols, &mut weights));
        last.iter_mut().for_each(|one| tally(std::array::from_mut(one), symbols, &mut weights));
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

/// Counts `symbols` for `N` states, with the next `N` columns of `weights`.
fn tally<'a, const N: usize>(
    statistics: &mut [Counts; N],
    symbols: &[f64],
    weights: &mut impl Iterator<Item = &'a [f64]>,
) {
    let len = statistics[0].counts.len();
    let mut states = statistics.each_mut().map(|statistic| {
        (&mut statistic.counts[..len], &weights.next().unwrap_or_default()[..symbols.len()])
    });
    for (row, &symbol) in symbols.iter().enumerate() {
        let at = index(symbol);
        if at < len && !symbol.is_nan() {
            for (counts, weights) in &mut states {
                counts[at] += weights[row];
            }
        }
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
