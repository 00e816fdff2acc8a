//! Data written on the command line: `437/980`, `1.5,2.5` or `yes=12`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bda_conjugate::named::{FamilyName, Sample};
use bda_core::distribution::{Exponential, Normal, Poisson};
use bda_core::family::{BinomialWithTrials, PoissonWithExposure};
use bda_core::{LogDensity, Rows};

use super::ModelOptions;
use crate::failure::{quoted, usage};

/// Whether an argument is data, as opposed to the name of a file.
pub(crate) fn is_inline(argument: &str) -> bool {
    let numbers = argument.rsplit('=').next().unwrap_or_default();
    !Path::new(argument).is_file()
        && (numbers.split([',', '/']).all(is_number)
            || argument.contains('=') && !argument.contains('.'))
}

/// Puts a space before data such as `-3/2` or `-1.5,2`, which clap would take for options.
pub(crate) fn shield_inline(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text)
            if text.starts_with('-')
                && text.contains([',', '/'])
                && text.split([',', '/']).all(is_number) =>
        {
            format!(" {text}").into()
        }
        _ => argument,
    }
}

fn is_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

impl ModelOptions {
    /// The rows that `arguments` spell out. There may be none.
    pub(crate) fn inline(&self, arguments: &[impl AsRef<str>]) -> Result<Sample<'static>> {
        if let Some(name) = self.roles(None)?.named().first() {
            return Err(usage(format!("column {} is named, but no file of data is", quoted(name))));
        }
        let names: &[&str] = match self.family {
            FamilyName::Binomial => &["successes", "trials"],
            FamilyName::Poisson | FamilyName::NegativeBinomial => &["count", "exposure"],
            FamilyName::Categorical => &["symbol", "count"],
            FamilyName::Exponential | FamilyName::Normal | FamilyName::LogNormal => &["value"],
            family => return Err(usage(format!("{family} needs a file of data"))),
        };
        if self.family != FamilyName::Categorical {
            arguments.iter().try_for_each(|argument| require_one_form(argument.as_ref()))?;
        }
        let (mut columns, mut symbols) = (vec![Vec::new(); names.len()], Vec::new());
        for item in arguments.iter().flat_map(|argument| argument.as_ref().split(',')) {
            let row = row(self.family, item, &mut symbols)
                .with_context(|| format!("in {}", quoted(item)))?;
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        if self.family == FamilyName::Categorical && symbols.is_empty() {
            symbols = (1..=self.symbols_in_prior()?).map(|symbol| symbol.to_string()).collect();
        }
        let (values, names) = (columns.concat(), names.iter().map(|&name| name.into()).collect());
        Ok(Sample::new(self.family, Rows::from_columns(&values, columns.len()), names, symbols)?
            .into_owned())
    }

    fn symbols_in_prior(&self) -> Result<usize> {
        let calls = self.prior.iter().flat_map(|spec| &spec.components);
        let most =
            calls.map(|(_, call)| call.positional.len()).max().filter(|&symbols| symbols > 1);
        most.ok_or_else(|| {
            usage("categorical needs data, or a --prior with a shape for each symbol")
        })
    }
}

/// Refuses `30/1,000` and `3/2,5`, whose comma is more likely part of a number than between rows.
fn require_one_form(argument: &str) -> Result<()> {
    ensure!(
        !argument.contains('/') || argument.split(',').all(|item| item.contains('/')),
        "{} mixes rows with and without a slash: a comma separates rows, so write numbers without one",
        quoted(argument)
    );
    Ok(())
}

fn number(text: &str) -> Result<f64> {
    let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| anyhow!("{} is not a finite number", quoted(text)))
}

/// The checked row that `item` spells. A new symbol joins `symbols`.
fn row(family: FamilyName, item: &str, symbols: &mut Vec<String>) -> Result<Vec<f64>> {
    if family == FamilyName::Categorical {
        let (symbol, count) =
            item.rsplit_once('=').context("a category is written SYMBOL=COUNT")?;
        ensure!(!symbols.iter().any(|known| known == symbol), "{} is given twice", quoted(symbol));
        symbols.push(symbol.to_owned());
        return Ok(vec![
            symbols.len() as f64 - 1.0,
            checked(&Poisson::default(), &[number(count)?], &["count"])?[0],
        ]);
    }
    let values: Vec<f64> = item.split('/').map(number).collect::<Result<_>>()?;
    match (family, &values[..]) {
        (FamilyName::Binomial, [_, _]) => checked(
            &BinomialWithTrials::default(),
            &values,
            &["number of successes", "number of trials"],
        ),
        (FamilyName::Binomial, &[outcome @ (0.0 | 1.0)]) => Ok(vec![outcome, 1.0]),
        (FamilyName::Binomial, _) => bail!("binomial data are written SUCCESSES/TRIALS"),
        (FamilyName::Poisson | FamilyName::NegativeBinomial, &[count] | &[count, _]) => {
            let exposure = values.get(1).copied().unwrap_or(1.0);
            checked(&PoissonWithExposure::default(), &[count, exposure], &["count", "exposure"])
        }
        (FamilyName::Poisson | FamilyName::NegativeBinomial, _) => {
            bail!("{family} data are written COUNT/EXPOSURE")
        }
        (FamilyName::Exponential, [_]) => checked(&Exponential::default(), &values, &["wait"]),
        (FamilyName::LogNormal, [_]) => checked(&Exponential::default(), &values, &["amount"]),
        (_, [_]) => checked(&Normal::default(), &values, &["value"]),
        _ => bail!("{family} data are written as numbers, between commas or spaces"),
    }
}

/// `row`, if `family` can produce it. Messages call its values by `names`.
fn checked(family: &dyn LogDensity, row: &[f64], names: &[&str]) -> Result<Vec<f64>> {
    match family.check(Rows::from_row(row)) {
        Ok(()) => Ok(row.to_vec()),
        Err(bda_core::Error::Value { column, value, expected, .. }) => {
            bail!("the {} is {value}, but must be {expected}", names[column])
        }
        Err(other) => Err(other.into()),
    }
}
