//! `name(argument, key=argument)`, the shape that distributions and families share.

use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail, ensure};

use crate::failure::{quoted, usage};

/// A name with any arguments, such as `gamma(3, rate=5)`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Call {
    /// The name in lower case, with hyphens for underscores.
    pub(crate) name: String,
    /// The arguments without a name, which come first.
    pub(crate) positional: Vec<String>,
    /// The named arguments, with keys in lower case. No key repeats.
    pub(crate) named: Vec<(String, String)>,
}

impl Call {
    /// The value of each of `names`, given by position or by name.
    pub(crate) fn numbers<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
        let fault = |fault: String| usage(format!("{}({}) {fault}", self.name, names.join(",")));
        if self.positional.len() > N {
            return Err(fault(format!("cannot take {} arguments", self.positional.len())));
        }
        if let Some((key, _)) = self.named.iter().find(|(key, _)| !names.contains(&key.as_str())) {
            return Err(fault(format!("has no argument {}", quoted(key))));
        }
        let mut values = [0.0; N];
        for (index, name) in names.iter().enumerate() {
            values[index] = match (self.positional.get(index), self.get(name)) {
                (Some(_), Some(_)) => return Err(fault(format!("has {name} twice"))),
                (None, None) => return Err(fault(format!("needs a value for {name}"))),
                (Some(text), None) => number(text).map_err(usage)?,
                (None, Some(text)) => number(text).map_err(usage)?,
            };
        }
        Ok(values)
    }

    /// The arguments of a family that takes any number of them, such as `dirichlet(1,2,3)`.
    pub(crate) fn list(&self) -> Result<Vec<f64>> {
        let texts: Vec<_> = match (&self.positional[..], &self.named[..]) {
            ([_, ..], []) => self.positional.iter().collect(),
            ([], [(key, text)]) if key == "alpha" => vec![text],
            _ => return Err(usage(format!("{0} takes a list, as in {0}(1,1,1)", self.name))),
        };
        texts.into_iter().map(|text| number(text).map_err(usage)).collect()
    }

    /// The argument named `key`.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.named.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    fn push(&mut self, argument: &str) -> Result<()> {
        ensure!(!argument.is_empty(), "{} has an empty argument", self.name);
        match split_outside(argument, '=')?[..] {
            [value] => {
                ensure!(self.named.is_empty(), "{} follows a named argument", quoted(value));
                self.positional.push(value.to_owned());
            }
            [key, value] if !key.is_empty() && !value.is_empty() => {
                let key = key.to_lowercase();
                ensure!(self.get(&key).is_none(), "{} has {key} twice", self.name);
                self.named.push((key, value.to_owned()));
            }
            _ => bail!("{} must be a value, or NAME=VALUE", quoted(argument)),
        }
        Ok(())
    }
}

impl FromStr for Call {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, arguments) = match text.trim().split_once('(') {
            Some((name, rest)) => {
                let unclosed = || anyhow!("{} must end with a closing bracket", quoted(text));
                (name.trim(), rest.strip_suffix(')').ok_or_else(unclosed)?.trim())
            }
            None => (text.trim(), ""),
        };
        let is_name = name.starts_with(char::is_alphabetic)
            && name.chars().all(|each| each.is_alphanumeric() || matches!(each, '-' | '_'));
        ensure!(is_name, "{} must start with the name of a family", quoted(text));
        let name = name.to_lowercase().replace('_', "-");
        let mut call = Self { name, positional: Vec::new(), named: Vec::new() };
        if !arguments.is_empty() {
            split_outside(arguments, ',')?.into_iter().try_for_each(|each| call.push(each))?;
        }
        Ok(call)
    }
}

/// A finite number, or a fraction such as `1/3`.
pub(super) fn number(text: &str) -> Result<f64> {
    let parse = |part: &str| part.trim().parse::<f64>().ok();
    let value = match text.split_once('/') {
        Some((top, bottom)) => parse(top).zip(parse(bottom)).map(|(top, bottom)| top / bottom),
        None => parse(text),
    };
    value
        .filter(|x| x.is_finite())
        .ok_or_else(|| anyhow!("{} is not a finite number", quoted(text)))
}

/// The trimmed parts of `text` between each `separator` that is outside brackets and quotes.
pub(super) fn split_outside(text: &str, separator: char) -> Result<Vec<&str>> {
    let (mut parts, mut start, mut depth, mut in_quotes) = (Vec::new(), 0, 0_isize, false);
    for (place, character) in text.char_indices() {
        match character {
            '"' => in_quotes = !in_quotes,
            _ if in_quotes => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if character == separator && depth == 0 => {
                parts.push(text[start..place].trim());
                start = place + separator.len_utf8();
            }
            _ => {}
        }
        if depth < 0 {
            break;
        }
    }
    ensure!(depth == 0 && !in_quotes, "the brackets or quotes of {} do not pair up", quoted(text));
    parts.push(text[start..].trim());
    Ok(parts)
}
