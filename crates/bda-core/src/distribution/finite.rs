//! A distribution over a finite set of numbers.

use rand::Rng;
use rand_distr::Distribution;
use serde::{Deserialize, Serialize};

use super::domain::impossible;
use super::{Categorical, Univariate};
use crate::{Error, Result, require};

/// A choice among some numbers, such as a grid of parameters or a weighted sample.
///
/// ```
/// use bda_core::{Univariate, distribution::Finite};
///
/// let price = Finite::new([(9.99, 3.0), (4.5, 1.0)])?;
/// assert_eq!((price.cdf(5.0), price.median()), (0.25, 9.99));
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct Finite {
    /// In order, distinct, and each with a probability above 0.
    values: Vec<f64>,
    choice: Categorical,
}

impl Finite {
    /// The distribution that gives each value a probability in proportion to its weight.
    ///
    /// # Errors
    /// Unless the values are finite, and the weights are 0 or more with a positive and finite sum.
    pub fn new(weighted: impl Into<Vec<(f64, f64)>>) -> Result<Self> {
        let mut weighted = weighted.into();
        for &(value, weight) in &weighted {
            require::finite("a value", value).and(require::non_negative("a weight", weight))?;
        }
        weighted.retain(|&(_, weight)| weight > 0.0);
        weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let equals = weighted.chunk_by(|a, b| a.0 == b.0);
        let (values, weights): (_, Vec<f64>) =
            equals.map(|equal| (equal[0].0, equal.iter().map(|each| each.1).sum::<f64>())).unzip();
        Ok(Self { values, choice: Categorical::from_weights(&weights)? })
    }

    /// The place of the last value at or below `x`, which is −1 if there is none.
    fn place(&self, x: f64) -> f64 {
        if x.is_nan() { x } else { self.values.partition_point(|&value| value <= x) as f64 - 1.0 }
    }

    fn at(&self, place: f64) -> f64 {
        if place.is_nan() { place } else { self.values[place as usize] }
    }
}

impl Univariate for Finite {
    fn ln_pdf(&self, x: f64) -> f64 {
        let place = self.place(x);
        if self.at(place) == x { self.choice.ln_pdf(place) } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.choice.cdf(self.place(x))
    }

    fn sf(&self, x: f64) -> f64 {
        self.choice.sf(self.place(x))
    }

    fn quantile(&self, p: f64) -> f64 {
        self.at(self.choice.quantile(p))
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.at(self.choice.upper_quantile(p))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.choice.expectation(|place| self.at(place)))
    }

    fn variance(&self) -> Option<f64> {
        self.mean().map(|mean| self.choice.expectation(|place| (self.at(place) - mean).powi(2)))
    }

    fn mode(&self) -> Option<f64> {
        self.choice.mode().map(|place| self.at(place))
    }

    fn atoms(&self) -> Vec<f64> {
        self.values.clone()
    }

    fn support(&self) -> (f64, f64) {
        (self.values[0], self.values[self.values.len() - 1])
    }

    fn is_discrete(&self) -> bool {
        self.values.iter().all(|value| value.fract() == 0.0)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.values[self.choice.sample(rng)]
    }
}

sample_through_draw!(Finite);

#[derive(Serialize, Deserialize)]
struct Fields {
    values: Vec<f64>,
    probabilities: Vec<f64>,
}

impl From<Finite> for Fields {
    fn from(Finite { values, choice }: Finite) -> Self {
        Self { values, probabilities: choice.probabilities().to_vec() }
    }
}

impl TryFrom<Fields> for Finite {
    type Error = Error;

    fn try_from(Fields { values, probabilities }: Fields) -> Result<Self> {
        if values.len() != probabilities.len() || !values.is_sorted_by(|a, b| a < b) {
            return Err(Error::Shape("the values must rise, and have a probability each".into()));
        }
        Self::new(Vec::from_iter(values.iter().copied().zip(probabilities.iter().copied())))?;
        Ok(Self { values, choice: Categorical::new(probabilities)? })
    }
}
