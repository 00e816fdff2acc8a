//! The engine against enumeration and a plain recursion, on every instruction set at hand.

mod models;
mod reference;

use std::sync::{RwLock, RwLockReadGuard};

use bda_core::simd::for_each_level;
use bda_hmm::distribution::{Categorical, Normal};
use bda_hmm::nalgebra::{DMatrix, dmatrix};
use bda_hmm::rand::RngExt;
use bda_hmm::{Error, Hmm, Predictor, Sequences};
use models::{NormalHmm, awkward, model, rng, simulate, sticky};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reference::Terms;

/// The instruction set is chosen for the whole process, so a test that compares bits holds it still.
static LEVEL: RwLock<()> = RwLock::new(());

fn one_level() -> RwLockReadGuard<'static, ()> {
    LEVEL.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn assert_exact(hmm: &NormalHmm, data: &Sequences, case: &str) {
    let terms = Terms { hmm, data };
    let answer = terms.by_recursion();
    let _alone = LEVEL.write().unwrap_or_else(|poisoned| poisoned.into_inner());
    for_each_level(|level| terms.assert_engine_gives(&answer, &format!("{case} on {level:?}")));
}

fn with_predictor(hmm: &NormalHmm, seed: u64) -> NormalHmm {
    let mut rng = rng(seed);
    let slopes = DMatrix::from_fn(hmm.states(), hmm.states(), |_, _| rng.random_range(-2.0..2.0));
    let chain =
        hmm.chain().clone().with_predictors(vec![Predictor { centre: 0.3, slopes }]).unwrap();
    Hmm::from_chain(chain, hmm.emissions().clone()).unwrap()
}

fn beside_a_predictor(x: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(
        x.len(),
        2,
        |row, column| if column == 0 { x[row] } else { (row as f64 / 3.0).sin() },
    )
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn small_models_match_enumeration(
        states in 1..5usize,
        lengths in prop::collection::vec(1..6usize, 1..5),
        gap in prop::sample::select(vec![0.5, 3.0, 40.0]),
        kind in 0..4,
        seed: u64,
    ) {
        let mut rng = rng(seed);
        let mut hmm = model(states, gap, |from, to| match rng.random_range(0..4) {
            0 if from != to => 0.0,
            1 if from != to => 1e-150,
            _ => rng.random_range(0.01..1.0),
        });
        let rows = lengths.iter().sum();
        let mut draw = |missing: f64, value: &dyn Fn(f64) -> f64| -> Vec<f64> {
            (0..rows).map(|_| if rng.random_bool(missing) { f64::NAN } else { value(rng.random()) }).collect()
        };
        let x = draw(0.15, &|u| gap * (u * (states + 1) as f64 - 1.0));
        let labels = draw(0.7, &|u| u * states as f64);
        let labels: Vec<_> = labels.iter().map(|&x| (!x.is_nan()).then_some(x as u32)).collect();
        let mut data = Sequences::new(&x);
        match kind {
            0 => data = data.with_labels(&labels).unwrap(),
            1 => (hmm, data) = (with_predictor(&hmm, seed), Sequences::from_matrix(beside_a_predictor(&x))),
            2 => hmm = Hmm::mixture(hmm.transitions().row(0).transpose().as_slice(), hmm.emissions().clone()).unwrap(),
            _ => {}
        }
        let terms = Terms { hmm: &hmm, data: &data.with_lengths(&lengths).unwrap() };
        terms.assert_engine_gives(&terms.by_enumeration(), "a small model");
    }
}

#[test]
fn any_number_of_states_matches_the_recursion_across_seams() {
    for (states, rows) in [
        (2, 30_011),
        (3, 9000),
        (4, 12_345),
        (5, 700),
        (6, 5000),
        (7, 6000),
        (13, 4200),
        (50, 900),
        (190, 110),
    ] {
        let hmm = sticky(states);
        let mut x = simulate(&hmm, &[rows], 1);
        x.iter_mut().step_by(97).for_each(|x| *x = f64::NAN);
        x.iter_mut().step_by(501).for_each(|x| *x = 150.0);
        assert_exact(&hmm, &Sequences::new(&x), &format!("{states} states"));
    }
}

#[test]
fn awkward_chains_match_the_recursion() {
    for (case, hmm) in awkward() {
        let rows = 45_000 / hmm.states();
        let mut x = simulate(&hmm, &[rows], 2);
        assert_exact(&hmm, &Sequences::new(&x), case);
        // Data that defy the chain bring back states that underflowed long before.
        x.reverse();
        x[rows / 3] = 300.0;
        assert_exact(&hmm, &Sequences::new(&x), &format!("{case}, reversed"));
    }
}

