//! Structural models, against generalised least squares with dense matrices.

use bda_core::SeededRng;
use bda_state_space::{Component, Fit, Role, StateSpace, Structure};
use bda_state_space::{Sequences, StandardError};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::{assert_close, uniform};

const VALUES: [(&str, f64); 11] = [
    ("irregular", 1.0),
    ("level", 0.1),
    ("slope", 1e-3),
    ("seasonal", 0.02),
    ("seasonal_2", 0.01),
    ("cycle", 0.4),
    ("period", 9.5),
    ("damping", 0.9),
    ("ar", 0.8),
    ("ar_1", 0.9),
    ("ar_2", -0.4),
];

fn model(text: &str, names: &str) -> StateSpace {
    let Ok(Structure::Components(components)) = text.parse() else { panic!("{text}") };
    let values = VALUES.into_iter().filter(|(name, _)| names.split(' ').any(|each| each == *name));
    StateSpace::structural(&components, &values.collect::<Vec<_>>()).unwrap()
}

/// Rows with a few gaps. Any predictors are noise and then an intervention.
fn rows(model: &StateSpace, length: usize, rng: &mut SeededRng) -> DMatrix<f64> {
    let mut rows = uniform(length, 1 + model.inputs(), rng);
    if model.inputs() == 2 {
        (0..length).for_each(|row| rows[(row, 2)] = f64::from(row > length * 2 / 3));
    }
    let drawn = model.simulate_given(&rows, rng).unwrap().rows;
    (0..length).for_each(|row| rows[(row, 0)] = if row % 13 == 7 { f64::NAN } else { drawn[row] });
    rows
}

/// The data as a regression on the diffuse states, with correlated errors.
struct Dense {
    /// Each row's loading, and its state as a map of the first state and each step's noise.
    loadings: Vec<DMatrix<f64>>,
    states: Vec<DMatrix<f64>>,
    /// Given the data, those sources have this mean, and this root of their covariance.
    mean: DVector<f64>,
    root: DMatrix<f64>,
}

impl Dense {
    /// `stationary` lists the states that do not start diffuse.
    fn new(model: &StateSpace, rows: &DMatrix<f64>, stationary: std::ops::Range<usize>) -> Self {
        let (size, length, noise) =
            (model.dimensions(), rows.nrows(), model.transition_covariance());
        let noisy: Vec<_> = (0..size).filter(|&state| noise[(state, state)] > 0.0).collect();
        let count = size + noisy.len() * (length - 1);
        let (corner, shape) =
            ((stationary.start, stationary.start), (stationary.len(), stationary.len()));
        let own = model.transition().view(corner, shape);
        let settled = (0..999)
            .fold(own * 0.0, |sum, _| own * sum * own.transpose() + noise.view(corner, shape));
        let mut states = vec![DMatrix::identity(size, count)];
        states[0].view_mut(corner, shape).copy_from(&settled.cholesky().unwrap().l());
        for row in 1..length {
            states.push(model.transition() * &states[row - 1]);
            for (source, &state) in (size + noisy.len() * (row - 1)..).zip(&noisy) {
                states[row][(state, source)] = noise[(state, state)].sqrt();
            }
        }
        let first = size - model.inputs();
        let loading = |row| {
            model.observation().map_with_location(|_, state, x| {
                if state < first { x } else { rows[(row, 1 + state - first)] }
            })
        };
        let loadings: Vec<_> = (0..length).map(loading).collect();
        // Least squares, with a row for each value and for each source that has a prior.
        let (mut design, mut values) =
            (DMatrix::zeros(length + count, count), DVector::zeros(length + count));
        for row in (0..length).filter(|&row| !rows[row].is_nan()) {
            design.row_mut(row).copy_from(&(&loadings[row] * &states[row]));
            values[row] = rows[row];
        }
        (0..count).for_each(|at| {
            design[(length + at, at)] = f64::from(at >= size || stationary.contains(&at))
        });
        let (q, r) = design.qr().unpack();
        let root = r.try_inverse().unwrap();
        Self { loadings, states, mean: &root * q.tr_mul(&values), root }
    }

