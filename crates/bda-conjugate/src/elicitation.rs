//! Priors from what a person can state: two quantiles, or a mean and a standard deviation.
//!
//! ```
//! use bda_conjugate::elicitation::Elicit;
//! use bda_core::{Univariate, distribution::Beta};
//!
//! // Even odds that the rate is below 1 in 10,000, and nine to one that it is below 2 in 10,000.
//! let prior = Beta::from_quantiles([(0.5, 1e-4), (0.9, 2e-4)])?;
//! assert!((prior.cdf(2e-4) - 0.9).abs() < 1e-12);
//! # Ok::<(), bda_conjugate::Error>(())
//! ```

use bda_core::distribution::{Beta, Gamma, Normal};
use bda_core::numeric::find_increasing_root;
use bda_core::special::{gamma_quantile, logistic, logit, normal_quantile};
use bda_core::{Univariate, require};

use crate::{Error, Result};

/// A probability, and the value that the quantity is below with that probability.
pub type Quantile = (f64, f64);

/// How closely a solution must reproduce each tail, relatively.
const TOLERANCE: f64 = 1e-6;

/// A family of two parameters, whose member can be chosen by its properties.
pub trait Elicit: Sized {
    /// The member with these two quantiles, given in either order.
    ///
    /// # Errors
    /// Unless both are possible, and the greater probability goes with the greater value.
    fn from_quantiles(quantiles: [Quantile; 2]) -> Result<Self>;

    /// The member with this mean and standard deviation.
    ///
    /// # Errors
    /// If there is none.
    fn from_moments(mean: f64, sd: f64) -> Result<Self>;
}

impl Elicit for Normal {
    fn from_quantiles(quantiles: [Quantile; 2]) -> Result<Self> {
        let (mean, sd) = normal_through(ordered(quantiles, require::finite)?, |x| x);
        Ok(Self::new(mean, sd)?)
    }

    fn from_moments(mean: f64, sd: f64) -> Result<Self> {
        Ok(Self::new(mean, sd)?)
    }
}

impl Elicit for Gamma {
    fn from_quantiles(quantiles: [Quantile; 2]) -> Result<Self> {
        let quantiles @ [low, high] = ordered(quantiles, require::positive)?;
        // The rate meets the upper quantile; more shape then leaves less below the lower one.
        let member = |ln_shape: f64| {
            Self::new(ln_shape.exp(), gamma_quantile(ln_shape.exp(), high.0) / high.1).ok()
        };
        let miss = |ln_shape: f64| {
            member(ln_shape).map_or(f64::INFINITY.copysign(ln_shape), |it| -excess(&it, low))
        };
        let (_, ln_sd) = normal_through(quantiles, f64::ln);
        verified(
            find_increasing_root(miss, (-2.0 * ln_sd.ln()).max(0.0), 0.5).and_then(member),
            quantiles,
        )
    }

    fn from_moments(mean: f64, sd: f64) -> Result<Self> {
        let ratio = require::positive("mean", mean)? / require::positive("sd", sd)?;
        Ok(Self::new(ratio * ratio, ratio / sd)?)
    }
}

impl Elicit for Beta {
    fn from_quantiles(quantiles: [Quantile; 2]) -> Result<Self> {
        let quantiles @ [low, high] = ordered(quantiles, require::fraction)?;
        let (centre, logit_sd) = normal_through(quantiles, logit);
        // At each a + b the mean meets the upper quantile; a greater a + b then leaves less below
        // the lower one.
        let member = |ln_total: f64| {
            let with_mean = |logit: f64| {
                Self::new(ln_total.exp() * logistic(logit), ln_total.exp() * logistic(-logit)).ok()
            };
            let miss = |logit: f64| {
                with_mean(logit).map_or(f64::INFINITY.copysign(logit), |it| -excess(&it, high))
            };
            with_mean(find_increasing_root(miss, centre, logit_sd.min(1.0))?)
        };
        let miss = |ln_total: f64| {
            member(ln_total).map_or(f64::INFINITY.copysign(ln_total), |it| -excess(&it, low))
        };
        let start = centre.abs() - 2.0 * logit_sd.ln();
        verified(find_increasing_root(miss, start, 0.5).and_then(member), quantiles)
    }

