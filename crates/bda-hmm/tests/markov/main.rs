//! Markov chains, against counts done by hand and sums over every path.

use std::collections::BTreeMap;

use bda_core::{SeededRng, Univariate};
use bda_hmm::Sequences;
use bda_hmm::markov::{Fit, Fitted, MarkovChain};
use rand::{RngExt, SeedableRng};

const NA: f64 = f64::NAN;

fn fit(data: &Sequences, n_symbols: usize, order: usize) -> Fitted {
    Fit::new().select(n_symbols, order..=order, data).unwrap()
}

fn random_symbols(length: usize, n_symbols: u32, seed: u64) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(seed);
    (0..length).map(|_| rng.random_range(0..n_symbols).into()).collect()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

/// The chance of each next symbol jointly with `rest`, summed over the values of its gaps.
fn joint_with_next(chain: &MarkovChain, context: &[u32], rest: &[f64]) -> Vec<f64> {
    let probabilities = chain.probabilities(context).unwrap();
    let Some((&first, rest)) = rest.split_first() else { return probabilities };
    let mut total = vec![0.0; chain.n_symbols()];
    for symbol in (0..chain.n_symbols()).filter(|&symbol| first.is_nan() || first == symbol as f64)
    {
        let later = joint_with_next(chain, &[context, &[symbol as u32]].concat()[1..], rest);
        total.iter_mut().zip(later).for_each(|(sum, p)| *sum += probabilities[symbol] * p);
    }
    total
}

#[test]
fn transitions_are_not_counted_across_gaps_or_sequences() {
    let data = Sequences::new(&[0.0, 0.0, 1.0, NA, 1.0, 0.0, 0.0, 1.0]).with_lengths(&[6, 2]);
    let data = data.unwrap().with_weights(&[1.0, 2.0]).unwrap();
    let Fitted { model, candidates, .. } = fit(&data, 2, 1);
    let best = candidates[0];
    assert_eq!(model.successors(&[0]).unwrap(), [(0, 1.0), (1, 3.0)]);
    assert_eq!(model.successors(&[1]).unwrap(), [(0, 1.0)]);
    assert_eq!((best.criteria.n_observations, best.criteria.n_parameters), (5, 2));
    assert_close(&[best.criteria.ln_likelihood.exp()], &[27.0 / 256.0], 1e-15);
    // Under a uniform prior the evidence of k and n − k in a given order is k! (n − k)! / (n + 1)!.
    assert_close(&[best.ln_evidence.unwrap().exp()], &[6.0 / 120.0 / 2.0], 1e-15);
    assert_eq!(model.posterior(&[0]).unwrap().alpha(), [2.0, 4.0]);
    assert_close(&[model.transition_posterior(&[1], 0).unwrap().quantile(0.25)], &[0.5], 1e-12);
    let score = model.score(&data, 0).unwrap();
    assert_close(&score.sequences, &[(4.0f64 / 27.0).ln(), (2.0f64 / 3.0).ln()], 1e-14);
    let maximised = model.maximum_likelihood().score(&data, 0).unwrap();
    assert_close(&[maximised.ln_likelihood], &[best.criteria.ln_likelihood], 1e-14);
}

/// Sizes that are counted in a table, as sorted numbers and as sorted windows, over several blocks.
#[test]
fn long_data_match_a_map_of_their_windows() {
    let (lengths, mut values) = ([70_000, 2, 80_000], random_symbols(150_002, 3, 8));
    // Mostly one symbol, so that long contexts recur and share their beginnings.
    let kept = random_symbols(values.len(), 20, 9);
    values.iter_mut().zip(kept).for_each(|(value, kept)| *value *= f64::from(kept == 0.0));
    [5, 65_530, 65_600, 131_072].into_iter().for_each(|row| values[row] = NA);
    for (order, weight) in [(2, 0.5), (14, 1.0), (14, 0.5), (30, 1.0), (31, 1.0), (40, 0.5)] {
        let data = Sequences::new(&values).with_lengths(&lengths).unwrap();
        let data = data.with_weights(&[1.0, 1.0, weight]).unwrap();
        let mut expected = BTreeMap::<Vec<u32>, BTreeMap<u32, f64>>::new();
        for (sequence, rows) in data.ranges().enumerate() {
            for window in
                values[rows].windows(order + 1).filter(|all| all.iter().all(|x| !x.is_nan()))
            {
                let context = expected.entry(window[..order].iter().map(|&x| x as u32).collect());
                *context.or_default().entry(window[order] as u32).or_default() +=
                    data.weight(sequence);
            }
        }
        let Fitted { model, criteria, .. } = fit(&data, 3, order);
        assert!(model.contexts().map(|(context, _)| context).eq(expected.keys().cloned()));
        for (context, next) in expected {
            assert_eq!(model.successors(&context).unwrap(), Vec::from_iter(next));
        }
        let maximised = model.maximum_likelihood().ln_likelihood(&data).unwrap();
        assert_close(&[maximised], &[criteria.ln_likelihood], 1e-6);
        let data = Sequences::new(&values[70_000..130_000]);
        let longer = Fit::new().select(3, order..=order + 1, &data).unwrap();
        let alone = Fit::new().condition_on(order + 1).select(3, order..=order, &data).unwrap();
        assert_eq!(longer.candidates[0], alone.candidates[0]);
    }
}

