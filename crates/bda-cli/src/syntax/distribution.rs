//! A distribution, or a mixture of several: `0.8*beta(20,20)+0.2*beta(1,1)`.

use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::call::{Call, number};
use crate::failure::{quoted, usage};

/// A distribution as the user wrote it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DistributionSpec {
    /// Each component after its weight. There is at least one, and the weights sum to 1.
    pub(crate) components: Vec<(f64, Call)>,
}

impl DistributionSpec {
    /// The one component, where a mixture will not do.
    pub(crate) fn single(&self) -> Result<&Call> {
        match &self.components[..] {
            [(_, call)] => Ok(call),
            _ => Err(usage("a mixture cannot be used here: give one distribution")),
        }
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
                bail!("expected + and another component, but found {}", quoted(term));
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
