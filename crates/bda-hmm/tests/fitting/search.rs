//! The default fit, on ordinary and on degenerate data.

use bda_hmm::distribution::{Categorical, MultivariateNormal, Normal, Poisson};
use bda_hmm::nalgebra::DMatrix;
use bda_hmm::{Error, Fit, Hmm, Sequences, Topology};

use super::*;

fn assert_finds(truth: &Hmm<impl Emissions>, data: &Sequences, topology: Topology) {
    let goal = Fit::new().refine(truth, data).unwrap().criteria.ln_likelihood;
    let found = Fit::new().topology(topology).search(truth.emissions().clone(), data).unwrap();
    assert!(
        found.criteria.ln_likelihood > goal - 0.05,
        "{} is short of {goal}",
        found.criteria.ln_likelihood
    );
}

#[test]
fn the_optimum_near_the_truth_is_found() {
    let spreads = three_states(normals(&[(0.0, 1.0), (0.0, 3.0), (0.0, 9.0)]));
    assert_finds(&spreads, &Sequences::new(&simulate(&spreads, 800, 1)), Topology::Full);
    let dice = [[0.7, 0.1, 0.1, 0.1], [0.1, 0.6, 0.2, 0.1], [0.1, 0.1, 0.3, 0.5]]
        .map(|p| Categorical::new(p).unwrap());
    let cycle = dmatrix![0.1, 0.8, 0.1; 0.1, 0.1, 0.8; 0.8, 0.1, 0.1];
    let cyclic = Hmm::new([0.2, 0.3, 0.5], cycle, dice.to_vec()).unwrap();
    assert_finds(&cyclic, &Sequences::new(&simulate(&cyclic, 800, 2)), Topology::Full);
    let mixture =
        Hmm::mixture([0.7, 0.25, 0.05], normals(&[(0.0, 1.0), (3.0, 0.5), (9.0, 1.0)])).unwrap();
    assert_finds(&mixture, &Sequences::new(&simulate(&mixture, 800, 3)), Topology::Independent);
}

#[test]
fn a_left_right_chain_with_unequal_stays_is_found() {
    let levels = [(0.0, 200), (3.0, 12), (-1.0, 15), (1.0, 150)];
    let noise = simulate(&two_states(normals(&[(0.0, 0.5); 2])), 377, 4);
    let x: Vec<_> = levels
        .iter()
        .flat_map(|&(level, rows)| vec![level; rows])
        .zip(&noise)
        .map(|(level, noise)| level + noise)
        .collect();
    let fitted = Fit::new()
        .topology(Topology::LeftRight)
        .search(vec![Normal::default(); 4], &Sequences::new(&x))
        .unwrap();
    fitted
        .model
        .emissions()
        .iter()
        .zip(levels)
        .for_each(|(state, (level, _))| assert_near(state.mean(), level, 0.4));
    assert_eq!(fitted.criteria.n_parameters, 3 + 8);
}

#[test]
fn a_brief_state_in_large_data_is_not_lost_by_sampling() {
    let mut x = simulate(&two_states(normals(&[(0.0, 1.0), (4.0, 1.0)])), 120_000, 5);
    x.rows_mut(70_010, 100).add_scalar_mut(30.0);
    let fitted =
        Fit::new().starts(8).search(vec![Normal::default(); 3], &Sequences::new(&x)).unwrap();
    fitted
        .model
        .emissions()
        .iter()
        .zip([0.0, 4.0, 31.3])
        .for_each(|(state, mean)| assert_near(state.mean(), mean, mean / 30.0 + 0.02));
}

#[test]
fn units_and_threads_change_nothing_else() {
    let x = simulate(&three_states(normals(&[(0.0, 1.0), (2.0, 0.5), (5.0, 2.0)])), 300, 6);
    let fit = |x: &DMatrix<f64>, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            Fit::new()
                .starts(12)
                .search(vec![Normal::default(); 3], &Sequences::new(x))
                .unwrap()
                .model
        })
    };
    let plain = fit(&x, 1);
    assert_eq!(plain, fit(&x, 3));
    for (scale, shift) in [(1e-12, 0.0), (1e100, 0.0), (1.0, 1e9)] {
        let other = fit(&x.map(|x| x * scale + shift), 2);
        assert!((other.transitions() - plain.transitions()).amax() < 1e-4);
        assert_near(other.emissions()[1].sd() / scale, plain.emissions()[1].sd(), 1e-4);
    }
}

