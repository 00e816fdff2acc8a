//! Small models and data whose answers can be worked out by hand.

use crate::harness::Folder;

const COIN: &str = r#"{"format": 1, "model": "hmm", "initial": [0.5, 0.5],
 "transitions": [[0.9, 0.1], [0.1, 0.9]],
 "emissions": [{"family": "categorical", "columns": ["c"], "symbols": ["h", "t"],
   "states": [{"probabilities": [0.8, 0.2]}, {"probabilities": [0.2, 0.8]}]}]}"#;

const TWO_MEANS: &str = r#"{"format": 1, "model": "hmm", "initial": [0.5, 0.5],
 "transitions": [[0.9, 0.1], [0.1, 0.9]],
 "emissions": [{"family": "normal", "columns": ["x"],
   "states": [{"mean": 0, "sd": 1}, {"mean": 9, "sd": 1}]}]}"#;

const EXPOSED: &str = r#"{"format": 1, "model": "mixture", "weights": [1],
 "emissions": [{"family": "poisson", "columns": ["n"], "exposure": "hours", "states": [{"rate": 2}]}]}"#;

/// Four rows around 1, and then four around 10.
const STEP: &str = "x,label,w\n0,lo,1\n2,lo,1\n0,,1\n2,lo,1\n9,hi,3\n11,hi,3\n9,hi,3\n11,,3\n";

/// A folder with `coin.json`, `two.json`, `exposed.json` and `step.csv`.
pub(crate) fn folder() -> Folder {
    Folder::new()
        .with("coin.json", COIN)
        .with("two.json", TWO_MEANS)
        .with("exposed.json", EXPOSED)
        .with("step.csv", STEP)
}

/// The cells of one column of CSV that has no quotes.
pub(crate) fn cells<'a>(csv: &'a str, name: &str) -> Vec<&'a str> {
    let place = csv.lines().next().unwrap().split(',').position(|cell| cell == name).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(place).unwrap()).collect()
}

/// The numbers of one column.
pub(crate) fn numbers(csv: &str, name: &str) -> Vec<f64> {
    cells(csv, name).into_iter().map(|cell| cell.parse().unwrap()).collect()
}
