//! A saved model, and applying it to data.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bda_model::{Column, ExtraColumns, Model, ModelFile, Warning};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{Series, told};
use crate::common::Common;
use crate::failure::{note, usage};
use crate::report::Report;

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
    pub(crate) file: ModelFile,
    /// What became of the start, if it has been hedged.
    hedged: Option<Warning>,
    /// What `--labels` says, if it is given.
    labels: Option<String>,
}

impl ModelArgs {
    pub(crate) fn read(&self) -> Result<Applied> {
        let ModelFile { model, index } = ModelFile::load(&self.model)?;
        let (model, hedged) =
            if self.initial == Start::Hedged { model.for_new_data() } else { (model, None) };
        Ok(Applied { file: ModelFile { model, index }, hedged, labels: self.labels.clone() })
    }
}

impl Applied {
    /// The same, with any `--step-length` between the rows that it forecasts or simulates.
    pub(crate) fn with_step_length(self, length: Option<f64>) -> Result<Self> {
        let model = length.into_iter().try_fold(self.file.model, Model::with_step_length)?;
        Ok(Self { file: ModelFile { model, ..self.file }, ..self })
    }

    /// The column of labels to read from data that `have` some columns, if there is one.
    pub(crate) fn label_column(&self, have: impl Fn(&str) -> bool) -> Result<Option<Column>> {
        let (column, warning) = self.file.model.labels_to_read(self.labels.as_deref(), have)?;
        warning.into_iter().for_each(note);
        Ok(column)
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
        let extra = ExtraColumns { labels: self.labels.as_deref(), weights };
        let (series, warning) = self.file.read_with(path, &common.read, extra)?;
        warning.into_iter().for_each(note);
        Ok(told(series))
    }

    /// A report that opens by naming the `task`, the model and the data.
    pub(crate) fn report(&self, task: &str, series: &Series) -> Report {
        let mut report = Report::new(format!("{task}: {}", self.file.model.title()));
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
