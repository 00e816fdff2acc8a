//! Whole commands, from a CSV file to their output.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bda_core::distribution::{Normal, Poisson};
use bda_core::{SeededRng, Univariate};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Bench, Cell, Inputs, bda_binary, python_binary};

const WEATHER: [&str; 4] = ["sun", "rain", "cloud", "fog"];

/// Reading, against a reader alone: a name, the file's columns, those scored, and the rows.
const READS: [(&str, &str, &str, usize); 9] = [
    ("1-columns", "one state x", "x", 2_000_000),
    ("10-columns", "one state x*10", "x*10", 300_000),
    ("counts", "n", "n", 2_000_000),
    ("10-counts", "n*10", "n*10", 500_000),
    ("symbols", "sky", "sky", 2_000_000),
    ("sequences", "id x", "id x", 2_000_000),
    ("quoted", "quoted x", "x", 2_000_000),
    ("crlf", "one state x cr", "x", 2_000_000),
    ("unused-columns", "y*25 x z*25", "x", 100_000),
];

/// Models for the verbs that apply one: a name, the file's columns, the fit, and the rows.
const MODELS: [(&str, &str, &str, usize); 13] = [
    ("usual", "x", "hmm --states 4", 100_000),
    ("large", "x", "hmm --states 4", 1_000_000),
    ("missing", "gappy", "hmm --states 4", 300_000),
    ("length-3", "triple x", "hmm --states 4", 3_000_000),
    ("interleaved", "turn x", "hmm --states 4", 300_000),
    ("unsorted", "shuffled x", "hmm --states 4", 300_000),
    ("100-columns", "x*100", "hmm --states 4", 10_000),
    ("10000-symbols", "word", "hmm --states 4", 300_000),
    ("256-states", "x", "hmm --states 256", 3_000),
    ("1024-states", "x", "hmm --states 1024", 3_000),
    (
        "covariates",
        "x u",
        "hmm --states 4 --column x:normal(predictors=u) --transition-predictors u",
        100_000,
    ),
    ("markov", "sky", "markov --order 2", 300_000),
    ("state-space", "x", "state-space", 300_000),
];

/// Other commands: a name, the file's columns, the command, and the usual rows.
const OTHERS: [(&str, &str, &str, usize); 12] = [
    ("posterior-normal", "x", "posterior normal", 100_000),
    ("posterior-poisson", "n", "posterior poisson", 100_000),
    ("posterior-symbols", "word", "posterior categorical --column word --json", 100_000),
    ("posterior-regression", "x u*10", "posterior regression --column x", 30_000),
    ("compare", "sky x", "compare normal --group sky", 100_000),
    ("shrink", "n", "shrink poisson", 20_000),
    ("changepoints", "x", "changepoints normal --json", 10_000),
    ("fit-em", "x", "fit hmm --states 4 --em-steps 10", 100_000),
    ("fit-mixture", "x", "fit mixture --components 2", 10_000),
    ("fit-markov", "sky", "fit markov --order 0..3", 100_000),
    ("fit-state-space", "x", "fit state-space", 30_000),
    ("fit-plot", "x", "fit hmm --states 4 --em-steps 1 --plot fit.png", 100_000),
];

const TEXTBOOK: [(&str, &str); 9] = [
    ("posterior", "posterior normal nile.csv --column volume"),
    ("regression", "posterior regression longley.csv --column employed"),
    ("compare", "compare normal us_economy.csv --column growth --group direction"),
    ("fit-hmm", "fit hmm us_economy.csv --column growth --states 2"),
    ("fit-mixture", "fit mixture nile.csv --column volume --components 2"),
    ("fit-markov", "fit markov us_economy.csv --column direction --order 0..3"),
    ("fit-state-space", "fit state-space nile.csv --column volume --structure level"),
    ("changepoints", "changepoints normal nile.csv --column volume"),
    ("plot", "changepoints normal nile.csv --column volume --plot nile.svg"),
];

