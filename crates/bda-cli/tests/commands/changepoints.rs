//! `bda changepoints`.

use serde_json::Value;

use crate::harness::{Folder, assert_near};

fn changes(found: &Value) -> Vec<u64> {
    found["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["row"].as_u64().unwrap())
        .collect()
}

#[test]
fn the_nile_drops_in_1899() {
    let folder = Folder::new();
    let found =
        folder.json("changepoints normal nile.csv --column volume --time year --plot nile.svg");
    assert_eq!(changes(&found), [29]);
    assert_eq!(found["changes"][0]["time"], "1899");
    assert_eq!(found["changes"][0]["central_time"][0], "1897");
    assert_near(&found, "/segments/1/parameters/mean", 849.98, 0.01);
    assert!(folder.read("nile.svg").contains("1910"));
    let rows = folder.run("changepoints normal nile.csv --column volume --each-row");
    assert_eq!(
        rows.lines().nth(29).unwrap(),
        format!("29,2,{}", found["changes"][0]["probability"])
    );
}

#[test]
fn every_family_finds_a_plain_change() {
    let line = |row: usize| {
        let (late, wobble) = (usize::from(row >= 20), row * row % 7);
        format!("{},40,{},{}\n", 1 + 30 * late + wobble % 3, row % 5, ["a", "b"][late])
    };
    let folder = Folder::new()
        .with("d.csv", "y,n,x,s\n".to_owned() + &(0..40).map(line).collect::<String>());
    for model in [
        "binomial --column y --trials n",
        "poisson --column y --exposure n",
        "poisson --column y --prior 0.5*gamma(2,1)+0.5*gamma(30,1)",
        "negative-binomial --column y --exposure n",
        "exponential --column y",
        "normal --column y --known-sd 1",
        "categorical --column s",
        "regression --column y --predictors x",
        "multivariate-normal --column y,x",
    ] {
        assert_eq!(changes(&folder.json(&format!("changepoints {model} d.csv"))), [21], "{model}");
    }
}

#[test]
fn sequences_are_searched_apart() {
    let folder = Folder::new().with("d.csv", "id,y\na,0\nb,40\na,0\nb,45\na,50\nb,41\n");
    let found = folder.json("changepoints poisson d.csv --sequence id --prior gamma(1,0.05)");
    assert_eq!(changes(&found), [5]);
    assert_eq!(found["changes"][0]["sequence"], "a");
}

#[test]
fn bad_input_is_refused() {
    let folder = Folder::new().with("d.csv", "y,x\n1,2\n2.5,NA\n3,1\n");
    let folder = folder.with("huge.csv", "y\n1\n1e300\n");
    folder.refuses("changepoints normal huge.csv", 1, &["line 3", "1e154"]);
    folder.refuses("changepoints poisson d.csv --column y", 1, &["line 3", "2.5"]);
    folder.refuses("changepoints multivariate-normal d.csv", 1, &["line 3", "'x'"]);
    folder.refuses("changepoints poisson d.csv --column x --prior gamma(0.5,0)", 1, &["improper"]);
    folder.refuses(
        "changepoints normal d.csv --column y --expected-length 0",
        2,
        &["--expected-length"],
    );
}

#[test]
fn a_wild_value_is_listed_and_a_least_length_is_kept() {
    let value = |row: usize| {
        format!(
            "{}\n",
            row * row % 7
                + 40 * usize::from((60..65).contains(&row))
                + 900 * usize::from(row == 20)
        )
    };
    let folder =
        Folder::new().with("d.csv", "y\n".to_owned() + &(0..100).map(value).collect::<String>());
    let found = folder.json("changepoints normal d.csv --plot d.svg");
    assert_eq!(
        (changes(&found), &found["outliers"]),
        (vec![61, 66], &serde_json::json!([{"row": 21}]))
    );
    assert_near(&found, "/segments/0/parameters/mean", 2.0, 0.1);
    let found = folder.json("changepoints normal d.csv --min-length 12");
    assert!(matches!(changes(&found)[..], [start, end] if end - start == 12));
}

#[test]
fn a_constant_column_hides_no_change() {
    let nile = Folder::new().read("nile.csv");
    let rows: String = nile.lines().skip(1).map(|line| format!("{line},7\n")).collect();
    let folder = Folder::new().with("d.csv", "year,volume,dead\n".to_owned() + &rows);
    let command = "changepoints multivariate-normal d.csv --column volume,dead";
    assert_eq!(changes(&folder.json(command)), [29]);
    assert!(folder.warnings(command).contains("'dead'"));
}

#[test]
fn changes_are_found_under_autoregressive_noise() {
    let model = r#"{"format":1,"model":"hmm","initial":[1],"transitions":[[1]],"emissions":[{"family":"normal",
        "columns":["x"],"lags":1,"states":[{"intercept":0,"coefficients":[0.8],"sd":1}]}]}"#;
    let noise = Folder::new().with("m.json", model).run("simulate m.json --length 600");
    let shifted = |(row, line): (usize, &str)| {
        let value: f64 = line.rsplit(',').next().unwrap().parse().unwrap();
        format!("{}\n", value + if (200..400).contains(&row) { 10.0 } else { 0.0 })
    };
    let rows: String = noise.lines().skip(1).enumerate().map(shifted).collect();
    let found = Folder::new().with("d.csv", format!("x\n{rows}")).json("changepoints normal d.csv");
    assert_eq!(changes(&found), [201, 401]);
    assert_near(&found, "/autoregression/x/0", 0.8, 0.08);
}

#[test]
fn a_step_with_no_noise_is_one_change() {
    let rows: String = (0..40).map(|row| format!("{},{}\n", row / 20, row * row % 7)).collect();
    let folder = Folder::new().with("d.csv", format!("flag,x\n{rows}"));
    assert_eq!(changes(&folder.json("changepoints normal d.csv --column flag")), [21]);
    assert_eq!(
        changes(&folder.json("changepoints multivariate-normal d.csv --column x,flag")),
        [21]
    );
}