#[test]
fn a_range_of_orders_is_each_order_on_the_same_rows() {
    let symbols = random_symbols(500, 3, 1);
    let data = Sequences::new(&symbols);
    let all = Fit::new().select(3, 0..=8, &data).unwrap();
    assert_eq!(all.model.order(), 0);
    for (order, candidate) in all.candidates.iter().enumerate() {
        let options = Fit::new().condition_on(8);
        let alone = options.select(3, order..=order, &data).unwrap();
        assert_eq!(&alone.candidates[0], candidate);
        assert_eq!(candidate.criteria.n_parameters, 2 * 3usize.pow(order as u32));
        let mut filter = alone.model.filter();
        let streamed: f64 = symbols.iter().map(|&x| filter.update(&[x]).unwrap()).sum();
        assert_close(&[streamed], &[alone.model.score(&data, 0).unwrap().ln_likelihood], 1e-10);
    }
}

#[test]
fn a_huge_order_holds_only_what_it_saw_and_scores_new_data() {
    let Fitted { model, candidates, .. } = fit(&Sequences::new(&random_symbols(300, 4, 2)), 4, 100);
    let best = candidates[0];
    assert_eq!((best.n_contexts, best.n_parameters), (200, 3.0 * 4f64.powi(100)));
    assert_close(&[best.criteria.aic / best.n_parameters], &[2.0], 1e-12);
    let score = model.score(&Sequences::new(&random_symbols(110, 4, 3)), 0).unwrap();
    assert_close(&[score.ln_likelihood], &[-10.0 * 4f64.ln()], 1e-12);
}

#[test]
fn forecasts_through_gaps_match_the_sum_over_paths() {
    let options = Fit::new().prior([0.2, 1.0, 0.5]);
    for order in 0..=4 {
        // Few rows, so that most of the longer contexts are unseen.
        let symbols = random_symbols(25, 3, order as u64);
        let chain = options.select(3, order..=order, &Sequences::new(&symbols));
        let chain = chain.unwrap().model;
        let context: Vec<u32> = symbols[..order].iter().map(|&x| x as u32).collect();
        let mut rest = vec![NA, 1.0, NA, 2.0];
        let past = [&symbols[..order], &rest].concat();
        for forecast in chain.forecast(&Sequences::new(&past), 5).unwrap() {
            let joint = joint_with_next(&chain, &context, &rest);
            let expected: Vec<_> = joint.iter().map(|p| p / joint.iter().sum::<f64>()).collect();
            assert_close(forecast.probabilities(), &expected, 1e-13);
            rest.push(NA);
        }
    }
}

#[test]
fn the_stationary_distribution_is_found_or_said_not_to_be_unique() {
    let stationary = |symbols: &[f64], lengths: &[usize], order| {
        let data = Sequences::new(symbols).with_lengths(lengths).unwrap();
        fit(&data, 2, order).model.maximum_likelihood().stationary().unwrap()
    };
    // A path that ends as it began is on each symbol for just its stationary share of the time.
    for order in [1, 2, 12] {
        let mut symbols = random_symbols(600, 2, 4);
        let share = symbols.iter().sum::<f64>() / 600.0;
        symbols.extend_from_within(..order);
        let found = stationary(&symbols, &[600 + order], order).unwrap();
        assert_close(&found, &[1.0 - share, share], 1e-9);
    }
    assert_close(&stationary(&[0.0, 1.0, 0.0], &[3], 1).unwrap(), &[0.5, 0.5], 1e-12);
    assert_eq!(stationary(&[0.0, 0.0, 1.0, 1.0], &[2, 2], 1), None);
    let (apart, order) = ([[0.0; 501], [1.0; 501]].concat(), 500);
    assert_eq!(stationary(&apart, &[501, 501], order), None);
}

#[test]
fn a_chain_that_hardly_moves_has_its_stationary_distribution() {
    let text = r#"{"order": 1, "prior": [1, 1], "counts": [
        {"context": [0], "next": [[0, 3e12]]}, {"context": [1], "next": [[1, 1e12]]}]}"#;
    let chain: MarkovChain = serde_json::from_str(text).unwrap();
    assert_close(&chain.stationary().unwrap().unwrap(), &[0.75, 0.25], 1e-9);
}

