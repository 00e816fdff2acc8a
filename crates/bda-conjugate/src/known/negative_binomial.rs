//! The negative binomial with a known number of successes.

use bda_core::distribution::{NegativeBinomial, Poisson};
use bda_core::family::{Domain, EventTotals, Parameter, TrialTotals, exactly};
use bda_core::special::ln_rising;
use bda_core::{Family, LogDensity, Result, Rows, Statistic, Univariate, require};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// The failures before a known number of successes, in trials that succeed with probability `p`.
/// With one success it is the geometric distribution.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "NegativeBinomial")]
pub struct KnownSuccesses(NegativeBinomial);

impl TryFrom<NegativeBinomial> for KnownSuccesses {
    type Error = bda_core::Error;

    fn try_from(any: NegativeBinomial) -> Result<Self> {
        require::that(any.r().fract() == 0.0, "r", any.r(), "a whole number")?;
        Self::new(any.r() as u64, any.p())
    }
}

impl KnownSuccesses {
    /// The member that waits for so many `successes`.
    ///
    /// # Errors
    /// Unless `successes` is from 1 to 2⁵³, and `p` is above 0 and at most 1.
    pub fn new(successes: u64, p: f64) -> Result<Self> {
        let successes = require::exact_count("successes", successes)? as f64;
        NegativeBinomial::new(require::positive("successes", successes)?, p).map(Self)
    }

    /// The successes that a row waits for.
    pub fn successes(&self) -> u64 {
        self.0.r() as u64
    }

    /// The probability of success.
    pub fn p(&self) -> f64 {
        self.0.p()
    }
}

impl LogDensity for KnownSuccesses {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.0.ln_density(row)
    }

    fn check(&self, rows: Rows) -> Result<()> {
        self.0.check(rows)
    }

    fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
        self.0.write_ln_densities(rows, out);
    }
}

impl Family for KnownSuccesses {
    type Statistic = TrialTotals;

    fn empty_statistic(&self) -> TrialTotals {
        TrialTotals::default()
    }

    fn accumulate(&self, statistic: &mut TrialTotals, rows: Rows, weights: &[f64]) {
        // A Poisson's totals are Σ w y, Σ w and −Σ w ln y!.
        let (mut totals, successes) = (EventTotals::default(), self.0.r());
        Poisson::default().accumulate(&mut totals, rows, weights);
        let counted =
            rows.column(0).iter().zip(weights).filter(|&(&y, &weight)| y > 0.0 && weight > 0.0);
        let ln_constant = match successes {
            1.0 => 0.0,
            _ => {
                totals.ln_constant
                    + counted.map(|(&y, weight)| weight * ln_rising(successes, y)).sum::<f64>()
            }
        };
        statistic.merge(&TrialTotals {
            successes: successes * totals.exposure,
            failures: totals.count,
            ln_constant,
        });
    }

    fn maximize(&self, totals: &TrialTotals) -> Result<Self> {
        let successes = require::positive("the rows' weight", totals.successes)?;
        self.with_parameters(&[successes / (successes + totals.failures)])
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::new("p", [self.p()], Domain::Probability)]
    }

    /// A `p` of 0 would wait for ever, so it is taken as the least above that.
    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [p] = exactly(values)?;
        Self::new(self.successes(), require::probability("p", p)?.max(f64::MIN_POSITIVE))
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[0] = self.0.draw(rng);
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self.0.marginal(response, row)
    }
}
