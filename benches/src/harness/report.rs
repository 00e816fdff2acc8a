//! The table of results.

use std::fmt;

use anyhow::{Result, ensure};

/// What was measured in one cell.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) name: String,
    pub(super) rows: usize,
    pub(super) target: Option<f64>,
    pub(super) seconds: Option<f64>,
    pub(super) peers: Vec<(String, f64)>,
    pub(super) notes: Vec<String>,
}

impl Outcome {
    /// The fastest peer's time over bda's.
    fn ratio(&self) -> Option<f64> {
        Some(self.peers.first()?.1 / self.seconds?)
    }

    /// The share of its target that the cell reaches.
    fn attainment(&self) -> f64 {
        self.ratio().map_or(f64::INFINITY, |ratio| ratio / self.target.unwrap_or(1.0))
    }

    fn per_row(&self, seconds: f64) -> String {
        three_figures(seconds * 1e9 / self.rows as f64)
    }
}

fn three_figures(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut peers =
            self.peers.iter().map(|(name, seconds)| format!("{} {name}", self.per_row(*seconds)));
        let missed = if self.attainment() < 1.0 { " **missed**" } else { "" };
        let columns = [
            format!("`{}`", self.name),
            self.seconds.map(|seconds| self.per_row(seconds)).unwrap_or_default(),
            peers.next().unwrap_or_default(),
            self.ratio().map(|ratio| three_figures(ratio) + "×").unwrap_or_default(),
            self.target.map(|target| format!("{target}×{missed}")).unwrap_or_default(),
            peers.chain(self.notes.iter().cloned()).collect::<Vec<_>>().join("; "),
        ];
        write!(out, "| {} |", columns.join(" | "))
    }
}

/// The results of a run. It displays as a Markdown table, worst cell first.
#[derive(Default)]
pub struct Report {
    outcomes: Vec<Outcome>,
    failures: Vec<String>,
}

impl Report {
    /// Takes in a cell, and shows it on standard error as progress.
    pub(super) fn add(&mut self, mut outcome: Outcome, result: Result<()>) {
        if let Err(error) = result {
            eprintln!("{}: {error:#}", outcome.name);
            self.failures.push(outcome.name);
            return;
        }
        outcome.peers.sort_by(|a, b| a.1.total_cmp(&b.1));
        if outcome.seconds.is_some() {
            eprintln!("{outcome}");
        }
        self.outcomes.push(outcome);
        self.outcomes.sort_by(|a, b| a.attainment().total_cmp(&b.attainment()));
    }

    /// Requires that some cell ran, and that none failed or disagreed with a peer.
    pub fn require_success(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), "these cells failed: {}", self.failures.join(", "));
        ensure!(!self.outcomes.is_empty(), "no cell matches the filter");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| cell | bda, ns per row | fastest peer | ratio | target | others |")?;
        writeln!(out, "|---|--:|--:|--:|--:|---|")?;
        self.outcomes.iter().try_for_each(|outcome| writeln!(out, "{outcome}"))
    }
}
