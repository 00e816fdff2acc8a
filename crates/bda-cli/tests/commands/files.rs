//! Files in each format, warnings about them, and outputs that must destroy nothing.

use std::fs;

use crate::harness::{Folder, root};

const MODEL: &str = r#"{"format": 1, "model": "mixture", "weights": [1],
    "emissions": [{"family": "normal", "columns": ["level"], "states": [{"mean": 0, "sd": 900}]}]}"#;
const GAUGE: &str = "day,level,sky\n2024-03-01,1.125,sun\n2024-02-29,,rain\n2024-02-28,-2,\n2024-02-27,1234.5,sun\n";

fn gauge() -> Folder {
    Folder::new().with("m.json", MODEL).with("gauge.csv", GAUGE)
}

fn stored(name: &str) -> Vec<u8> {
    fs::read(root().join("crates/bda-data/tests/formats").join(name)).unwrap()
}

#[test]
fn every_format_gives_what_csv_does() {
    for (name, option) in
        [("gauge.parquet", ""), ("gauge.xlsx", "--sheet readings"), ("gauge.ods", "")]
    {
        let folder = gauge().with(name, stored(name));
        for command in [
            "decode m.json {} --time day",
            "filter m.json {} --time=",
            "score m.json {} --time day --json",
            "fit markov {} --column sky --time day --json",
        ] {
            let run = |file: &str| folder.run(&command.replace("{}", file));
            assert_eq!(run(&format!("{name} {option}")), run("gauge.csv"), "{name}: {command}");
        }
    }
}

#[test]
fn parquet_types_are_read_or_refused_by_name() {
    let folder = gauge().with("g.parquet", stored("gauge.parquet"));
    let mean = |column| {
        folder.json(&format!("posterior normal g.parquet --column {column}"))["posterior"].clone()
    };
    assert_eq!([mean("single"), mean("exact")], [mean("level"), mean("level")]);
    assert!(folder.run("decode m.json g.parquet --time at").contains("2,2024-01-01T01:00:00Z,"));
    folder.refuses("posterior normal g.parquet --column lists.list.element", 1, &["lists"]);
    folder.refuses("posterior poisson g.parquet --column level", 1, &["row 1", "1.125"]);
}

#[test]
fn a_damaged_file_gets_an_error_and_no_panic() {
    for name in ["gauge.parquet", "gauge.xlsx", "gauge.ods"] {
        let whole = stored(name);
        let folder = gauge().with(name, &whole[..whole.len() / 2]);
        folder.refuses(&format!("score m.json {name}"), 1, &[name, "damaged"]);
        for place in (0..whole.len()).step_by(whole.len() / 20) {
            let mut bytes = whole.clone();
            bytes[place] ^= 0x5a;
            fs::write(folder.path(name), bytes).unwrap();
            let output = folder.command(&format!("score m.json {name}")).output().unwrap();
            assert!(matches!(output.status.code(), Some(0 | 1)), "{name} at {place}");
        }
    }
}

#[test]
fn a_fasta_record_is_a_sequence_of_letters() {
    let fasta = ">one first\r\nACGT\r\nac\r\n\r\n>one again\r\nGG\r\n";
    let table = "record,letter\none,A\none,C\none,G\none,T\none,A\none,C\ntwo,G\ntwo,G\n";
    let folder = Folder::new().with("x.fa", fasta).with("x.txt", fasta).with("x.csv", table);
    let expected = folder.json("fit markov x.csv --sequence record");
    assert_eq!(folder.json("fit markov x.fa"), expected);
    assert_eq!(folder.json("fit markov x.txt"), expected);
}

#[test]
fn each_guess_is_told_and_a_clean_file_is_read_in_silence() {
    assert_eq!(gauge().warnings("posterior normal gauge.csv --column level"), "");
    for (file, command, words) in [
        (
            "t,x\n1,1\n2,3\nTotal,4\n",
            "posterior normal x.csv --column x",
            "line 4: a row of totals",
        ),
        ("t,x\n1,1\n#2,5\n3,3\n", "posterior normal x.csv --column x", "line 3: as a comment"),
        ("x\n[m]\n1\n3\n", "posterior normal x.csv", "run on to line 2"),
        ("fog\nsun\nsun\n", "posterior categorical x.csv", "'fog', is taken for the header"),
        ("sun\nfog\nsun\n", "posterior categorical x.csv", "read as data"),
        ("x\nSun\nsun\n", "posterior categorical x.csv --column x", "'Sun' and 'sun'"),
        (
            "g,x\nNA,1\nNULL,2\nNA,4\n",
            "fit hmm x.csv --states 1 --sequence g",
            "'NA' is taken for a name",
        ),
        ("t,x\nc,1\nb,2\na,4\n", "fit hmm x.csv --states 1 --time t", "keep the file's order"),
        (GAUGE, "fit hmm x.csv --states 1 --column level", "'day' runs newest first"),
    ] {
        let warnings = Folder::new().with("x.csv", file).warnings(command);
        assert!(warnings.contains(words), "{file:?}: {warnings}");
    }
}

