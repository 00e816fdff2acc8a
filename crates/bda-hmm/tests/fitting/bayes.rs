//! MAP, variational Bayes and Gibbs sampling, against closed forms and enumeration.

use bda_hmm::bda_conjugate::{
    Conjugate, DirichletPrior, MultivariateNormalPrior, NormalPrior, PoissonPrior,
};
use bda_hmm::distribution::{Gamma, MultivariateNormal, Normal, Poisson};
use bda_hmm::nalgebra::{DMatrix, dvector};
use bda_hmm::rand::RngExt;
use bda_hmm::{Fit, Hmm, Method, Prior, Sequences};

use super::*;

fn gamma_prior() -> PoissonPrior {
    PoissonPrior::new(2.0, 0.5).unwrap()
}

fn with(method: Method) -> Fit<'static> {
    Fit::new().method(method).prior(Prior::new().emission(0, gamma_prior()))
}

/// Each path of two states, with ln p(x, path) once all the parameters are integrated out, and
/// the posterior means that go with it: of the first rate, and of the chance of staying in state 0.
fn paths(x: &[f64], start: [f64; 2], stays: f64) -> Vec<(f64, [f64; 2])> {
    let one = |code: usize| {
        let state = |row: usize| code >> row & 1;
        let mut moves = [[0.0; 2]; 2];
        (1..x.len()).for_each(|row| moves[state(row - 1)][state(row)] += 1.0);
        let rows = [[1.0 + stays, 1.0], [1.0, 1.0 + stays]]
            .map(|shapes| DirichletPrior::new(shapes).unwrap());
        let seen = [0, 1].map(|own| {
            (0..x.len()).filter(|&row| state(row) == own).map(|row| x[row]).collect::<Vec<_>>()
        });
        let each = |own: usize| {
            rows[own].ln_evidence(&moves[own]) + gamma_prior().ln_evidence(&seen[own]).unwrap()
        };
        let rate = gamma_prior().observe(&seen[0]).unwrap().mean().unwrap().rate();
        (start[state(0)].ln() + each(0) + each(1), [rate, rows[0].posterior(&moves[0]).mean()[0]])
    };
    (0..1 << x.len()).map(one).collect()
}

#[test]
fn with_one_state_all_is_conjugate() {
    let x = [3.0, 0.0, 7.0, f64::NAN, 4.0];
    let (data, one) = (Sequences::new(&x), vec![Poisson::default()]);
    assert_near(
        with(Method::Map).search(one.clone(), &data).unwrap().model.emissions()[0].rate(),
        15.0 / 4.5,
        1e-12,
    );
    let posterior = with(Method::Variational).search(one, &data).unwrap().posterior.unwrap();
    assert_near(posterior.elbo().unwrap(), gamma_prior().ln_evidence(&x).unwrap(), 1e-11);
    let lower = bda_hmm::Univariate::quantile(&Gamma::new(16.0, 4.5).unwrap(), 0.05);
    assert_near(posterior.intervals(0.9).unwrap()[2].1[0].unwrap()[0], lower, 1e-10);

    let prior = NormalPrior::new(1.0, 0.5, 3.0, 2.0).unwrap();
    let options = Fit::new().method(Method::Variational).prior(Prior::new().emission(0, prior));
    let posterior = options.search(vec![Normal::default()], &data).unwrap().posterior.unwrap();
    assert_near(posterior.elbo().unwrap(), prior.ln_evidence(&x).unwrap(), 1e-11);
}

#[test]
fn the_log_posterior_and_the_bound_never_fall() {
    let start =
        three_states((normals(&[(0.0, 1.0), (1.0, 1.0), (2.0, 1.0)]), poissons(&[2.0, 3.0, 9.0])));
    let mut rows = simulate(&start, 150, 1);
    rows.iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
    for (method, shape) in [(Method::Map, 3.0), (Method::Map, 0.5), (Method::Variational, 0.5)] {
        let options =
            || Fit::new().method(method).prior(Prior::new().transitions([shape]).sticky(4.0));
        assert_rises(&options().em_steps(40).refine(&start, &in_pieces(&rows, 3)).unwrap().trace);
        assert_eq!(
            options().refine(&start, &in_pieces(&rows, 3)).unwrap().stop,
            bda_hmm::Stop::Converged
        );
    }
}

