//! One row of a table of estimates.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::Univariate;
use crate::distribution::Normal;
use crate::family::{Domain, Parameter};
use crate::optimise::StandardError;

/// A parameter's value or a figure that follows from the parameters, with what is known of its error.
/// It serialises as `name`, `estimate`, `standard_error`, `low` and `high`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// What it is called, such as `count.rate.2`.
    pub name: String,
    /// The estimate, or the posterior mean.
    pub value: f64,
    /// Its standard error or its posterior sd, if that was looked for.
    pub standard_error: Option<StandardError>,
    /// A Wald interval on the scale of its link, or a central interval of its posterior.
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    /// A value of whose error nothing is known.
    pub fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, standard_error: None, interval: None }
    }

    /// The same with this `error`, and the Wald interval that holds `level` on the scale of a `link`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_error(self, error: StandardError, link: Link, level: f64) -> Self {
        let interval = error
            .value()
            .map(|error| link.interval(self.value, error * link.slope(self.value), level));
        Self { standard_error: Some(error), interval, ..self }
    }
}

impl Serialize for Estimate {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut row = to.serialize_struct("Estimate", 5)?;
        row.serialize_field("name", &self.name)?;
        row.serialize_field("estimate", &self.value)?;
        row.serialize_field("standard_error", &self.standard_error.and_then(StandardError::value))?;
        row.serialize_field("low", &self.interval.map(|ends| ends[0]))?;
        row.serialize_field("high", &self.interval.map(|ends| ends[1]))?;
        row.end()
    }
}

/// A map from a value's domain to the real line, on which its estimate is nearly normal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// For any number.
    Identity,
    /// For a positive one.
    Log,
    /// For a probability.
    Logit,
}

impl Link {
    /// That of one `entry` of a `parameter`.
    pub fn of(parameter: &Parameter, entry: usize) -> Self {
        match parameter.domain {
            Domain::Positive | Domain::NonNegative => Self::Log,
            Domain::Probability | Domain::Simplex => Self::Logit,
            _ if parameter.is_variance(entry) => Self::Log,
            _ => Self::Identity,
        }
    }

    /// Where it takes `value`.
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::Log => value.ln().clamp(-700.0, 700.0),
            Self::Logit => (value / (1.0 - value)).ln().clamp(-36.0, 36.0),
        }
    }

    /// The value that it takes to `eta`.
    pub fn invert(self, eta: f64) -> f64 {
        match self {
            Self::Identity => eta,
            Self::Log => eta.exp(),
            Self::Logit => crate::special::logistic(eta),
        }
    }

    fn slope(self, value: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Log => value.recip(),
            Self::Logit => (value * (1.0 - value)).recip(),
        }
    }

    /// The interval around `value` that holds `level`, given its standard `error` on this scale.
    pub fn interval(self, value: f64, error: f64, level: f64) -> [f64; 2] {
        let reach = error * Normal::default().quantile(0.5 + 0.5 * level);
        [-reach, reach].map(|offset| self.invert(self.apply(value) + offset))
    }
}
