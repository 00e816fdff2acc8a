//! Where nothing is there, an alarm or a winner is rare, and intervals cover.

use bda_changepoint::named::Search;
use bda_hmm::bda_conjugate::named::{Comparison, FamilyName, Options, Sample, update_each};
use bda_hmm::distribution::{Beta, Binomial, LogNormal, Normal, Poisson, StudentT};
use bda_hmm::rand::SeedableRng;
use bda_hmm::{Fit, Hmm, Rows, SeededRng, Sequences, Topology, Univariate};
use bda_model::{Dataset, Emission, FittedModel, HmmOptions, Kind, Model, Specification, Warning};
use rayon::prelude::*;

use crate::assert_none;

/// What is tried, and whether one seeded trial of it raises a false alarm.
type Check = (&'static str, fn(&mut SeededRng) -> bool);

const CHECKS: [Check; 19] = [
    ("negative binomial winners on heavy tails", |rng| {
        has_winner(FamilyName::NegativeBinomial, None, rng, |rng| {
            vec![Poisson::new(LogNormal::new(1.0, 1.5).unwrap().draw(rng)).unwrap().draw(rng)]
        })
    }),
    ("binomial winners where users differ", |rng| {
        has_winner(FamilyName::Binomial, None, rng, |rng| {
            let p = Beta::new(2.0, 5.0).unwrap().draw(rng);
            vec![Binomial::new(40, p).unwrap().draw(rng), 40.0]
        })
    }),
    ("binomial winners where they do not", |rng| {
        let draw = |rng: &mut SeededRng| vec![Binomial::new(40, 0.3).unwrap().draw(rng), 40.0];
        has_winner(FamilyName::Binomial, None, rng, draw)
    }),
    ("exponential winners on log-normal times", |rng| {
        let draw = |rng: &mut SeededRng| vec![LogNormal::new(0.0, 1.5).unwrap().draw(rng)];
        has_winner(FamilyName::Exponential, None, rng, draw)
    }),
    ("log-normal winners on heavier tails", |rng| {
        let draw =
            |rng: &mut SeededRng| vec![StudentT::new(4.0, 0.0, 1.0).unwrap().draw(rng).exp()];
        has_winner(FamilyName::LogNormal, None, rng, draw)
    }),
    ("winners of a mean of 20 skewed rows against 200", |rng| {
        let draw = |rng: &mut SeededRng| vec![LogNormal::new(0.0, 1.0).unwrap().draw(rng)];
        has_winner_among([20, 200], FamilyName::Normal, None, rng, draw)
    }),
    ("winners of a normal's sd on heavy tails", |rng| {
        let draw = |rng: &mut SeededRng| vec![StudentT::new(4.0, 0.0, 1.0).unwrap().draw(rng)];
        has_winner(FamilyName::Normal, Some("sd"), rng, draw)
    }),
    ("winners of a slope where the noise grows", |rng| {
        has_winner(FamilyName::Regression, Some("1"), rng, |rng| {
            let x = noise(rng);
            vec![x + x * x * noise(rng), x]
        })
    }),
    ("changes in white noise", |rng| has_change(&[&[]], rng)),
    ("changes in autoregressive noise", |rng| has_change(&[&[0.8]], rng)),
    ("changes in slow noise", |rng| has_change(&[&[0.97]], rng)),
    ("changes in noise of order 2", |rng| has_change(&[&[1.3, -0.5]], rng)),
    ("changes in several noisy columns", |rng| has_change(&[&[0.8], &[0.4], &[]], rng)),
    ("changes in counts whose rate drifts", |rng| {
        let rates = autoregression(&[0.8], rng);
        let count = |x: &f64| Poisson::new(20.0 * (0.3 * x).exp()).unwrap().draw(rng);
        let counts = Vec::from_iter(rates.iter().map(count));
        changes(FamilyName::Poisson, &[counts, vec![1.0; SERIES]]) > 0
    }),
    ("changes in proportions that vary by row", |rng| {
        let row =
            |_| Binomial::new(200, Beta::new(8.0, 12.0).unwrap().draw(rng)).unwrap().draw(rng);
        changes(FamilyName::Binomial, &[(0..SERIES).map(row).collect(), vec![200.0; SERIES]]) > 0
    }),
    ("frequent plain steps that pass for noise", |rng| {
        let values = (0..SERIES).map(|row| noise(rng) + 4.0 * (row / 20 % 2) as f64).collect();
        changes(FamilyName::Normal, &[values]) < 15
    }),
    ("breaks in a local level", has_break),
    ("wandering in true stages", wanders),
    ("a 95% interval that misses", misses),
];

fn noise(rng: &mut SeededRng) -> f64 {
    Normal::default().draw(rng)
}

fn sample(family: FamilyName, rows: Rows) -> Sample {
    let names = (0..rows.width()).map(|column| column.to_string()).collect();
    Sample::new(family, rows, names, Vec::new()).unwrap()
}

/// Whether either of two groups from one population is the larger with probability over 0.975.
fn has_winner(
    family: FamilyName,
    parameter: Option<&str>,
    rng: &mut SeededRng,
    draw: fn(&mut SeededRng) -> Vec<f64>,
) -> bool {
    has_winner_among([300; 2], family, parameter, rng, draw)
}

fn has_winner_among(
    sizes: [usize; 2],
    family: FamilyName,
    parameter: Option<&str>,
    rng: &mut SeededRng,
    draw: fn(&mut SeededRng) -> Vec<f64>,
) -> bool {
    let tables = sizes.map(|size| Sequences::from_rows((0..size).map(|_| draw(rng))).unwrap());
    let groups = [0, 1].map(|group| (group.to_string(), sample(family, tables[group].rows())));
    let updated = update_each(&Options::default(), &groups).unwrap();
    let comparison = Comparison::new(&updated, parameter, None, 0.95).unwrap();
    comparison.groups.iter().any(|group| group.standing.probability_best > 0.975)
}

/// The rows of a series that is searched for changes.
const SERIES: usize = 400;

fn autoregression(coefficients: &[f64], rng: &mut SeededRng) -> Vec<f64> {
    let mut series: Vec<f64> = Vec::new();
    for _ in 0..2 * SERIES {
        let memory = series.iter().rev().zip(coefficients).map(|(x, weight)| x * weight);
        series.push(memory.sum::<f64>() + noise(rng));
    }
    series.split_off(SERIES)
}

/// Whether any change is found in columns of noise, each with these autoregressive coefficients.
fn has_change(columns: &[&[f64]], rng: &mut SeededRng) -> bool {
    let family =
        if columns.len() == 1 { FamilyName::Normal } else { FamilyName::MultivariateNormal };
    changes(family, &Vec::from_iter(columns.iter().map(|each| autoregression(each, rng)))) > 0
}

fn changes(family: FamilyName, columns: &[Vec<f64>]) -> usize {
    let values = columns.concat();
    let search = Search {
        options: &Options::default(),
        sample: &sample(family, Rows::from_columns(&values, columns.len())),
        lengths: &[SERIES],
        elapsed: None,
        expected_length: 100.0,
        min_length: 1,
    };
    search.run().unwrap().segmentation.changes().len()
}

fn fit(kind: Kind, rows: &Sequences) -> FittedModel {
    let specification = Specification::new(kind, Emission::parse("y").unwrap());
    let columns = specification.columns(&|_| false).unwrap();
    Model::fit(&specification, &Dataset::new(columns, rows.borrowed())).unwrap()
}

fn has_break(rng: &mut SeededRng) -> bool {
    let truth = bda_state_space::StateSpace::local_level(0.16, 1.0).unwrap();
    let rows = Sequences::from_matrix(truth.simulate(200, rng).unwrap().rows);
    let model = fit(Kind::StateSpace(Default::default()), &rows).model;
    !model.check(&rows, 10, rng).unwrap().interventions.is_empty()
}

fn wanders(rng: &mut SeededRng) -> bool {
    let stages = Vec::from_iter([0.0, 3.0, 6.0].map(|mean| Normal::new(mean, 1.0).unwrap()));
    let moves = [[0.85, 0.15, 0.0], [0.0, 0.85, 0.15], [0.0, 0.0, 1.0]];
    let truth = Hmm::new([1.0, 0.0, 0.0], moves, stages).unwrap();
    let draws = (0..40).flat_map(|_| truth.simulate(20, rng).unwrap().rows.as_slice().to_vec());
    let values: Vec<_> = draws.collect();
    let options =
        HmmOptions { states: Some(3..=3), topology: Topology::LeftRight, ..Default::default() };
    let rows = Sequences::new(&values).with_lengths(&[20; 40]).unwrap();
    let warnings = fit(Kind::Hmm(options), &rows).warnings;
    warnings.iter().any(|warning| matches!(warning, Warning::Wanders { .. }))
}

/// Whether the first state's mean is over 1.96 standard errors from the truth.
fn misses(rng: &mut SeededRng) -> bool {
    let states = vec![Normal::new(0.0, 1.0).unwrap(), Normal::new(3.0, 1.0).unwrap()];
    let truth = Hmm::new([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], states.clone()).unwrap();
    let rows = Sequences::from_matrix(truth.simulate(400, rng).unwrap().rows);
    let fitted = Fit::new().search(states, &rows).unwrap();
    let errors = fitted.standard_errors(&rows).unwrap();
    let (_, error) = errors.iter().find(|(path, _)| path == "emissions.0.states.0.mean").unwrap();
    fitted.model.emissions()[0].mean().abs() > 1.96 * error[0].value().unwrap()
}

/// Each check must be consistent with false alarms in one of twenty `trials`.
fn alarms_are_rare(trials: u64) {
    let most = Binomial::new(trials, 0.05).unwrap().upper_quantile(1e-3) as usize;
    let fault = |&(name, trial): &Check| {
        let is_alarm = |seed: &u64| trial(&mut SeededRng::seed_from_u64(*seed));
        let alarms = (0..trials).into_par_iter().filter(is_alarm).count();
        let finding = format!("{name}: {alarms} of {trials}");
        println!("{finding}");
        (alarms > most).then_some(finding)
    };
    assert_none(&Vec::from_iter(CHECKS.iter().filter_map(fault)));
}

#[test]
fn false_alarms_are_not_common() {
    alarms_are_rare(10);
}

#[test]
#[ignore = "slow: `cargo xtask laws` runs it"]
fn about_one_alarm_in_twenty_is_false() {
    alarms_are_rare(1000);
}
