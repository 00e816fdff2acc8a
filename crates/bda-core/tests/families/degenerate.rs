//! Data on which the likelihood has no proper maximum, and data in awkward units.

use bda_core::distribution::*;
use bda_core::family::*;
use bda_core::nalgebra::{DMatrix, DVector};

use crate::table::{
    Table, assert_close, floors, ln_densities, simulate, step, steps, values, with_holes,
};

fn assert_collapses<F: Family + std::fmt::Debug>(placeholder: F, value: f64) {
    let table = Table::from_element(30, placeholder.width(), value);
    let constraints = floors(1e-4 * value.max(1e-3), placeholder.width());
    let fit = steps(&placeholder, &table, &constraints, 3);
    assert_close(&[fit.spread(&constraints).unwrap()], &[1.0], 1e-4);
    assert!(fit.spread(&constraints).unwrap() <= 1.0, "{fit:?}");
}

#[test]
fn a_collapse_onto_equal_values_stops_at_the_floor_and_is_reported() {
    for value in [0.3, 7e9] {
        assert_collapses(Normal::default(), value);
        assert_collapses(LogNormal::default(), value);
        assert_collapses(Gamma::default(), value);
        assert_collapses(WithZeros::<Gamma>::default(), value);
        assert_collapses(StudentT::default(), value);
        assert_collapses(MultivariateNormal::standard(3).unwrap(), value);
        assert_collapses(DiagonalNormal::standard(3).unwrap(), value);
        assert_collapses(SphericalNormal::standard(3).unwrap(), value);
        assert_collapses(Regression::standard(2), value);
        assert_collapses(Mixture::of_copies(Normal::default(), 2).unwrap(), value);
    }
    assert_collapses(Beta::default(), 0.3);
    assert_collapses(VonMises::default(), 0.3);
    assert_collapses(Exponential::default(), 0.0);
}

#[test]
fn zeros_alone_give_certain_zeros() {
    let zeros = Table::zeros(9, 1);
    let rate = steps(&Poisson::default(), &zeros, &Constraints::default(), 1);
    assert_eq!(
        [0.0, 1.0, 1e9].map(|x| rate.ln_density(&[x])),
        [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY]
    );
    let counts = steps(&NegativeBinomial::default(), &zeros, &Constraints::default(), 1);
    assert_eq!(
        [0.0, 1.0, 1e9].map(|x| counts.ln_density(&[x])),
        [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY]
    );
    assert_eq!(
        steps(&WithZeros::<Gamma>::default(), &zeros, &Constraints::default(), 1)
            .zero_probability(),
        1.0
    );
}

#[test]
fn counts_that_are_not_overdispersed_give_nearly_a_poisson() {
    let table = simulate(&[Bernoulli::new(0.5).unwrap()], 200, 1).add_scalar(4.0);
    let fit = steps(&NegativeBinomial::default(), &table, &Constraints::default(), 1);
    let poisson = Poisson::new(table.mean()).unwrap();
    assert_close(&[fit.ln_density(&[4.0])], &[poisson.ln_pdf(4.0)], 1e-6);
}

fn correlated(width: usize) -> MultivariateNormal {
    let covariance = DMatrix::from_fn(width, width, |i, j| 0.6f64.powi(i.abs_diff(j) as i32));
    MultivariateNormal::new(DVector::from_element(width, 5.0), covariance).unwrap()
}

#[test]
fn collinear_columns_and_too_few_rows_give_a_covariance_that_em_keeps_improving() {
    let mut collinear = simulate(&[correlated(4)], 200, 2);
    collinear.set_column(3, &(collinear.column(0) * 2.0 - collinear.column(1)));
    for table in [collinear.clone(), with_holes(collinear), simulate(&[correlated(12)], 5, 3)] {
        for floor in [1e-3, 1e-12] {
            let constraints = floors(floor, table.ncols());
            let mut states = vec![steps(
                &MultivariateNormal::standard(table.ncols()).unwrap(),
                &table,
                &constraints,
                1,
            )];
            let mut last = f64::NEG_INFINITY;
            for _ in 0..60 {
                states = step(
                    &states,
                    &table,
                    &Table::from_element(table.nrows(), 1, 1.0),
                    &constraints,
                );
                let now = ln_densities(&states, &table).mean();
                assert!(now > last - 1e-4, "{last} fell to {now}");
                last = now;
            }
            assert!(states[0].spread(&constraints).unwrap() <= 1.0);
        }
    }
}

#[test]
fn a_constant_or_empty_column_with_gaps_leaves_the_others_correlated() {
    let complete = simulate(&[correlated(2)], 300, 6).add_scalar(1e9);
    for filler in [7.0, f64::NAN] {
        let table = with_holes(complete.clone().resize_horizontally(3, filler));
        let fit = steps(&MultivariateNormal::standard(3).unwrap(), &table, &floors(1e-4, 3), 6);
        assert_close(&fit.covariance().as_slice()[..2], &[1.0, 0.6], 0.2);
    }
}

