//! Holes, continuous time, stays and ends, through every command.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::{Folder, assert_near};

const TWO: &str = r#"{"format":1,"model":"hmm","initial":[0.5,0.5],"transitions":[[0.9,0.1],[0.3,0.7]],
    "emissions":[{"family":"normal","columns":["x"],"states":[{"mean":0,"sd":1},{"mean":2,"sd":1}]}]}"#;

fn ln_likelihood(folder: &Folder, arguments: &str) -> f64 {
    folder.json(arguments)["ln_likelihood"].as_f64().unwrap()
}

/// The cells after the first of each line whose time, the second, is not in `hole`.
fn outside(table: &str, hole: std::ops::Range<i32>) -> Vec<String> {
    let is_kept = |line: &&str| {
        line.split(',').nth(1).unwrap().parse().ok().is_none_or(|time| !hole.contains(&time))
    };
    table.lines().filter(is_kept).map(|line| line.split_once(',').unwrap().1.to_owned()).collect()
}

#[test]
fn a_hole_is_rows_of_missing_values_for_every_model_and_verb() {
    let hole = 1900..1912;
    let rows = |in_hole: &dyn Fn(&str) -> String| {
        let line = |line: &str| match line.split_once(',').unwrap() {
            (year, _) if year.parse().is_ok_and(|year| hole.contains(&year)) => in_hole(year),
            (_, volume) => format!(
                "{line},{}\n",
                volume.parse().map_or("size", |x: f64| if x > 900.0 { "high" } else { "low" })
            ),
        };
        Folder::new().read("nile.csv").lines().map(line).collect::<String>()
    };
    let folder = Folder::new()
        .with("holed.csv", rows(&|_| String::new()))
        .with("filled.csv", rows(&|year| format!("{year},NA,NA\n")));
    for fit in [
        "hmm DATA --column volume",
        "hmm DATA --column volume:normal(lags=1)",
        "hmm DATA --column volume --stays poisson --starts 2",
        "state-space DATA --column volume",
        "markov DATA --column size --order 2",
    ] {
        let [holed, filled] = ["holed.csv", "filled.csv"].map(|data| {
            ln_likelihood(
                &folder,
                &format!("fit {} --time year -o m.json", fit.replace("DATA", data)),
            )
        });
        assert!((holed - filled).abs() < 1e-9, "{fit}");
        for verb in
            ["filter", "decode"].into_iter().take(if fit.starts_with("markov") { 1 } else { 2 })
        {
            let [holed, filled] = ["holed.csv", "filled.csv"]
                .map(|data| outside(&folder.run(&format!("{verb} m.json {data}")), hole.clone()));
            assert_eq!(holed.len(), filled.len());
            for (holed, filled) in holed
                .iter()
                .flat_map(|line| line.split(','))
                .zip(filled.iter().flat_map(|line| line.split(',')))
            {
                let is_near = holed.parse::<f64>().is_ok_and(|x| {
                    (x - filled.parse::<f64>().unwrap()).abs() <= 1e-8 * x.abs() + 1e-12
                });
                assert!(holed == filled || is_near, "{verb} after {fit}: {holed} for {filled}");
            }
        }
        for (verb, key) in
            [("score", "ln_likelihood"), ("check", "residuals"), ("forecast", "steps")]
        {
            let [holed, filled] = ["holed.csv", "filled.csv"]
                .map(|data| folder.json(&format!("{verb} m.json {data}"))[key].take());
            assert_eq!(holed, filled, "{verb} after {fit}");
        }
    }
    let skipped = ln_likelihood(
        &folder,
        "fit hmm holed.csv --column volume --time year --gaps skip -o m.json",
    );
    assert_eq!(skipped, ln_likelihood(&folder, "fit hmm holed.csv --column volume"));
    assert_eq!(skipped, ln_likelihood(&folder, "score m.json holed.csv --initial fitted"));
}

