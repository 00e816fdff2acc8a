//! The places where the plain formula would lose its digits.

use bda_core::distribution::*;
use bda_core::family::*;
use bda_core::nalgebra::{DMatrix, DVector};
use bda_core::special::{ln_choose, ln_factorial};
use bda_core::{Rows, family};

use crate::table::{Table, assert_close, ln_densities, simulate, steps, values, with_holes};

fn assert_matches_own_density<F: Family + Univariate>(state: F) {
    let table = simulate(std::slice::from_ref(&state), 50, 1);
    let want = table.map(|x| state.ln_pdf(x));
    assert_close(ln_densities(&[state], &table).as_slice(), want.as_slice(), 1e-10);
}

#[test]
fn densities_keep_their_digits_at_counts_and_shapes_of_a_billion() {
    assert_matches_own_density(Poisson::new(1e9).unwrap());
    assert_matches_own_density(NegativeBinomial::new(1e9, 0.5).unwrap());
    assert_matches_own_density(NegativeBinomial::from_mean(1e12, 30.0).unwrap());
    assert_matches_own_density(Gamma::new(1e9, 3.0).unwrap());
    assert_matches_own_density(Beta::new(1e9, 3e9).unwrap());
    assert_matches_own_density(Beta::new(2.0, 3e9).unwrap());
    assert_matches_own_density(VonMises::new(1.0, 1e9).unwrap());
    let want = Binomial::new(4_000_000_000, 0.25).unwrap().ln_pdf(1e9 + 5e4);
    assert_close(
        &[BinomialWithTrials::new(0.25).unwrap().ln_density(&[1e9 + 5e4, 4e9])],
        &[want],
        1e-10,
    );
    assert_close(
        &[StudentT::default().ln_density(&[1e300])],
        &[StudentT::default().ln_pdf(1e300)],
        1e-14,
    );
}

fn assert_comes_back<F: Family + Default>(truth: F) {
    let fit = steps(
        &F::default(),
        &simulate(std::slice::from_ref(&truth), 4000, 2),
        &Constraints::default(),
        1,
    );
    let ratios: Vec<_> =
        values(&fit).iter().zip(values(&truth)).map(|(got, want)| got / want).collect();
    assert_close(&ratios, &[1.0; 2], 0.15);
}

#[test]
fn one_step_finds_extreme_shapes() {
    assert_comes_back(Gamma::new(1e18, 1e9).unwrap());
    assert_comes_back(Gamma::new(0.05, 1e9).unwrap());
    assert_comes_back(Beta::new(2.0, 2e8).unwrap());
    assert_comes_back(Beta::new(1e14, 3e14).unwrap());
    assert_comes_back(VonMises::new(1.0, 1e16).unwrap());
    assert_comes_back(NegativeBinomial::new(4.0, 4e-9).unwrap());
    assert_comes_back(NegativeBinomial::new(1e9, 0.5).unwrap());
}

#[test]
fn statistics_carry_the_constants_of_the_likelihood() {
    fn summary<F: Family>(state: F, rows: Rows) -> F::Statistic {
        let mut statistic = state.empty_statistic();
        state.accumulate(&mut statistic, rows, &[1.0, 2.0, 0.5]);
        statistic
    }
    let rows = Rows::from_columns(&[3.0, 2000.0, 1.0, 10.0, 5e9, 1e12], 2);
    let sum = |term: fn(f64, f64) -> f64| {
        term(3.0, 10.0) + 2.0 * term(2000.0, 5e9) + 0.5 * term(1.0, 1e12)
    };
    let got = [
        summary(Poisson::default(), rows.columns(0..1)).ln_constant,
        summary(PoissonWithExposure::default(), rows).ln_constant,
        summary(BinomialWithTrials::default(), rows).ln_constant,
        summary(MultinomialCounts::uniform(2).unwrap(), rows).ln_constant,
    ];
    let want = [
        sum(|y, _| -ln_factorial(y)),
        sum(|y, exposure| y * exposure.ln() - ln_factorial(y)),
        sum(|y, n| ln_choose(n, y)),
        sum(|y, others| ln_choose(y + others, y)),
    ];
    assert_close(&got, &want, 1e-13);
}

