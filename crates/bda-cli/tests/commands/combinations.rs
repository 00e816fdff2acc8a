//! Families and chains that are made of several parts. The figures are those of statsmodels, or are counted here.

use std::collections::HashMap;

use serde_json::Value;

use crate::harness::{Folder, assert_near};

const STATE: &str = "/model/emissions/0/states/0";
const VAR: &str = "fit hmm us_economy.csv --states 1 --column growth,inflation:multivariate-normal(lags=2,predictors=interest)";

fn number(fit: &Value, pointer: &str) -> f64 {
    fit.pointer(pointer).and_then(Value::as_f64).expect(pointer)
}

#[test]
fn a_vector_autoregression_is_that_of_least_squares() {
    let fit = Folder::new().json(VAR);
    assert_near(&fit, "/ln_likelihood", -958.988_921_84, 1e-6);
    assert_near(&fit, &format!("{STATE}/intercept/0"), 2.279_923_32, 1e-7);
    assert_near(&fit, &format!("{STATE}/coefficients/0/3"), -0.282_168_2, 1e-7);
    assert_near(&fit, &format!("{STATE}/coefficients/1/4"), 0.338_573_7, 1e-7);
}

#[test]
fn with_one_state_its_variational_and_sampled_posteriors_agree() {
    // The variational posterior is then the exact one, and its weak prior leaves it near least squares.
    let folder = Folder::new();
    let exact = folder.json(&format!("{VAR} --method vb"));
    let sampled = folder.json(&format!("{VAR} --method gibbs --draws 800"));
    assert_near(&exact, &format!("{STATE}/coefficients/1/4"), 0.3386, 0.01);
    for (value, within) in [("coefficients/1/4", 0.012), ("covariance/0/0", 0.15)] {
        let pointer = format!("{STATE}/{value}");
        assert_near(&sampled, &pointer, number(&exact, &pointer), within);
    }
}

#[test]
fn symbols_with_predictors_are_a_multinomial_logit() {
    let fit = Folder::new()
        .json("fit hmm patients.csv --states 1 --column state:categorical(predictors=years)");
    assert_near(&fit, "/ln_likelihood", -553.315_819_22, 1e-6);
    assert_near(&fit, &format!("{STATE}/coefficients/1/0"), -0.261_186, 1e-5);
}

#[test]
fn ordered_symbols_are_a_cumulative_logit() {
    let column = "state:ordinal(order=well+ill+dead,predictors=years+age)";
    let fit = Folder::new().json(&format!("fit hmm patients.csv --states 1 --column {column}"));
    assert_near(&fit, "/ln_likelihood", -551.042_447_73, 1e-6);
    assert_near(&fit, &format!("{STATE}/coefficients/0"), 0.275_699, 1e-4);
    assert_near(&fit, &format!("{STATE}/thresholds/1"), 4.695_242, 1e-3);
    assert_near(&fit, "/standard_errors/emissions/0/states/0/coefficients/0", 0.033_758, 1e-4);
}

#[test]
fn ordinal_numbers_are_in_their_numerical_order() {
    let rows = "y,x\n2,0\n9,1\n10,3\n2,2\n9,0\n10,1\n9,3\n";
    let folder = Folder::new().with("y.csv", rows);
    let fit = folder.json("fit hmm y.csv --states 1 --column y:ordinal(predictors=x)");
    assert_eq!(fit["model"]["emissions"][0]["symbols"], serde_json::json!(["2", "9", "10"]));
}

#[test]
fn a_negative_binomial_takes_an_exposure() {
    let folder = Folder::new();
    let strikes = folder.read("strikes.csv");
    let rows =
        strikes.lines().skip(1).enumerate().map(|(row, line)| format!("{line},{}", 1 + row % 3));
    let folder =
        folder.with("e.csv", format!("duration,production,e\n{}", Vec::from_iter(rows).join("\n")));
    let column = "duration:negative-binomial(exposure=e,predictors=production)";
    let fit = folder.json(&format!("fit hmm e.csv --states 1 --column {column}"));
    assert_near(&fit, "/ln_likelihood", -296.499_602_35, 1e-5);
    assert_near(&fit, &format!("{STATE}/r"), 1.0 / 1.120_770, 1e-3);
}

