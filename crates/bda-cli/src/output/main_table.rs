//! A command's main table as CSV. It is taken from the command's JSON, and so has all its digits.

use std::io::Write;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, from_str, json};

use super::csv::write_table;

/// The main table is the first of these that a result has. A result with none is one row.
const TABLES: [&str; 6] = ["groups", "steps", "segments", "sequences", "residuals", "parameters"];

/// Writes the main table of `result`, with a column for each path to a number or a text.
pub(crate) fn write_main_table(
    out: &mut (dyn Write + Send),
    result: &impl Serialize,
) -> Result<()> {
    // Rows stay JSON text until they are used, which takes far less room than their values.
    let result = to_raw_value(result)?;
    let parts: HashMap<String, &RawValue> = from_str(result.get()).unwrap_or_default();
    let named;
    let rows: Vec<&RawValue> = match TABLES.iter().find_map(|key| Some(parts.get(*key)?.get())) {
        Some(list) if list.starts_with('[') => from_str(list)?,
        Some(object) if object.starts_with('{') => {
            let rows = from_str::<Map<_, _>>(object)?.into_iter();
            named = Value::from_iter(rows.map(|(name, row)| json!({"name": name, "": row})))
                .to_string();
            from_str(&named)?
        }
        _ => vec![&result],
    };
    let parsed = |row: &RawValue| from_str::<Value>(row.get()).expect("it was written as JSON");
    let (mut header, mut places) = (Vec::new(), HashMap::default());
    for row in &rows {
        flatten(&parsed(row), "", &mut |name, _| {
            if !places.contains_key(name) {
                places.insert(name.to_owned(), header.len());
                header.push(name.to_owned());
            }
        });
    }
    write_table(out, &header, rows.len(), |row, line| {
        let (row, mut cells) = (parsed(rows[row]), vec![&Value::Null; header.len()]);
        flatten(&row, "", &mut |name, value| cells[places[name]] = value);
        for cell in cells {
            match cell {
                Value::String(text) => line.text(text),
                Value::Bool(truth) => line.text(&truth.to_string()),
                number => line.number(number.as_f64().unwrap_or(f64::NAN)),
            }
        }
    })
}

/// Visits each number and text within `value`, with its path from `path`. Lists count from 1.
fn flatten<'a>(value: &'a Value, path: &str, visit: &mut dyn FnMut(&str, &'a Value)) {
    let within = |key: &str| format!("{path}.{key}").trim_matches('.').to_owned();
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, part)| flatten(part, &within(key), visit))
        }
        Value::Array(ends) if ends.len() == 2 && path.ends_with("central") => {
            ["low", "high"]
                .iter()
                .zip(ends)
                .for_each(|(key, end)| flatten(end, &within(key), visit));
        }
        Value::Array(items) => {
            (1_usize..)
                .zip(items)
                .for_each(|(key, item)| flatten(item, &within(&key.to_string()), visit));
        }
        _ => visit(path, value),
    }
}
