//! Simulated data, and EM on it.

use bda_core::family::Constraints;
use bda_core::nalgebra::DMatrix;
use bda_core::rand::{RngExt, SeedableRng};
use bda_core::{Family, Rows, SeededRng};

pub(crate) type Table = DMatrix<f64>;

pub(crate) fn rng(seed: u64) -> SeededRng {
    SeededRng::seed_from_u64(seed)
}

/// Rows from each of `states` in turn. Any columns that they are conditional on are from 5 to 40.
pub(crate) fn simulate<F: Family>(states: &[F], len: usize, seed: u64) -> Table {
    let (mut rng, mut values) = (rng(seed), Vec::new());
    for state in states.iter().cycle().take(len) {
        let mut row = vec![0.0; state.width()];
        row[state.responses()..].fill_with(|| f64::from(rng.random_range(5..=40)));
        state.draw_row(&mut rng, &mut row);
        values.extend(row);
    }
    Table::from_row_slice(len, states[0].width(), &values)
}

/// The table with a tenth of its values missing.
pub(crate) fn with_holes(table: Table) -> Table {
    let mut rng = rng(99);
    table.map(|x| if rng.random_bool(0.1) { f64::NAN } else { x })
}

/// A column of log-densities for each state.
pub(crate) fn ln_densities<F: Family>(states: &[F], table: &Table) -> Table {
    let mut out = Table::zeros(table.nrows(), states.len());
    F::write_state_ln_densities(states, table.into(), out.as_mut_slice());
    out
}

/// One M-step, with a column of `weights` per state and the rows taken in blocks.
pub(crate) fn step<F: Family>(
    states: &[F],
    table: &Table,
    weights: &Table,
    constraints: &Constraints,
) -> Vec<F> {
    let mut statistics: Vec<_> = states.iter().map(F::empty_statistic).collect();
    for start in (0..table.nrows()).step_by(264) {
        let block = |table| Rows::from(table).slice(start..weights.nrows().min(start + 264));
        F::accumulate_states(states, &mut statistics, block(table), block(weights));
    }
    F::maximize_states(states, &statistics, constraints).unwrap()
}

/// `steps` M-steps of one state, on rows of weight 1.
pub(crate) fn steps<F: Family>(
    start: &F,
    table: &Table,
    constraints: &Constraints,
    steps: usize,
) -> F {
    let weights = Table::from_element(table.nrows(), 1, 1.0);
    (0..steps)
        .fold(start.clone(), |state, _| step(&[state], table, &weights, constraints).remove(0))
}

pub(crate) fn values<F: Family>(state: &F) -> Vec<f64> {
    state.parameters().into_iter().flat_map(|parameter| parameter.values).collect()
}

pub(crate) fn floors(floor: f64, width: usize) -> Constraints {
    Constraints { floors: vec![floor; width], ..Constraints::default() }
}

/// Relatively, or absolutely below 1.
#[track_caller]
pub(crate) fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let close =
            got == want || (got - want).abs() <= tolerance * want.abs().clamp(1.0, f64::MAX);
        assert!(close, "value {index} is {got}, not {want}");
    }
}