#[test]
fn simulations_follow_the_chain_and_leave_normal_residuals() {
    let rng = &mut SeededRng::seed_from_u64(5);
    let symbols = random_symbols(30, 3, 6);
    let truth = fit(&Sequences::new(&symbols), 3, 2).model;
    let drawn: Vec<f64> =
        (0..2).flat_map(|_| truth.simulate(25_000, rng).unwrap().states).map(f64::from).collect();
    assert_eq!(drawn[25_000..][..2], symbols[..2]);
    let data = Sequences::new(&drawn).with_lengths(&[25_000; 2]).unwrap();
    let refit = Fit::new().select(3, 0..=4, &data).unwrap().model;
    for (context, _) in refit.contexts() {
        let expected = truth.probabilities(&context).unwrap();
        assert_close(&refit.probabilities(&context).unwrap(), &expected, 0.03);
    }
    let residuals = truth.residuals(&data, rng).unwrap();
    let moment =
        |power| residuals.iter().filter(|x| !x.is_nan()).map(|x| x.powi(power)).sum::<f64>();
    assert_eq!(moment(0), 49_996.0);
    assert_close(&[moment(1) / moment(0), moment(2) / moment(0)], &[0.0, 1.0], 0.02);
}

#[test]
fn a_chain_is_read_back_exactly_and_only_if_valid() {
    for order in [0, 3] {
        let chain = fit(&Sequences::new(&random_symbols(40, 3, 7)), 3, order).model;
        let text = serde_json::to_string(&chain).unwrap();
        assert_eq!(serde_json::from_str::<MarkovChain>(&text).unwrap(), chain);
    }
    for (prior, context, next, cause) in [
        ("[1, 1]", "[0, 1]", "[0, 1]", "must have 1 symbols"),
        ("[1, 1]", "[0]", "[2, 1]", "symbol 2"),
        ("[1, 1]", "[0]", "[1, -1]", "a count is -1"),
        ("[1, -1]", "[0]", "[1, 1]", "prior"),
    ] {
        let counts = format!(r#"[{{"context": {context}, "next": [{next}]}}]"#);
        let text = format!(r#"{{"order": 1, "prior": {prior}, "counts": {counts}}}"#);
        assert!(
            serde_json::from_str::<MarkovChain>(&text).unwrap_err().to_string().contains(cause)
        );
    }
}

#[test]
fn sizes_and_values_that_cannot_work_are_refused() {
    let cases: [(&[f64], _, _, _); 6] = [
        (&[0.0, 1.0, 0.0], 3, None, "the longest has 3"),
        (&[0.0, 1.0, 0.0], usize::MAX, None, "the longest has 3"),
        (&[0.0, 1.0, 0.0], 2, Some(1), "at least 2 rows"),
        (&[0.0, NA, 0.0], 1, None, "no row is observed"),
        (&[0.0, 2.0, 0.0], 1, None, "row 1"),
        (&[0.0, 1.0, 0.5], 1, None, "row 2"),
    ];
    for (symbols, order, condition_on, cause) in cases {
        let options = condition_on.into_iter().fold(Fit::new(), Fit::condition_on);
        let error = options.select(2, 0..=order, &Sequences::new(symbols)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// Sequences of letters from `a`, with `?` for a gap, apart by spaces.
fn journeys(text: &str) -> Sequences<'static> {
    let symbol = |letter: u8| if letter == b'?' { NA } else { f64::from(letter - b'a') };
    let values: Vec<_> = text.split(' ').flat_map(str::bytes).map(symbol).collect();
    let lengths: Vec<_> = text.split(' ').map(str::len).collect();
    let column = nalgebra::DMatrix::from_vec(values.len(), 1, values);
    Sequences::from_matrix(column).with_lengths(&lengths).unwrap()
}

#[test]
fn a_symbol_is_absorbing_only_if_chance_cannot_explain_it() {
    let cases: [(&str, &[u32]); 6] = [
        ("abaac abbc aabc babc", &[2]),
        ("abacc abbccc aabc babcc abc bac", &[2]),
        ("abaac? abbc aa?bc babc abab", &[2]),
        ("abababababababababababababababababababc", &[]),
        ("ab ac ba bc ab", &[]),
        ("abaac abbc aabc babc abc?a", &[]),
    ];
    for (text, absorbing) in cases {
        assert_eq!(fit(&journeys(text), 3, 1).model.absorbing(), absorbing, "{text}");
    }
    let declared = |text| Fit::new().absorbing(2).select(3, 0..=1, &journeys(text));
    assert_eq!(declared("abc").unwrap().model.probabilities(&[2]).unwrap(), [0.0, 0.0, 1.0]);
    assert_eq!(declared("ab acca").unwrap_err(), bda_hmm::Error::LeavesAbsorbing { row: 5 });
}

#[test]
fn an_absorbed_chain_stays_so_in_every_verb() {
    let data = journeys("abaacc abbd aabc babd abbac baabd abc bbad");
    // The highest order has too many contexts to be solved as a matrix.
    let long =
        random_symbols(900, 2, 3).iter().map(|&x| ['a', 'b'][x as usize]).collect::<String>();
    for (order, data) in [(1, &data), (2, &data), (9, &journeys(&format!("{long}c {long}d")))] {
        let options = Fit::new().absorbing(2).absorbing(3);
        let Fitted { model, criteria, .. } = options.select(4, order..=order, data).unwrap();
        assert_eq!(criteria.n_parameters, 3 * 2 * 4usize.pow(order as u32 - 1));
        let context = model.contexts().next().unwrap().0;
        let past: Vec<_> = context.iter().copied().map(f64::from).collect();
        let forecasts = model.forecast(&Sequences::new(&past), 300).unwrap();
        let remaining = |step: &bda_core::distribution::Categorical| step.cdf(1.0);
        let found = model.absorption(&[context]).unwrap().remove(0);
        assert_close(&found.probabilities, &forecasts[299].probabilities()[2..], 1e-9);
        assert_close(
            &[found.mean_steps],
            &[1.0 + forecasts.iter().map(remaining).sum::<f64>()],
            1e-9,
        );

        let drawn = model.simulate(200, &mut SeededRng::seed_from_u64(1)).unwrap().states;
        assert!(drawn[199] > 1 && drawn.windows(2).all(|pair| pair[0] < 2 || pair[0] == pair[1]));
        let ending = |last| [&past[..], &[3.0, last]].concat();
        let score = |values: &[f64]| model.ln_likelihood(&Sequences::new(values)).unwrap();
        assert_eq!(score(&ending(3.0)), score(&ending(NA)));
        assert_eq!(score(&ending(0.0)), f64::NEG_INFINITY);
        let text = serde_json::to_string(&model).unwrap();
        assert_eq!(serde_json::from_str::<MarkovChain>(&text).unwrap(), model);
    }
}

#[test]
fn contexts_that_never_occur_do_not_count_against_an_order() {
    // Twenty symbols in a fixed round that passes through symbol 0 twice.
    let round: Vec<_> = (0..10).chain([0]).chain(10..20).map(f64::from).collect();
    let fitted = Fit::new().select(20, 0..=4, &Sequences::new(&round.repeat(100))).unwrap();
    assert_eq!(fitted.model.order(), 2);
    assert!(fitted.candidates[1].criteria.bic < fitted.candidates[2].criteria.bic);
}

#[test]
fn a_filter_outlives_its_chain_and_resumes_from_text_or_bytes() {
    let mut filter = fit(&Sequences::new(&random_symbols(60, 3, 1)), 3, 2).model.filter();
    for value in [1.0, 2.0, NA, 0.0, 1.0] {
        let text = serde_json::to_string(&filter).unwrap();
        let bytes = postcard::to_allocvec(&filter).unwrap();
        let saved: [bda_hmm::markov::Filter; 2] =
            [serde_json::from_str(&text).unwrap(), postcard::from_bytes(&bytes).unwrap()];
        let expected = (filter.update(&[value]), filter.next_probabilities());
        for mut resumed in saved {
            assert_eq!((resumed.update(&[value]), resumed.next_probabilities()), expected);
        }
    }
    let damaged = serde_json::to_string(&filter).unwrap().replace("recent\":[", "recent\":[9,");
    assert!(serde_json::from_str::<bda_hmm::markov::Filter>(&damaged).is_err());
}

#[test]
fn rows_become_columns_at_any_size() {
    for (len, width) in [(1, 1), (7, 3), (40_000, 3), (20, 5000)] {
        let values: Vec<_> = (0..len * width).map(|place| place as f64).collect();
        let data = Sequences::from_rows(values.chunks(width)).unwrap();
        assert!((0..len).flat_map(|row| data.rows().row(row)).eq(values.iter().copied()));
    }
    let ragged = Sequences::from_rows([1.0, 2.0, 3.0].chunks(2)).unwrap_err();
    assert_eq!(ragged, bda_hmm::Error::RowLength { row: 1, given: 1, expected: 2 });
}

#[test]
fn priors_come_back_from_bytes() {
    let rate = bda_hmm::bda_conjugate::ExposurePrior::new(1.5, 0.1).unwrap();
    let prior = bda_hmm::Prior::new().sticky(3.0).emission(1, rate);
    let from_bytes = postcard::from_bytes(&postcard::to_allocvec(&prior).unwrap()).unwrap();
    let from_text = serde_json::from_str(&serde_json::to_string(&prior).unwrap()).unwrap();
    for read in [from_bytes, from_text] as [bda_hmm::Prior; 2] {
        assert_eq!(format!("{read:?}"), format!("{prior:?}"));
    }
}
