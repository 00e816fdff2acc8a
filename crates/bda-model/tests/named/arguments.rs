//! Arguments at and beyond the edge of what a call takes.

use bda_hmm::distribution::Normal;
use bda_hmm::{Chain, Error, Fit, Hmm, Sequences, absorption, markov, stationary_distribution};
use bda_model::{Column, Dataset, Emission, Model, Specification};
use bda_state_space::{self as state_space, Structure};

#[test]
fn the_columns_of_a_given_matrix_are_not_collinear_predictors() {
    let states = [1.0, 5.0].map(|mean| Normal::new(mean, 1.0).unwrap()).to_vec();
    let hmm = Hmm::from_chain(Chain::given([0.5, 0.5]).unwrap(), states).unwrap();
    let rows = [1.0, 2.0, 5.0, 6.0, 0.0, 3.0].map(|x| [x, 0.2, 0.8, 0.5, 0.5]);
    let fitted = Fit::new().refine(&hmm, &Sequences::from_rows(rows).unwrap()).unwrap();
    // The start, and each state's mean and sd.
    assert_eq!(fitted.criteria.n_parameters, 5);
    assert!(fitted.model.chain().stationary().is_err());
}

#[test]
fn given_weights_scale_the_likelihood_and_leave_the_posteriors() {
    let chain = Chain::given([0.3, 0.7]).unwrap();
    let table = |scale: f64| {
        let row = |row: i32| {
            let x = f64::from(row).sin();
            [x, -x, 0.9 * scale, 0.1 * scale, 0.2 * scale, 0.8 * scale]
        };
        Sequences::from_rows(Vec::from_iter((0..5_000).map(row))).unwrap()
    };
    let plain = (chain.ln_likelihood(&table(1.0)).unwrap(), chain.posteriors(&table(1.0)).unwrap());
    for scale in [1e-200, 1e-60, 1e4, 1e100_f64] {
        let expected = plain.0 + 4_999.0 * scale.ln();
        assert!((chain.ln_likelihood(&table(scale)).unwrap() / expected - 1.0).abs() < 1e-12);
        let posteriors = chain.posteriors(&table(scale)).unwrap();
        assert!((0..5_000).all(|row| (posteriors[(row, 0)] - plain.1[(row, 0)]).abs() < 1e-9));
    }
    assert!(matches!(chain.posteriors(&table(1e160)), Err(Error::Domain(_))));
}

#[test]
fn what_is_no_transition_matrix_is_refused() {
    assert!(absorption([[0.5, 0.5]; 3]).is_err());
    for entry in [3.0, f64::NAN] {
        assert!(absorption([[entry; 2]; 2]).is_err());
        assert!(stationary_distribution([[entry; 2]; 2]).is_err());
    }
}

#[test]
fn every_markov_chain_checks_its_symbols_and_its_level() {
    for kind in [r#"{"markov": {}}"#, r#"{"markov": {"ends": true}}"#] {
        let specification =
            Specification::new(serde_json::from_str(kind).unwrap(), Emission::parse("y").unwrap());
        let fit = |values: &[f64]| {
            let columns = vec![Column::response("y", Some(vec!["a".into(), "b".into()]))];
            Model::fit(&specification, &Dataset::new(columns, Sequences::new(values)))
        };
        for bad in [2.0, 0.5, f64::INFINITY] {
            assert_eq!(fit(&[0.0, 1.0, bad, 0.0]).unwrap_err().row(), Some(2));
        }
        assert!(fit(&[f64::NAN; 4]).is_err());
        let (values, level) = ([0.0, 1.0, 1.0, 0.0], f64::NAN);
        let model = fit(&values).unwrap().model;
        assert!(model.forecast(&Sequences::new(&values), 2, None, level).is_err());
    }
}

#[test]
fn one_fault_is_one_variant_for_every_kind_of_model() {
    let (empty, wide) = (Sequences::new(&[]), Sequences::from_rows([[0.0, 1.0]; 9]).unwrap());
    let blank = || vec![Normal::default(); 2];
    assert_eq!(Fit::new().search(blank(), &empty).err(), Some(Error::NoRows));
    assert_eq!(markov::Fit::new().select(2, 1..=1, &empty).err(), Some(Error::NoRows));
    assert_eq!(state_space::Fit::new().search(Structure::Level, &empty).err(), Some(Error::NoRows));

    let width = |expected| Some(Error::Width { given: 2, expected });
    assert_eq!(Fit::new().search(blank(), &wide).err(), width(1));
    assert_eq!(markov::Fit::new().select(2, 1..=1, &wide).err(), width(1));
    assert_eq!(Chain::given([0.5, 0.5]).unwrap().posteriors(&wide).err(), width(6));
}
