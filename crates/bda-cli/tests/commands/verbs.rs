//! The commands that apply a saved model.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Folder, assert_near};
use crate::models::{cells, folder, numbers};

/// Two sequences, interleaved: `a` is h, h and `b` is t.
const MIXED: &str = "id,day,c\na,1,h\nb,1,t\na,2,h\n";
/// p(h, h) = ½ (0.8 × 0.74 + 0.2 × 0.26).
const TWO_HEADS: f64 = 0.322;

#[test]
fn each_sequence_has_a_score() {
    let score = folder().with("c.csv", MIXED).json("score coin.json c.csv --sequence id");
    assert_near(&score, "/sequences/0/ln_likelihood", TWO_HEADS.ln(), 1e-12);
    assert_near(&score, "/ln_likelihood", (TWO_HEADS * 0.5).ln(), 1e-12);
}

#[test]
fn impossible_data_score_null_and_cannot_be_decoded() {
    let folder = folder();
    let model =
        folder.read("coin.json").replace("[0.8, 0.2]", "[1, 0]").replace("[0.2, 0.8]", "[1, 0]");
    let folder = folder.with("m.json", model).with("c.csv", "c\nh\nt\n");
    assert_eq!(folder.json("score m.json c.csv")["ln_likelihood"], Value::Null);
    folder.refuses("decode m.json c.csv", 1, &["line 3", "row 2", "probability zero"]);
    folder.refuses("filter m.json c.csv", 1, &["line 3", "row 2", "probability zero"]);
}

#[test]
fn per_row_results_keep_the_order_of_the_file() {
    let folder = folder().with("c.csv", MIXED);
    let both_heads = 0.5 * 0.8 * 0.74 / TWO_HEADS;
    for (verb, first) in [("decode", both_heads), ("filter", 0.8)] {
        let csv = folder.run(&format!("{verb} coin.json c.csv --sequence id --time day"));
        assert_eq!(
            (cells(&csv, "id"), cells(&csv, "day")),
            (vec!["a", "b", "a"], vec!["1", "1", "2"])
        );
        for (found, expected) in numbers(&csv, "p_1").into_iter().zip([first, 0.2, both_heads]) {
            assert!((found - expected).abs() < 1e-12, "{csv}");
        }
    }
}

#[test]
fn the_filter_answers_a_row_before_the_next_arrives() {
    let folder = folder();
    let mut command = folder.command("filter coin.json -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"c\nh\n").unwrap();
    let answer = BufReader::new(child.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    assert!(answer.starts_with("1,0.8") || answer.starts_with("1,0.7999"), "{answer}");
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = folder();
    let mut command = folder.command("simulate coin.json --length 1000000000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_forecast_gives_states_and_symbols() {
    let forecast = folder().with("c.csv", "c\nh\n").json("forecast coin.json c.csv --steps 2");
    assert_near(&forecast, "/steps/0/states/0", 0.74, 1e-12);
    assert_near(&forecast, "/steps/0/columns/c/probabilities/h", TWO_HEADS / 0.5, 1e-12);
}

#[test]
fn future_values_come_from_a_file() {
    let folder = folder()
        .with("n.csv", "n,hours\n3,1\n")
        .with("f.csv", "hours\n10\n0.5\n")
        .with("bad.csv", "hours\n1\n-4\n");
    let forecast = folder.json("forecast exposed.json n.csv --future f.csv");
    assert_near(&forecast, "/steps/0/columns/n/mean", 20.0, 1e-12);
    assert_near(&forecast, "/steps/1/columns/n/mean", 1.0, 1e-12);
    assert_eq!(
        numbers(&folder.run("simulate exposed.json --future f.csv --sequences 2"), "hours"),
        [10.0, 0.5, 10.0, 0.5]
    );
    for verb in ["forecast exposed.json n.csv", "simulate exposed.json"] {
        folder.refuses(verb, 1, &["'hours'", "--future"]);
        folder.refuses(&format!("{verb} --future bad.csv"), 1, &["bad.csv", "line 3", "-4"]);
    }
}

#[test]
fn simulated_data_repeat_and_pass_the_check() {
    let folder = folder();
    let simulate = "simulate two.json --length 500 --sequences 4";
    folder.run(&format!("{simulate} -o x.csv"));
    assert_eq!(folder.run(&format!("{simulate} --threads 1")), folder.read("x.csv"));
    assert_ne!(folder.run(&format!("{simulate} --seed 1")), folder.read("x.csv"));
    let check = folder.json("check two.json x.csv --sequence sequence --save-residuals r.csv");
    assert_near(&check, "/residuals/x/sd", 1.0, 0.06);
    assert_eq!(numbers(&folder.read("r.csv"), "x").len(), 2_000);
}

#[test]
fn a_bad_model_or_symbol_is_named() {
    let folder = folder().with("c.csv", "c\nh\nedge\n");
    folder.refuses("score coin.json c.csv", 1, &["line 3", "'edge'", "'h', 't'"]);
    folder.refuses("score c.csv coin.json", 1, &["c.csv", "not a model"]);
    folder.refuses("score none.json c.csv", 1, &["none.json"]);
}

#[test]
fn the_filter_begins_each_of_many_sequences_afresh() {
    let rows = (0..10_000).map(|id| format!("{id},h\n{id},h\n"));
    let folder = folder().with("c.csv", format!("id,c\n{}", rows.collect::<String>()));
    let csv = folder.run("filter coin.json c.csv --sequence id");
    let scores = numbers(&csv, "ln_predictive");
    assert_eq!(scores.len(), 20_000);
    assert!(scores.chunks(2).all(|pair| (pair[0] + pair[1] - TWO_HEADS.ln()).abs() < 1e-12));
}

#[test]
fn a_model_remembers_its_sequences_and_times() {
    let folder = Folder::new()
        .with("x.csv", "id,t,x\na,1,1\na,2,2\nb,1,4\nb,2,3\n")
        .with("bare.csv", "x\n1\n2\n");
    folder.run("fit hmm x.csv --sequence id --time t --states 1 -o m.json");
    assert_eq!(folder.json("score m.json x.csv")["sequences"][1]["name"], "b");
    for (arguments, header) in [
        ("decode m.json x.csv", "row,id,t,state"),
        ("filter m.json x.csv", "row,id,t,p_1"),
        ("decode m.json bare.csv", "row,state"),
        ("decode m.json x.csv --sequence= --time=", "row,state"),
    ] {
        assert!(folder.run(arguments).starts_with(header), "{arguments}");
    }
    let refit = folder.json("fit hmm x.csv --init m.json");
    assert_eq!(refit["model"]["sequence_column"], "id");
}

#[test]
fn a_forecast_of_too_many_probabilities_is_refused_with_its_limit() {
    let symbols: String = (0..1_024).map(|symbol| format!("s{symbol}\n")).collect();
    let folder = folder().with("s.csv", format!("c\n{symbols}"));
    folder.run("fit hmm s.csv --column c:categorical --states 1 -o s.json");
    folder.refuses("forecast s.json s.csv --steps 100000", 1, &["limit", "65536"]);
}