    fn moments(&self, map: DMatrix<f64>) -> (f64, f64) {
        ((&map * &self.mean)[0], (map * &self.root).norm())
    }

    /// The mean and sd of the part of a row that these `states` give.
    fn part(&self, row: usize, states: std::ops::Range<usize>) -> (f64, f64) {
        self.moments(
            self.loadings[row].columns_range(states.clone()) * self.states[row].rows_range(states),
        )
    }
}

#[test]
fn components_and_their_forecasts_match_least_squares() {
    let text = "trend+seasonal(4)+seasonal(7.5,harmonics=2)+cycle+ar(2)+regression(2)";
    let model =
        model(text, "irregular level slope seasonal seasonal_2 cycle period damping ar ar_1 ar_2");
    let mut rows = rows(&model, 30, &mut SeededRng::seed_from_u64(1));
    rows.view_mut((27, 0), (3, 1)).fill(f64::NAN);
    let (dense, data) = (Dense::new(&model, &rows, 9..13), Sequences::new(&rows));
    let (parts, past) = (model.decompose(&data).unwrap(), Sequences::new(data.rows().slice(0..27)));
    let forecasts = model.forecast_given(&past, data.rows().slice(27..30)).unwrap();
    assert_eq!(
        model.component_names().join(" "),
        "level slope seasonal seasonal_2 cycle ar regression signal"
    );
    for (part, states) in
        [(0, 0..2), (2, 2..5), (3, 5..9), (4, 9..11), (5, 11..13), (6, 13..15), (7, 0..15)]
    {
        for row in 0..30 {
            let (mean, sd) = dense.part(row, states.clone());
            let ahead = row.checked_sub(27).map(|step| forecasts[step].components[part]);
            for ours in
                ahead.into_iter().chain([(parts.means()[(row, part)], parts.sds()[(row, part)])])
            {
                assert_close(ours.0, mean, 1e-9);
                assert_close(ours.1, sd, 1e-9);
            }
        }
    }
    assert_close(forecasts[2].covariance[0], dense.part(29, 0..15).1.powi(2) + 1.0, 1e-9);
    assert_eq!(
        serde_json::from_str::<StateSpace>(&serde_json::to_string(&model).unwrap()).unwrap(),
        model
    );
    assert_eq!(
        postcard::from_bytes::<StateSpace>(&postcard::to_stdvec(&model).unwrap()).unwrap(),
        model
    );
}

/// Over its first rows a slow wave is almost a straight line, so they barely pin down the start.
#[test]
fn an_ill_conditioned_diffuse_start_is_smoothed_accurately() {
    for (period, harmonics) in [(365.25, 1), (365.25, 2), (365.25, 3), (200.5, 6), (200.5, 12)] {
        let text = format!("level+seasonal({period},harmonics={harmonics},fixed=true)");
        let model = model(&text, "irregular level");
        let rows = rows(&model, period as usize, &mut SeededRng::seed_from_u64(2));
        let (dense, data) = (Dense::new(&model, &rows, 0..0), Sequences::new(&rows));
        let parts = model.decompose(&data).unwrap();
        for row in [0, 5, 50, rows.nrows() - 1] {
            let (mean, sd) = dense.part(row, 0..1);
            assert_close((parts.means()[(row, 0)] - mean) / sd, 0.0, 1e-8);
            assert_close(parts.sds()[(row, 0)] / sd, 1.0, 1e-8);
        }
        let (mean, sd) = dense.part(rows.nrows() - 1, 0..1);
        assert_close((model.forecast(&data, 1).unwrap()[0].components[0].0 - mean) / sd, 0.0, 1e-6);
        // With every variance c times as large, the density of the n rows counted has a known form.
        let score = |scale: f64| {
            let scaled = StateSpace::structural(
                model.components(),
                &[("irregular", scale), ("level", 0.1 * scale)],
            );
            scaled.unwrap().score(&data, 0).unwrap()
        };
        let [one, half, third] = [1.0, 0.5, 1.0 / 3.0].map(|scale| score(scale).ln_likelihood);
        let counted = rows.iter().filter(|x| !x.is_nan()).count() - model.dimensions();
        assert_eq!(score(1.0).n_observations, counted);
        assert_close(one - 2.0 * half + third, 0.5 * counted as f64 * 0.75f64.ln(), 1e-6);
    }
}

