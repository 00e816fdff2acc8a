//! Families whose mean depends on other columns.

mod centred;
mod collinear;
mod generalized;
mod least_squares;
mod line;
mod linear;
mod responses;

pub use centred::{CentredAutoregression, PathMoments};
pub use collinear::dependent_columns;
pub use generalized::{GeneralizedRegression, NewtonStep, Response};
pub use least_squares::semidefinite_factor;
pub use linear::Regression;
