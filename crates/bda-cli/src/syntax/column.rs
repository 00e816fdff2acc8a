//! `--column NAME[,NAME…][:FAMILY[(OPTIONS)]]`.

use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::call::{Call, split_outside};
use crate::failure::quoted;

/// One use of `--column`. A name that holds a comma or a colon goes in double quotes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ColumnSpec {
    /// The columns; at least one.
    pub(crate) names: Vec<String>,
    /// Their family, whose options all have names.
    pub(crate) family: Option<Call>,
}

impl ColumnSpec {
    /// The columns that an option names, as in `predictors=a+b`.
    pub(crate) fn names_in(option: &str) -> Result<Vec<String>> {
        names(option, '+')
    }
}

impl FromStr for ColumnSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (columns, family) = match split_outside(text, ':')?[..] {
            [columns] => (columns, None),
            [columns, family] => (columns, Some(family.parse::<Call>()?)),
            _ => bail!("put a name that holds a colon in double quotes, as in '\"a:b\":normal'"),
        };
        if let Some(bare) = family.as_ref().and_then(|family| family.positional.first()) {
            bail!("the option {} needs a name, as in normal(lags=2)", quoted(bare));
        }
        Ok(Self { names: names(columns, ',')?, family })
    }
}

fn names(text: &str, separator: char) -> Result<Vec<String>> {
    let name = |part: &str| {
        let name = part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(part);
        ensure!(!name.is_empty(), "{} lacks a column's name", quoted(text));
        Ok(name.to_owned())
    };
    split_outside(text, separator)?.into_iter().map(name).collect()
}
