//! A sheet of an Excel or OpenDocument workbook, with each cell as text that reads back exactly.

use std::path::Path;

use anyhow::{Result, anyhow};
use calamine::{Data, Reader, SheetType, SheetVisible};

use super::{Records, decode};
use crate::failure::{listed, quoted, warn};
use crate::input::options::{Decimal, ReadOptions};

/// The sheet of `--sheet`, or else the first that is not empty. Where there are several, its name
/// is added to that of the `file`.
pub(super) fn read(path: &Path, options: &ReadOptions, file: &mut String) -> Result<Records> {
    std::fs::metadata(path)?;
    let mut book = decode("a workbook", || Ok(calamine::open_workbook_auto(path)?))?;
    let names = book.sheet_names();
    let candidates: Vec<_> = match &options.sheet {
        Some(wanted) => {
            let named = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
            let numbered = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
            let absent = || anyhow!("it has no sheet {}, only {}", quoted(wanted), listed(&names));
            vec![named.or_else(numbered).ok_or_else(absent)?.clone()]
        }
        None => (book.sheets_metadata().iter())
            .filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect(),
    };
    let mut records = Records::default();
    for (index, name) in candidates.iter().enumerate() {
        let sheet = decode("a workbook", || Ok(book.worksheet_range(name)?))?;
        let Some((top, _)) = sheet.start() else { continue };
        if index + 1 < candidates.len() {
            let (name, all) = (quoted(name), listed(&candidates));
            warn(format!(
                "{file} has the sheets {all}; {name} is read, unless --sheet names another"
            ));
        }
        if names.len() > 1 {
            *file += &format!(" (sheet {})", quoted(name));
        }
        for (row, line) in sheet.rows().zip(top as usize + 1..) {
            records.push(line, row.iter().map(|cell| text(cell, options.decimal)));
        }
        break;
    }
    Ok(records)
}

fn text(cell: &Data, decimal: Option<Decimal>) -> String {
    match cell {
        Data::Float(value) if decimal == Some(Decimal::Comma) => {
            value.to_string().replace('.', ",")
        }
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
            match clock.trim_end_matches(".000") {
                clock if time.as_f64() < 1.0 => clock.to_owned(),
                "00:00:00" => date,
                clock => format!("{date} {clock}"),
            }
        }
        other => other.to_string(),
    }
}
