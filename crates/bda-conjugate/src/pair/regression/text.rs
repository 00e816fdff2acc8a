//! How a regression prior is shown and saved.

use std::fmt::{self, Display, Formatter};

use bda_core::lists;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::RegressionPrior;
use crate::display::{List, REFERENCE, Short};
use crate::pair::pseudo_rows::PseudoRows;
use crate::stored::stored_as;

impl Display for RegressionPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        if *self == Self::reference(self.rows.predictors()) {
            return to.write_str(REFERENCE);
        }
        to.write_str("normal-inverse-chi2(")?;
        if self.rows.require_independent_predictors().is_ok() {
            let slopes = self.rows.slopes();
            let line = slopes.clone().insert_row(0, self.rows.height(&slopes, &self.origin()));
            write!(to, "mean=[{}],", List(line.as_slice()))?;
        }
        let [count, df, sd] = [self.rows.count, self.df, self.spread().scale()].map(Short);
        write!(to, "count={count},df={df},sd={sd})")
    }
}

stored_as! {
    /// The rows that the prior is worth: the `means` of their predictors and response, and the upper
    /// triangular `factor` of their scatter. A precision matrix would lose half the digits.
    Regression {
        count: f64,
        df: f64,
        #[serde(with = "lists::vector")]
        means: DVector<f64>,
        #[serde(with = "lists::matrix")]
        factor: DMatrix<f64>,
    }
}

impl Serialize for RegressionPrior {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let PseudoRows { count, mean: means, factor } = self.rows.clone();
        Fields { family: Name::Regression, count, df: self.df, means, factor }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for RegressionPrior {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields { count, df, means, factor, .. } = Fields::deserialize(from)?;
        if !df.is_finite() {
            return Err(de::Error::custom("df must be finite"));
        }
        Ok(Self { rows: PseudoRows::stored(count, means, factor).map_err(de::Error::custom)?, df })
    }
}
