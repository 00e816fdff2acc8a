//! The exact gradient against differences, and what stands on it.

use bda_hmm::distribution::*;
use bda_hmm::family::*;
use bda_hmm::rand::RngExt;
use bda_hmm::{Chain, Filter, Fit, Method, Predictor, Sampler, Stop};

use super::*;

/// A family that leaves its gradient to differences.
#[derive(Clone)]
struct Plain<F>(F);

impl<F: Family> LogDensity for Plain<F> {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.0.ln_density(row)
    }
    fn width(&self) -> usize {
        self.0.width()
    }
    fn responses(&self) -> usize {
        self.0.responses()
    }
}

impl<F: Family> Family for Plain<F> {
    type Statistic = [f64; 0];
    fn empty_statistic(&self) -> [f64; 0] {
        []
    }
    fn accumulate(&self, _: &mut [f64; 0], _: bda_hmm::Rows, _: &[f64]) {}
    fn maximize(&self, _: &[f64; 0]) -> bda_core::Result<Self> {
        Ok(self.clone())
    }
    fn parameters(&self) -> Vec<Parameter> {
        self.0.parameters()
    }
    fn with_parameters(&self, values: &[f64]) -> bda_core::Result<Self> {
        self.0.with_parameters(values).map(Self)
    }
    fn draw_row(&self, rng: &mut dyn bda_hmm::rand::Rng, row: &mut [f64]) {
        self.0.draw_row(rng, row);
    }
}

/// `member(t)` must move every parameter with t.
#[track_caller]
fn assert_family<F: Family>(member: impl Fn(f64) -> bda_core::Result<F>) {
    let states = |by: f64| vec![member(by).unwrap(), member(0.5 - 2.0 * by).unwrap()];
    let given = DMatrix::from_fn(200, states(0.0)[0].width(), |row, column| {
        (3 + (row + column) % 5) as f64
    });
    let mut rows = two_states(states(0.2)).simulate_given(&given, &mut rng(1)).unwrap().rows;
    (0..200).step_by(17).for_each(|row| rows[(row, 0)] = f64::NAN);
    let data = in_pieces(&rows, 2).with_weights(&[1.0, 2.5]).unwrap();
    assert_gradient(|by| two_states(states(by)), &data);
    assert_gradient(|by| two_states(states(by).into_iter().map(Plain).collect::<Vec<_>>()), &data);
}

#[test]
fn every_family_has_the_gradient_of_its_differences() {
    let simplex = |t: f64| vec![0.2 + 0.3 * t, 0.5 - 0.5 * t, 0.3 + 0.2 * t];
    assert_family(|t| Normal::new(t, 1.0 + t));
    assert_family(|t| LogNormal::new(t, 1.0 + t));
    assert_family(|t| StudentT::new(4.0 + 3.0 * t, t, 1.0 + t));
    assert_family(|t| Exponential::new(1.0 + t));
    assert_family(|t| Gamma::new(2.0 + t, 1.0 + 3.0 * t));
    assert_family(|t| {
        WithZeros::<Gamma>::default().with_parameters(&[2.0 + t, 1.0 + 3.0 * t, 0.2 + t])
    });
    assert_family(|t| Beta::new(2.0 + t, 3.0 - 2.0 * t));
    assert_family(|t| VonMises::new(2.0 * t, 2.0 + t));
    assert_family(|t| Poisson::new(2.0 + 5.0 * t));
    assert_family(|t| PoissonWithExposure::default().with_parameters(&[2.0 + t]));
    assert_family(|t| NegativeBinomial::new(2.0 + t, 0.3 + t));
    assert_family(|t| Bernoulli::new(0.2 + t));
    assert_family(|t| BinomialWithTrials::default().with_parameters(&[0.2 + t]));
    assert_family(|t| Categorical::new(simplex(t)));
    assert_family(|t| MultinomialCounts::uniform(3)?.with_parameters(&simplex(t)));
    assert_family(|t| MultivariateNormal::new([t, -2.0 * t], [[1.0 + t, t], [t, 2.0 - t]]));
    assert_family(|t| {
        DiagonalNormal::standard(2)?.with_parameters(&[t, -t, 1.0 + t, 0.0, 0.0, 2.0 - t])
    });
    assert_family(|t| {
        SphericalNormal::standard(2)?.with_parameters(&[t, -t, 1.0 + t, 0.0, 0.0, 1.0 + t])
    });
    assert_family(|t| Regression::new(t, [0.3 * t, 1.0 - t], 1.0 + t));
    assert_family(|t| {
        Mixture::new([0.3 + t, 0.7 - t], vec![Normal::new(t, 1.0)?, Normal::new(3.0, 1.0 + t)?])
    });
}

