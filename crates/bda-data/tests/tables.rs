//! What is made of a table, whichever source it came from.

use std::time::Duration;

use bda_data::{
    Column, Days, Frame, IndexColumns, Kind, Past, ReadOptions, Reader, Result, Series, Source,
    Stream, TimeScale, Values,
};

const STEPS: TimeScale = TimeScale::Steps(Days::Trading);

fn read(source: impl Into<Source>, options: &ReadOptions, name: &str) -> Result<Series> {
    let mut reader = Reader::open(source, options, &[Column::number(name)])?;
    let column = Column::new(name, reader.kind_of(name)?);
    reader.load_series(&[column], STEPS)
}

/// The value at each step of a file, with a dash for each that is missing. A stream must give the same.
fn steps(text: &str, options: &ReadOptions, name: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let spell = |elapsed: f64, value: f64| {
        "- ".repeat((elapsed as usize).saturating_sub(1)) + &format!("{value} ").replace("NaN", "-")
    };
    let whole = read(file.path(), options, name).map(|series| {
        let elapsed = |row: usize| series.elapsed().map_or(1.0, |all| all[row]);
        String::from_iter(
            series
                .table
                .column(0)
                .iter()
                .enumerate()
                .map(|(row, value)| spell(elapsed(row), *value)),
        )
    });
    let streamed = || {
        let mut stream = Stream::open(file.path(), options, &[Column::number(name)], STEPS)?;
        let (mut pace, mut past, mut all) = (stream.pace()?, Past::default(), String::new());
        while let Some(mut row) = stream.next_row()? {
            let elapsed = pace.advance(&mut row, &mut past)?;
            all += &spell(elapsed, row.values[0]);
        }
        Result::<_>::Ok(all)
    };
    assert_eq!(whole.as_ref().ok(), streamed().as_ref().ok(), "{text}");
    Ok(whole?.trim_end().to_owned())
}

#[test]
fn a_row_of_empty_cells_takes_time_unless_the_rows_are_counted() {
    let plain = ReadOptions::new();
    assert_eq!(steps("y,z\n1,5\n,\n,\n2,5\n\n3,5\n,\n", &plain, "y").unwrap(), "1 - - 2 3");
    assert_eq!(steps("y,n\n4,1\n,\n2,2\n3,3\n", &plain, "y").unwrap(), "4 2 3");
}

#[test]
fn a_blank_time_does_not_switch_the_times_off() {
    let mut timed = ReadOptions::new().time("t");
    assert_eq!(
        steps("t,y,note\n1,1,\n2,2,\n3,3,\n6,6,\n,,provisional\n", &timed, "y").unwrap(),
        "1 2 3 - - 6"
    );
    let refusal = steps("t,y\n1,1\n2,2\n,3\n6,6\n", &timed, "y").unwrap_err();
    assert!(refusal.to_string().contains("line 4"), "{refusal}");
    timed.blank_rows = Some(bda_data::BlankRows::Missing);
    assert_eq!(steps("t,y\n1,1\n2,2\n3,3\n,\n6,6\n", &timed, "y").unwrap(), "1 2 3 - - 6");
}

#[test]
fn a_lag_counts_steps_and_not_rows() {
    let file = ",y\n1,1\n2,2\n3,3\n5,5\n6,6\n7,7\n";
    assert_eq!(steps(file, &ReadOptions::new().time("1"), "lag(y,2)").unwrap(), "- - 1 - 3 - 5");
}

#[test]
fn the_clocks_change_with_no_hole() {
    let timed = ReadOptions::new().time("t");
    for [before, after] in [["AKST", "AKDT"], ["-09:00", "-08:00"], ["America/Anchorage"; 2]] {
        let file = format!(
            "t,y\n2021-03-14 00:00 {before},1\n2021-03-14 01:00 {before},2\n2021-03-14 03:00 {after},3\n"
        );
        assert_eq!(steps(&file, &timed, "y").unwrap(), "1 2 3");
    }
    assert!(steps("t,y\n2021-03-14 01:00 QST,2\n2021-03-14 03:00 QDT,3\n", &timed, "y").is_err());

    // Midnights in London, from 27 March 2021.
    let hours = [0, 24, 47, 71].map(|hour| 449_112 + hour).to_vec();
    let times = Values::instants(hours, Duration::from_secs(3_600), Some("Europe/London")).unwrap();
    let series = read(Frame::new().with("t", times).with("y", [1, 2, 3, 4]), &timed, "y").unwrap();
    assert_eq!(series.elapsed(), None);
    assert_eq!(series.upcoming(1, 1.0).unwrap()[0].label, "2021-03-31T00:00:00+01:00");
}

