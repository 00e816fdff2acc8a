//! Whole commands, from a CSV file to their output.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Bench, Cell, Inputs, bda_binary};

/// A model, and a file of rows drawn from it.
struct Files {
    folder: tempfile::TempDir,
    binary: PathBuf,
}

impl Files {
    fn new(columns: usize, rows: usize) -> Result<Self> {
        let files = Self { folder: tempfile::tempdir()?, binary: bda_binary()? };
        let states = [0.0, 1.5, 3.0, 4.5].map(|mean| json!({"mean": mean, "sd": 1}));
        let block = |column| json!({"family": "normal", "columns": [format!("x{column}")], "states": states});
        let transitions = [
            [0.92, 0.05, 0.02, 0.01],
            [0.01, 0.93, 0.02, 0.04],
            [0.03, 0.03, 0.91, 0.03],
            [0.05, 0.01, 0.02, 0.92],
        ];
        let emissions: Vec<_> = (0..columns).map(block).collect();
        let model = json!({"format": 1, "model": "hmm", "initial": vec![0.25; 4], "transitions": transitions, "emissions": emissions});
        fs::write(files.path("model.json"), model.to_string())?;
        files.run(&format!("simulate model.json --length {rows}"), "data.csv")?;
        Ok(files)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, arguments: &str, output: &str) -> Result<()> {
        let mut command = Command::new(&self.binary);
        command.args(arguments.split(' ')).current_dir(self.folder.path()).stdin(Stdio::null());
        let done = command.stdout(File::create(self.path(output))?).output()?;
        ensure!(
            done.status.success(),
            "bda {arguments}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        Ok(())
    }

    fn ln_likelihood(&self, arguments: &str) -> Result<f64> {
        self.run(&format!("{arguments} --json"), "out.json")?;
        let report: Value = serde_json::from_slice(&fs::read(self.path("out.json"))?)?;
        report["ln_likelihood"].as_f64().context("the report has no likelihood")
    }

    fn inputs(&self) -> Inputs<'static> {
        Inputs::new().value("path", self.path("data.csv"))
    }
}

pub(super) fn run(bench: &mut Bench) {
    // The cheapest command that reads every column, against a reader alone.
    for (columns, rows) in [(1, 2_000_000), (10, 300_000)] {
        bench.cell(&format!("read-{columns}-columns"), |cell| {
            let files = Files::new(columns, rows)?;
            let block = |column| json!({"family": "normal", "columns": [format!("x{column}")], "states": [{"mean": 0, "sd": 1}]});
            let emissions: Vec<_> = (0..columns).map(block).collect();
            let standard = json!({"format": 1, "model": "mixture", "weights": [1], "emissions": emissions});
            fs::write(files.path("model.json"), standard.to_string())?;
            cell.rows(rows).target(0.7).bda(|| files.ln_likelihood("score model.json data.csv"), |value| vec![value])?;
            cell.python("polars", "read", &files.inputs().value("columns", columns))
        });
    }
    bench.cell("default-fit", |cell| {
        let (files, fit) = (Files::new(1, 1_000_000)?, "fit hmm data.csv --column x0 --states 4");
        cell.rows(1_000_000)
            .target(30.0)
            .tolerance(1e-6)
            .bda(|| files.ln_likelihood(fit), |value| vec![value])?;
        cell.python(
            "pandas and hmmlearn",
            "fit",
            &files.inputs().value("goal", files.ln_likelihood(fit)?),
        )
    });
    for verb in ["score", "decode", "filter", "check", "forecast"] {
        for rows in [100_000, 1_000_000] {
            bench.cell(&format!("{verb}-{rows}-rows"), |cell| {
                let files = Files::new(1, rows)?;
                cell.rows(rows).bda(
                    || files.run(&format!("{verb} model.json data.csv"), "out"),
                    |()| Vec::new(),
                )
            });
        }
    }
    bench.cell("simulate", |cell| {
        let files = Files::new(1, 1)?;
        let simulate = || files.run("simulate model.json --length 1000000", "out");
        cell.rows(1_000_000).bda(simulate, |()| Vec::new())
    });
    for (name, arguments) in [
        ("posterior", "posterior normal nile.csv --column volume"),
        ("regression", "posterior regression longley.csv --column employed"),
        ("fit-hmm", "fit hmm us_economy.csv --column growth --states 2"),
        ("fit-mixture", "fit mixture nile.csv --column volume --components 2"),
        ("fit-markov", "fit markov us_economy.csv --column direction --order 0..3"),
        ("fit-state-space", "fit state-space nile.csv --column volume --structure level"),
        ("changepoints", "changepoints normal nile.csv --column volume"),
    ] {
        bench.cell(&format!("textbook-{name}"), |cell| textbook(cell, arguments));
    }
}

/// The time is that of the whole command, not of a row.
fn textbook(cell: &mut Cell, arguments: &str) -> Result<()> {
    let files = Files::new(1, 1)?;
    let sample =
        arguments.split(' ').find(|word| word.ends_with(".csv")).context("no file is named")?;
    fs::copy(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/data").join(sample),
        files.path(sample),
    )?;
    cell.bda(|| files.run(arguments, "out"), |()| Vec::new())
}
