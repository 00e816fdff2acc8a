//! The model file.

use bda_hmm::nalgebra::DMatrix;
use bda_hmm::rand::RngExt;
use bda_hmm::{Error, Fit, Method, Sequences, Topology, Univariate};
use bda_model::{Covariance, Emission, Model, ModelFile, NamedHmm, Schema, Trials, Unit};

use proptest::prelude::{prop, prop_assert, proptest};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;

const WRITTEN: &str = r#"{"format": 1, "model": "hmm", "initial": [1, 0], "fitted_sequences": 3,
    "transitions": [[0.9, 0.1], [0.2, 0.8]], "emissions": [
    {"family": "categorical", "columns": ["c"], "symbols": ["a", "b"], "states": [{"probabilities": [0.8, 0.2]}, {"probabilities": [0.3, 0.7]}]},
    {"family": "poisson", "columns": ["n"], "exposure": "t", "states": [{"rate": 2}, {"rate": 9}]}]}"#;

fn every_kind() -> Vec<Emission> {
    let plain = Emission::families()
        .into_iter()
        .filter(|family| !["categorical", "ordinal"].contains(family));
    let mut kinds: Vec<_> = plain
        .map(|family| {
            Emission::new(
                family,
                ["x", "y"].into_iter().take(1 + usize::from(Emission::is_joint(family))),
            )
        })
        .collect();
    let (one, joint) =
        (|family| Emission::new(family, ["x"]), Emission::new("multivariate-normal", ["x", "y"]));
    kinds.extend([
        Emission { symbols: Some(vec!["no".into(), "yes".into()]), ..one("categorical") },
        Emission {
            symbols: Some(vec!["no".into(), "yes".into()]),
            predictors: vec!["y".into()],
            ..one("ordinal")
        },
        Emission { lags: 1, ..joint.clone() },
        Emission {
            lags: 1,
            predictors: vec!["y".into()],
            shared: Some("sd".into()),
            ..one("normal")
        },
        Emission { components: Some(2), ..one("normal") },
        Emission { unit: Unit::Degrees, ..one("von-mises") },
        Emission { zeros: true, ..one("gamma") },
        Emission { exposure: Some("y".into()), ..one("poisson") },
        Emission { trials: Some(Trials::Fixed(20)), ..one("binomial") },
        Emission { covariance: Covariance::Diagonal, ..joint.clone() },
        Emission { covariance: Covariance::Spherical, ..joint },
    ]);
    kinds
}

#[test]
fn every_family_is_fitted_saved_and_read_back_bit_for_bit() {
    let mut rng = rng(1);
    for emission in every_kind() {
        let (family, schema) =
            (emission.family.clone(), Schema::new(vec![emission], Vec::new()).unwrap());
        let rows = DMatrix::from_fn(60, schema.columns().len(), |row, _| {
            let share = rng.random_range(0.05..0.5) + 0.45 * f64::from(row >= 30);
            match family.as_str() {
                "bernoulli" | "binomial" | "categorical" | "ordinal" => {
                    f64::from(rng.random_bool(share))
                }
                "poisson" | "negative-binomial" | "multinomial" => (20.0 * share).ceil(),
                _ => share,
            }
        });
        let data = Sequences::new(&rows);
        for method in [Method::MaximumLikelihood, Method::Variational, Method::Gibbs] {
            let fit = match schema.fit(Fit::new().method(method).starts(2).draws(16), 2..=2, &data)
            {
                Err(error) if error.to_string().contains("no conjugate prior") => continue,
                fit => fit.unwrap_or_else(|error| panic!("{family}: {error}")),
            };
            let saved = Model::Hmm(fit.model.clone()).to_json().unwrap();
            let read: Model =
                saved.to_string().parse().unwrap_or_else(|error| panic!("{family}: {error}"));
            let mut again = read.to_json().unwrap();
            // A posterior is kept as a factor and saved as its square, so it comes back to rounding.
            if let (Model::Hmm(read), Method::Variational) = (&read, method) {
                let density = |model: &NamedHmm| {
                    model.forecast(&data, 1, Some(data.rows())).unwrap()[0].responses[0].ln_pdf(1.0)
                };
                assert_near(density(read), density(&fit.model), 1e-11);
                if let Some(posterior) = saved["emissions"][0].get("posterior") {
                    again["emissions"][0]["posterior"] = posterior.clone();
                }
            }
            assert_eq!(again, saved, "{family}");
            assert_eq!(
                read.score(&data, 0).unwrap().ln_likelihood,
                fit.fits.best().criteria.ln_likelihood,
                "{family}"
            );
            assert!(
                read.residuals(&data, &mut rng).unwrap().rows(1, 59).iter().all(|x| x.is_finite()),
                "{family}"
            );
        }
    }
}

/// Files that were saved in format 1, with the log-likelihood that each gave when it was saved.
const SAVED: [(&str, f64); 7] = [
    (include_str!("../format-1/hmm.json"), -20.4706916654013),
    (include_str!("../format-1/hmm-vb.json"), -13.047076620989886),
    (include_str!("../format-1/hmm-gibbs.json"), -12.96356136408272),
    (include_str!("../format-1/mixture.json"), -25.995356955687143),
    (include_str!("../format-1/markov.json"), -4.793712864149372),
    (include_str!("../format-1/trend.json"), -217.4635267108669),
    (include_str!("../format-1/state-space.json"), -28.948752000858967),
];