pub(super) fn run(bench: &mut Bench) {
    for (name, columns, scored, rows) in READS {
        bench.cell(&format!("read-{name}"), |cell| read(cell, columns, scored, rows, "csv"));
    }
    for (name, columns, scored, rows) in &READS[..5] {
        bench.cell(&format!("read-parquet-{name}"), |cell| {
            read(cell, columns, scored, *rows, "parquet")
        });
    }
    bench.cell("range-of-states", range_of_states);
    bench.cell("default-fit", default_fit);
    for (name, columns, fit, rows) in MODELS {
        let mut folder = None;
        for verb in ["score", "decode", "filter", "check", "forecast", "simulate"] {
            let is_refused = [("markov", "decode"), ("unsorted", "filter")].contains(&(name, verb))
                || name == "covariates" && ["forecast", "simulate"].contains(&verb);
            if !is_refused {
                bench.cell(&format!("{verb}-{name}"), |cell| {
                    let ready = folder.take().map_or_else(|| with_model(columns, fit, rows), Ok)?;
                    let command = match verb {
                        "simulate" => format!("simulate model.json --length {rows}"),
                        _ => format!("{verb} model.json data.csv --json {}", roles(columns)),
                    };
                    folder.insert(ready).time(cell.rows(rows), &command)
                });
            }
        }
    }
    for (name, columns, command, usual) in OTHERS {
        for rows in [usual, 10 * usual] {
            bench.cell(&format!("{name}-{rows}-rows"), |cell| {
                Folder::with_data(columns, rows)?
                    .time(cell.rows(rows), &format!("{command} data.csv"))
            });
        }
    }
    // These times are those of the whole command, not of a row.
    for (name, command) in TEXTBOOK {
        bench.cell(&format!("textbook-{name}"), |cell| {
            let folder = Folder::new()?;
            let sample = command.split(' ').find(|word| word.ends_with(".csv")).unwrap_or_default();
            let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/data");
            fs::copy(samples.join(sample), folder.path(sample))?;
            folder.time(cell, command)
        });
    }
}

/// The cheapest command that reads the `scored` columns.
fn read(cell: &mut Cell, columns: &str, scored: &str, rows: usize, format: &str) -> Result<()> {
    let (folder, names) = (Folder::with_data(columns, rows)?, names(scored));
    if format == "parquet" {
        let convert = "import polars; polars.read_csv('data.csv').write_parquet('data.parquet')";
        let status =
            Command::new(python_binary()).args(["-c", convert]).current_dir(&folder.root).status();
        ensure!(status.is_ok_and(|status| status.success()), "polars could not write the file");
    }
    let path = folder.path(&format!("data.{format}"));
    let block = |name: &String| match name.as_str() {
        "id" => None,
        "sky" => Some(
            json!({"family": "categorical", "columns": [name], "symbols": WEATHER, "states": [{"probabilities": [0.1, 0.2, 0.3, 0.4]}]}),
        ),
        _ => Some(json!({"family": "normal", "columns": [name], "states": [{"mean": 0, "sd": 1}]})),
    };
    let emissions: Vec<_> = names.iter().filter_map(block).collect();
    let model = json!({"format": 1, "model": "mixture", "weights": [1], "emissions": emissions});
    fs::write(folder.path("model.json"), model.to_string())?;
    let command = format!("score model.json data.{format} {}", roles(scored));
    let answer = folder.ln_likelihood(&command)?;
    cell.rows(rows)
        .target(if format == "csv" { 0.4 } else { 0.7 })
        .bda(|| folder.run(&command), |()| vec![answer])?;
    cell.python("polars", "read", &Inputs::new().value("path", path).value("names", names))
}

/// Choosing the number of states may take 25 times as long as fitting the true number.
fn range_of_states(cell: &mut Cell) -> Result<()> {
    let folder = Folder::with_data("x", 100_000)?;
    let fit = |states| folder.ln_likelihood(&format!("fit hmm data.csv --states {states}"));
    cell.rows(100_000).target(1.0 / 25.0).tolerance(1e-6);
    cell.bda(|| fit("1..8"), |value| vec![value])?;
    cell.peer("bda at the true size", || fit("4"), |value| vec![value])
}

fn default_fit(cell: &mut Cell) -> Result<()> {
    let (rows, fit) = (1_000_000, "fit hmm data.csv --column x --states 4");
    let folder = Folder::with_data("one state x", rows)?;
    cell.rows(rows).target(30.0).tolerance(1e-6);
    cell.bda(|| folder.ln_likelihood(fit), |value| vec![value])?;
    let goal = folder.ln_likelihood(fit)?;
    cell.python("pandas and hmmlearn", "fit", &folder.inputs().value("goal", goal))
}

