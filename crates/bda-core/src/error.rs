//! The crate's one error type.

/// What was wrong with a parameter or with the data.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter lies outside its domain.
    #[error("{name} is {value}, but must be {expected}")]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// What was given.
        value: f64,
        /// What is allowed, such as "positive and finite".
        expected: &'static str,
    },
    /// A value in the data is not one that the family can produce.
    #[error("row {row}, column {column} is {value}, but must be {expected}")]
    Value {
        /// The row, counted from 0.
        row: usize,
        /// The column, counted from 0.
        column: usize,
        /// What was given.
        value: f64,
        /// What is allowed, such as "a whole number, 0 or more".
        expected: &'static str,
    },
    /// Probabilities do not sum to 1.
    #[error("the {name} sum to {sum}, but must sum to 1")]
    Sum {
        /// What they are, in the plural.
        name: &'static str,
        /// Their sum.
        sum: f64,
    },
    /// A symmetric matrix is singular, or has a negative eigenvalue.
    #[error("the {name} is not positive definite")]
    NotPositiveDefinite {
        /// The matrix's name.
        name: &'static str,
    },
    /// No row has both a value and a weight.
    #[error("there are no observations to fit")]
    NoObservations,
    /// Sizes disagree, as the sentence says.
    #[error("{0}")]
    Shape(String),
    /// Any other cause, in a sentence that names it.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Restates the place of a bad value, found in a block that starts at `row` and `column`.
    #[must_use]
    #[doc(hidden)]
    pub fn offset(mut self, rows: usize, columns: usize) -> Self {
        if let Self::Value { row, column, .. } = &mut self {
            *row += rows;
            *column += columns;
        }
        self
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
