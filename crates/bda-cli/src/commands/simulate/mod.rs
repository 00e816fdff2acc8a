//! `bda simulate`: draws from a saved model.

mod sink;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bda_core::SeededRng;
use bda_hmm::model::{Model, NamedHmm};
use clap::Args;

use self::sink::Sink;
use crate::common::{Common, count};
use crate::failure::usage;
use crate::limits::SIMULATED_ROWS;
use crate::series::{Future, ModelArgs};

const USUAL_LENGTH: usize = 100;

/// Draw sequences from a model, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda simulate model.json --length 1000 --sequences 5 -o draws.csv")]
pub(crate) struct Simulate {
    #[command(flatten)]
    model: ModelArgs,

    /// Rows in each sequence [default: 100, or the rows of --future]
    #[arg(long, value_name = "N", value_parser = count(1, SIMULATED_ROWS))]
    length: Option<usize>,

    /// Sequences to draw
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, SIMULATED_ROWS))]
    sequences: usize,

    /// A CSV file with each row's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Simulate {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let future = Future::read(&applied.model, self.future.as_deref(), common)?;
        let given = future.as_ref().map(|future| future.rows.nrows());
        let length = self.length.or(given).unwrap_or(USUAL_LENGTH);
        if let Some(given) = given {
            ensure!(given >= length, "--length is {length}, but --future has only {given} rows");
        }
        if length.saturating_mul(self.sequences) > SIMULATED_ROWS {
            return Err(usage(format!(
                "--length times --sequences is above the limit of {SIMULATED_ROWS} rows"
            )));
        }
        applied.note_start();

        let (mut sink, mut rng) = (Sink::new(&applied.model, length, common)?, common.rng());
        match &applied.model {
            Model::Hmm(named) => {
                self.draw_states(named, length, future.as_ref(), &mut rng, &mut sink)?
            }
            Model::Markov(named) => {
                for _ in 0..self.sequences {
                    let drawn = named.chain.simulate(length, &mut rng)?;
                    drawn.rows.iter().try_for_each(|&symbol| sink.push([symbol]))?;
                }
            }
            Model::StateSpace(named) => {
                for _ in 0..self.sequences {
                    let drawn = named.model.simulate(length, &mut rng)?;
                    for (state, row) in drawn.states.row_iter().zip(drawn.rows.row_iter()) {
                        sink.push(state.iter().chain(row.iter()).copied())?;
                    }
                }
            }
        }
        sink.finish()
    }

    fn draw_states(
        &self,
        named: &NamedHmm,
        length: usize,
        future: Option<&Future>,
        rng: &mut SeededRng,
        sink: &mut Sink,
    ) -> Result<()> {
        let mut simulator = named.simulator()?;
        let mut row = vec![f64::NAN; named.schema().columns().len()];
        for _ in 0..self.sequences {
            simulator.restart();
            for step in 0..length {
                let state = match future {
                    Some(future) => {
                        row.iter_mut()
                            .zip(future.rows.row(step))
                            .for_each(|(cell, given)| *cell = *given);
                        simulator.draw(rng, &mut row).map_err(|error| future.locate(error))?
                    }
                    None => simulator.draw(rng, &mut row)?,
                };
                sink.push([state as f64].into_iter().chain(row.iter().copied()))?;
            }
        }
        Ok(())
    }
}
