//! Models that are hard in different ways.

use bda_hmm::distribution::Normal;
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::rand::{RngExt, SeedableRng};
use bda_hmm::{Hmm, SeededRng};

pub(crate) type NormalHmm = Hmm<Vec<Normal>>;

pub(crate) fn rng(seed: u64) -> SeededRng {
    SeededRng::seed_from_u64(seed)
}

/// Means `gap` apart, and transitions in proportion to `weight`. Half the models start in state 0.
pub(crate) fn model(states: usize, gap: f64, weight: impl FnMut(usize, usize) -> f64) -> NormalHmm {
    let mut transitions = DMatrix::from_fn(states, states, weight);
    for mut row in transitions.row_iter_mut() {
        row /= row.sum();
    }
    let initial: Vec<_> = match states % 2 {
        0 => vec![1.0 / states as f64; states],
        _ => (0..states).map(|state| f64::from(state == 0)).collect(),
    };
    let emissions =
        (0..states).map(|state| Normal::new(gap * state as f64, 1.0).unwrap()).collect();
    Hmm::new(initial, transitions, emissions).unwrap()
}

pub(crate) fn sticky(states: usize) -> NormalHmm {
    let mut rng = rng(states as u64);
    model(states, 1.5, |from, to| if from == to { 4.5 * states as f64 } else { rng.random() })
}

/// One model of each awkward kind.
pub(crate) fn awkward() -> Vec<(&'static str, NormalHmm)> {
    let onward = |leave: f64| {
        move |from: usize, to: usize| f64::from(to == from) + leave * f64::from(to == from + 1)
    };
    vec![
        ("slowly mixing", model(2, 0.05, |from, to| if from == to { 1.0 } else { 1e-4 })),
        ("fairly slow", model(3, 0.3, |from, to| if from == to { 1.0 } else { 1e-3 })),
        ("left-right", model(5, 1.5, onward(1e-3))),
        ("left-right and sparse", model(11, 0.2, onward(1e-2))),
        ("periodic", model(4, 0.1, |from, to| f64::from(to == (from + 1) % 4))),
        ("never moving", model(4, 0.01, |from, to| f64::from(from == to))),
        ("banded", model(14, 9.0, |from, to| f64::from(from.abs_diff(to) <= 1))),
        (
            "onward by any step",
            model(9, 6.0, |from, to| f64::from(to == from) + 1e-3 * f64::from(to > from)),
        ),
        ("tiny moves", model(4, 30.0, |from, to| [1.0, 0.1, 1e-200, 1e-310][from.abs_diff(to)])),
    ]
}

pub(crate) fn simulate(hmm: &NormalHmm, lengths: &[usize], seed: u64) -> Vec<f64> {
    let mut rng = rng(seed);
    lengths
        .iter()
        .flat_map(|&length| hmm.simulate(length, &mut rng).unwrap().rows.as_slice().to_vec())
        .collect()
}
