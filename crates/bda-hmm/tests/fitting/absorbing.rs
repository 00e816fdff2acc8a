//! Absorbing states of hidden Markov models.

use bda_hmm::{Fit, Method, absorption};

use super::*;

/// Patients who are well, ill or dead, each followed until death or for 12 rows, with their states.
fn patients() -> (Vec<f64>, Vec<Option<u32>>, Vec<usize>) {
    let moves = dmatrix![0.8, 0.15, 0.05; 0.2, 0.6, 0.2; 0.0, 0.0, 1.0];
    let truth = Hmm::new([1.0, 0.0, 0.0], moves, normals(&[(0.0, 1.0), (4.0, 1.0), (9.0, 1.0)]));
    let (truth, mut rng) = (truth.unwrap(), rng(1));
    let (mut values, mut states, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..40 {
        let drawn = truth.simulate(12, &mut rng).unwrap();
        let length = drawn.states.iter().position(|&state| state == 2).map_or(12, |row| row + 1);
        values.extend(&drawn.rows.as_slice()[..length]);
        states.extend(drawn.states[..length].iter().copied().map(Some));
        lengths.push(length);
    }
    (values, states, lengths)
}

#[test]
fn the_dead_do_not_recover_under_any_method() {
    let (values, states, lengths) = patients();
    let unlabelled = Sequences::new(&values).with_lengths(&lengths).unwrap();
    let deaths = states.iter().map(|state| state.filter(|&state| state == 2)).collect();
    for (labels, unsupported) in [(states, true), (deaths, false)] {
        let data = unlabelled.clone().with_labels(&labels).unwrap();
        let fit =
            |options: Fit| options.draws(100).search(vec![Normal::default(); 3], &data).unwrap();
        for method in [Method::MaximumLikelihood, Method::Map, Method::Variational, Method::Gibbs] {
            let model = fit(Fit::new().method(method)).model;
            assert_eq!(model.transitions().row(2).transpose().as_slice(), [0.0, 0.0, 1.0]);
        }
        let free = fit(Fit::new().only_declared_absorbing());
        assert!(!unsupported || free.model.erased().unsupported_states(&data).unwrap() == [2]);
        assert_eq!(free.criteria.n_parameters, fit(Fit::new()).criteria.n_parameters + 2);
    }
}

#[test]
fn labels_on_last_rows_alone_make_no_state_absorbing() {
    let (values, mut states, lengths) = patients();
    let data = Sequences::new(&values).with_lengths(&lengths).unwrap();
    data.ranges().for_each(|rows| states[rows.start..rows.end - 1].fill(None));
    let data = data.with_labels(&states).unwrap();
    let model = Fit::new().method(Method::Variational).search(vec![Normal::default(); 3], &data);
    assert!(bda_hmm::absorbing_states(model.unwrap().model.transitions()).is_empty());
}

#[test]
fn absorption_solves_the_fundamental_matrix() {
    let moves =
        dmatrix![0.5, 0.1, 0.3, 0.1; 0.0, 1.0, 0.0, 0.0; 0.4, 0.05, 0.25, 0.3; 0.0, 0.0, 0.0, 1.0];
    let visits = (DMatrix::identity(2, 2) - dmatrix![0.5, 0.3; 0.4, 0.25]).try_inverse().unwrap();
    let (ends, found) = (&visits * dmatrix![0.1, 0.1; 0.05, 0.3], absorption(&moves).unwrap());
    for (row, state) in [0, 2].into_iter().enumerate() {
        assert_near(found[state].mean_steps, visits.row(row).sum(), 1e-14);
        assert_near(found[state].probabilities[1], ends[(row, 1)], 1e-15);
    }
    let trap =
        dmatrix![0.0, 0.5, 0.0, 0.5; 0.0, 0.0, 1.0, 0.0; 0.0, 1.0, 0.0, 0.0; 0.0, 0.0, 0.0, 1.0];
    let found = absorption(&trap).unwrap().remove(0);
    assert_eq!((found.probabilities, found.mean_steps), (vec![0.5], f64::INFINITY));
}
