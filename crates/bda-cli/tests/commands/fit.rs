//! `bda fit`.

use serde_json::json;

use crate::harness::{Folder, assert_near};
use crate::models::{cells, folder};

#[test]
fn a_fit_saves_the_model_that_it_scores() {
    let folder = folder();
    let fit = folder.json("fit hmm step.csv --column x --states 2 -o m.json");
    assert_near(&fit, "/model/emissions/0/states/1/mean", 10.0, 1e-9);
    assert_near(&fit, "/model/transitions/0/1", 0.25, 1e-6);
    assert_near(&fit, "/standard_errors/emissions/0/states/0/mean", 0.5, 1e-3);
    assert_eq!(
        (&fit["n_parameters"], &fit["n_rows"], &fit["stop"]),
        (&json!(7), &json!(8), &json!("converged"))
    );
    let score = folder.json("score m.json step.csv --initial fitted");
    assert_near(&score, "/ln_likelihood", fit["ln_likelihood"].as_f64().unwrap(), 1e-12);
    let hedged = folder.json("score m.json step.csv");
    assert_near(
        &hedged,
        "/ln_likelihood",
        fit["ln_likelihood"].as_f64().unwrap() + 0.75_f64.ln(),
        1e-6,
    );
}

#[test]
fn labels_name_the_states() {
    let folder = folder();
    let fit = folder.json("fit hmm step.csv --column x --labels label -o m.json");
    assert_eq!(fit["model"]["state_names"], json!(["hi", "lo"]));
    assert_eq!(cells(&folder.run("decode m.json step.csv"), "state")[2..5], ["lo", "lo", "hi"]);
}

#[test]
fn labels_follow_the_topology_and_leave_room_for_another_state() {
    let folder = folder().with("one.csv", "x,l\n0,a\n2,a\n1,\n9,\n11,\n10,\n");
    let ordered = folder.json("fit hmm step.csv --column x --labels label --topology left-right");
    assert_eq!(ordered["model"]["state_names"], json!(["lo", "hi"]));
    assert_eq!(
        folder.json("fit hmm one.csv --labels l")["model"]["state_names"],
        json!(["a", "2"])
    );
}

#[test]
fn a_mixture_takes_a_weight_for_each_row() {
    let fit = folder().json("fit mixture step.csv --column x --components 2 --weights w");
    assert_near(&fit, "/model/weights/1", 0.75, 1e-9);
}

#[test]
fn a_start_gives_the_columns_and_the_held_values() {
    let fit = folder()
        .json("fit hmm step.csv --init two.json --fix x.mean.2 --column x:normal(shared=sd)");
    assert_near(&fit, "/model/emissions/0/states/1/mean", 9.0, 0.0);
    assert_near(&fit, "/model/emissions/0/states/0/sd", 1.5_f64.sqrt(), 1e-6);
}

#[test]
fn a_prior_reaches_its_column() {
    let folder = folder();
    let fit = "fit hmm step.csv --column x:poisson --states 1 --prior x=gamma(shape=7,rate=2)";
    assert_near(
        &folder.json(&format!("{fit} --method map")),
        "/model/emissions/0/states/0/rate",
        5.0,
        1e-12,
    );
    let sampled = folder.json(&format!("{fit} --method gibbs --draws 2000 --save-draws d.csv"));
    assert_near(&sampled, "/model/emissions/0/states/0/rate", 5.1, 0.08);
    assert_eq!(cells(&folder.read("d.csv"), "x.rate.1").len(), 2000);
}

#[test]
fn a_chain_lists_its_transitions() {
    let fit =
        folder().with("s.csv", "s\na\na\nb\na\nb\n").json("fit markov s.csv --prior dirichlet(1)");
    let second = &fit["transitions"][1];
    assert_eq!((&second["context"], &second["next"]), (&json!(["a"]), &json!("b")));
    assert_near(second, "/probability", 0.6, 1e-12);
}

#[test]
fn the_nile_has_the_published_local_level() {
    let fit = folder().json("fit state-space nile.csv --column volume");
    assert_near(&fit, "/model/observation_covariance/0/0", 15_099.0, 5.0);
}

