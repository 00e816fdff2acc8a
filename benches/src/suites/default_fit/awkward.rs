//! Simulated problems with the features of real data that lead a search astray.

use bda_hmm::distribution::Normal;
use bda_hmm::family::Regression;
use bda_hmm::nalgebra::{DMatrix, DVector};
use bda_hmm::rand::{RngExt, SeedableRng};
use bda_hmm::{Emissions, Fit, Hmm, Product, Result, SeededRng, Sequences, Topology, Univariate};

use super::problems::Problem;

pub(super) const KINDS: [&str; 6] = ["labels", "left-right", "wild", "ties", "rare", "regression"];

pub(super) fn problem(kind: &str, index: usize) -> Result<Problem> {
    let rng = &mut SeededRng::seed_from_u64(index as u64);
    match kind {
        "labels" => few_labels(3 + index % 4, rng),
        "left-right" => left_right(3 + index % 5, [1, 1, 4, 20][index % 4], rng),
        "wild" => wild_values(2 + index % 3, [600, 3000, 600, 30_000][index % 4], rng),
        "ties" => ties(2 + index % 3, index.is_multiple_of(2), rng),
        "rare" => rare_state(2 + index % 3, [3000, 40_000][index % 2], rng),
        _ => regression(2 + index % 3, index.is_multiple_of(2), rng),
    }
}

/// Normal states in random order, about `gap` sds apart.
fn levels(states: usize, gap: f64, rng: &mut SeededRng) -> Result<Vec<Normal>> {
    let mut levels = Vec::new();
    for state in 0..states {
        let mean = gap * (state as f64 + rng.random_range(-0.2..0.2));
        levels.insert(rng.random_range(0..=state), Normal::new(mean, rng.random_range(0.6..1.3))?);
    }
    Ok(levels)
}

/// The chain that stays with probability `stay`, and else moves to any other state.
fn sticky<F: bda_hmm::family::Family>(states: Vec<F>, stay: f64) -> Result<Hmm> {
    let count = states.len();
    let entry = |from, to| if from == to { stay } else { (1.0 - stay) / (count - 1) as f64 };
    Hmm::new(vec![1.0 / count as f64; count], DMatrix::from_fn(count, count, entry), block(states))
}

fn block<F: bda_hmm::family::Family>(states: Vec<F>) -> Product {
    let mut product = Product::new();
    product.push(states);
    product
}

fn draw(truth: &Hmm<impl Emissions>, rows: usize, rng: &mut SeededRng) -> Result<DMatrix<f64>> {
    Ok(truth.simulate(rows, rng)?.rows)
}

/// Three to ten rows of each state are labelled, among 50,000.
fn few_labels(states: usize, rng: &mut SeededRng) -> Result<Problem> {
    let truth = sticky(levels(states, rng.random_range(2.0..5.0), rng)?, 0.9)?;
    let drawn = truth.simulate(50_000, rng)?;
    let mut labels = vec![None; drawn.states.len()];
    let mut wanted = vec![rng.random_range(3..=10); states];
    while wanted.iter().any(|&count| count > 0) {
        let row = rng.random_range(0..labels.len());
        let state = drawn.states[row] as usize;
        if wanted[state] > 0 {
            (labels[row], wanted[state]) = (Some(state as u32), wanted[state] - 1);
        }
    }
    Problem::from_truth(truth, Sequences::from_matrix(drawn.rows).with_labels(&labels)?, Fit::new())
}

/// Every sequence passes through all the states, whose stays are from 8 to 250 rows.
fn left_right(states: usize, sequences: usize, rng: &mut SeededRng) -> Result<Problem> {
    let emissions = levels(states, rng.random_range(1.0..2.5), rng)?;
    let stays: Vec<_> = (0..states).map(|_| 8.0 * 30f64.powf(rng.random())).collect();
    let (mut values, mut lengths) = (Vec::new(), Vec::new());
    for _ in 0..sequences {
        let before = values.len();
        for (state, stay) in emissions.iter().zip(&stays) {
            let rows = (stay * rng.random_range(0.6..1.6)) as usize;
            values.extend((0..rows).map(|_| state.draw(rng)));
        }
        lengths.push(values.len() - before);
    }
    let mut moves = DMatrix::identity(states, states);
    for state in 0..states - 1 {
        (moves[(state, state)], moves[(state, state + 1)]) =
            (1.0 - 1.0 / stays[state], 1.0 / stays[state]);
    }
    let initial = DVector::from_fn(states, |state, _| f64::from(state == 0));
    let truth = Hmm::new(initial.as_slice(), moves, block(emissions))?;
    let data = Sequences::from_matrix(DMatrix::from_vec(values.len(), 1, values));
    Problem::from_truth(
        truth,
        data.with_lengths(&lengths)?,
        Fit::new().topology(Topology::LeftRight),
    )
}

