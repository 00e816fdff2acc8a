//! The columns that a command asks for.

/// What a column should hold.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    /// Numbers, with true and false as 1 and 0.
    Number,
    /// Any symbols, which are numbered in natural order.
    Symbol,
    /// Any symbols, which are numbered in order of appearance, as groups are.
    Name,
    /// Just these symbols, numbered in this order.
    Known(Vec<String>),
}

/// A column to read.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) kind: Kind,
}

impl Column {
    /// The column `name`, holding `kind`.
    pub(crate) fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }

    /// A column of numbers.
    pub(crate) fn number(name: impl Into<String>) -> Self {
        Self::new(name, Kind::Number)
    }
}