/// Harvey and Koopman's auxiliary residuals find the dam of 1899 and the drought of 1913. With the
/// dam as a predictor the level is constant, so the effect is a difference of two means.
#[test]
fn the_nile_has_a_shift_that_a_predictor_takes_up() {
    let folder = folder();
    folder.run("fit state-space nile.csv --column volume --time year -o m.json");
    let nile = folder.read("nile.csv");
    // Its own shift is 3.2 standard errors, which is too common by chance to be reported.
    let lowered = nile.lines().skip(1).map(|line| {
        let (year, volume) = line.split_once(',').unwrap();
        let drop = if year >= "1899" { 100.0 } else { 0.0 };
        format!("{year},{}\n", volume.parse::<f64>().unwrap() - drop)
    });
    let folder = folder.with("low.csv", format!("year,volume\n{}", lowered.collect::<String>()));
    let found = &folder.json("check m.json low.csv")["interventions"];
    assert_eq!([&found[0]["kind"], &found[0]["time"]], ["level-shift", "1899"]);

    let rows = nile
        .lines()
        .skip(1)
        .enumerate()
        .map(|(row, line)| format!("{line},{}\n", u8::from(row >= 28)));
    let folder = folder
        .with("dam.csv", format!("year,volume,dam\n{}", rows.collect::<String>()))
        .with("next.csv", "dam\n1\n");
    let fit = folder.json("fit state-space dam.csv --column volume:normal(predictors=dam)");
    assert_near(&fit, "/variances/level/estimate", 0.0, 0.0);
    assert_near(&fit, "/coefficients/dam/estimate", 849.972 - 1097.75, 1e-3);
    folder.run("fit state-space dam.csv --column volume:normal(predictors=dam) -o m.json");
    let forecast = folder.json("forecast m.json dam.csv --steps 1 --future next.csv");
    assert_near(&forecast, "/steps/0/columns/volume/mean", 849.972, 1e-3);
    assert!(
        folder.run("decode m.json dam.csv").starts_with("row,level,regression,signal,level_sd")
    );
    assert_near(
        &folder.json("fit state-space dam.csv --init m.json --fix level"),
        "/n_parameters",
        1.0,
        0.0,
    );
}

#[test]
fn faults_name_their_cause() {
    let folder = folder().with("n.csv", "n\n3\n5\n-7\n1\n");
    folder.refuses("fit hmm n.csv --column n:poisson", 1, &["n.csv", "line 4", "'n'", "-7"]);
    folder.refuses("fit hmm step.csv --column x --weights w", 1, &["line 6", "'w'", "--sequence"]);
    folder.refuses("fit hmm us_economy.csv --column date", 1, &["'date'", "categorical"]);
    folder.refuses("fit hmm step.csv", 2, &["--column", "'label'"]);
    folder.refuses("fit hmm n.csv --column n:cauchy", 2, &["cauchy", "student-t"]);
    folder.refuses("fit hmm n.csv --states 1000000000", 2, &["--states", "limit"]);
    folder.refuses("fit hmm n.csv --prior n=gamma(1,1)", 2, &["--method"]);
    folder.refuses("fit mixture step.csv --init two.json", 1, &["hidden Markov"]);
}

#[test]
fn a_failed_fit_leaves_the_old_file() {
    let folder = folder().with("m.json", "old");
    folder.refuses("fit hmm step.csv --column y -o m.json", 1, &["'y'"]);
    assert_eq!(folder.read("m.json"), "old");
}