#[test]
fn the_bound_is_just_under_the_evidence_and_picks_the_states() {
    let x = [0.0, 1.0, 0.0, 12.0, 15.0, 11.0, 1.0, 0.0];
    let evidence =
        paths(&x, [0.5, 0.5], 0.0).iter().map(|(joint, _)| joint.exp()).sum::<f64>().ln();
    let fitted =
        with(Method::Variational).search(vec![Poisson::default(); 2], &Sequences::new(&x)).unwrap();
    // The bound covers one of the two labellings.
    let gap = evidence - 2f64.ln() - fitted.posterior.unwrap().elbo().unwrap();
    assert!((0.0..0.02).contains(&gap), "{gap}");
    let rows = simulate(&two_states(normals(&[(1e5, 10.0), (1e5 + 40.0, 10.0)])), 300, 2);
    let options = Fit::new().method(Method::Variational).starts(8);
    assert_eq!(
        options
            .select(vec![Normal::default()], 1..=4, &Sequences::new(&rows))
            .unwrap()
            .best()
            .model
            .states(),
        2
    );
}

#[test]
fn posterior_means_come_in_order_with_their_own_intervals() {
    let rows = simulate(&two_states(poissons(&[12.0, 25.0])), 80, 5);
    for method in [Method::Variational, Method::Gibbs] {
        let options = Fit::new().method(method).starts(4).draws(200);
        let fitted = options.search(vec![Poisson::default(); 4], &Sequences::new(&rows)).unwrap();
        assert!(fitted.model.emissions().is_sorted_by_key(Poisson::rate));
        let intervals = fitted.posterior.unwrap().intervals(0.99).unwrap();
        let holds = |index: usize, entry: usize, x| {
            intervals[index].1[entry].is_some_and(|[low, high]| low < x && x < high)
        };
        for (state, emission) in fitted.model.emissions().iter().enumerate() {
            assert!(
                holds(5 + state, 0, emission.rate())
                    && holds(1 + state, state, fitted.model.transitions()[(state, state)])
            );
        }
    }
}

#[test]
fn gibbs_matches_enumeration() {
    let x = [1.0, 0.0, 6.0, 4.0, 2.0, 7.0];
    let paths = paths(&x, [1.0, 0.0], 2.0);
    let total: f64 = paths.iter().map(|(joint, _)| joint.exp()).sum();
    let mean = |which: usize| {
        paths.iter().map(|(joint, means)| joint.exp() * means[which]).sum::<f64>() / total
    };
    let start = Hmm::new([1.0, 0.0], dmatrix![0.5, 0.5; 0.5, 0.5], poissons(&[1.0, 5.0])).unwrap();
    let options =
        Fit::new().method(Method::Gibbs).prior(Prior::new().sticky(2.0).emission(0, gamma_prior()));
    let fitted = options.draws(16_000).refine(&start, &Sequences::new(&x)).unwrap();
    assert_near(fitted.model.emissions()[0].rate(), mean(0), 0.05);
    assert_near(fitted.model.transitions()[(0, 0)], mean(1), 0.008);
    assert!(fitted.posterior.unwrap().draws().unwrap().max_rhat < 1.01);
}

