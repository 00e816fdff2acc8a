//! Families whose mean depends on other columns.

mod centred;
mod collinear;
mod generalized;
mod least_squares;
mod line;
mod linear;
mod logit;
mod multivariate;
mod newton;
mod ordinal;
mod responses;

pub use centred::{CentredAutoregression, PathMoments};
pub use collinear::dependent_columns;
pub use generalized::{GeneralizedRegression, Response};
pub use least_squares::semidefinite_factor;
pub use linear::Regression;
pub use logit::{CategoricalRegression, LogitRegression, MultinomialRegression};
pub use multivariate::{MultivariateRegression, Noise, Residuals};
pub use newton::NewtonStep;
pub use ordinal::OrdinalRegression;