#[test]
fn hamiltons_form_takes_predictors() {
    let column = "growth:normal(lags=1,centred=true,shared=lags,predictors=inflation)";
    let fit = Folder::new()
        .json(&format!("fit hmm us_economy.csv --initial stationary --column {column}"));
    assert_near(&fit, "/ln_likelihood", -507.810_498_92, 1e-4);
    assert_near(&fit, &format!("{STATE}/coefficients/0"), 0.270_177, 1e-3);
}

#[test]
fn a_chain_of_order_two_with_ends_has_the_likelihood_of_its_counts() {
    let folder = Folder::new();
    let visits = folder.read("visits.csv");
    let rows = Vec::from_iter(visits.lines().skip(1).filter_map(|line| line.split_once(',')));
    let mut counts: HashMap<[&str; 2], HashMap<&str, f64>> = HashMap::new();
    for visit in rows.chunk_by(|one, next| one.0 == next.0) {
        let pages = Vec::from_iter(visit.iter().map(|row| row.1).chain(["the end"]));
        for three in pages.windows(3) {
            *counts.entry([three[0], three[1]]).or_default().entry(three[2]).or_default() += 1.0;
        }
    }
    let of_context = |next: &HashMap<&str, f64>| {
        let total: f64 = next.values().sum();
        next.values().map(|count| count * (count / total).ln()).sum::<f64>()
    };
    let fit = folder
        .json("fit markov visits.csv --column page --sequence visit --order 2 --ends -o m.json");
    let expected = counts.values().map(of_context).sum();
    assert_near(&fit, "/ln_likelihood", expected, 1e-6);
    assert_near(&folder.json("score m.json visits.csv"), "/ln_likelihood", expected, 1e-6);
}

#[test]
fn stays_that_are_seen_are_a_poisson_regression_on_their_first_rows() {
    // Where x is 0, the stays of `a` last 1 + 2 and 1 + 4 rows. Where it is 1, they last 1 + 5 and 1 + 7.
    let mut rows = String::from("y,x,state\n");
    for (first, length) in [(0, 3), (1, 6), (0, 5), (1, 8)] {
        for row in 0..length {
            rows += &format!("{},{},a\n", row % 3, if row == 0 { first } else { row % 2 });
        }
        rows += &format!("7,{},b\n9,0,b\n8,1,b\n", length % 2);
    }
    let folder = Folder::new().with("s.csv", rows);
    let fit = folder.json("fit hmm s.csv --column y --labels state --stays poisson(predictors=x)");
    assert_near(&fit, "/model/stays/states/0/intercept", 3.0_f64.ln(), 1e-4);
    assert_near(&fit, "/model/stays/states/0/coefficients/0", 2.0_f64.ln(), 1e-4);
}

#[test]
fn each_slope_of_where_a_stay_leads_has_its_own_standard_error() {
    let truth = r#"{"format": 3, "model": "hmm", "initial": [0.4, 0.3, 0.3],
        "transitions": [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]],
        "transition_predictors": [{"column": "x", "slopes": [[0, 0, 1], [0, 0, -1], [0, 1, 0]]}],
        "stays": {"family": "poisson", "states": [{"rate": 2}, {"rate": 2}, {"rate": 2}]},
        "emissions": [{"family": "normal", "columns": ["y"],
            "states": [{"mean": 0, "sd": 1}, {"mean": 6, "sd": 1}, {"mean": 12, "sd": 1}]}]}"#;
    let x: String = (0..1100).map(|row| format!("{}\n", 2.0 * f64::from(row).sin())).collect();
    let folder = Folder::new().with("truth.json", truth).with("x.csv", format!("x\n{x}"));
    folder.run("simulate truth.json --length 1100 --future x.csv -o y.csv");
    // The searches number the states in different ways before they are put in order.
    for seed in 0..3 {
        let chain = "--stays poisson --transition-predictors x";
        let fit = folder
            .json(&format!("fit hmm y.csv --column y --states 3 {chain} --starts 3 --seed {seed}"));
        for (place, slope) in [("0/2", 1.0), ("1/2", -1.0), ("2/1", 1.0)] {
            let pointer = format!("transition_predictors/0/slopes/{place}");
            let error = number(&fit, &format!("/standard_errors/{pointer}"));
            assert_near(&fit, &format!("/model/{pointer}"), slope, 3.0 * error);
        }
    }
}