#[test]
fn types_are_kept() {
    let frame = Frame::new()
        .with("size", Values::ordered(vec![2, 0, 9, 2], ["30", "20", "10"]))
        .with("price", [0.1_f32, 100.01, -2.5e-7, f32::NAN])
        .with("wait", Values::durations(vec![12, 48, i64::MIN, 0], Duration::from_secs(3_600)));
    let column = |name| read(frame.clone(), &ReadOptions::new(), name).unwrap().table;
    assert_eq!(column("size").symbols(0).unwrap(), ["30", "10"]);
    assert_eq!(format!("{:?}", column("size").column(0)), "[1.0, 0.0, NaN, 1.0]");
    assert_eq!(column("price").column(0)[..3], [0.1, 100.01, -2.5e-7]);
    assert_eq!(column("wait").column(0)[..2], [0.5, 2.0]);
}

#[test]
fn text_may_begin_many_blocks_down() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("x,c\n{}1,u\n2,v\n", "1,\n".repeat(100_000))).unwrap();
    let table = read(file.path(), &ReadOptions::new(), "c").unwrap().table;
    assert_eq!(
        (table.len(), table.symbols(0).unwrap()),
        (100_002, &["u".to_owned(), "v".to_owned()][..])
    );
}

#[test]
fn sequences_are_not_joined_for_want_of_their_column() {
    let index = IndexColumns { sequence: Some("patient".into()), ..IndexColumns::default() };
    let options = ReadOptions::new().remembering(&index);
    let alone = Frame::new().with("y", [1, 2, 3]);
    assert_eq!(read(alone.clone(), &options, "y").unwrap().table.warnings().len(), 1);
    let renamed = alone.with("subject", [1, 1, 2]);
    assert!(read(renamed.clone(), &options, "y").is_err());
    assert_eq!(read(renamed, &options.sequence(""), "y").unwrap().table.lengths(), [3]);
}

#[test]
fn a_wide_row_ends_at_its_last_value() {
    let mut options = ReadOptions::new();
    options.wide = Some("a..c".into());
    let frame = Frame::new()
        .with("sex", ["f", "m"])
        .with("a", [1, 4])
        .with("b", [f64::NAN, 5.0])
        .with("c", ["3", "NA"]);
    let columns = [Column::number("value"), Column::new("sex", Kind::Symbol)];
    let table = Reader::open(frame, &options, &columns)
        .unwrap()
        .load_series(&columns, STEPS)
        .unwrap()
        .table;
    assert_eq!(format!("{:?}", table.column(0)), "[1.0, NaN, 3.0, 4.0, 5.0]");
    assert_eq!((table.column(1), table.lengths()), (&[0.0, 0.0, 0.0, 1.0, 1.0][..], &[3, 2][..]));
    assert_eq!(table.time(4).as_deref(), Some("b"));
}

#[test]
fn single_precision_is_the_decimal_that_it_prints_as() {
    let singles = Vec::from_iter((0..20_000_u32).map(|each| f32::from_bits(each * 106_949)));
    let table =
        read(Frame::new().with("x", singles.clone()), &ReadOptions::new(), "x").unwrap().table;
    for (single, found) in singles.iter().zip(table.column(0)) {
        let printed: f64 = single.to_string().parse().unwrap();
        // Two decimals of as many digits may be equally near.
        let is_tie = (found + printed) / 2.0 == f64::from(*single) || !single.is_normal();
        assert!(
            *found as f32 == *single && (is_tie || (found - printed).abs() <= 1e-14 * printed),
            "{single}: {found}"
        );
    }
}
