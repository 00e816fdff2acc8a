//! How the prior is shown and saved.

use std::fmt::{self, Display, Formatter};

use bda_core::lists;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::MultivariateNormalPrior;
use crate::display::{List, Short};
use crate::stored::stored_as;

impl Display for MultivariateNormalPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        let (mean, scale) = (List(self.rows.mean.as_slice()), self.rows.scatter());
        let (count, df, scale) = (Short(self.rows.count), Short(self.df), List(scale.as_slice()));
        write!(to, "normal-inverse-wishart([{mean}],{count},{df},[{scale}])")
    }
}

stored_as! {
    NormalInverseWishart {
        #[serde(with = "lists::vector")]
        mean: DVector<f64>,
        count: f64,
        df: f64,
        #[serde(with = "lists::matrix")]
        scale: DMatrix<f64>,
    }
}

impl Serialize for MultivariateNormalPrior {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (mean, count, scale) = (self.rows.mean.clone(), self.rows.count, self.rows.scatter());
        Fields { family: Name::NormalInverseWishart, mean, count, df: self.df, scale }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for MultivariateNormalPrior {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields { mean, count, df, scale, .. } = Fields::deserialize(from)?;
        Self::new(mean, count, df, &scale).map_err(de::Error::custom)
    }
}
