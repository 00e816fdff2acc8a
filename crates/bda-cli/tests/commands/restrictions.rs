//! Holds, ties and priors by name, and the table of estimates.

use serde_json::Value;

use crate::harness::{Folder, assert_near};

/// The Nile's 100 volumes have this mean, and this mean square about it.
const MEAN: f64 = 919.35;
const VARIANCE: f64 = 28_351.567_5;

fn number(fit: &Value, pointer: &str) -> f64 {
    fit.pointer(pointer).and_then(Value::as_f64).expect(pointer)
}

#[test]
fn a_held_mean_leaves_the_sd_about_it() {
    let fit =
        Folder::new().json("fit hmm nile.csv --column volume --states 1 --fix volume.mean.1=900");
    let sd = (VARIANCE + (MEAN - 900.0).powi(2)).sqrt();
    assert_near(&fit, "/model/emissions/0/states/0/sd", sd, 1e-6);
    assert_eq!(fit["n_parameters"], 1);
}

#[test]
fn a_tie_is_the_same_as_sharing() {
    let folder = Folder::new();
    let shared = folder.json("fit hmm nile.csv --column volume:normal(shared=sd) --states 2");
    let tied =
        folder.json("fit hmm nile.csv --column volume --states 2 --fix volume.sd.1=volume.sd.2");
    assert_near(&tied, "/ln_likelihood", number(&shared, "/ln_likelihood"), 1e-5);
    assert_eq!(tied["n_parameters"], shared["n_parameters"]);
}

#[test]
fn tied_moves_of_a_markov_chain_pool_their_counts() {
    // There are 3 moves among the 12 steps.
    let folder = Folder::new().with("s.csv", "s\na\na\na\na\nb\nb\nb\na\na\na\na\nb\nb\n");
    let fit =
        folder.json("fit markov s.csv --column s --order 1 --fix transitions.1.2=transitions.2.1");
    assert_near(&fit, "/ln_likelihood", 3.0 * 0.25_f64.ln() + 9.0 * 0.75_f64.ln(), 1e-6);
}

#[test]
fn a_normal_prior_on_a_mean_gives_the_weighted_mean() {
    let fit = "fit hmm nile.csv --column volume --states 1 --method map --fix volume.sd=100";
    let fit = Folder::new().json(&format!("{fit} --prior volume.mean=normal(800,10)"));
    assert_near(&fit, "/model/emissions/0/states/0/mean", f64::midpoint(800.0, MEAN), 1e-5);
}

#[test]
fn the_variances_of_a_structure_can_be_held_and_tied() {
    let (folder, fit) =
        (Folder::new(), "fit state-space nile.csv --column volume --structure level");
    let estimate = |fit: &Value, row: usize| number(fit, &format!("/estimates/{row}/estimate"));
    let fixed = folder.json(&format!("{fit} --fix level=0"));
    assert!((estimate(&fixed, 0) / (VARIANCE * 100.0 / 99.0) - 1.0).abs() < 1e-5, "{fixed}");
    let tied = folder.json(&format!("{fit} --fix level=irregular"));
    assert_eq!(estimate(&tied, 0), estimate(&tied, 1));
    for factor in [0.98, 1.02] {
        let variance = factor * estimate(&tied, 0);
        let near = folder.json(&format!("{fit} --fix level={variance},irregular={variance}"));
        assert!(number(&near, "/ln_likelihood") < number(&tied, "/ln_likelihood"));
    }
}

#[test]
fn the_table_of_estimates_has_errors_and_intervals() {
    let folder = Folder::new();
    folder.run("fit hmm nile.csv --column volume --states 1 -o e.csv");
    let table = folder.read("e.csv");
    assert!(table.starts_with("name,estimate,standard_error,low,high\n"));
    let row = table.lines().find_map(|line| line.strip_prefix("volume.mean.1,")).unwrap();
    let error = VARIANCE.sqrt() / 10.0;
    let expected = [MEAN, error, MEAN - 1.959_964 * error, MEAN + 1.959_964 * error];
    for (cell, expected) in row.split(',').zip(expected) {
        assert!((cell.parse::<f64>().unwrap() / expected - 1.0).abs() < 1e-4, "{row}");
    }
}

#[test]
fn restrictions_that_cannot_hold_are_refused_by_name() {
    let (folder, fit) = (Folder::new(), "fit hmm nile.csv --column volume --states 2");
    folder.refuses(&format!("{fit} --fix volume.sd.1=-1"), 2, &["volume.sd.1", "above 0"]);
    folder.refuses(&format!("{fit} --fix volume.mean"), 2, &["--init"]);
    folder.refuses(&format!("{fit} --fix volume.rate=1"), 2, &["volume.rate", "volume.mean.1"]);
}
