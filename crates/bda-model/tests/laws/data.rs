//! Simulated data for a case, in whichever columns a fit or a model asks for.

use bda_hmm::distribution::Normal;
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::rand::{RngExt, SeedableRng};
use bda_hmm::{Result, SeededRng, Sequences, Univariate};
use bda_model::{Column, Dataset, FittedModel, Model, Specification};

use crate::case::{Case, Rows};

/// Every column that a case may read.
const NAMES: [&str; 6] = ["y", "v", "x", "z", "label", "weight"];
const SEQUENCES: usize = 60;
const LENGTH: usize = 20;

#[derive(Debug, Clone)]
struct Row {
    /// In the order of [`NAMES`].
    values: [f64; 6],
    elapsed: f64,
}

fn place(name: &str) -> usize {
    NAMES.iter().position(|known| *known == name).unwrap()
}

#[derive(Debug, Clone)]
pub(crate) struct Data {
    sequences: Vec<Vec<Row>>,
    /// Those of `y`, if it has any.
    symbols: Option<Vec<String>>,
}

impl Data {
    pub(crate) fn simulate(case: &Case, seed: u64) -> Self {
        let rng = &mut SeededRng::seed_from_u64(seed);
        let truth = case.truth();
        let mut sequences: Vec<_> = (0..SEQUENCES).map(|_| draw(&truth, rng)).collect();
        for (index, rows) in sequences.iter_mut().enumerate() {
            for row in rows.iter_mut() {
                row.values[place("weight")] = (index % 3) as f64;
            }
            for row in rows.iter_mut().skip(1) {
                if matches!(case.rows, Rows::Missing | Rows::Holes) && rng.random_bool(0.15) {
                    row.values[..2].fill(f64::NAN);
                }
            }
            if case.rows == Rows::Holes {
                *rows = without_missing(rows);
            }
            // The chain starts after the row that serves as a lag.
            if case.family.contains("lags") {
                let mut lag = rows[0].clone();
                lag.values[..2].fill(f64::NAN);
                lag.values[place("label")] = f64::NAN;
                rows.insert(0, lag);
            }
        }
        Self { sequences, symbols: truth.columns()[0].symbols.clone() }
    }

    /// The same in other terms: the last sequence first, the symbols in the opposite order, and `x`,
    /// `z` and any measurements in other units. With it comes what that adds to a row's log-density.
    pub(crate) fn restated(&self, case: &Case) -> (Self, f64) {
        let is_measured = ["normal", "student-t", "gamma", "exponential"]
            .iter()
            .any(|family| case.family.contains(family));
        let unit = if is_measured { 1e-4 } else { 1.0 };
        let mut other = self.clone();
        other.sequences.reverse();
        other.symbols.iter_mut().for_each(|symbols| symbols.reverse());
        for Row { values: [y, _, x, z, ..], .. } in other.sequences.iter_mut().flatten() {
            *y = self.symbols.as_ref().map_or(*y * unit, |all| (all.len() - 1) as f64 - *y);
            *x = 1e3 * *x + 5e3;
            *z = 1e-3 * *z - 0.02;
        }
        (other, -f64::ln(unit))
    }

    pub(crate) fn fit(&self, specification: &Specification) -> Result<FittedModel> {
        let is_text = |name: &str| name == "y" && self.symbols.is_some();
        let mut columns = specification.columns(&is_text)?;
        for column in &mut columns {
            column.symbols = match column.name.as_str() {
                "y" => self.symbols.clone(),
                "label" => Some(vec!["dead".into()]),
                _ => None,
            };
        }
        let sequences = self.in_columns(&columns);
        Model::fit(specification, &Dataset::new(columns, sequences))
    }

