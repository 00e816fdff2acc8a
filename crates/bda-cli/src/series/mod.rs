//! What the commands for models of sequences share: the model file, data in a model's columns, and
//! pictures along time.

pub(crate) mod calendar;
mod data;
mod future;
pub(crate) mod pace;
mod per_row;
pub(crate) mod pictures;
mod saved;

pub(crate) use data::{Series, columns_to_read, explain, label};
pub(crate) use future::Future;
pub(crate) use per_row::{PerRow, RowLabels, write_per_row, write_value};
pub(crate) use saved::{ModelArgs, read_model};
