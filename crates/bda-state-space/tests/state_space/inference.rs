use bda_core::SeededRng;
use bda_state_space::{Error, Sequences};
use bda_state_space::{Start, StateSpace, TimeVarying};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::joint::posterior;
use crate::{assert_close, matrix, random_covariance, random_model, uniform, with_gaps};

/// Models of every padding and start, with singular noise too, and short sequences with gaps.
fn cases() -> Vec<(StateSpace, DMatrix<f64>)> {
    let rng = &mut SeededRng::seed_from_u64(1);
    let mut models = vec![
        StateSpace::local_level(0.3, 1.0).unwrap(),
        StateSpace::local_level(0.0, 1.0).unwrap(),
        StateSpace::local_trend(0.0, 0.1, 1.0).unwrap(),
    ];
    for (size, width, rank) in [(1, 1, 1), (1, 3, 1), (2, 1, 1), (2, 3, 2), (3, 2, 1), (5, 3, 5)] {
        let model = random_model(size, width, rank, rng);
        let (mean, covariance) =
            (uniform(size, 1, rng).column(0).into(), random_covariance(size, rank, rng));
        models.push(model.clone().with_start(Start::Normal { mean, covariance }).unwrap());
        models.push(
            model.clone().with_start(Start::Diffuse { origin: DVector::zeros(size) }).unwrap(),
        );
        models.push(model);
    }
    let mut cases: Vec<_> = models.into_iter().map(|model| (model, 10)).collect();
    cases.extend([(random_model(13, 10, 13, rng), 3), (random_model(25, 2, 4, rng), 2)]);
    cases.extend([9, 17, 41].map(|size| (random_model(size, 3, size, rng), 3)));
    let with_rows = |(model, length): (StateSpace, usize)| {
        let rows = with_gaps(model.simulate(length, rng).unwrap().rows, 0.2, rng);
        (model, rows)
    };
    cases.into_iter().map(with_rows).collect()
}

fn assert_smooths_as_the_joint(model: &StateSpace, rows: &DMatrix<f64>) {
    let (data, size) = (Sequences::new(rows), model.dimensions());
    let joint = posterior(model, rows, rows.nrows());
    let smoothed = model.posteriors(&data).unwrap();
    for (row, covariance) in model.posterior_covariances(&data).unwrap().iter().enumerate() {
        let expected = joint.covariance.view((row * size, row * size), (size, size));
        covariance
            .iter()
            .zip(expected)
            .for_each(|(&ours, &theirs)| assert_close(ours, theirs, 1e-9));
        for axis in 0..size {
            assert_close(smoothed.means()[(row, axis)], joint.mean[row * size + axis], 1e-9);
            assert_close(smoothed.sds()[(row, axis)].powi(2), expected[(axis, axis)], 1e-9);
        }
    }
}

#[test]
fn the_smoother_matches_the_joint_distribution() {
    cases().iter().for_each(|(model, rows)| assert_smooths_as_the_joint(model, rows));
}

#[test]
fn a_steady_state_and_the_gap_that_ends_it_match_the_joint_distribution() {
    let rng = &mut SeededRng::seed_from_u64(2);
    let model = StateSpace::local_level(3.0, 1.0).unwrap();
    let mut rows = model.simulate(110, rng).unwrap().rows;
    rows[55] = f64::NAN;
    assert_smooths_as_the_joint(&model, &rows);
}

#[test]
fn the_score_matches_the_joint_distribution() {
    for (model, rows) in cases() {
        let ln_likelihood = |seen| posterior(&model, &rows, seen).ln_likelihood;
        let score = |given| model.score(&Sequences::new(&rows), given).unwrap().ln_likelihood;
        let (all, half) = (rows.nrows(), rows.nrows() / 2);
        assert_close(score(half), ln_likelihood(all) - ln_likelihood(half), 1e-10);
        if !matches!(model.start(), Start::Diffuse { .. }) {
            assert_close(score(0), ln_likelihood(all), 1e-10);
        }
    }
}

