//! A hole in the times is so many rows of missing values.

use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::{Fit, StateSpace, Structure};
use nalgebra::DMatrix;
use rand::SeedableRng;

use crate::{assert_close, random_model, uniform};

/// `rows` with some responses missing; the same without those rows; and the rows that are left.
fn with_holes(
    mut rows: DMatrix<f64>,
    width: usize,
) -> (Sequences<'static>, Sequences<'static>, Vec<usize>) {
    let is_kept = |row: &usize| !matches!(row, 1 | 20..=36 | 50 | 58 | 59);
    let kept: Vec<_> = (0..rows.nrows()).filter(is_kept).collect();
    for row in (0..rows.nrows()).rev().filter(|row| !is_kept(row)) {
        let next = rows.row(row + 1).into_owned();
        rows.set_row(row, &next);
        rows.view_mut((row, 0), (1, width)).fill(f64::NAN);
    }
    let times: Vec<_> = kept.iter().map(|&row| row as f64).collect();
    let holed = Sequences::from_matrix(rows.select_rows(&kept)).with_times(&times).unwrap();
    (Sequences::from_matrix(rows), holed, kept)
}

#[test]
fn every_pass_crosses_a_hole() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let model = random_model(3, 2, 2, rng).with_control(uniform(3, 1, rng)).unwrap();
    let model = model.with_transition_offset([0.1, -0.2, 0.3]).unwrap();
    let (filled, holed, kept) = with_holes(uniform(61, 3, rng), 2);
    let expected = model.ln_likelihood(&filled).unwrap();
    assert_close(model.ln_likelihood(&holed).unwrap(), expected, 1e-12);
    for pass in [StateSpace::posteriors, StateSpace::filtered] {
        let [filled, holed] = [&filled, &holed].map(|data| pass(&model, data).unwrap());
        assert!((filled.means().select_rows(&kept) - holed.means()).amax() < 1e-10);
        assert!((filled.sds().select_rows(&kept) - holed.sds()).amax() < 1e-10);
    }
    let future = uniform(2, 3, rng);
    let [after_filled, after_holed] =
        [&filled, &holed].map(|data| model.forecast_given(data, &future).unwrap());
    assert!((&after_filled[1].mean - &after_holed[1].mean).amax() < 1e-10);
    let mut filter = model.filter();
    let update = |row| {
        filter
            .update_after(holed.elapsed_before(row), &Vec::from_iter(holed.rows().row(row)))
            .unwrap()
    };
    assert_close((0..holed.len()).map(update).sum(), expected, 1e-12);
}

#[test]
fn a_vast_hole_adds_its_steps_of_variance() {
    let model = StateSpace::local_level(2.0, 3.0).unwrap();
    let data = Sequences::new(&[1.0, 5e6]).with_times(&[0.0, 1e12]).unwrap();
    let variance = 2e12 + 6.0;
    let expected =
        -0.5 * ((std::f64::consts::TAU * variance).ln() + (5e6f64 - 1.0).powi(2) / variance);
    assert_close(model.ln_likelihood(&data).unwrap(), expected, 1e-12);
}

#[test]
fn a_fit_crosses_a_hole() {
    let rng = &mut SeededRng::seed_from_u64(2);
    for (text, width) in [("trend", 1), ("level+seasonal(4)+regression(1)", 2)] {
        let mut rows = uniform(120, width, rng);
        (0..120).for_each(|row| rows[row] += (row as f64 / 9.0).sin() + (row % 4) as f64);
        let (filled, holed, _) = with_holes(rows, 1);
        let structure: Structure = text.parse().unwrap();
        let [filled, holed] = [filled, holed].map(|data| {
            let fitted = Fit::new().search(structure.clone(), &data).unwrap();
            (fitted.criteria.ln_likelihood, Fit::new().estimates(&fitted.model, &data).unwrap())
        });
        assert_close(holed.0, filled.0, 1e-8);
        for (holed, filled) in holed.1.iter().zip(&filled.1) {
            assert_close(holed.value, filled.value, 1e-4);
            assert_close(
                holed.standard_error.value().unwrap_or(0.0),
                filled.standard_error.value().unwrap_or(0.0),
                1e-3,
            );
        }
    }
}