/// One to three values are from 30 to a million sds off, and have one more state to go to.
fn wild_values(states: usize, rows: usize, rng: &mut SeededRng) -> Result<Problem> {
    let mut emissions = levels(states, 3.0, rng)?;
    let mut values = draw(&sticky(emissions.clone(), 0.95)?, rows, rng)?;
    let size = -30.0 * 3e4f64.powf(rng.random());
    for _ in 0..rng.random_range(1..=3) {
        values[rng.random_range(0..rows)] = size * rng.random_range(1.0..2.0);
    }
    emissions.push(Normal::new(1.5 * size, -0.3 * size)?);
    Problem::from_truth(sticky(emissions, 0.95)?, Sequences::from_matrix(values), Fit::new())
}

/// Values are rounded to about one sd. Or they are rounded finely, and one state reads exactly 0.
fn ties(states: usize, is_coarse: bool, rng: &mut SeededRng) -> Result<Problem> {
    let mut emissions = levels(states, 3.0, rng)?;
    if !is_coarse {
        emissions = emissions
            .iter()
            .map(|own| Normal::new(own.mean() + 4.0, own.sd()))
            .collect::<Result<_, _>>()?;
        emissions.push(Normal::new(0.0, 1e-4)?);
    }
    let (truth, step) = (sticky(emissions, 0.93)?, if is_coarse { 0.7 } else { 0.01 });
    let values = draw(&truth, 2000, rng)?.map(|x| (x / step).round() * step);
    Problem::from_truth(truth, Sequences::from_matrix(values), Fit::new())
}

/// One state has three stays of ten rows.
fn rare_state(states: usize, rows: usize, rng: &mut SeededRng) -> Result<Problem> {
    let mut emissions = levels(states, 3.0, rng)?;
    let mut values = draw(&sticky(emissions.clone(), 0.95)?, rows, rng)?;
    let rare = Normal::new(-rng.random_range(4.0..9.0), 1.0)?;
    for _ in 0..3 {
        let first = rng.random_range(0..rows - 10);
        (first..first + 10).for_each(|row| values[row] = rare.draw(rng));
    }
    emissions.push(rare);
    Problem::from_truth(sticky(emissions, 0.95)?, Sequences::from_matrix(values), Fit::new())
}

/// States differ in their lines: on two predictors, or on the last two values.
fn regression(states: usize, has_lags: bool, rng: &mut SeededRng) -> Result<Problem> {
    const ROWS: usize = 1500;
    let path =
        sticky(levels(states, 1.0, rng)?, rng.random_range(0.8..0.97))?.simulate(ROWS, rng)?.states;
    let mut uniform = |reach: f64| rng.random_range(-reach..reach);
    let reach = if has_lags { [0.6, 0.35] } else { [1.5, 1.5] };
    let line = |_| Regression::new(uniform(1.0), reach.map(&mut uniform), 0.7 + uniform(0.4));
    let lines = (0..states).map(line).collect::<Result<Vec<_>, _>>()?;
    let (noise, mut rows, mut last) = (Normal::default(), DMatrix::zeros(ROWS, 3), [0.0; 2]);
    for (mut row, state) in rows.row_iter_mut().zip(path) {
        let line = &lines[state as usize];
        let predictors = if has_lags { last } else { [noise.draw(rng), 3.0 + noise.draw(rng)] };
        let response = line.predict(&predictors) + line.sd() * noise.draw(rng);
        row.copy_from_slice(&[response, predictors[0], predictors[1]]);
        last = [response, last[0]];
    }
    Problem::from_truth(sticky(lines, 0.9)?, Sequences::from_matrix(rows), Fit::new())
}