#[test]
fn every_kind_of_model_is_reported_applied_and_drawn() {
    let folder = folder();
    for (fit, words) in [
        ("hmm --column growth --column direction --starts 2", "long-run share"),
        ("hmm --column inflation:normal(lags=1) --starts 2", "lag 1"),
        ("hmm --column growth --method gibbs --draws 200 --starts 2", "R-hat"),
        (
            "mixture --column growth,inflation:multivariate-normal --starts 2",
            "covariance growth, inflation",
        ),
        ("markov --column direction --order 0..2", "down → up"),
        ("state-space --column unemployment --structure trend", "local linear trend"),
    ] {
        let report =
            folder.run(&format!("fit {fit} us_economy.csv --time date -o m.json --plot p.svg"));
        assert!(report.contains(words) && report.contains("202 rows"), "{report}");
        for verb in
            ["check m.json us_economy.csv", "forecast m.json us_economy.csv", "simulate m.json"]
        {
            std::fs::remove_file(folder.path("p.svg")).unwrap();
            folder.run(&format!("{verb} --plot p.svg"));
            assert!(folder.read("p.svg").contains("<polyline"), "{fit}: {verb}");
        }
        assert_eq!(folder.run("filter m.json us_economy.csv").lines().count(), 203);
    }
}

#[test]
fn absorbing_states_are_found_or_declared_and_unsupported_rows_marked() {
    let ends = (0..8).map(|id| format!("{id},a,0\n{id},a,1\n{id},dead,{}\n", 8 + id % 2));
    let folder = folder()
        .with("many.csv", format!("id,s,x\n{}", ends.collect::<String>()))
        .with("one.csv", "s,x\na,0\na,1\na,0\ndead,1\n");
    // The chain adds its prior's count of 1 to the 8 stays and the 8 deaths.
    for fit in ["markov --column s", "hmm --column x:poisson --labels s"] {
        let found = folder.json(&format!("fit {fit} many.csv --sequence id"));
        assert_eq!((&found["absorbing"], &found["unsupported"]), (&json!(["dead"]), &json!([])));
        assert_near(&found, "/absorption/0/mean_steps", 2.0, 1e-9);
        assert_near(&found, "/absorption/0/probabilities/dead", 1.0, 1e-12);
        for doubtful in ["one.csv", "many.csv --sequence id --only-declared-absorbing"] {
            assert_eq!(
                folder.json(&format!("fit {fit} {doubtful}"))["unsupported"],
                json!(["dead"])
            );
            assert!(folder.run(&format!("fit {fit} {doubtful}")).contains("no data"));
        }
        assert!(
            folder.run(&format!("fit {fit} one.csv --absorbing dead")).contains("ends in dead")
        );
        folder.refuses(&format!("fit {fit} one.csv --absorbing a"), 1, &["line 5", "absorbing"]);
        folder.refuses(&format!("fit {fit} one.csv --absorbing gone"), 2, &["'gone'", "'dead'"]);
    }
}

#[test]
fn every_name_of_a_draw_can_be_held() {
    let folder = folder();
    let fit = "fit hmm us_economy.csv --column growth,inflation:multivariate-normal --starts 1";
    folder.run(&format!("{fit} --method gibbs --draws 16 --save-draws d.csv -o m.json"));
    let draws = folder.read("d.csv");
    let names = csv::Reader::from_reader(draws.as_bytes()).headers().unwrap().clone();
    let holds: Vec<_> = names.iter().skip(2).map(|name| format!("--fix {name}")).collect();
    let held = folder.json(&format!("fit hmm us_economy.csv --init m.json {}", holds.join(" ")));
    assert_eq!(held["n_parameters"], 0);
    let part = "fit hmm us_economy.csv --init m.json --fix";
    assert_eq!(folder.json(&format!("{part} initial,growth,inflation.mean"))["n_parameters"], 8);
    assert_eq!(folder.json(&format!("{part} initial,inflation.mean"))["n_parameters"], 10);
    assert_eq!(folder.json(&format!("{part} growth,inflation.mean.1.2"))["n_parameters"], 12);
    folder.refuses(&format!("{part} growth.mean.3"), 2, &["'growth.mean.3'", "transitions.1"]);
}

