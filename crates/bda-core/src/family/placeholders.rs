//! Members to start a fit from, for the families that are plain distributions.

use nalgebra::{DMatrix, DVector};

use crate::Result;
use crate::distribution::{
    Beta, Categorical, Exponential, Gamma, LogNormal, MultivariateNormal, NegativeBinomial, Normal,
    Poisson, StudentT, VonMises, Weibull, WrappedCauchy,
};

macro_rules! defaults {
    ($($name:ident $arguments:tt;)+) => {$(
        impl Default for $name {
            #[doc = concat!("`new", stringify!($arguments), "`, as a placeholder for a fit.")]
            fn default() -> Self {
                Self::new $arguments.expect("the constants are valid")
            }
        }
    )+};
}

defaults! {
    Beta(1.0, 1.0);
    Exponential(1.0);
    Gamma(1.0, 1.0);
    LogNormal(0.0, 1.0);
    NegativeBinomial(1.0, 0.5);
    Normal(0.0, 1.0);
    Poisson(1.0);
    StudentT(5.0, 0.0, 1.0);
    VonMises(0.0, 1.0);
    Weibull(1.0, 1.0);
    WrappedCauchy(0.0, 0.1);
}

impl Categorical {
    /// The distribution in which all `symbols` are equally likely.
    ///
    /// # Errors
    /// If there are none.
    pub fn uniform(symbols: usize) -> Result<Self> {
        Self::new(vec![1.0 / symbols as f64; symbols])
    }
}

impl MultivariateNormal {
    /// Independent standard normals.
    ///
    /// # Errors
    /// If `dimension` is 0.
    pub fn standard(dimension: usize) -> Result<Self> {
        Self::new(DVector::zeros(dimension), DMatrix::identity(dimension, dimension))
    }
}
