//! Regressions within states: terms, shared coefficients and Hamilton's form.

use bda_hmm::family::{CentredAutoregression, GeneralizedRegression};
use bda_hmm::rand::RngExt;
use bda_hmm::{Fit, Univariate};
use bda_model::{Emission, NamedFit, NamedHmm, Schema};

use super::*;

/// Two lags, a switching sd and a second column with no memory, with every value moved by `t`.
fn hamilton(t: f64) -> Hmm<(Vec<CentredAutoregression>, Vec<Poisson>)> {
    let state = |mean: f64, lags: [f64; 2], sd: f64| {
        CentredAutoregression::new(mean + t, lags.map(|lag| lag - t), sd + t).unwrap()
    };
    let states = vec![state(-1.0, [0.5, -0.2], 0.6), state(1.5, [0.1, 0.3], 1.2)];
    Hmm::new(
        [0.3 + t, 0.7 - t],
        [[0.8 - t, 0.2 + t], [0.3 - t, 0.7 + t]],
        (states, poissons(&[1.0 + t, 2.0])),
    )
    .unwrap()
}

const SERIES: [f64; 8] = [0.3, -1.2, -0.7, 2.1, 1.4, -0.2, 2.9, 0.8];

/// Each value from the third on, its two lags, and a count.
fn lagged() -> DMatrix<f64> {
    DMatrix::from_fn(
        6,
        4,
        |row, column| if column == 3 { (row % 3) as f64 } else { SERIES[row + 2 - column] },
    )
}

#[test]
fn hamiltons_form_agrees_with_enumeration() {
    let (hmm, rows) = (hamilton(0.0), lagged());
    let (means, lags, sds) = ([-1.0, 1.5], [[0.5, -0.2], [0.1, 0.3]], [0.6, 1.2]);
    let (mut total, mut second, mut last_cdf) = (0.0, [0.0; 6], [0.0; 2]);
    for path in 0..256usize {
        let state = |row: usize| path >> row & 1;
        let mut joint = (1..8).fold(hmm.initial()[state(0)], |p, row| {
            p * hmm.transitions()[(state(row - 1), state(row))]
        });
        for row in 2..8 {
            let carried = (1..=2).map(|lag| {
                lags[state(row)][lag - 1] * (SERIES[row - lag] - means[state(row - lag)])
            });
            let own =
                Normal::new(means[state(row)] + carried.sum::<f64>(), sds[state(row)]).unwrap();
            if row == 7 {
                last_cdf = [last_cdf[0] + joint * own.cdf(SERIES[7]), last_cdf[1] + joint];
            }
            joint *= own.pdf(SERIES[row]) * hmm.emissions().1[state(row)].pdf(rows[(row - 2, 3)]);
        }
        total += joint;
        (2..8).for_each(|row| second[row - 2] += joint * state(row) as f64);
    }
    let data = Sequences::new(&rows);
    assert_near(hmm.ln_likelihood(&data).unwrap(), total.ln(), 1e-11);
    let posteriors = hmm.posteriors(&data).unwrap();
    (0..6).for_each(|row| assert_near(posteriors[(row, 1)], second[row] / total, 1e-11));

    let mut filter = hmm.filter();
    let streamed = rows.row_iter().map(|row| filter.update(row.transpose().as_slice()).unwrap());
    assert_near(streamed.sum(), total.ln(), 1e-11);
    let residual = hmm.residuals(&data, &mut rng(0)).unwrap()[(5, 0)];
    assert_near(Normal::default().cdf(residual), last_cdf[0] / last_cdf[1], 1e-10);
    let earlier = rows.rows(0, 5).into_owned();
    let forecast =
        hmm.forecast_given(&Sequences::new(&earlier), &rows.rows(5, 1).into_owned()).unwrap();
    assert_near(forecast[0].responses[0].cdf(SERIES[7]), last_cdf[0] / last_cdf[1], 1e-10);
    assert_eq!(forecast[0].states.len(), 2);

    assert_gradient(hamilton, &in_pieces(&rows, 2));
    assert_rises(&Fit::new().em_steps(3).refine(&hmm, &data).unwrap().trace);
}

