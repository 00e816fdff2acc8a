//! The serialised form of a model: its matrices or its components, and what else it has.

use std::collections::BTreeMap;

use bda_core::ensure;
use bda_core::lists::matrix::to_rows;
use bda_core::{IntoMatrix, IntoVector};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::structural::{parse, written};
use super::{Start, StateSpace};
use crate::{Error, Result};

type Matrix = Vec<Vec<f64>>;

/// A struct of optional fields. Text leaves out those that are absent, which binary formats cannot.
macro_rules! optional_fields {
    ($(#[$attribute:meta])* $name:ident { $($field:ident: $kind:ty,)+ }) => {
        #[derive(Default, Deserialize)]
        $(#[$attribute])*
        struct $name {
            $($field: Option<$kind>,)+
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let all = !to.is_human_readable();
                let count = 0 $(+ usize::from(all || self.$field.is_some()))+;
                let mut fields = to.serialize_struct(stringify!($name), count)?;
                $(if all || self.$field.is_some() {
                    fields.serialize_field(stringify!($field), &self.$field)?;
                })+
                fields.end()
            }
        }
    };
}

optional_fields!(Stored {
    structure: String,
    parameters: BTreeMap<String, f64>,
    transition: Matrix,
    transition_covariance: Matrix,
    transition_offset: Vec<f64>,
    control: Matrix,
    observation: Matrix,
    observation_covariance: Matrix,
    observation_offset: Vec<f64>,
    start: Start,
});

optional_fields!(
    #[serde(deny_unknown_fields)]
    StoredStart { kind: String, origin: Vec<f64>, mean: Vec<f64>, covariance: Matrix, }
);

fn needed<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| Error::Invalid(format!("missing field `{name}`")))
}

impl Stored {
    fn of(model: &StateSpace) -> Self {
        let offset = model.transition_offset();
        let rest = Self {
            transition_offset: (offset.amax() > 0.0).then(|| offset.as_slice().to_vec()),
            control: (!model.control().is_empty()).then(|| to_rows(model.control())),
            observation_offset: Some(model.observation_offset().as_slice().to_vec()),
            start: Some(model.start().clone()),
            ..Self::default()
        };
        match model.as_structural().filter(|structural| !structural.is_plain()) {
            Some(own) => Self {
                structure: Some(written(&own.components)),
                parameters: Some(own.names().into_iter().zip(own.values.clone()).collect()),
                ..rest
            },
            None => Self {
                transition: Some(to_rows(model.transition())),
                transition_covariance: Some(to_rows(model.transition_covariance())),
                observation: Some(to_rows(model.observation())),
                observation_covariance: Some(to_rows(model.observation_covariance())),
                ..rest
            },
        }
    }

    fn model(self) -> Result<StateSpace> {
        let model = if let Some(structure) = self.structure {
            let matrices = [
                self.transition,
                self.transition_covariance,
                self.observation,
                self.observation_covariance,
            ];
            ensure!(matrices.iter().all(Option::is_none), "give a structure or matrices, not both");
            let values = needed(self.parameters, "parameters")?;
            let values: Vec<_> = values.iter().map(|(name, &x)| (name.as_str(), x)).collect();
            StateSpace::structural(&parse(&structure)?, &values)?
        } else {
            ensure!(self.parameters.is_none(), "missing field `structure`");
            StateSpace::new(
                needed(self.transition, "transition")?,
                needed(self.transition_covariance, "transition_covariance")?,
                needed(self.observation, "observation")?,
                needed(self.observation_covariance, "observation_covariance")?,
            )?
        };
        let model = self
            .transition_offset
            .into_iter()
            .try_fold(model, StateSpace::with_transition_offset)?;
        let model = self
            .observation_offset
            .into_iter()
            .try_fold(model, StateSpace::with_observation_offset)?;
        let model = self.control.into_iter().try_fold(model, StateSpace::with_control)?;
        self.start.into_iter().try_fold(model, StateSpace::with_start)
    }
}

impl StoredStart {
    fn of(start: &Start) -> Self {
        let of_kind = |kind: &str| Self { kind: Some(kind.to_owned()), ..Self::default() };
        match start {
            Start::Diffuse { origin } => {
                Self { origin: Some(origin.as_slice().to_vec()), ..of_kind("diffuse") }
            }
            Start::Stationary => of_kind("stationary"),
            Start::Normal { mean, covariance } => Self {
                mean: Some(mean.as_slice().to_vec()),
                covariance: Some(to_rows(covariance)),
                ..of_kind("normal")
            },
        }
    }

    fn start(self) -> Result<Start> {
        match (needed(self.kind, "kind")?.as_str(), self.origin, self.mean, self.covariance) {
            ("diffuse", Some(origin), None, None) => Ok(Start::Diffuse { origin: origin.into() }),
            ("stationary", ..) => Ok(Start::Stationary),
            ("normal", None, Some(mean), Some(covariance)) => Start::normal(mean, covariance),
            _ => Err(Error::Invalid(
                "a start is `diffuse` with an origin, `stationary`, or `normal` with a mean and a covariance".into(),
            )),
        }
    }
}

impl Start {
    /// A normal start, from plain arrays.
    ///
    /// # Errors
    /// If the covariance's rows differ in length.
    pub fn normal(mean: impl IntoVector, covariance: impl IntoMatrix) -> Result<Self> {
        Ok(Self::Normal { mean: mean.into_vector(), covariance: covariance.into_matrix()? })
    }
}

impl Serialize for StateSpace {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Stored::of(self).serialize(to)
    }
}

impl<'de> Deserialize<'de> for StateSpace {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Stored::deserialize(from)?.model().map_err(de::Error::custom)
    }
}

impl Serialize for Start {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        StoredStart::of(self).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        StoredStart::deserialize(from)?.start().map_err(de::Error::custom)
    }
}
