//! The categorical family.

use super::delegate::{
    densities_of_one_state, draws_itself, fits_from, require_len, require_weight,
};
use super::kernels::checks::require_whole;
use super::kernels::lines::{Lines, SIDE_BY_SIDE};
use super::kernels::lookup::{tally, write_entries};
use super::kernels::with_columns;
use super::statistics::Weighted;
use super::{Constraints, Counts, Domain, Family, LogDensity, Parameter};
use crate::distribution::Categorical;
use crate::special::x_over_y;
use crate::{Result, Rows};

impl LogDensity for Categorical {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_whole(rows, 0, (self.probabilities().len() - 1) as f64, "the index of a symbol")
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let Some(mut lines) = (states.len() > 1).then(|| lines_for(states, rows)).flatten() else {
            return with_columns(states, rows, out).for_each(|(state, out)| {
                write_entries(state.ln_probabilities(), rows.column(0), out)
            });
        };
        for (states, out) in
            states.chunks(SIDE_BY_SIDE).zip(out.chunks_mut(SIDE_BY_SIDE * rows.len()))
        {
            lines.write_entries(states.iter().map(Self::ln_probabilities), out);
        }
    }
}

impl Family for Categorical {
    type Statistic = Counts;

    fits_from!(fit, shareable: ["probabilities"]);

    fn empty_statistic(&self) -> Counts {
        Counts::new(self.probabilities().len())
    }

    fn accumulate_states(states: &[Self], statistics: &mut [Counts], rows: Rows, weights: Rows) {
        let Some(mut lines) = lines_for(states, rows) else {
            for (state, statistic) in statistics.iter_mut().enumerate() {
                tally(&mut statistic.counts, rows.column(0), weights.column(state));
            }
            return;
        };
        for (first, group) in (0..).step_by(SIDE_BY_SIDE).zip(statistics.chunks_mut(SIDE_BY_SIDE)) {
            let weights = weights.columns(first..first + group.len());
            match group {
                [one] => lines.tally_one(&mut one.counts, weights.column(0)),
                _ => lines.tally(group.iter_mut().map(|each| &mut each.counts[..]), weights),
            }
        }
    }

    fn gradient(&self, seen: &Counts) -> Option<Vec<f64>> {
        Some(seen.counts.iter().zip(self.probabilities()).map(|(&n, &p)| x_over_y(n, p)).collect())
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

fn lines_for(states: &[Categorical], rows: Rows) -> Option<Lines> {
    Lines::new(rows.column(0), states.iter().map(|state| state.probabilities().len()).max()?)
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
