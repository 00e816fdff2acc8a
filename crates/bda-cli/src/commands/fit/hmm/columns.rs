//! From `--column` to the blocks of the emissions.

use anyhow::{Result, anyhow, bail};
use bda_hmm::model::{Covariance, Emission, Trials, Unit};

use crate::failure::{quoted, usage};
use crate::input::{Kind, Reader};
use crate::syntax::{Call, ColumnSpec};

/// The blocks that `specs` describe. A categorical one has no symbols yet.
pub(super) fn emissions(specs: &[ColumnSpec], reader: &Reader) -> Result<Vec<Emission>> {
    let mut emissions = Vec::new();
    for ColumnSpec { names, family } in specs {
        let is_joint = family.as_ref().is_some_and(|call| Emission::is_joint(&call.name));
        for columns in names.chunks(if is_joint { names.len() } else { 1 }) {
            let mut emission = match family {
                Some(call) => with_options(Emission::new(&call.name, columns), call)?,
                None if reader.kind_of(&columns[0])? == Kind::Number => {
                    Emission::new("normal", columns)
                }
                None => Emission::new("categorical", columns),
            };
            emission.symbols = (emission.family == "categorical").then(Vec::new);
            emissions.push(emission);
        }
    }
    Ok(emissions)
}

/// `emission` with the options of `call`. The schema checks that its family has them.
pub(super) fn with_options(mut emission: Emission, call: &Call) -> Result<Emission> {
    for (key, value) in &call.named {
        let fault = |cause| usage(format!("in {}({key}={value}): {cause}", call.name));
        set(&mut emission, key, value).map_err(fault)?;
    }
    Ok(emission)
}

fn set(emission: &mut Emission, key: &str, value: &str) -> Result<()> {
    let count = || value.parse().map_err(|_| anyhow!("{} is not a whole number", quoted(value)));
    let column = || value.trim_matches('"').to_owned();
    match (key, value) {
        ("trials", _) => {
            emission.trials =
                Some(value.parse().map_or_else(|_| Trials::Column(column()), Trials::Fixed))
        }
        ("exposure", _) => emission.exposure = Some(column()),
        ("predictors", _) => emission.predictors = ColumnSpec::names_in(value)?,
        ("lags", _) => emission.lags = count()?,
        ("components", _) => emission.components = Some(count()?),
        ("shared", _) => emission.shared = Some(value.to_owned()),
        ("zeros", "true" | "false") => emission.zeros = value == "true",
        ("zeros", _) => bail!("it must be true or false"),
        ("covariance", "full") => emission.covariance = Covariance::Full,
        ("covariance", "diagonal") => emission.covariance = Covariance::Diagonal,
        ("covariance", "spherical") => emission.covariance = Covariance::Spherical,
        ("covariance", _) => bail!("it must be full, diagonal or spherical"),
        ("unit", "degrees") => emission.unit = Unit::Degrees,
        ("unit", "radians") => emission.unit = Unit::Radians,
        ("unit", _) => bail!("it must be radians or degrees"),
        _ => bail!(
            "the options are trials, exposure, predictors, lags, components, shared, zeros, unit and covariance"
        ),
    }
    Ok(())
}