/// One chain of each kind, in which `t` moves every parameter.
pub(super) fn chains(t: f64) -> Vec<Chain> {
    let start = [0.2 + t, 0.3 - 2.0 * t, 0.5 + t];
    let moves = dmatrix![0.8 - t, 0.1 + 3.0 * t, 0.1 - 2.0 * t; 0.2 + t, 0.8 - t, 0.0; 0.1, 0.3 + t, 0.6 - t];
    let slopes = dmatrix![0.0, 0.5 + t, -t; 0.3 - 2.0 * t, 0.0, 0.0; t, 1.0 + 3.0 * t, 0.0];
    let predictors = vec![Predictor { centre: 0.1, slopes }];
    let ends = [0.1 + t, 0.2 - t, 0.05];
    let rates = dmatrix![0.0, 0.3 + t, 0.02 + t; 0.2 - 2.0 * t, 0.0, 0.05 + 3.0 * t; 0.0, 0.0, 0.0];
    let jumps = [[0.0, 0.4 + t, 0.6 - t], [1.0, 0.0, 0.0], [0.3 - t, 0.7 + t, 0.0]];
    let (plain, jumps) = (Chain::new(start, &moves).unwrap(), Chain::new(start, jumps).unwrap());
    let continuous = Chain::continuous(start, rates).unwrap();
    let dispersed = |mean: f64| NegativeBinomial::new(mean + 9.0 * t, 0.5 + t).unwrap();
    let chains = [
        Chain::independent(start),
        plain.clone().with_predictors(predictors.clone()),
        Chain::ending(start, moves.map_with_location(|from, _, p| p * (1.0 - ends[from])), ends),
        continuous.clone().with_predictors(predictors.clone()),
        continuous.clone().with_predictors(predictors).and_then(|chain| chain.with_exact(&[2])),
        jumps.clone().with_stays(poissons(&[2.0 + t, 5.0 - 4.0 * t, 0.5 + t])),
        jumps.with_stays(vec![dispersed(1.5), dispersed(3.0), dispersed(0.7)]),
    ];
    chains.into_iter().map(Result::unwrap).chain([plain, continuous]).collect()
}

fn model(chain: Chain) -> Hmm<Vec<Normal>> {
    Hmm::from_chain(chain, normals(&[(0.0, 1.0), (2.0, 1.0), (4.0, 1.0)])).unwrap()
}

#[test]
fn every_kind_of_transitions_has_the_gradient_of_its_differences() {
    let mut rng = rng(2);
    let mut rows = DMatrix::from_fn(240, 2, |_, column| rng.random_range(-1.0..[5.0, 1.0][column]));
    (0..240).step_by(13).for_each(|row| rows[(row, 0)] = f64::NAN);
    let steps: Vec<_> =
        (0..240).map(|row| if row % 11 == 0 { (row / 7) as f64 + 2.0 } else { 1.0 }).collect();
    for (index, chain) in chains(0.0).into_iter().enumerate() {
        let rows = rows.columns(0, 1 + chain.predictors().len()).into_owned();
        let data = in_pieces(&rows, 12);
        let model = |by: f64| model(chains(by).remove(index));
        assert_gradient(model, &data);
        if !chain.has_stays() {
            let scale = if chain.is_continuous() { 0.37 } else { 1.0 };
            assert_gradient(
                model,
                &data.with_elapsed(steps.iter().map(|n| n * scale).collect()).unwrap(),
            );
        }
    }
}

#[test]
fn a_table_of_log_densities_gives_what_the_model_does_and_its_gradient() {
    let (chain, x) = (chains(0.0).remove(7), [0.3, 2.2, f64::NAN, 4.1, 3.0]);
    let hmm = model(chain.clone());
    let mut table = DMatrix::from_fn(5, 12, |row, column| match column {
        0..3 => bda_hmm::Univariate::ln_pdf(&hmm.emissions()[column], x[row]),
        _ => chain.transitions()[(column / 3 - 1, column % 3)],
    });
    let (logs, data) = (table.columns(0, 3).into_owned(), Sequences::new(&x));
    let given = Chain::given(chain.initial().as_slice()).unwrap();
    for (chain, table) in [(&chain, Sequences::new(&logs)), (&given, Sequences::new(&table))] {
        assert_near(chain.ln_likelihood(&table).unwrap(), hmm.ln_likelihood(&data).unwrap(), 1e-12);
        assert_near(
            chain.posteriors(&table).unwrap()[(2, 1)],
            hmm.posteriors(&data).unwrap()[(2, 1)],
            1e-12,
        );
        assert_eq!(chain.viterbi(&table).unwrap().states, hmm.viterbi(&data).unwrap().states);
    }
    table[(0, 2)] = f64::NEG_INFINITY;
    let gradient = given.gradient(&Sequences::new(&table).with_weights(&[2.0]).unwrap()).unwrap();
    let slope = |place: (usize, usize), moved: &dyn Fn(f64, f64) -> f64| {
        let [up, down] = [1e-5, -1e-5].map(|by| {
            let mut table = table.clone();
            table[place] = moved(table[place], by);
            given.ln_likelihood(&Sequences::new(&table)).unwrap()
        });
        (up - down) / 1e-5
    };
    assert_near(gradient.ln_densities[(1, 1)], slope((1, 1), &|log, by| log + by), 1e-8);
    let by_row = gradient.ln_transitions_by_row.unwrap();
    assert_near(by_row[(3, 2)], slope((3, 5), &|p, by| p * by.exp()), 1e-8);
    assert_near(gradient.ln_transitions[(0, 2)], by_row.column(2).sum(), 1e-12);
    table[(1, 0)] = f64::NAN;
    assert_eq!(given.posteriors(&Sequences::new(&table)).unwrap_err().row(), Some(1));
}

