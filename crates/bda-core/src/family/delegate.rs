//! Built-in families work on all states at once. This gives them the methods for a single state.

use super::{Constraints, Family};
use crate::{Error, Result, Univariate};

/// `ln_density` and `write_ln_densities`, from `write_state_ln_densities`.
macro_rules! densities_of_one_state {
    () => {
        fn ln_density(&self, row: &[f64]) -> f64 {
            let mut out = [0.0];
            self.write_ln_densities($crate::Rows::from_row(row), &mut out);
            out[0]
        }

        fn write_ln_densities(&self, rows: $crate::Rows, out: &mut [f64]) {
            Self::write_state_ln_densities(std::slice::from_ref(self), rows, out);
        }
    };
}

/// `accumulate` from `accumulate_states`, and both M-steps from `$fit`, which gives each state's
/// new value or the reason that it has none. The states may share any parameter in `$shareable`.
macro_rules! fits_from {
    ($fit:path, shareable: $shareable:expr) => {
        fn accumulate(&self, statistic: &mut Self::Statistic, rows: $crate::Rows, weights: &[f64]) {
            let statistics = std::slice::from_mut(statistic);
            Self::accumulate_states(std::slice::from_ref(self), statistics, rows, weights.into());
        }

        fn maximize(&self, statistic: &Self::Statistic) -> $crate::Result<Self> {
            let (states, statistics) =
                (std::slice::from_ref(self), std::slice::from_ref(statistic));
            $crate::family::delegate::require_weight(
                $crate::family::statistics::Weighted::total_weight(statistic),
            )?;
            $fit(states, statistics, &$crate::family::Constraints::default()).remove(0)
        }

        fn maximize_states(
            states: &[Self],
            statistics: &[Self::Statistic],
            constraints: &$crate::family::Constraints,
        ) -> $crate::Result<Vec<Self>> {
            constraints.require_shareable(&$shareable)?;
            let fits = $fit(states, statistics, constraints).into_iter().zip(states);
            Ok(fits.map(|(fit, state)| fit.unwrap_or_else(|_| state.clone())).collect())
        }
    };
}

/// `draw_row` and `marginal`, for a family whose members are univariate distributions.
macro_rules! draws_itself {
    () => {
        draws_itself!(by $crate::Univariate::draw);
    };
    (by $draw:path) => {
        fn draw_row(&self, rng: &mut dyn rand::Rng, row: &mut [f64]) {
            row[0] = $draw(self, rng);
        }

        fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn $crate::Univariate>> {
            $crate::family::delegate::boxed(Ok(self.clone())).filter(|_| response == 0)
        }
    };
}

/// `draw_row`, for a family with one response, from its `marginal`. With none, the draw is missing.
macro_rules! draws_from_marginal {
    () => {
        fn draw_row(&self, rng: &mut dyn rand::Rng, row: &mut [f64]) {
            row[0] = self.marginal(0, row).map_or(f64::NAN, |marginal| match marginal.circle() {
                Some(circle) => circle.wrap(marginal.draw(rng), 0.0),
                None => marginal.draw(rng),
            });
        }
    };
}

pub(super) use {densities_of_one_state, draws_from_marginal, draws_itself, fits_from};

pub(super) fn boxed(marginal: Result<impl Univariate + 'static>) -> Option<Box<dyn Univariate>> {
    Some(Box::new(marginal.ok()?))
}

/// `maximize` from `maximize_states`, for a `statistic` that has this `weight`.
pub(super) fn maximize_alone<F: Family>(
    state: &F,
    statistic: &F::Statistic,
    weight: f64,
) -> Result<F> {
    require_weight(weight)?;
    let (states, statistics) = (std::slice::from_ref(state), std::slice::from_ref(statistic));
    Ok(F::maximize_states(states, statistics, &Constraints::default())?.remove(0))
}

pub(super) fn require_weight(weight: f64) -> Result<()> {
    if weight > 0.0 { Ok(()) } else { Err(Error::NoObservations) }
}

/// The argument of `with_parameters`, for a family that has `N` numbers.
pub fn exactly<const N: usize>(values: &[f64]) -> Result<[f64; N]> {
    require_len(values, N)?;
    Ok(std::array::from_fn(|index| values[index]))
}

pub(super) fn require_len(values: &[f64], len: usize) -> Result<()> {
    if values.len() == len {
        return Ok(());
    }
    Err(Error::Shape(format!("{} values were given for {len} parameters", values.len())))
}
