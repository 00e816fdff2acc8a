//! Distributions of vectors and matrices, against products of univariate ones and their own draws.

use bda_core::SeededRng;
use bda_core::distribution::*;
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use crate::assert_close;

fn centre() -> DVector<f64> {
    vec![1.0, 2.0].into()
}

fn scale() -> DMatrix<f64> {
    DMatrix::from_row_slice(2, 2, &[4.0, 1.2, 1.2, 1.0])
}

#[test]
fn a_density_is_a_marginal_times_a_conditional() {
    let normal = MultivariateNormal::new(centre(), scale()).unwrap();
    let second = Normal::new(2.6, 0.8).unwrap().ln_pdf(0.5);
    assert_close(
        normal.ln_pdf(&[3.0, 0.5]),
        normal.element(0).unwrap().ln_pdf(3.0) + second,
        1e-14,
    );

    let t = MultivariateT::new(5.0, centre(), scale()).unwrap();
    let second = StudentT::new(6.0, 2.6, 0.8).unwrap().ln_pdf(0.5);
    assert_close(t.ln_pdf(&[3.0, 0.5]), t.element(0).unwrap().ln_pdf(3.0) + second, 1e-14);

    let dirichlet = Dirichlet::new([2.0, 30.0, 0.5]).unwrap();
    let second = Beta::new(30.0, 0.5).unwrap().ln_pdf(0.8) - 0.75_f64.ln();
    assert_close(
        dirichlet.ln_pdf(&[0.25, 0.6, 0.15]),
        dirichlet.element(0).unwrap().ln_pdf(0.25) + second,
        1e-13,
    );

    // The first diagonal entry, the Schur complement and the regression slope, with the Jacobian.
    let wishart = InverseWishart::new(7.0, scale()).unwrap();
    let rest = InverseGamma::new(3.5, 0.32).unwrap().ln_pdf(0.5)
        + Normal::new(0.3, 0.125_f64.sqrt()).unwrap().ln_pdf(0.5);
    let expected = wishart.diagonal_element(0).unwrap().ln_pdf(2.0) + rest - 2f64.ln();
    assert_close(wishart.ln_pdf([[2.0, 1.0], [1.0, 1.0]]), expected, 1e-13);
}

#[test]
fn count_probabilities_match_direct_products() {
    let multinomial = Multinomial::new(4, [0.2, 0.0, 0.3, 0.5]).unwrap();
    assert_close(multinomial.ln_pdf(&[1.0, 0.0, 1.0, 2.0]).exp(), 12.0 * 0.2 * 0.3 * 0.25, 1e-14);
    assert_eq!(multinomial.ln_pdf(&[1.0, 1.0, 1.0, 1.0]), f64::NEG_INFINITY);
    let uniform = DirichletMultinomial::new(4, [1.0; 3]).unwrap();
    assert_close(uniform.ln_pdf(&[0.0, 3.0, 1.0]).exp(), 1.0 / 15.0, 1e-14);
}

fn check_draws(
    mut draw: impl FnMut(&mut SeededRng) -> DVector<f64>,
    mean: &[f64],
    covariance: &DMatrix<f64>,
) {
    let mut rng = SeededRng::seed_from_u64(2);
    let mean = DVector::from_column_slice(mean);
    let offsets =
        DMatrix::from_columns(&(0..20_000).map(|_| draw(&mut rng) - &mean).collect::<Vec<_>>());
    assert!(offsets.column_mean().norm() < 0.03 * covariance.norm().sqrt());
    assert!(
        (&offsets * offsets.transpose() / 20_000.0 - covariance).norm() < 0.05 * covariance.norm()
    );
}

#[test]
fn draws_have_the_stated_moments() {
    let normal = MultivariateNormal::new(centre(), scale()).unwrap();
    check_draws(|rng| rng.sample(&normal), &[1.0, 2.0], &scale());
    let t = MultivariateT::new(12.0, centre(), scale()).unwrap();
    check_draws(|rng| rng.sample(&t), &[1.0, 2.0], &t.covariance().unwrap());
    let dirichlet = Dirichlet::new([0.001, 0.002, 0.003]).unwrap();
    check_draws(|rng| rng.sample(&dirichlet).into(), &dirichlet.mean(), &dirichlet.covariance());
    let counts = Multinomial::new(9, [0.2, 0.3, 0.5, 0.0]).unwrap();
    check_draws(|rng| rng.sample(&counts).into(), &counts.mean(), &counts.covariance());
    let counts = DirichletMultinomial::new(9, [1.0, 2.0, 4.0]).unwrap();
    check_draws(|rng| rng.sample(&counts).into(), &counts.mean(), &counts.covariance());

    let (wishart, mut rng) =
        (InverseWishart::new(12.0, scale()).unwrap(), SeededRng::seed_from_u64(3));
    let mean = (0..10_000).map(|_| rng.sample(&wishart)).sum::<DMatrix<f64>>() / 10_000.0;
    assert!((mean - wishart.mean().unwrap()).norm() < 0.01);
}

#[test]
fn bad_matrices_are_refused_by_name() {
    let cause = |text| serde_json::from_str::<MultivariateNormal>(text).unwrap_err().to_string();
    assert!(
        cause(r#"{"mean":[0,0],"covariance":[[1,2],[2,1]]}"#).contains("not positive definite")
    );
    assert!(cause(r#"{"mean":[0,0],"covariance":[[1,0.5],[0,1]]}"#).contains("not symmetric"));
    assert!(cause(r#"{"mean":[0,0],"covariance":[[1,0],[0]]}"#).contains("different lengths"));
    assert!(cause(r#"{"mean":[0],"covariance":[[1,0],[0,1]]}"#).contains("1 values"));
}
