//! `bda posterior` and `bda compare`.

use crate::harness::{Folder, assert_near};

#[test]
fn inline_rows_and_totals_give_one_posterior() {
    let folder = Folder::new()
        .with("flips.csv", "ok\nyes\nno\nyes\nNA\nyes\n")
        .with("totals.csv", "y,n\n2,3\n1,1\n");
    for data in ["3/4", "2/3 1/1", "flips.csv", "totals.csv --trials n"] {
        let found = folder.json(&format!("posterior binomial {data} --above 0.5 --predict 2"));
        assert_eq!(found["posterior"].to_string(), r#"{"family":"beta","a":4.0,"b":2.0}"#);
        assert_near(&found, "/probability_above", 26.0 / 32.0, 1e-14);
        assert_near(&found, "/predictive/probabilities/2", 4.0 / 6.0 * 5.0 / 7.0, 1e-14);
    }
}

#[test]
fn the_evidence_is_of_the_data_as_given() {
    let folder = Folder::new()
        .with("raw.csv", "vote\na\nb\na\na\n")
        .with("table.csv", "vote,n\nb,1\na,2\na,1\n");
    let evidence = |arguments: &str| {
        folder.json(&format!("posterior {arguments}"))["ln_evidence"].as_f64().map(f64::exp)
    };
    for (arguments, expected) in [
        ("binomial 3/4", 0.2),
        ("binomial 1,0,1,1", 0.05),
        ("categorical table.csv --counts n", 0.2),
        ("categorical a=3 b=1", 0.2),
        ("categorical raw.csv", 0.05),
        ("poisson 0/3 --prior gamma(1,1)", 0.25),
        ("binomial", 1.0),
    ] {
        assert!((evidence(arguments).unwrap() - expected).abs() < 1e-14, "{arguments}");
    }
    assert_eq!(evidence("poisson 3/2"), None);
}

#[test]
fn longleys_certified_coefficients() {
    let folder = Folder::new();
    let found = folder.json("posterior regression longley.csv --column employed");
    assert_near(&found, "/parameters/intercept/mean", -3_482_258.634_595_82, 1e-4);
    assert_near(&found, "/parameters/year/median", 1_829.151_464_613_55, 1e-7);
    assert_near(&found, "/predictive/median", 65_317.0, 1e-7);
    let shrunk =
        folder.json("posterior regression longley.csv --column employed --prior g-prior(3)");
    assert_near(&shrunk, "/parameters/year/median", 0.75 * 1_829.151_464_613_55, 1e-7);
}

#[test]
fn errors_name_the_value_and_its_place() {
    let folder = Folder::new()
        .with("d.csv", "y,n,e,twice,g\n3,5,1,10,a\n11,10,0,20,b\n-2,4,,8,\n1,7,2,14,a\n");
    for (arguments, status, words) in [
        ("posterior binomial 11/10", 1, &["11", "10"][..]),
        ("posterior binomial d.csv --column twice --trials n", 1, &["line 2", "10", "'n' is 5"]),
        ("posterior binomial d.csv --column n", 1, &["line 2", "--trials"]),
        ("posterior poisson d.csv --column y", 1, &["line 4", "'y'", "-2"]),
        ("posterior poisson d.csv --column n --exposure e", 1, &["line 3", "'e' is 0"]),
        ("posterior poisson 3/0", 1, &["3/0", "exposure"]),
        ("posterior regression d.csv --column y --predictors twice,n", 1, &["'n'", "collinear"]),
        ("posterior normal 5", 1, &["improper"]),
        ("posterior poisson", 1, &["improper", "--prior"]),
        ("posterior binomial 1/2 --prior beta(-1,1)", 1, &["-1"]),
        ("posterior binomial 1/2 --prior gamma(1,1)", 2, &["gamma", "beta(a,b)"]),
        ("posterior binomial 1/2 --predict 2.5", 2, &["2.5"]),
        ("posterior normal d.csv --column y --trials n", 2, &["--trials"]),
        ("posterior categorical a=1 b=2 --prior dirichlet(1,2,3)", 1, &["3 values"]),
        ("compare binomial A=1/2", 1, &["two groups"]),
        ("compare binomial A=1/2 B=3/2", 1, &["'B'", "3/2"]),
        ("compare binomial A=1/2 A=1/2", 2, &["twice"]),
        ("compare poisson d.csv --column n --group g", 1, &["line 4", "'g'"]),
    ] {
        folder.refuses(arguments, status, words);
    }
}

#[test]
fn groups_from_a_file_keep_their_order() {
    let folder = Folder::new().with("d.csv", "arm,won\nz,1\na,0\n");
    for data in ["d.csv --group arm", "z=1/1 a=0/1"] {
        let found = folder.json(&format!("compare binomial {data}"));
        assert_eq!(found["groups"][0]["name"], "z");
        assert_near(&found, "/groups/0/probability_best", 5.0 / 6.0, 1e-10);
        assert_near(&found, "/groups/0/expected_loss", 1.0 / 30.0, 1e-10);
        assert_near(&found, "/difference/mean", -1.0 / 3.0, 1e-10);
    }
}

#[test]
fn each_command_draws_what_it_names() {
    let folder = Folder::new();
    for (arguments, label) in [
        ("posterior binomial 3/4 --predict 9", "successes in 9 more"),
        (
            "posterior multivariate-normal us_economy.csv --column growth,inflation",
            "variance.growth",
        ),
        ("compare normal us_economy.csv --column inflation --group direction", "down"),
    ] {
        folder.run(&format!("{arguments} --plot out.svg"));
        assert!(folder.read("out.svg").contains(label), "{arguments}");
    }
}

#[test]
fn a_comma_inside_a_number_is_not_taken_for_two_rows() {
    let folder = Folder::new();
    for data in ["poisson 30/1,000", "poisson 3/2,5", "binomial 1,000/2000"] {
        folder.refuses(&format!("posterior {data}"), 1, &["a comma separates rows"]);
    }
    assert_near(&folder.json("posterior poisson 3/2,5/1"), "/posterior/rate", 3.0, 0.0);
}

#[test]
fn json_counts_the_rows_and_the_missing_values_of_a_file() {
    let json = Folder::new().with("d.csv", "y\n1\nNA\n4\n").json("posterior poisson d.csv");
    assert_eq!([&json["rows"], &json["missing"]], [3, 1]);
}

#[test]
fn a_difference_that_floats_cannot_resolve_is_left_out() {
    let json = Folder::new().json("compare binomial A=0/10 B=10/10 --prior beta(0.001,0.001)");
    assert_near(&json, "/groups/1/probability_best", 1.0, 1e-9);
    assert!(json["difference"].is_null());
}

#[test]
fn inline_data_may_start_with_a_minus_sign() {
    let folder = Folder::new();
    folder.refuses("posterior poisson -3/2 --prior gamma(1,1)", 1, &["'-3/2'", "count is -3"]);
    assert_near(
        &folder.json("posterior normal -1.5,2.5 -4"),
        "/parameters/mean/median",
        -1.0,
        1e-9,
    );
    let at = "posterior regression longley.csv --column employed --predictors gnp,year --at -1,2";
    assert!(folder.json(at)["predictive"]["mean"].is_number());
}

#[test]
fn a_header_that_may_be_a_row_is_named() {
    let folder = Folder::new().with("w.csv", "north\nsouth\nsouth\neast\n");
    folder.refuses("posterior categorical w.csv", 0, &["line 1, 'north', is taken for the header"]);
    assert!(folder.run("posterior categorical w.csv").contains("under the header 'north'"));
}

#[test]
fn effects_are_measured_against_the_control() {
    let found = Folder::new().json("compare binomial new=340/10000 old=300/10000 --control old");
    assert_near(&found, "/groups/0/difference/mean", 40.0 / 10_002.0, 1e-9);
    assert_near(&found, "/difference/mean", 40.0 / 10_002.0, 1e-9);
    assert_near(&found, "/groups/0/lift/mean", 341.0 / 10_002.0 * 10_001.0 / 300.0 - 1.0, 1e-7);
    assert!(found["groups"][1].get("lift").is_none());
    Folder::new().refuses("compare binomial a=1/2 b=1/3 --control c", 2, &["'c'", "'a'"]);
}

#[test]
fn overdispersed_counts_are_compared_as_such() {
    let groups = "a=0,31,2,0,12,1,5,0 b=0,1,55,3,0,19,2,9";
    Folder::new().refuses(&format!("compare poisson {groups}"), 1, &["negative-binomial"]);
    assert_near(
        &Folder::new().json(&format!("compare negative-binomial {groups}")),
        "/groups/1/probability_best",
        0.75,
        0.1,
    );
}

#[test]
fn revenue_is_compared_by_its_mean() {
    let line = |row: usize| {
        format!(
            "{},{}\n",
            ["a", "b"][row % 2],
            if row % 20 < 2 { (30 + row % 17) * (1 + row % 2) } else { 0 }
        )
    };
    let folder = Folder::new()
        .with("d.csv", "page,spent\n".to_owned() + &(0..4000).map(line).collect::<String>());
    for family in ["log-normal --zeros", "normal"] {
        let found = folder.json(&format!("compare {family} d.csv --group page --control a"));
        assert_near(&found, "/groups/0/median", 3.8, 0.05);
        assert_near(&found, "/groups/1/lift/median", 1.0, 0.03);
    }
    folder.refuses("compare log-normal d.csv --group page", 1, &["--zeros"]);
}
