//! Models whose matrices vary by row.

use bda_core::ensure;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{Posteriors, StateSpace, require};
use crate::{Error, Result, Score, Sequences};

/// A [`StateSpace`] for each row of the data, as for uneven time steps. A row's model gives the step
/// into it and its own observation, and the first model gives every sequence's start. For rows that
/// arrive one at a time, see [`Filter::set_model`](super::Filter::set_model).
///
/// ```
/// use bda_state_space::Sequences;
/// use bda_state_space::{StateSpace, TimeVarying};
///
/// // A random walk, read without error at times 0 and 4, and not read at time 1.
/// let steps = [0.0, 1.0, 3.0].map(|elapsed| StateSpace::local_level(elapsed, 0.0));
/// let model = TimeVarying::new(steps.into_iter().collect::<Result<_, _>>()?)?;
/// let smoothed = model.posteriors(&Sequences::new(&[0.0, f64::NAN, 8.0]))?;
/// assert!((smoothed.means()[(1, 0)] - 2.0).abs() < 1e-12);
/// # Ok::<(), bda_state_space::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<StateSpace>", try_from = "Vec<StateSpace>")]
pub struct TimeVarying(StateSpace);

impl TimeVarying {
    /// The model with these matrices in each row.
    ///
    /// # Errors
    /// If there are none, or they differ in their dimensions, columns or inputs.
    pub fn new(models: Vec<StateSpace>) -> Result<Self> {
        ensure!(!models.is_empty(), "a time-varying model needs a model for at least one row");
        let shape =
            |each: &StateSpace| (each.observation().shape(), each.predictors(), each.inputs());
        for (row, model) in models.iter().enumerate() {
            ensure!(
                shape(model) == shape(&models[0]),
                "the models of rows 0 and {row} differ in their dimensions, columns or inputs"
            );
        }
        Ok(Self(StateSpace::by_row(models)))
    }

    /// The model of each row.
    pub fn models(&self) -> &[StateSpace] {
        self.0.row_models()
    }

    /// The data, with each row's number in a last column.
    fn numbered(&self, data: &Sequences) -> Result<Sequences<'static>> {
        let (rows, count) = (data.rows(), self.models().len());
        ensure!(rows.len() == count, "there are {count} models for {} rows", rows.len());
        require::rows(rows, &self.models()[0])?;
        let value =
            |row, column| if column < rows.width() { rows.column(column)[row] } else { row as f64 };
        Ok(data.excerpt_with(
            data.ranges().collect(),
            DMatrix::from_fn(count, rows.width() + 1, value),
        ))
    }
}

macro_rules! as_for_a_constant_model {
    ($($name:ident($($argument:ident: $kind:ty)?) -> $result:ty;)+) => {
        impl TimeVarying {$(
            #[doc = concat!("As [`StateSpace::", stringify!($name), "`].")]
            ///
            /// # Errors
            /// As there, and unless the data have a row for each model.
            pub fn $name(&self, data: &Sequences $(, $argument: $kind)?) -> Result<$result> {
                self.0.$name(&self.numbered(data)? $(, $argument)?)
            }
        )+}
    };
}

as_for_a_constant_model! {
    ln_likelihood() -> f64;
    score(condition_on: usize) -> Score;
    residuals() -> DMatrix<f64>;
    filtered() -> Posteriors;
    posteriors() -> Posteriors;
    posterior_covariances() -> Vec<DMatrix<f64>>;
    sample_path(rng: &mut impl rand::Rng) -> DMatrix<f64>;
}

impl From<TimeVarying> for Vec<StateSpace> {
    fn from(model: TimeVarying) -> Self {
        model.models().to_vec()
    }
}

impl TryFrom<Vec<StateSpace>> for TimeVarying {
    type Error = Error;

    fn try_from(models: Vec<StateSpace>) -> Result<Self> {
        Self::new(models)
    }
}
