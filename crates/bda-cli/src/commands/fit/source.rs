//! The arguments that say what to fit a model to.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::common::Common;
use crate::failure::{quoted, usage};
use crate::input::{Column, Kind, Reader};
use crate::series::Series;
use crate::syntax::ColumnSpec;

#[derive(Debug, Args)]
pub(super) struct Source {
    /// The CSV file, or - for standard input
    pub(super) data: PathBuf,

    /// A column to model, as NAME[,NAME…][:FAMILY[(OPTIONS)]]; may repeat [default: the only one]
    #[arg(long = "column", value_name = "SPEC")]
    pub(super) columns: Vec<ColumnSpec>,

    /// Count only the rows after the first N of each sequence, so that models compare
    #[arg(long, value_name = "N")]
    pub(super) condition_on: Option<usize>,

    /// The column that gives each sequence's weight
    #[arg(long, value_name = "COL")]
    pub(super) weights: Option<String>,
}

impl Source {
    /// Opens the data, and gives the columns to model. With no `--column`, that is the only one
    /// that is not `taken` for another use.
    pub(super) fn open(
        &self,
        common: &Common,
        taken: &[&str],
    ) -> Result<(Reader, Vec<ColumnSpec>)> {
        let wanted: Vec<_> =
            self.columns.iter().flat_map(|spec| &spec.names).map(String::as_str).collect();
        let reader = Reader::open(&self.data, &common.read, &wanted)?;
        reader.require_distinct(wanted)?;
        let mut specs = self.columns.clone();
        if specs.is_empty() {
            let taken: Vec<_> = taken.iter().copied().chain(self.weights.as_deref()).collect();
            specs.push(ColumnSpec {
                names: vec![reader.column_or_only(None, &taken)?],
                family: None,
            });
        }
        Ok((reader, specs))
    }

    /// Reads the columns, as `kind`, for a model whose only `family` needs no naming.
    pub(super) fn load(
        &self,
        common: &Common,
        family: &str,
        kind: &Kind,
    ) -> Result<(Vec<String>, Series)> {
        let (reader, specs) = self.open(common, &[])?;
        let mut given = specs.iter().filter_map(|spec| spec.family.as_ref());
        if let Some(other) = given.find(|call| call.name != family || !call.named.is_empty()) {
            let name = quoted(&other.name);
            return Err(usage(format!(
                "this model's columns are plain {family}, so it cannot take {name}"
            )));
        }
        let names: Vec<_> = specs.into_iter().flat_map(|spec| spec.names).collect();
        let columns = names.iter().map(|name| Column::new(name, kind.clone())).collect();
        Ok((names, Series::load(reader, columns, self.weights.as_deref(), false)?))
    }
}