#[test]
fn scattered_ties_make_no_state_and_a_collapse_is_reported() {
    let mut x = simulate(&two_states(normals(&[(0.0, 1.0), (4.0, 1.0)])), 200, 7);
    x.iter_mut().step_by(30).for_each(|x| *x = 0.25);
    let fitted = Fit::new().search(vec![Normal::default(); 3], &Sequences::new(&x)).unwrap();
    assert!(
        fitted.collapsed.is_empty()
            && fitted.model.emissions().iter().all(|state| state.sd() > 0.01),
        "{:?}",
        fitted.model
    );
    let two_values = [vec![0.0; 20], vec![1.0; 20]].concat();
    let fitted =
        Fit::new().search(vec![Normal::default(); 2], &Sequences::new(&two_values)).unwrap();
    assert!(fitted.criteria.ln_likelihood.is_finite());
    assert!(
        fitted.model.emissions().iter().all(|state| state.sd() > 0.01)
            || !fitted.collapsed.is_empty()
    );
}

#[test]
fn heavy_ties_give_no_spike_and_more_states_never_fit_worse() {
    let x = simulate(&two_states(normals(&[(2.0, 0.2), (4.2, 0.4)])), 300, 11);
    let recorded = x.map_with_location(|row, _, x| {
        if row % 3 == 0 { (x / 2.0).round() * 2.0 } else { (x * 60.0).round() / 60.0 }
    });
    let selection = Fit::new()
        .starts(12)
        .select(vec![Normal::default()], 2..=5, &Sequences::new(&recorded))
        .unwrap();
    let sound = || selection.candidates.iter().filter(|fit| fit.collapsed.is_empty());
    let values: Vec<_> = sound().map(|fit| fit.criteria.ln_likelihood).collect();
    assert!(selection.best().collapsed.is_empty());
    assert!(values.windows(2).all(|pair| pair[1] > pair[0] - 1e-3), "{values:?}");
    assert!(sound().flat_map(|fit| fit.model.emissions()).all(|state| state.sd() > 0.2 / 60.0));
}

/// The means of the states that are chosen from one to four.
fn chosen_means(x: &[f64]) -> Vec<f64> {
    let selection = Fit::new().select(vec![Normal::default()], 1..=4, &Sequences::new(x)).unwrap();
    selection.best().model.emissions().iter().map(Normal::mean).collect()
}

#[test]
fn a_state_of_one_value_is_kept_if_it_persists_or_stands_apart() {
    let check = |truth: Hmm<Vec<Normal>>, rows| {
        let x = simulate(&truth, rows, 14).map(|x| (x * 100.0).round() / 100.0);
        let means = chosen_means(x.as_slice());
        assert_eq!(means.len(), truth.states(), "{means:?}");
        means
            .iter()
            .zip(truth.emissions())
            .for_each(|(got, own)| assert_near(*got, own.mean(), 0.5 * own.sd() + 1e-3));
    };
    let off = (0.0, 1e-9);
    check(two_states(normals(&[off, (50.0, 5.0)])), 300);
    check(two_states(normals(&[off, (0.5, 1.0)])), 300);
    check(three_states(normals(&[off, (5.0, 1e-9), (900.0, 300.0)])), 300);
    check(Hmm::mixture([0.97, 0.03], normals(&[off, (50.0, 5.0)])).unwrap(), 600);
}

#[test]
fn a_machine_that_is_off_has_its_state_in_other_families_too() {
    let x = simulate(&two_states(normals(&[(0.0, 1e-9), (1500.0, 30.0)])), 300, 17).map(f64::round);
    let heavy = vec![bda_hmm::distribution::StudentT::default()];
    let selection = Fit::new().starts(8).select(heavy, 1..=2, &Sequences::new(&x)).unwrap();
    assert_eq!(selection.best().collapsed, [0]);
    assert_eq!(selection.best().model.states(), 2);
    let lagged = DMatrix::from_fn(299, 2, |row, lag| x[row + 1 - lag]);
    let lines = vec![bda_hmm::family::Regression::standard(1); 2];
    let fitted = Fit::new().search(lines, &Sequences::new(&lagged)).unwrap();
    assert_near(fitted.model.emissions()[0].predict(&[1500.0]), 0.0, 1e-6);
    assert_near(fitted.model.emissions()[1].predict(&[1500.0]), 1500.0, 10.0);
}

