//! The figures from statsmodels 0.15 are those of `UnobservedComponents(use_exact_diffuse=True)`,
//! without the terms of the diffuse rows, and of `SARIMAX(measurement_error=True)`.

use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::{Fit, Fitted, StateSpace, Structure};
use nalgebra::DMatrix;
use rand::SeedableRng;

use crate::{assert_close, matrix, random_model, with_gaps};

/// A noisy trend with gaps, from a generator that is easy to repeat in any language.
fn series() -> Vec<f64> {
    let (mut seed, mut level, mut slope) = (1u64, 0.0, 0.0);
    let mut uniform = || {
        seed = seed * 48_271 % 2_147_483_647;
        seed as f64 / 2_147_483_647.0 - 0.5
    };
    let value = |row: usize| {
        slope += 0.2 * uniform();
        level += slope + 2.0 * uniform();
        if row % 17 == 5 { f64::NAN } else { level + 3.0 * uniform() }
    };
    (0..200).map(value).collect()
}

fn fit(data: &Sequences, structure: Structure) -> Fitted {
    let fit = Fit::new().search(structure, data).unwrap();
    assert_eq!(fit.stop, bda_state_space::Stop::Converged);
    fit
}

#[test]
fn a_level_matches_statsmodels_in_any_units() {
    for (unit, origin) in [(1.0, 0.0), (1e-100, 0.0), (1e100, 0.0), (1.0, 1e9)] {
        let values: Vec<_> = series().iter().map(|x| origin + unit * x).collect();
        let Fitted { model, criteria, .. } = fit(&Sequences::new(&values), Structure::Level);
        assert_close(model.observation_covariance()[0] / unit / unit, 0.409_462_29, 1e-4);
        assert_close(model.transition_covariance()[0] / unit / unit, 1.110_418_73, 1e-4);
        assert_eq!((criteria.n_parameters, criteria.n_observations), (2, 187));
        assert_close(criteria.ln_likelihood + 187.0 * unit.ln(), -325.237_253_83, 1e-8);
    }
}

#[test]
fn a_trend_matches_statsmodels() {
    let values = series();
    let data = Sequences::new(&values);
    let Fitted { model, criteria, .. } = fit(&data, Structure::Trend);
    assert_close(criteria.ln_likelihood, -307.058_984_74, 1e-9);
    assert_close(model.observation_covariance()[0], 0.682_562_46, 1e-5);
    assert_close(model.transition_covariance()[(1, 1)] / 0.003_501_902_6, 1.0, 1e-4);
    let smoothed = model.posteriors(&data).unwrap();
    assert_close(smoothed.means()[(5, 1)], 0.215_231, 1e-5);
    assert_close(smoothed.sds()[(5, 0)], 0.598_557_4, 1e-5);
    let forecasts = model.forecast(&data, 3).unwrap();
    assert_close(forecasts[2].column(0).unwrap().quantile(0.975), -70.492_287_5, 1e-6);
}

#[test]
fn one_dimension_matches_the_noisy_autoregression_of_statsmodels() {
    let changes: Vec<_> = series().windows(7).map(|rows| rows[6] - rows[0]).collect();
    let Fitted { model, criteria, .. } = fit(&Sequences::new(&changes), Structure::General(1));
    assert_eq!(criteria.n_parameters, 4);
    assert_close(criteria.ln_likelihood, -327.559_174_704, 1e-8);
    assert_close(model.transition()[0], 0.901_005_91, 1e-4);
}

#[test]
fn a_variance_whose_best_value_is_zero_gets_there() {
    let zigzag: Vec<_> = (0..100).map(|row| f64::from(row % 2)).collect();
    let model = fit(&Sequences::new(&zigzag), Structure::Level).model;
    assert_eq!(model.transition_covariance()[0], 0.0);
    assert_close(model.observation_covariance()[0], 25.0 / 99.0, 1e-6);

    let smooth: Vec<_> = (0..100).map(|row| (f64::from(row) / 5.0).sin()).collect();
    let model = fit(&Sequences::new(&smooth), Structure::Trend).model;
    assert_eq!([model.observation_covariance()[0], model.transition_covariance()[0]], [0.0; 2]);

    let ramp: Vec<_> = (0..100).map(|row| 2.0 * f64::from(row)).collect();
    let model = fit(&Sequences::new(&ramp), Structure::Level).model;
    assert_eq!(model.observation_covariance()[0], 0.0);
    assert_close(model.transition_covariance()[0], 4.0, 1e-6);
}

