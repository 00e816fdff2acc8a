//! Many short sequences that end in a death.

use serde_json::{Value, json};

use crate::harness::{Folder, assert_near};

/// Readings in two living states, and none in the third, whose entry is timed exactly.
const MARKERS: &str = include_str!("../../../bda-model/tests/format-3/labelled-deaths.json");

fn column<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let place = rows.next().unwrap().iter().position(|each| *each == name).unwrap();
    rows.map(|row| row[place]).collect()
}

#[test]
fn a_model_remembers_its_labelled_deaths_and_gives_them_no_readings() {
    let folder = Folder::new().with("truth.json", MARKERS);
    folder.run("simulate truth.json --sequences 80 --length 12 -o d.csv");
    let data = "d.csv --column y --sequence sequence --time time --labels status";
    let fit =
        folder.json(&format!("fit hmm {data} --states 3 --continuous --exact dead -o m.json"));
    assert_eq!(fit["model"]["state_names"][2], "dead");
    assert_eq!(fit["model"]["emissions"][0]["states"][2], Value::Null);
    let score = folder.json("score m.json d.csv --initial fitted");
    assert_near(&score, "/ln_likelihood", fit["ln_likelihood"].as_f64().unwrap(), 1e-8);

    let deaths = |table: &str| Vec::from_iter(column(table, "state").iter().map(|s| *s == "dead"));
    let truth = deaths(&folder.read("d.csv"));
    assert!(truth.iter().filter(|is_dead| **is_dead).count() > 20);
    assert_eq!(deaths(&folder.run("decode m.json d.csv")), truth);
    let drawn = folder.run("simulate m.json --sequences 40 --length 20");
    let is_unread = Vec::from_iter(column(&drawn, "y").iter().map(|y| *y == "NA"));
    assert_eq!(deaths(&drawn), is_unread);
}

/// Each of 60 subjects waits in `a` and then in `b`, for times that add up to 180 and 300.
fn event_history() -> String {
    let subject = |id: usize| {
        let first = [0.5, 2.5, 6.0][id % 3];
        let second = [1.0, 3.0, 4.0, 12.0][id % 4];
        format!("{id},0,a\n{id},{first},b\n{id},{},c\n", first + second)
    };
    "id,t,s\n".to_owned() + &(0..60).map(subject).collect::<String>()
}

#[test]
fn rows_at_the_moments_of_the_moves_give_moves_over_time_at_risk() {
    let folder = Folder::new().with("d.csv", event_history());
    let fit = "fit markov d.csv --column s --sequence id --time t --continuous";
    folder.refuses(fit, 2, &["--exact all"]);
    let events = folder.json(&format!("{fit} --exact all -o m.json"));
    assert_near(&events, "/model/rates/0/1", 60.0 / 180.0, 1e-6);
    assert_near(&events, "/model/rates/1/2", 60.0 / 300.0, 1e-6);
    let expected = 60.0 * (f64::ln(1.0 / 3.0) + f64::ln(0.2) - 2.0);
    assert_near(&folder.json("score m.json d.csv"), "/ln_likelihood", expected, 1e-6);
    folder.run(&format!("{fit} --exact none"));
    folder.run("simulate m.json --sequences 500 -o drawn.csv");
    let check = folder.json("check m.json drawn.csv --sequence sequence");
    assert_near(&check, "/residuals/waiting time/mean", 0.0, 0.1);
    assert_near(&check, "/residuals/waiting time/sd", 1.0, 0.1);
}

#[test]
fn the_time_to_absorption_is_the_mean_of_each_sequences_own() {
    // Three quarters of those in group 1 are still alive when the study ends, at time 3.
    let subject = |id: usize| match id % 8 {
        0..4 => format!("{id},0,0,alive\n{id},2,0,dead\n"),
        4 => format!("{id},0,1,alive\n{id},1,1,dead\n"),
        _ => format!("{id},0,1,alive\n{id},3,1,alive\n"),
    };
    let rows = "id,t,g,s\n".to_owned() + &(0..80).map(subject).collect::<String>();
    let options = "--sequence id --time t --continuous --exact dead --transition-predictors g";
    let fit =
        Folder::new().with("d.csv", rows).json(&format!("fit markov d.csv --column s {options}"));
    assert_near(&fit, "/absorption/0/mean_steps", (2.0 + 10.0) / 2.0, 1e-3);
}

#[test]
fn a_symbol_names_the_exact_state_of_a_hidden_model() {
    let data = "patients.csv --column state --sequence patient --time years";
    let options = "--states 3 --continuous --exact dead --starts 4";
    let fit = Folder::new().json(&format!("fit hmm {data} {options}"));
    assert_eq!(fit["model"]["exact"], json!([2]));
    assert_near(&fit, "/model/emissions/0/states/2/probabilities/0", 1.0, 1e-9);
}

#[test]
fn sequences_that_end_within_the_rows_conditioned_on_are_not_counted() {
    // Those that reach a third row have 1, 2 and 4 chances to end from there on.
    let lengths = [1, 1, 2, 2, 2, 3, 4, 6];
    let rows = lengths.iter().enumerate().flat_map(|(id, &length)| {
        (0..length).map(move |step| format!("{id},{}\n", (7 * step + id) % 5))
    });
    let folder = Folder::new().with("d.csv", "id,y\n".to_owned() + &rows.collect::<String>());
    let fit =
        folder.json("fit hmm d.csv --column y --sequence id --states 1 --ends --condition-on 3");
    assert_near(&fit, "/model/ends/0", 3.0 / 7.0, 1e-4);
}
