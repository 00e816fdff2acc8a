//! `name(argument, key=argument)`, the shape that distributions and families share.

use std::str::FromStr;

use bda_core::report::quoted;
use serde::{Deserialize, Deserializer};

use super::usage;
use crate::{Error, Result};

/// A name with any arguments, such as `gamma(3, rate=5)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// The name in lower case, with hyphens for underscores.
    pub name: String,
    /// The arguments without a name, which come first.
    pub positional: Vec<String>,
    /// The named arguments, with keys in lower case. No key repeats.
    pub named: Vec<(String, String)>,
}

impl Call {
    /// The value of each of `names`, given by position or by name.
    pub fn numbers<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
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
                (Some(text), None) => number(text)?,
                (None, Some(text)) => number(text)?,
            };
        }
        Ok(values)
    }

    /// The arguments of a family that takes any number of them, such as `dirichlet(1,2,3)`.
    pub fn list(&self) -> Result<Vec<f64>> {
        let texts: Vec<_> = match (&self.positional[..], &self.named[..]) {
            ([_, ..], []) => self.positional.iter().collect(),
            ([], [(key, text)]) if key == "alpha" => vec![text],
            _ => return Err(usage(format!("{0} takes a list, as in {0}(1,1,1)", self.name))),
        };
        texts.into_iter().map(|text| number(text)).collect()
    }

    /// The argument named `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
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
            _ => return Err(usage(format!("{} must be a value, or NAME=VALUE", quoted(argument)))),
        }
        Ok(())
    }
}

impl FromStr for Call {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, arguments) = match text.trim().split_once('(') {
            Some((name, rest)) => {
                let unclosed =
                    || usage(format!("{} must end with a closing bracket", quoted(text)));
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
fn number(text: &str) -> Result<f64> {
    let parse = |part: &str| part.trim().parse::<f64>().ok();
    let value = match text.split_once('/') {
        Some((top, bottom)) => parse(top).zip(parse(bottom)).map(|(top, bottom)| top / bottom),
        None => parse(text),
    };
    value
        .filter(|x| x.is_finite())
        .ok_or_else(|| usage(format!("{} is not a finite number", quoted(text))))
}

/// The trimmed parts of `text` between each `separator` that is outside brackets and quotes.
pub fn split_outside(text: &str, separator: char) -> Result<Vec<&str>> {
    bda_core::syntax::split_outside(text, separator).map_err(usage)
}

/// A distribution as it was written, or a mixture of several: `0.8*beta(20,20)+0.2*beta(1,1)`.
#[derive(Debug, Clone, PartialEq)]
pub struct DistributionSpec {
    /// Each component after its weight. There is at least one, and the weights sum to 1.
    pub components: Vec<(f64, Call)>,
}

impl DistributionSpec {
    /// The one component, where a mixture will not do.
    pub fn single(&self) -> Result<&Call> {
        match &self.components[..] {
            [(_, call)] => Ok(call),
            _ => Err(usage("a mixture cannot be used here: give one distribution")),
        }
    }
}

impl std::fmt::Display for DistributionSpec {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        let written = |(weight, Call { name, positional, named }): &(f64, Call)| {
            let named = named.iter().map(|(key, value)| format!("{key}={value}"));
            let arguments = Vec::from_iter(positional.iter().cloned().chain(named)).join(",");
            let weight =
                if self.components.len() > 1 { format!("{weight}*") } else { String::new() };
            format!("{weight}{name}({arguments})")
        };
        to.write_str(&Vec::from_iter(self.components.iter().map(written)).join("+"))
    }
}

impl FromStr for DistributionSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Arguments are numbers, so a closing bracket ends a component, and `1e+3` is left whole.
        let mut terms = text.trim().split_inclusive(')');
        let mut components = vec![component(terms.next().unwrap_or_default())?];
        for term in terms {
            let Some(term) = term.trim_start().strip_prefix('+') else {
                return Err(usage(format!(
                    "expected + and another component, but found {}",
                    quoted(term)
                )));
            };
            components.push(component(term)?);
        }
        let total: f64 = components.iter().map(|(weight, _)| weight).sum();
        ensure!(
            (total - 1.0).abs() < 1e-6,
            "the weights sum to {total}, but must sum to 1, as in 0.8*beta(20,20)+0.2*beta(1,1)"
        );
        components.iter_mut().for_each(|(weight, _)| *weight /= total);
        Ok(Self { components })
    }
}

fn component(term: &str) -> Result<(f64, Call)> {
    let Some((weight, call)) = term.split_once('*') else { return Ok((1.0, term.parse()?)) };
    let weight = number(weight)?;
    ensure!(weight > 0.0, "a weight is {weight}, but must be positive");
    Ok((weight, call.parse()?))
}

impl<'de> Deserialize<'de> for DistributionSpec {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}
