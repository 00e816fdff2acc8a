//! What `posterior`, `compare`, `shrink` and `changepoints` share: the choice of family, and the
//! reading of its columns.

mod inline;
mod options;

use anyhow::{Error, Result};
use bda_conjugate::named::{FamilyName, Sample};
pub(crate) use inline::{is_inline, shield_inline};
pub(crate) use options::{ColumnOptions, ModelOptions};

use crate::input::Table;

/// The first `width` columns of `table`, once they are checked.
pub(crate) fn sample(family: FamilyName, table: &Table, width: usize) -> Result<Sample<'_>> {
    let columns = (0..width).map(|column| table.name(column).to_owned()).collect();
    let symbols = table.symbols(0).unwrap_or_default().to_vec();
    Sample::new(family, table.rows().columns(0..width), columns, symbols)
        .map_err(|error| locate(error, Some(table)))
}

/// Restates an error in the lines of the `table` that the rows came from.
pub(crate) fn locate(error: bda_conjugate::Error, table: Option<&Table>) -> Error {
    match (error, table) {
        (bda_conjugate::Error::Cell { row, column, expected }, Some(table)) => {
            table.bad_value(row, column, expected)
        }
        (bda_conjugate::Error::Core(error), Some(table)) => table.locate(error),
        (other, _) => other.into(),
    }
}
