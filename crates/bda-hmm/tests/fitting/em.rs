//! EM from a given model, against its formulas and against the likelihood itself.

use std::ops::ControlFlow;

use bda_hmm::distribution::{Normal, Poisson};
use bda_hmm::nalgebra::{DMatrix, dmatrix};
use bda_hmm::{Fit, Hmm, Hold, Predictor, Sequences, StandardError, Stop};

use super::*;

#[test]
fn one_step_is_the_weighted_update() {
    let start = two_states((normals(&[(0.0, 1.0), (2.0, 2.0)]), poissons(&[2.0, 6.0])));
    let rows = simulate(&start, 9000, 1);
    let data = in_pieces(&rows, 30);
    let (weights, counts) = (
        start.posteriors(&data).unwrap().matrix().into_owned(),
        start.expected_counts(&data).unwrap(),
    );
    let fitted = Fit::new().em_steps(1).refine(&start, &data).unwrap();
    let (hmm, weights) = (fitted.model, weights.column(1));
    let mean = |column| rows.column(column).dot(&weights) / weights.sum();
    let variance = rows.column(0).map(|x| (x - mean(0)).powi(2)).dot(&weights) / weights.sum();
    assert_near(hmm.emissions().0[1].mean(), mean(0), 1e-12);
    assert_near(hmm.emissions().0[1].sd(), variance.sqrt(), 1e-12);
    assert_near(hmm.emissions().1[1].rate(), mean(1), 1e-12);
    assert_near(hmm.initial()[0], counts.starts[0] / 30.0, 1e-14);
    assert_near(hmm.transitions()[(1, 0)], counts.moves[(1, 0)] / counts.moves.row(1).sum(), 1e-14);
    assert_eq!((fitted.stop, fitted.criteria.n_parameters), (Stop::StepsDone, 9));
    assert!(
        start.expected_ln_joint(&hmm, &data).unwrap()
            > start.expected_ln_joint(&start, &data).unwrap()
    );
}

#[test]
fn acceleration_never_loses_and_reaches_plain_ems_optimum_sooner() {
    let rows = simulate(&three_states(normals(&[(0.0, 1.0), (1.0, 1.0), (2.0, 1.0)])), 1500, 2);
    let (data, start) =
        (Sequences::new(&rows), three_states(normals(&[(-0.5, 1.0), (1.2, 2.0), (3.0, 1.0)])));
    let (plain, fast) = (
        Fit::new().em_steps(1500).refine(&start, &data).unwrap(),
        Fit::new().refine(&start, &data).unwrap(),
    );
    assert_rises(&plain.trace);
    assert_rises(&fast.trace);
    assert_near(fast.criteria.ln_likelihood, plain.criteria.ln_likelihood, 1e-4);
    let needed =
        plain.trace.iter().position(|&value| value > fast.criteria.ln_likelihood - 1e-4).unwrap();
    assert!(
        fast.stop == Stop::Converged && 2 * fast.trace.len() < needed,
        "{} against {needed}",
        fast.trace.len()
    );
}

#[test]
fn components_that_overlap_reach_one_optimum_from_anywhere_in_few_steps() {
    let mixture = |states| Hmm::mixture([0.3, 0.3, 0.4], normals(states)).unwrap();
    let rows = simulate(&mixture(&[(0.0, 1.0), (2.0, 1.0), (4.0, 1.0)]), 60_000, 3);
    let starts = [[(0.3, 1.2), (2.0, 1.3), (3.8, 1.1)], [(-0.4, 0.8), (1.7, 0.7), (4.3, 0.8)]];
    let [one, other] = starts.each_ref().map(|start| {
        Fit::new().max_steps(150).refine(&mixture(start), &Sequences::new(&rows)).unwrap()
    });
    assert_eq!([one.stop, other.stop], [Stop::Converged; 2]);
    assert_near(one.criteria.ln_likelihood, other.criteria.ln_likelihood, 1e-3);
}

