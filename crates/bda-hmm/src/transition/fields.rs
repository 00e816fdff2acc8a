//! A chain's fields, as serde and the model file have them.

use bda_core::ensure;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::stays::StayFields;
use super::{Chain, Predictor};

use crate::{Error, Result};

type Matrix = Vec<Vec<f64>>;

/// The fields of every kind of chain. Each kind writes its own, and has no others.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename = "Chain")]
#[doc(hidden)]
pub struct ChainFields {
    #[doc(hidden)]
    pub weights: Option<Vec<f64>>,
    #[doc(hidden)]
    pub initial: Option<Vec<f64>>,
    #[doc(hidden)]
    pub transitions: Option<Matrix>,
    pub(crate) rates: Option<Matrix>,
    pub(crate) exact: Option<Vec<usize>>,
    pub(crate) ends: Option<Vec<f64>>,
    pub(crate) stays: Option<StayFields>,
    #[doc(hidden)]
    pub transition_predictors: Option<Vec<Predictor>>,
    pub(crate) given: Option<bool>,
    pub(crate) stay_centres: Option<Vec<f64>>,
}

impl ChainFields {
    /// Those that a model file has in the same form. Its predictors have names besides.
    #[doc(hidden)]
    pub const NAMES: [&str; 8] =
        ["weights", "initial", "transitions", "rates", "exact", "ends", "stays", "stay_centres"];
}

impl Chain {
    pub(crate) fn fields(&self) -> Result<ChainFields> {
        let mut fields = ChainFields {
            initial: Some(self.initial.as_slice().to_vec()),
            ends: self.ends.as_ref().map(|ends| ends.as_slice().to_vec()),
            stays: self.stays.as_ref().map(|stays| stays.fields()).transpose()?,
            stay_centres: Some(self.stay_centres().to_vec()).filter(|centres| !centres.is_empty()),
            ..ChainFields::default()
        };
        self.moves.write(&mut fields).map(|()| fields)
    }

    #[doc(hidden)]
    pub fn from_fields(fields: ChainFields) -> Result<Self> {
        let ChainFields {
            weights,
            initial,
            transitions,
            rates,
            exact,
            ends,
            stays,
            transition_predictors,
            given,
            stay_centres,
        } = fields;
        ensure!(stay_centres.is_none() || stays.is_some(), "`stay_centres` goes only with `stays`");
        let matrix = |name: &str, rows: Matrix| {
            bda_core::lists::matrix::from_rows(&rows)
                .map_err(|cause| Error::Invalid(format!("in {name}: {cause}")))
        };
        ensure!(ends.is_none() || transitions.is_some(), "`ends` goes only with `transitions`");
        let mut chain = match (weights, initial, transitions, rates, given.unwrap_or(false)) {
            (Some(weights), None, None, None, false) => Self::independent(weights)?,
            (None, Some(initial), Some(rows), None, false) => match ends {
                Some(ends) => Self::ending(initial, matrix("transitions", rows)?, ends)?,
                None => Self::new(initial, matrix("transitions", rows)?)?,
            },
            (None, Some(initial), None, Some(rows), false) => {
                Self::continuous(initial, matrix("rates", rows)?)?
            }
            (None, Some(initial), None, None, true) => Self::given(initial)?,
            _ => {
                let cause = "an hmm has both `initial` and `transitions`, or `rates` in place of those, and no `weights`";
                return Err(Error::Invalid(cause.into()));
            }
        };
        if let Some(states) = exact {
            chain = chain.with_exact(&states)?;
        }
        if let Some(stays) = stays {
            chain = chain.with_stay_block(stays.into_block(), stay_centres.unwrap_or_default())?;
        }
        chain.with_predictors(transition_predictors.unwrap_or_default())
    }
}

impl Serialize for Chain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.fields().map_err(serde::ser::Error::custom)?;
        // A binary format has no names to tell which fields were left out.
        let writes_all = !serializer.is_human_readable();
        macro_rules! write_fields {
            ($($name:ident),+) => {{
                let count = [$(fields.$name.is_some()),+].iter().filter(|&&is_some| is_some || writes_all).count();
                let mut out = serializer.serialize_struct("Chain", count)?;
                $(if writes_all || fields.$name.is_some() {
                    out.serialize_field(stringify!($name), &fields.$name)?;
                })+
                out.end()
            }};
        }
        write_fields!(
            weights,
            initial,
            transitions,
            rates,
            exact,
            ends,
            stays,
            transition_predictors,
            given,
            stay_centres
        )
    }
}

impl<'de> Deserialize<'de> for Chain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_fields(ChainFields::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
