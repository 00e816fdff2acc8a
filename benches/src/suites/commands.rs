//! Whole commands, from a CSV file to their output, with the start of the process included.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use bda_core::distribution::Normal;
use bda_core::{SeededRng, Univariate};
use rand::SeedableRng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Bench, Inputs, bda_binary};

/// A folder with standard normal columns in `x.csv`, and a model of two such states in `m.json`.
fn sample(rows: usize, columns: usize) -> Result<TempDir> {
    let (folder, normal) = (tempfile::tempdir()?, Normal::new(0.0, 1.0)?);
    let names: Vec<_> = (0..columns).map(|column| format!("x{column}")).collect();
    let mut file = BufWriter::new(File::create(folder.path().join("x.csv"))?);
    let mut rng = SeededRng::seed_from_u64(1);
    writeln!(file, "{}", names.join(","))?;
    for _ in 0..rows {
        let cells: Vec<_> = names.iter().map(|_| normal.draw_value(&mut rng).to_string()).collect();
        writeln!(file, "{}", cells.join(","))?;
    }
    file.flush()?;
    let block = |name| json!({"family": "normal", "columns": [name], "states": [normal, normal]});
    let model = json!({
        "format": 1, "model": "hmm", "initial": [0.4, 0.6], "transitions": [[0.9, 0.1], [0.2, 0.8]],
        "emissions": names.iter().map(block).collect::<Value>(),
    });
    fs::write(folder.path().join("m.json"), model.to_string())?;
    Ok(folder)
}

/// Runs `bda` in `folder`, and returns what it prints to a piped `output`.
fn bda(folder: &Path, arguments: &str, output: Stdio) -> Result<Vec<u8>> {
    let mut command = Command::new(bda_binary()?);
    let done = command.args(arguments.split(' ')).current_dir(folder).stdout(output).output()?;
    ensure!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    Ok(done.stdout)
}

pub(super) fn run(bench: &mut Bench) {
    // Scoring is the least that a command can do with every column.
    for (rows, columns) in [(5_000_000, 1), (500_000, 10)] {
        bench.cell(&format!("read-{columns}-columns"), |cell| {
            let folder = sample(rows, columns)?;
            let score = || {
                let printed = bda(folder.path(), "score m.json x.csv --json", Stdio::piped())?;
                Ok(serde_json::from_slice::<Value>(&printed)?["ln_likelihood"].as_f64())
            };
            cell.rows(rows).target(0.7).bda(score, Vec::from_iter)?;
            cell.python("polars", "read", &Inputs::new().value("path", folder.path().join("x.csv")))
        });
    }
    for (name, rows, arguments) in [
        ("decode", 1_000_000, "decode m.json x.csv"),
        ("filter", 1_000_000, "filter m.json x.csv"),
        ("simulate", 1_000_000, "simulate m.json --length 1000000"),
        ("textbook-fit", 200, "fit hmm x.csv --states 2"),
    ] {
        bench.cell(name, |cell| {
            let folder = sample(rows, 1)?;
            cell.rows(rows).bda(|| bda(folder.path(), arguments, Stdio::null()), |_| Vec::new())
        });
    }
}
