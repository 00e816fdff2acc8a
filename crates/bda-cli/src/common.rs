//! The options that every command takes.

use std::io::Write;

use anyhow::Result;
use bda_core::SeededRng;
use bda_core::rand::SeedableRng;
use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use crate::failure::{usage, warn};
use crate::limits;
use crate::output::{Destination, OutputPath, write_json, write_main_table};
use crate::plot::PlotFile;
use crate::report::Report;
use bda_data::ReadOptions;
use bda_model::figure::Figure;

/// The options that every command takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Common {
    /// Print one JSON object instead of the report
    #[arg(long, global = true)]
    pub(crate) json: bool,

    /// Write the result (for `fit`, the model) to FILE, or its main table to FILE.csv
    #[arg(short, long, global = true, value_name = "FILE")]
    pub(crate) output: Option<OutputPath>,

    /// Draw the result to FILE.svg or FILE.png
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) plot: Option<PlotFile>,

    /// The probability that intervals hold
    #[arg(long, global = true, default_value_t = 0.95, value_parser = level, value_name = "P")]
    pub(crate) level: f64,

    /// Seed of the random numbers
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    pub(crate) seed: u64,

    /// Threads to use; results do not depend on it [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = count(1, limits::THREADS))]
    pub(crate) threads: Option<usize>,

    #[command(flatten)]
    pub(crate) read: ReadOptions,
}

impl Common {
    /// Where the result goes: `-o`, or standard output.
    pub(crate) fn destination(&self) -> Result<Destination> {
        Destination::open(self.output.as_deref())
    }

    /// Writes the result: `json` under `--json`, its main table to a CSV file, or the report.
    pub(crate) fn present(
        &self,
        json: &impl Serialize,
        report: impl FnOnce() -> Report,
    ) -> Result<()> {
        let mut destination = self.destination()?;
        if !self.json && self.output.as_ref().is_some_and(OutputPath::is_csv) {
            write_main_table(&mut destination, json)?;
            return destination.finish();
        }
        self.present_to(destination, json, report)
    }

    /// [`present`](Self::present), for a command whose `-o` takes something else.
    pub(crate) fn present_to(
        &self,
        mut destination: Destination,
        json: &impl Serialize,
        report: impl FnOnce() -> Report,
    ) -> Result<()> {
        if self.json {
            write_json(&mut destination, json)?;
        } else {
            write!(destination, "{}", report())?;
        }
        destination.finish()
    }

    /// Saves the figure if `--plot` asks for one. Call it before writing the result, since a closed
    /// pipe ends the run.
    pub(crate) fn draw(&self, figure: impl FnOnce() -> Result<Figure>) -> Result<()> {
        self.plot.as_ref().map_or(Ok(()), |file| file.save(&figure()?))
    }

    /// Where per-row results go. They are CSV, whatever `--json` says.
    pub(crate) fn csv_destination(&self) -> Result<Destination> {
        if self.json {
            warn("--json has no effect here: per-row results are CSV");
        }
        self.destination()
    }

    /// The random numbers of `--seed`.
    pub(crate) fn rng(&self) -> SeededRng {
        SeededRng::seed_from_u64(self.seed)
    }

    /// Refuses `--plot`, for a command with nothing to draw.
    pub(crate) fn refuse_plot(&self, command: &str) -> Result<()> {
        match self.plot {
            Some(_) => Err(usage(format!("`bda {command}` has no picture for --plot to draw"))),
            None => Ok(()),
        }
    }
}

/// A parser of whole numbers from `least` to `most`.
pub(crate) fn count(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least as u64..=most as u64)
}

fn level(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|level| 0.0 < *level && *level < 1.0);
    level.ok_or("it must lie between 0 and 1, such as 0.95")
}
