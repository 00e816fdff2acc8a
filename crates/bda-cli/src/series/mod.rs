//! What the commands for models of sequences share: the saved model, and lines for each row.

mod per_row;

mod saved;

pub(crate) use bda_data::Series;
pub(crate) use per_row::{PerRow, RowLabels, write_per_row, write_value};
pub(crate) use saved::ModelArgs;

use crate::failure::{note, warn};

/// Tells the user of anything that was assumed in reading a `series`.
pub(crate) fn told(series: Series) -> Series {
    series.table.warnings().iter().for_each(warn);
    series.unevenness().into_iter().for_each(note);
    series
}