#[test]
fn ragged_sequences_match_the_recursion() {
    let mut rng = rng(3);
    let lengths: Vec<_> =
        (0..120).map(|index| rng.random_range(1..[3, 40, 400][index % 3])).collect();
    for (case, hmm) in awkward().into_iter().take(5).chain([("sticky", sticky(4))]) {
        let x = simulate(&hmm, &lengths, 4);
        assert_exact(&hmm, &Sequences::new(&x).with_lengths(&lengths).unwrap(), case);
    }
}

#[test]
fn sequences_of_one_length_match_the_recursion() {
    for (length, count) in [(1, 700), (3, 5000), (61, 9), (250, 70), (900, 11)] {
        let (hmm, lengths) = (awkward().remove(2).1, vec![length; count]);
        let x = simulate(&hmm, &lengths, 13);
        assert_exact(
            &hmm,
            &Sequences::new(&x).with_lengths(&lengths).unwrap(),
            &format!("length {length}"),
        );
    }
}

#[test]
fn a_long_gap_where_no_guess_is_right_is_repaired() {
    let hmm = model(3, 3.0, |from, to| if from == to { 1.0 } else { 2e-3 });
    for gap in [300, 1500, 6000] {
        let mut x = simulate(&hmm, &[20_000], 5);
        x[10_100..10_100 + gap].fill(f64::NAN);
        assert_exact(&hmm, &Sequences::new(&x), &format!("a gap of {gap}"));
    }
}

#[test]
fn a_state_lost_from_both_sides_is_found() {
    let hmm = model(2, 4.0, |from, to| f64::from(from == to));
    let x = [vec![0.0; 200], vec![4.0; 900], vec![0.0; 200]].concat();
    assert_exact(&hmm, &Sequences::new(&x), "lost from both sides");
}

#[test]
fn predictors_and_mixtures_match_the_recursion() {
    let x = simulate(&sticky(3), &[15_000], 6);
    assert_exact(
        &with_predictor(&sticky(3), 7),
        &Sequences::new(&beside_a_predictor(&x)),
        "predictors",
    );
    let mixture = Hmm::mixture([0.2, 0.0, 0.8], sticky(3).emissions().clone()).unwrap();
    assert_exact(
        &mixture,
        &Sequences::new(&x).with_lengths(&[1, 9999, 5000]).unwrap(),
        "a mixture",
    );
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let _level = one_level();
    for (_, hmm) in awkward().into_iter().take(3).chain([("sticky", sticky(4))]) {
        let x = simulate(&hmm, &[60_000], 8);
        let data = Sequences::new(&x);
        let results = [1, 2, 5].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let paths = (hmm.viterbi(&data), hmm.sample_path(&data, &mut rng(9)));
                (hmm.ln_likelihood(&data), hmm.posteriors(&data), hmm.expected_counts(&data), paths)
            })
        });
        assert!(results[0] == results[1] && results[0] == results[2]);
    }
}

#[test]
fn sampled_paths_follow_the_posterior() {
    const COPIES: usize = 20_000;
    let banded = model(3, 30.0, |from, to| f64::from(from.abs_diff(to) <= 1));
    for (hmm, x) in [(sticky(3), [0.7, 2.0, 1.1]), (banded, [60.0, 45.01, 14.99])] {
        let terms = Terms { hmm: &hmm, data: &Sequences::new(&x) };
        let (total, many) = (terms.by_enumeration().sequences[0], x.repeat(COPIES));
        let data = Sequences::new(&many).with_lengths(&[3; COPIES]).unwrap();
        let drawn = hmm.sample_path(&data, &mut rng(10)).unwrap();
        for path in terms.paths(3) {
            let expected = (terms.ln_joint(&path) - total).exp() * COPIES as f64;
            let seen = drawn.chunks(3).filter(|drawn| *drawn == path).count() as f64;
            assert!(
                (seen - expected).abs() <= 4.5 * expected.sqrt() + 1e-9,
                "{path:?}: {seen} for {expected}"
            );
        }
    }
}

#[test]
fn sampled_paths_join_up_across_seams() {
    for (case, hmm) in awkward() {
        let x = simulate(&hmm, &[20_000], 11);
        let data = Sequences::new(&x);
        let path = hmm.sample_path(&data, &mut rng(12)).unwrap();
        assert!(Terms { hmm: &hmm, data: &data }.ln_joint(&path).is_finite(), "{case}");
        let switches = path.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
        let moves = hmm.expected_counts(&data).unwrap().moves;
        let expected = moves.sum() - moves.trace();
        assert!(
            (switches - expected).abs() <= 5.0 * expected.abs().sqrt() + 2.0,
            "{case}: {switches} for {expected}"
        );
    }
}

