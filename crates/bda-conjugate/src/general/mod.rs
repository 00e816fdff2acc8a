//! Beyond the named pairs: any exponential family, any prior density on one parameter, and any
//! prior over a finite set.

mod compound;
mod density;
mod exponential_family;
mod finite;

pub use compound::Compound;
pub use density::{DensityPrior, ln_likelihood_function};
pub use exponential_family::{ExponentialFamily, NaturalPrior, NaturalTotals};
pub use finite::FinitePrior;
