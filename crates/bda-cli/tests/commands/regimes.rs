//! From prices to a back-test: transformed columns, the next row, the order of states, dates and classes.

use std::collections::HashMap;

use bda_hmm::Sequences;
use bda_model::{Decoded, Model};

use crate::harness::{Folder, assert_near};

const PRICES: &str = "id,close\na,100\na,110\nb,50\na,99\nb,40\na,108.9\nb,44\n";

/// A model of one normal state, or of several that share an sd.
fn normal(column: &str, means: &[f64], sd: f64) -> String {
    let states: Vec<_> =
        means.iter().map(|mean| serde_json::json!({"mean": mean, "sd": sd})).collect();
    let (initial, transitions) = match means.len() {
        1 => (vec![1.0], vec![vec![1.0]]),
        _ => (vec![0.5, 0.5], vec![vec![0.9, 0.1], vec![0.2, 0.8]]),
    };
    let emission = serde_json::json!({"family": "normal", "columns": [column], "states": states});
    serde_json::json!({"format": 1, "model": "hmm", "initial": initial, "transitions": transitions, "emissions": [emission]}).to_string()
}

/// One column of CSV, with NaN for what is not a number.
fn column(text: &str, name: &str) -> Vec<f64> {
    let rows =
        csv::Reader::from_reader(text.as_bytes()).into_deserialize::<HashMap<String, String>>();
    rows.map(|row| row.unwrap()[name].parse().unwrap_or(f64::NAN)).collect()
}

#[track_caller]
fn assert_all_near(found: &[f64], expected: &[f64]) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8);
    assert!(found.len() == expected.len() && is_near, "{found:?} is not {expected:?}");
}

#[test]
fn returns_are_taken_within_each_sequence_in_files_and_streams() {
    let folder = Folder::new().with("x.csv", PRICES);
    let fit =
        folder.json("fit hmm x.csv --column diff(log(close)) --sequence id --states 1 -o m.json");
    let mean = (1.089_f64.ln() + 0.88_f64.ln()) / 5.0;
    assert_near(&fit, "/model/emissions/0/states/0/mean", mean, 1e-12);
    let total: f64 = column(&folder.run("filter m.json x.csv"), "ln_predictive").iter().sum();
    assert_near(&folder.json("score m.json x.csv"), "/ln_likelihood", total, 1e-10);

    let folder =
        folder.with("zero.csv", "close\n1\n0\n").with("own.csv", "x,log(x)\n1,5\n2,7\n3,9\n");
    for command in ["score m.json zero.csv", "filter m.json zero.csv"] {
        folder.refuses(command, 1, &["line 3", "positive"]);
    }
    assert_near(
        &folder.json("posterior normal own.csv --column log(x)"),
        "/parameters/mean/median",
        7.0,
        1e-9,
    );
}

#[test]
fn a_forecast_comes_back_in_the_units_of_the_data() {
    let folder = Folder::new().with("x.csv", "close\n90\n100\n");
    for (name, steps) in [("log(close)", 0.0), ("diff(log(close))", 1.0), ("diff(log(close))", 4.0)]
    {
        let (drift, start) = if steps == 0.0 { (4.0, 0.0) } else { (0.01, 100_f64.ln()) };
        std::fs::write(folder.path("m.json"), normal(name, &[drift], 0.1)).unwrap();
        let forecast = folder.json("forecast m.json x.csv --steps 4");
        // The price is log-normal. Only the later steps of a difference are simulated.
        let (count, within) = (f64::max(steps, 1.0), if steps > 1.0 { 1.5 } else { 1e-6 });
        let (centre, sd) = (start + count * drift, 0.1 * count.sqrt());
        let close = &forecast["steps"][count as usize - 1]["columns"]["close"];
        assert_near(close, "/median", centre.exp(), within);
        assert_near(close, "/central/0", (centre - 1.959_963_985 * sd).exp(), within);
        assert_near(close, "/mean", (centre + sd * sd / 2.0).exp(), within.max(0.01));
    }
}