/// Geweke's test. Parameters from the prior, data from them, and then any number of sweeps must
/// leave the parameters with their prior, and the data in the same relation to them.
#[test]
fn gibbs_keeps_the_joint_distribution() {
    const RUNS: usize = 150;
    let prior = NormalPrior::new(0.0, 0.5, 8.0, 1.0).unwrap();
    let (mut rng, mut gaps) = (rng(3), Vec::new());
    for run in 0..RUNS {
        let stay: [f64; 2] = rng.random();
        let moves = dmatrix![stay[0], 1.0 - stay[0]; 1.0 - stay[1], stay[1]];
        let truth = Hmm::new(
            [1.0, 0.0],
            moves,
            vec![prior.draw(&mut rng).unwrap(), prior.draw(&mut rng).unwrap()],
        )
        .unwrap();
        let x = truth.simulate(6, &mut rng).unwrap().rows;
        let options = Fit::new()
            .method(Method::Gibbs)
            .prior(Prior::new().emission(0, prior))
            .draws(16)
            .seed(run as u64);
        let posterior = options.refine(&truth, &Sequences::new(&x)).unwrap().posterior.unwrap();
        let features = |stay: f64, mean: f64, sd: f64| {
            dvector![stay, stay * stay, mean * mean, sd.ln(), ((x[0] - mean) / sd).powi(2)]
        };
        let drawn = posterior
            .draws()
            .unwrap()
            .values
            .row_iter()
            .map(|row| features(row[2], row[6], row[7]) / 16.0);
        gaps.push(drawn.fold(
            -features(stay[0], truth.emissions()[0].mean(), truth.emissions()[0].sd()),
            |sum, each| sum + each,
        ));
    }
    for gaps in DMatrix::from_columns(&gaps).row_iter() {
        assert_near(gaps.mean(), 0.0, 3.5 * (gaps.variance() / RUNS as f64).sqrt());
    }
}

#[test]
fn gibbs_draws_the_missing_part_of_a_row() {
    let prior =
        MultivariateNormalPrior::new(dvector![0.0, 0.0], 1.0, 8.0, dmatrix![5.0, 4.0; 4.0, 5.0])
            .unwrap();
    let start = Hmm::mixture([1.0], vec![MultivariateNormal::standard(2).unwrap()]).unwrap();
    let rows = DMatrix::from_fn(
        12,
        2,
        |row, column| if column == 0 { row as f64 / 3.0 } else { f64::NAN },
    );
    let options =
        Fit::new().method(Method::Gibbs).prior(Prior::new().emission(0, prior)).draws(12_000);
    let fitted = options.refine(&start, &Sequences::new(&rows)).unwrap();
    // The second column is never seen, so its regression on the first keeps its prior slope of 0.8.
    let mean = fitted.model.emissions()[0].mean();
    assert_near(mean[0], 22.0 / 13.0, 0.02);
    assert_near(mean[1], 0.8 * 22.0 / 13.0, 0.15);
}

#[test]
fn a_family_with_no_conjugate_prior_is_named_with_the_methods_that_work() {
    let (data, gammas) = (Sequences::new(&[1.0, 2.0, 4.0, 3.0]), vec![Gamma::default()]);
    let message =
        Fit::new().method(Method::Gibbs).search(gammas.clone(), &data).unwrap_err().to_string();
    assert!(["gamma", "ml", "map"].iter().all(|word| message.contains(word)), "{message}");
    assert!(Fit::new().method(Method::Map).search(gammas.clone(), &data).is_ok());
    assert!(
        with(Method::Map)
            .search(gammas, &data)
            .unwrap_err()
            .to_string()
            .contains("not a prior for")
    );
}

/// Under each Bayesian method's default prior, the parameters that `of` reads are within `share` of
/// their maximum-likelihood values.
#[track_caller]
fn assert_agrees<E: Emissions>(
    emissions: E,
    data: &Sequences,
    share: f64,
    of: impl Fn(&E) -> Vec<f64>,
) {
    let fit = |method| {
        Fit::new().method(method).starts(8).draws(200).search(emissions.clone(), data).unwrap()
    };
    let best = of(fit(Method::MaximumLikelihood).model.emissions());
    for method in [Method::Map, Method::Variational, Method::Gibbs] {
        for (got, want) in of(fit(method).model.emissions()).into_iter().zip(&best) {
            assert!((got / want - 1.0).abs() < share, "{method:?} gives {got} for {want}");
        }
    }
}

