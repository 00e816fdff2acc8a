//! Probability distributions.

/// A distribution over single numbers.
pub trait Univariate: std::fmt::Debug + Send + Sync {
    /// The log of the density, or of the probability if the distribution is discrete.
    fn ln_pdf(&self, x: f64) -> f64;
    /// P(X ≤ x).
    fn cdf(&self, x: f64) -> f64;
    /// P(X > x), accurate in the upper tail.
    fn sf(&self, x: f64) -> f64;
    /// The least x with P(X ≤ x) ≥ `p`.
    fn quantile(&self, p: f64) -> f64;
}