#[test]
fn hamiltons_form_is_recovered_from_its_own_draws() {
    let schema =
        Schema::new(Emission::parse("y:normal(lags=2,centred=true)").unwrap(), vec![]).unwrap();
    let truth = two_states(hamilton(0.0).emissions().0.clone());
    let (named, mut rng) = (NamedHmm::new(schema.clone(), &truth).unwrap(), rng(1));
    let (mut simulator, mut values) = (named.simulator().unwrap(), vec![0.0; 3000]);
    values.chunks_mut(1).for_each(|row| assert!(simulator.draw(&mut rng, row).unwrap() < 2));
    let data = Sequences::new(&values);
    let fit = schema.fit(Fit::new().starts(4), 2..=2, &data).unwrap();
    let gain =
        fit.fits.best().criteria.ln_likelihood - named.score(&data, 0).unwrap().ln_likelihood;
    assert!((0.0..15.0).contains(&gain), "{gain}");
    let far = named.forecast(&data, 80, None).unwrap().pop().unwrap();
    assert_near(far.responses[0].mean().unwrap(), (1.5 - 2.0) / 3.0, 1e-8);
}

/// Counts that switch every 50 rows, then a year from `first`, and a weekday at whose last level they are 0 if `is_closed`.
fn counts(first: f64, is_closed: bool) -> DMatrix<f64> {
    let (mut rows, mut rng) = (DMatrix::zeros(600, 3), rng(2));
    for (index, mut row) in rows.row_iter_mut().enumerate() {
        let (year, day) = (rng.random_range(0..4) as f64, (index % 3) as f64);
        let rate = (1.0 + (index / 50 % 2) as f64 * (1.0 + 0.1 * year) + 0.2 * day).exp();
        let count = Poisson::new(rate).unwrap().quantile(rng.random());
        row.copy_from_slice(&[
            if is_closed && day == 2.0 { 0.0 } else { count },
            first + year,
            day,
        ]);
    }
    rows
}

fn fit_counts(rows: &DMatrix<f64>, states: usize) -> (NamedFit, Vec<Option<f64>>) {
    let emissions = Emission::parse("n:poisson(predictors=year+day,shared=day)").unwrap();
    let days =
        |name: &str| (name == "day").then(|| ["fri", "sat", "sun"].map(String::from).to_vec());
    let (schema, data) =
        (Schema::new(emissions, vec![]).unwrap().with_levels(days).unwrap(), Sequences::new(rows));
    let fit = schema.fit(Fit::new().starts(4), states..=states, &data).unwrap();
    let (_, errors) = fit.standard_errors(&data).unwrap().pop().unwrap();
    (fit, errors.into_iter().map(|error| error.value()).collect())
}

#[test]
fn the_origin_of_a_predictor_does_not_matter() {
    let [(near, errors), (far, far_errors)] =
        [0.0, 20_000.0].map(|first| fit_counts(&counts(first, false), 2));
    assert_near(
        far.fits.best().criteria.ln_likelihood,
        near.fits.best().criteria.ln_likelihood,
        1e-6,
    );
    errors
        .iter()
        .zip(far_errors)
        .for_each(|(near, far)| assert_near(far.unwrap() / near.unwrap(), 1.0, 1e-4));

    assert_eq!(far.fits.best().criteria.n_parameters, 3 + 2 * 2 + 2);
    let states = far.model.hmm().emissions().block::<GeneralizedRegression<Poisson>>(0).unwrap();
    assert_eq!(states[0].coefficients()[1..], states[1].coefficients()[1..]);
    assert_near(states[1].coefficients()[0], 0.1, 0.04);
}

#[test]
fn a_level_with_no_events_is_undetermined() {
    let (_, errors) = fit_counts(&counts(0.0, true), 1);
    assert_eq!(errors.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn an_effect_has_the_interval_of_its_linear_predictor() {
    let rows = DMatrix::from_vec(4, 2, vec![3.0, 5.0, 10.0, 15.0, 0.0, 0.0, 1.0, 1.0]);
    let schema = Schema::new(Emission::parse("n:poisson(predictors=x)").unwrap(), vec![]).unwrap();
    let data = Sequences::new(&rows);
    let effects = schema.fit(Fit::new(), 1..=1, &data).unwrap().effects(&data, 0.95).unwrap();
    // The log of a mean count has a variance of 1 over the total.
    let [mean, _, high] = *effects[0].curves[0].1.last().unwrap();
    assert_near(mean, 12.5, 1e-6);
    assert_near((high / mean).ln(), 1.959964 / 5.0, 1e-5);
}
