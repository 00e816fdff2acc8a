//! The mean of log-normal values, of which some may be 0.

use bda_core::distribution::{Beta, Mixture, PointMass};
use bda_core::log_space::ln_1p_exp;
use bda_core::{Rows, Univariate};

use crate::conjugate::tempered;
use crate::tabulated::{FINE_STEP, LogTabulated, Peak, Tabulated};
use crate::{BernoulliPrior, Conjugate, Error, NormalPrior, Result};

/// With fewer degrees of freedom, the mean's upper tail is too long to tabulate.
const LEAST_DF: f64 = 4.0;
/// The step of an inner integral, in sds.
const INNER_STEP: f64 = 0.9;

/// The posterior of amounts whose logs are normal, or that are 0, such as revenue per visitor.
///
/// ```
/// use bda_conjugate::{BernoulliPrior, LogNormalPosterior, NormalPrior};
/// use bda_core::Univariate;
///
/// let spent: Vec<f64> = (0..1000).map(|row| if row % 10 == 0 { 20.0 + f64::from(row % 70) } else { 0.0 }).collect();
/// let zeros = BernoulliPrior::new(1.0, 1.0)?;
/// let posterior = LogNormalPosterior::new(&NormalPrior::reference(), Some(&zeros), &spent)?;
/// assert!((posterior.mean()?.median() - 5.0).abs() < 0.1);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LogNormalPosterior {
    /// That of the logs of the values above 0.
    pub logs: NormalPrior,
    /// That of the probability of 0, if the values can be 0.
    pub zeros: Option<BernoulliPrior>,
    /// ln p(values), if the priors are proper.
    pub ln_evidence: Option<f64>,
}

impl LogNormalPosterior {
    /// Updates the prior of the `logs`, and that of the probability of `zeros` if there may be any.
    ///
    /// # Errors
    /// If a value is negative or infinite, or is 0 and there is no prior for that.
    pub fn new(logs: &NormalPrior, zeros: Option<&BernoulliPrior>, values: &[f64]) -> Result<Self> {
        Self::weighted(logs, zeros, values, 1.0)
    }

    /// The same, with each value counting for this `weight` in the posterior.
    pub(crate) fn weighted(
        logs: &NormalPrior,
        zeros: Option<&BernoulliPrior>,
        values: &[f64],
        weight: f64,
    ) -> Result<Self> {
        let (expected, least) = match zeros {
            Some(_) => ("finite, and 0 or more", 0.0),
            None => ("positive and finite", 0f64.next_up()),
        };
        Rows::from(values).require(0, expected, |x| (least..f64::INFINITY).contains(&x))?;
        let ln_values: Vec<f64> = values.iter().filter(|x| **x > 0.0).map(|x| x.ln()).collect();
        let are_zero: Vec<f64> =
            values.iter().filter(|x| !x.is_nan()).map(|x| f64::from(*x == 0.0)).collect();
        let of_zeros = zeros.map_or(Ok(0.0), |prior| prior.ln_evidence(&are_zero));
        let parts = logs.ln_evidence(&ln_values).ok().zip(of_zeros.ok());
        Ok(Self {
            logs: tempered(logs, (&ln_values).into(), weight)?,
            zeros: zeros.map(|prior| tempered(prior, (&are_zero).into(), weight)).transpose()?,
            ln_evidence: parts.map(|(logs, zeros)| logs + zeros - ln_values.iter().sum::<f64>()),
        })
    }

    /// The distribution of a new value. Its moments are as those of the [`mean`](Self::mean).
    ///
    /// # Errors
    /// If the posterior is improper.
    pub fn predictive(&self) -> Result<Box<dyn Univariate>> {
        let ln_value = self.logs.predictive()?;
        let step = 0.5 * FINE_STEP * ln_value.scale();
        let table = Tabulated::covering([ln_value.location(); 2], step, &|x| ln_value.ln_pdf(x));
        let positive = Box::new(LogTabulated(table));
        let Some(zero) = self.zeros.map(|zeros| zeros.mean()).transpose()? else {
            return Ok(positive);
        };
        let parts: Vec<Box<dyn Univariate>> = vec![Box::new(PointMass::new(0.0)?), positive];
        Ok(Box::new(Mixture::new([zero.p(), 1.0 - zero.p()], parts)?))
    }

    /// The distribution of the values' mean, P(not 0) exp(μ + σ²/2), by quadrature.
    ///
    /// Its far tail is so heavy that it has no moments. Those given leave out the last 10⁻⁷ of its
    /// probability, and are `None` where that would matter.
    ///
    /// # Errors
    /// If the posterior is improper, or rests on fewer than five values above 0.
    pub fn mean(&self) -> Result<impl Univariate + Clone + use<>> {
        let too_few = || {
            Error::improper(
                &"of the mean",
                "it needs five values above 0 that differ, or a prior worth as many",
            )
        };
        let location =
            self.logs.location().ok().filter(|of| of.df() >= LEAST_DF).ok_or_else(too_few)?;
        let (df, variance) = (location.df(), *self.logs.sd()?.square());
        let typical = 2.0 * variance.scale() / df;
        let count = typical / location.scale().powi(2);
        // The density of μ + σ²/2, by an integral over ln σ².
        let of_positive = |x: f64| {
            let joint = |ln_variance: f64| {
                let own = ln_variance.exp();
                let gap = x - location.location() - 0.5 * own;
                variance.ln_pdf(own) + 0.5 * (ln_variance - count * gap * gap / own)
            };
            let guess = (2.0 * (x - location.location())).max(typical).ln();
            Tabulated::around(Peak::near(guess, (2.0 / df).sqrt()), 0.6, INNER_STEP, &joint)
                .ln_mass()
        };
        let sd = (typical / count + 0.5 * typical * typical / df).sqrt();
        let guess = Peak::near(location.location() + 0.5 * typical, sd);
        let table = match self.zeros.map(|zeros| zeros.p()).transpose()? {
            None => Tabulated::around(guess, 2.0 * sd, FINE_STEP, &of_positive),
            Some(zeros) => with_zeros(zeros, guess, &of_positive),
        };
        Ok(LogTabulated(table))
    }
}

/// The density of x + ln(1 − p), where x has a peak like `guess` and p is the probability of `zeros`.
fn with_zeros(zeros: Beta, guess: Peak, ln_density: &dyn Fn(f64) -> f64) -> Tabulated {
    let (a, b) = (zeros.a(), zeros.b());
    let (logit, logit_sd) = ((a / b).ln(), (1.0 / a + 1.0 / b).sqrt());
    let (shift, shift_sd) = (ln_1p_exp(logit), logit_sd * a / (a + b));
    let convolved = |sum: f64| {
        let joint = |logit: f64| {
            a * logit - (a + b) * ln_1p_exp(logit) + ln_density(sum + ln_1p_exp(logit))
        };
        // The search starts where two normals of these widths would share the distance.
        let share = shift_sd.powi(2) / (shift_sd.powi(2) + guess.sd.powi(2));
        let start = (shift + share * (guess.at - shift - sum)).max(0.01 * shift).exp_m1().ln();
        Tabulated::around(
            Peak::near(start, logit_sd * (1.0 - share).sqrt().max(1e-6)),
            0.6,
            INNER_STEP,
            &joint,
        )
        .ln_mass()
    };
    let sd = guess.sd.hypot(shift_sd);
    Tabulated::around(Peak::near(guess.at - shift, sd), 2.0 * sd, FINE_STEP, &convolved)
}
