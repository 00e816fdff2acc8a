//! Structural models on daily data, with predictors and absent days.

use bda_data::jiff::ToSpan;
use bda_data::jiff::civil::date;

use crate::harness::{Folder, assert_near};

/// A weekly pattern and the effect of an offer, from Monday 2024-01-01. The offer is given both as text and
/// as dummies. A day that `is_absent` has no row, or one with no sales if those are `listed`.
fn sales(days: std::ops::Range<i32>, is_absent: fn(i32) -> bool, listed: bool) -> String {
    let row = |day: i32| {
        let (offer, noise) = ((day * day / 5 % 3) as usize, f64::from(day * day % 101) / 50.0);
        let sales = f64::from(day % 7 * 2)
            + [0.0, 3.0, -1.0][offer]
            + (f64::from(day) / 20.0).sin()
            + noise;
        let sales = if is_absent(day) { "NA".into() } else { sales.to_string() };
        let offer = ["none,0,0", "post,1,0", "web,0,1"][offer];
        (listed || !is_absent(day))
            .then(|| format!("{},{day},{sales},{offer}\n", date(2024, 1, 1) + day.days()))
    };
    format!("date,day,sales,offer,post,web\n{}", days.filter_map(row).collect::<String>())
}

#[test]
fn a_factor_is_its_dummies_in_every_verb() {
    let folder = Folder::new()
        .with("x.csv", sales(0..90, |_| false, false))
        .with("next.csv", sales(90..93, |_| false, false));
    let [factor, dummies] = ["offer", "post+web"].map(|offer| {
        let column = format!("sales:normal(predictors={offer}+cyclic(day,7,3))");
        let fitted =
            folder.json(&format!("fit state-space x.csv --time date --column {column} -o m.json"));
        folder.run("simulate m.json --future next.csv");
        let verbs = [
            "decode m.json x.csv",
            "filter m.json x.csv",
            "check m.json x.csv",
            "forecast m.json x.csv --future next.csv",
        ];
        (fitted, verbs.map(|verb| folder.run(verb)))
    });
    assert_eq!(factor.1, dummies.1);
    assert_eq!(factor.0["coefficients"]["offer=post"], dummies.0["coefficients"]["post"]);
    assert_near(&factor.0, "/coefficients/offer=post/estimate", 3.0, 0.5);
    // At the last row, the filter knows all that the smoother does.
    let [decoded, filtered] = [0, 1].map(|verb| {
        factor.1[verb]
            .lines()
            .map(|line| line.split(',').take(8).collect::<Vec<_>>())
            .collect::<Vec<_>>()
    });
    assert_eq!(decoded[0], filtered[0]);
    for (smoothed, filtered) in decoded[90].iter().zip(&filtered[90]).skip(2) {
        assert!((smoothed.parse::<f64>().unwrap() - filtered.parse::<f64>().unwrap()).abs() < 1e-9);
    }
}

#[test]
fn future_rows_are_found_by_their_times() {
    let folder = Folder::new()
        .with("x.csv", sales(0..60, |_| false, false))
        .with("next.csv", sales(60..63, |_| false, false));
    let folder = folder
        .with("all.csv", sales(0..63, |_| false, false))
        .with("late.csv", sales(61..64, |_| false, false));
    folder
        .run("fit state-space x.csv --time date --column sales:normal(predictors=offer) -o m.json");
    assert_eq!(
        folder.run("forecast m.json x.csv --future all.csv"),
        folder.run("forecast m.json x.csv --future next.csv")
    );
    folder.refuses(
        "forecast m.json x.csv --future late.csv",
        1,
        &["late.csv has no row for 2024-03-01"],
    );
}

#[test]
fn absent_days_keep_a_weekly_pattern_in_phase() {
    let is_closed: fn(i32) -> bool = |day| day % 7 == 6 || day == 30;
    let folder = Folder::new()
        .with("open.csv", sales(0..120, is_closed, false))
        .with("all.csv", sales(0..120, is_closed, true));
    let fit = |data: &str, period: usize| {
        let fitted = folder.json(&format!("fit state-space {data} --time date --column sales --structure level+seasonal({period}) -o m.json"));
        (fitted["ln_likelihood"].as_f64().unwrap(), fitted["n_observations"].clone())
    };
    assert!(
        folder
            .run(
                "fit state-space open.csv --time date --column sales --structure level+seasonal(6)"
            )
            .contains("1 step missing")
    );
    let (all, open) = (fit("all.csv", 7), fit("open.csv", 7));
    assert!((all.0 - open.0).abs() < 1e-9 && all.1 == open.1);
    // The sixth step is a Sunday, of which nothing is known.
    let forecast = folder.json("forecast m.json open.csv --steps 7");
    let is_known = |step: usize| forecast["steps"][step]["columns"]["sales"]["mean"].is_number();
    assert_eq!([4, 5, 6].map(is_known), [true, false, true]);
}

#[test]
fn a_check_names_the_period_and_not_a_neighbour_or_a_multiple() {
    for period in [24, 52, 168] {
        let wave = |row: i32| (f64::from(row) * std::f64::consts::TAU / f64::from(period)).sin();
        let rows: String = (0..1500)
            .map(|row| format!("{}\n", wave(row) + f64::from(row * row % 1009) / 400.0))
            .collect();
        let model = r#"{"format":1,"model":"state-space","columns":["x"],"transition":[[1]],"transition_covariance":[[1e-9]],
            "observation":[[1]],"observation_covariance":[[1]],"observation_offset":[0],"start":{"kind":"normal","mean":[1.25],"covariance":[[1e-6]]}}"#;
        let folder = Folder::new().with("x.csv", format!("x\n{rows}")).with("m.json", model);
        assert_eq!(folder.json("check m.json x.csv")["seasonal_lags"]["x"], period);
    }
}

#[test]
fn exact_readings_of_little_more_than_one_period_are_smoothed() {
    let model = r#"{"format":2,"model":"state-space","columns":["y"],"structure":"level+seasonal(52)",
        "parameters":{"irregular":0,"level":0,"seasonal":1}}"#;
    let values: Vec<_> = (0..60).map(|row| f64::from(row * row % 13) / 7.0).collect();
    let rows: String = values.iter().map(|y| format!("{y}\n")).collect();
    let folder = Folder::new().with("m.json", model).with("d.csv", format!("y\n{rows}"));
    for (line, y) in folder.run("decode m.json d.csv").lines().skip(1).zip(values) {
        let signal: f64 = line.split(',').nth(3).unwrap().parse().unwrap();
        assert!((signal - y).abs() < 1e-6, "{line}");
    }
}
