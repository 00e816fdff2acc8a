//! Arranges the shuffled visits of two patients, and makes the columns of a regression from them.

use bda_data::{Column, Days, Frame, Kind, ReadOptions, Reader, Result, Term, TimeScale};

fn main() -> Result<()> {
    // A path would serve as well, as in `Reader::open("visits.csv", …)`.
    let visits = Frame::new()
        .with("patient", ["ann", "bob", "ann", "bob", "ann", "ann"])
        .with("month", ["2024-02", "2024-02", "2024-01", "2024-01", "2024-05", "2024-03"])
        .with("weight", [71.0, 88.5, 72.0, 90.0, 69.0, 70.5])
        .with("ward", [3, 7, 3, 7, 7, 3]);
    let columns = [
        Column::number("weight"),
        Column::number("lag(weight)"),
        Column::new("factor(ward)", Kind::Symbol),
    ];
    let options = ReadOptions::new().sequence("patient").time("month");
    let series = Reader::open(visits, &options, &columns)?
        .load_series(&columns, TimeScale::Steps(Days::Trading))?;
    println!("{}", series.describe());

    // Ann missed April, so her weight in May has no lag.
    let table = &series.table;
    assert_eq!(table.lengths(), [4, 2]);
    assert_eq!(table.column(1)[1..3], [72.0, 71.0]);
    assert!(table.column(1)[3].is_nan());

    let place = |name: &str| columns.iter().position(|column| column.name == name).unwrap_or(0);
    let terms = ["factor(ward)*lag(weight)".to_owned()];
    for regressor in Term::regressors(&terms, &|name| table.symbols(place(name)))? {
        let values =
            (0..table.len()).map(|row| regressor.at(|name| table.column(place(name))[row]));
        println!("{}: {:?}", regressor.name, Vec::from_iter(values));
    }
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
