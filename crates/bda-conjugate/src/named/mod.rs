//! Inference by the name of a family, with its default prior and its report: what `bda posterior`,
//! `bda compare` and `bda shrink` do, and the Python package with them.
//!
//! ```
//! use bda_conjugate::named::{Inference, Options, Sample};
//!
//! let sample = Sample::new("poisson".parse()?, (&[3.0, 5.0]).into(), vec!["count".into()], Vec::new())?;
//! let inference = Inference::new(&Options::default(), &sample)?;
//! assert_eq!(inference.posterior.text, "gamma(8.5,2)");
//! # Ok::<(), bda_conjugate::Error>(())
//! ```

/// Returns an error unless the condition holds: the one given, or else [`Error::Invalid`].
macro_rules! ensure {
    ($condition:expr, usage($message:expr)) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::named::usage($message));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}

mod compare;
mod inference;
mod posterior;
mod prediction;
mod sample;
mod shrink;
mod variability;

use std::fmt::{self, Display};
use std::str::FromStr;

use bda_core::report::{listed, quoted};
pub use compare::{Comparison, Group, groups, update_each};
pub use inference::{Belief, Inference, Options, Parameter};
pub use posterior::Findings;
pub use prediction::{Predicted, Prediction, Request};
pub use sample::Sample;
pub use shrink::{Shrinkage, ShrunkGroup};

use crate::{Error, Result};

fn usage(message: impl Into<String>) -> Error {
    Error::Specification(message.into())
}

/// Puts `place` before an error's message.
fn within(place: impl Display) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Specification(cause) => usage(format!("{place}: {cause}")),
        other => Error::Invalid(format!("{place}: {other}")),
    }
}

/// A family that has exact inference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FamilyName {
    /// `binomial`.
    Binomial,
    /// `poisson`.
    Poisson,
    /// `negative-binomial`.
    NegativeBinomial,
    /// `exponential`.
    Exponential,
    /// `normal`.
    Normal,
    /// `log-normal`.
    LogNormal,
    /// `categorical`.
    Categorical,
    /// `regression`.
    Regression,
    /// `multivariate-normal`.
    MultivariateNormal,
}

impl FamilyName {
    /// Each family, its name, and what its rows are.
    pub const ALL: [(Self, &str, &str); 9] = [
        (Self::Binomial, "binomial", "Successes in --trials, or rows of 0 and 1"),
        (Self::Poisson, "poisson", "Counts of events, in an --exposure or in one unit each"),
        (
            Self::NegativeBinomial,
            "negative-binomial",
            "Counts that may vary more than a Poisson's, such as visits per person",
        ),
        (Self::Exponential, "exponential", "Waiting times"),
        (Self::Normal, "normal", "Measurements"),
        (
            Self::LogNormal,
            "log-normal",
            "Amounts above 0, or with --zeros from 0 up, such as revenue per visitor",
        ),
        (Self::Categorical, "categorical", "Symbols, one to a row or with their --counts"),
        (Self::Regression, "regression", "A normal response whose mean is linear in --predictors"),
        (
            Self::MultivariateNormal,
            "multivariate-normal",
            "Several correlated measurements, as --column A,B",
        ),
    ];

    /// Whether a row is a count and then its trials or exposure.
    #[doc(hidden)]
    pub fn has_sizes(self) -> bool {
        matches!(self, Self::Binomial | Self::Poisson | Self::NegativeBinomial)
    }

    /// Refuses an option, such as `trials`, that was given and belongs to another family.
    ///
    /// # Errors
    /// For the first such option.
    #[doc(hidden)]
    pub fn require_own(self, options: &[(&str, bool)]) -> Result<()> {
        for (option, _) in options.iter().filter(|(_, given)| *given) {
            let owner = match *option {
                "trials" => Self::Binomial,
                "exposure" if self != Self::NegativeBinomial => Self::Poisson,
                "counts" => Self::Categorical,
                "predictors" => Self::Regression,
                "known-sd" | "se" => Self::Normal,
                "zeros" => Self::LogNormal,
                _ => self,
            };
            ensure!(owner == self, usage(format!("--{option} is for {owner}, not {self}")));
        }
        Ok(())
    }
}

impl Display for FamilyName {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str(Self::ALL[*self as usize].1)
    }
}

impl FromStr for FamilyName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let names = Self::ALL.map(|(_, name, _)| name);
        let place = names.iter().position(|known| *known == name.replace("bernoulli", "binomial"));
        let unknown =
            || usage(format!("there is no family {}, only {}", quoted(name), listed(&names)));
        place.map(|place| Self::ALL[place].0).ok_or_else(unknown)
    }
}