#[test]
fn a_histogram_stands_for_its_counts_in_smooth_sums() {
    let state = NegativeBinomial::new(0.3, 1e-6).unwrap();
    let (table, mut histogram) = (simulate(&[state], 500, 3), Histogram::default());
    state.accumulate(&mut histogram, (&table).into(), &[1.0; 500]);
    let got: f64 = histogram.points().map(|(x, weight)| weight * (x + 0.3).ln()).sum();
    assert_close(&[got], &[table.map(|x| (x + 0.3).ln()).sum()], 1e-13);
}

#[test]
fn a_partly_missing_row_has_the_density_of_its_observed_columns() {
    for width in [2, 7, 70] {
        let covariance = DMatrix::from_fn(width, width, |i, j| {
            0.9f64.powi(i.abs_diff(j) as i32) * ((i + 1) * (j + 1)) as f64
        });
        let state =
            MultivariateNormal::new(DVector::from_fn(width, |i, _| i as f64), covariance).unwrap();
        let table = with_holes(simulate(std::slice::from_ref(&state), 60, 4));
        let marginal = |row: usize| {
            let seen: Vec<_> = (0..width).filter(|&j| !table[(row, j)].is_nan()).collect();
            let covariance = state.covariance().select_rows(&seen).select_columns(&seen);
            let part = MultivariateNormal::new(state.mean().select_rows(&seen), covariance);
            part.map_or(0.0, |part| part.ln_pdf(table.row(row).select_columns(&seen).as_slice()))
        };
        assert_close(
            &family::ln_densities(&state, &table).unwrap(),
            &(0..60).map(marginal).collect::<Vec<_>>(),
            1e-11,
        );
    }
}

/// With only the second column ever missing, the maximum has a closed form: the first column's own
/// moments, and the regression of the second on it in the complete rows.
#[test]
fn em_with_gaps_reaches_the_factored_maximum() {
    let truth = MultivariateNormal::new(
        vec![1.0, 2.0],
        DMatrix::from_row_slice(2, 2, &[1.0, 0.8, 0.8, 2.0]),
    );
    let mut table = simulate(&[truth.unwrap()], 100, 5);
    table.view_mut((70, 1), (30, 1)).fill(f64::NAN);
    let first = fit(&Normal::default(), Rows::from(&table).column(0)).unwrap();
    let line = fit(&Regression::standard(1), &table.select_columns(&[1, 0])).unwrap();
    let (slope, variance) = (line.coefficients()[0], first.sd().powi(2));
    let (cross, last) = (slope * variance, line.sd().powi(2) + slope * slope * variance);
    let joint = fit(&MultivariateNormal::standard(2).unwrap(), &table).unwrap();
    assert_close(
        &values(&joint),
        &[first.mean(), line.predict(&[first.mean()]), variance, cross, cross, last],
        1e-9,
    );
}

/// The residuals are the coefficients of a sixth difference, which no quintic can see. So the least
/// squares solution is known exactly, though XᵀX has a condition number above 1e12.
#[test]
fn regression_keeps_its_digits_on_a_polynomial() {
    let residuals = [1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0];
    let table = Table::from_fn(21, 6, |i, j| match j {
        0 => (0..6).map(|power| (i as f64).powi(power)).sum::<f64>() + residuals[i % 7],
        _ => (i as f64).powi(j as i32),
    });
    let line = fit(&Regression::standard(5), &table).unwrap();
    assert_close(
        &values(&line),
        &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, (3.0 * 924.0 / 21.0f64).sqrt()],
        1e-9,
    );
}

#[test]
fn long_inputs_are_split_among_threads_and_put_back_in_order() {
    let state = Normal::new(3.0, 2.0).unwrap();
    let table = simulate(&[state], 40_001, 6);
    let want = table.map(|x| state.ln_pdf(x));
    assert_close(&family::ln_densities(&state, &table).unwrap(), want.as_slice(), 1e-14);
    assert_close(&[family::ln_likelihood(&state, &table).unwrap()], &[want.sum()], 1e-13);
    let mut faulty = table.clone();
    (faulty[20_000], faulty[39_000]) = (f64::INFINITY, f64::NEG_INFINITY);
    let faults = [
        family::ln_densities(&state, &faulty).err(),
        family::ln_likelihood(&state, &faulty).err(),
        fit(&state, &faulty).err(),
    ];
    assert!(
        faults
            .iter()
            .all(|fault| matches!(fault, Some(bda_core::Error::Value { row: 20_000, .. })))
    );
    let fitted = fit(&Normal::default(), &table).unwrap();
    assert_close(&values(&fitted), &[table.mean(), table.variance().sqrt()], 1e-12);
}
