//! Long sequences are cut into pieces, and short ones share their work. Neither may show.

use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::{Start, StateSpace};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::{assert_close, matrix, random_model, with_gaps};

/// Models that forget quickly, slowly and never. Each has rows with scattered gaps, and the same
/// with a long gap where pieces would meet.
fn cases() -> Vec<(StateSpace, DMatrix<f64>)> {
    let rng = &mut SeededRng::seed_from_u64(1);
    let start = Start::Normal { mean: DVector::zeros(1), covariance: matrix([[0.0]]) };
    let models = [
        StateSpace::local_level(0.3, 1.0).unwrap(),
        StateSpace::local_level(0.0, 1.0).unwrap(),
        StateSpace::local_level(1.0, 0.0).unwrap().with_start(start).unwrap(),
        StateSpace::local_trend(0.1, 0.01, 1.0).unwrap(),
        random_model(5, 3, 5, rng),
    ];
    let with_rows = |model: StateSpace| {
        let rows = with_gaps(model.simulate(16_000, rng).unwrap().rows, 0.1, rng);
        let mut broken = rows.clone();
        broken.rows_range_mut(7_000..9_000).fill(f64::NAN);
        [(model.clone(), rows), (model, broken)]
    };
    models.into_iter().flat_map(with_rows).collect()
}

/// The textbook filter and smoother, on top of the stream's states.
#[test]
fn a_long_sequence_matches_one_pass_in_order() {
    for (model, rows) in cases() {
        let (data, mut filter, mut states) = (Sequences::new(&rows), model.filter(), Vec::new());
        let mut ln_densities = Vec::new();
        for row in rows.row_iter() {
            ln_densities.push(filter.update(row.transpose().as_slice()).unwrap());
            states.push(filter.state());
        }
        for given in [0, 9_500] {
            let score = model.score(&data, given).unwrap().ln_likelihood;
            assert_close(score, ln_densities[given..].iter().sum(), 1e-12);
        }
        let (smoothed, transition) = (model.posteriors(&data).unwrap(), model.transition());
        let (mut mean, mut covariance) = states.pop().unwrap();
        for (row, (filtered, spread)) in states.iter().enumerate().skip(10).rev() {
            let predicted =
                transition * spread * transition.transpose() + model.transition_covariance();
            let gain = spread * transition.transpose() * predicted.clone().try_inverse().unwrap();
            mean = filtered + &gain * (mean - transition * filtered);
            covariance = spread + &gain * (covariance - predicted) * gain.transpose();
            for axis in 0..model.dimensions() {
                assert_close(smoothed.means()[(row, axis)], mean[axis], 1e-6);
                assert_close(smoothed.sds()[(row, axis)].powi(2), covariance[(axis, axis)], 1e-6);
            }
        }
    }
}

#[test]
fn threads_change_no_bit() {
    for (model, rows) in cases() {
        let data = Sequences::new(&rows);
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| (model.score(&data, 0).unwrap(), model.posteriors(&data).unwrap()))
        };
        assert!(on(1) == on(3));
    }
}

#[test]
fn short_sequences_are_as_they_would_be_alone() {
    let rng = &mut SeededRng::seed_from_u64(2);
    let lengths = [5, 5, 90, 90, 90, 90, 1, 30, 90, 5, 1500, 1500];
    for model in [StateSpace::local_trend(0.0, 0.0, 1.0).unwrap(), random_model(3, 2, 3, rng)] {
        let mut rows = model.simulate(lengths.iter().sum(), rng).unwrap().rows;
        rows[(200, 0)] = f64::NAN;
        let data = Sequences::new(&rows).with_lengths(&lengths).unwrap();
        let (score, smoothed) = (model.score(&data, 0).unwrap(), model.posteriors(&data).unwrap());
        for (range, ln_likelihood) in data.ranges().zip(score.sequences) {
            let alone = Sequences::new(data.rows().slice(range.clone()));
            assert_eq!(model.ln_likelihood(&alone).unwrap(), ln_likelihood);
            let alone = model.posteriors(&alone).unwrap();
            assert_eq!(alone.means(), smoothed.means().rows_range(range.clone()));
            assert_eq!(alone.sds(), smoothed.sds().rows_range(range));
        }
    }
}
