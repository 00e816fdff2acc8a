use std::io::{Cursor, Read, Write};

use crate::error::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::source::Input;
use super::*;

/// Loads one column as `bda fit` does.
fn load(bytes: impl AsRef<[u8]>, name: Option<&str>, options: &ReadOptions) -> Result<Table> {
    let source = Input::of(Cursor::new(bytes.as_ref().to_vec()), options);
    let mut reader = Reader::new(source, options, name.map(Column::number).as_slice())?;
    let name = name.map_or_else(|| reader.only_column(&[]), |name| reader.resolve(name))?;
    let column = Column::new(&name, reader.kind_of(&name)?);
    Ok(reader.load_series(&[column], TimeScale::Ignored)?.table)
}

fn values(bytes: impl AsRef<[u8]>, name: Option<&str>) -> Vec<f64> {
    let shown = bda_core::report::quoted(&bytes);
    let table = load(bytes, name, &ReadOptions::default());
    table.unwrap_or_else(|error| panic!("{shown:?}: {error:#}")).column(0).to_vec()
}

fn refusal(bytes: impl AsRef<[u8]>, name: Option<&str>) -> String {
    format!("{:#}", load(bytes, name, &ReadOptions::default()).unwrap_err())
}

/// A pipe that delivers one byte at a time.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

fn streamed(bytes: &[u8], options: &ReadOptions) -> Result<Vec<f64>> {
    let text = Input::of(Trickle(Cursor::new(bytes.to_vec())), options);
    let (mut values, mut past) = (Vec::new(), Past::default());
    let mut stream = Stream::new(text, options, &[Column::number("x")], TimeScale::Ignored)?;
    let mut pace = stream.pace()?;
    while let Some(mut row) = stream.next_row()? {
        values.push(row.values[0]);
        pace.advance(&mut row, &mut past)?;
    }
    Ok(values)
}

#[test]
fn files_as_people_save_them_read_alike_in_both_layers() {
    for file in [
        "t,x\n1,1.5\n2,-2\n3,1234.5",
        "t;x\r\n1;1,5\r\n2;-2\r\n3;1.234,5\r\n",
        "\u{feff} X \tt\r1.5\t1\r−2 \t2\r1 234.5\t3\r",
        "Readings,\n,\nt,x\n1,1.5\n\n2,-2\n  \n3,\"1,234.5\"\n,\n,\n",
        "# \"made, today\n#by me\nt,x\n1,1.5\n# gap\n2,-2\n3,1234.5\n",
        "sep=;\nGroup;Values\nt;x\n1;1.5\n2;-2\n3;1234.5\n",
        "t,x\n1,1.5\n2,-2\n3,1234.5\nTotal,1234\n",
        ",x\n0,1.5\n1,-2\n2,1234.5\n",
        "\"note\", \"x\",\n\"a\nb\", \"1.5\",\nb, -2,\nc, 1234.5,\n",
        "height,x,note\n5'10\",1.5,\"a,b\"\n6'2\",-2,say \"hi\n# 1,\"\n6',1234.5,\"\"\"\"\n",
        "x\n1,5\n-2\n1234,5\n\n\n",
        "1.5\n-2\n1234.5\n",
        "```csv\nx\n1.5\n-2\n1.2345e3\n```\n",
    ] {
        assert_eq!(values(file, Some("x")), [1.5, -2.0, 1234.5], "{file:?}");
        let streamed = streamed(file.as_bytes(), &ReadOptions::default());
        assert_eq!(streamed.unwrap(), [1.5, -2.0, 1234.5], "{file:?}");
    }
}

#[test]
fn the_only_column_needs_no_name() {
    for file in [
        "x\n1\n2\n3\n",
        "1\n2\n3\n",
        "#note\nx\n1\n#later\n2\n3\n",
        "\"x\"\n\"1\",1\n\"2\",2\n\"3\",3\n",
        "Gauge readings\nx\n1\n2\n3\n",
        ",0\n0,1\n1,2\n2,3\n",
        "\"\",\"x\"\n\"1\",1\n\"2\",2\n\"3\",3\n",
        "\"x\"\n[m]\n1\n2\n3\n",
        "Title\n\"\"\nx\n1\n2\n3\n",
    ] {
        assert_eq!(values(file, None), [1.0, 2.0, 3.0], "{file:?}");
    }
}

