//! Checks on what a model file or a user supplies, which say where any fault lies.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::ensure;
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

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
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