#[test]
fn the_filter_and_its_forecasts_match_the_joint_distribution() {
    for (model, rows) in cases() {
        let (size, seen) = (model.dimensions(), rows.nrows() * 2 / 3);
        let joint = posterior(&model, &rows, seen);
        let state_at = |row: usize| {
            let covariance = joint.covariance.view((row * size, row * size), (size, size));
            (joint.mean.rows(row * size, size), covariance)
        };
        let mut filter = model.filter();
        let updates =
            rows.row_iter().take(seen).map(|row| filter.update(row.transpose().as_slice()));
        let total: f64 = updates.map(Result::unwrap).sum();
        let past = Sequences::from_matrix(rows.rows(0, seen).into());
        assert_close(total, model.score(&past, 0).unwrap().ln_likelihood, 1e-12);
        assert!((filter.state().0 - state_at(seen - 1).0).amax() < 1e-8);
        assert!((filter.state().1 - state_at(seen - 1).1).amax() < 1e-8);
        let filtered = model.filtered(&Sequences::new(&rows)).unwrap();
        assert_eq!(filtered.means().row(seen - 1).transpose(), filter.state().0);
        assert_eq!(
            filtered.sds().row(seen - 1).transpose(),
            filter.state().1.map_diagonal(f64::sqrt)
        );
        for (row, forecast) in (seen..).zip(filter.forecast(rows.nrows() - seen).unwrap()) {
            let ((mean, covariance), reading) = (state_at(row), model.observation());
            let covariance =
                reading * covariance * reading.transpose() + model.observation_covariance();
            assert!((forecast.mean - reading * mean - model.observation_offset()).amax() < 1e-8);
            assert!((forecast.covariance - covariance).amax() < 1e-8);
        }
    }
}

#[test]
fn sampled_paths_have_the_joint_moments() {
    let rng = &mut SeededRng::seed_from_u64(3);
    let model = StateSpace::local_trend(0.5, 0.1, 1.0).unwrap();
    let rows = matrix([[f64::NAN], [1.0], [3.0], [f64::NAN], [2.0]]);
    let joint = posterior(&model, &rows, 5);
    let copies = rows.as_slice().repeat(20_000);
    let data = Sequences::new(&copies).with_lengths(&[5; 20_000]).unwrap();
    let paths = model.sample_path(&data, rng).unwrap().transpose();
    let mut errors = DMatrix::from_column_slice(10, 20_000, paths.as_slice());
    errors.column_iter_mut().for_each(|mut path| path -= &joint.mean);
    assert!(errors.column_mean().amax() < 0.04);
    assert!((&errors * errors.transpose() / 20_000.0 - joint.covariance).amax() < 0.08);
}

#[test]
fn sequences_are_independent_and_weighted() {
    let rng = &mut SeededRng::seed_from_u64(4);
    let model = random_model(3, 2, 3, rng);
    let rows = with_gaps(model.simulate(9000, rng).unwrap().rows, 0.01, rng);
    let data = Sequences::new(&rows).with_lengths(&[1, 5000, 3999]).unwrap();
    let data = data.with_weights(&[1.0, 0.0, 2.0]).unwrap();
    let (score, smoothed) = (model.score(&data, 0).unwrap(), model.posteriors(&data).unwrap());
    for (sequence, range) in data.ranges().enumerate() {
        let alone = Sequences::new(data.rows().slice(range.clone()));
        assert_eq!(model.score(&alone, 0).unwrap().ln_likelihood, score.sequences[sequence]);
        assert_eq!(model.posteriors(&alone).unwrap().means(), smoothed.means().rows_range(range));
    }
    assert_close(score.ln_likelihood, score.sequences[0] + 2.0 * score.sequences[2], 1e-14);
}

#[test]
fn the_residuals_of_the_true_model_are_white() {
    let rng = &mut SeededRng::seed_from_u64(5);
    let model = random_model(3, 2, 2, rng);
    let rows = model.simulate(10_000, rng).unwrap().rows;
    for column in model.residuals(&Sequences::new(&rows)).unwrap().column_iter() {
        let lagged = column.rows(0, 9999).dot(&column.rows(1, 9999)) / 9999.0;
        assert!(column.mean().abs() < 0.04 && lagged.abs() < 0.04);
        assert_close(column.variance(), 1.0, 0.05);
    }
}

#[test]
fn what_the_data_leave_unknown_is_reported_as_unknown() {
    let model = StateSpace::local_trend(1.0, 1.0, 4.0).unwrap();
    let data = Sequences::new(&[7.0, f64::NAN]);
    let smoothed = model.posteriors(&data).unwrap();
    assert_close(smoothed.means()[(0, 0)], 7.0, 1e-15);
    assert_close(smoothed.sds()[(0, 0)], 2.0, 1e-15);
    assert_eq!(smoothed.sds().iter().filter(|sd| **sd == f64::INFINITY).count(), 3);
    assert_eq!(model.score(&data, 0).unwrap().n_observations, 0);
    assert!(model.forecast(&data, 1).is_err());
    assert!(model.sample_path(&data, &mut SeededRng::seed_from_u64(0)).is_err());
    let nothing = Sequences::from_matrix(DMatrix::zeros(0, 1));
    assert!(model.posteriors(&nothing).unwrap().means().is_empty());
}