    /// The rows as a front end gives them to `model`, with the labels if it asks for them.
    pub(crate) fn for_model(&self, model: &Model) -> Sequences<'static> {
        match model.label_column() {
            Some(_) => self.labelled_for(model),
            None => self.in_columns(&model.columns()),
        }
    }

    /// The same, with the deaths labelled whether or not it asks.
    pub(crate) fn labelled_for(&self, model: &Model) -> Sequences<'static> {
        let rows = self.in_columns(&model.columns());
        let names = model.state_names().unwrap_or_default();
        let Some(dead) = names.iter().position(|name| name == "dead") else { return rows };
        let label = |row: &Row| (row.values[place("label")] == 0.0).then_some(dead as u32);
        rows.with_labels(&Vec::from_iter(self.sequences.iter().flatten().map(label))).unwrap()
    }

    pub(crate) fn weights(&self) -> Vec<f64> {
        self.sequences.iter().map(|rows| rows[0].values[place("weight")]).collect()
    }

    /// The number of values of `y` that a fit of `case` counts, by their weights.
    pub(crate) fn counted_values(&self, case: &Case) -> f64 {
        let lags = usize::from(case.family.contains("lags"));
        let skipped = case.specification().condition_on.unwrap_or(0).max(lags);
        let count = |rows: &Vec<Row>| {
            let has_lag = |at: usize| {
                !rows[at - 1].values[0].is_nan()
                    && (rows[at].elapsed == 1.0 || case.is_continuous())
            };
            let counts = |at: &usize| !rows[*at].values[0].is_nan() && (lags == 0 || has_lag(*at));
            let weight = if case.rows == Rows::Weighted { rows[0].values[5] } else { 1.0 };
            weight * (skipped..rows.len()).filter(counts).count() as f64
        };
        self.sequences.iter().map(count).sum()
    }

    fn in_columns(&self, columns: &[Column]) -> Sequences<'static> {
        let rows: Vec<_> = self.sequences.iter().flatten().collect();
        let value = |row: usize, column: usize| rows[row].values[place(&columns[column].name)];
        let lengths: Vec<_> = self.sequences.iter().map(Vec::len).collect();
        Sequences::from_matrix(DMatrix::from_fn(rows.len(), columns.len(), value))
            .with_lengths(&lengths)
            .and_then(|data| data.with_elapsed(rows.iter().map(|row| row.elapsed).collect()))
            .unwrap()
    }
}

/// One sequence. It stops at a death, whose row has a label and no values.
fn draw(truth: &Model, rng: &mut SeededRng) -> Vec<Row> {
    let has_ends = matches!(truth, Model::Hmm(named) if named.hmm().chain().models_lengths());
    let length = if has_ends { 20 * LENGTH } else { LENGTH };
    let mut noise = || Normal::default().draw(rng);
    // A predictor of the moves keeps its value, so that a hole hides none of it.
    let x = noise();
    let mut rows =
        Vec::from_iter((0..length).map(|_| Row {
            values: [f64::NAN, f64::NAN, x, noise(), f64::NAN, 1.0],
            elapsed: 1.0,
        }));
    let taken = truth.columns();
    let given =
        DMatrix::from_fn(length, taken.len(), |row, at| rows[row].values[place(&taken[at].name)]);
    let mut drawn = Vec::new();
    let mut simulator = truth.simulator(length, Some((&given).into())).unwrap();
    rows.truncate(simulator.draw_within_sequence(length, rng, &mut drawn).unwrap());

    let columns = truth.simulated_columns();
    let mut earlier = 0.0;
    for (row, values) in rows.iter_mut().zip(drawn.chunks(columns.len())) {
        for (column, &value) in columns.iter().zip(values).rev() {
            match column.name.as_str() {
                "state" if value == 2.0 => row.values[place("label")] = 0.0,
                "state" | "label" => {}
                "time" => row.elapsed = value - std::mem::replace(&mut earlier, value),
                name => row.values[place(name)] = value,
            }
        }
    }
    let death = rows.iter().position(|row| row.values[place("label")] == 0.0);
    rows.truncate(death.map_or(length, |row| row + 1));
    rows
}

/// The rows that have a value, and the last, each with the time since the one before.
fn without_missing(rows: &[Row]) -> Vec<Row> {
    let mut waited = 0.0;
    let mut kept = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        waited += row.elapsed;
        if !row.values[0].is_nan() || index + 1 == rows.len() {
            kept.push(Row { elapsed: std::mem::take(&mut waited), ..row.clone() });
        }
    }
    kept
}