#[test]
fn a_conditional_fit_is_a_maximum_of_the_conditional_likelihood() {
    let truth =
        Hmm::new([0.9, 0.1], [[0.7, 0.3], [0.1, 0.9]], normals(&[(0.0, 1.0), (2.0, 1.0)])).unwrap();
    let rows: Vec<_> =
        (0..150).flat_map(|seed| simulate(&truth, 5, seed).data.as_vec().clone()).collect();
    let data = Sequences::new(&rows).with_lengths(&[5; 150]).unwrap();
    let fitted = Fit::new().condition_on(2).refine(&truth, &data).unwrap();
    let heads: Vec<_> = rows.chunks(5).flat_map(|own| own[..2].to_vec()).collect();
    let heads = Sequences::new(&heads).with_lengths(&[2; 150]).unwrap();
    let [whole, given] =
        [&data, &heads].map(|data| fitted.model.gradient(data).unwrap().derivatives);
    assert_eq!(fitted.stop, Stop::Converged);
    for ((path, whole), (_, given)) in whole.iter().zip(&given).skip(1) {
        let slopes: Vec<_> = whole.iter().zip(given).map(|(whole, given)| whole - given).collect();
        assert!((slopes[0] - slopes.get(1).unwrap_or(&0.0)).abs() < 0.02, "{path}: {slopes:?}");
    }
}

#[test]
fn standard_errors_of_one_state_are_the_textbook_ones_with_a_prior_too() {
    let truth = vec![MultivariateNormal::new([1.0, 2.0], [[2.0, 0.9], [0.9, 1.0]]).unwrap()];
    let rows = simulate(&Hmm::mixture([1.0], truth.clone()).unwrap(), 4000, 3);
    let data = Sequences::new(&rows);
    for (method, within) in [(Method::MaximumLikelihood, 1e-6), (Method::Map, 3e-3)] {
        let fitted = Fit::new().method(method).search(truth.clone(), &data).unwrap();
        let (errors, c) =
            (fitted.standard_errors(&data).unwrap(), fitted.model.emissions()[0].covariance());
        let want = ((c[(0, 1)].powi(2) + c[(0, 0)] * c[(1, 1)]) / 4000.0).sqrt();
        assert_near(errors[3].1[1].value().unwrap() / want, 1.0, within);
    }
}

#[test]
fn models_filters_and_samplers_of_every_kind_are_saved_and_resumed() {
    fn copies<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> [T; 2] {
        let (text, bytes) =
            (serde_json::to_string(value).unwrap(), postcard::to_allocvec(value).unwrap());
        [serde_json::from_str(&text).unwrap(), postcard::from_bytes(&bytes).unwrap()]
    }
    for hmm in chains(0.0).into_iter().chain(Chain::given([0.0, 0.5, 0.5])).map(model) {
        assert_eq!(copies(&hmm), [hmm.clone(), hmm.clone()]);
        let extra = if hmm.chain() == &Chain::given([0.0, 0.5, 0.5]).unwrap() {
            9
        } else {
            hmm.chain().predictors().len()
        };
        let (mut filter, mut sampler, mut row) =
            (hmm.filter(), hmm.sampler(), vec![0.4; 1 + extra]);
        drop(hmm);
        for _ in 0..3 {
            sampler.draw(&mut rng(4), &mut row).unwrap();
            filter.update(&row).unwrap();
        }
        let go_on = |mut filter: Filter<_>, mut sampler: Sampler<_>| {
            let (mut rng, mut row) = (rng(5), row.clone());
            [(); 5]
                .map(|()| (sampler.draw(&mut rng, &mut row).unwrap(), filter.update(&row).unwrap()))
        };
        for (other_filter, other_sampler) in copies(&filter).into_iter().zip(copies(&sampler)) {
            assert_eq!(go_on(other_filter, other_sampler), go_on(filter.clone(), sampler.clone()));
        }
    }
    let state = model(chains(0.0).remove(0)).filter().state();
    assert!(two_states(poissons(&[1.0, 2.0])).resume(&state).is_err());
}
