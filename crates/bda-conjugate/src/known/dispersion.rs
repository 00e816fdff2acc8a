//! The negative binomial with a known dispersion, and an exposure.

use bda_core::distribution::NegativeBinomial;
use bda_core::family::{Parameter, PoissonWithExposure, TrialTotals, exactly};
use bda_core::special::{ln_factorial, ln_rising};
use bda_core::{Family, LogDensity, Result, Rows, Univariate, require};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// Counts that vary more than a Poisson's. A row is a count and then its exposure, and the count is
/// negative binomial with `r` × exposure successes, so counts add up as their exposures do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KnownDispersion(pub NegativeBinomial);

impl KnownDispersion {
    /// The distribution of the count in this `exposure`.
    ///
    /// # Errors
    /// If the exposure is negative.
    #[doc(hidden)]
    pub fn count_in(&self, exposure: f64) -> Result<NegativeBinomial> {
        match exposure {
            0.0 => NegativeBinomial::new(1.0, 1.0),
            _ => NegativeBinomial::new(
                self.0.r() * require::positive("exposure", exposure)?,
                self.0.p(),
            ),
        }
    }
}

impl LogDensity for KnownDispersion {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.count_in(row[1]).map_or(0.0, |count| count.ln_pdf(row[0]))
    }

    fn width(&self) -> usize {
        2
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        PoissonWithExposure::default().check(rows)
    }
}

impl Family for KnownDispersion {
    type Statistic = TrialTotals;

    fn empty_statistic(&self) -> TrialTotals {
        TrialTotals::default()
    }

    fn accumulate(&self, totals: &mut TrialTotals, rows: Rows, weights: &[f64]) {
        for ((&count, exposure), &weight) in rows.column(0).iter().zip(rows.column(1)).zip(weights)
        {
            let successes = self.0.r() * exposure;
            if weight > 0.0 && successes > 0.0 && !count.is_nan() {
                totals.successes += weight * successes;
                totals.failures += weight * count;
                totals.ln_constant += weight * (ln_rising(successes, count) - ln_factorial(count));
            }
        }
    }

    fn maximize(&self, totals: &TrialTotals) -> Result<Self> {
        let successes = require::positive("the rows' weight", totals.successes)?;
        self.with_parameters(&[successes / (successes + totals.failures)])
    }

    fn parameters(&self) -> Vec<Parameter> {
        self.0.parameters().split_off(1)
    }

    /// A `p` of 0 would wait for ever, so it is taken as the least above that.
    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let [p] = exactly(values)?;
        NegativeBinomial::new(self.0.r(), require::probability("p", p)?.max(f64::MIN_POSITIVE))
            .map(Self)
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[0] = self.count_in(row[1]).map_or(f64::NAN, |count| count.draw(rng));
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let count = self.count_in(*row.get(1).filter(|_| response == 0)?).ok()?;
        Some(Box::new(count))
    }
}