#[test]
fn the_top_of_a_lone_column_is_a_title_a_name_or_a_value() {
    for (file, name, rows) in [
        ("success\n1\n0\n0\n", "success", 3),
        ("success\nyes\nno\nno\n", "success", 3),
        ("success\nfailure\nfailure\n", "1", 3),
        ("Weather log\n\nsky\nsun\nrain\nsun\n", "sky", 3),
        ("Trial results\nok\nyes\nno\nno\n", "ok", 3),
        ("wind direction\nnorth\nsouth\nsouth\n", "wind direction", 3),
    ] {
        let table = load(file, None, &ReadOptions::default()).unwrap();
        assert_eq!((table.name(0), table.len()), (name, rows), "{file:?}");
    }
    for (file, line) in [("1.5O\n2.5\n3.5\n", 1), ("Title\nx\n1.5\n2.5\n", 2)] {
        assert!(refusal(file, None).contains(&format!("--header-line {line}")), "{file:?}");
    }
}

#[test]
fn other_layouts_are_understood() {
    for (file, name) in [
        ("a,1\nb,2\n", "2"),
        ("\"w\",\"x\"\n\"1\",5,1\n\"2\",5,2\n", "x"),
        ("# w,x\n5,1\n6,2\n", "x"),
        ("d,x\n1,1\n#2,100\n2,2\n", "x"),
        ("d,x\nfirst,1\n#2,2\n", "x"),
        ("group,x\npart,1\nTotal,2\n", "x"),
        ("group,x\na,1\nb,2\nTotal,3\n", "x"),
        ("year,x\n1990,1\n1991,2\nTotal,3\n", "x"),
        ("place,2019\nhere,1\nthere,2\n", "2019"),
        ("t,Flow Rate\n1,1\n2,2\n", "flow_rate"),
    ] {
        assert_eq!(values(file, Some(name)), [1.0, 2.0], "{file:?}");
    }
}

#[test]
fn gzip_and_other_encodings_are_decoded() {
    let file = "t\tHöhe\n1\t1.5\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(file.as_bytes()).unwrap();
    assert_eq!(values(gzip.finish().unwrap(), Some("Höhe")), [1.5]);
    let utf16: Vec<u8> =
        format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(values(utf16, Some("Höhe")), [1.5]);
    let latin = b"t\tH\xf6he\n1\t1.5\n";
    assert!(refusal(latin, Some("Höhe")).contains("--encoding"));
    let options = ReadOptions { encoding: Some("windows-1252".into()), ..Default::default() };
    assert_eq!(load(latin, Some("Höhe"), &options).unwrap().column(0), [1.5]);
}

#[test]
fn faults_are_named_with_their_place() {
    for (file, words) in [
        ("t,x\n1,5\n2,8O0\n3,4\n", &["line 3", "'x'", "'8O0'"][..]),
        ("t,x\r\"a\rb\",5\r2,inf\r3,4\r", &["line 4", "finite"]),
        ("x\n1\n\n2\n", &["line 3", "--blank-rows"]),
        ("t,x\n1,1.5\n2,2,5\n3,4\n", &["line 3", "3 cells"]),
        ("t,x\r1,1\r2,2\r\n3,3\r4\n5,5\r\n", &["line 5", "only 1"]),
        ("t,x\r\n1,1\r\n2,2\r3\n4,4\r\n", &["line 4", "only 1"]),
        ("t,x\n1,1.5\n2\n3,4\n", &["line 3", "only 1"]),
        ("t;x\n1;1.5\n2;2,5\n3;3.5\n", &["line 3", "--decimal"]),
        ("t\tx\n1\t1,120\n2\t963\n", &["line 2", "1120 or 1.12", "--decimal"]),
        ("t;x\n1;1.120\n2;963\n", &["line 2", "--decimal"]),
        ("t,x\n1,2\n3,4\n\"5,6\n", &["line 4", "quote"]),
        ("t;x\n120;1.000\n145;2.000\n", &["line 2", "--decimal"]),
        ("x,d\n1.5,a\n2.5,\"b\n3.5,\"c\"\n6.5,d\n", &["line 3", "stray quote"]),
        ("x\n1\n#DIV/0!\n2\n", &["line 3", "#DIV/0!"]),
        ("x,x\n1,2\n", &["both"]),
        ("t,y\n1,2\n", &["'x'", "'t', 'y'"]),
        ("x\n", &["no rows"]),
        ("", &["no rows"]),
    ] {
        let message = refusal(file, Some("x"));
        assert!(words.iter().all(|word| message.contains(word)), "{file:?}: {message}");
    }
}