fn rows_for(model: &Model) -> DMatrix<f64> {
    DMatrix::from_fn(6, model.columns().len(), |row, column| {
        match model.columns()[column].symbols {
            Some(_) => (row / 2 % 2) as f64,
            None => (row * row % 7 + column) as f64,
        }
    })
}

#[test]
fn files_of_format_1_open_whole_and_score_as_they_did() {
    for (text, ln_likelihood) in SAVED {
        let model: Model = text.parse().unwrap();
        assert_eq!(model.to_json().unwrap(), text.parse::<Value>().unwrap());
        assert_near(
            model.score(&Sequences::new(&rows_for(&model)), 0).unwrap().ln_likelihood
                / ln_likelihood,
            1.0,
            1e-12,
        );
    }
}

#[test]
fn files_of_later_formats_open_whole() {
    for format in [2, 3] {
        let folder = format!("{}/tests/format-{format}", env!("CARGO_MANIFEST_DIR"));
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let text = std::fs::read_to_string(&path).unwrap();
            let saved = text.parse::<ModelFile>().unwrap().to_json().unwrap();
            assert_eq!(saved, text.parse::<Value>().unwrap(), "{path:?}");
            assert_eq!(saved["format"], format, "{path:?}");
        }
    }
}

/// `value` as another program might write it: with its keys turned round by `turn`, `space` between
/// its parts, and perhaps with exponents.
fn respelt(value: &Value, turn: usize, space: &str, exponents: bool) -> String {
    let part = |value| respelt(value, turn, space, exponents);
    let join = |parts: Vec<String>| format!("{space}{}{space}", parts.join(&format!(",{space}")));
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(part).collect())),
        Value::Object(fields) => {
            let entries =
                fields.iter().map(|(key, value)| format!("{key:?}{space}:{}", part(value)));
            let mut entries: Vec<_> = entries.collect();
            entries.rotate_left(turn % fields.len());
            format!("{{{}}}", join(entries))
        }
        Value::Number(x) if exponents && x.is_f64() => format!("{:E}", x.as_f64().unwrap()),
        other => other.to_string(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_name_in_quotes_is_a_column(names in prop::collection::vec("[a-c,:()=+ é]{1,6}", 1..4)) {
        let blocks = Emission::parse(&format!("\"{}\":normal", names.join("\",\""))).unwrap();
        prop_assert!(blocks.iter().flat_map(|block| &block.columns).eq(&names));
    }

    #[test]
    fn a_file_in_any_spelling_is_the_same_model(
        saved in 0..SAVED.len(),
        turn in 0..12usize,
        space in prop::sample::select(vec!["", " ", "\t", "\r\n"]),
        exponents: bool,
    ) {
        let file: Value = SAVED[saved].0.parse().unwrap();
        let model: Model = respelt(&file, turn, space, exponents).parse().unwrap();
        prop_assert!(model.to_json().unwrap() == file);
    }
}