/// Data, and a model that has been roughly fitted to them.
fn with_model(columns: &str, fit: &str, rows: usize) -> Result<Folder> {
    let mut command = format!("fit {fit} data.csv -o model.json {}", roles(columns));
    if fit.starts_with("hmm") {
        command += " --starts 1 --em-steps 2";
    }
    if let Some(last) = columns.split(' ').next_back().filter(|_| !fit.contains("--column")) {
        command += &format!(" --column {}", names(last).join(","));
    }
    let folder = Folder::with_data(columns, rows)?;
    folder.run(&command).map(|()| folder)
}

/// The options that name the sequences and the times among `columns`.
fn roles(columns: &str) -> String {
    match columns.split(' ').next() {
        Some(name @ ("id" | "triple" | "turn")) => format!("--sequence {name}"),
        Some(name @ "shuffled") => format!("--time {name}"),
        _ => String::new(),
    }
}

/// `x*3 y` is `x0`, `x1`, `x2` and `y`.
fn names(columns: &str) -> Vec<String> {
    let expand = |word: &str| match word.split_once('*') {
        Some((stem, count)) => {
            (0..count.parse().unwrap_or(0)).map(|each: u32| format!("{stem}{each}")).collect()
        }
        None => vec![word.to_owned()],
    };
    columns.split(' ').flat_map(expand).collect()
}

/// A cell of the column `name`, in a row whose hidden state is `state`.
fn draw(name: &str, row: usize, state: usize, rng: &mut SeededRng) -> Result<String> {
    Ok(match name.trim_end_matches(char::is_numeric) {
        "one" => "1".to_owned(),
        "state" => state.to_string(),
        "quoted" => format!("\"{row}\""),
        "id" => format!("u{}", row / 100),
        "triple" => (row / 3).to_string(),
        "turn" => format!("u{}", row % 1_000),
        "shuffled" => (row * 7_919 % 1_000_003).to_string(),
        "sky" => WEATHER[rng.random_range(0..=state)].to_owned(),
        "word" => format!("w{}", rng.random_range(0..2_500 * (state + 1))),
        "n" => Poisson::new(5.0 + 3.0 * state as f64)?.draw(rng).to_string(),
        "gappy" if rng.random_bool(0.1) => "NA".to_owned(),
        "u" => Normal::new(0.0, 1.0)?.draw(rng).to_string(),
        _ => Normal::new(1.5 * state as f64, 1.0)?.draw(rng).to_string(),
    })
}

/// A temporary folder in which to run `bda`.
struct Folder {
    root: tempfile::TempDir,
    binary: PathBuf,
}

impl Folder {
    fn new() -> Result<Self> {
        Ok(Self { root: tempfile::tempdir()?, binary: bda_binary()? })
    }

    /// A folder with `data.csv`, from a sticky chain of four states. A last column `cr` stands for
    /// CRLF line ends.
    fn with_data(columns: &str, rows: usize) -> Result<Self> {
        let (columns, end) =
            columns.strip_suffix(" cr").map_or((columns, "\n"), |rest| (rest, "\r\n"));
        let (names, mut rng, mut state) = (names(columns), SeededRng::seed_from_u64(1), 0);
        let mut text = names.join(",") + end;
        for row in 0..rows {
            state = if rng.random_bool(0.9) { state } else { rng.random_range(0..4) };
            let cells = names.iter().map(|name| draw(name, row, state, &mut rng));
            write!(text, "{}{end}", cells.collect::<Result<Vec<_>>>()?.join(","))?;
        }
        let folder = Self::new()?;
        fs::write(folder.path("data.csv"), text)?;
        Ok(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn run(&self, arguments: &str) -> Result<()> {
        let mut command = Command::new(&self.binary);
        command.args(arguments.split_whitespace()).current_dir(&self.root).stdin(Stdio::null());
        let done = command.stdout(File::create(self.path("out"))?).output()?;
        let errors = String::from_utf8_lossy(&done.stderr);
        ensure!(done.status.success(), "bda {arguments}: {errors}");
        Ok(())
    }

    fn time(&self, cell: &mut Cell, arguments: &str) -> Result<()> {
        cell.bda(|| self.run(arguments), |()| Vec::new())
    }

    fn ln_likelihood(&self, arguments: &str) -> Result<f64> {
        self.run(&format!("{arguments} --json"))?;
        let report: Value = serde_json::from_slice(&fs::read(self.path("out"))?)?;
        report["ln_likelihood"].as_f64().context("the report has no likelihood")
    }

    fn inputs(&self) -> Inputs<'static> {
        Inputs::new().value("path", self.path("data.csv"))
    }
}
