//! Checks on what a model file or a user supplies, which say where any fault lies.

use std::collections::HashSet;
use std::fmt;

use bda_core::ensure;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{Error, Result};

/// Reads `value`, and says where in it any fault lies. `place` is its own path, if it has one.
pub(super) fn read<T: DeserializeOwned>(value: Value, place: &str) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let path = [place, &path]
            .into_iter()
            .filter(|part| !["", "."].contains(part))
            .collect::<Vec<_>>()
            .join(".");
        Error::Invalid(if path.is_empty() {
            error.inner().to_string()
        } else {
            format!("in {path}: {}", error.inner())
        })
    })
}

pub(super) fn require_distinct(
    what: &str,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(
            seen.insert(name.as_ref().to_owned()),
            "the {what} `{}` is given twice",
            name.as_ref()
        );
    }
    Ok(())
}

/// JSON in which no object has a key twice. A plain [`Value`] would keep the last.
pub(super) struct DistinctKeys(pub(super) Value);

impl<'de> Deserialize<'de> for DistinctKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

macro_rules! visit_scalars {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<DistinctKeys>().transpose());
        items.map(|item| Ok(item?.0)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("the key `{key}` is given twice")));
            }
            object.insert(key, entries.next_value::<DistinctKeys>()?.0);
        }
        Ok(object.into())
    }
}
