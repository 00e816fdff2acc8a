//! Every named pair, through the kit of laws.

use bda_conjugate::prelude::*;

use crate::laws::Kit;
use crate::{matrix, vector};

fn plain(_: usize, _: &mut [f64]) {}

#[test]
fn bernoulli() {
    Kit::new(BernoulliPrior::new(2.0, 1.5).unwrap(), plain).all_laws();
}

#[test]
fn binomial() {
    let trials = |index: usize, row: &mut [f64]| row[1] = [7.0, 0.0, 1.0, 40.0][index % 4];
    Kit::new(BinomialPrior::new(0.7, 1.5).unwrap(), trials).all_laws();
}

#[test]
fn geometric_and_negative_binomial() {
    let prior = NegativeBinomialPrior::new(3.0, 4.0).unwrap();
    Kit::new(prior, plain).all_laws();
    Kit::new(prior.with_successes(6).unwrap(), plain).all_laws();
}

#[test]
fn poisson() {
    Kit::new(PoissonPrior::new(3.0, 0.2).unwrap(), plain).all_laws();
}

#[test]
fn poisson_with_exposure() {
    let exposure = |index: usize, row: &mut [f64]| row[1] = [0.5, 3.0, 0.0, 20.0][index % 4];
    Kit::new(ExposurePrior::new(2.5, 2.0).unwrap(), exposure).all_laws();
}

#[test]
fn exponential() {
    Kit::new(ExponentialPrior::new(2.0, 30.0).unwrap(), plain).all_laws();
}

#[test]
fn categorical() {
    Kit::new(CategoricalPrior::new([2.0, 1.5, 3.0]).unwrap(), plain).all_laws();
}

#[test]
fn multinomial() {
    let total = |index: usize, row: &mut [f64]| row[0] = (1 + index % 7) as f64;
    Kit::new(MultinomialPrior::new([2.0, 1.5, 3.0]).unwrap(), total).all_laws();
}

#[test]
fn normal() {
    Kit::new(NormalPrior::new(10.0, 0.5, 3.0, 2.0).unwrap(), plain).all_laws();
    Kit::new(NormalMeanPrior::new(10.0, 3.0, 2.0).unwrap(), plain).all_laws();
    Kit::new(NormalVariancePrior::new(3.0, 2.0, 10.0).unwrap(), plain).all_laws();
}

#[test]
fn multivariate_normal() {
    let scale = matrix(&[[4.0, 1.0, -0.5], [1.0, 2.0, 0.3], [-0.5, 0.3, 1.0]]);
    let prior = MultivariateNormalPrior::new(vector(&[1.0, -2.0, 30.0]), 0.7, 6.5, &scale);
    Kit::new(prior.unwrap(), plain).all_laws();
}

#[test]
fn multivariate_regression() {
    let at_zero =
        MultivariateNormalPrior::new([1.0, -2.0], 0.7, 6.5, [[4.0, 1.0], [1.0, 2.0]]).unwrap();
    let predictors = |index: usize, row: &mut [f64]| {
        (row[2], row[3]) = ((index as f64).sin() + 2.0, (index % 3) as f64)
    };
    let prior = MultivariateRegressionPrior::new(&at_zero, &[2.0, 0.5]).unwrap();
    Kit::new(prior.observe_row(&[0.5, 1.0, 3.0, -1.0]).unwrap(), predictors).all_laws();
}

#[test]
fn regression() {
    let precision = matrix(&[[2.0, 0.5, -0.3], [0.5, 1.0, 0.2], [-0.3, 0.2, 3.0]]);
    let prior = RegressionPrior::new([1.0, -2.0, 0.5], &precision, 3.0, 2.0).unwrap();
    let line = prior.line().unwrap();
    assert!((line.location() - vector(&[1.0, -2.0, 0.5])).amax() < 1e-14);
    assert!((line.scale() * precision / 4.0).is_identity(1e-14));
    let predictors = |index: usize, row: &mut [f64]| {
        (row[1], row[2]) = ((index as f64).sin() + 2.0, (index % 3) as f64)
    };
    Kit::new(prior, predictors).all_laws();
    Kit::new(RegressionPrior::new([1.0], [[2.0]], 3.0, 2.0).unwrap(), plain).all_laws();
}

#[test]
fn mixture() {
    let parts = [(0.7, 20.0, 4.0), (0.3, 1.0, 0.1)];
    let parts =
        parts.map(|(weight, shape, rate)| (weight, PoissonPrior::new(shape, rate).unwrap()));
    Kit::new(MixturePrior::new(parts).unwrap(), plain).conjugate_laws();
}
