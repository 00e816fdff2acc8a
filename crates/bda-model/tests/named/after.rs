//! Filters, forecasts and checks.

use bda_hmm::bda_conjugate::{Conjugate, PoissonPrior};
use bda_hmm::family::Regression;
use bda_hmm::{Fit, Hmm, Method, Prior, ResidualSummary, Sequences, Univariate};
use bda_model::{Emission, NamedHmm, Schema};

use super::*;

fn autoregression() -> NamedHmm {
    let lines = vec![
        Regression::new(0.5, [0.6, 0.2], 0.5).unwrap(),
        Regression::new(-1.0, [-0.3, 0.1], 2.0).unwrap(),
    ];
    let schema =
        Schema::new(vec![Emission { lags: 2, ..Emission::new("normal", ["x"]) }], Vec::new())
            .unwrap();
    NamedHmm::new(schema, &two_states(lines)).unwrap()
}

#[test]
fn the_filter_is_the_posterior_of_each_prefix() {
    let emissions = normals(&[(0.0, 1.0), (30.0, 1.0)]);
    let left_right = Hmm::new([1.0, 0.0], dmatrix![0.9, 0.1; 0.0, 1.0], emissions.clone()).unwrap();
    let x = [0.0, 30.0, 30.0, f64::NAN, 0.0, 0.0, 0.0, 15.0];
    for hmm in
        [two_states(emissions.clone()), left_right, Hmm::mixture([0.3, 0.7], emissions).unwrap()]
    {
        let (mut filter, mut total) = (hmm.filter(), 0.0);
        for row in 0..x.len() {
            assert!(filter.update(&[f64::INFINITY]).is_err());
            total += filter.update(&x[row..=row]).unwrap();
            let prefix = Sequences::new(&x[..=row]);
            assert_near(total, hmm.ln_likelihood(&prefix).unwrap(), 1e-10);
            assert_near(
                filter.probabilities()[1],
                hmm.posteriors(&prefix).unwrap()[(row, 1)],
                1e-12,
            );
        }
    }
}

#[test]
fn a_forecast_is_a_ratio_of_likelihoods() {
    let hmm = three_states(poissons(&[1.0, 5.0, 12.0]));
    let likelihood = |x: &[f64]| hmm.ln_likelihood(&Sequences::new(x)).unwrap();
    let steps = hmm.forecast(&Sequences::new(&[2.0, 9.0]), 3).unwrap();
    let ratio = likelihood(&[2.0, 9.0, f64::NAN, f64::NAN, 4.0]) - likelihood(&[2.0, 9.0]);
    assert_near(steps[2].responses[0].ln_pdf(4.0), ratio, 1e-12);
}

#[test]
fn a_forecast_with_lags_integrates_over_the_steps_between() {
    let (model, past) = (autoregression(), [0.3, 1.0, 2.0, 1.5]);
    let likelihood = |more: &[f64]| {
        model.score(&Sequences::new(&[&past, more].concat()), 0).unwrap().ln_likelihood
    };
    let steps = model.forecast(&Sequences::new(&past), 2, None).unwrap();
    let between = (-150..150)
        .map(|at| (likelihood(&[f64::from(at) / 10.0, 0.7]) - likelihood(&[])).exp() / 10.0);
    assert_near(steps[1].responses[0].pdf(0.7), between.sum(), 1e-9);
    let with_a_gap = Sequences::new(&[0.3, 1.0, 2.0, f64::NAN, 1.0, 1.0, 0.5]);
    assert_eq!(model.score(&with_a_gap, 0).unwrap().n_observations, 2);
    let mut filter = model.filter();
    assert_near(past.iter().map(|&x| filter.update(&[x]).unwrap()).sum(), likelihood(&[]), 1e-12);
}