#[test]
fn options_settle_what_is_ambiguous() {
    let options = ReadOptions { decimal: Some(Decimal::Comma), ..Default::default() };
    assert_eq!(
        load("t;x\n1;1.120\n2;963\n", Some("x"), &options).unwrap().column(0),
        [1120.0, 963.0]
    );
    for (meaning, rows) in [(BlankRows::Missing, 3), (BlankRows::Skip, 2)] {
        let options = ReadOptions { blank_rows: Some(meaning), ..Default::default() };
        assert_eq!(load("x\n1\n\n2\n\n", None, &options).unwrap().len(), rows);
        assert_eq!(streamed(b"x\n1\n\n2\n", &options).unwrap().len(), rows);
    }
    let message = streamed(b"x\n1\n\n2\n", &ReadOptions::default()).unwrap_err().to_string();
    assert!(message.contains("line 3"), "{message}");
}

#[test]
fn a_stream_asks_about_a_point_among_semicolons() {
    let options = ReadOptions::default();
    let first = |file: &str| -> Result<f64> {
        let mut stream = Stream::new(
            Input::of(Cursor::new(file.to_owned()), &options),
            &options,
            &[Column::number("x")],
            TimeScale::Ignored,
        )?;
        Ok(stream.next_row()?.unwrap().values[0])
    };
    assert!(first("t;x\n1;1.120\n2;963\n").unwrap_err().to_string().contains("--decimal"));
    assert_eq!(first("t;x\n1;1.120\n2;0.963\n").unwrap(), 1.12);
}

#[test]
fn padding_does_not_put_a_number_in_doubt() {
    let file = "x\n1.125 \n 1.125\n\"1.125\"\n\t\"1.125\"\n";
    let options = ReadOptions { delimiter: Some(b'|'), ..Default::default() };
    assert_eq!(streamed(file.as_bytes(), &options).unwrap(), [1.125; 4]);
    assert_eq!(load(file, None, &options).unwrap().column(0), [1.125; 4]);
}

#[test]
fn a_quoted_cell_may_span_many_blocks() {
    let file = format!("x,note\n{}1,\"{}\"\n2,b\n", "0,a\n".repeat(30), "a line\n".repeat(50_000));
    assert_eq!(values(&file, Some("x"))[29..], [0.0, 1.0, 2.0]);
    assert!(refusal(file + "3,\"\n", Some("x")).contains("line 50034: a quote is opened"));
}

#[test]
fn a_stream_does_not_take_another_column_for_its_own() {
    let message = format!("{:#}", streamed(b"y\n1\n2\n", &ReadOptions::default()).unwrap_err());
    assert!(message.contains("no column 'x'"), "{message}");
}

#[test]
fn missing_values_keep_their_rows() {
    let table = load("x\n1\nNA\n\"\"\n#N/A\nnan\n.\n2\n", None, &ReadOptions::default()).unwrap();
    assert_eq!(table.describe(), "7 rows of x.csv under the header 'x', 5 values missing");
}

