//! A saved model, and applying it to data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bda_hmm::model::{IndexColumns, Model, ModelFile, NamedHmm};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::data::{Series, columns_to_read};
use crate::common::Common;
use crate::failure::note;
use crate::input::{Reader, read_whole};
use crate::limits;
use crate::report::{Report, counted};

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
    /// The names of the columns that it describes, which come first in its data.
    pub(crate) responses: Vec<String>,
    /// The number of sequences that its start was fitted to, if the start has been hedged.
    hedged_from: Option<usize>,
}

impl ModelArgs {
    pub(crate) fn read(&self) -> Result<Applied> {
        let ModelFile { model, index } = read_model(&self.model)?;
        let (model, hedged_from) = match model {
            Model::Hmm(named) if self.initial == Start::Hedged => {
                let sequences = named.fitted_sequences().filter(|_| named.hmm().states() > 1);
                (Model::Hmm(named.for_new_data()), sequences)
            }
            model => (model, None),
        };
        let responses = model.columns().into_iter().filter(|column| column.is_response);
        Ok(Applied {
            responses: responses.map(|column| column.name).collect(),
            model,
            index,
            hedged_from,
        })
    }
}

impl Applied {
    /// Reads the model's columns from `path`.
    pub(crate) fn data(&self, path: &Path, common: &Common) -> Result<Series> {
        self.weighted_data(path, common, None)
    }

    /// Reads the model's columns from `path`, and any column of `weights`.
    pub(crate) fn weighted_data(
        &self,
        path: &Path,
        common: &Common,
        weights: Option<&str>,
    ) -> Result<Series> {
        let columns = columns_to_read(self.model.columns());
        let reader = Reader::open_for(path, &common.read.remembering(&self.index), &columns)?;
        Series::load(reader, columns, weights, self.model.kind() == "mixture")
    }

    /// A report that opens by naming the `task`, the model and the data.
    pub(crate) fn report(&self, task: &str, series: &Series) -> Report {
        let mut report = Report::new(format!("{task}: {}", title(&self.model)));
        report.line(format!("Data: {}", series.table.describe()));
        if let Some(remark) = self.start_remark() {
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
        if let Some(remark) = self.start_remark() {
            note(format!("the start was {remark}"));
        }
    }

    fn start_remark(&self) -> Option<String> {
        let sequences = counted(self.hedged_from?, "sequence");
        Some(format!("fitted to {sequences}, so hedged toward even; --initial fitted keeps it"))
    }
}

/// The kind and size of a model, such as `hidden Markov model with 2 states`.
pub(crate) fn title(model: &Model) -> String {
    match model {
        Model::Hmm(named) if named.hmm().chain().is_independent() => {
            format!("mixture of {}", counted(named.hmm().states(), "component"))
        }
        Model::Hmm(named) => {
            format!("hidden Markov model with {}", counted(named.hmm().states(), "state"))
        }
        Model::Markov(named) => {
            let symbols = counted(named.symbols.len(), "symbol");
            format!("Markov chain of order {} on {symbols}", named.chain.order())
        }
        Model::StateSpace(named) => {
            format!("state-space model with {}", counted(named.model.dimensions(), "dimension"))
        }
    }
}

/// What to call each state: its label, or else its number.
pub(crate) fn state_names(named: &NamedHmm) -> Vec<String> {
    let numbers = || (1..=named.hmm().states()).map(|number| number.to_string()).collect();
    named.state_names().map_or_else(numbers, <[String]>::to_vec)
}
