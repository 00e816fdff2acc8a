//! `bda decode`: the hidden states, given the whole of each sequence.

use std::path::PathBuf;

use anyhow::{Result, bail};
use bda_hmm::model::{Model, NamedHmm};
use bda_hmm::state_space::StateSpace;
use clap::Args;

use crate::common::Common;
use crate::output::{CsvRow, numbered};
use crate::plot::Figure;
use crate::series::{
    ModelArgs, Series, estimate_names, estimates, pictures, state_names, write_per_row,
};

/// Give each row's hidden state, using the whole sequence, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda decode model.json returns.csv --time date --plot regimes.png -o states.csv")]
pub(crate) struct Decode {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input
    data: PathBuf,
}

impl Decode {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let data = || applied.data(&self.data, common).inspect(|_| applied.note_start());
        match &applied.model {
            Model::Hmm(named) => decode_states(named, &data()?, common),
            Model::StateSpace(named) => smooth(&named.model, &data()?, common),
            Model::Markov(_) => {
                bail!("a Markov chain has no hidden state to decode; try `bda filter`")
            }
        }
    }
}

fn decode_states(named: &NamedHmm, series: &Series, common: &Common) -> Result<()> {
    let (decoded, table) = (series.run(|data| named.decode(data))?, &series.table);
    common.draw(|| Ok(Figure::new("Decoded states", pictures::regimes(named, table, &decoded))))?;

    // Rows that serve only as lags have no state, and shift the results of the others.
    let has_lags = decoded.states.len() < table.len();
    let mut results = vec![None; if has_lags { table.len() } else { 0 }];
    for (index, row) in decoded.rows.iter().filter(|_| has_lags).cloned().flatten().enumerate() {
        results[row] = Some(index);
    }
    let names = state_names(named);
    let header = ["state".to_owned()].into_iter().chain(numbered("p", names.len())).collect();
    let fill = |row: usize, line: &mut CsvRow| match if has_lags { results[row] } else { Some(row) }
    {
        Some(index) => {
            line.text(&names[decoded.states[index] as usize]);
            line.numbers(decoded.probabilities.row(index));
        }
        None => (0..=names.len()).for_each(|_| line.number(f64::NAN)),
    };
    write_per_row(common.csv_destination()?, table, header, fill)
}

fn smooth(model: &StateSpace, series: &Series, common: &Common) -> Result<()> {
    let (smoothed, table) = (series.run(|data| model.posteriors(data))?, &series.table);
    common.draw(|| {
        Ok(Figure::new(
            "Smoothed state",
            pictures::smoothed_states(model, table, &smoothed, common.level)?,
        ))
    })?;
    let (means, sds, dimensions) = (smoothed.means(), smoothed.sds(), model.dimensions());
    let fill = |row: usize, line: &mut CsvRow| {
        let parts = (0..dimensions).map(|each| (means[(row, each)], sds[(row, each)]));
        estimates(parts).for_each(|value| line.number(value));
    };
    write_per_row(common.csv_destination()?, table, estimate_names(dimensions), fill)
}