#[test]
fn rounding_makes_no_state() {
    let noise = simulate(&two_states(normals(&[(0.0, 1.0); 2])), 2000, 15);
    let noise = noise.as_slice();
    let walk = |scale: f64, rows: usize| {
        let levels = noise[..rows].iter().scan(250.0, |level, step| {
            *level += scale * step;
            Some(f64::round(*level) / 100.0)
        });
        levels.collect::<Vec<_>>()
    };
    let each = |x: &[f64], change: fn(&[f64]) -> f64| x.windows(2).map(change).collect::<Vec<_>>();
    let changes = each(&walk(3.0, 120), |pair| pair[1] - pair[0]);
    let single_precision = each(&walk(3.0, 300), |pair| f64::from(pair[1] as f32 - pair[0] as f32));
    let coarse: Vec<_> = noise.iter().map(|x| (0.8 * x).round()).collect();
    let logs: Vec<_> = noise[..600].iter().map(|x| (12.0 * (0.2 * x).exp()).round().ln()).collect();
    for (case, x) in [changes, single_precision, coarse, logs].iter().enumerate() {
        assert_eq!(chosen_means(x).len(), 1, "case {case}");
    }
}

#[test]
fn a_line_through_a_handful_of_rows_makes_no_regime() {
    for seed in 0..6 {
        let x = simulate(&two_states(normals(&[(1.2, 0.8), (-0.4, 0.8)])), 135, 20 + seed);
        let lagged = DMatrix::from_fn(131, 5, |row, lag| x[row + 4 - lag]);
        let lines = vec![bda_hmm::family::Regression::standard(4); 2];
        let fitted = Fit::new().search(lines, &Sequences::new(&lagged)).unwrap();
        assert!(fitted.model.emissions().iter().all(|line| line.sd() > 0.1), "{:?}", fitted.model);
    }
}

#[test]
fn a_few_labels_name_the_states_of_large_data() {
    let means = [10.0, 0.0, 5.0];
    let truth = three_states(normals(&means.map(|mean| (mean, 1.0))));
    let drawn = truth.simulate(40_000, &mut rng(16)).unwrap();
    let mut labels = vec![None; 40_000];
    for row in (3_333..40_000).step_by(2_777) {
        labels[row] = Some(drawn.states[row]);
    }
    let data = Sequences::new(&drawn.rows).with_labels(&labels).unwrap();
    let fitted = Fit::new().starts(4).search(vec![Normal::default(); 3], &data).unwrap();
    fitted
        .model
        .emissions()
        .iter()
        .zip(means)
        .for_each(|(own, mean)| assert_near(own.mean(), mean, 0.1));
}

#[test]
fn an_outlier_gets_a_state_of_its_own_and_that_is_reported() {
    let mut x = simulate(&two_states(normals(&[(0.0, 1.0), (6.0, 1.0)])), 150, 12);
    x[70] = 1e6;
    let fitted =
        Fit::new().starts(12).search(vec![Normal::default(); 3], &Sequences::new(&x)).unwrap();
    fitted
        .model
        .emissions()
        .iter()
        .zip([0.0, 6.0, 1e6])
        .for_each(|(state, mean)| assert_near(state.mean(), mean, 0.4));
    assert_eq!(fitted.widened, [2]);
    assert_near(fitted.model.emissions()[2].sd(), 0.5f64.sqrt(), 0.15);
    assert_eq!(chosen_means(x.as_slice()).len(), 3);
}

#[test]
fn a_conditioned_fit_scores_no_worse_than_a_plain_one() {
    let x = simulate(&two_states(normals(&[(0.0, 1.0), (2.0, 1.0)])), 120, 13);
    let (data, options) = (in_pieces(&x, 4), || Fit::new().stationary().starts(8));
    let plain =
        options().search(vec![Normal::default(); 2], &data).unwrap().model.score(&data, 5).unwrap();
    let conditioned =
        options().condition_on(5).search(vec![Normal::default(); 2], &data).unwrap().criteria;
    assert!(
        conditioned.ln_likelihood > plain.ln_likelihood - 1e-3 && conditioned.n_observations == 100
    );
}

#[test]
fn units_whose_squares_are_out_of_range_are_refused() {
    for scale in [1e-200, 1e155] {
        let x = [1.0, 2.0, 3.0, 9.0, 8.0, 8.5].map(|x| x * scale);
        let error = Fit::new().search(vec![Normal::default(); 2], &Sequences::new(&x)).unwrap_err();
        assert!(error.to_string().contains("rescale"), "{error}");
    }
}

