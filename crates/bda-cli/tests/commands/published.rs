//! Figures from books and from other packages, on data that are free to use.

use crate::harness::{Folder, assert_near};

/// Hamilton (1989), Table I, to the further digits that statsmodels gives.
#[test]
fn hamiltons_business_cycle() {
    let column = "growth:normal(lags=4,centred=true,shared=sd+lags)";
    let fit =
        Folder::new().json(&format!("fit hmm gnp.csv --column {column} --initial stationary"));
    assert_near(&fit, "/ln_likelihood", -181.2634, 1e-3);
    for (path, published) in [
        ("transitions/0/0", 0.7550),
        ("transitions/1/1", 0.9049),
        ("emissions/0/states/0/mean", -0.3577),
        ("emissions/0/states/1/mean", -0.3577 + 1.522),
        ("emissions/0/states/0/sd", 0.7690),
        ("emissions/0/states/0/coefficients/0", 0.014),
        ("emissions/0/states/0/coefficients/1", -0.058),
        ("emissions/0/states/0/coefficients/2", -0.247),
        ("emissions/0/states/0/coefficients/3", -0.213),
    ] {
        assert_near(&fit, &format!("/model/{path}"), published, 2e-3);
    }
}

/// Durbin and Koopman (2012), section 2.10.3, which KFAS's manual reproduces.
#[test]
fn the_local_level_of_the_nile() {
    let fit = Folder::new().json("fit state-space nile.csv --column volume");
    assert_near(&fit, "/variances/irregular/estimate", 15099.0, 1.0);
    assert_near(&fit, "/variances/level/estimate", 1469.1, 0.2);
}

/// The manual of msm gives the rates of disease after a heart transplant, and where they lead in ten
/// years.
#[test]
fn the_forecast_in_the_manual_of_msm() {
    let model = r#"{"format":2,"model":"markov","column":"grade","symbols":["a","b","c","d"],
        "initial":[0.5,0,0.5,0],"rates":[[0,0.12787,0,0.04250],[0.22512,0,0.34261,0.04021],
        [0,0.13062,0,0.30648],[0,0,0,0]]}"#;
    for (grade, published) in
        [("a", [0.30941, 0.09750, 0.08787, 0.50522]), ("c", [0.05898, 0.02972, 0.04665, 0.86465])]
    {
        let folder =
            Folder::new().with("m.json", model).with("d.csv", format!("grade,t\n{grade},0\n"));
        let forecast = folder.json("forecast m.json d.csv --time t --steps 1 --step-length 10");
        for (symbol, probability) in ["a", "b", "c", "d"].iter().zip(published) {
            let path = format!("/steps/0/columns/grade/probabilities/{symbol}");
            assert_near(&forecast, &path, probability, 3e-5);
        }
    }
}

/// From msm 1.8.2, with `deathexact`, with `covariates` too, and with `exacttimes`.
#[test]
fn patients_as_msm_fits_them() {
    let folder = Folder::new();
    let fit = |options: &str| {
        let data = "patients.csv --column state --sequence patient --time years";
        folder.json(&format!("fit markov {data} --continuous {options}"))
    };
    // The states are dead, ill and well.
    let panel = fit("--exact dead");
    assert_near(&panel, "/ln_likelihood", -434.201025, 1e-5);
    assert_near(&panel, "/model/rates/2/1", 0.170128, 1e-4);
    assert_near(&panel, "/standard_errors/rates/2/1", 0.020224, 1e-4);
    assert_near(&panel, "/dwell_times/1", 2.710787, 1e-3);
    assert_near(&panel, "/dwell_time_errors/1", 0.387433, 1e-3);
    assert_near(&panel, "/expected_times/2/2", 6.923179, 2e-3);

    let by_age = fit("--exact dead --transition-predictors age");
    assert_near(&by_age, "/ln_likelihood", -424.859786, 1e-5);
    assert_near(&by_age, "/hazard_ratios/0/estimates/2/1", 1.037663, 1e-4);

    let events = fit("--exact all");
    assert_near(&events, "/ln_likelihood", -476.207651, 1e-5);
    assert_near(&events, "/model/rates/1/2", 0.0856533, 1e-6);
}

/// From mhsmm 0.4.21, with shifted Poisson sojourns.
#[test]
fn growth_as_mhsmm_scores_it() {
    let model = r#"{"format":2,"model":"hmm","initial":[0.5,0.5],"transitions":[[0,1],[1,0]],
        "stays":{"family":"poisson","states":[{"rate":15},{"rate":3}]},
        "emissions":[{"family":"normal","columns":["growth"],
        "states":[{"mean":4,"sd":3},{"mean":-1,"sd":3}]}]}"#;
    let folder = Folder::new().with("m.json", model);
    assert_near(&folder.json("score m.json us_economy.csv"), "/ln_likelihood", -537.1664158, 1e-6);
    let decoded = folder.run("decode m.json us_economy.csv");
    let states: Vec<_> = decoded.lines().skip(1).map(|line| line.split(',').nth(1)).collect();
    let stays: Vec<_> = states.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    assert_eq!(stays[..10], [22, 1, 19, 5, 12, 5, 24, 7, 29, 4]);
}
