//! The family of the lengths of stays, as `--stays` spells it.

use std::str::FromStr;

use bda_core::distribution::{NegativeBinomial, Poisson};
use bda_core::family::GeneralizedRegression;
use bda_core::report::quoted;
use bda_hmm::{Chain, Fit};
use serde::Deserialize;

use crate::{Emission, Error, Result, Timing};

/// A family for the lengths of stays (sojourn times), less 1.
///
/// ```
/// use bda_model::StayFamily;
///
/// let family: StayFamily = "poisson(predictors=age+sex)".parse()?;
/// assert_eq!(family, StayFamily::PoissonRegression(vec!["age".into(), "sex".into()]));
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum StayFamily {
    /// As in any hidden Markov model.
    Geometric,
    /// Stays of nearly one length.
    Poisson,
    /// Stays of any spread from that of a Poisson up.
    NegativeBinomial,
    /// A Poisson whose log-mean is linear in these terms, at a stay's first row.
    PoissonRegression(Vec<String>),
    /// The same for a negative binomial.
    NegativeBinomialRegression(Vec<String>),
}

impl FromStr for StayFamily {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            let text = quoted(text);
            Error::Specification(format!(
                "the stays are {text}, not geometric, poisson or negative-binomial; the last two may take (predictors=COL+COL)"
            ))
        };
        if text.trim() == "geometric" {
            return Ok(Self::Geometric);
        }
        let written = Emission::parse(&format!("stays:{text}"))
            .map_err(|_| unknown())?
            .pop()
            .ok_or_else(unknown)?;
        let has_no_other = written
            == Emission {
                predictors: written.predictors.clone(),
                ..Emission::new(&written.family, ["stays"])
            };
        match (written.family.as_str(), written.predictors.is_empty()) {
            _ if !has_no_other => Err(unknown()),
            ("poisson", true) => Ok(Self::Poisson),
            ("poisson", false) => Ok(Self::PoissonRegression(written.predictors)),
            ("negative-binomial", true) => Ok(Self::NegativeBinomial),
            ("negative-binomial", false) => {
                Ok(Self::NegativeBinomialRegression(written.predictors))
            }
            _ => Err(unknown()),
        }
    }
}

impl TryFrom<String> for StayFamily {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl StayFamily {
    /// Adds it to the library's options. Its terms make so many `regressors`.
    pub(crate) fn apply<'a>(&self, fit: Fit<'a>, regressors: usize) -> Fit<'a> {
        match self {
            Self::Geometric => fit,
            Self::Poisson => fit.stays(Poisson::default()),
            Self::NegativeBinomial => fit.stays(NegativeBinomial::default()),
            Self::PoissonRegression(_) => {
                fit.stays(GeneralizedRegression::<Poisson>::standard(regressors))
            }
            Self::NegativeBinomialRegression(_) => {
                fit.stays(GeneralizedRegression::<NegativeBinomial>::standard(regressors))
            }
        }
    }

    /// Whether the stays of `chain` are of this family.
    pub(crate) fn is_that_of(&self, chain: &Chain) -> bool {
        match self {
            Self::Geometric => !chain.has_stays(),
            Self::Poisson => chain.stays::<Poisson>().is_some(),
            Self::NegativeBinomial => chain.stays::<NegativeBinomial>().is_some(),
            Self::PoissonRegression(_) => chain.stays::<GeneralizedRegression<Poisson>>().is_some(),
            Self::NegativeBinomialRegression(_) => {
                chain.stays::<GeneralizedRegression<NegativeBinomial>>().is_some()
            }
        }
    }
}

impl Timing {
    /// Whether it asks for stays that are not geometric.
    pub(crate) fn asks_for_stays(&self) -> bool {
        self.stays.as_ref().is_some_and(|family| *family != StayFamily::Geometric)
    }

    /// The terms that the length of a stay depends on.
    pub(crate) fn stay_predictors(&self) -> &[String] {
        match &self.stays {
            Some(
                StayFamily::PoissonRegression(terms)
                | StayFamily::NegativeBinomialRegression(terms),
            ) => terms,
            _ => &[],
        }
    }
}
