//! Any prior density on one parameter, by quadrature.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use bda_core::distribution::Numerical;
use bda_core::family::{ln_densities, ln_likelihood};
use bda_core::{Family, Rows, Univariate};
use nalgebra::DMatrix;

use super::Compound;
use crate::{Error, Result};

type LnFactor = Arc<dyn Fn(f64) -> f64 + Send + Sync>;

/// A prior or posterior for one parameter, with any density. It need not be normalised, or proper.
///
/// ```
/// use bda_conjugate::{DensityPrior, ln_likelihood_function};
/// use bda_core::{Rows, Univariate, family::BinomialWithTrials};
///
/// let peaked = |p: f64| 0.5 + 5.0 * (1.0 - (p - 0.485).abs() / 0.1).max(0.0);
/// let prior = DensityPrior::new(move |p| peaked(p).ln(), 0.0, 1.0);
/// let births = ln_likelihood_function(&BinomialWithTrials::default(), Rows::from_row(&[437.0, 980.0]))?;
/// assert!((prior.update(births).distribution()?.median() - 0.449_460).abs() < 1e-6);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Clone)]
pub struct DensityPrior {
    /// The prior's log-density, and then the log-likelihood of each update.
    ln_factors: Vec<LnFactor>,
    range: (f64, f64),
    hints: Vec<f64>,
}

impl DensityPrior {
    /// The prior with density ∝ exp(`ln_density`) from `lower` to `upper`, which may be infinite.
    pub fn new(
        ln_density: impl Fn(f64) -> f64 + Send + Sync + 'static,
        lower: f64,
        upper: f64,
    ) -> Self {
        Self { ln_factors: vec![Arc::new(ln_density)], range: (lower, upper), hints: Vec::new() }
    }

    /// The prior that is this continuous distribution.
    pub fn from_distribution(distribution: impl Univariate + 'static) -> Self {
        let ((lower, upper), peaks) = (distribution.support(), distribution.turning_points());
        Self::new(move |x| distribution.ln_pdf(x), lower, upper).with_hints(&peaks)
    }

    /// The same prior, told of points at which it has a narrow spike or a jump.
    #[must_use]
    pub fn with_hints(mut self, points: &[f64]) -> Self {
        self.hints.extend(points);
        self
    }

    /// The posterior, given data with this log-likelihood.
    #[must_use]
    pub fn update(&self, ln_likelihood: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        let mut posterior = self.clone();
        // A steep likelihood would hide a peak of the prior, so those are found first.
        if let Some(prior) =
            (self.ln_factors.len() == 1).then(|| self.distribution().ok()).flatten()
        {
            posterior.hints.extend(prior.turning_points());
        }
        posterior.ln_factors.push(Arc::new(ln_likelihood));
        posterior
    }

    /// The normalised distribution of the parameter.
    ///
    /// # Errors
    /// If it is improper, or 0 everywhere.
    pub fn distribution(&self) -> Result<Numerical> {
        let (factors, (lower, upper)) = (self.ln_factors.clone(), self.range);
        let ln_density = move |x| factors.iter().map(|factor| factor(x)).sum();
        Ok(Numerical::new_with_hints(ln_density, lower, upper, &self.hints)?)
    }

    /// ln p(data), for data with this log-likelihood.
    ///
    /// # Errors
    /// If the prior is improper, or the data are impossible under it.
    pub fn ln_evidence(
        &self,
        ln_likelihood: impl Fn(f64) -> f64 + Send + Sync + 'static,
    ) -> Result<f64> {
        let before = self.distribution()?.ln_normalizer();
        Ok(self.update(ln_likelihood).distribution()?.ln_normalizer() - before)
    }

    /// The distribution of a new value, which has the distribution `given` the parameter.
    ///
    /// # Errors
    /// If the prior is improper, or `given` fails at its median.
    pub fn predictive<D: Univariate + 'static>(
        &self,
        given: impl Fn(f64) -> bda_core::Result<D> + Send + Sync + 'static,
    ) -> Result<Compound> {
        Compound::new(self.distribution()?, given)
    }
}

impl Debug for DensityPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        to.debug_struct("DensityPrior").field("range", &self.range).finish_non_exhaustive()
    }
}

/// The log-likelihood of `rows`, as a function of the one parameter of `family`. It is −∞ outside
/// that parameter's domain. Each call is a pass over the distinct rows.
///
/// # Errors
/// If the family has several parameters, or cannot produce the rows.
pub fn ln_likelihood_function<'a, F: Family, R: Into<Rows<'a>>>(
    family: &F,
    rows: R,
) -> Result<impl Fn(f64) -> f64 + Clone + Send + Sync + 'static + use<F, R>> {
    let (family, rows) = (family.clone(), rows.into());
    let size: usize = family.parameters().iter().map(|parameter| parameter.values.len()).sum();
    if size != 1 {
        return Err(Error::Invalid(format!("the family has {size} parameters, but must have 1")));
    }
    crate::rows::check(&family, rows, false)?;
    let tally = Arc::new(Tally::new(rows));
    Ok(move |parameter| {
        let member = family.with_parameters(&[parameter]);
        member.and_then(|member| tally.ln_likelihood(&member)).unwrap_or(f64::NEG_INFINITY)
    })
}

/// Rows with their repeats counted. Counts have few distinct values, however many there are.
struct Tally {
    single: DMatrix<f64>,
    repeated: DMatrix<f64>,
    /// One for each repeated row.
    copies: Vec<f64>,
}

impl Tally {
    fn new(rows: Rows) -> Self {
        let bits = |&row: &usize| rows.row(row).map(f64::to_bits);
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_unstable_by(|a, b| bits(a).cmp(bits(b)));
        let equals = order.chunk_by(|a, b| bits(a).eq(bits(b)));
        let (single, repeated): (Vec<_>, Vec<_>) = equals.partition(|equal| equal.len() == 1);
        let firsts = |sets: &[&[usize]]| {
            DMatrix::from_fn(sets.len(), rows.width(), |set, column| {
                rows.column(column)[sets[set][0]]
            })
        };
        let copies = repeated.iter().map(|equal| equal.len() as f64).collect();
        Self { single: firsts(&single), repeated: firsts(&repeated), copies }
    }

    fn ln_likelihood(&self, member: &impl Family) -> bda_core::Result<f64> {
        let terms = ln_densities(member, &self.repeated)?.into_iter().zip(&self.copies);
        Ok(ln_likelihood(member, &self.single)?
            + terms.map(|(term, copies)| term * copies).sum::<f64>())
    }
}
