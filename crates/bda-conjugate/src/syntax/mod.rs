//! Distributions and priors as people write them, such as `gamma(3, rate=5)`.
//!
//! ```
//! use bda_conjugate::PoissonPrior;
//! use bda_conjugate::syntax::single;
//!
//! let prior: PoissonPrior = single(&"gamma(3, rate=1/2)".parse()?, &Default::default())?;
//! assert_eq!(prior, PoissonPrior::new(3.0, 0.5)?);
//! # Ok::<(), bda_conjugate::Error>(())
//! ```

/// Returns [`Error::Specification`](crate::Error::Specification) unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::syntax::usage(format!($($message)+)));
        }
    };
}

mod call;
mod priors;
#[cfg(test)]
mod tests;
mod univariate;

pub use call::{Call, DistributionSpec, split_outside};
pub use priors::{Written, dirichlet_shapes, g_prior, mixture, single};
pub use univariate::UNIVARIATE;

fn usage(message: impl Into<String>) -> crate::Error {
    crate::Error::Specification(message.into())
}
