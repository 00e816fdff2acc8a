//! The description of a family that every fitting method works from.

use rand::Rng;

use super::kernels::checks::require_finite;
use super::{Constraints, Parameter, Regression, Statistic};
use crate::{Error, Result, Rows, Univariate};

/// A density over one row of data.
///
/// A row holds the [`responses`](Self::responses) first, and then any columns that the density is
/// conditional on, such as trials, an exposure or predictors.
pub trait LogDensity {
    /// The log-density of a row, with every constant. Missing responses are integrated out, so a
    /// row with none gives 0; the other methods never pass such a row to this one.
    fn ln_density(&self, row: &[f64]) -> f64;

    /// The number of columns in a row.
    fn width(&self) -> usize {
        1
    }

    /// The number of leading columns that the density describes.
    fn responses(&self) -> usize {
        self.width()
    }

    /// How many earlier states the density depends on, beside the present one.
    ///
    /// With a memory of m and K states, the methods for several states have a column for each of the
    /// K^(m + 1) paths, numbered with the present state as the leading digit. Given only a column for
    /// each state, and in every other method, the earlier states are taken to be the present one.
    fn memory(&self) -> usize {
        0
    }

    /// Requires that every value is missing, or of a kind that the family can produce.
    ///
    /// # Errors
    /// [`Error::Value`] for a value that is not. By default that is an infinite one.
    fn check(&self, rows: Rows) -> Result<()> {
        (0..rows.width()).try_for_each(|column| require_finite(rows, column))
    }

    /// Writes each row's log-density to `out`, for rows that pass [`check`](Self::check).
    fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
        let mut row = Vec::with_capacity(rows.width());
        for (index, out) in out.iter_mut().enumerate() {
            row.clear();
            row.extend(rows.row(index));
            let is_missing = row[..self.responses()].iter().all(|x| x.is_nan());
            *out = if is_missing { 0.0 } else { self.ln_density(&row) };
        }
    }

    /// [`write_ln_densities`](Self::write_ln_densities) for several states, into a column of `out`
    /// each. A family overrides it when the states can share work, such as ln x.
    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64])
    where
        Self: Sized,
    {
        for (state, out) in states.iter().zip(out.chunks_exact_mut(rows.len().max(1))) {
            state.write_ln_densities(rows, out);
        }
    }
}

/// A density that can be fitted to weighted rows.
pub trait Family: LogDensity + Clone + Send + Sync + 'static {
    /// What the fit needs to know of the rows.
    type Statistic: Statistic;

    /// The statistic of no rows.
    fn empty_statistic(&self) -> Self::Statistic;

    /// Adds `rows`, each with its weight, to `statistic`. A row with no response adds nothing, and
    /// nor does one of weight 0, whatever it holds.
    fn accumulate(&self, statistic: &mut Self::Statistic, rows: Rows, weights: &[f64]);

    /// The member that fits `statistic` best or, with no closed form, no worse than `self` does.
    ///
    /// # Errors
    /// If the statistic determines no member, as when it has no weight.
    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self>;

    /// The parameters that [`maximize`](Self::maximize) fits.
    fn parameters(&self) -> Vec<Parameter>;

    /// The member with these values: those of [`parameters`](Self::parameters), end to end.
    ///
    /// # Errors
    /// If a value is outside its domain.
    fn with_parameters(&self, values: &[f64]) -> Result<Self>;

    /// Fills in the responses of `row` with a draw, given its other columns.
    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]);

    /// The distribution of one response, given the columns of `row` that are not responses.
    /// Forecasts and residuals need it.
    fn marginal(&self, _response: usize, _row: &[f64]) -> Option<Box<dyn Univariate>> {
        None
    }

    /// Whether [`marginal`](Self::marginal) reads the responses too, as a multinomial's does for
    /// its number of trials.
    fn marginal_reads_responses(&self) -> bool {
        false
    }

    /// The derivative of the weighted log-likelihood by each value of [`parameters`](Self::parameters),
    /// from a `statistic` that this member accumulated. It need only be right along changes that stay
    /// within each domain.
    ///
    /// It is optional. Without it, gradients and standard errors take differences of the densities,
    /// which costs two more passes over the rows for each value.
    fn gradient(&self, _statistic: &Self::Statistic) -> Option<Vec<f64>> {
        None
    }

    /// [`gradient`](Self::gradient) for several states, end to end.
    fn gradient_of_states(states: &[Self], statistics: &[Self::Statistic]) -> Option<Vec<f64>> {
        let each = states.iter().zip(statistics).map(|(state, seen)| state.gradient(seen));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    }

    /// [`accumulate`](Self::accumulate) for several states, with a column of `weights` each.
    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        for (index, (state, statistic)) in states.iter().zip(statistics).enumerate() {
            state.accumulate(statistic, rows, weights.column(index));
        }
    }

    /// The M-step of several states together. A state whose statistic determines nothing stays as
    /// it is.
    ///
    /// # Errors
    /// If the family cannot meet a constraint. By default it can hold all of a state's parameters
    /// or none, and share none.
    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        if let Some(name) = constraints.shared.first() {
            return Err(Error::Invalid(format!("this family cannot share its {name}")));
        }
        let step = |(index, (state, statistic)): (usize, (&Self, _))| {
            let Some((name, _)) = constraints.held.iter().find(|(_, of)| *of == index) else {
                return Ok(state.maximize(statistic).unwrap_or_else(|_| state.clone()));
            };
            if state.parameters().iter().all(|each| constraints.holds(&each.name, index)) {
                return Ok(state.clone());
            }
            Err(Error::Invalid(format!("this family cannot hold its {name} and fit the rest")))
        };
        states.iter().zip(statistics).enumerate().map(step).collect()
    }

    /// For a family with a [`memory`](LogDensity::memory): the regression on the rest of a row that a path of
    /// `states` amounts to, the present one first. Forecasts need it.
    fn along_path(_states: &[&Self]) -> Option<Regression> {
        None
    }

    /// How wide the density is at its narrowest, in multiples of the floors: 1 or less means that
    /// it has collapsed onto them. `None` for a family whose likelihood is bounded.
    fn spread(&self, _constraints: &Constraints) -> Option<f64> {
        None
    }
}
