//! Small models and assertions, which the tests of `bda-model` use too.

pub(crate) use bda_hmm::distribution::{Normal, Poisson};
pub(crate) use bda_hmm::nalgebra::{DMatrix, dmatrix};
pub(crate) use bda_hmm::rand::SeedableRng;
pub(crate) use bda_hmm::{Emissions, Hmm, SeededRng, Sequences};

pub(crate) fn rng(seed: u64) -> SeededRng {
    SeededRng::seed_from_u64(seed)
}

pub(crate) fn normals(states: &[(f64, f64)]) -> Vec<Normal> {
    states.iter().map(|&(mean, sd)| Normal::new(mean, sd).unwrap()).collect()
}

pub(crate) fn poissons(rates: &[f64]) -> Vec<Poisson> {
    rates.iter().map(|&rate| Poisson::new(rate).unwrap()).collect()
}

pub(crate) fn two_states<E: Emissions>(emissions: E) -> Hmm<E> {
    Hmm::new([0.5, 0.5], dmatrix![0.9, 0.1; 0.2, 0.8], emissions).unwrap()
}

pub(crate) fn three_states<E: Emissions>(emissions: E) -> Hmm<E> {
    let moves = dmatrix![0.9, 0.06, 0.04; 0.1, 0.8, 0.1; 0.05, 0.1, 0.85];
    Hmm::new([0.2, 0.3, 0.5], moves, emissions).unwrap()
}

pub(crate) fn simulate(hmm: &Hmm<impl Emissions>, rows: usize, seed: u64) -> DMatrix<f64> {
    hmm.simulate(rows, &mut rng(seed)).unwrap().rows
}

pub(crate) fn in_pieces(rows: &DMatrix<f64>, pieces: usize) -> Sequences<'_> {
    Sequences::new(rows).with_lengths(&vec![rows.nrows() / pieces; pieces]).unwrap()
}

#[track_caller]
pub(crate) fn assert_near(got: f64, want: f64, within: f64) {
    assert!((got - want).abs() <= within, "{got} is not within {within} of {want}");
}

#[track_caller]
pub(crate) fn assert_rises(trace: &[f64]) {
    assert!(trace.len() > 1 && trace.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9), "{trace:?}");
}

/// Requires the gradient at `model(0)` to predict the change from `model(-h)` to `model(h)`.
#[track_caller]
pub(crate) fn assert_gradient<E: Emissions>(model: impl Fn(f64) -> Hmm<E>, data: &Sequences) {
    let [down, here, up] = [-1e-5, 0.0, 1e-5].map(|by| model(by).gradient(data).unwrap());
    let flat = |each: &bda_hmm::ByParameter<f64>| {
        each.iter().flat_map(|(_, own)| own.clone()).collect::<Vec<_>>()
    };
    let changes = flat(&up.values).into_iter().zip(flat(&down.values)).map(|(up, down)| up - down);
    let predicted: f64 =
        changes.zip(flat(&here.derivatives)).map(|(change, slope)| change * slope).sum();
    let change =
        model(1e-5).ln_likelihood(data).unwrap() - model(-1e-5).ln_likelihood(data).unwrap();
    assert!(change.abs() > 1e-7, "the direction changes nothing");
    assert_near(predicted / change, 1.0, 1e-5);
}