#[test]
fn names_and_options_may_hold_punctuation() {
    let rows = (0..9).map(|row| format!("{},{},{}\n", row * row % 7, row % 4, row % 3));
    let folder = folder().with("p.csv", format!("x:y,7,v+w\n{}", rows.collect::<String>()));
    let fit = folder.json(r#"fit hmm p.csv --states 1 --column "x:y":normal(predictors=7+"v+w")"#);
    assert_eq!(fit["model"]["emissions"][0]["predictors"], json!(["7", "v+w"]));
    folder.refuses("fit hmm p.csv --column 7:normal(lag=1)", 2, &["lag=1", "lags"]);
}

#[test]
fn standard_errors_are_given_when_asked_for() {
    // One normal state has the errors σ/√n and σ/√(2n).
    let fit = Folder::new()
        .json("fit hmm nile.csv --column volume --states 1 --em-steps 1 --standard-errors");
    let sd = fit["model"]["emissions"][0]["states"][0]["sd"].as_f64().unwrap();
    assert_near(&fit, "/standard_errors/emissions/0/states/0/mean", sd / 10.0, 1e-3);
    assert_near(&fit, "/standard_errors/emissions/0/states/0/sd", sd / 200_f64.sqrt(), 1e-3);
    Folder::new().refuses(
        "fit hmm nile.csv --column volume --method vb --standard-errors",
        2,
        &["intervals"],
    );
}

#[test]
fn an_em_step_is_one_of_baum_and_welch() {
    let start = json!({"format": 1, "model": "mixture", "weights": [0.5, 0.5], "emissions": [
        {"family": "poisson", "columns": ["n"], "states": [{"rate": 1}, {"rate": 3}]}]});
    let folder = Folder::new().with("m.json", start.to_string()).with("x.csv", "n\n0\n1\n4\n");
    let fit = folder.json("fit mixture x.csv --init m.json --em-steps 1");
    let shares = [0, 1, 4].map(|count| 1.0 / (1.0 + 3_f64.powi(count) * (-2_f64).exp()));
    let total: f64 = shares.iter().sum();
    assert_near(&fit, "/model/weights/0", total / 3.0, 1e-12);
    assert_near(
        &fit,
        "/model/emissions/0/states/0/rate",
        (shares[1] + 4.0 * shares[2]) / total,
        1e-12,
    );
}

#[test]
fn a_state_with_components_is_a_mixture() {
    let folder = Folder::new()
        .with("x.csv", format!("x\n{}", "-1.5\n0.25\n1.25\n39\n40.5\n40.5\n".repeat(3)));
    let fit = folder.json("fit hmm x.csv --column x:normal(components=2) --states 1");
    let parts = fit["model"]["emissions"][0]["states"][0]["components"].as_array().unwrap();
    let mut means: Vec<_> = parts.iter().map(|part| part["mean"].as_f64().unwrap()).collect();
    means.sort_by(f64::total_cmp);
    assert!(means[0].abs() < 1e-6 && (means[1] - 40.0).abs() < 1e-6, "{means:?}");
    assert_near(&fit, "/moments/x/0/mean", 20.0, 1e-6);
}

#[test]
fn zeros_have_a_probability_of_their_own() {
    let folder = Folder::new().with("x.csv", "x\n0\n1.25\n0\n2.5\n5.25\n");
    let fit = folder.json("fit hmm x.csv --column x:gamma(zeros=true) --states 1");
    assert_near(&fit, "/model/emissions/0/states/0/zero_probability", 0.4, 1e-9);
    assert_near(&fit, "/moments/x/0/mean", 1.8, 1e-6);
}

#[test]
fn a_covariance_takes_the_form_asked_for() {
    let folder = Folder::new().with("x.csv", "a,b\n-3,-6\n-1,2\n1,-2\n3,6\n");
    for (form, [first, between, second], parameters) in [
        ("full", [5.0, 8.0, 20.0], 5),
        ("diagonal", [5.0, 0.0, 20.0], 4),
        ("spherical", [12.5, 0.0, 12.5], 3),
    ] {
        let fit = folder.json(&format!(
            "fit mixture x.csv --column a,b:multivariate-normal(covariance={form}) --components 1"
        ));
        for (entry, expected) in [("0/0", first), ("0/1", between), ("1/1", second)] {
            assert_near(
                &fit,
                &format!("/model/emissions/0/states/0/covariance/{entry}"),
                expected,
                1e-9,
            );
        }
        assert_eq!(fit["n_parameters"], parameters, "{form}");
    }
}
