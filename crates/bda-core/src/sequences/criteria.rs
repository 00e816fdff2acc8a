//! The figures by which fitted models are compared.

use serde::Serialize;

/// A fitted model's likelihood, and that likelihood penalised for its size.
///
/// They compare between models only when the same rows were counted. A state-space fit takes its AIC
/// and BIC from its profile likelihood, which counts them all.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Criteria {
    /// The log-likelihood of the rows counted.
    pub ln_likelihood: f64,
    /// The number of free parameters.
    pub n_parameters: usize,
    /// The number of rows counted.
    pub n_observations: usize,
    /// Akaike's criterion, 2p − 2 ln L. Lower is better.
    pub aic: f64,
    /// Schwarz's criterion, p ln n − 2 ln L. Lower is better.
    pub bic: f64,
}

impl Criteria {
    /// Works out the criteria from the likelihood and the sizes.
    pub fn new(ln_likelihood: f64, n_parameters: usize, n_observations: usize) -> Self {
        let penalised = |cost: f64| cost * n_parameters as f64 - 2.0 * ln_likelihood;
        let (aic, bic) = (penalised(2.0), penalised((n_observations.max(1) as f64).ln()));
        Self { ln_likelihood, n_parameters, n_observations, aic, bic }
    }
}
