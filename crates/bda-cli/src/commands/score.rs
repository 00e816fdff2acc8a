//! `bda score`: the likelihood of data under a saved model.

use std::path::PathBuf;

use anyhow::Result;
use bda_model::Model;
use clap::Args;
use serde::{Serialize, Serializer};

use crate::common::Common;
use crate::failure::warn;
use crate::report::{Table, fixed};
use crate::series::{ModelArgs, Series};
use bda_data::Labels;

/// The most sequences that the report lists.
const LISTED: usize = 20;

/// Give the log-likelihood of data under a model
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda score model.json new.csv --sequence patient")]
pub(crate) struct Score {
    #[command(flatten)]
    model: ModelArgs,

    /// The data file, or - for standard input
    data: PathBuf,

    /// Count only the rows after the first N of each sequence, given those
    #[arg(long, value_name = "N", default_value_t = 0)]
    condition_on: usize,

    /// The column that gives each sequence's weight
    #[arg(long, value_name = "COL")]
    weights: Option<String>,
}

#[derive(Serialize)]
struct Findings<'a> {
    ln_likelihood: f64,
    n_observations: usize,
    n_rows: usize,
    n_missing: usize,
    sequences: SequenceScores<'a>,
}

/// The name and the score of each sequence, of which there may be millions.
struct SequenceScores<'a>(Option<&'a Labels>, &'a [f64]);

impl Serialize for SequenceScores<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.1.iter().enumerate().map(|(index, &ln_likelihood)| SequenceScore {
            name: self.0.map(|names| names.get(index)),
            ln_likelihood,
        }))
    }
}

#[derive(Serialize)]
struct SequenceScore<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    ln_likelihood: f64,
}

impl Score {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        common.refuse_plot("score")?;
        let applied = self.model.read()?;
        let mut series = applied.weighted_data(&self.data, common, self.weights.as_deref())?;
        let score = series.run(|data| match self.weights {
            Some(_) => {
                applied.file.model.score(&applied.file.model.weighted(data)?, self.condition_on)
            }
            None => applied.file.model.score(data, self.condition_on),
        })?;
        self.weights.iter().for_each(|_| drop(series.table.pop_column()));
        if score.ln_likelihood == f64::NEG_INFINITY {
            warn_of_impossible_row(&applied.file.model, &series)?;
        }
        let (table, names) = (&series.table, series.table.sequence_names());
        let findings = Findings {
            ln_likelihood: score.ln_likelihood,
            n_observations: score.n_observations,
            n_rows: table.len(),
            n_missing: table.missing(),
            sequences: SequenceScores(names, &score.sequences),
        };
        applied.present(common, &findings, || {
            let mut rows = Table::new(["", "rows", "log-likelihood"]);
            let named = names.into_iter().flat_map(Labels::iter).zip(table.lengths());
            for ((name, length), ln_likelihood) in named.zip(&score.sequences).take(LISTED) {
                rows.row([name, &length.to_string(), &fixed(*ln_likelihood, 4)]);
            }
            if names.is_some_and(|names| names.len() > LISTED) {
                rows.row(["…"]);
            }
            rows.row([
                "all counted",
                &score.n_observations.to_string(),
                &fixed(score.ln_likelihood, 4),
            ]);
            let mut report = applied.report("Score", &series);
            report.table(&rows);
            report
        })
    }
}

fn warn_of_impossible_row(model: &Model, series: &Series) -> Result<()> {
    let row = series.run(|data| Ok(model.first_impossible_row(data)))?;
    let cause = row.map(|row| series.table.locate(bda_hmm::Error::Impossible { row }));
    let cause =
        cause.map_or_else(|| "the data are impossible".to_owned(), |cause| format!("{cause:#}"));
    warn(format!("the log-likelihood is -inf (null in JSON): {cause}"));
    Ok(())
}