#[test]
fn auxiliary_residuals_are_the_t_statistics_of_interventions() {
    let names = "irregular level seasonal ar ar_1";
    let (plain, with) = (
        model("level+seasonal(4)+ar(1)", names),
        model("level+seasonal(4)+ar(1)+regression(1)", names),
    );
    let rows = rows(&plain, 25, &mut SeededRng::seed_from_u64(3));
    let ours = plain.auxiliary_residuals(&Sequences::new(&rows)).unwrap();
    for (at, kind) in [(2, 0), (2, 1), (15, 0), (15, 1)] {
        let dummy = |row| f64::from(row == at || kind == 1 && row > at);
        let rows =
            DMatrix::from_fn(25, 2, |row, column| if column == 0 { rows[row] } else { dummy(row) });
        let dense = Dense::new(&with, &rows, 4..5);
        let (mean, sd) = dense.moments(dense.states[0].rows(5, 1).into());
        assert_close(ours[at][kind], mean / sd, 1e-9);
    }
}

#[test]
fn the_default_fit_reaches_what_a_start_at_the_truth_does() {
    let rng = &mut SeededRng::seed_from_u64(4);
    for (text, names) in [
        ("trend+seasonal(12)", "irregular level slope seasonal"),
        ("level+seasonal(12,harmonics=6)+regression(2)", "irregular level seasonal"),
        ("level+cycle", "irregular level cycle period damping"),
        ("trend+ar(2)", "irregular level slope ar ar_1 ar_2"),
    ] {
        let truth = model(text, names);
        let data = Sequences::from_matrix(rows(&truth, 150, rng));
        let found = Fit::new().search(text.parse().unwrap(), &data).unwrap();
        let refined = Fit::new().refine(&truth, &data).unwrap().criteria.ln_likelihood;
        assert!(refined > truth.ln_likelihood(&data).unwrap());
        assert!(found.criteria.ln_likelihood > refined - 1e-4, "{text}");
        // The fit has a filter of its own, so its maximum must be the general filter's too.
        let estimates = Fit::new().estimates(&found.model, &data).unwrap();
        let own = estimates.iter().filter(|each| !matches!(each.role, Role::Predictor(_)));
        let values: Vec<_> = own.map(|each| (each.name.as_str(), each.value)).collect();
        for (index, factor) in (0..values.len()).flat_map(|index| [(index, 0.999), (index, 1.001)])
        {
            let mut values = values.clone();
            values[index].1 *= factor;
            let Ok(other) = StateSpace::structural(truth.components(), &values) else { continue };
            assert!(
                other.ln_likelihood(&data).unwrap() < found.criteria.ln_likelihood + 1e-6,
                "{text}"
            );
            let is_zero = values[index].1 == 0.0;
            assert!(!is_zero || estimates[index].standard_error == StandardError::OnBoundary);
        }
        let (smoothed, size) = (found.model.posteriors(&data).unwrap(), truth.dimensions());
        for (each, state) in estimates[values.len()..].iter().zip(size - truth.inputs()..) {
            assert_close(each.value, smoothed.means()[(0, state)], 1e-9);
            assert_close(each.standard_error.value().unwrap(), smoothed.sds()[(0, state)], 1e-9);
        }
    }
}

