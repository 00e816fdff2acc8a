//! The crate's one error type.

/// Why an inference has no answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a value in the data lies outside its domain.
    #[error(transparent)]
    Core(#[from] bda_core::Error),
    /// A prior or posterior does not integrate to 1, so it has no summaries and no evidence.
    #[error("{distribution} is improper: {cause}")]
    Improper {
        /// The distribution, as it is displayed.
        distribution: String,
        /// What it lacks.
        cause: &'static str,
    },
    /// The data cannot tell a predictor's coefficient from the others.
    #[error("predictor {predictor} is constant, or collinear with those before it")]
    Collinear {
        /// The predictor, counted from 0.
        predictor: usize,
    },
    /// A value in the data does not suit the rest of its row, or the options.
    #[error("row {row}, column {column} must be {expected}")]
    Cell {
        /// The row, counted from 0.
        row: usize,
        /// The column, counted from 0.
        column: usize,
        /// What is allowed.
        expected: String,
    },
    /// A written prior or an option is wrong, whatever the data.
    #[error("{0}")]
    Specification(String),
    /// Counts vary far more than a Poisson's do, so its intervals would be too narrow.
    #[error(
        "the counts vary {variance_ratio:.1} times as much as a Poisson's would, so its results would be overconfident: use negative-binomial"
    )]
    Overdispersed {
        /// Their variance over their mean.
        variance_ratio: f64,
    },
    /// Any other cause, such as sizes that disagree, in a sentence that names it.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Says that the parameter `name` is `value`, but must be `expected`.
    #[doc(hidden)]
    pub fn parameter(name: &'static str, value: f64, expected: &'static str) -> Self {
        bda_core::Error::Parameter { name, value, expected }.into()
    }

    pub(crate) fn improper(distribution: &dyn std::fmt::Display, cause: &'static str) -> Self {
        Self::Improper { distribution: distribution.to_string(), cause }
    }

    /// Restates the place of a bad value, found in a block that starts at `row`.
    #[must_use]
    #[doc(hidden)]
    pub fn offset(self, row: usize) -> Self {
        match self {
            Self::Core(error) => error.offset(row, 0).into(),
            other => other,
        }
    }
}

impl From<Error> for bda_core::sequences::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Core(error) => Self::Domain(error),
            Error::Cell { row, column, expected } => Self::Cell { row, column, expected },
            Error::Specification(cause) => Self::Specification(cause),
            other => Self::Prior(other.to_string()),
        }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
