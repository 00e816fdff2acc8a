use bda_core::SeededRng;
use bda_state_space::Sequences;
use bda_state_space::{Start, StateSpace};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::joint::posterior;
use crate::{assert_close, matrix, with_gaps};

#[test]
fn a_million_steps_with_no_state_noise_give_the_least_squares_line() {
    let model = StateSpace::local_trend(0.0, 0.0, 1.0).unwrap();
    let n = 1e6;
    let line: Vec<f64> = (0..n as usize).map(|row| 1e9 + 0.5 * row as f64).collect();
    let mut filter = model.filter();
    assert!(line.iter().all(|&value| filter.update(&[value]).is_ok()));
    let (mean, covariance) = filter.state();
    assert_close(mean[1], 0.5, 1e-9);
    assert_close(covariance[(0, 0)] * n * (n + 1.0) / (4.0 * n - 2.0), 1.0, 1e-8);
    assert_close(covariance[(1, 1)] * n * (n * n - 1.0) / 12.0, 1.0, 1e-8);
    assert_eq!(covariance, covariance.transpose());
    assert!(covariance.cholesky().is_some());
}

#[test]
fn a_long_sequence_smooths_the_same_in_either_direction() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let model = StateSpace::local_level(0.01, 1.0).unwrap();
    let rows = with_gaps(model.simulate(20_000, rng).unwrap().rows, 0.002, rng);
    let reversed: Vec<f64> = rows.iter().rev().copied().collect();
    let forward = model.posteriors(&Sequences::new(&rows)).unwrap();
    let backward = model.posteriors(&Sequences::new(&reversed)).unwrap();
    for row in 0..20_000 {
        assert_close(forward.means()[row], backward.means()[19_999 - row], 1e-12);
        assert_close(forward.sds()[row], backward.sds()[19_999 - row], 1e-13);
    }
}

#[test]
fn a_vast_variance_at_the_start_is_as_good_as_a_diffuse_one() {
    let diffuse = StateSpace::local_trend(0.1, 1e-3, 1.0).unwrap();
    let rows = diffuse.simulate(40, &mut SeededRng::seed_from_u64(4)).unwrap().rows;
    let start =
        Start::Normal { mean: DVector::zeros(2), covariance: DMatrix::identity(2, 2) * 1e20 };
    let (vast, data) = (diffuse.clone().with_start(start).unwrap(), Sequences::new(&rows));
    let ln_likelihood = |model: &StateSpace| model.score(&data, 2).unwrap().ln_likelihood;
    assert_close(ln_likelihood(&vast), ln_likelihood(&diffuse), 1e-13);
    let (ours, theirs) = (vast.posteriors(&data).unwrap(), diffuse.posteriors(&data).unwrap());
    assert!((ours.means() - theirs.means()).amax() < 1e-12);
    assert!((ours.sds() - theirs.sds()).amax() < 1e-12);
}

#[test]
fn a_duplicated_column_adds_nothing() {
    let single = StateSpace::local_trend(0.2, 0.1, 0.7).unwrap();
    let rows = single.simulate(3000, &mut SeededRng::seed_from_u64(2)).unwrap().rows;
    let (transition, state_noise) =
        (single.transition().clone(), single.transition_covariance().clone());
    let copies = matrix([[1.0], [3.0]]);
    let noise = &copies * copies.transpose() * 0.7;
    let double =
        StateSpace::new(transition, state_noise, &copies * single.observation(), noise).unwrap();
    let (once, twice) = (Sequences::new(&rows), Sequences::from_matrix(&rows * copies.transpose()));
    let ln_likelihood = |model: &StateSpace, data| model.score(data, 0).unwrap().ln_likelihood;
    assert_close(ln_likelihood(&double, &twice), ln_likelihood(&single, &once), 1e-12);
    let (ours, theirs) =
        (double.posterior_covariances(&twice), single.posterior_covariances(&once));
    for (ours, theirs) in ours.unwrap().into_iter().zip(theirs.unwrap()) {
        assert!((&ours - theirs).amax() < 1e-12 && ours.cholesky().is_some());
    }
}

/// The state becomes known exactly, and the smoother's gain amplifies any rounding.
#[test]
fn an_arma_model_with_no_observation_noise_is_smoothed_accurately() {
    let source = matrix([[1.0], [0.4]]);
    let (transition, state_noise) =
        (matrix([[0.7, 1.0], [0.0, 0.0]]), &source * source.transpose());
    let model =
        StateSpace::new(transition, state_noise, matrix([[1.0, 0.0]]), DMatrix::zeros(1, 1));
    let model = model.unwrap().with_start(Start::Stationary).unwrap();
    let rows = model.simulate(70, &mut SeededRng::seed_from_u64(3)).unwrap().rows;
    let (data, joint) = (Sequences::new(&rows), posterior(&model, &rows, 70));
    assert_close(model.score(&data, 0).unwrap().ln_likelihood, joint.ln_likelihood, 1e-10);
    let means = model.posteriors(&data).unwrap().means().transpose();
    means.iter().zip(&joint.mean).for_each(|(&ours, &theirs)| assert_close(ours, theirs, 1e-6));
}