#[test]
fn structures_and_data_that_cannot_work_are_refused() {
    let rows =
        DMatrix::from_fn(14, 2, |row, column| [(row as f64).sin(), 3.0 * row as f64][column]);
    for (text, width, cause) in [
        ("trend+seasonal(12)", 1, "at least 17 rows"),
        ("trend+regression(1)", 2, "column 1 cannot be told apart"),
        ("level+seasonal(365.25,harmonics=4)", 1, "it needs up to 366"),
        ("level+cycle", 2, "describes one column"),
        ("seasonal(4)", 1, "needs a level or a trend"),
        ("level+trend", 1, "both level and trend"),
        ("level+seasonal(365.25)", 1, "needs harmonics"),
        ("level+seasonal(12,harmonics=7)", 1, "1 to 6 harmonics"),
        ("level+ar(0)", 1, "from 1 to 63"),
        ("level+season(4)", 1, "not level, trend"),
    ] {
        let data = Sequences::new(&rows);
        let data = Sequences::new(data.rows().columns(0..width));
        let error = text.parse().and_then(|structure| Fit::new().search(structure, &data));
        assert!(error.as_ref().unwrap_err().to_string().contains(cause), "{error:?}");
    }
}

/// Under a diffuse start, adding a line and a fixed seasonal pattern to the data changes nothing.
#[test]
fn a_long_seasonal_keeps_its_digits() {
    for period in [24, 52] {
        let model = model(&format!("trend+seasonal({period})"), "irregular level slope seasonal");
        let drawn = model.simulate(200, &mut SeededRng::seed_from_u64(3)).unwrap().rows;
        let pattern = |row: usize| 0.3 * row as f64 + ((row % period) as f64).sqrt();
        let moved = drawn.map_with_location(|row, _, x| x + pattern(row));
        let [plain, moved] =
            [drawn, moved].map(|rows| model.ln_likelihood(&Sequences::new(&rows)).unwrap());
        assert!(
            (plain - moved).abs() < 1e-7 && (-600.0..-200.0).contains(&plain),
            "{plain} {moved}"
        );
    }
}

#[test]
fn an_autoregression_with_a_coefficient_above_1_is_fitted_with_errors() {
    let values = [("irregular", 0.5), ("level", 0.05), ("ar", 0.6), ("ar_1", 1.4), ("ar_2", -0.6)];
    let truth =
        StateSpace::structural(&[Component::Level, Component::Autoregression(2)], &values).unwrap();
    let data =
        Sequences::from_matrix(truth.simulate(800, &mut SeededRng::seed_from_u64(5)).unwrap().rows);
    let found = Fit::new().search("level+ar(2)".parse().unwrap(), &data).unwrap();
    assert!(found.criteria.ln_likelihood > truth.ln_likelihood(&data).unwrap());
    for (each, (_, truth)) in Fit::new().estimates(&found.model, &data).unwrap().iter().zip(values)
    {
        let error = each.standard_error.value().unwrap();
        assert!((each.value - truth).abs() < 3.5 * error && error < 0.3, "{each:?}");
    }
}

/// A fixed seasonal adds nothing to one that has all its waves already.
#[test]
fn a_wave_that_two_seasonals_share_starts_diffuse_once() {
    for (both, alone) in [
        ("seasonal(12)+seasonal(4,fixed=true)", "seasonal(12)"),
        ("seasonal(12)+seasonal(6,harmonics=2,fixed=true)", "seasonal(12)"),
        (
            "seasonal(6,harmonics=3)+seasonal(12,harmonics=2,fixed=true)",
            "seasonal(6,harmonics=3)+seasonal(12,harmonics=1,fixed=true)",
        ),
    ] {
        let [both, alone] =
            [both, alone].map(|text| model(&format!("level+{text}"), "irregular level seasonal"));
        let data = Sequences::from_matrix(rows(&alone, 400, &mut SeededRng::seed_from_u64(6)));
        assert_close(
            both.ln_likelihood(&data).unwrap(),
            alone.ln_likelihood(&data).unwrap(),
            1e-11,
        );
        let [both, alone] = [both, alone].map(|model| model.decompose(&data).unwrap());
        assert!((both.means().column(0) - alone.means().column(0)).amax() < 1e-9);
        assert!(both.sds().iter().all(|sd| sd.is_finite()));
    }
}
