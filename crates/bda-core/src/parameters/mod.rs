//! The table of a model's parameters, and all that is written once on top of it.
//!
//! A model lists its [`Parameter`](crate::family::Parameter)s, whose values lie end to end. A
//! [`Restriction`] holds a value, ties it to another or gives it a prior, and [`Roles`] records those.
//! [`Coordinates`] map the values that are left free to the real line. There an [`Objective`] maximises
//! any [`Likelihood`] and finds its standard errors, which end as rows of [`Estimate`]s.

mod coordinates;
mod estimate;
mod objective;
mod roles;

#[doc(hidden)]
pub use coordinates::{Coordinates, Line};
pub use estimate::Estimate;
#[doc(hidden)]
pub use estimate::Link;
#[doc(hidden)]
pub use objective::{Likelihood, Objective};
pub use roles::Restriction;
#[doc(hidden)]
pub use roles::{Roles, values_of};
