//! Stays that are not fitted.

use bda_core::family::Parameter;
use bda_core::{Family, LogDensity, Rows, Univariate};
use rand::Rng;

/// Any distribution of counts, as the length of stays that a fit leaves as it is.
///
/// ```
/// use bda_hmm::{Chain, KnownStay, distribution::Binomial};
///
/// let stays = vec![KnownStay(Binomial::new(8, 0.5)?); 2];
/// let chain = Chain::new([1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]])?.with_stays(stays)?;
/// assert_eq!(chain.dwell_times()[0], 5.0);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct KnownStay<D>(pub D);

impl<D: Univariate> LogDensity for KnownStay<D> {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.0.ln_pdf(row[0])
    }
}

impl<D: Univariate + Clone + 'static> Family for KnownStay<D> {
    type Statistic = [f64; 0];

    fn empty_statistic(&self) -> [f64; 0] {
        []
    }

    fn accumulate(&self, _: &mut [f64; 0], _: Rows, _: &[f64]) {}

    fn maximize(&self, _: &[f64; 0]) -> bda_core::Result<Self> {
        Ok(self.clone())
    }

    fn parameters(&self) -> Vec<Parameter> {
        Vec::new()
    }

    fn with_parameters(&self, _: &[f64]) -> bda_core::Result<Self> {
        Ok(self.clone())
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        row[0] = self.0.draw(rng);
    }

    fn marginal(&self, _: usize, _: &[f64]) -> Option<Box<dyn Univariate>> {
        Some(Box::new(self.0.clone()))
    }
}