#[test]
fn the_default_prior_yields_to_a_hundred_rows_whatever_the_other_states() {
    let truth = three_states(normals(&[(2.0, 0.2), (4.0, 0.2), (1500.0, 30.0)]));
    let mut x = simulate(&truth, 600, 6);
    let both = |states: &[Normal]| states.iter().flat_map(|own| [own.mean(), own.sd()]).collect();
    assert_agrees(vec![Normal::default(); 3], &Sequences::new(&x), 0.04, |own| both(own));

    let noise = simulate(&two_states(normals(&[(0.0, 1e-3); 2])), 600, 7);
    let pairs = DMatrix::from_fn(600, 2, |row, column| x[row] + column as f64 * noise[row]);
    let joint = vec![MultivariateNormal::standard(2).unwrap(); 3];
    assert_agrees(joint, &Sequences::new(&pairs), 0.08, |states| {
        states.iter().flat_map(|own| [own.cholesky()[(0, 0)], own.cholesky()[(1, 1)]]).collect()
    });
    let sloped =
        DMatrix::from_fn(600, 2, |row, column| [x[row] + 100.0 * noise[row], noise[row]][column]);
    let lines = vec![bda_hmm::family::Regression::standard(1); 3];
    assert_agrees(lines, &Sequences::new(&sloped), 0.04, |states| {
        states.iter().map(|own| own.sd()).collect()
    });

    x[300] = -1e7;
    assert_agrees(vec![Normal::default(); 4], &Sequences::new(&x), 0.04, |own| both(&own[1..]));

    let rates = [100.0, 0.01].map(|rate| bda_hmm::distribution::Exponential::new(rate).unwrap());
    let waits = simulate(&two_states(rates.to_vec()), 400, 8);
    assert_agrees(rates.to_vec(), &Sequences::new(&waits), 0.04, |states| {
        states.iter().map(|own| own.rate()).collect()
    });
}

#[test]
fn a_frequency_table_and_its_expansion_have_one_posterior() {
    let values = [1.0, 2.0, 3.0, 4.0, 20.0, 23.0, 26.0, 1e6];
    let counts = [10.0, 30.0, 25.0, 5.0, 1.0, 3.0, 2.0, 0.0];
    let expanded: Vec<_> =
        values.iter().zip(counts).flat_map(|(&x, n)| vec![x; n as usize]).collect();
    let table =
        Sequences::new(&values).with_lengths(&[1; 8]).unwrap().with_weights(&counts).unwrap();
    let bound = |data: &Sequences| {
        let options =
            Fit::new().method(Method::Variational).topology(bda_hmm::Topology::Independent);
        options.search(vec![Normal::default(); 2], data).unwrap().posterior.unwrap().elbo().unwrap()
    };
    assert_near(bound(&table), bound(&Sequences::new(&expanded)), 1e-6);
}

#[test]
fn gibbs_goes_on_until_it_has_mixed_or_says_that_it_has_not() {
    let x = simulate(&Hmm::mixture([0.5, 0.5], poissons(&[4.0, 7.0])).unwrap(), 300, 9);
    let fit = |draws| {
        let options = with(Method::Gibbs).topology(bda_hmm::Topology::Independent).starts(4);
        options.draws(draws).search(vec![Poisson::default(); 2], &Sequences::new(&x)).unwrap()
    };
    let fitted = fit(1000);
    let draws = fitted.posterior.as_ref().unwrap().draws().unwrap();
    assert!(draws.max_rhat < 1.01 && draws.min_ess > 400.0 && draws.values.nrows() == 1000);
    assert_eq!((fitted.stop, fit(100).stop), (bda_hmm::Stop::Converged, bda_hmm::Stop::NotMixed));
}