#[test]
fn one_column_of_a_joint_family_names_only_its_own_values() {
    let folder = Folder::new();
    let fit = "fit hmm us_economy.csv --states 1 --column growth,inflation:multivariate-normal(covariance=diagonal";
    let free = folder.json(&format!("{fit})"));
    let held = folder.json(&format!("{fit}) --fix inflation.mean.1=0"));
    let growth = format!("{STATE}/mean/0");
    assert_near(&held, &growth, number(&free, &growth), 1e-4);
    assert_near(&held, &format!("{STATE}/mean/1"), 0.0, 0.0);

    let held = folder.json(&format!("{fit},lags=1) --fix inflation.coefficients.1.2=0.25"));
    assert_near(&held, &format!("{STATE}/coefficients/1/1"), 0.25, 0.0);
    assert_eq!(held["n_parameters"], 7);
}

#[test]
fn a_move_that_is_only_conditioned_on_leaves_the_rest_possible() {
    // Only the first sequence moves from `c` to `a`. After the first two rows of each, `a` leads twice to `b`
    // and once to itself, and the other moves are certain.
    let rows = "id,s\n1,c\n1,a\n1,a\n1,b\n1,c\n2,a\n2,a\n2,b\n2,c\n2,c\n";
    let folder = Folder::new().with("s.csv", rows);
    let fit =
        "fit markov s.csv --column s --sequence id --condition-on 2 --only-declared-absorbing";
    let fit = folder.json(&format!("{fit} --allow a-b,b-c,c-a"));
    assert_near(&fit, "/ln_likelihood", (4.0_f64 / 27.0).ln(), 1e-4);
    folder.run(
        "fit markov visits.csv --column page --sequence visit --order 1..2 --ends --condition-on 3",
    );
}

#[test]
fn a_symbol_is_absorbing_from_its_first_row_at_any_order() {
    // After two rows of `a`, the next is `b` twice in four times.
    let rows = "id,s\n1,a\n1,a\n1,a\n1,a\n1,b\n2,a\n2,a\n2,b\n";
    let folder = Folder::new().with("s.csv", rows);
    let fit = folder.json("fit markov s.csv --column s --sequence id --order 2 --allow a-b");
    assert_eq!(fit["absorbing"], serde_json::json!(["b"]));
    assert_eq!(fit["unsupported"], serde_json::json!([]));
    let from = fit["absorption"].as_array().unwrap().iter().find(|each| each["from"] == "a a");
    assert_near(from.unwrap(), "/mean_steps", 2.0, 1e-6);
}

#[test]
fn symbols_name_the_moves_and_ends_of_any_order() {
    let folder = Folder::new();
    let fit = "fit markov visits.csv --column page --sequence visit --ends";
    for (order, by_symbol, by_number) in [
        (1, "ends.home", "ends.2"),
        (2, "ends.home.item", "ends.2.3"),
        (2, "transitions.home.home.item", "transitions.2.2.3"),
    ] {
        let [first, second] = [by_symbol, by_number]
            .map(|name| folder.json(&format!("{fit} --order {order} --fix {name}=0.5")));
        assert_eq!(first["model"], second["model"]);
    }
}