#[test]
fn what_filter_knows_of_the_next_row_is_the_forecast_from_the_rows_so_far() {
    let folder = Folder::new();
    for fit in [
        "hmm nile.csv --column volume",
        "hmm nile.csv --column volume:normal(lags=1)",
        "state-space nile.csv --column volume",
    ] {
        folder.run(&format!("fit {fit} -o m.json"));
        let start: String = folder.read("nile.csv").split_inclusive('\n').take(31).collect();
        std::fs::write(folder.path("start.csv"), start).unwrap();
        let forecast = folder.json("forecast m.json start.csv --steps 1");
        for (option, name, figure) in [
            ("", "next_mean_volume", "mean"),
            ("", "next_sd_volume", "sd"),
            ("--quantile 0.025", "next_quantile_0.025_volume", "central/0"),
        ] {
            let known = column(&folder.run(&format!("filter m.json nile.csv {option}")), name)[29];
            assert_near(&forecast, &format!("/steps/0/columns/volume/{figure}"), known, 1e-6);
        }
    }
    let folder =
        folder.with("m.json", normal("x", &[0.0, 100.0], 1.0)).with("x.csv", "x\n0\n100\n");
    assert_all_near(&column(&folder.run("filter m.json x.csv"), "next_2"), &[0.1, 0.8]);
}

#[test]
fn states_can_be_numbered_by_their_spread() {
    let rows: String = (0..60)
        .map(|row| format!("{}\n", f64::from(row % 7) * if row < 30 { 0.1 } else { -9.0 }))
        .collect();
    let folder = Folder::new().with("x.csv", format!("x\n{rows}"));
    for (option, narrow) in [("", 1), ("--order-by x.sd", 0), ("--order-by x.sd --method vb", 0)] {
        let fit = folder.json(&format!("fit hmm x.csv {option}"));
        assert_near(&fit, &format!("/moments/x/{narrow}/sd"), 0.2, 1.0);
    }
    folder.refuses("fit hmm x.csv --order-by x.width", 2, &[".mean, .sd"]);
}

#[test]
fn the_times_of_a_forecast_go_on_as_the_data_spell_them() {
    let folder = Folder::new().with("m.json", normal("x", &[0.0], 1.0));
    for times in [
        "1968|1969|1970|1971|1972",
        "0.25|0.5|0.75|1.00|1.25",
        "2023-10|2023-11|2023-12|2024-01|2024-02",
        "2023Q2|2023Q3|2023Q4|2024Q1|2024Q2",
        "Oct-99|Nov-99|Dec-99|Jan-00|Feb-00",
        "30.11.2023|31.12.2023|31.01.2024|29.02.2024|31.03.2024",
        "12/21/23|12/22/23|12/26/23|12/27/23|12/28/23|12/29/23|01/01/24|01/02/24",
        "Feb 1, 2023|Feb 8, 2023|Feb 15, 2023|Feb 22, 2023|Mar 1, 2023",
        "1/2/2024 9:00 PM|1/2/2024 10:00 PM|1/2/2024 11:00 PM|1/3/2024 12:00 AM|1/3/2024 1:00 AM",
        "2024-01-01T00:00:00.250Z|2024-01-01T00:00:00.500Z|2024-01-01T00:00:00.750Z|2024-01-01T00:00:01.000Z",
    ] {
        let times: Vec<_> = times.split('|').collect();
        let (past, future) = times.split_at(times.len() - 2);
        std::fs::write(folder.path("x.csv"), format!("t;x\n{};0\n", past.join(";0\n"))).unwrap();
        let steps = folder.json("forecast m.json x.csv --time t --steps 2")["steps"].take();
        assert_eq!([&steps[0]["time"], &steps[1]["time"]], future);
    }
}

#[test]
fn a_time_axis_falls_on_round_dates() {
    let folder = Folder::new();
    folder.run("fit hmm us_economy.csv --column growth --time date --plot x.svg");
    let picture = folder.read("x.svg");
    assert!(picture.contains("\n1980\n") && !picture.contains("1959-"));
}

#[test]
fn classes_follow_bayes_rule() {
    let folder = Folder::new()
        .with("low.json", normal("x", &[0.0], 1.0))
        .with("high.json", normal("x", &[1.0], 1.0))
        .with("other.json", normal("y", &[1.0], 1.0))
        .with("x.csv", "id,x\na,0\nb,1\na,0\n");
    let classes =
        folder.run("classify x.csv --model low.json --model high.json --sequence id --prior 1,2");
    assert!(classes.starts_with("id,class,p_low,p_high\na,low,"), "{classes}");
    let odds = [2.0 * (-1_f64).exp(), 2.0 * 0.5_f64.exp()];
    assert_all_near(&column(&classes, "p_high"), &odds.map(|odds| odds / (1.0 + odds)));
    folder.refuses("classify x.csv --model low.json --model other.json", 1, &["'x'", "'y'"]);

    let folder = folder.with("ab.csv", "s\na\nb\na\n").with("bc.csv", "s\nb\nc\nb\n");
    folder.run("fit markov ab.csv -o ab.json");
    folder.run("fit markov bc.csv -o bc.json");
    assert!(folder.run("classify bc.csv --model ab.json --model bc.json").ends_with("bc,0,1\n"));
}