#[test]
fn pair_posteriors_and_q_match_enumeration() {
    let x = beside_a_predictor(&[0.2, 3.1, f64::NAN, 1.4]);
    let data = Sequences::new(&x);
    let [hmm, other] = [1, 2].map(|seed| with_predictor(&sticky(3), seed));
    let (terms, others) = (Terms { hmm: &hmm, data: &data }, Terms { hmm: &other, data: &data });
    let total = terms.by_enumeration().sequences[0];
    let (mut pairs, mut q) = (DMatrix::<f64>::zeros(4, 9), 0.0);
    for path in terms.paths(4).into_iter().filter(|path| path[0] == 0) {
        let share = (terms.ln_joint(&path) - total).exp();
        (1..4).for_each(|row| pairs[(row, (3 * path[row - 1] + path[row]) as usize)] += share);
        q += share * others.ln_joint(&path);
    }
    assert!((hmm.pair_posteriors(&data).unwrap().matrix() - pairs).amax() < 1e-14);
    assert!((hmm.expected_ln_joint(&other, &data).unwrap() - q).abs() < 1e-12);
}

#[test]
fn an_impossible_sequence_names_its_first_impossible_row() {
    let emissions = [[1.0, 0.0], [0.0, 1.0]].map(|p| Categorical::new(p).unwrap()).to_vec();
    let hmm = Hmm::new([1.0, 0.0], dmatrix![0.9, 0.1; 0.0, 1.0], emissions).unwrap();
    for (rows, row) in [(5, 3), (40_000, 23_456)] {
        let x: Vec<_> =
            (0..rows).map(|at| f64::from(at > 1 && at % row != 0 && at < rows - 1)).collect();
        let data = Sequences::new(&x);
        assert_eq!(hmm.ln_likelihood(&data), Ok(f64::NEG_INFINITY));
        assert_eq!(hmm.viterbi(&data), Err(Error::Impossible { row }));
        assert_eq!(hmm.posteriors(&data), Err(Error::Impossible { row }));
        assert_eq!(hmm.sample_path(&data, &mut rng(0)), Err(Error::Impossible { row }));
    }
}

#[test]
fn a_sequence_of_weight_zero_may_be_impossible() {
    let emissions = [[1.0, 0.0], [0.0, 1.0]].map(|p| Categorical::new(p).unwrap()).to_vec();
    let hmm = Hmm::new([1.0, 0.0], dmatrix![0.9, 0.1; 0.0, 1.0], emissions).unwrap();
    let x = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0];
    let data = Sequences::new(&x).with_lengths(&[7, 4]).unwrap().with_weights(&[0.0, 1.0]).unwrap();
    let counts = hmm.expected_counts(&data).unwrap();
    assert!((counts.moves - dmatrix![1.0, 1.0; 0.0, 1.0]).amax() < 1e-14);
}

#[test]
fn weights_count_as_copies_and_conditioning_as_a_ratio() {
    let (hmm, x) = (sticky(4), [0.1, 2.2, 3.0, 0.5, 0.4]);
    let weighted =
        Sequences::new(&x).with_lengths(&[3, 2]).unwrap().with_weights(&[2.0, 0.0]).unwrap();
    let (once, head) = (Sequences::new(&x[..3]), Sequences::new(&x[..1]));
    let (whole, given) = (hmm.ln_likelihood(&once).unwrap(), hmm.ln_likelihood(&head).unwrap());
    assert!((hmm.ln_likelihood(&weighted).unwrap() - 2.0 * whole).abs() < 1e-13);
    let moves = |data| hmm.expected_counts(data).unwrap().moves;
    assert!((moves(&weighted) - 2.0 * moves(&once)).amax() < 1e-14);
    let score = hmm.score(&once, 1).unwrap();
    assert!((score.ln_likelihood - (whole - given)).abs() < 1e-13 && score.n_observations == 2);
}

#[test]
fn bad_models_and_values_are_named() {
    let emissions = vec![Normal::new(0.0, 1.0).unwrap(); 2];
    let message =
        |transitions| Hmm::new([0.5, 0.5], transitions, emissions.clone()).unwrap_err().to_string();
    assert!(message(dmatrix![0.9, 0.1; 0.5, 0.7]).contains("row 2 of 2 of transitions"));
    assert!(message(dmatrix![1.0]).contains("transitions has 1 rows"));
    let mut x = vec![0.0; 70_000];
    x[66_000] = f64::INFINITY;
    let error = sticky(2).ln_likelihood(&Sequences::new(&x)).unwrap_err();
    assert!(matches!(error, Error::Domain(bda_core::Error::Value { row: 66_000, column: 0, .. })));
    assert_eq!(sticky(2).ln_likelihood(&Sequences::new(&[])), Ok(0.0));
    assert_eq!(sticky(2).posteriors(&Sequences::new(&[])).unwrap().matrix().shape(), (0, 2));
}
