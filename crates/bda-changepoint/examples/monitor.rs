//! Watches a sensor as its readings arrive, and raises an alarm once its level has surely changed.

use bda_changepoint::bda_conjugate::NormalPrior;
use bda_changepoint::{ChangePoints, Result};

/// The level steps up at reading 12, and one reading is lost.
const READINGS: [f64; 18] = [
    20.1,
    19.8,
    20.3,
    19.9,
    20.0,
    20.2,
    f64::NAN,
    19.7,
    20.1,
    20.0,
    19.9,
    20.2,
    22.1,
    21.8,
    22.2,
    22.0,
    21.9,
    22.3,
];

/// An alarm is for a change within so many readings.
const RECENT: usize = 3;

fn main() -> Result<()> {
    // Levels are near 20, give or take a few, and the noise has an sd near 0.2.
    let prior = NormalPrior::new(20.0, 0.01, 4.0, 0.2)?;
    let mut filter = ChangePoints::new(prior, 500.0)?.filter();
    let mut alarms = Vec::new();
    for (row, reading) in READINGS.into_iter().enumerate() {
        filter.update(&[reading])?;
        let recent: f64 =
            filter.runs().filter(|run| run.length <= RECENT).map(|run| run.probability).sum();
        if row >= RECENT && recent > 0.99 {
            println!("reading {row}: the level has changed, with probability {recent:.4}");
            alarms.push(row);
        }
    }
    assert!(!alarms.is_empty() && alarms.iter().all(|row| (12..12 + RECENT).contains(row)));
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