#[test]
fn dates_that_run_newest_first_are_followed_unasked() {
    let folder = gauge();
    let fit = |option| folder.json(&format!("fit markov gauge.csv --column sky {option}"));
    assert!(fit("") == fit("--time day") && fit("") != fit("--time="));
    folder.refuses("filter m.json gauge.csv", 1, &["line 3", "oldest first"]);
}

#[test]
fn a_character_that_no_font_has_is_told() {
    let folder = Folder::new().with("x.csv", "a\u{10fffd}\n1\n3\n4\n");
    assert!(folder.warnings("fit hmm x.csv --states 1 --plot x.png").contains("no font"));
}

#[test]
fn control_characters_are_spelt_out() {
    let folder = Folder::new().with("x.csv", "x\na\u{1b}[2J\nb\u{9b}\nb\u{9b}\n");
    for command in ["posterior categorical x.csv", "posterior categorical x.csv --json"] {
        assert!(!folder.run(command).contains(['\u{1b}', '\u{9b}']), "{command}");
    }
    folder.refuses("posterior a\u{7}b", 2, &["'ab'"]);
}

#[test]
fn an_output_replaces_no_input_and_no_other_output() {
    let folder = gauge();
    fs::hard_link(folder.path("gauge.csv"), folder.path("linked.svg")).unwrap();
    for (arguments, status, words) in [
        ("score m.json gauge.csv -o ./m.json", 2, "is an input"),
        ("-o gauge.csv posterior normal gauge.csv --column level", 2, "is an input"),
        ("decode m.json gauge.csv --plot linked.svg", 2, "is an input"),
        ("fit mixture gauge.csv --init m.json -o m.json", 2, "is an input"),
        ("check m.json gauge.csv -o r.csv --save-residuals ./r.csv", 2, "two outputs"),
        ("score m.json absent.csv -o absent/r.txt", 1, "cannot write absent/r.txt"),
    ] {
        folder.refuses(arguments, status, &[words]);
    }
    let data = fs::File::open(folder.path("gauge.csv")).unwrap();
    let piped = folder.command("score m.json - -o gauge.csv").stdin(data).output().unwrap();
    assert_eq!(piped.status.code(), Some(2));
    assert_eq!([folder.read("gauge.csv"), folder.read("m.json")], [GAUGE, MODEL]);
}

#[test]
fn a_csv_file_gets_the_main_table_at_full_precision() {
    let folder = gauge();
    for (command, column, pointer) in [
        ("posterior binomial 4/9", "central.high", "/parameters/p/central/1"),
        ("score m.json gauge.csv", "ln_likelihood", "/ln_likelihood"),
        ("forecast m.json gauge.csv", "columns.level.sd", "/steps/0/columns/level/sd"),
        ("fit hmm nile.csv --column volume", "estimate", "/estimates/0/estimate"),
    ] {
        folder.run(&format!("{command} -o out.csv"));
        let mut table = csv::Reader::from_path(folder.path("out.csv")).unwrap();
        let place = table.headers().unwrap().iter().position(|name| name == column).expect(command);
        let cell = table.records().next().unwrap().unwrap()[place].parse().ok();
        assert_eq!(cell, folder.json(command).pointer(pointer).unwrap().as_f64(), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_descriptors_are_added_to() {
    let folder = gauge().with("log", "old\n");
    std::os::unix::fs::symlink("new.txt", folder.path("link")).unwrap();
    folder.run("score m.json gauge.csv -o link");
    assert!(folder.path("link").is_symlink() && folder.read("new.txt").starts_with("Score"));
    let log = fs::OpenOptions::new().append(true).open(folder.path("log")).unwrap();
    folder.command("score m.json gauge.csv -o /dev/stdout").stdout(log).status().unwrap();
    assert!(folder.read("log").starts_with("old\nScore"));
}

#[cfg(unix)]
#[test]
fn an_interrupted_filter_keeps_its_answers() {
    ["INT", "TERM"].into_iter().for_each(keeps_its_answers_after);
    // Under `nohup` a hangup is ignored, as it should be.
    let hung_up = std::process::Command::new("sh").args(["-c", "kill -HUP $$"]).status();
    if !hung_up.unwrap().success() {
        keeps_its_answers_after("HUP");
    }
}

#[cfg(unix)]
fn keeps_its_answers_after(signal: &str) {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let folder = gauge();
    let files = || fs::read_dir(folder.path("")).unwrap().count();
    let before = files();
    let mut command = folder.command("filter m.json - -o out.csv --threads 1");
    let mut filter = command.stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe and a block hold, so some has been answered once all is written.
    let rows = format!("level\n{}", "1.000000000000000000\n".repeat(30_000));
    filter.stdin.as_ref().unwrap().write_all(rows.as_bytes()).unwrap();
    let _open = filter.stdin.take();
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", filter.id())]).status().unwrap();
    assert!(!filter.wait().unwrap().success());
    let answers = folder.read("out.csv");
    assert!(answers.lines().count() > 1_000 && answers.ends_with('\n'));
    assert_eq!(files(), before + 1);
}
