//! The model file: its version, and its kinds.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::reading::{read, require_distinct};
use super::{Model, NamedHmm, NamedMarkov, NamedStateSpace};
use crate::error::ensure;
use crate::{Error, Result};

/// The version of the model file that is written. Every earlier one can still be read.
pub const FORMAT: u64 = 1;

impl Model {
    /// The contents of its model file.
    ///
    /// # Errors
    /// If its parts cannot be serialised.
    pub fn to_json(&self) -> Result<Value> {
        let mut file = Map::from_iter([
            ("format".into(), FORMAT.into()),
            ("model".into(), self.kind().into()),
        ]);
        let fields = match self {
            Self::Hmm(named) => named.to_fields()?,
            Self::Markov(named) => serde_json::to_value(named)?,
            Self::StateSpace(named) => serde_json::to_value(named)?,
        };
        file.extend(serde_json::from_value::<Map<_, _>>(fields)?);
        Ok(file.into())
    }

    /// Reads the contents of a model file.
    ///
    /// # Errors
    /// If anything is missing, unknown or invalid. The message names it.
    pub fn from_json(file: Value) -> Result<Self> {
        let Value::Object(mut file) = file else {
            return Err(Error::Invalid("a model file is a JSON object, in braces".into()));
        };
        let mut take = |name| {
            file.shift_remove(name)
                .ok_or_else(|| Error::Invalid(format!("the field `{name}` is missing")))
        };
        let format: u64 = read(take("format")?, "format")?;
        ensure!(
            (1..=FORMAT).contains(&format),
            "the format is {format}, and this version reads formats up to {FORMAT}"
        );
        let kind: String = read(take("model")?, "model")?;
        match kind.as_str() {
            "hmm" | "mixture" => {
                Ok(Self::Hmm(NamedHmm::from_fields(file.into(), kind == "mixture")?))
            }
            "markov" => {
                let (column, symbols) =
                    (read(take("column")?, "column")?, read(take("symbols")?, "symbols")?);
                let named = NamedMarkov { column, symbols, chain: read(file.into(), "")? };
                let (given, needed) = (named.symbols.len(), named.chain.n_symbols());
                ensure!(given == needed, "there are {given} symbols, but the prior has {needed}");
                require_distinct("symbol", &named.symbols).map(|()| Self::Markov(named))
            }
            "state-space" => {
                let columns = read(take("columns")?, "columns")?;
                let named = NamedStateSpace { columns, model: read(file.into(), "")? };
                let (given, needed) = (named.columns.len(), named.model.width());
                ensure!(
                    given == needed,
                    "there are {given} columns, but observation has {needed} rows"
                );
                require_distinct("column", &named.columns).map(|()| Self::StateSpace(named))
            }
            _ => Err(Error::Invalid(format!(
                "the model is `{kind}`, not hmm, mixture, markov or state-space"
            ))),
        }
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_json(serde_json::from_str(text)?)
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