#[test]
fn far_forecasts_with_lags_have_the_moments_of_a_long_simulation() {
    let model = autoregression();
    let (mut simulator, mut rng, mut row) = (model.simulator().unwrap(), rng(1), [0.0]);
    let x: Vec<_> =
        (0..100_000).map(|_| simulator.draw(&mut rng, &mut row).map(|_| row[0]).unwrap()).collect();
    let (drawn, far) = (
        ResidualSummary::new(&[&x], 0),
        model.forecast(&Sequences::new(&x[..5]), 80, None).unwrap().remove(79),
    );
    assert_near(far.responses[0].mean().unwrap(), drawn.mean, 0.04);
    assert_near(far.responses[0].sd().unwrap(), drawn.sd, 0.03);
}

#[test]
fn bayesian_forecasts_carry_the_uncertainty_of_the_parameters() {
    let (x, prior) = ([9.0, 14.0], PoissonPrior::new(1.0, 0.1).unwrap());
    let exact = prior.observe(&x).unwrap().predictive_count(1.0).unwrap().variance().unwrap();
    let schema = Schema::new(vec![Emission::new("poisson", ["n"])], Vec::new()).unwrap();
    for (method, within) in [(Method::Variational, 1e-10), (Method::Gibbs, 1.8)] {
        let options = Fit::new().method(method).prior(Prior::new().emission(0, prior)).draws(400);
        let model = schema.fit(options, 1..=1, &Sequences::new(&x)).unwrap().model;
        assert_near(
            model.forecast(&Sequences::new(&x), 1, None).unwrap()[0].responses[0]
                .variance()
                .unwrap(),
            exact,
            within,
        );
    }
}

#[test]
fn checks_pass_the_true_model_and_fail_a_wrong_one() {
    let truth = two_states((normals(&[(0.0, 1.0), (3.0, 1.0)]), poissons(&[0.3, 4.0])));
    let rows = simulate(&truth, 4000, 2);
    let data = Sequences::new(&rows);
    let summaries = |hmm: &Hmm<_>| {
        let residuals = hmm.residuals(&data, &mut rng(3)).unwrap();
        [0, 1].map(|column| ResidualSummary::new(&[residuals.column(column).as_slice()], 10))
    };
    for summary in summaries(&truth) {
        assert!(summary.normality_p > 0.005 && summary.independence_p > 0.005, "{summary:?}");
        assert_near(summary.sd, 1.0, 0.04);
    }
    let forgetful =
        Hmm::new([0.5, 0.5], dmatrix![0.6, 0.4; 0.6, 0.4], truth.emissions().clone()).unwrap();
    assert!(summaries(&forgetful)[0].independence_p < 1e-9);
    let misfit = |hmm: &Hmm<_>| {
        let dwells = hmm.dwells(&data, &mut rng(4)).unwrap().concat();
        dwells
            .iter()
            .map(|dwell| {
                (dwell.observed as f64 - dwell.expected).abs() / (dwell.expected + 1.0).sqrt()
            })
            .fold(0.0, f64::max)
    };
    assert!(misfit(&truth) < 3.5 && misfit(&forgetful) > 8.0);
}

#[test]
fn the_average_chain_describes_the_data_and_not_the_centre() {
    // The predictor is always far from its centre, on one side or the other.
    let plain = two_states(poissons(&[1.0, 30.0]));
    let predictor = bda_hmm::Predictor::new(0.0, [[0.0, 3.0], [0.0, 0.0]]).unwrap();
    let chain = plain.chain().clone().with_predictors(vec![predictor]).unwrap();
    let hmm = Hmm::from_chain(chain, plain.emissions().clone()).unwrap();
    let given = DMatrix::from_fn(20_000, 2, |row, _| if row / 500 % 2 == 0 { -1.0 } else { 1.0 });
    let drawn = hmm.simulate_given(&given, &mut rng(5)).unwrap();
    let average = hmm.average_chain(&Sequences::new(&drawn.rows)).unwrap();
    let rows = drawn.states.iter().filter(|&&state| state == 0).count() as f64;
    let stays = drawn.states.windows(2).filter(|pair| *pair == [0, 1]).count() as f64;
    assert_near(average.stationary().unwrap()[0], rows / 20_000.0, 0.01);
    assert_near(average.dwell_times()[0], rows / stays, 0.2);
}