#[test]
fn degenerate_data_give_a_valid_model_or_name_the_cause() {
    let x = simulate(&two_states(normals(&[(0.0, 1.0), (4.0, 1.0)])), 80, 8);
    let joint = |rows: DMatrix<f64>| {
        let emissions = vec![MultivariateNormal::standard(rows.ncols()).unwrap(); 2];
        Fit::new().starts(6).search(emissions, &Sequences::new(&rows))
    };
    let collinear =
        joint(DMatrix::from_fn(80, 2, |row, column| x[row] * (1 + column) as f64)).unwrap();
    assert!(collinear.criteria.ln_likelihood.is_finite() && collinear.collapsed.len() == 2);
    let wide =
        joint(x.clone().reshape_generic(bda_hmm::nalgebra::Dyn(5), bda_hmm::nalgebra::Dyn(16)))
            .unwrap();
    assert!(wide.criteria.ln_likelihood.is_finite() && wide.widened.len() == 2);
    let constant =
        joint(DMatrix::from_fn(80, 2, |row, column| if column == 0 { x[row] } else { 7.0 }));
    assert!(matches!(constant, Err(Error::Column { column: 1, .. })));

    let singles = Fit::new().search(vec![Normal::default(); 2], &in_pieces(&x, 80)).unwrap();
    let mixture = Fit::new()
        .topology(Topology::Independent)
        .search(vec![Normal::default(); 2], &Sequences::new(&x))
        .unwrap();
    assert_near(singles.criteria.ln_likelihood, mixture.criteria.ln_likelihood, 1e-4);
    let zeros = Fit::new().search(vec![Poisson::default(); 2], &Sequences::new(&[0.0; 9])).unwrap();
    assert_near(zeros.criteria.ln_likelihood, 0.0, 1e-12);
    let too_many =
        Fit::new().search(vec![Normal::default(); 3], &Sequences::new(&[0.0, 1.0, 0.0, 1.0]));
    assert!(too_many.unwrap_err().to_string().contains("2 distinct"));
}

#[test]
fn bic_picks_the_true_number_of_states() {
    let rows = simulate(&three_states(poissons(&[1.0, 7.0, 20.0])), 400, 9);
    let selection =
        Fit::new().starts(12).select(poissons(&[1.0]), 1..=4, &Sequences::new(&rows)).unwrap();
    let counts: Vec<_> = selection.candidates.iter().map(|fit| fit.criteria.n_parameters).collect();
    assert_eq!((selection.best().model.states(), counts), (3, vec![1, 5, 11, 19]));
}

#[test]
fn on_large_data_the_chosen_size_is_converged_though_larger_ones_need_not_be() {
    let truth = two_states(poissons(&[1.0, 4.0]));
    let rows = simulate(&truth, 20_000, 18);
    let data = Sequences::new(&rows);
    let selection = Fit::new().starts(4).select(poissons(&[1.0]), 1..=3, &data).unwrap();
    let goal = Fit::new().refine(&truth, &data).unwrap().criteria;
    assert_near(selection.best().criteria.bic, goal.bic, 1e-2);
    assert_eq!(selection.best().stop, bda_hmm::Stop::Converged);
}

#[test]
fn a_few_labels_name_the_states() {
    let drawn = three_states(normals(&[(5.0, 1.0), (0.0, 1.0), (10.0, 1.0)]))
        .simulate(300, &mut rng(10))
        .unwrap();
    let mut labels = vec![None; 300];
    (0..2).for_each(|state| {
        labels[drawn.states.iter().position(|&own| own == state).unwrap()] = Some(state)
    });
    let data = Sequences::new(&drawn.rows).with_labels(&labels).unwrap();
    let fitted = Fit::new().starts(12).search(vec![Normal::default(); 3], &data).unwrap();
    fitted
        .model
        .emissions()
        .iter()
        .zip([5.0, 0.0, 10.0])
        .for_each(|(state, mean)| assert_near(state.mean(), mean, 0.4));
}

#[test]
fn a_range_finds_a_cycle_that_fewer_states_give_no_hint_of() {
    let noise = simulate(&two_states(normals(&[(0.0, 1.0), (0.0, 1.0)])), 20_000, 3);
    let x = DMatrix::from_fn(20_000, 1, |row, _| noise[row] + f64::from(row % 5 == 0) * 0.8);
    let (data, blank) = (Sequences::new(&x), vec![Normal::default(); 5]);
    let alone = Fit::new().search(blank.clone(), &data).unwrap().criteria.bic;
    let range = Fit::new().select(blank, 4..=5, &data).unwrap();
    assert_eq!(range.chosen, 1);
    assert!((range.candidates[1].criteria.bic - alone).abs() < 1.0);
}

#[test]
fn a_search_of_too_many_parameters_is_refused() {
    let blank = vec![Categorical::uniform(100_000).unwrap()];
    let error = Fit::new().select(blank, 1..=1024, &Sequences::new(&[0.0; 2_000])).err().unwrap();
    assert!(error.to_string().contains("above the limit"), "{error}");
}
