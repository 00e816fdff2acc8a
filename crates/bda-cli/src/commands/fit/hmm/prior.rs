//! From each `--prior WHAT=DISTRIBUTION` to the library's prior.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use bda_conjugate::prelude::*;
use bda_core::distribution::{Categorical, MultivariateNormal};
use bda_core::family::{MultinomialCounts, Regression};
use bda_hmm::Prior;
use bda_hmm::model::{Covariance, Emission, Schema};

use crate::failure::{quoted, usage};
use crate::priors::{dirichlet_shapes, single};
use crate::syntax::DistributionSpec;

#[derive(Debug, Clone)]
pub(super) struct PriorSpec {
    target: String,
    distribution: DistributionSpec,
}

impl FromStr for PriorSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Both the column's name and the distribution may hold an equals sign.
        let split = |(place, _)| Some((place, text[place + 1..].parse::<DistributionSpec>().ok()?));
        match (text.match_indices('=').find_map(split), text.split_once('=')) {
            (Some((place, distribution)), _) => {
                Ok(Self { target: text[..place].trim().to_owned(), distribution })
            }
            (None, Some((target, rest))) if text.parse::<DistributionSpec>().is_err() => {
                Ok(Self { target: target.to_owned(), distribution: rest.parse()? })
            }
            _ => bail!("say what the prior is on, as in 'count=gamma(1,0.05)'"),
        }
    }
}

pub(super) fn build(specs: &[PriorSpec], sticky: Option<f64>, schema: &Schema) -> Result<Prior> {
    let mut prior = sticky.into_iter().fold(Prior::new(), Prior::sticky);
    for PriorSpec { target, distribution } in specs {
        let is_named = |emission: &Emission| {
            let is_target = |name: &String| name.to_lowercase() == target.to_lowercase();
            emission.columns.iter().any(is_target) || is_target(&emission.columns.join(","))
        };
        let block = schema
            .block_of(target)
            .or_else(|error| schema.emissions().iter().position(is_named).ok_or(error));
        prior = match (target.as_str(), block) {
            (_, Ok(block)) => with_emission(prior, block, &schema.emissions()[block], distribution),
            ("initial" | "weights", _) => {
                dirichlet_shapes(distribution).map(|shapes| prior.initial(shapes))
            }
            ("transitions", _) => {
                dirichlet_shapes(distribution).map(|shapes| prior.transitions(shapes))
            }
            (_, Err(error)) => Err(usage(error)),
        }
        .with_context(|| format!("the --prior on {}", quoted(target)))?;
    }
    Ok(prior)
}

fn with_emission(
    prior: Prior,
    block: usize,
    emission: &Emission,
    spec: &DistributionSpec,
) -> Result<Prior> {
    macro_rules! of_type {
        ($prior:ty) => {
            of_type!($prior, Default::default())
        };
        ($prior:ty, $family:expr) => {
            prior.emission(block, single::<$prior>(spec, &$family)?)
        };
    }
    let Emission { family, columns, symbols, trials, exposure, lags, predictors, .. } = emission;
    let terms = lags + predictors.len();
    let is_plain = emission.components.is_none() && emission.covariance == Covariance::Full;
    Ok(match family.as_str() {
        "normal" if terms > 0 => of_type!(RegressionPrior, Regression::standard(terms)),
        "normal" if is_plain => of_type!(NormalPrior),
        "multivariate-normal" if is_plain => {
            of_type!(MultivariateNormalPrior, MultivariateNormal::standard(columns.len())?)
        }
        "exponential" if is_plain => of_type!(ExponentialPrior),
        "poisson" if exposure.is_some() => of_type!(ExposurePrior),
        "poisson" if is_plain => of_type!(PoissonPrior),
        "binomial" if trials.is_some() => of_type!(BinomialPrior),
        "binomial" | "bernoulli" => of_type!(BernoulliPrior),
        "categorical" => {
            of_type!(CategoricalPrior, Categorical::uniform(symbols.as_ref().map_or(0, Vec::len))?)
        }
        "multinomial" => of_type!(MultinomialPrior, MultinomialCounts::uniform(columns.len())?),
        _ => bail!(
            "the family {family} has no conjugate prior in this form; --method ml and map work without one"
        ),
    })
}