#[test]
fn bad_data_are_named() {
    let model = StateSpace::local_level(0.0, 0.0).unwrap();
    let data = Sequences::new(&[2.0, 2.0, 3.0]);
    assert_eq!(model.score(&data, 0).unwrap().ln_likelihood, f64::NEG_INFINITY);
    assert_eq!(model.posteriors(&data), Err(Error::Impossible { row: 2 }));
    let error = model.score(&Sequences::new(&[2.0, f64::INFINITY]), 0).unwrap_err();
    assert!(error.to_string().contains("row 1"), "{error}");
    let explosive =
        StateSpace::new(matrix([[1e100]]), matrix([[1.0]]), matrix([[1.0]]), matrix([[1.0]]));
    let data = Sequences::new(&[1.0, f64::NAN, f64::NAN, 1.0]);
    assert_eq!(explosive.unwrap().score(&data, 0), Err(Error::UndefinedDensity { row: 2 }));
}

#[test]
fn a_model_is_read_back_exactly_and_only_if_valid() {
    for (model, _) in cases() {
        let text = serde_json::to_string(&model).unwrap();
        assert_eq!(serde_json::from_str::<StateSpace>(&text).unwrap(), model);
    }
    let read = |noise: &str, more: &str| {
        let text = format!(
            r#"{{"transition": [[1, 1], [0, 1]], "transition_covariance": {noise},
                "observation": [[1, 0]], "observation_covariance": [[3]] {more}}}"#
        );
        serde_json::from_str::<StateSpace>(&text).map_err(|error| error.to_string())
    };
    assert_eq!(read("[[1, 0], [0, 2]]", "").ok(), StateSpace::local_trend(1.0, 2.0, 3.0).ok());
    for (noise, more, cause) in [
        ("[[1, 2], [2, 1]]", "", "not positive semi-definite"),
        ("[[0, 1], [1, 0]]", "", "not positive semi-definite"),
        ("[[1, 0], [0.5, 1]]", "", "not symmetric"),
        ("[[1]]", "", "must be 2 × 2"),
        ("[[1, 0], [0, 1]]", r#", "start": {"kind": "stationary"}"#, "unit circle"),
    ] {
        assert!(read(noise, more).unwrap_err().contains(cause), "{noise}");
    }
}

/// Whole covariances come from the smoother with gains, and sds alone from the one without.
#[test]
fn the_two_smoothers_of_a_large_state_agree() {
    let rng = &mut SeededRng::seed_from_u64(9);
    // Noise of a low rank leaves the first rows too much to cancel, so that one hands over to the other.
    for (size, rank, missing, length) in
        [(14, 14, 0.2, 60), (30, 30, 0.0, 700), (18, 0, 0.3, 300), (20, 2, 0.1, 90)]
    {
        let model = random_model(size, 3, size, rng);
        let (noise, vague) =
            (crate::random_covariance(size, rank, rng), DMatrix::identity(size, size) * 1e3);
        let model = StateSpace::new(
            model.transition(),
            noise,
            model.observation(),
            model.observation_covariance(),
        )
        .unwrap();
        let model = model.with_start(Start::normal(vec![0.0; size], vague).unwrap()).unwrap();
        let rows = with_gaps(model.simulate(length, rng).unwrap().rows, missing, rng);
        let data = Sequences::new(&rows);
        let (ours, whole) =
            (model.posteriors(&data).unwrap(), model.posterior_covariances(&data).unwrap());
        let by_row = TimeVarying::new(vec![model; length]).unwrap().posteriors(&data).unwrap();
        for (row, state) in (0..length).flat_map(|row| (0..size).map(move |state| (row, state))) {
            let sd = whole[row][(state, state)].sqrt();
            assert_close(ours.sds()[(row, state)] / sd, 1.0, 1e-8);
            assert_close(
                (ours.means()[(row, state)] - by_row.means()[(row, state)]) / sd,
                0.0,
                1e-8,
            );
        }
    }
}
