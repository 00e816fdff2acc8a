//! Controls, offsets and matrices that vary by row, against the textbook filter and smoother.

use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::{Filter, Start, StateSpace, TimeVarying};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::{assert_close, random_model, uniform};

/// A model of three states, one column and two controls.
fn driven(rng: &mut SeededRng) -> StateSpace {
    let model = random_model(3, 1, 3, rng).with_control(uniform(3, 2, rng)).unwrap();
    let start = Start::normal([1.0, 2.0, 3.0], DMatrix::identity(3, 3)).unwrap();
    model.with_transition_offset(uniform(3, 1, rng).as_slice()).unwrap().with_start(start).unwrap()
}

#[test]
fn every_pass_matches_the_textbook() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let length = 4200;
    for varies in [false, true] {
        let first = driven(rng);
        let models: Vec<_> =
            (0..length).map(|_| if varies { driven(rng) } else { first.clone() }).collect();
        let mut rows = uniform(length, 3, rng);
        (3..length).step_by(700).for_each(|row| rows[(row, 0)] = f64::NAN);
        let (mut mean, mut covariance) =
            (DVector::from_vec(vec![1.0, 2.0, 3.0]), DMatrix::identity(3, 3));
        let (mut predicted, mut filtered, mut total, mut filter) =
            (Vec::new(), Vec::new(), 0.0, first.filter());
        for (row, model) in models.iter().enumerate() {
            let (controls, loading) =
                (rows.view((row, 1), (1, 2)).transpose(), model.observation());
            if row > 0 {
                mean = model.transition() * mean
                    + model.transition_offset()
                    + model.control() * controls.column(0);
                covariance = model.transition() * covariance * model.transition().transpose()
                    + model.transition_covariance();
            }
            predicted.push((mean.clone(), covariance.clone()));
            filter.set_model(model).unwrap();
            if row % 3 == 1 {
                filter.update(rows.row(row).transpose().as_slice()).unwrap();
            } else {
                filter.predict(controls.as_slice()).unwrap();
                assert!((filter.state().0 - &mean).amax() < 1e-9);
                filter.update(&[rows[row]]).unwrap();
            }
            let error = rows[row] - (loading * &mean)[0] - model.observation_offset()[0];
            if !error.is_nan() {
                let shared = &covariance * loading.row(0).transpose();
                let variance = (loading * &shared)[0] + model.observation_covariance()[0];
                mean += &shared * (error / variance);
                covariance -= &shared * shared.transpose() / variance;
                total -= 0.5 * ((std::f64::consts::TAU * variance).ln() + error * error / variance);
            }
            assert!(
                (filter.state().0 - &mean).amax() + (filter.state().1 - &covariance).amax() < 1e-9
            );
            filtered.push((mean.clone(), covariance.clone()));
        }
        let (data, by_row) = (Sequences::new(&rows), TimeVarying::new(models.clone()).unwrap());
        let (ln_likelihood, smoothed) = match varies {
            true => (by_row.ln_likelihood(&data), by_row.posteriors(&data).unwrap()),
            false => (first.ln_likelihood(&data), first.posteriors(&data).unwrap()),
        };
        assert_close(ln_likelihood.unwrap(), total, 1e-11);
        for row in (0..length - 1).rev() {
            let ((own, spread), (next, next_spread)) = (&filtered[row], &predicted[row + 1]);
            let gain = spread
                * models[row + 1].transition().transpose()
                * next_spread.clone().try_inverse().unwrap();
            mean = own + &gain * (mean - next);
            covariance = spread + &gain * (covariance - next_spread) * gain.transpose();
            assert!((smoothed.means().row(row).transpose() - &mean).amax() < 1e-8);
            assert_close(smoothed.sds()[(row, 1)].powi(2), covariance[(1, 1)], 1e-8);
        }
    }
}

#[test]
fn a_saved_filter_resumes_even_while_it_is_diffuse() {
    let mut filter = StateSpace::local_trend(0.3, 0.1, 1.0).unwrap().filter();
    for (row, value) in [1.0, 2.5, 2.0, 4.0].into_iter().enumerate() {
        if row == 2 {
            filter.predict(&[]).unwrap();
        }
        let text: Filter = serde_json::from_str(&serde_json::to_string(&filter).unwrap()).unwrap();
        let bytes: Filter = postcard::from_bytes(&postcard::to_stdvec(&filter).unwrap()).unwrap();
        let expected = filter.update(&[value]).unwrap();
        for mut resumed in [text, bytes] {
            assert_close(resumed.update(&[value]).unwrap(), expected, 1e-14);
            assert!((resumed.state().0 - filter.state().0).amax() < 1e-14);
        }
    }
}

#[test]
fn controls_drive_simulations_and_forecasts_and_may_not_be_missing() {
    let model = StateSpace::local_level(0.0, 0.0).unwrap().with_control([[2.0]]).unwrap();
    let model = model.with_transition_offset([0.5]).unwrap();
    let rows = crate::matrix([[0.0, 7.0], [2.5, 1.0], [9.0, 3.0]]);
    let drawn = model.simulate_given(&rows, &mut SeededRng::seed_from_u64(0)).unwrap();
    assert_eq!(drawn.rows, rows.column(0));
    let forecasts = model.forecast_given(&Sequences::new(&rows), &rows).unwrap();
    assert_eq!(forecasts[1].mean[0], 26.0);
    assert!(model.forecast(&Sequences::new(&rows), 1).is_err());
    assert!(model.filter().update(&[1.0, f64::NAN]).is_err());
}
