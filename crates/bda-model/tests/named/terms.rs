//! Lags, factors and interactions, from the table through to forecasts and simulations.

use bda_core::SeededRng;
use bda_model::{ForecastOptions, Frame, Model, ModelFile, Outlook, ReadOptions, Sequences};
use rand::SeedableRng;

/// One state, whose `y` is normal with an sd of 1 about 1 + the `terms` times the `coefficients`.
fn regression(format: u32, terms: &str, coefficients: &str) -> ModelFile {
    format!(
        r#"{{"format": {format}, "model": "hmm", "initial": [1], "transitions": [[1]], "emissions": [{{"family": "normal",
        "columns": ["y"], "predictors": [{terms}], "states": [{{"intercept": 1, "coefficients": [{coefficients}], "sd": 1}}]}}]}}"#
    )
    .parse()
    .unwrap()
}

/// The mean and the sd of `y` at each step.
fn ahead(file: &ModelFile, data: Frame, options: &ForecastOptions) -> Vec<[f64; 2]> {
    let forecast = file.forecast(&file.read(data, &ReadOptions::new()).unwrap(), options).unwrap();
    let summaries = forecast.steps.iter().map(|step| step.columns[0].summary().unwrap());
    summaries.map(|summary| [summary.mean.unwrap(), summary.sd.unwrap()]).collect()
}

#[test]
fn a_lag_of_the_response_is_an_autoregression() {
    let file = regression(3, r#""lag(y)""#, "0.8");
    let (mut mean, mut variance) = (10.0, 0.0_f64);
    for [found_mean, found_sd] in
        ahead(&file, Frame::new().with("y", [3.0, 10.0]), &ForecastOptions::default())
    {
        (mean, variance) = (1.0 + 0.8 * mean, 1.0 + 0.64 * variance);
        assert!((found_mean - mean).abs() < 0.06 && (found_sd - variance.sqrt()).abs() < 0.05);
    }

    // Even a first row has the stationary mean of 5, and the variance of 1 / 0.36.
    let mut values = Vec::new();
    let mut simulator = file.model.simulator(1, None).unwrap();
    simulator.draw(4_000, &mut SeededRng::seed_from_u64(1), &mut values).unwrap();
    let average =
        |of: fn(f64) -> f64| values.chunks(3).map(|row| of(row[1])).sum::<f64>() / 4_000.0;
    assert!(
        (average(|y| y) - 5.0).abs() < 0.1
            && (average(|y| (y - 5.0).powi(2)) - 1.0 / 0.36).abs() < 0.25
    );
}

#[test]
fn a_transformed_predictor_goes_on_from_the_data() {
    let data = Frame::new().with("y", [0.0; 3]).with("x", [1.0, 2.0, 4.0]);
    let means = |terms, options: &ForecastOptions| {
        Vec::from_iter(
            ahead(&regression(3, terms, "10"), data.clone(), options)
                .iter()
                .map(|[mean, _]| mean.round()),
        )
    };
    let given = ForecastOptions {
        future: Some(Frame::new().with("x", [7.0, 5.0, 9.0]).into()),
        ..Default::default()
    };
    assert_eq!(means(r#""lag(x,2)""#, &ForecastOptions::default()), [21.0, 41.0]);
    assert_eq!(means(r#""lag(x,2)""#, &given), [21.0, 41.0, 71.0]);
    assert_eq!(means(r#""diff(x)""#, &given), [31.0, -19.0, 41.0]);
}

#[test]
fn a_star_was_part_of_a_name_before_format_3() {
    let at_the_mean = -0.5 * std::f64::consts::TAU.ln();
    let score = |model: &Model, row: &[f64]| {
        model.score(&Sequences::from_row_major(row, row.len()).unwrap(), 0).unwrap().ln_likelihood
    };
    let old = regression(1, r#""a*b""#, "2").model;
    let saved = Model::from_json(old.to_json().unwrap()).unwrap();
    for model in [old, saved] {
        assert_eq!(model.columns()[1].name, "a*b");
        assert!((score(&model, &[7.0, 3.0]) - at_the_mean).abs() < 1e-12);
    }
    let interaction = regression(3, r#""a*b""#, "2, 0, 10").model;
    assert!((score(&interaction, &[127.0, 3.0, 4.0]) - at_the_mean).abs() < 1e-12);
}

#[test]
fn a_simulation_starts_a_slow_lag_at_its_level() {
    let mut values = Vec::new();
    let mut simulator = regression(3, r#""lag(y)""#, "0.999").model.simulator(1, None).unwrap();
    simulator.draw(200, &mut SeededRng::seed_from_u64(1), &mut values).unwrap();
    let mean = values.chunks(3).map(|row| row[1]).sum::<f64>() / 200.0;
    assert!((mean - 1000.0).abs() < 5.0, "{mean}");
}

#[test]
fn the_distribution_from_paths_has_the_moments_of_its_summary() {
    let file = regression(3, r#""lag(y)""#, "0.8");
    let series = file.read(Frame::new().with("y", [3.0, 10.0]), &ReadOptions::new()).unwrap();
    let forecast = file.forecast(&series, &ForecastOptions::default()).unwrap();
    let Outlook::Number(distribution, summary) = &forecast.steps[4].columns[0] else { panic!() };
    assert_eq!([distribution.mean(), distribution.sd()], [summary.mean, summary.sd]);
}

#[test]
fn a_lag_spares_the_future_its_last_rows() {
    let data = Frame::new().with("y", [0.0; 3]).with("x", [1.0, 2.0, 4.0]);
    let future = Some(Frame::new().with("x", [8.0]).into());
    let options = ForecastOptions { steps: Some(3), future, ..ForecastOptions::default() };
    let steps = ahead(&regression(3, r#""lag(x,2)""#, "1"), data, &options);
    assert_eq!(Vec::from_iter(steps.iter().map(|[mean, _]| *mean)), [3.0, 5.0, 9.0]);
}