#[test]
fn grids_are_found_by_the_clock_and_the_calendar() {
    let cases: [(&str, &[usize]); 11] = [
        ("1990.10 1990.11 1990.12 1991.01 1991.04", &[1, 1, 1, 3]),
        ("202051 202052 202053 202101 202103", &[1, 1, 1, 2]),
        ("2021-W51 2021-W52 2022-W01 2022-W05", &[1, 1, 4]),
        ("1 2 3 4 1000000004 1000000005", &[1, 1, 1, 1_000_000_000, 1]),
        ("2023-11-30 2023-12-31 2024-01-31 2024-02-29 2044-03-31", &[1, 1, 1, 241]),
        ("2020Q1 2020Q2 2020Q3 2021Q3", &[1, 1, 4]),
        (
            "2024-03-01T10:00:02 2024-03-01T10:59:57 2024-03-01T12:00:04 2024-03-01T15:00:00",
            &[1, 1, 3],
        ),
        (
            "2024-01-11 2024-01-12 2024-01-16 2024-01-17 2024-01-18 2024-01-19 2024-01-22 2024-02-05",
            &[1, 1, 1, 1, 1, 1, 10],
        ),
        (
            "2024-01-12 2024-01-13 2024-01-14 2024-01-15 2024-01-17 2024-01-18 2024-01-19",
            &[1, 1, 1, 2, 1, 1],
        ),
        ("0 0.31 1.31 1.78 2.63 4.83", &[1; 5]),
        ("a b d", &[1; 2]),
    ];
    for (times, steps) in cases {
        let table = |times: Vec<String>| {
            times
                .iter()
                .zip([0, 2, 1].iter().cycle())
                .fold("t,x\n".to_owned(), |all, (time, x)| format!("{all}{time},{x}\n"))
        };
        let counted = [0]
            .iter()
            .chain(steps)
            .scan(0, |sum, step| Some(std::mem::replace(sum, *sum + step) + step));
        let folder = Folder::new().with("two.json", TWO).with(
            "stepped.json",
            TWO.replace(r#""format":1"#, r#""format":2,"time_column":"t","time_step":1"#),
        );
        let folder = folder
            .with("x.csv", table(times.split(' ').map(String::from).collect()))
            .with("n.csv", table(counted.map(|n| n.to_string()).collect()));
        let want = ln_likelihood(&folder, "score stepped.json n.csv");
        assert_eq!(ln_likelihood(&folder, "score two.json x.csv --time t"), want, "{times}");
        let filtered = folder.run("filter two.json x.csv --time t");
        let total: f64 = filtered
            .lines()
            .skip(1)
            .map(|line| line.split(',').nth(4).unwrap().parse::<f64>().unwrap())
            .sum();
        assert!((total - want).abs() < 1e-9, "{times}");
        assert_eq!(
            folder.run("score two.json x.csv --time t").contains("--continuous"),
            times.starts_with("0 ")
        );
    }
}

#[test]
fn a_rate_of_death_is_the_deaths_over_the_time_at_risk() {
    let rows = "id,day,s\n1,2020-01-01,alive\n1,2020-01-08,alive\n1,2020-01-15,dead\n2,2020-01-01,alive\n2,2020-02-12,dead\n3,2020-01-01,alive\n3,2020-01-15,alive\n";
    let folder =
        Folder::new().with("x.csv", rows).with("twice.csv", format!("{rows}3,2020-01-15,sick\n"));
    let fit = "fit markov x.csv --column s --sequence id --time day --continuous --exact dead";
    let fitted = folder.json(&format!("{fit} --time-unit weeks -o m.json"));
    assert_near(&fitted, "/model/rates/0/1", 0.2, 1e-6);
    assert_near(&fitted, "/standard_errors/rates/0/1", 0.2 / 2f64.sqrt(), 1e-5);
    assert_near(&fitted, "/expected_times/0/0", 5.0, 1e-4);
    assert_near(
        &folder.json("score m.json x.csv"),
        "/ln_likelihood",
        2.0 * 0.2f64.ln() - 2.0,
        1e-9,
    );
    let forecast = folder.json("forecast m.json x.csv --steps 2 --step-length 2");
    assert_near(&forecast, "/steps/1/columns/s/probabilities/alive", (-0.8f64).exp(), 1e-6);
    assert_eq!(forecast["steps"][1]["time"], "2020-02-12");

    folder.run("simulate m.json --sequences 2000 --step-length 3 -o drawn.csv");
    let again = folder.json(
        "fit markov drawn.csv --column s --sequence sequence --time day --continuous --exact dead",
    );
    assert_near(&again, "/model/rates/0/1", 0.2, 0.015);
    folder.refuses(&fit.replace("x.csv", "twice.csv"), 1, &["line 9", "line 8", "same time"]);
    folder.refuses("score m.json x.csv --time-unit days", 2, &["per week"]);
    folder.refuses("fit hmm x.csv --column s --continuous", 2, &["--time"]);
    folder.refuses(&format!("{fit} --allow alive-gone"), 2, &["alive-gone"]);
}

#[test]
fn every_verb_takes_every_kind_of_chain() {
    let folder = Folder::new();
    for (data, options) in [
        (
            "patients.csv",
            "markov --column state --sequence patient --time years --continuous --exact dead",
        ),
        (
            "patients.csv",
            "markov --column state --sequence patient --allow well-ill,ill-well,ill-dead,well-dead",
        ),
        ("visits.csv", "markov --column page --sequence visit --ends"),
        ("nile.csv", "hmm --column volume:normal(lags=1) --stays poisson --starts 2"),
        ("nile_with_hole.csv", "hmm --column volume --time year --continuous --states 1..2"),
        ("nile.csv", "hmm --column volume --stays negative-binomial --states 1..2 --starts 2"),
        ("visits.csv", "hmm --column page --sequence visit --ends --states 1..2 --starts 4"),
    ] {
        let fitted = folder.json(&format!("fit {options} {data} -o m.json --plot fit.svg"));
        assert!(
            fitted["standard_errors"].is_object() && fitted["model"]["format"] == 2,
            "{options}"
        );
        let total = fitted["ln_likelihood"].as_f64().unwrap();
        assert_near(
            &folder.json(&format!("score m.json {data} --initial fitted")),
            "/ln_likelihood",
            total,
            1e-8,
        );
        for verb in ["decode", "forecast", "check"] {
            folder.run(&format!("{verb} m.json {data} --plot {verb}.svg"));
        }
        assert_eq!(
            folder.run(&format!("filter m.json {data}")).lines().count(),
            folder.read(data).lines().count()
        );
        assert!(
            folder
                .run("simulate m.json --sequences 3 --plot drawn.svg")
                .lines()
                .last()
                .unwrap()
                .starts_with("3,")
        );
        if options.starts_with("hmm") && options.contains("--ends") {
            folder.run(&format!("fit {options} {data} --method vb"));
        } else if options.starts_with("hmm") {
            folder.refuses(
                &format!("fit {options} {data} --method vb"),
                1,
                &["no conjugate prior"],
            );
        }
    }
}

#[test]
fn a_markov_chain_with_a_factor_and_a_cycle_is_read_back() {
    let row = |row: usize| {
        format!("{},{},{}\n", ["a", "b"][row * row / 7 % 2], ["mon", "sat"][row / 3 % 2], row % 24)
    };
    let rows: String = (0..200).map(row).collect();
    let folder = Folder::new().with("d.csv", format!("s,day,hour\n{rows}"));
    let fit = "fit markov d.csv --column s --transition-predictors day,cyclic(hour,24)";
    folder.run(&format!("{fit} -o m.json"));
    let fitted = folder.json(fit);
    let scored = folder.json("score m.json d.csv");
    assert_near(&scored, "/ln_likelihood", fitted["ln_likelihood"].as_f64().unwrap(), 1e-8);
}

/// A column `x` that switches between two levels, at these times `t`.
fn switching(times: impl Iterator<Item = String>) -> String {
    let row = |(row, time): (usize, String)| {
        format!("{time},{}\n", (row / 9 % 2 * 3) as f64 + (row as f64 * 2.4).sin())
    };
    format!("t,x\n{}", times.enumerate().map(row).collect::<String>())
}

#[test]
fn months_in_rounded_years_count_a_long_hole_right() {
    let months =
        (0..150).chain(200..350).map(|month| format!("{:.2}", 1990.0 + f64::from(month) / 12.0));
    let folder = Folder::new().with("two.json", TWO).with("x.csv", switching(months));
    assert!(folder.run("score two.json x.csv --time t").contains("50 steps missing in 1 hole"));
}

#[test]
fn a_forecast_goes_by_the_step_of_its_model() {
    let model = TWO.replace(r#""format":1"#, r#""format":2,"time_column":"t","time_step":1"#);
    let folder = Folder::new()
        .with("m.json", model)
        .with("x.csv", switching((0..20).map(|row| (2 * row).to_string())));
    assert_eq!(folder.json("forecast m.json x.csv --steps 2")["steps"][1]["time"], "40");
}

#[test]
fn a_hole_beyond_the_memory_of_a_chain_is_as_good_as_any_longer() {
    let with_hole =
        |steps: u64| switching((0..120).map(|row| (row + row / 60 * steps).to_string()));
    let folder = Folder::new()
        .with("long.csv", with_hole(3_000))
        .with("vast.csv", with_hole(1_000_000_000_000));
    for options in ["", "--stays poisson --starts 2"] {
        let fitted = ln_likelihood(
            &folder,
            &format!("fit hmm vast.csv --column x --time t {options} -o m.json"),
        );
        let [long, vast] = ["long", "vast"].map(|data| {
            ln_likelihood(&folder, &format!("score m.json {data}.csv --initial fitted"))
        });
        assert!((long - vast).abs() < 1e-9 && (fitted - vast).abs() < 1e-9, "{options}");
        assert!(
            fitted
                > ln_likelihood(
                    &folder,
                    &format!("fit hmm long.csv --column x --time t {options}")
                ) - 1e-3
        );
        let [long, vast] = ["long", "vast"].map(|data| {
            let table = folder.run(&format!("filter m.json {data}.csv"));
            table.lines().nth(61).unwrap().split(',').nth(2).unwrap().parse::<f64>().unwrap()
        });
        assert!((long - vast).abs() < 1e-9, "{options}");
    }
}

#[test]
fn a_hidden_model_takes_its_exact_entries_from_the_data() {
    let folder = Folder::new();
    let rows =
        folder.read("patients.csv").replace("well", "1").replace("ill", "2").replace("dead", "3");
    let (folder, time) = (
        folder.with("x.csv", rows),
        "x.csv --sequence patient --time years --continuous --exact 3",
    );
    let hidden =
        folder.json(&format!("fit hmm {time} --column state:categorical --states 3 --starts 4"));
    assert_near(&hidden, "/model/emissions/0/states/2/probabilities/2", 1.0, 1e-9);
    assert_near(&hidden, "/model/emissions/0/states/0/probabilities/2", 0.0, 1e-9);
    folder.refuses(
        &format!("fit hmm {time} --column age --states 3"),
        2,
        &["--exact state '3'", "--labels"],
    );
}

#[test]
fn lags_with_geometric_stays_forecast_as_with_one_matrix() {
    let emissions = r#""emissions":[{"family":"normal","columns":["x"],"lags":1,"states":[
        {"intercept":0,"coefficients":[0.5],"sd":1},{"intercept":2,"coefficients":[-0.3],"sd":2}]}]"#;
    let model = |chain: &str| {
        format!(r#"{{"format":2,"model":"hmm","initial":[0.5,0.5],{chain},{emissions}}}"#)
    };
    let stays = r#""transitions":[[0,1],[1,0]],"stays":{"family":"negative-binomial","states":[{"r":1,"p":0.5},{"r":1,"p":0.7}]}"#;
    let folder = Folder::new()
        .with("stays.json", model(stays))
        .with("plain.json", model(r#""transitions":[[0.5,0.5],[0.7,0.3]]"#));
    let folder = folder.with("x.csv", switching((0..20).map(|row| row.to_string())));
    let [stays, plain] = ["stays", "plain"]
        .map(|name| folder.json(&format!("forecast {name}.json x.csv --steps 4")));
    for figure in ["/steps/3/columns/x/mean", "/steps/3/columns/x/sd", "/steps/3/states/0"] {
        assert_near(&stays, figure, plain.pointer(figure).unwrap().as_f64().unwrap(), 1e-9);
    }
}

/// The log-likelihood by `filter`, when each row is sent only once the last has been answered. It is
/// the message if a row is refused.
fn row_by_row(folder: &Folder, arguments: &str, rows: &str) -> Result<f64, String> {
    let mut command = folder.command(arguments);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let answer = |row: &str| {
        input.write_all(row.as_bytes()).ok()?;
        answers.next()?.ok()
    };
    let answers: Vec<_> = rows.split_inclusive('\n').map_while(answer).collect();
    drop(input);
    let output = child.wait_with_output().unwrap();
    match output.status.success() {
        true => Ok(sum_of_predictives(&answers.join("\n"))),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn sum_of_predictives(answers: &str) -> f64 {
    let mut rows = answers.lines().map(|line| line.split(','));
    let column = rows.next().unwrap().position(|name| name == "ln_predictive").unwrap();
    rows.map(|mut cells| cells.nth(column).unwrap().parse::<f64>().unwrap()).sum()
}

fn dated(dates: impl Iterator<Item = String>) -> String {
    let row = |(date, row): (String, u32)| format!("{date},{:.2}\n", (f64::from(row) / 2.0).sin());
    format!("t,x\n{}", dates.zip(0..).map(row).collect::<String>())
}

#[test]
fn a_stream_reads_dates_as_a_whole_file_does() {
    let monthly = (0..40).map(|row| format!("01/{:02}/{}", row % 12 + 1, 1990 + row / 12));
    let daily = (1..=31).map(|day| format!("{day:02}/01/2021"));
    let lost_weekend =
        (4..=31).filter(|day| ![9, 10].contains(day)).map(|day| format!("2021-01-{day:02}"));
    for rows in [dated(monthly), dated(daily), dated(lost_weekend)] {
        let folder = Folder::new().with("d.csv", &rows).with("two.json", TWO);
        folder.run("fit hmm d.csv --time t --init two.json --em-steps 1 -o m.json");
        let whole = ln_likelihood(&folder, "score m.json d.csv");
        assert!((sum_of_predictives(&folder.run("filter m.json d.csv")) - whole).abs() < 1e-9);
        assert!((row_by_row(&folder, "filter m.json -", &rows).unwrap() - whole).abs() < 1e-9);
    }
}

#[test]
fn a_stream_in_continuous_time_asks_which_way_its_dates_run() {
    let rows = dated((0..40).map(|row| format!("01/{:02}/{}", row % 12 + 1, 1990 + row / 12)));
    let folder = Folder::new().with("d.csv", &rows);
    folder.run("fit hmm d.csv --time t --continuous --states 2 --starts 2 -o m.json");
    let whole = ln_likelihood(&folder, "score m.json d.csv");
    assert!((sum_of_predictives(&folder.run("filter m.json d.csv")) - whole).abs() < 1e-9);
    assert!(row_by_row(&folder, "filter m.json -", &rows).unwrap_err().contains("--date-order"));
    let told = row_by_row(&folder, "filter m.json - --date-order dmy", &rows).unwrap();
    assert!((told - whole).abs() < 1e-9);
}

#[test]
fn a_centred_autoregression_crosses_a_vast_hole() {
    let rows = |hole: u64| dated((0..60).map(|row| (row + row / 30 * hole).to_string()));
    let folder = Folder::new().with("near.csv", rows(5_000)).with("far.csv", rows(1_000_000_000));
    folder.run("fit hmm far.csv --time t --column x:normal(lags=1,centred=true) --states 2 --starts 2 -o m.json");
    let [near, far] =
        ["near", "far"].map(|file| ln_likelihood(&folder, &format!("score m.json {file}.csv")));
    assert!((near - far).abs() < 1e-8, "{near} {far}");
}
