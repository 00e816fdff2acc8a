//! A sheet of an Excel or OpenDocument workbook. Each cell has its text, and a number its value too.

use std::io::{Cursor, Read};
use std::sync::Arc;

use bda_core::report::{listed, quoted};
use calamine::{
    Data, ExcelDateTime, ExcelDateTimeType, Range, Reader, SheetType, SheetVisible, Sheets,
};
use jiff::SignedDuration;
use jiff::civil::date;

use super::decode::decode;
use super::{CellType, Records};
use crate::ReadOptions;
use crate::error::{Result, Warnings, bail, invalid};
use crate::time::Counted;

type File = Cursor<Arc<[u8]>>;

/// The sheet of `--sheet`, or else the first that is not empty. Where there are several, `title` is
/// given the words that name it.
pub(super) fn read(
    bytes: Vec<u8>,
    options: &ReadOptions,
    warnings: &Warnings,
    title: &mut String,
) -> Result<Records> {
    let file = Cursor::new(Arc::<[u8]>::from(bytes));
    let mut book = open(&file)?;
    let names = book.sheet_names();
    let candidates: Vec<_> = match &options.sheet {
        Some(wanted) => {
            let named = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
            let numbered = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
            let absent = || invalid!("it has no sheet {}, only {}", quoted(wanted), listed(&names));
            vec![named.or_else(numbered).ok_or_else(absent)?.clone()]
        }
        None => (book.sheets_metadata().iter())
            .filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect(),
    };
    for (index, name) in candidates.iter().enumerate() {
        let sheet = decode("a workbook", || Ok(book.worksheet_range(name)?))?;
        if sheet.is_empty() {
            continue;
        }
        if index + 1 < candidates.len() {
            let (name, all) = (quoted(name), listed(&candidates));
            warnings.add(format!(
                "the workbook has the sheets {all}; {name} is read, unless --sheet names another"
            ));
        }
        if names.len() > 1 {
            *title = format!(" (sheet {})", quoted(name));
        }
        let formulas = match may_be_uncalculated(&file, &book) {
            true => decode("a workbook", || Ok(book.worksheet_formula(name)?))?,
            false => Range::empty(),
        };
        return Ok(records(&sheet, &formulas));
    }
    Ok(Records::default())
}

fn open(file: &File) -> Result<Sheets<File>> {
    let opened = decode("a workbook", || Ok(calamine::open_workbook_auto_from_rs(file.clone())?));
    let Err(damaged) = opened else { return opened };
    let Ok(archive) = zip::ZipArchive::new(file.clone()) else {
        let is_zip = file.get_ref().starts_with(b"PK");
        return Err(if is_zip {
            damaged
        } else {
            invalid!("it is an Office file, but needs a password, is damaged or is no workbook")
        });
    };
    if ["xl/workbook.xml", "xl/workbook.bin", "content.xml"]
        .iter()
        .all(|part| archive.index_for_name(part).is_none())
    {
        bail!("it is a zip archive, and no workbook: unpack it");
    }
    Err(damaged)
}

/// Whether the program that wrote the file left the formulas for a spreadsheet to work out.
fn may_be_uncalculated(file: &File, book: &Sheets<File>) -> bool {
    let settings = || {
        let (mut archive, mut text) = (zip::ZipArchive::new(file.clone()).ok()?, String::new());
        archive.by_name("xl/workbook.xml").ok()?.take(1 << 24).read_to_string(&mut text).ok()?;
        Some(text)
    };
    match book {
        Sheets::Xlsx(_) => {
            settings()
                .is_none_or(|text| !text.contains("<calcPr") || text.contains("fullCalcOnLoad"))
                && has_formulas(file) != Some(false)
        }
        Sheets::Ods(_) => true,
        Sheets::Xls(_) | Sheets::Xlsb(_) => false,
    }
}

