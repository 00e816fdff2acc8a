//! Distributions of one number, by name.

use bda_core::distribution::*;
use bda_core::report::quoted;
use bda_core::require;

use super::{Call, DistributionSpec, usage};
use crate::Result;

/// The families that [`DistributionSpec::univariate`] knows, with their arguments.
pub const UNIVARIATE: &str = "beta(a,b), gamma(shape,rate), normal(mean,sd), student-t(df,location,scale), \
    log-normal(ln_mean,ln_sd), inverse-gamma(shape,scale), exponential(rate), lomax(shape,scale), \
    weibull(shape,scale), von-mises(mean,concentration), wrapped-cauchy(mean,concentration), \
    binomial(trials,p), poisson(rate), negative-binomial(r,p), \
    beta-binomial(trials,a,b)";

impl DistributionSpec {
    /// The distribution of one number that it spells.
    ///
    /// # Errors
    /// Unless each of its components is one of [`UNIVARIATE`], with valid arguments.
    pub fn univariate(&self) -> Result<Box<dyn Univariate>> {
        if let [(_, call)] = &self.components[..] {
            return univariate(call);
        }
        let parts = self.components.iter().map(|(weight, call)| Ok((*weight, univariate(call)?)));
        let (weights, parts): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        let is_uniform = parts.iter().all(|part| part.is_discrete() == parts[0].is_discrete());
        if !is_uniform {
            return Err(bda_core::Error::Invalid(
                "a mixture cannot join counts with densities".into(),
            )
            .into());
        }
        Ok(Box::new(Mixture::new(weights, parts)?))
    }
}

fn univariate(call: &Call) -> Result<Box<dyn Univariate>> {
    /// Reads the arguments under these names, and passes them to the family's `new`.
    macro_rules! new {
        ($family:ident($($name:ident $(as $convert:ident)?),+)) => {{
            let [$($name),+] = call.numbers([$(stringify!($name)),+])?;
            $($(let $name = $convert($name)?;)?)+
            Box::new($family::new($($name),+)?)
        }};
    }
    Ok(match call.name.as_str() {
        "beta" => new!(Beta(a, b)),
        "gamma" => new!(Gamma(shape, rate)),
        "normal" => new!(Normal(mean, sd)),
        "student-t" => new!(StudentT(df, location, scale)),
        "log-normal" => new!(LogNormal(ln_mean, ln_sd)),
        "inverse-gamma" => new!(InverseGamma(shape, scale)),
        "exponential" => new!(Exponential(rate)),
        "lomax" => new!(Lomax(shape, scale)),
        "weibull" => new!(Weibull(shape, scale)),
        "wrapped-cauchy" => new!(WrappedCauchy(mean, concentration)),
        "von-mises" => new!(VonMises(mean, concentration)),
        "binomial" => new!(Binomial(trials as whole, p)),
        "poisson" => new!(Poisson(rate)),
        "negative-binomial" => new!(NegativeBinomial(r, p)),
        "beta-binomial" => new!(BetaBinomial(trials as whole, a, b)),
        other => return Err(usage(format!("{} is not one of {UNIVARIATE}", quoted(other)))),
    })
}

fn whole(trials: f64) -> Result<u64> {
    let is_whole = (0.0..=2f64.powi(53)).contains(&trials) && trials.fract() == 0.0;
    Ok(require::that(is_whole, "trials", trials, "a whole number from 0 to 2^53")? as u64)
}
