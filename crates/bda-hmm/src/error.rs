//! The crate's one error type.

/// Why a model could not be built, fitted or applied. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a value in the data is outside its domain.
    #[error(transparent)]
    Domain(#[from] bda_core::Error),
    /// The model cannot produce the data.
    #[error("row {row} has probability zero under the model, given the rows before it")]
    Impossible {
        /// The first row that cannot follow those before it.
        row: usize,
    },
    /// A family gave a log-density of NaN or +∞.
    #[error("the model's density at row {row} is infinite or not a number")]
    UndefinedDensity {
        /// The first such row.
        row: usize,
    },
    /// A column of the data cannot support the model, as when it has too few distinct values.
    #[error("column {column} {cause}")]
    Column {
        /// The column at fault.
        column: usize,
        /// The rest of the sentence.
        cause: String,
    },
    /// Any other cause, in a sentence that names it.
    #[error("{0}")]
    Invalid(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