/// Whether any part of an `.xlsx` closes a formula's tag. Searching is far quicker than parsing the
/// sheet a second time.
fn has_formulas(file: &File) -> Option<bool> {
    let mut archive = zip::ZipArchive::new(file.clone()).ok()?;
    let mut block = Vec::new();
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).ok()?;
        while part.by_ref().take(1 << 16).read_to_end(&mut block).ok()? > 0 {
            if memchr::memmem::find_iter(&block, b"f>")
                .any(|at| matches!(block[..at], [.., b'/' | b':']))
            {
                return Some(true);
            }
            // A tag may span two blocks.
            block.drain(..block.len().saturating_sub(2));
        }
    }
    Some(false)
}

/// The cells of a `sheet`. Of its `formulas`, one has no value if its cell is empty, or if all are 0.
fn records(sheet: &Range<Data>, formulas: &Range<String>) -> Records {
    let value = |place| sheet.get_value(place).unwrap_or(&Data::Empty);
    let has_formula = |place| formulas.get_value(place).is_some_and(|text| !text.is_empty());
    let corners =
        [sheet.start(), sheet.end(), formulas.start(), formulas.end()].into_iter().flatten();
    let (rows, columns): (Vec<_>, Vec<_>) = corners.unzip();
    let span = |ends: Vec<u32>| {
        ends.iter().min().copied().unwrap_or(1)..=ends.iter().max().copied().unwrap_or(0)
    };
    let (rows, columns) = (span(rows), span(columns));
    let places = rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column)));
    let are_zeros =
        places.filter(|place| has_formula(*place)).all(|place| *value(place) == Data::Float(0.0));
    // Day 0 is a date in a column of dates, and otherwise a time of day.
    let is_date =
        |cell: &Data| matches!(cell, Data::DateTime(time) if !(0.0..1.0).contains(&time.as_f64()));
    let has_dates = Vec::from_iter(
        columns.clone().map(|column| rows.clone().any(|row| is_date(value((row, column))))),
    );
    let mut records = Records::default();
    let mut texts = Vec::new();
    for row in rows {
        let cell = |(column, has_dates): (u32, &bool)| match value((row, column)) {
            cell if has_formula((row, column)) && (are_zeros || *cell == Data::Empty) => {
                ("0".to_owned(), CellType::Uncalculated)
            }
            Data::Float(number) => (number.to_string(), CellType::Number(*number)),
            Data::Int(number) => (number.to_string(), CellType::Number(*number as f64)),
            Data::DateTime(time) => {
                (spell(time, *has_dates).unwrap_or_else(|| time.to_string()), CellType::Text)
            }
            other => (other.to_string(), CellType::Text),
        };
        texts.clear();
        for (text, cell_type) in columns.clone().zip(&has_dates).map(cell) {
            texts.push(text);
            records.types.push(cell_type);
        }
        records.push(row as usize + 1, &texts);
    }
    records
}

/// A date, a time of day or a duration, as text that reads back exactly.
fn spell(time: &ExcelDateTime, is_among_dates: bool) -> Option<String> {
    let (days, millisecond) = (time.as_f64(), std::time::Duration::from_millis(1));
    let milliseconds = (days * 86_400_000.0).round() as i64;
    if time.is_duration() {
        return Some(Counted::Durations(millisecond).label(milliseconds));
    }
    // Excel counts a 29 February 1900, and other programs write earlier dates as days below 0.
    let origin = match *time == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true) {
        true => date(1904, 1, 1),
        false if (0.0..61.0).contains(&days) => date(1899, 12, 31),
        false => date(1899, 12, 30),
    };
    let local =
        origin.at(0, 0, 0, 0).checked_add(SignedDuration::from_millis(milliseconds)).ok()?;
    Some(match is_among_dates {
        false => local.time().to_string(),
        true if local == local.start_of_day() => local.date().to_string(),
        true => format!("{} {}", local.date(), local.time()),
    })
}
