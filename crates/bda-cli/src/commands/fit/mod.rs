//! `bda fit`: a model of sequences from data.

mod options;

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::Stage;
use bda_model::{Emission, FittedModel, IndexColumns, Kind, ModelFile, Specification};
use clap::Args;

use self::options::Command;
use crate::common::Common;
use crate::failure::{note, warn};
use crate::output::{Destination, OutputPath, write_json, write_main_table, write_table};
use crate::report::{Progress, fixed};
use crate::series::{Series, told};

/// Fit a model of sequences
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda fit hmm returns.csv --column change --states 1..4 -o model.json")]
pub(crate) struct Fit {
    #[command(subcommand)]
    kind: Command,
}

/// The arguments that say what to fit a model to.
#[derive(Debug, Args)]
struct Source {
    /// The data file, or - for standard input
    data: PathBuf,

    /// A column to model, as NAME[,NAME…][:FAMILY[(OPTIONS)]]; may repeat [default: the only one]
    #[arg(long = "column", value_name = "SPEC", value_parser = |text: &str| Emission::parse(text).map(Blocks))]
    columns: Vec<Blocks>,

    /// Count only the rows after the first N of each sequence, so that models compare
    #[arg(long, value_name = "N")]
    condition_on: Option<usize>,

    /// The column that gives each sequence's weight
    #[arg(long, value_name = "COL")]
    weights: Option<String>,
}

/// One use of `--column`.
#[derive(Debug, Clone)]
struct Blocks(Vec<Emission>);

impl Fit {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let (init, index) = match self.kind.init().map(ModelFile::load).transpose()? {
            Some(ModelFile { model, index }) => (Some(model), Some(index)),
            None => (None, None),
        };
        let (source, kind, draws) = self.kind.into_parts(init)?;
        let (fitted, series) = source.fit(kind, index.as_ref(), common)?;
        deliver(&fitted, &series, draws.as_ref(), common)
    }
}

impl Source {
    /// Reads the data and fits them. `init` has the index columns of any model to start from.
    fn fit(
        &self,
        kind: Kind,
        init: Option<&IndexColumns>,
        common: &Common,
    ) -> Result<(FittedModel, Series)> {
        let mut specification = Specification {
            kind,
            emissions: self.columns.iter().flat_map(|blocks| blocks.0.clone()).collect(),
            weights: self.weights.clone(),
            condition_on: self.condition_on,
            seed: common.seed,
            level: common.level,
        };
        let options = common.read.remembering(init.unwrap_or(&IndexColumns::default()));
        let mut series = told(specification.read(&self.data, &options)?);
        let progress = Progress::new("fitting", None);
        let mut show = |now: &bda_hmm::Progress| {
            let stage = match now.stage {
                Stage::Searching => "trying starts",
                Stage::Sampling => "sampling",
                _ => "converging",
            };
            progress.update(now.step as u64, || format!("{stage}, at {}", fixed(now.objective, 2)));
            ControlFlow::Continue(())
        };
        Ok((specification.fit_series(&mut series, &mut show)?, series))
    }
}

/// Saves the model under `-o`, and prints the JSON or the report.
fn deliver(
    fitted: &FittedModel,
    series: &Series,
    draws: Option<&OutputPath>,
    common: &Common,
) -> Result<()> {
    fitted.warnings.iter().for_each(warn);
    if let Some(path) = draws {
        save_draws(fitted, path)?;
    }
    common.draw(|| Ok(fitted.figure(series, common.level)?))?;
    if let Some(path) = &common.output {
        let mut file = common.destination()?;
        if path.is_csv() {
            write_main_table(&mut file, &serde_json::json!({"parameters": fitted.estimates()}))?;
            note("the estimates are saved as a table; -o FILE.json saves a model to use again");
        } else {
            write_json(&mut file, &fitted.file().to_json()?)?;
        }
        file.finish()?;
        if path.is_standard() {
            return Ok(());
        }
    }
    common.present_to(Destination::open(None)?, fitted, || fitted.report(&series.describe()))
}

fn save_draws(fitted: &FittedModel, path: &OutputPath) -> Result<()> {
    let Some((draws, names)) = fitted.draws() else { return Ok(()) };
    let (mut out, rows) = (Destination::open(Some(path))?, draws.values.nrows());

    let header: Vec<_> = ["chain", "draw"].map(String::from).into_iter().chain(names).collect();
    let length = rows / draws.chains;
    write_table(&mut out, &header, rows, |row, line| {
        line.count(row / length + 1);
        line.count(row % length + 1);
        draws.values.row(row).iter().for_each(|value| line.number(*value));
    })?;
    out.finish()
}