/// Walks down `file` by `turns`, and there puts `damage`, or takes an entry away.
fn damage(file: &mut Value, turns: &[usize], with: Option<Value>) {
    let child = match (&mut *file, turns, &with) {
        (Value::Array(items), [_], None) => return drop(items.pop()),
        (Value::Array(items), [turn, ..], _) if !items.is_empty() => {
            Some(turn % items.len()).map(|at| &mut items[at])
        }
        (Value::Object(fields), [turn, ..], _) => {
            Some(turn % fields.len().max(1)).and_then(|at| fields.values_mut().nth(at))
        }
        _ => None,
    };
    match child {
        Some(child) => damage(child, &turns[1..], with),
        None => *file = with.unwrap_or_default(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_works(
        saved in 0..SAVED.len(),
        turns in prop::collection::vec(0..60usize, 1..7),
        with in prop::option::of(prop::sample::select(vec!["0", "-1", "1", "1e308", "1e-320", "4000000000", "[]", "[[]]", "{}", "\"x\"", "true"])),
    ) {
        let mut file: Value = SAVED[saved].0.parse().unwrap();
        damage(&mut file, &turns, with.map(|text| text.parse().unwrap()));
        if let Ok(model) = Model::from_json(file) {
            let rows = rows_for(&model);
            let data = Sequences::new(&rows);
            prop_assert!(model.score(&data, 0).is_err() || !model.score(&data, 0).unwrap().ln_likelihood.is_nan());
            prop_assert!(model.residuals(&data, &mut rng(0)).ok().is_none_or(|table| table.nrows() == 6));
            if let Model::Hmm(named) = model {
                let steps = named.for_new_data().forecast(&data, 2, Some(data.rows())).unwrap_or_default();
                prop_assert!(steps.iter().all(|step| (step.states.sum() - 1.0).abs() < 1e-5));
            }
        }
    }
}

#[test]
fn a_fitted_start_is_softened_over_the_states_allowed() {
    let Ok(Model::Hmm(model)) = WRITTEN.parse() else { panic!("it is an HMM") };
    assert_eq!(model.for_new_data().hmm().initial().as_slice(), [0.875, 0.125]);
    let schema = Schema::new(vec![Emission::new("poisson", ["n"])], Vec::new()).unwrap();
    let fit = schema
        .fit(
            Fit::new().topology(Topology::LeftRight),
            2..=2,
            &Sequences::new(&[0.0, 1.0, 9.0, 8.0]),
        )
        .unwrap();
    assert_eq!(fit.model.for_new_data().hmm().initial().as_slice(), [1.0, 0.0]);
}

#[test]
fn errors_point_into_the_named_columns() {
    let Ok(Model::Hmm(model)) = WRITTEN.parse() else { panic!("it is an HMM") };
    let rows = dmatrix![0.0, 3.0, 1.0; 1.0, 2.0, -1.0];
    let error = model.score(&Sequences::new(&rows), 0).unwrap_err();
    assert!(
        matches!(error, Error::Domain(bda_hmm::bda_core::Error::Value { row: 1, column: 2, .. })),
        "{error}"
    );
    let past = rows.rows(0, 1).into_owned();
    assert!(
        model
            .forecast(&Sequences::new(&past), 1, None)
            .unwrap_err()
            .to_string()
            .contains("future values of t")
    );
    assert!(matches!(
        model.forecast(&Sequences::new(&past), 2, Some((&rows).into())),
        Err(Error::Future(_))
    ));
}

#[test]
fn a_faulty_file_is_refused_by_name() {
    for (from, to, named) in [
        ("\"format\": 1", "\"format\": 4", "format is 4"),
        ("\"rate\": 9", "\"rate\": 9, \"rate\": 5", "`rate` is given twice at line 4"),
        ("[0.2, 0.8]]", "[0.2, 0.9]]", "transitions"),
        ("\"rate\": 9", "\"rate\": -9", "-9"),
        ("\"exposure\"", "\"exposur\"", "exposur"),
        ("\"a\", \"b\"", "\"a\", \"a\"", "given twice"),
        ("\"a\", \"b\"", "\"a\"", "symbols"),
        (", {\"rate\": 9}", "", "has 1"),
        ("poisson", "poison", "poisson"),
    ] {
        let message = WRITTEN.replace(from, to).parse::<Model>().unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn the_filter_of_every_stored_model_resumes_from_text_and_bytes() {
    use bda_model::Filter;

    for format in ["format-1", "format-2"] {
        let folder = std::fs::read_dir(format!("{}/tests/{format}", env!("CARGO_MANIFEST_DIR")));
        for path in folder.unwrap().map(|entry| entry.unwrap().path()) {
            let model = std::fs::read_to_string(&path).unwrap().parse::<ModelFile>().unwrap().model;
            let width = model.columns().len();
            let (future, mut values) = (vec![1.0; 8 * width], Vec::new());
            let mut simulator =
                model.simulator(8, Some(bda_hmm::Rows::from_columns(&future, width))).unwrap();
            simulator.draw_within_sequence(8, &mut crate::rng(1), &mut values).unwrap();
            let all = model.simulated_columns().len();
            let mut rows = values.chunks(all).map(|row| &row[all - width..]);
            let (mut filter, last) = (model.filter(), rows.next_back().unwrap());
            drop(model);
            rows.for_each(|row| assert!(filter.update(row).is_ok(), "{path:?}"));
            let from_text = serde_json::from_str(&serde_json::to_string(&filter).unwrap()).unwrap();
            let from_bytes =
                postcard::from_bytes(&postcard::to_allocvec(&filter).unwrap()).unwrap();
            let expected = filter.update(last).unwrap();
            for mut resumed in [from_text, from_bytes] as [Filter; 2] {
                assert!((resumed.update(last).unwrap() - expected).abs() < 1e-12, "{path:?}");
            }
        }
    }
}

#[test]
fn a_model_comes_back_from_bytes() {
    let model: Model = include_str!("../format-2/absorbing.json").parse().unwrap();
    let read: Model = postcard::from_bytes(&postcard::to_allocvec(&model).unwrap()).unwrap();
    assert_eq!(read.to_json(), model.to_json());
}

#[test]
fn a_hole_is_rows_of_missing_symbols() {
    let (nan, times) = (f64::NAN, [0.0, 1.0, 2.0, 3.0, 6.0, 7.0, 8.0, 10.0]);
    let filled = [0.0, 1.0, 1.0, 0.0, nan, nan, 1.0, 1.0, 0.0, nan, 1.0];
    let kept = times.map(|time| filled[time as usize]);
    let (holed, filled) =
        (Sequences::new(&kept).with_times(&times).unwrap(), Sequences::new(&filled));
    let model: Model = include_str!("../format-1/markov.json").parse().unwrap();
    let Model::Markov(named) = model else { panic!("another kind") };
    assert_eq!(named.chain.score(&holed, 0), named.chain.score(&filled, 0));
    assert_eq!(named.chain.forecast(&holed, 2), named.chain.forecast(&filled, 2));
}
