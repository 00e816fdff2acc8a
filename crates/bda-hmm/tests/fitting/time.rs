//! Holes, continuous time, stays and ends: against enumeration, and by the laws that tie them to
//! plain chains.

use bda_hmm::distribution::{Binomial, Categorical, NegativeBinomial};
use bda_hmm::rand::RngExt;
use bda_hmm::{Chain, Error, Fit, KnownStay, Method, Predictor, ResidualSummary, Stop, Univariate};

use super::*;

type Model = Hmm<Vec<Normal>>;

fn model(chain: Chain) -> Model {
    let states: Vec<_> = (0..chain.states()).map(|state| (2.0 * state as f64, 1.0)).collect();
    Hmm::from_chain(chain, normals(&states)).unwrap()
}

fn alternating<F: bda_hmm::family::Family>(stays: Vec<F>) -> Model {
    model(Chain::new([0.4, 0.6], [[0.0, 1.0], [1.0, 0.0]]).unwrap().with_stays(stays).unwrap())
}

/// Requires every verb to agree with a sum over all paths, whose probabilities `prior` gives.
#[track_caller]
fn assert_enumerated(hmm: &Model, data: &Sequences, prior: impl Fn(&[usize]) -> f64) {
    let (x, states) = (data.rows().column(0), hmm.states());
    let (mut total, mut best, mut posteriors) = (0.0, 0f64, DMatrix::<f64>::zeros(x.len(), states));
    for code in 0..states.pow(x.len() as u32) {
        let path: Vec<_> = (0..x.len()).map(|row| code / states.pow(row as u32) % states).collect();
        let density = |(x, &state): (&f64, &usize)| {
            if x.is_nan() { 1.0 } else { hmm.emissions()[state].pdf(*x) }
        };
        let joint = prior(&path) * x.iter().zip(&path).map(density).product::<f64>();
        (total, best) = (total + joint, best.max(joint));
        path.iter().enumerate().for_each(|(row, &state)| posteriors[(row, state)] += joint);
    }
    assert_near(hmm.ln_likelihood(data).unwrap(), total.ln(), 1e-11);
    assert_near(hmm.viterbi(data).unwrap().ln_joint, best.ln(), 1e-11);
    assert!((hmm.posteriors(data).unwrap().matrix() - posteriors / total).amax() < 1e-11);
    let drawn = hmm.sample_path(data, &mut rng(1)).unwrap();
    assert!(prior(&drawn.iter().map(|&state| state as usize).collect::<Vec<_>>()) > 0.0);
    assert_streams(hmm, data);
}

/// Requires a filter to give the filtered table, and the likelihood but for any end.
#[track_caller]
fn assert_streams(hmm: &Model, data: &Sequences) {
    let (mut filter, mut total, table) = (hmm.filter(), 0.0, hmm.filtered(data).unwrap());
    for row in 0..data.len() {
        let values: Vec<_> = data.rows().row(row).collect();
        total += filter.update_after(data.elapsed().map_or(1.0, |all| all[row]), &values).unwrap();
        assert_near(filter.probabilities()[0], table[(row, 0)], 1e-9);
    }
    let end = hmm.chain().ends().map_or(1.0, |ends| ends.dot(filter.probabilities()));
    assert_near((total + end.ln()) / hmm.ln_likelihood(data).unwrap(), 1.0, 1e-11);
}

const X: [f64; 7] = [0.2, -0.5, 2.4, f64::NAN, 1.1, 3.9, 4.4];

#[test]
fn a_hole_is_rows_of_missing_values() {
    let mut rng = rng(1);
    let steps: Vec<usize> =
        (0..3000).map(|row| if row % 400 < 9 { rng.random_range(1..40) } else { 1 }).collect();
    for chain in [1, 2, 7].map(|index| gradient::chains(0.0).remove(index)) {
        let rows = DMatrix::from_fn(3000, 1 + chain.predictors().len(), |_, _| {
            rng.random_range(-1.0..5.0)
        });
        let source: Vec<_> =
            (0..3000).flat_map(|row| vec![row; if row == 0 { 1 } else { steps[row] }]).collect();
        let kept: Vec<_> =
            (0..source.len()).filter(|&at| source.get(at + 1) != Some(&source[at])).collect();
        let mut filled = rows.select_rows(&source);
        (0..source.len())
            .filter(|at| kept.binary_search(at).is_err())
            .for_each(|at| filled[(at, 0)] = f64::NAN);
        let holed =
            Sequences::new(&rows).with_elapsed(steps.iter().map(|&n| n as f64).collect()).unwrap();
        let (hmm, filled) = (model(chain), Sequences::new(&filled));
        assert_near(hmm.ln_likelihood(&holed).unwrap(), hmm.ln_likelihood(&filled).unwrap(), 1e-8);
        assert_near(
            hmm.viterbi(&holed).unwrap().ln_joint,
            hmm.viterbi(&filled).unwrap().ln_joint,
            1e-8,
        );
        let [own, all] = [&holed, &filled].map(|data| hmm.posteriors(data).unwrap());
        assert!((own.matrix() - all.matrix().select_rows(&kept)).amax() < 1e-10);
        let [own, all] = [&holed, &filled].map(|data| hmm.expected_counts(data).unwrap().moves);
        assert!((own - all).amax() < 1e-8);
        assert_streams(&hmm, &holed);
    }
}

