//! The families of stays that can be saved, and which of them contain which.

use std::sync::Arc;

use bda_core::distribution::{Categorical, NegativeBinomial, Poisson};
use bda_core::family::GeneralizedRegression;
use nalgebra::DVector;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Stays;
use super::ticks::MAX_AGES;
use crate::emission::Block;
use crate::{Chain, Error, Result};

macro_rules! stay_families {
    ($($name:ident: $family:ty),+) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(remote = "Self")]
        pub(crate) enum StayFields {
            $($name(Vec<$family>)),+
        }

        /// In text they look like a block of emissions, which a binary format could not read back.
        #[derive(Serialize, Deserialize)]
        #[serde(remote = "StayFields", tag = "family", content = "states")]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        enum StayText {
            $($name(Vec<$family>)),+
        }

        impl StayFields {
            fn of(lengths: &dyn Block) -> Option<Self> {
                None$(.or_else(|| Some(Self::$name(lengths.members()?.to_vec()))))+
            }

            pub(in crate::transition) fn into_block(self) -> Arc<dyn Block> {
                match self {
                    $(Self::$name(states) => Arc::new(states)),+
                }
            }
        }
    };
}

stay_families!(
    Poisson: Poisson,
    NegativeBinomial: NegativeBinomial,
    Categorical: Categorical,
    PoissonRegression: GeneralizedRegression<Poisson>,
    NegativeBinomialRegression: GeneralizedRegression<NegativeBinomial>
);

impl Serialize for StayFields {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            StayText::serialize(self, to)
        } else {
            Self::serialize(self, to)
        }
    }
}

impl<'de> Deserialize<'de> for StayFields {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() { StayText::deserialize(from) } else { Self::deserialize(from) }
    }
}

/// One state's stays less 1, in terms that the Poisson, the negative binomial and their regressions share.
struct Shape {
    /// At the centres.
    mean: f64,
    /// `None` for a Poisson.
    r: Option<f64>,
    slopes: Vec<f64>,
}

impl Stays {
    pub(in crate::transition) fn fields(&self) -> Result<StayFields> {
        const SAVED: &str = "only poisson, negative-binomial and categorical stays can be saved";
        StayFields::of(&*self.lengths).ok_or_else(|| Error::Invalid(SAVED.into()))
    }

    /// A negative binomial is geometric at r = 1.
    pub(in crate::transition) fn may_be_geometric(&self) -> bool {
        self.lengths.members::<NegativeBinomial>().is_some()
    }

    /// Blank stays of each simpler family that these contain. A negative binomial tends to a Poisson as r grows.
    pub(in crate::transition) fn nested(&self) -> Vec<Arc<Self>> {
        let plain = |one: &dyn Block| (one.select(&vec![0; self.states()]), Vec::new());
        let simpler = match StayFields::of(&*self.lengths) {
            Some(StayFields::NegativeBinomial(_) | StayFields::PoissonRegression(_)) => {
                vec![plain(&vec![Poisson::default()])]
            }
            Some(StayFields::NegativeBinomialRegression(_)) => {
                let poisson = vec![
                    GeneralizedRegression::<Poisson>::standard(self.centres.len());
                    self.states()
                ];
                vec![
                    plain(&vec![NegativeBinomial::default()]),
                    (Arc::new(poisson) as _, self.centres.clone()),
                ]
            }
            _ => Vec::new(),
        };
        simpler
            .into_iter()
            .map(|(lengths, centres)| {
                Arc::new(Self::new(lengths, centres, |state| self.is_left(state)))
            })
            .collect()
    }

    /// The stays like these that behave as those of a `nested` chain do.
    pub(in crate::transition) fn embedding(&self, nested: &Chain) -> Result<Arc<Self>> {
        if let Some(same) = nested
            .stays
            .as_ref()
            .filter(|other| other.lengths.type_name() == self.lengths.type_name())
        {
            return Ok(same.clone());
        }
        let means = nested.dwell_times();
        self.shaped(|state| {
            let mean = (means[state] - 1.0).clamp(1e-9, MAX_AGES as f64);
            let Some(stays) = &nested.stays else {
                return Shape { mean, r: Some(1.0), slopes: Vec::new() };
            };
            let values = |name: &str| {
                stays
                    .lengths
                    .parameters(state)
                    .into_iter()
                    .find(|each| each.name == name)
                    .map(|each| each.values)
            };
            Shape {
                mean,
                r: values("r").map(|r| r[0]),
                slopes: values("coefficients").unwrap_or_default(),
            }
        })
    }

    /// The stays whose lengths less 1 have these `means`, whatever the predictors are.
    pub(super) fn with_means(&self, means: &DVector<f64>) -> Result<Arc<Self>> {
        self.shaped(|state| Shape { mean: means[state], r: Some(4.0), slopes: Vec::new() })
    }

    /// The stays of this family that have each state's `shape`. A family that has no such shape stays as it is.
    fn shaped(&self, shape: impl Fn(usize) -> Shape) -> Result<Arc<Self>> {
        fn block<F: bda_core::Family>(
            states: impl Iterator<Item = bda_core::Result<F>>,
        ) -> Result<Arc<dyn Block>> {
            Ok(Arc::new(states.collect::<bda_core::Result<Vec<_>>>()?))
        }
        let shapes = (0..self.states()).map(|state| {
            let Shape { mean, r, mut slopes } = shape(state);
            slopes.resize(self.centres.len(), 0.0);
            let intercept = mean.ln()
                - slopes
                    .iter()
                    .zip(&self.centres)
                    .map(|(slope, centre)| slope * centre)
                    .sum::<f64>();
            (mean, r.unwrap_or(1e6 * mean), intercept, slopes)
        });
        self.with(match StayFields::of(&*self.lengths) {
            Some(StayFields::NegativeBinomial(_)) => {
                block(shapes.map(|(mean, r, ..)| NegativeBinomial::from_mean(r, mean)))?
            }
            Some(StayFields::PoissonRegression(_)) => {
                block(shapes.map(|(.., intercept, slopes)| {
                    GeneralizedRegression::<Poisson>::new(intercept, slopes, &[])
                }))?
            }
            Some(StayFields::NegativeBinomialRegression(_)) => {
                block(shapes.map(|(_, r, intercept, slopes)| {
                    GeneralizedRegression::<NegativeBinomial>::new(intercept, slopes, &[r])
                }))?
            }
            _ => self.lengths.clone(),
        })
    }
}