    fn from_moments(mean: f64, sd: f64) -> Result<Self> {
        let (mean, sd) = (require::fraction("mean", mean)?, require::positive("sd", sd)?);
        let total = mean / sd * ((1.0 - mean) / sd) - 1.0;
        if total <= 0.0 {
            let most = (mean * (1.0 - mean)).sqrt();
            return Err(Error::Invalid(format!(
                "sd is {sd}, but a beta with mean {mean} has an sd below {most}"
            )));
        }
        Ok(Self::new(mean * total, (1.0 - mean) * total)?)
    }
}

/// The quantiles in rising order, once `check` has passed each value.
fn ordered(
    mut quantiles: [Quantile; 2],
    check: fn(&'static str, f64) -> bda_core::Result<f64>,
) -> Result<[Quantile; 2]> {
    for (p, value) in quantiles {
        require::fraction("a probability", p)?;
        check("a quantile", value)?;
    }
    quantiles.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [(low_p, low), (high_p, high)] = quantiles;
    if low_p < high_p && low < high {
        return Ok(quantiles);
    }
    Err(Error::Invalid(format!(
        "the quantiles {low_p}={low} and {high_p}={high} conflict: a greater probability needs a greater value"
    )))
}

/// The mean and sd of the normal that has these quantiles, once they are put on `scale`.
fn normal_through(quantiles: [Quantile; 2], scale: fn(f64) -> f64) -> (f64, f64) {
    let [(low_z, low), (high_z, high)] =
        quantiles.map(|(p, value)| (normal_quantile(p), scale(value)));
    let sd = (high - low) / (high_z - low_z);
    (if low_z.abs() < high_z.abs() { low - sd * low_z } else { high - sd * high_z }, sd)
}

/// How much too much lies below a quantile, as the log of a ratio of its smaller tail.
fn excess(distribution: &dyn Univariate, (p, value): Quantile) -> f64 {
    if p <= 0.5 {
        (distribution.cdf(value) / p).ln()
    } else {
        ((1.0 - p) / distribution.sf(value)).ln()
    }
}

fn verified<D: Univariate>(found: Option<D>, quantiles: [Quantile; 2]) -> Result<D> {
    let fits =
        |found: &D| quantiles.iter().all(|quantile| excess(found, *quantile).abs() < TOLERANCE);
    let [(low_p, low), (high_p, high)] = quantiles;
    found.filter(fits).ok_or_else(|| Error::Invalid(format!("the quantiles {low_p}={low} and {high_p}={high} need parameters beyond the range or precision of floating point")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_recovery<D: Elicit + Univariate>(truth: D, parameters: fn(&D) -> [f64; 2]) {
        let from_quantiles =
            |pair: [f64; 2]| D::from_quantiles(pair.map(|p| (p, truth.quantile(p))));
        let from_moments = D::from_moments(truth.mean().unwrap(), truth.sd().unwrap());
        for found in [from_quantiles([0.7, 0.2]), from_quantiles([1e-3, 0.02]), from_moments] {
            let found = found.unwrap_or_else(|error| panic!("{truth:?}: {error}"));
            let agree = |(got, expected): (&f64, f64)| (got / expected - 1.0).abs() < 1e-7;
            assert!(
                parameters(&found).iter().zip(parameters(&truth)).all(agree),
                "{found:?} for {truth:?}"
            );
        }
    }

    #[test]
    fn a_member_is_recovered_from_its_own_quantiles_and_moments() {
        for (a, b) in [(0.05, 0.2), (1.0, 1.0), (3.0, 1e12), (2e7, 5.0), (4e9, 1e9), (0.02, 900.0)]
        {
            check_recovery(Beta::new(a, b).unwrap(), |it| [it.a(), it.b()]);
            check_recovery(Gamma::new(a, b).unwrap(), |it| [it.shape(), it.rate()]);
        }
        check_recovery(Normal::new(-3.0, 0.2).unwrap(), |it| [it.mean(), it.sd()]);
    }

    #[test]
    fn impossible_beliefs_are_refused() {
        assert!(
            Normal::from_quantiles([(0.1, 2.0), (0.9, 1.0)])
                .unwrap_err()
                .to_string()
                .contains("conflict")
        );
        assert!(
            Beta::from_quantiles([(0.1, 0.5), (0.9, 1.5)]).unwrap_err().to_string().contains("1.5")
        );
        assert!(Beta::from_moments(0.5, 0.6).unwrap_err().to_string().contains("below 0.5"));
        assert!(Gamma::from_quantiles([(0.0, 1.0), (0.9, 2.0)]).is_err());
    }
}