#[test]
fn symbols_are_sorted_naturally() {
    let table =
        load("s\nb10\nb2\nnone\n10\nNA\n9.0\nb2\n9\nc\n", None, &ReadOptions::default()).unwrap();
    assert_eq!(table.symbols(0).unwrap(), ["9", "10", "b2", "b10", "c", "none"]);
    assert_eq!(table.column(0)[..4], [3.0, 2.0, 5.0, 1.0]);
    assert_eq!(values("ok\nTRUE\nno\ntrue\nFalse\n", None), [1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn sequences_are_gathered_and_put_in_order_of_time() {
    let options =
        ReadOptions { time: Some("day".into()), sequence: Some("id".into()), ..Default::default() };
    let file = "id,day,x\nb,2024-01-03,3\na,2024-01-01,4\nb,2024-01-02,2\na,2024-02-01,5\nb,2023-12-31,1\n";
    let table = load(file, None, &options).unwrap();
    assert_eq!((table.column(0), table.lengths()), (&[1.0, 2.0, 3.0, 4.0, 5.0][..], &[3, 2][..]));
    assert_eq!(
        (table.time(0).as_deref(), table.at_row(0).as_str()),
        (Some("2023-12-31"), "x.csv, line 6")
    );
}

#[test]
fn time_never_runs_backwards() {
    let options = ReadOptions { time: Some("t".into()), ..Default::default() };
    for times in [
        ["10", "9", "8"],
        ["2001Q1", "2000Q4", "2000Q3"],
        ["01/02/2024", "31/01/2024", "30/01/2024"],
        ["2024-01-01T00:30:00-02:00", "2024-01-01T02:00:00Z", "2024-01-01T03:00:00+05:00"],
    ] {
        let file = format!("t,x\n{},3\n{},2\n{},1\n", times[0], times[1], times[2]);
        assert_eq!(load(&file, None, &options).unwrap().column(0), [1.0, 2.0, 3.0], "{file}");
        assert!(streamed(file.as_bytes(), &options).unwrap_err().to_string().contains("earlier"));
    }
    let cycling = load("t,x\n1,1\n2,1\n1,1\n2,1\n", None, &options).unwrap_err().to_string();
    assert!(cycling.contains("--sequence"), "{cycling}");
}

#[test]
fn blocks_join_across_quoted_line_ends() {
    let note = "\"one\r\n7,7\r\nthree, and some more words to fill the blocks sooner\"";
    let rows = 20_000;
    let mut file = "note,x\r\n".to_owned();
    file.extend((0..rows).map(|row| format!("{note},{row}\r\n")));
    assert!(values(&file, Some("x")).into_iter().eq((0..rows).map(f64::from)));
    let message = refusal(file + "last,oops\r\n", Some("x"));
    assert!(message.contains(&format!("line {}", 3 * rows + 2)), "{message}");
}

#[test]
fn many_blocks_keep_their_symbols_sequences_and_lines() {
    let options = ReadOptions { sequence: Some("id".into()), ..Default::default() };
    let symbol =
        |row: usize| format!("{}{}", ["s", "a longer symbol "][row % 2], row * 7 / 9 % 5_000);
    let line = |row: usize| {
        let (note, end) =
            (["", "# note\n"][usize::from(row == 500)], ["\n", "\r\n", "\r"][row / 300 % 3]);
        format!("{note}{},{}{end}", row % 3, symbol(row))
    };
    let file: String = ["id,x\n".to_owned()].into_iter().chain((0..60_000).map(line)).collect();
    let table = load(file, Some("x"), &options).unwrap();
    assert_eq!(table.lengths(), [20_000; 3]);
    for (row, value) in table.column(0).iter().enumerate() {
        let file_row = row % 20_000 * 3 + row / 20_000;
        assert_eq!(table.symbols(0).unwrap()[*value as usize], symbol(file_row));
        let line = file_row + 2 + usize::from(file_row >= 500);
        assert_eq!(table.at_row(row), format!("x.csv, line {line}"));
    }
}

#[test]
fn an_endless_line_is_refused() {
    let options = ReadOptions::default();
    let text = Input::of(std::io::repeat(b'1'), &options);
    assert!(
        Reader::new(text, &options, &[]).is_err_and(|error| format!("{error:#}").contains("limit"))
    );
}

#[test]
fn spaces_and_headers_of_several_lines() {
    for file in [
        "# gauge\n  day    x\n    1  1.5\n   10 -2\n  100  1234.5  \n",
        "day  x\n1  1,5\n2  -2\n3  1234,5\n",
        "name x\n\"a b\" 1.5\nc -2\nd 1234.5\n",
        "Price,x,Volume\nTicker,XYZ,XYZ\nDate,,\n2024-01-02,1.5,9\n2024-01-03,-2,8\n2024-01-04,1234.5,7\n",
        "Ticker,A,A\nPrice,x,Low\nDate,,\n2024-01-02,1.5,9\n2024-01-03,-2,8\n2024-01-04,1234.5,7\n",
        "day x\n1\t\t1.5\n2\t\t-2\n3 \t1234.5\n",
        "t,x\nday,m\n1,1.5\n2,-2\n3,1234.5\n",
        "x,c\n\"1,5\",a\n-2,a\n\"1.234,500\",b\n",
    ] {
        assert_eq!(values(file, Some("x")), [1.5, -2.0, 1234.5], "{file:?}");
        let streamed = streamed(file.as_bytes(), &ReadOptions::default());
        assert_eq!(streamed.unwrap(), [1.5, -2.0, 1234.5], "{file:?}");
    }
    let prices =
        "Price,Close,Close,Low\nTicker,A,B,A\nDate,,,\n2024-01-03,1,2,0\n2024-01-02,3,4,0\n";
    let options = ReadOptions { time: Some("Date".into()), ..Default::default() };
    assert_eq!(load(prices, Some("Close B"), &options).unwrap().column(0), [4.0, 2.0]);
    assert_eq!(values("flow rate\n1 234\n2 345\n", None), [1234.0, 2345.0]);
    assert_eq!(values("t,y\n#note\n1,7\n2,8\n", Some("y")), [7.0, 8.0]);
}

#[test]
fn a_late_decimal_mark_holds_for_all_later_blocks() {
    let ones = "1,a\n".repeat(40_000);
    let file = format!("x,c\n{ones}\"0,5\",a\n{ones}\"1,125\",a\n");
    assert_eq!(values(&file, Some("x")).last(), Some(&1.125));
    assert!(refusal(format!("{file}{ones}2.5,a\n"), Some("x")).contains("line 120004"));
}

#[test]
fn only_a_line_of_words_is_suggested_for_the_header() {
    for file in [
        "t,x\n1,oops\n2,3\n3,4\n",
        "t,x\na,oops\nb,3\nc,4\n",
        "x\ninf\n1\n2\n",
        "x\n1.5O\n1\n2\n",
        "t;x\na;1.120\nb;963\n",
    ] {
        assert!(!refusal(file, Some("x")).contains("--header-line"), "{file:?}");
    }
}

#[test]
fn a_first_line_like_the_others_is_not_lost() {
    let late = format!("fog\n{}fog\n", "sun\nrain\n".repeat(1_000));
    let words: String = (0..40).map(|count| "a".repeat(count + 2) + "\n").collect();
    for file in ["A\nC\nG\nC\nG\n", "s1\ns2\ns3\ns2\n", &late, &words] {
        assert!(refusal(file, None).contains("--header-line 0"), "{file:?}");
    }
    assert_eq!(values("#note\ntag\n#a\nb\nb\n# note\nb\n", None), [0.0, 1.0, 1.0, 1.0]);
}

#[test]
fn a_code_far_from_the_readings_is_refused_until_it_is_named() {
    let with = |code: &str| ReadOptions { missing: vec![code.into()], ..Default::default() };
    for (code, spelt) in
        [("-99.99", "-99.990"), ("-9999", "-9999.0"), ("999.9", "999.9"), ("1e20", "1E+20")]
    {
        let file = format!("x\n1.5\n{spelt}\n-2\n{spelt}\n7\n");
        assert!(refusal(&file, None).contains(&format!("--missing={code} ")), "{file}");
        assert!(streamed(file.as_bytes(), &ReadOptions::default()).is_err());
        assert_eq!(load(&file, None, &with(code)).unwrap().missing(), 2);
        assert_eq!(load(&file, None, &with("none")).unwrap().missing(), 0);
    }
    for file in ["x\n-99\n1\n2\n", "x\n999\n999\n700\n100\n", "x\n99\n99\n10\n12\n"] {
        assert_eq!(load(file, None, &ReadOptions::default()).unwrap().missing(), 0);
    }
}

#[test]
fn times_in_order_under_an_ordinary_reading_stay_so() {
    let options = ReadOptions { time: Some("t".into()), ..Default::default() };
    for times in [
        ["12/31/98", "12/31/99", "1/1/00"],
        ["30-Jun-26", "31-Dec-99", "01-Jan-24"],
        ["99-12-30", "99-12-31", "00-01-01"],
        ["30.12.99", "31.12.99", "1.1.00"],
        ["2024.01.31", "2024.02.01", "2024. 2. 2."],
        ["2020.9", "2020.10", "2020.11"],
        ["30.01", "31.01", "01.02"],
        ["991230", "991231", "000101"],
        ["98", "99", "00"],
        ["Nov-99", "Dec-99", "Jan-00"],
        ["Q3 1999", "Q4 1999", "Q1 2000"],
        ["2024年1月9日", "2024年1月10日", "2024年2月1日"],
        ["1/2/2024 12:30 AM", "1/2/2024 11:00 AM", "1/2/2024 1:00 PM"],
        ["1/1/2024 11:00 a.m.", "1/1/2024 1:00 p.m.", "1/1/2024 24:00"],
        ["2024-01-01T09", "2024-01-01T10", "2024-01-02T00"],
        ["2024-11-03 01:30:00 EDT", "2024-11-03 01:10:00 EST", "2024-11-03 06:20:00 UTC"],
        ["2024-10-27 02:40", "2024-10-27 02:50", "2024-10-27 02:10"],
        ["1700000000000000001", "1700000000000000002", "1700000000000000003"],
        [
            "2024-01-01T00:00:00.000000001Z",
            "2024-01-01T00:00:00.000000002Z",
            "2024-01-01T00:00:01Z",
        ],
    ] {
        let file = |[a, b, c]: [usize; 3]| {
            format!("t,x\n{},{a}\n{},{b}\n{},{c}\n", times[a], times[b], times[c])
        };
        for order in [[0, 1, 2], [2, 1, 0]] {
            let table = load(file(order), None, &options).unwrap();
            assert_eq!(table.column(0), [0.0, 1.0, 2.0], "{}", file(order));
        }
        assert_eq!(streamed(file([0, 1, 2]).as_bytes(), &options).unwrap().len(), 3);
    }
}

#[test]
fn differences_of_times_are_exact() {
    let options = ReadOptions { time: Some("t".into()), ..Default::default() };
    for (times, step) in [
        ("1700000000.001 1700000000.002", 0.001),
        ("20240131 20240201", 86_400.0),
        ("01/01/2023 01/02/2023 01/03/2023 01/01/2024", 31.0 * 86_400.0),
        ("2024-03-01T00:00+01:00 2024-03-01T00:00Z", 3_600.0),
    ] {
        let file = format!("t,x\n{},1\n", times.replace(' ', ",1\n"));
        let table = load(file, None, &options).unwrap();
        assert_eq!(table.instant(1).unwrap().since(table.instant(0).unwrap()), step, "{times}");
    }
    let shuffled = "t,x\n02/01/2024,1\n01/02/2024,2\n03/03/2024,3\n02/02/2024,4\n";
    assert!(load(shuffled, None, &options).unwrap_err().to_string().contains("--date-order"));
}

/// One way to save a table.
#[derive(Debug)]
struct Dialect {
    delimiter: &'static str,
    decimal_comma: bool,
    line_end: &'static str,
    quotes_all: bool,
    above: &'static str,
    among: &'static str,
    missing: &'static str,
}

impl Dialect {
    fn any() -> impl Strategy<Value = Self> {
        use proptest::sample::select;
        let marks = (select(vec![",", ";", "\t", "|", "   ", " ; "]), any::<bool>());
        let lines = (select(vec!["\n", "\r\n", "\r"]), any::<bool>());
        let above =
            select(vec!["", "\u{feff}", "Gauge readings in full\n\n", "# made, \"today\n#\n"]);
        let rest =
            (above, select(vec!["", "\n", "#note\n"]), select(vec!["NA", "nan", "#N/A", "."]));
        (marks, lines, rest).prop_map(
            |((delimiter, decimal_comma), (line_end, quotes_all), (above, among, missing))| Self {
                delimiter,
                decimal_comma,
                line_end,
                quotes_all,
                above,
                among,
                missing,
            },
        )
    }

    fn write(&self, values: &[f64]) -> String {
        let line = |cells: [&str; 3]| {
            let needs_quotes =
                |cell: &str| self.quotes_all || cell.contains(self.delimiter) || cell.contains(' ');
            let cell = |cell: &str| {
                if needs_quotes(cell) { format!("\"{cell}\"") } else { cell.to_owned() }
            };
            cells.map(cell).join(self.delimiter) + "\n"
        };
        let mut file = self.above.to_owned() + &line(["t", "x", "note"]);
        for (row, value) in values.iter().enumerate() {
            let number =
                format!("{value:.4}").replace('.', if self.decimal_comma { "," } else { "." });
            let number = if value.is_nan() { self.missing } else { &number };
            file += &line([&row.to_string(), number, ["dry", "wet, cold"][row % 2]]);
            file += if row == 1 { self.among } else { "" };
        }
        file.replace('\n', self.line_end)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_table_in_any_dialect_gives_its_numbers_back(
        counts in proptest::collection::vec(proptest::option::weighted(0.9, -40_000..40_000), 3..12),
        dialect in Dialect::any(),
    ) {
        let numbers: Vec<_> = counts.iter().map(|count| count.map_or(f64::NAN, |count| f64::from(count) / 16.0)).collect();
        let (file, options) = (dialect.write(&numbers), ReadOptions::default());
        let loaded = load(&file, Some("x"), &options).map(|table| table.column(0).to_vec());
        for read in [loaded, streamed(file.as_bytes(), &options)] {
            prop_assert_eq!(format!("{read:?}"), format!("Ok({numbers:?})"), "{}", file);
        }
    }

    #[test]
    fn any_text_in_quotes_is_the_symbol_that_was_written(
        names in proptest::collection::vec(r#"[a-c#"][a-c,;"'# \n\r]{0,5}[a-c"]"#, 1..8),
    ) {
        let mut file = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
        file.write_record(["name", "n"]).unwrap();
        names.iter().for_each(|name| file.write_record([name, "1"]).unwrap());
        let table = load(file.into_inner().unwrap(), Some("name"), &ReadOptions::default()).unwrap();
        let read = table.column(0).iter().map(|index| &table.symbols(0).unwrap()[*index as usize]);
        prop_assert!(read.eq(&names));
    }

    #[test]
    fn damaged_files_are_refused_or_sound(
        file in r##"(x|t|x,t\n|1|2\.5|NA|2024-01-01|é|\u{feff}|sep=|[-,;\t"# \r\n\n]){0,30}"##,
        damage in proptest::option::of((0..60_usize, any::<u8>())),
        labelled: bool,
    ) {
        let mut bytes = file.into_bytes();
        if let Some((place, byte)) = damage {
            bytes.insert(place.min(bytes.len()), byte);
        }
        let label = labelled.then(|| "t".to_owned());
        let options = ReadOptions { time: label.clone(), sequence: label, ..Default::default() };
        for name in [None, Some("x")] {
            if let Ok(table) = load(&bytes, name, &options) {
                prop_assert_eq!(table.lengths().iter().sum::<usize>(), table.len());
                prop_assert!(table.column(0).iter().all(|value| !value.is_infinite()));
                prop_assert!(table.at_row(table.len() - 1).contains("line"));
            }
        }
        prop_assert!(streamed(&bytes, &options).unwrap_or_default().iter().all(|x| !x.is_infinite()));
    }
}
