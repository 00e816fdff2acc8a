//! The gamma family with a mass at zero.

use serde::ser::{Serialize, SerializeStruct};

use super::delegate::{boxed, densities_of_one_state, draws_from_marginal, exactly, fits_from};
use super::kernels::checks::require_non_negative;
use super::kernels::{derived, splat};
use super::{
    Bernoulli, Constraints, Domain, Family, LogDensity, LogMoments, Parameter, TrialTotals, gamma,
};
use crate::distribution::{Gamma, Mixture, PointMass};
use crate::simd::{self, Scratch, prelude::*};
use crate::{Result, Rows, Univariate, require};

const ZERO_PROBABILITY: &str = "zero_probability";

/// Values that are exactly 0 with some probability and otherwise gamma, such as rainfall or the
/// length of an animal's step.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct GammaWithZeros {
    positive: Gamma,
    zero: Bernoulli,
}

impl Serialize for GammaWithZeros {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("GammaWithZeros", 3)?;
        fields.serialize_field("shape", &self.positive.shape())?;
        fields.serialize_field("rate", &self.positive.rate())?;
        fields.serialize_field(ZERO_PROBABILITY, &self.zero.p())?;
        fields.end()
    }
}

deserialize_through_new!(GammaWithZeros { shape: f64, rate: f64, zero_probability: f64 });

impl GammaWithZeros {
    /// The member with these parameters.
    ///
    /// # Errors
    /// Unless `shape` and `rate` are positive and finite, and `zero_probability` is from 0 to 1.
    pub fn new(shape: f64, rate: f64, zero_probability: f64) -> Result<Self> {
        let zero = Bernoulli::new(require::probability(ZERO_PROBABILITY, zero_probability)?)?;
        Ok(Self { positive: Gamma::new(shape, rate)?, zero })
    }

    /// The distribution of the values above 0.
    pub fn positive(&self) -> Gamma {
        self.positive
    }

    /// The probability of exactly 0.
    pub fn zero_probability(&self) -> f64 {
        self.zero.p()
    }

    fn parts(states: &[Self]) -> (Vec<Bernoulli>, Vec<Gamma>) {
        states.iter().map(|state| (state.zero, state.positive)).unzip()
    }

    fn fit(
        states: &[Self],
        statistics: &[(TrialTotals, LogMoments)],
        constraints: &Constraints,
    ) -> Vec<Result<Self>> {
        let ((zeros, gammas), (totals, moments)) =
            (Self::parts(states), statistics.iter().copied().unzip::<_, _, Vec<_>, Vec<_>>());
        let zeros = constraints
            .fit_each(ZERO_PROBABILITY, &zeros, &totals, |_, pooled| Bernoulli::best(pooled));
        let fits = zeros.into_iter().zip(gamma::fit(&gammas, &moments, constraints)).zip(states);
        fits.map(|((zero, positive), state)| {
            Ok(Self { positive: positive?, zero: zero.unwrap_or(state.zero) })
        })
        .collect()
    }
}

/// Whether each value is 0, and the values with those made missing.
fn split(rows: Rows) -> (Scratch, Scratch) {
    let is_zero = derived!([rows.column(0)] => |[x]| x.simd_eq(0.0).select(splat(x, 1.0), x * 0.0));
    (is_zero, derived!([rows.column(0)] => |[x]| x.simd_gt(0.0).select(x, splat(x, f64::NAN))))
}

impl LogDensity for GammaWithZeros {
    densities_of_one_state!();

    fn check(&self, rows: Rows) -> Result<()> {
        require_non_negative(rows, 0)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        let ((zeros, gammas), (is_zero, positive)) = (Self::parts(states), split(rows));
        let mut of_zeros = Scratch::new(out.len());
        Bernoulli::write_state_ln_densities(&zeros, is_zero[..].into(), &mut of_zeros);
        Gamma::write_state_ln_densities(&gammas, positive[..].into(), out);
        simd::pass!(out, [&of_zeros] => |of_gamma, [of_zero]| of_gamma + of_zero);
    }
}

impl Family for GammaWithZeros {
    /// The zeros as successes, and the moments of the other values.
    type Statistic = (TrialTotals, LogMoments);

    fits_from!(Self::fit, shareable: ["shape", ZERO_PROBABILITY]);

    fn empty_statistic(&self) -> Self::Statistic {
        Default::default()
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        let ((zeros, gammas), (is_zero, positive)) = (Self::parts(states), split(rows));
        let (mut totals, mut moments): (Vec<_>, Vec<_>) = statistics.iter().copied().unzip();
        Bernoulli::accumulate_states(&zeros, &mut totals, is_zero[..].into(), weights);
        Gamma::accumulate_states(&gammas, &mut moments, positive[..].into(), weights);
        statistics
            .iter_mut()
            .zip(totals.into_iter().zip(moments))
            .for_each(|(old, new)| *old = new);
    }

    fn gradient(&self, (totals, moments): &Self::Statistic) -> Option<Vec<f64>> {
        Some([self.positive.gradient(moments)?, self.zero.gradient(totals)?].concat())
    }

    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = self.positive.parameters();
        parameters.push(Parameter::new(ZERO_PROBABILITY, [self.zero.p()], Domain::Probability));
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [shape, rate, zero_probability] = exactly(values)?;
        Self::new(shape, rate, zero_probability)
    }

    fn marginal(&self, response: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        let parts = vec![boxed(PointMass::new(0.0))?, Box::new(self.positive)];
        boxed(Mixture::new([self.zero.p(), 1.0 - self.zero.p()], parts)).filter(|_| response == 0)
    }

    draws_from_marginal!();

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.positive.spread(constraints)
    }
}
