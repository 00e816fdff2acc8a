//! Families: distributions that can be fitted to weighted rows.

mod constraints;
mod parameter;
mod traits;

pub use constraints::Constraints;
pub use parameter::{Domain, Parameter};
pub use traits::{Family, LogDensity, Statistic};