#[test]
fn a_vast_hole_leads_to_the_stationary_distribution() {
    let hmm = two_states(normals(&[(0.0, 1.0), (100.0, 1.0)]));
    let data = |time: f64| Sequences::new(&[0.0, f64::NAN]).with_times(&[0.0, time]).unwrap();
    assert_near(hmm.posteriors(&data(1e15)).unwrap()[(1, 0)], 2.0 / 3.0, 1e-12);
    assert_near(
        hmm.ln_likelihood(&data(1e15)).unwrap(),
        hmm.ln_likelihood(&data(1.0)).unwrap(),
        1e-12,
    );
    let sampled = Fit::new().method(Method::Gibbs).refine(&hmm, &data(3.0));
    assert!(sampled.unwrap_err().to_string().contains("hole"));
    assert_eq!(hmm.ln_likelihood(&data(2.5)), Err(Error::Interval { row: 1, elapsed: 2.5 }));
}

#[test]
fn continuous_time_matches_enumeration_with_equal_rates_and_an_exact_entry() {
    // With equal rates, the number of moves is Poisson.
    let (rate, times) = (0.7, [0.0, 0.3, 0.3, 2.0, 2.1, 9.0, 9.5]);
    let chain =
        Chain::continuous([0.6, 0.4, 0.0], [[0.0, rate, 0.0], [0.0, 0.0, rate], [0.0; 3]]).unwrap();
    let p = |from: usize, to: usize, time: f64| {
        let ways = |to: usize| {
            if to < from {
                0.0
            } else {
                (rate * time).powi((to - from) as i32) * (-rate * time).exp()
            }
        };
        if to == 2 { 1.0 - ways(0) - ways(1) } else { ways(to) }
    };
    let prior = |path: &[usize], step: &dyn Fn(usize, usize, f64, usize) -> f64| {
        let moves =
            (1..7).map(|row| step(path[row - 1], path[row], times[row] - times[row - 1], row));
        chain.initial()[path[0]] * moves.product::<f64>()
    };
    let data = Sequences::new(&X).with_times(&times).unwrap();
    assert_enumerated(&model(chain.clone()), &data, |path| {
        prior(path, &|from, to, time, _| p(from, to, time))
    });
    let entering = |from, to, time, row: usize| match (from, to) {
        (0 | 1, 2) if X[row].is_nan() => 0.0,
        (0 | 1, 2) => p(from, 1, time) * rate,
        _ => p(from, to, time),
    };
    assert_enumerated(&model(chain.clone().with_exact(&[2]).unwrap()), &data, |path| {
        prior(path, &entering)
    });
    assert!((chain.expected_times().unwrap()[(0, 1)] - 1.0 / rate).abs() < 1e-14);
}

#[test]
fn even_gaps_are_one_matrix_and_long_gaps_keep_their_digits() {
    let chain = Chain::continuous([0.5, 0.5], [[0.0, 0.3], [0.1, 0.0]]).unwrap();
    let moved = 1.0 - (-0.4f64 * 2.5).exp();
    let matrix = [[1.0 - 0.75 * moved, 0.75 * moved], [0.25 * moved, 1.0 - 0.25 * moved]];
    let plain = model(Chain::new([0.5, 0.5], matrix).unwrap());
    let x = simulate(&plain, 20_000, 2);
    let (hmm, timed) =
        (model(chain.clone()), Sequences::new(&x).with_elapsed(vec![2.5; 20_000]).unwrap());
    assert_near(
        hmm.ln_likelihood(&timed).unwrap(),
        plain.ln_likelihood(&Sequences::new(&x)).unwrap(),
        1e-8,
    );
    let future = DMatrix::zeros(2, 1);
    let [own, other] =
        [hmm.forecast_every(2.5, &timed, &future), plain.forecast(&Sequences::new(&x), 2)];
    assert_near(own.unwrap()[1].states[0], other.unwrap()[1].states[0], 1e-12);
    assert_near(chain.transitions_over(1e200, &[]).unwrap()[(1, 0)], 0.25, 1e-14);

    let dying = model(Chain::continuous([1.0, 0.0], [[0.0, 1.0], [0.0, 0.0]]).unwrap());
    let alive = Sequences::new(&[f64::NAN; 2])
        .with_times(&[0.0, 5000.0])
        .unwrap()
        .with_labels(&[0; 2])
        .unwrap();
    assert_near(dying.ln_likelihood(&alive).unwrap(), -5000.0, 1e-7);
    assert_near(dying.gradient(&alive).unwrap().derivatives[1].1[1], -5000.0, 1e-6);
}