#[test]
fn fits_beat_the_truth_with_gaps_and_many_sequences() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let (identity, state_noise) = (DMatrix::identity(2, 2), matrix([[1.0, 8e2], [8e2, 1e6]]));
    let levels = StateSpace::new(
        identity.clone(),
        state_noise,
        identity,
        matrix([[2.0, -1e2], [-1e2, 1e5]]),
    );
    for (truth, structure) in
        [(levels.unwrap(), Structure::Level), (random_model(2, 3, 2, rng), Structure::General(2))]
    {
        let rows = with_gaps(truth.simulate(400, rng).unwrap().rows, 0.1, rng);
        let data = Sequences::new(&rows).with_lengths(&[150, 1, 249]).unwrap();
        let Fitted { criteria, collinear, .. } = fit(&data, structure);
        let gain = criteria.ln_likelihood - truth.score(&data, 0).unwrap().ln_likelihood;
        assert!(!collinear && 0.0 < gain && gain < 2.0 * criteria.n_parameters as f64, "{gain}");
    }
}

/// A model with more states than the data need has many local maxima.
#[test]
fn random_starts_leave_the_local_maximum_that_the_data_suggest() {
    let rng = &mut SeededRng::seed_from_u64(2);
    let data = Sequences::from_matrix(random_model(1, 2, 1, rng).simulate(120, rng).unwrap().rows);
    let found = |fit: Fit| fit.search(Structure::General(2), &data).unwrap().criteria.ln_likelihood;
    let usual = found(Fit::new());
    assert!(usual > found(Fit::new().starts(0)) + 0.3);
    assert_close(usual, found(Fit::new().starts(64).seed(1)), 1e-5);
}

/// With a level that does not move, the rows are a normal sample, and a variance from n − 1 degrees
/// of freedom has a standard error of itself × √(2 / (n − 1)).
#[test]
fn held_parameters_stay_and_the_rest_get_their_textbook_errors() {
    let rng = &mut SeededRng::seed_from_u64(3);
    let rows = crate::uniform(51, 2, rng);
    let (one, both) = (Sequences::new(&rows.as_slice()[..51]), Sequences::new(&rows));
    let (still, identity) = ([[0.0; 2]; 2], [[1.0, 0.0], [0.0, 1.0]]);
    for (start, data, held, name) in [
        (StateSpace::local_level(0.0, 1.0), &one, "level", "irregular"),
        (
            StateSpace::new(identity, still, identity, identity),
            &both,
            "transition_covariance",
            "observation_covariance",
        ),
    ] {
        let fit = Fit::new().hold(held);
        let model = fit.refine(&start.unwrap(), data).unwrap().model;
        assert_eq!(model.transition_covariance().amax(), 0.0);
        let estimates = fit.estimates(&model, data).unwrap();
        let named = |name| estimates.iter().find(|each| each.name == name).unwrap();
        assert_eq!(named(held).standard_error, bda_state_space::StandardError::Fixed);
        assert_close(named(name).value, rows.column(0).variance() * 51.0 / 50.0, 1e-6);
        assert_close(named(name).standard_error.value().unwrap(), 0.2 * named(name).value, 1e-6);
    }
    let error = Fit::new().hold("slope").refine(&StateSpace::local_level(1.0, 1.0).unwrap(), &one);
    assert!(error.unwrap_err().to_string().contains("irregular, level"));
}

#[test]
fn a_fit_reports_progress_and_can_be_interrupted() {
    let values = series();
    for structure in [Structure::Trend, Structure::General(1), "level+cycle".parse().unwrap()] {
        let fit = Fit::new().on_progress(|_| std::ops::ControlFlow::Break(()));
        let fitted = fit.search(structure, &Sequences::new(&values)).unwrap();
        assert_eq!((fitted.stop, fitted.steps), (bda_state_space::Stop::Interrupted, 1));
    }
}

#[test]
fn duplicated_columns_fit_as_one() {
    let values = series();
    let twice = DMatrix::from_fn(200, 2, |row, _| values[row]);
    let Fitted { model, collinear, .. } = fit(&Sequences::new(&twice), Structure::Level);
    assert!(collinear);
    model.observation_covariance().iter().for_each(|&entry| assert_close(entry, 0.409_462, 5e-3));
    let covariances = model.posterior_covariances(&Sequences::new(&twice)).unwrap();
    assert!(covariances.into_iter().all(|covariance| covariance.cholesky().is_some()));
}

#[test]
fn sizes_that_cannot_work_are_refused() {
    let cases: [(&[f64], _, _); 7] = [
        (&[3.0; 9], Structure::Level, "constant"),
        (&[1.0, 2.0, 3.0, 4.0, 5.0], Structure::Trend, "straight line"),
        (&[f64::NAN; 5], Structure::Level, "no values"),
        (&[1.0, 3.0, 2.0], Structure::General(2), "6 parameters"),
        (&[1.0, 3.0, 2.0], Structure::General(0), "1 to 64 dimensions"),
        (&[1.0, 3.0, 2.0], Structure::General(usize::MAX), "1 to 64 dimensions"),
        (&[1e200, 3e200, 2e200], Structure::Level, "rescale"),
    ];
    for (values, structure, cause) in cases {
        let error = Fit::new().search(structure, &Sequences::new(values));
        assert!(error.as_ref().unwrap_err().to_string().contains(cause), "{error:?}");
    }
}
