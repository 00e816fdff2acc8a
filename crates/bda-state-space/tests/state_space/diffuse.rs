//! Diffuse directions that are carried over many rows.

use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::StateSpace;
use nalgebra::DMatrix;
use rand::SeedableRng;

use crate::{assert_close, matrix, random_covariance, uniform};

#[test]
fn trends_with_a_late_column_give_the_least_squares_lines() {
    for (seed, gap) in [(1, 3000), (2, 3000), (3, 3000), (4, 20_000)] {
        let rng = &mut SeededRng::seed_from_u64(seed);
        let (identity, length) = (DMatrix::identity(3, 3), gap + 2000);
        let after = |steps: usize| identity.kronecker(&matrix([[1.0, steps as f64], [0.0, 1.0]]));
        let (observation, mut rows) = (uniform(3, 6, rng), uniform(length, 3, rng));
        rows.view_mut((0, 0), (gap, 1)).fill(f64::NAN);
        let (mut design, mut values) = (Vec::new(), Vec::new());
        for row in 0..length {
            let loadings = &observation * after(row);
            for column in usize::from(row < gap)..3 {
                design.extend(loadings.row(column).iter());
                values.push(rows[(row, column)]);
            }
        }
        let (q, r) = DMatrix::from_row_slice(values.len(), 6, &design).qr().unpack();
        let root = r.try_inverse().unwrap();
        let mean = &root * q.tr_mul(&DMatrix::from_vec(values.len(), 1, values));

        let model = StateSpace::new(after(1), DMatrix::zeros(6, 6), observation, identity.clone());
        let smoothed = model.unwrap().posteriors(&Sequences::new(&rows)).unwrap();
        for axis in 0..6 {
            let sd = root.row(axis).norm();
            assert_close((smoothed.means()[(0, axis)] - mean[axis]) / sd, 0.0, 1e-6);
            assert_close(smoothed.sds()[(0, axis)] / sd, 1.0, 1e-6);
        }
    }
}

#[test]
fn a_slope_stays_known_through_a_gap_where_the_levels_are_not() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let transition = matrix([[1.0, 1.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let (noise, observation) = (random_covariance(3, 3, rng), matrix([[0.236, 0.0097, 1.877]]));
    let model = StateSpace::new(transition, noise, observation, matrix([[1.0]])).unwrap();
    let mut rows = uniform(36_000, 1, rng);
    rows.rows_mut(500, 35_000).fill(f64::NAN);
    for sds in model.posteriors(&Sequences::new(&rows)).unwrap().sds().row_iter() {
        assert_eq!([0, 1, 2].map(|axis| sds[axis].is_finite()), [false, true, false]);
    }
}

#[test]
fn missing_rows_before_the_first_value_change_nothing_after_it() {
    let rng = &mut SeededRng::seed_from_u64(2);
    let (transition, noise) = (uniform(6, 6, rng) * 0.5, random_covariance(6, 6, rng));
    let model = StateSpace::new(transition, noise, uniform(1, 6, rng), matrix([[1.0]])).unwrap();
    let rows = uniform(40, 1, rng);
    let delayed = |gap| Sequences::from_matrix(rows.clone().insert_rows(0, gap, f64::NAN));
    let ln_likelihood = |gap| model.ln_likelihood(&delayed(gap)).unwrap();
    assert_close(ln_likelihood(60), ln_likelihood(0), 1e-9);
    let [late, prompt] = [60, 0].map(|gap| model.posteriors(&delayed(gap)).unwrap());
    for (&ours, &theirs) in late.means().rows(60, 40).iter().zip(prompt.means().iter()) {
        assert_close(ours, theirs, 1e-7);
    }
    let error = model.posteriors(&delayed(5000)).unwrap_err();
    assert!(error.to_string().contains("overflows"), "{error}");
}
