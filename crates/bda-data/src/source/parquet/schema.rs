//! What Parquet has no type for, and its writers keep in notes: Arrow's schema, and pandas' own.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{Field, Message, MessageHeader, MessageRef, TimeUnit, Type};
use serde_json::Value;

use crate::source::decode::Decoded;
use crate::values::Levels;

/// What the writer of a file knew of one column.
#[derive(Debug, Clone, Default)]
pub(super) struct Declared {
    pub(super) zone: Option<String>,
    /// If it holds durations, the length of 1.
    pub(super) tick: Option<Duration>,
    /// If it holds periods, pandas' name for their frequency.
    pub(super) frequency: Option<String>,
    /// If it is a category, whether its dictionary is in an order that was declared.
    pub(super) category: Option<Levels>,
    pub(super) is_index: bool,
}

impl Declared {
    /// That of each of the columns with these `names`.
    pub(super) fn of(file: &FileMetaData, names: &[String]) -> Decoded<Vec<Self>> {
        let note = |key: &str| {
            file.key_value_metadata()?.iter().find(|note| note.key == key)?.value.as_deref()
        };
        let places: foldhash::HashMap<_, _> = names.iter().map(String::as_str).zip(0..).collect();
        let mut all = vec![Self::default(); names.len()];
        for field in note("ARROW:schema").map(fields).transpose()?.into_iter().flatten() {
            if let Some(place) = field.name.as_deref().and_then(|name| places.get(name)) {
                all[*place] = Self::of_field(&field);
            }
        }
        let pandas: Value =
            note("pandas").map(serde_json::from_str).transpose()?.unwrap_or_default();
        let list = |key: &str| pandas[key].as_array().into_iter().flatten();
        for column in list("columns") {
            let name = &column["field_name"];
            let Some(place) = name.as_str().and_then(|name| places.get(name)) else { continue };
            let (declared, dtype) =
                (&mut all[*place], column["numpy_type"].as_str().unwrap_or_default());
            declared.is_index = list("index_columns").any(|index| index == name);
            declared.frequency = dtype.strip_prefix("period[").map(|rest| rest.replace(']', ""));
            if column["pandas_type"] == "categorical" {
                declared.category = Some(Levels::Ordered);
            }
        }
        Ok(all)
    }

    /// Whether it adds nothing to the column's own type.
    pub(super) fn is_bare(&self) -> bool {
        self.tick.is_none() && self.frequency.is_none() && self.category.is_none()
    }

    fn of_field(field: &Field) -> Self {
        let tick = |unit| match unit {
            TimeUnit::Second => Duration::from_secs(1),
            TimeUnit::Millisecond => Duration::from_millis(1),
            TimeUnit::Microsecond => Duration::from_micros(1),
            TimeUnit::Nanosecond => Duration::from_nanos(1),
        };
        let category = field.dictionary.as_ref().map(|dictionary| {
            if dictionary.is_ordered { Levels::Ordered } else { Levels::Symbols }
        });
        match &field.type_ {
            Some(Type::Timestamp(stamp)) => Self {
                zone: stamp.timezone.clone().filter(|zone| !zone.is_empty()),
                ..Self::default()
            },
            Some(Type::Duration(duration)) => {
                Self { tick: Some(tick(duration.unit)), ..Self::default() }
            }
            _ => Self { category, ..Self::default() },
        }
    }
}

/// The fields of a schema that is written as a message of Arrow's IPC format.
fn fields(note: &str) -> Decoded<Vec<Field>> {
    let bytes = BASE64_STANDARD.decode(note)?;
    // A marker and the length come first.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..).unwrap_or_default();
    Ok(match Message::try_from(MessageRef::read_as_root(message)?)?.header {
        Some(MessageHeader::Schema(schema)) => schema.fields.unwrap_or_default(),
        _ => Vec::new(),
    })
}