#[test]
fn rates_and_their_slopes_come_back() {
    let slopes = dmatrix![0.0, 0.8; -0.5, 0.0];
    let chain = Chain::continuous([0.5, 0.5], [[0.0, 0.03], [0.05, 0.0]]).unwrap();
    let chain =
        chain.with_predictors(vec![Predictor { centre: 0.0, slopes: slopes.clone() }]).unwrap();
    let truth = Hmm::from_chain(chain, poissons(&[1.0, 9.0])).unwrap();
    let (mut sampler, mut rng, mut rows) =
        (truth.sampler().with_step_length(4.0).unwrap(), rng(3), Vec::new());
    for index in 0..2000 {
        let mut row = [f64::NAN, (index as f64 * 1.7).sin()];
        sampler.draw(&mut rng, &mut row).unwrap();
        rows.extend(row);
    }
    let rows = DMatrix::from_row_slice(2000, 2, &rows);
    let data = Sequences::new(&rows).with_elapsed(vec![4.0; 2000]).unwrap();
    let fitted = Fit::new()
        .continuous()
        .transition_predictors(1)
        .starts(4)
        .search(poissons(&[1.0; 2]), &data)
        .unwrap();
    assert_rises(&fitted.trace);
    assert_eq!((fitted.stop, fitted.criteria.n_parameters), (Stop::Converged, 7));
    let (errors, chain) = (fitted.standard_errors(&data).unwrap(), fitted.model.chain());
    assert_near(chain.rates().unwrap()[(0, 1)], 0.03, 3.0 * errors[1].1[1].value().unwrap());
    assert_near(chain.predictors()[0].slopes[(0, 1)], 0.8, 3.0 * errors[3].1[1].value().unwrap());
    let refused = Fit::new().method(Method::Gibbs).refine(&truth, &data).unwrap_err();
    assert!(refused.to_string().contains("continuous time"), "{refused}");
}

/// The probability of `path` if stays are 1 + a draw from `stays`, and states alternate.
fn alternating_prior(stays: &[impl Univariate], path: &[usize]) -> f64 {
    let runs: Vec<_> = path.chunk_by(|a, b| a == b).collect();
    let (last, whole) = runs.split_last().unwrap();
    let ended: f64 = whole.iter().map(|run| stays[run[0]].pdf(run.len() as f64 - 1.0)).product();
    [0.4, 0.6][path[0]] * ended * stays[last[0]].sf(last.len() as f64 - 2.0)
}

#[test]
fn stays_match_enumeration() {
    let (data, stays) = (Sequences::new(&X), poissons(&[1.5, 3.0]));
    assert_enumerated(&alternating(stays.clone()), &data, |path| alternating_prior(&stays, path));
    let bounded = [Binomial::new(2, 0.4).unwrap(), Binomial::new(3, 0.9).unwrap()];
    let hmm = alternating(bounded.map(KnownStay).to_vec());
    assert_enumerated(&hmm, &data, |path| alternating_prior(&bounded, path));
}

#[test]
fn geometric_stays_are_a_plain_chain() {
    let geometric = |p| NegativeBinomial::new(1.0, p).unwrap();
    let hmm = alternating(vec![geometric(0.3), geometric(0.5)]);
    let plain = model(Chain::new([0.4, 0.6], [[0.7, 0.3], [0.5, 0.5]]).unwrap());
    let x = simulate(&plain, 6000, 4);
    let data = Sequences::new(&x).with_lengths(&[5000, 1, 999]).unwrap();
    assert_near(hmm.ln_likelihood(&data).unwrap(), plain.ln_likelihood(&data).unwrap(), 1e-9);
    assert_eq!(hmm.viterbi(&data).unwrap().states, plain.viterbi(&data).unwrap().states);
    let pairs =
        |of: &dyn Fn(&Model) -> DMatrix<f64>| assert!((of(&hmm) - of(&plain)).amax() < 1e-8);
    pairs(&|hmm| hmm.expected_counts(&data).unwrap().moves);
    pairs(&|hmm| hmm.pair_posteriors(&data).unwrap().matrix().into_owned());
    pairs(&|hmm| hmm.residuals(&data, &mut rng(0)).unwrap());
    pairs(&|hmm| DMatrix::from_columns(&[hmm.forecast(&data, 3).unwrap().remove(2).states]));
}