#[test]
fn a_statistic_is_checked_when_it_is_read() {
    let (state, mut scatter) = (correlated(2), Scatter::new(2));
    state.accumulate(&mut scatter, (&simulate(&[correlated(2)], 3, 7)).into(), &[1.0; 3]);
    let json = serde_json::to_string(&scatter).unwrap();
    assert_eq!(serde_json::from_str::<Scatter>(&json).unwrap(), scatter);
    assert!(serde_json::from_str::<Scatter>(&json.replace("lower\":[", "lower\":[1,")).is_err());
    assert!(serde_json::from_str::<Triangle>(r#"{"weight":1,"mean":[0,0],"factor":[1]}"#).is_err());
}

#[test]
fn redundant_predictors_leave_the_fitted_values_alone() {
    let table = simulate(&[Regression::new(1.0, [2.0], 1.0).unwrap()], 50, 4);
    let plain = steps(&Regression::standard(1), &table, &Constraints::default(), 1);
    let mut wide = table.clone().resize_horizontally(4, 0.1);
    wide.set_column(3, &(table.column(1) * 0.3).add_scalar(1e6));
    let fit = steps(&Regression::standard(3), &wide, &Constraints::default(), 1);
    assert_close(
        &values(&fit),
        &[plain.intercept(), plain.coefficients()[0], 0.0, 0.0, plain.sd()],
        1e-12,
    );
}

/// A few steps from the placeholder, on moved and rescaled data, are as good as in the first units.
fn assert_units_do_not_matter<F: Family>(truth: F, placeholder: F, shift: f64) {
    let table = with_holes(simulate(&[truth], 600, 5));
    let score = |scale: f64, shift: f64| {
        let moved = table.map(|x| x * scale + shift);
        let fit = steps(&placeholder, &moved, &Constraints::default(), 6);
        let counted = table.row_iter().map(|row| match placeholder.responses() {
            all if all == row.len() => row.iter().filter(|x| !x.is_nan()).count(),
            _ => usize::from(!row.sum().is_nan()),
        });
        (ln_densities(&[fit], &moved).sum() + counted.sum::<usize>() as f64 * scale.ln()) / 600.0
    };
    let name = std::any::type_name::<F>();
    for (scale, shift) in [(1e9, 0.0), (1e-8, 0.0), (1.0, shift)] {
        let (got, want) = (score(scale, shift), score(1.0, 0.0));
        assert!((got - want).abs() < 0.01, "{name} × {scale} + {shift}: {got}, not {want}");
    }
}

#[test]
fn units_do_not_matter() {
    let peaks = vec![Normal::new(0.0, 1.0).unwrap(), Normal::new(6.0, 1.0).unwrap()];
    assert_units_do_not_matter(Normal::new(1.0, 0.1).unwrap(), Normal::default(), 1e9);
    assert_units_do_not_matter(correlated(4), MultivariateNormal::standard(4).unwrap(), 1e9);
    assert_units_do_not_matter(
        Regression::new(1.0, [2.0], 1.0).unwrap(),
        Regression::standard(1),
        1e9,
    );
    assert_units_do_not_matter(
        Mixture::new([0.5; 2], peaks).unwrap(),
        Mixture::of_copies(Normal::default(), 2).unwrap(),
        1e9,
    );
    assert_units_do_not_matter(Gamma::new(3.0, 1.0).unwrap(), Gamma::default(), 0.0);
    assert_units_do_not_matter(LogNormal::new(3.0, 1.0).unwrap(), LogNormal::default(), 0.0);
    assert_units_do_not_matter(Exponential::new(3.0).unwrap(), Exponential::default(), 0.0);
    assert_units_do_not_matter(StudentT::new(4.0, 0.0, 1.0).unwrap(), StudentT::default(), 1e9);
}

#[test]
fn a_bad_value_is_named_with_its_place() {
    let mut counts = vec![1.0; 40_000];
    (counts[20_001], counts[39_000]) = (-7.0, 0.5);
    let error = bda_core::family::ln_densities(&Poisson::default(), &counts).unwrap_err();
    assert_eq!(
        error.to_string(),
        "row 20001, column 0 is -7, but must be a whole number, 0 or more"
    );
    let one_row = |values| bda_core::Rows::from_row(values);
    assert!(BinomialWithTrials::default().check(one_row(&[3.0, 2.0])).is_err());
    assert!(PoissonWithExposure::default().check(one_row(&[3.0, 0.0])).is_err());
    assert!(Categorical::uniform(3).unwrap().check(one_row(&[3.0])).is_err());
    assert!(Beta::default().check(one_row(&[1.0])).is_err());
    assert!(Gamma::default().check(one_row(&[0.0])).is_err());
    assert!(fit_weighted(&Normal::default(), &[1.0, 2.0], &[1.0, -1.0]).is_err());
    assert!(fit_weighted(&Normal::default(), &[1.0, 2.0], &[1.0]).is_err());
}
