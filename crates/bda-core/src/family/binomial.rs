//! The binomial family, with the number of trials in a column.

use serde::{Deserialize, Serialize};

use super::delegate::{boxed, densities_of_one_state, draws_from_marginal, fits_from};
use super::kernels::checks::require_counts;
use super::kernels::counts::given;
use super::kernels::split::Split;
use super::kernels::{derived, weighted_sums, with_columns};
use super::{Bernoulli, Constraints, Family, LogDensity, Parameter, Statistic, TrialTotals};
use crate::distribution::Binomial;
use crate::simd::Scratch;
use crate::{Error, Result, Rows, Univariate};

/// Successes in trials that each succeed with probability `p`. A row is the successes and then the
/// trials, and is missing if either is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BinomialWithTrials(Bernoulli);

impl BinomialWithTrials {
    /// The member whose probability of success is `p`.
    ///
    /// # Errors
    /// Unless `p` is from 0 to 1.
    pub fn new(p: f64) -> Result<Self> {
        Bernoulli::new(p).map(Self)
    }

    /// The probability of success in one trial.
    pub fn p(&self) -> f64 {
        self.0.p()
    }

    fn fit(
        states: &[Self],
        totals: &[TrialTotals],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        constraints.fit_each("p", states, totals, |_, pooled| Bernoulli::best(pooled).map(Self))
    }
}

/// Each row's trials and failures, both missing where the row is.
fn trials_and_failures(rows: Rows) -> (Scratch, Scratch) {
    let (successes, trials) = (rows.column(0), rows.column(1));
    (given(trials, successes), derived!([trials, successes] => |[n, y]| n - y))
}

impl LogDensity for BinomialWithTrials {
    densities_of_one_state!();

    fn width(&self) -> usize {
        2
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        require_counts(rows, 0)?;
        require_counts(rows, 1)?;
        let successes = rows.column(0);
        successes.iter().zip(rows.column(1)).position(|(y, n)| y > n).map_or(Ok(()), |row| {
            let expected = "at most the number of trials";
            Err(Error::Value { row, column: 0, value: successes[row], expected })
        })
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (trials, failures) = trials_and_failures(rows);
        let counts = [rows.column(0), &failures];
        let split = Split::new(&trials, &counts);
        for (state, out) in with_columns(states, rows, out) {
            split.write_ln_densities(
                [&[state.p(), 1.0 - state.p()], &state.0.ln_chances()],
                None,
                out,
            );
        }
    }
}

impl Family for BinomialWithTrials {
    type Statistic = TrialTotals;

    fits_from!(Self::fit, shareable: ["p"]);

    fn empty_statistic(&self) -> TrialTotals {
        TrialTotals::default()
    }

    fn accumulate_states(_: &[Self], statistics: &mut [TrialTotals], rows: Rows, weights: Rows) {
        let (trials, failures) = trials_and_failures(rows);
        let constants = Split::new(&trials, &[rows.column(0), &failures]).into_ln_coefficients();
        let columns = [&failures, rows.column(0), &constants];
        for (state, totals) in statistics.iter_mut().enumerate() {
            let (_, [failures, successes, ln_constant]) =
                weighted_sums(weights.column(state), columns);
            totals.merge(&TrialTotals { successes, failures, ln_constant });
        }
    }

    fn gradient(&self, totals: &TrialTotals) -> Option<Vec<f64>> {
        self.0.gradient(totals)
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.0.parameters()
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        self.0.with_parameters(values).map(Self)
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let trials = row.get(1).filter(|&&trials| response == 0 && trials >= 0.0)?;
        boxed(Binomial::new(*trials as u64, self.p()))
    }

    draws_from_marginal!();
}
