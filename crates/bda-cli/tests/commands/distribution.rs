//! `bda distribution`.

use crate::harness::{Folder, assert_near};

#[test]
fn each_use_of_a_flag_gives_one_value() {
    let json = Folder::new()
        .json("distribution normal(sd=2,mean=-1) --cdf -1 --cdf -1e9 --sf 1 --quantile 0.5");
    assert_eq!(json["cdf"], serde_json::json!([0.5, 0.0]));
    assert_near(&json, "/sf/0", 0.158_655_253_931_457, 1e-14);
    assert_near(&json, "/quantile/0", -1.0, 0.0);
    assert_near(&json, "/sd", 2.0, 0.0);
}

#[test]
fn mixtures_counts_and_vectors_are_summarised_and_drawn() {
    let folder = Folder::new();
    let json = folder.json("distribution 0.5*normal(0,1)+0.5*normal(100,1) --plot two.svg");
    assert_near(&json, "/hdi/1/0", 100.0 - 1.959_963_984_54, 1e-9);
    assert!(folder.read("two.svg").contains("density"));
    assert_near(&folder.json("distribution binomial(2,0.5)"), "/probabilities/1", 0.5, 1e-15);
    assert_near(&folder.json("distribution dirichlet(1,3)"), "/parameters/2/mean", 0.75, 0.0);
}

#[test]
fn faults_are_named() {
    let folder = Folder::new();
    folder.refuses("distribution beta(-1,2)", 1, &["a is -1"]);
    folder.refuses("distribution binomial(2.5,0.5)", 1, &["trials is 2.5"]);
    folder.refuses("distribution 0.5*poisson(1)+0.5*beta(1,1)", 1, &["counts with densities"]);
    folder.refuses("distribution betta(1,1)", 2, &["betta", "beta(a,b)"]);
    folder.refuses("distribution beta(1,1) --quantile 1.5", 2, &["1.5"]);
}

#[test]
fn a_certain_count_still_lists_every_probability() {
    for (written, expected) in [
        ("binomial(2,0)", [1.0, 0.0, 0.0]),
        ("binomial(2,1)", [0.0, 0.0, 1.0]),
        ("0.5*binomial(2,0)+0.5*binomial(1,1)", [0.5, 0.5, 0.0]),
    ] {
        let json = Folder::new().json(&format!("distribution {written}"));
        assert_eq!(json["probabilities"], serde_json::json!(expected), "{written}");
    }
}
