//! The link to `python/serve.py`, which times the Python peers.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow};
use bda_core::Rows;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::timing::PATIENCE;

/// The interpreter of the environment in which `cargo xtask compare` installs the Python peers.
pub fn python_binary() -> PathBuf {
    let scripts = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    [env!("CARGO_MANIFEST_DIR"), "../target/peers", scripts].iter().collect()
}

/// The keyword arguments of a Python peer.
#[derive(Default, Clone)]
pub struct Inputs<'a> {
    arrays: Vec<(&'static str, Vec<usize>, Rows<'a>)>,
    values: Map<String, Value>,
}

impl<'a> Inputs<'a> {
    /// No arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a one-dimensional NumPy array.
    pub fn column(mut self, name: &'static str, values: &'a [f64]) -> Self {
        self.arrays.push((name, vec![values.len()], values.into()));
        self
    }

    /// Adds a two-dimensional NumPy array.
    pub fn table(mut self, name: &'static str, rows: impl Into<Rows<'a>>) -> Self {
        let rows = rows.into();
        self.arrays.push((name, vec![rows.len(), rows.width()], rows));
        self
    }

    /// Adds anything small, by way of JSON. Panics if it has no form in JSON.
    pub fn value(mut self, name: &str, value: impl Serialize) -> Self {
        self.values.insert(name.into(), json!(value));
        self
    }

    /// Writes the arrays to files in `directory`, and describes them.
    fn write_arrays(&self, directory: &Path) -> Result<Map<String, Value>> {
        let write = |(name, shape, rows): &(&str, Vec<usize>, Rows)| {
            let path = directory.join(format!("{name}.f64"));
            let values = (0..rows.width()).flat_map(|column| rows.column(column));
            std::fs::write(&path, values.flat_map(|x| x.to_ne_bytes()).collect::<Vec<_>>())?;
            Ok((name.to_string(), json!({ "path": path, "shape": shape })))
        };
        self.arrays.iter().map(write).collect()
    }
}

/// An interpreter, started when it is first needed.
#[derive(Default)]
pub(super) struct Python(Option<Child>);

impl Python {
    /// The best time of a peer in seconds, and its answer.
    pub(super) fn time(
        &mut self,
        module: &str,
        function: &str,
        inputs: &Inputs,
    ) -> Result<(f64, Vec<f64>)> {
        let directory = tempfile::tempdir()?;
        let answer_path = directory.path().join("answer");
        let seconds = self.ask(&json!({
            "module": module,
            "function": function,
            "arrays": inputs.write_arrays(directory.path())?,
            "values": inputs.values,
            "patience": PATIENCE,
            "answer_path": answer_path,
        }))?;
        let bytes = std::fs::read(answer_path)?;
        Ok((seconds, bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()))
    }

    fn ask(&mut self, request: &Value) -> Result<f64> {
        let mut child = self.0.take().map_or_else(start, Ok)?;
        writeln!(child.stdin.as_mut().context("Python has no input")?, "{request}")?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("Python has no output")?)
            .read_line(&mut line)?;
        let Ok(reply) = serde_json::from_str::<Result<f64, String>>(&line) else {
            return Err(anyhow!("Python ended with {}", child.wait()?));
        };
        self.0 = Some(child);
        reply.map_err(|traceback| anyhow!(traceback))
    }
}

fn start() -> Result<Child> {
    Command::new(python_binary())
        .args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/python/serve.py")])
        .envs([("JAX_ENABLE_X64", "1"), ("JAX_PLATFORMS", "cpu")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("the Python peers are not installed: run `cargo xtask compare`")
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. How it ends no longer matters.
        let _ = self.0.as_mut().map(Child::wait);
    }
}
