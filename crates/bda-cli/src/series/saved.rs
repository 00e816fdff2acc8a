//! A saved model, and applying it to data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bda_model::{IndexColumns, Model, ModelFile, Warning};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::data::{Series, columns_to_read};
use crate::common::Common;
use crate::failure::{note, usage};
use crate::input::{Column, Reader, read_whole};
use crate::limits;
use crate::report::Report;

/// Reads a model file.
pub(crate) fn read_model(path: &Path) -> Result<ModelFile> {
    let text = read_whole(path, limits::MODEL_BYTES)?;
    if !text.trim_start().starts_with(['{', '[']) {
        bail!("{} is not a model file, which is JSON that `bda fit -o` writes", path.display());
    }
    text.parse().with_context(|| path.display().to_string())
}

/// The arguments that name a saved model.
#[derive(Debug, Args)]
pub(crate) struct ModelArgs {
    /// The model file
    model: PathBuf,

    /// How to use a start that was fitted to few sequences
    #[arg(long, value_name = "START", default_value = "hedged")]
    initial: Start,

    /// The column of known states, in some rows or all [default: the model's, if it needs one]
    #[arg(long, value_name = "COL")]
    labels: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Start {
    /// As if one more sequence had started anywhere
    Hedged,
    /// As it stands in the file
    Fitted,
}

/// A model that is ready for new data.
pub(crate) struct Applied {
    pub(crate) model: Model,
    pub(crate) index: IndexColumns,
    /// What became of the start, if it has been hedged.
    hedged: Option<Warning>,
    /// What `--labels` says, if it is given.
    labels: Option<String>,
}

impl ModelArgs {
    pub(crate) fn read(&self) -> Result<Applied> {
        let ModelFile { model, index } = read_model(&self.model)?;
        let (model, hedged) =
            if self.initial == Start::Hedged { model.for_new_data() } else { (model, None) };
        Ok(Applied { model, index, hedged, labels: self.labels.clone() })
    }
}

impl Applied {
    /// The same, with any `--step-length` between the rows that it forecasts or simulates.
    pub(crate) fn with_step_length(self, length: Option<f64>) -> Result<Self> {
        Ok(Self {
            model: length.into_iter().try_fold(self.model, Model::with_step_length)?,
            ..self
        })
    }

    /// The column of labels to read from data that `have` some columns, if there is one.
    pub(crate) fn label_column(&self, have: impl Fn(&str) -> bool) -> Result<Option<Column>> {
        let name = match (self.labels.as_deref(), self.model.label_column()) {
            (Some(""), _) | (None, None) => return Ok(None),
            (None, Some(name)) if !have(name) => {
                note(Warning::NoLabels { column: name.into() });
                return Ok(None);
            }
            (Some(name), _) | (None, Some(name)) => name,
        };
        Ok(columns_to_read(vec![self.model.labels_in(name)?]).pop())
    }

    /// Refuses `--labels`, for a command that reads no data.
    pub(crate) fn without_labels(self) -> Result<Self> {
        ensure!(self.labels.is_none(), usage("this command reads no data for --labels to be in"));
        Ok(self)
    }

    /// Reads the model's columns from `path`.
    pub(crate) fn data(&self, path: &Path, common: &Common) -> Result<Series> {
        self.weighted_data(path, common, None)
    }

    /// Reads the model's columns from `path`, and then any column of `weights`.
    pub(crate) fn weighted_data(
        &self,
        path: &Path,
        common: &Common,
        weights: Option<&str>,
    ) -> Result<Series> {
        let mut columns = columns_to_read(self.model.columns());
        let options = common.read.remembering(&self.index);
        let reader = Reader::open_for(path, &options, &columns)?;
        columns.extend(weights.map(Column::number));
        let labels = self.label_column(|name| reader.has(name))?;
        let is_labelled = labels.is_some();
        columns.extend(labels);
        let series = Series::new(reader.load_series(&columns)?, self.model.time_scale(), &options)?;
        Ok(if is_labelled { series.labelled_by_last_column() } else { series })
    }

    /// A report that opens by naming the `task`, the model and the data.
    pub(crate) fn report(&self, task: &str, series: &Series) -> Report {
        let mut report = Report::new(format!("{task}: {}", self.model.title()));
        report.line(format!("Data: {}", series.describe()));
        if let Some(remark) = &self.hedged {
            report.line(format!("Start: {remark}"));
        }
        report
    }

    /// As [`Common::present`]. JSON has no place for what became of the start, so a note says it.
    pub(crate) fn present(
        &self,
        common: &Common,
        json: &impl Serialize,
        report: impl FnOnce() -> Report,
    ) -> Result<()> {
        if common.json {
            self.note_start();
        }
        common.present(json, report)
    }

    /// Says what became of the start, where there is no report to say it.
    pub(crate) fn note_start(&self) {
        if let Some(remark) = &self.hedged {
            note(format!("the start was {remark}"));
        }
    }
}
