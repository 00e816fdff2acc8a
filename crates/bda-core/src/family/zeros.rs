//! Any family of values from 0 up, with extra zeros.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::delegate::{
    boxed, densities_of_one_state, draws_from_marginal, maximize_alone, require_len,
};
use super::kernels::checks::require_non_negative;
use super::kernels::counts::usable_responses;
use super::kernels::{derived, splat, weighted_sums, with_columns, with_responses};
use super::statistics::Weighted;
use super::{
    Bernoulli, Constraints, Domain, Family, LogDensity, Parameter, Statistic, TrialTotals,
};
use crate::distribution::{Mixture, PointMass};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate, require};

const ZERO_PROBABILITY: &str = "zero_probability";
/// What a family of positive values expects.
pub(super) const POSITIVE: &str = "positive and finite, unless the family is given zeros=true";

/// Values that are exactly 0 with some probability, and otherwise come from the family `F`, such as
/// rainfall or the length of an animal's step. Counts are then zero-inflated: `F` may give a 0 too.
///
/// ```
/// use bda_core::distribution::Poisson;
/// use bda_core::family::{self, WithZeros};
///
/// let catches = [0.0, 0.0, 0.0, 9.0, 11.0, 0.0, 10.0, 0.0];
/// let fitted = family::fit(&WithZeros::<Poisson>::default(), &catches)?;
/// assert!((fitted.rest().rate() - 10.0).abs() < 0.001 && (fitted.zero_probability() - 0.625).abs() < 0.001);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WithZeros<F> {
    rest: F,
    zero: Bernoulli,
    is_count: bool,
}

impl<F: Family> WithZeros<F> {
    /// The member that gives 0 with `zero_probability`, and otherwise a draw from `rest`.
    ///
    /// # Errors
    /// Unless `zero_probability` is from 0 to 1.
    pub fn new(rest: F, zero_probability: f64) -> Result<Self> {
        let zero = Bernoulli::new(require::probability(ZERO_PROBABILITY, zero_probability)?)?;
        let is_count =
            rest.marginal(0, &vec![0.0; rest.width()]).is_some_and(|of| of.is_discrete());
        Ok(Self { rest, zero, is_count })
    }

    /// The distribution of the values that are not extra zeros.
    pub fn rest(&self) -> &F {
        &self.rest
    }

    /// The probability of an extra 0.
    pub fn zero_probability(&self) -> f64 {
        self.zero.p()
    }

    fn rests(states: &[Self]) -> Vec<F> {
        states.iter().map(|state| state.rest.clone()).collect()
    }

    /// Runs `task` on the rows that the rest describe: a density takes no 0, so those are missing.
    fn on_rest<T>(&self, rows: Rows, task: impl FnOnce(Rows) -> T) -> T {
        if self.is_count {
            return task(rows);
        }
        with_responses(
            rows,
            &derived!([rows.column(0)] => |[x]| x.simd_eq(0.0).select(splat(x, f64::NAN), x)),
            task,
        )
    }
}

impl<F: Family + Default> Default for WithZeros<F> {
    /// A placeholder for a fit.
    fn default() -> Self {
        Self::new(F::default(), 0.5).expect("one half is a probability")
    }
}

/// Turns the log-densities of the rest, in `out`, into those of the whole.
fn add_zeros(zero: Bernoulli, is_count: bool, values: &[f64], out: &mut [f64]) {
    let ([ln_extra, ln_other], ln_counted) = (zero.ln_chances(), f64::from(is_count).ln());
    simd::pass!(out, [values] => |of_rest, [x]| {
        let other = of_rest + ln_other;
        if x.simd_eq(0.0).all_false() {
            return simd::observed(x, other);
        }
        let (high, low) = ((other + ln_counted).max(ln_extra), (other + ln_counted).min(ln_extra));
        let gap = low - high;
        let either = high + simd::observed(gap, simd::ln_1p(simd::exp_nonpositive(gap)));
        simd::observed(x, x.simd_eq(0.0).select(either, other))
    });
}