#[test]
fn the_advice_fits_the_data() {
    let walk: String = (0..300)
        .scan(500.0, |price, step| {
            *price += (f64::from(step * step) * 0.7).sin();
            Some(format!("{price}\n"))
        })
        .collect();
    let folder =
        Folder::new().with("x.csv", format!("close\n{walk}")).with("zero.csv", "x\n1\n0\n2.5\n");
    assert!(folder.warnings("fit hmm x.csv").contains("--column 'diff(log(close))'"));
    assert_eq!(folder.warnings("fit hmm x.csv --column diff(log(close)) --states 1"), "");
    assert_eq!(folder.warnings("fit hmm nile.csv --column volume"), "");
    folder.refuses("fit hmm zero.csv --column x:gamma", 1, &["line 3", "x:gamma(zeros=true)"]);
}

#[test]
fn no_difference_is_taken_across_a_hole() {
    let folder = Folder::new()
        .with("m.json", normal("diff(x)", &[1.0], 1.0))
        .with("x.csv", "t,x\n1,1\n2,2\n3,3\n9,50\n10,51\n11,52\n");
    let expected = -2.0 * std::f64::consts::TAU.ln();
    assert_near(&folder.json("score m.json x.csv --time t"), "/ln_likelihood", expected, 1e-12);
    let each = column(&folder.run("filter m.json x.csv --time t"), "ln_predictive");
    assert_all_near(&[each.iter().sum()], &[expected]);
}

#[test]
fn rows_that_arrive_together_get_the_answers_of_a_row_at_a_time() {
    let folder = Folder::new();
    // Two sequences that take turns never have two rows together.
    let rows: Vec<_> = folder.read("us_economy.csv").lines().map(String::from).collect();
    let turns: String = rows[1..].iter().map(|row| format!("a,{row}\nb,{row}\n")).collect();
    let folder = folder.with("turns.csv", format!("id,{}\n{turns}", rows[0]));
    for options in
        ["", ":normal(lags=2)", " --transition-predictors interest", " --topology left-right"]
    {
        folder
            .run(&format!("fit hmm us_economy.csv --column growth{options} --starts 1 -o m.json"));
        for name in ["p_1", "ln_predictive"] {
            let singly = column(&folder.run("filter m.json turns.csv --sequence id"), name);
            let singly: Vec<_> = singly.into_iter().step_by(2).collect();
            assert_all_near(&column(&folder.run("filter m.json us_economy.csv"), name), &singly);
        }
    }
    let folder = folder.with("n.csv", "n\n1\n2\n").with("bad.csv", "n\n1\n2\n-3\n4\n5\n");
    folder.run("fit hmm n.csv --column n:poisson --states 1 -o m.json");
    folder.refuses("filter m.json bad.csv", 1, &["line 4", "-3"]);
}

#[test]
fn blocks_join_up_to_the_whole_across_lags_holes_and_sequences() {
    let model: Model = r#"{"format": 1, "model": "hmm", "initial": [0.5, 0.5],
            "transitions": [[0.99, 0.01], [0.02, 0.98]], "emissions": [{"family": "normal",
            "columns": ["x"], "lags": 1, "states": [{"intercept": 0, "coefficients": [0.3], "sd": 1},
            {"intercept": 1, "coefficients": [0], "sd": 2}]}]}"#.parse().unwrap();
    let values: Vec<_> =
        (0..90_000).map(|row| (f64::from(row).powi(2) * 0.7).sin() * 3.0).collect();
    let elapsed: Vec<_> =
        (0..values.len()).map(|row| if row % 1_000 == 7 { 4.0 } else { 1.0 }).collect();
    let data = Sequences::new(&values)
        .with_lengths(&[50_000, 3, 39_997])
        .unwrap()
        .with_elapsed(elapsed)
        .unwrap();
    let bits = |decoded: &Decoded, rows: usize, all: &mut Vec<u64>| {
        (0..rows).for_each(|row| decoded.visit_row(row, |_, value| all.push(value.to_bits())));
    };
    let (mut whole, mut joined, mut blocks) = (Vec::new(), Vec::new(), 0);
    bits(&model.decode(&data).unwrap(), values.len(), &mut whole);
    let join = &mut |rows: std::ops::Range<usize>, block: &Decoded| {
        assert_eq!(3 * rows.start, joined.len());
        bits(block, rows.len(), &mut joined);
        blocks += 1;
        Ok(())
    };
    model.decode_in_blocks(&data, 1, join).unwrap();
    assert!(blocks > 1 && joined == whole);
}
