//! Whether counts vary too much for a Poisson.
//!
//! Given their total, Poisson counts of one rate are multinomial, and negative binomial ones are
//! Dirichlet-multinomial. Neither depends on the rate, so their likelihood ratio tests the
//! dispersion alone.

use bda_core::Rows;
use bda_core::log_space::ln_add_exp;
use bda_core::numeric::maximize;
use bda_core::special::{ln_beta_binomial, ln_binomial, ln_rising};

use crate::{Error, Result};

/// A log-likelihood ratio that Poisson counts reach once in about 10,000 samples.
const DECISIVE: f64 = 6.9;
/// The share of neighbouring rows that may have a change or an outlier between them.
const UNLIKE_PAIRS: f64 = 0.01;
/// So many pairs give a dispersion to about a hundredth.
const MOST_PAIRS: usize = 20_000;
/// The range of ln(variance / mean − 1) that is searched.
const LN_EXCESS: (f64, f64) = (-4.6, 25.0);

/// How much more some counts vary than a Poisson's would. A row is a count and then its exposure.
///
/// ```
/// use bda_conjugate::Overdispersion;
/// use bda_core::Rows;
///
/// let visits_then_exposures = [0.0, 31.0, 2.0, 0.0, 12.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// let rows = Rows::from_columns(&visits_then_exposures, 2);
/// assert!(Overdispersion::within_groups(&[rows]).require_poisson().is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overdispersion {
    /// The variance of a count over its mean, which is 1 for a Poisson.
    pub variance_ratio: f64,
    /// The log-likelihood of a negative binomial with that ratio, less that of a Poisson.
    pub ln_likelihood_ratio: f64,
}

fn observed(rows: Rows<'_>) -> impl Iterator<Item = (f64, f64)> + Clone {
    let pairs = rows.column(0).iter().copied().zip(rows.column(1).iter().copied());
    pairs.filter(|&(count, exposure)| count >= 0.0 && exposure > 0.0)
}

impl Overdispersion {
    /// Measures it within `groups` that each have their own rate, by Pearson's statistic.
    ///
    /// # Panics
    /// Unless the rows have two columns.
    #[doc(hidden)]
    pub fn within_groups(groups: &[Rows]) -> Self {
        let add = |sums: [f64; 3], (count, exposure)| {
            [sums[0] + count, sums[1] + exposure, sums[2] + 1.0]
        };
        let totals = groups.iter().map(|rows| (*rows, observed(*rows).fold([0.0; 3], add)));
        let groups: Vec<_> = totals.filter(|(_, [count, ..])| *count > 0.0).collect();
        let (mut pearson, mut df) = (0.0, 0.0);
        for &(rows, [count, exposure, len]) in &groups {
            let rate = count / exposure;
            pearson +=
                observed(rows).map(|(y, e)| (y - rate * e).powi(2) / (rate * e)).sum::<f64>();
            df += len - 1.0;
        }
        let variance_ratio = if df > 0.0 { pearson / df } else { 1.0 };
        // Within two standard errors of 1, the likelihood is not worth a pass over the rows.
        if (variance_ratio - 1.0) * (0.5 * df).sqrt() < 2.0 {
            return Self { variance_ratio, ln_likelihood_ratio: 0.0 };
        }
        let ln_ratio = |&(rows, [count, exposure, _]): &(Rows, [f64; 3])| {
            let r = count / exposure / (variance_ratio - 1.0);
            let term = |(y, e): (f64, f64)| {
                if y > 1.0 { ln_rising(r * e, y) - y * (r * e).ln() } else { 0.0 }
            };
            observed(rows).map(term).sum::<f64>() - term((count, exposure))
        };
        Self { variance_ratio, ln_likelihood_ratio: groups.iter().map(ln_ratio).sum() }
    }

    /// Measures it between the neighbouring `rows` of a series, whose rate may change now and then.
    /// The ratio is that at the overall rate, and is at least 1.01.
    ///
    /// # Panics
    /// Unless the rows have two columns.
    #[doc(hidden)]
    pub fn in_series(rows: Rows) -> Self {
        let (count, exposure) =
            observed(rows).fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
        let neighbours = observed(rows).zip(observed(rows).skip(1));
        let pairs: Vec<_> = neighbours.filter(|(first, second)| first.0 + second.0 > 1.0).collect();
        let stride = pairs.len().div_ceil(MOST_PAIRS).max(1);
        let ln_likelihood = |ln_pair: &dyn Fn([f64; 2], [f64; 2]) -> f64| {
            let term = |&((y, e), (z, f)): &((f64, f64), (f64, f64))| {
                ln_add_exp(ln_pair([y, z], [e, f]), (UNLIKE_PAIRS / (y + z + 1.0)).ln())
            };
            pairs.iter().step_by(stride).map(term).sum::<f64>()
        };
        let poisson = ln_likelihood(&|[y, z], [e, f]| ln_binomial(y, z, e / (e + f)));
        let gain = |ln_excess: f64| {
            let r = count / exposure / ln_excess.exp();
            ln_likelihood(&|[y, z], [e, f]| ln_beta_binomial(y, z, r * e, r * f)) - poisson
        };
        // Both ends of the range are plateaus, which would mislead a search over all of it.
        let coarse =
            (0..=15).map(|step| LN_EXCESS.0 + (LN_EXCESS.1 - LN_EXCESS.0) * f64::from(step) / 15.0);
        let near = coarse
            .map(|at| (at, gain(at)))
            .fold((LN_EXCESS.0, 0.0), |a, b| if b.1 > a.1 { b } else { a });
        let best = maximize(gain, LN_EXCESS.0.max(near.0 - 2.0), near.0 + 2.0);
        // Each row is in two pairs, unless most pairs were passed over.
        let repeats = if stride == 1 { 2.0 } else { 1.0 };
        Self { variance_ratio: 1.0 + best.at.exp(), ln_likelihood_ratio: best.value / repeats }
    }

    /// Requires that the counts do not decisively reject the Poisson.
    ///
    /// # Errors
    /// [`Error::Overdispersed`] if they do.
    #[doc(hidden)]
    pub fn require_poisson(self) -> Result<()> {
        if self.ln_likelihood_ratio > DECISIVE {
            return Err(Error::Overdispersed { variance_ratio: self.variance_ratio });
        }
        Ok(())
    }
}