#[test]
fn stays_of_thousands_of_rows_are_exact_even_far_in_the_tail() {
    for (rates, lengths) in [([1500.0, 30.0], [1450, 25, 300]), ([5.0, 8.0], [400, 9, 30])] {
        let stays = poissons(&rates);
        let hmm = Hmm::from_chain(
            alternating(stays.clone()).chain().clone(),
            normals(&[(0.0, 1.0), (100.0, 1.0)]),
        )
        .unwrap();
        let x = [vec![0.0; lengths[0]], vec![100.0; lengths[1]], vec![0.0; lengths[2]]].concat();
        let [first, second, last] = lengths.map(|length| length as f64 - 1.0);
        let prior = 0.4f64.ln()
            + stays[0].ln_pdf(first)
            + stays[1].ln_pdf(second)
            + stays[0].sf(last - 1.0).ln();
        let want = prior + x.len() as f64 * hmm.emissions()[0].ln_pdf(0.0);
        assert_near(hmm.ln_likelihood(&Sequences::new(&x)).unwrap(), want, 1e-9);
        assert_streams(&hmm, &Sequences::new(&x));
    }
}

#[test]
fn stays_come_back_and_pass_their_checks() {
    let truth = alternating(poissons(&[6.0, 15.0]));
    let x = simulate(&truth, 2000, 5);
    let data = Sequences::new(&x);
    let fitted = Fit::new()
        .stays(Poisson::default())
        .starts(4)
        .search(normals(&[(0.0, 1.0); 2]), &data)
        .unwrap();
    assert_rises(&fitted.trace);
    assert_eq!((fitted.stop, fitted.criteria.n_parameters), (Stop::Converged, 7));
    let (errors, stays) =
        (fitted.standard_errors(&data).unwrap(), fitted.model.chain().stays::<Poisson>().unwrap());
    assert_eq!(errors[4].0, "stays.states.1.rate");
    assert_near(stays[1].rate(), 15.0, 3.0 * errors[4].1[0].value().unwrap());
    let summary =
        ResidualSummary::new(&[truth.residuals(&data, &mut rng(6)).unwrap().as_slice()], 10);
    assert!(summary.independence_p > 0.005 && summary.normality_p > 0.005, "{summary:?}");
    for dwell in truth.dwells(&data, &mut rng(7)).unwrap().concat() {
        assert_near(dwell.observed as f64, dwell.expected, 3.5 * (dwell.expected + 1.0).sqrt());
    }
}

#[test]
fn ends_match_enumeration_and_make_lengths_a_distribution() {
    let (moves, ends) = ([[0.6, 0.4], [0.1, 0.6]], [0.0, 0.3]);
    let hmm = model(Chain::ending([1.0, 0.0], moves, ends).unwrap());
    let prior = |path: &[usize]| {
        f64::from(path[0] == 0)
            * path.windows(2).map(|pair| moves[pair[0]][pair[1]]).product::<f64>()
            * ends[path[6]]
    };
    assert_enumerated(&hmm, &Sequences::new(&X), prior);
    let length =
        |rows: usize| hmm.ln_likelihood(&Sequences::new(&vec![f64::NAN; rows])).unwrap().exp();
    assert_near((1..200).map(length).sum(), 1.0, 1e-12);
    let lasting = hmm.forecast(&Sequences::new(&[f64::NAN]), 3).unwrap()[2].states.sum();
    assert_near(lasting, 1.0 - (1..4).map(length).sum::<f64>(), 1e-12);

    let words = vec![Categorical::new([0.9, 0.1]).unwrap(), Categorical::new([0.1, 0.9]).unwrap()];
    let (truth, mut rng) = (Hmm::from_chain(hmm.chain().clone(), words.clone()).unwrap(), rng(8));
    let drawn: Vec<_> = (0..400)
        .map(|_| truth.simulate(1000, &mut rng).unwrap().rows.data.as_vec().clone())
        .collect();
    let (rows, lengths) = (drawn.concat(), drawn.iter().map(Vec::len).collect::<Vec<_>>());
    let data = Sequences::new(&rows).with_lengths(&lengths).unwrap();
    let fitted = Fit::new().ends().starts(4).search(words, &data).unwrap();
    let errors = fitted.standard_errors(&data).unwrap();
    assert_eq!((fitted.criteria.n_parameters, errors[3].0.as_str()), (7, "ends"));
    assert_near(
        fitted.model.chain().ends().unwrap()[1],
        0.3,
        3.0 * errors[3].1[1].value().unwrap(),
    );
}