#[test]
fn the_reason_for_stopping_is_true() {
    let start = two_states(poissons(&[3.0, 3.5]));
    let rows = simulate(&two_states(poissons(&[2.0, 5.0])), 500, 3);
    let (data, mut seen) = (Sequences::new(&rows), Vec::new());
    assert_eq!(Fit::new().max_steps(2).refine(&start, &data).unwrap().stop, Stop::StepLimit);
    let watch = |progress: &bda_hmm::Progress| {
        seen.push(progress.objective);
        if progress.step == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let fitted = Fit::new().on_progress(watch).refine(&start, &data).unwrap();
    assert_eq!((fitted.stop, &fitted.trace), (Stop::Interrupted, &seen));
    let stopped =
        Fit::new().on_progress(|_| ControlFlow::Break(())).search(poissons(&[1.0; 3]), &data);
    assert_eq!(stopped.unwrap().stop, Stop::Interrupted);
}

#[test]
fn a_stationary_start_reaches_a_maximum_of_the_tied_likelihood() {
    let truth = two_states(poissons(&[1.0, 6.0]));
    let rows = simulate(&truth, 240, 4);
    let data = in_pieces(&rows, 60);
    let fitted = Fit::new().stationary().refine(&truth, &data).unwrap();
    assert_rises(&fitted.trace);
    let (a, b) = (fitted.model.transitions()[(0, 1)], fitted.model.transitions()[(1, 0)]);
    let tied = |a: f64, b: f64| {
        let hmm = Hmm::new(
            [b / (a + b), a / (a + b)],
            dmatrix![1.0 - a, a; b, 1.0 - b],
            fitted.model.emissions().clone(),
        );
        hmm.unwrap().ln_likelihood(&data).unwrap()
    };
    assert_near(tied(a, b), fitted.criteria.ln_likelihood, 1e-10);
    assert!([(1e-3, 0.0), (-1e-3, 0.0), (0.0, 1e-3), (0.0, -1e-3)].iter().all(|(da, db)| tied(
        a + da,
        b + db
    ) < tied(
        a, b
    )));
    assert_eq!(fitted.criteria.n_parameters, 4);
}

#[test]
fn held_parameters_and_zeros_stay_and_are_not_counted() {
    let moves = dmatrix![0.9, 0.1, 0.0; 0.1, 0.8, 0.1; 0.3, 0.0, 0.7];
    let start =
        Hmm::new([0.5, 0.5, 0.0], moves, normals(&[(0.0, 1.0), (3.0, 1.0), (6.0, 1.0)])).unwrap();
    let rows = simulate(&start, 600, 5);
    let mean = Hold::Emission { block: 0, name: "mean".into(), state: Some(1) };
    let options = Fit::new().hold(Hold::Transitions(Some(1))).hold(mean).share(0, "sd");
    let fitted = options.refine(&start, &in_pieces(&rows, 20)).unwrap();
    let (moves, states) = (fitted.model.transitions(), fitted.model.emissions());
    assert_eq!(moves.row(1), start.transitions().row(1));
    assert_eq!(
        (moves[(0, 2)], moves[(2, 1)], fitted.model.initial()[2], states[1].mean()),
        (0.0, 0.0, 0.0, 3.0)
    );
    assert_eq!((states[0].sd(), fitted.criteria.n_parameters), (states[2].sd(), 1 + 2 + 2 + 1));
    let errors = fitted.standard_errors(&in_pieces(&rows, 20)).unwrap();
    assert_eq!((errors[1].1[2], errors[2].1[0]), (StandardError::Fixed, StandardError::Fixed));
}

#[test]
fn a_weight_counts_as_copies() {
    let start = two_states(normals(&[(0.0, 1.0), (3.0, 1.0)]));
    let x = simulate(&start, 60, 6);
    let copies = [&x.as_slice()[..30], &x.as_slice()[..30], x.as_slice()].concat();
    let fit = |data: &Sequences| Fit::new().em_steps(5).refine(&start, data).unwrap().criteria;
    let weighted = fit(&in_pieces(&x, 2).with_weights(&[3.0, 1.0]).unwrap());
    assert_near(
        weighted.bic,
        fit(&Sequences::new(&copies).with_lengths(&[30; 4]).unwrap()).bic,
        1e-9,
    );
}

#[test]
fn standard_errors_of_known_states_are_the_textbook_ones() {
    let drawn =
        two_states(normals(&[(1e6, 2.0), (1e6 + 1.0, 3.0)])).simulate(800, &mut rng(7)).unwrap();
    let data = Sequences::new(&drawn.rows).with_labels(&drawn.states).unwrap();
    let fitted = Fit::new().search(vec![Normal::default(); 2], &data).unwrap();
    let errors = fitted.standard_errors(&data).unwrap();
    let of =
        |path: &str, entry: usize| errors.iter().find(|(own, _)| own == path).unwrap().1[entry];
    let (rows, sd) =
        (f64::from(drawn.states.iter().sum::<u32>()), fitted.model.emissions()[1].sd());
    let (moves, p) = (rows - f64::from(drawn.states[799]), fitted.model.transitions()[(1, 0)]);
    for (error, want) in [
        (of("emissions.0.states.1.mean", 0), sd / rows.sqrt()),
        (of("emissions.0.states.1.sd", 0), sd / (2.0 * rows).sqrt()),
        (of("transitions.1", 1), (p * (1.0 - p) / moves).sqrt()),
    ] {
        assert_near(error.value().unwrap() / want, 1.0, 1e-4);
    }
    assert_eq!(
        (of("initial", 0), of("initial", 1)),
        (StandardError::OnBoundary, StandardError::OnBoundary)
    );
}

#[test]
fn the_transitions_of_identical_states_are_undetermined() {
    let rows = simulate(&two_states(poissons(&[3.0, 3.0])), 200, 8);
    let (data, rate) =
        (Sequences::new(&rows), Hold::Emission { block: 0, name: "rate".into(), state: None });
    let start = two_states(poissons(&[3.0, 3.0]));
    let errors = Fit::new()
        .hold(rate)
        .hold(Hold::Initial)
        .refine(&start, &data)
        .unwrap()
        .standard_errors(&data)
        .unwrap();
    assert!(errors[1].1.iter().all(|error| error.value().is_none()), "{errors:?}");
}

#[test]
fn slopes_of_the_transitions_come_back_and_zero_slopes_change_nothing() {
    let plain = three_states(poissons(&[1.0, 8.0, 20.0]));
    let sloped = |slopes| {
        let chain =
            plain.chain().clone().with_predictors(vec![Predictor { centre: 500.0, slopes }]);
        Hmm::from_chain(chain.unwrap(), plain.emissions().clone()).unwrap()
    };
    let slopes = dmatrix![0.0, 0.02, -0.01; -0.015, 0.0, 0.0; 0.01, 0.0, 0.0];
    let given = DMatrix::from_fn(4000, 2, |row, _| 500.0 + 100.0 * (row as f64 * 0.7).sin());
    let rows = sloped(slopes.clone()).simulate_given(&given, &mut rng(9)).unwrap().rows;
    let (data, flat) = (Sequences::new(&rows), sloped(DMatrix::zeros(3, 3)));
    let alone = plain.ln_likelihood(&Sequences::new(&rows.as_slice()[..4000])).unwrap();
    assert_near(flat.ln_likelihood(&data).unwrap(), alone, 1e-9);
    assert_rises(&Fit::new().em_steps(12).refine(&flat, &data).unwrap().trace);

    let fitted = Fit::new()
        .transition_predictors(1)
        .starts(4)
        .search(vec![Poisson::default(); 3], &data)
        .unwrap();
    assert_eq!((fitted.stop, fitted.criteria.n_parameters), (Stop::Converged, 2 + 12 + 3));
    for (from, (_, errors)) in fitted.standard_errors(&data).unwrap()[4..7].iter().enumerate() {
        for (to, error) in errors.iter().enumerate() {
            let found = fitted.model.chain().predictors()[0].slopes[(from, to)];
            assert_near(found, slopes[(from, to)], 3.5 * error.value().unwrap_or(0.0));
            assert!(error.value().is_none_or(|error| error < 0.004));
        }
    }
}