/// Counts the extra zeros among `values`, and leaves in `out` the weight of each row that is not one.
/// At first `out` holds the log-densities of the rest, if they are counts.
fn split_weights(zero: Bernoulli, values: &[f64], weights: &[f64], out: &mut [f64]) -> TrialTotals {
    let p = zero.p();
    let extra = derived!([values, out] => |[x, of_rest]| {
        let share = splat(x, p) / simd::exp_nonpositive(of_rest.min(0.0)).mul_add(1.0 - p, p);
        x.simd_eq(0.0).select(share.simd_eq(share).select(share, splat(x, 1.0)), x * 0.0)
    });
    let other = derived!([&extra] => |[share]| -share + 1.0);
    simd::pass!(out, [&other, weights] => |_, [share, w]| simd::observed(share, share * w));
    let (_, [successes, failures]) = weighted_sums(weights, [&extra, &other]);
    TrialTotals { successes, failures, ln_constant: 0.0 }
}

impl<F: Family> LogDensity for WithZeros<F> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.rest.width()
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        require_non_negative(rows, 0)?;
        self.on_rest(rows, |rows| self.rest.check(rows))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let (Some(first), values) = (states.first(), usable_responses(rows)) else { return };
        first.on_rest(rows, |rows| F::write_state_ln_densities(&Self::rests(states), rows, out));
        for (state, out) in with_columns(states, rows, out) {
            add_zeros(state.zero, state.is_count, &values, out);
        }
    }
}

impl<F: Family> Family for WithZeros<F> {
    /// The extra zeros as successes, and the statistic of the other values.
    type Statistic = (TrialTotals, F::Statistic);

    fn empty_statistic(&self) -> Self::Statistic {
        (TrialTotals::default(), self.rest.empty_statistic())
    }

    fn accumulate(&self, statistic: &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let mut others = Scratch::filled(rows.len(), f64::NEG_INFINITY);
        if self.is_count {
            self.rest.write_ln_densities(rows, &mut others);
        }
        statistic.0.merge(&split_weights(self.zero, &usable_responses(rows), weights, &mut others));
        self.on_rest(rows, |rows| self.rest.accumulate(&mut statistic.1, rows, &others));
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.total_weight())
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let (totals, others): (Vec<_>, Vec<_>) = statistics.iter().cloned().unzip();
        let zeros: Vec<_> = states.iter().map(|state| state.zero).collect();
        let zeros = constraints
            .fit_each(ZERO_PROBABILITY, &zeros, &totals, |_, pooled| Bernoulli::best(pooled));
        let mut of_rest = constraints.clone();
        of_rest.shared.retain(|name| name != ZERO_PROBABILITY);
        of_rest.held.retain(|(name, _)| name != ZERO_PROBABILITY);
        let fits =
            F::maximize_states(&Self::rests(states), &others, &of_rest)?.into_iter().zip(zeros);
        let join = |((rest, zero), old): ((F, Result<_>), &Self)| Self {
            rest,
            zero: zero.unwrap_or(old.zero),
            ..*old
        };
        Ok(fits.zip(states).map(join).collect())
    }

    fn gradient(&self, (totals, others): &Self::Statistic) -> Option<Vec<f64>> {
        Some([self.rest.gradient(others)?, self.zero.gradient(totals)?].concat())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = self.rest.parameters();
        parameters.push(Parameter::new(ZERO_PROBABILITY, [self.zero.p()], Domain::Probability));
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let last = values.len().saturating_sub(1);
        require_len(values, last + 1)?;
        Self::new(self.rest.with_parameters(&values[..last])?, values[last])
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let parts = vec![boxed(PointMass::new(0.0))?, self.rest.marginal(response, row)?];
        boxed(Mixture::new([self.zero.p(), 1.0 - self.zero.p()], parts))
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.rest.spread(constraints)
    }
}

/// The fields of the rest, and one more. A binary format, which cannot flatten them, has a pair.
#[derive(Serialize, Deserialize)]
struct Fields<F> {
    #[serde(flatten)]
    rest: F,
    zero_probability: f64,
}

impl<F: Serialize> Serialize for WithZeros<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (rest, zero_probability) = (&self.rest, self.zero.p());
        if to.is_human_readable() {
            return Fields { rest, zero_probability }.serialize(to);
        }
        (rest, zero_probability).serialize(to)
    }
}

impl<'de, F: Family + Deserialize<'de>> Deserialize<'de> for WithZeros<F> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (rest, zero_probability) = if from.is_human_readable() {
            Fields::deserialize(from).map(|fields| (fields.rest, fields.zero_probability))?
        } else {
            Deserialize::deserialize(from)?
        };
        Self::new(rest, zero_probability).map_err(de::Error::custom)
    }
}
