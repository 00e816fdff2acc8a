//! What `posterior`, `compare`, `shrink` and `changepoints` share: the choice of family, and the
//! reading of its columns.

mod inline;
mod options;

use anyhow::Error;
pub(crate) use inline::{is_inline, shield_inline};
pub(crate) use options::{ColumnOptions, ModelOptions};

use bda_data::Table;

/// Restates an error in the lines of the `table` that the rows came from.
pub(crate) fn locate(error: bda_conjugate::Error, table: Option<&Table>) -> Error {
    match table {
        Some(table) => table.locate(error.into()).into(),
        None => error.into(),
    }
}
