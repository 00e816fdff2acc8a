//! The one error type of the crates for sequences, their models and their data.

/// Why a model could not be built, fitted or applied. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a value in the data is outside its domain.
    #[error(transparent)]
    Domain(#[from] crate::Error),
    /// A prior or posterior is improper.
    #[error("{0}")]
    Prior(String),
    /// A value in the data does not suit the rest of its row, or the options.
    #[error("row {row}, column {column} must be {expected}")]
    Cell {
        /// The row.
        row: usize,
        /// The column.
        column: usize,
        /// What is allowed.
        expected: String,
    },
    /// The data have no rows.
    #[error("the data have no rows")]
    NoRows,
    /// A row has another number of values than the first.
    #[error("row {row} has {given} values, but should have {expected}")]
    RowLength {
        /// The row.
        row: usize,
        /// Its number of values.
        given: usize,
        /// That of the others.
        expected: usize,
    },
    /// The data have another number of columns than the model.
    #[error("the model takes {expected} columns, but the data have {given}")]
    Width {
        /// The data's.
        given: usize,
        /// The model's.
        expected: usize,
    },
    /// The model cannot produce the data.
    #[error("row {row} has probability zero under the model, given the rows before it")]
    Impossible {
        /// The first row that cannot follow those before it.
        row: usize,
    },
    /// The data leave a state that was declared absorbing.
    #[error("row {row} leaves a state that was declared absorbing")]
    LeavesAbsorbing {
        /// The first row in another state.
        row: usize,
    },
    /// In continuous time, a row contradicts the one before it, which is at the same time.
    #[error("row {row} is at the same time as the row before it, and they cannot both hold")]
    Simultaneous {
        /// The later row.
        row: usize,
    },
    /// The time since the row before is not one that the model can take.
    #[error(
        "row {row} comes {elapsed} after the row before it, but times must rise, and by whole steps unless time is continuous"
    )]
    Interval {
        /// The later row.
        row: usize,
        /// The time between them.
        elapsed: f64,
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
    /// A fault in the future values that a forecast is conditional on. Its place is among those.
    #[error("in the future values, {0}")]
    Future(Box<Error>),
    /// The options of a fit clash, or name something that there is not, whatever the data.
    #[error("{0}")]
    Specification(String),
    /// Any other cause, in a sentence that names it.
    #[error("{0}")]
    Invalid(String),
}

#[cfg(feature = "serde_json")]
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Error {
    #[doc(hidden)]
    pub fn require_width(expected: usize, given: usize) -> Result<()> {
        if given == expected { Ok(()) } else { Err(Self::Width { given, expected }) }
    }

    /// Requires a forecast to have no more `steps` than the `limit` that the size of its model sets.
    #[doc(hidden)]
    pub fn require_few_steps(steps: usize, limit: usize) -> Result<()> {
        crate::ensure!(
            steps <= limit,
            "{steps} steps are too many: the limit for this model is {limit}"
        );
        Ok(())
    }

    /// The same message, as a fault in the options.
    #[doc(hidden)]
    pub fn in_specification(self) -> Self {
        Self::Specification(self.to_string())
    }

    /// The same message, after the `place` where it arose.
    #[doc(hidden)]
    pub fn within(self, place: &str) -> Self {
        let message = format!("{place}: {self}");
        if let Self::Specification(_) = self {
            Self::Specification(message)
        } else {
            Self::Invalid(message)
        }
    }

    /// The row of the data that is at fault, if one is.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::Domain(crate::Error::Value { row, .. })
            | Self::Cell { row, .. }
            | Self::Impossible { row }
            | Self::Interval { row, .. }
            | Self::Simultaneous { row }
            | Self::LeavesAbsorbing { row }
            | Self::UndefinedDensity { row } => Some(*row),
            _ => None,
        }
    }

    /// Restates the place at fault, for an error that was found in data derived from the caller's.
    #[must_use]
    #[doc(hidden)]
    pub fn relocated(
        mut self,
        to_row: impl Fn(usize) -> usize,
        to_column: impl Fn(usize) -> usize,
    ) -> Self {
        match &mut self {
            Self::Domain(crate::Error::Value { row, column, .. })
            | Self::Cell { row, column, .. } => {
                (*row, *column) = (to_row(*row), to_column(*column))
            }
            Self::Impossible { row }
            | Self::Interval { row, .. }
            | Self::Simultaneous { row }
            | Self::LeavesAbsorbing { row }
            | Self::UndefinedDensity { row } => *row = to_row(*row),
            Self::Column { column, .. } => *column = to_column(*column),
            _ => {}
        }
        self
    }
}

/// A result with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::sequences::Error::Invalid(format!($($message)+)));
        }
    };
}

/// Returns [`Error::Specification`] with a formatted message unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! usage {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::sequences::Error::Specification(format!($($message)+)));
        }
    };
}
