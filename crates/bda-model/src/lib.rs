//! Models with named columns: every verb for every kind of model, and the model file.
//!
//! A [`Model`] is any kind of fitted model together with the names of its columns and symbols. It
//! takes data with exactly the [`columns`](Model::columns) that it lists, and its errors point into
//! those. It is saved as JSON that a person can write, and reads back bit for bit.
//!
//! [`Model::fit`] makes one from a [`Specification`]. It then answers [`score`](Model::score),
//! [`decode`](Model::decode), [`filter`](Model::filter), [`forecast`](Model::forecast),
//! [`simulator`](Model::simulator) and [`check`](Model::check), as the commands of those names do. A
//! Markov chain with no hidden states has nothing to decode.
//!
//! ```
//! use bda_model::{Model, Sequences};
//!
//! let model: Model = r#"{"format": 1, "model": "hmm",
//!     "initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
//!     "emissions": [{"family": "poisson", "columns": ["count"], "states": [{"rate": 2}, {"rate": 9}]}]
//! }"#.parse()?;
//! assert_eq!(model.columns()[0].name, "count");
//! assert!(model.score(&Sequences::new(&[1.0, 8.0]), 0)?.ln_likelihood < 0.0);
//! # Ok::<(), bda_model::Error>(())
//! ```

mod advice;
mod any;
mod check;
mod classify;
mod data;
mod decode;
mod design;
mod emission;
pub mod exact;
pub mod figure;
mod file;
mod filter;
mod fit;
mod forecast;
mod future;
mod holes;
mod kalman;
mod kinds;
mod misfit;
mod named;
mod next;
mod options;
mod parameter;
mod paths;
mod reading;
mod recursion;
mod restriction;
mod schema;
mod simulate;
mod specification;
mod stays;
mod warning;

pub use any::Model;
pub use bda_core::parameters::Estimate;
pub use bda_core::sequences::{Criteria, Error, Result, Score, Sequences};
pub use bda_data::{
    Days, Frame, Grid, IndexColumns, ReadOptions, Series, Source, Spacing, TimeScale, TimeUnit,
    Transform,
};
pub use check::{Check, Stays};
pub use classify::{Classification, Classifier};
pub use data::ExtraColumns;
pub use decode::{Decoded, Hidden};
pub use emission::{Covariance, Emission, Levels, Trials, Unit};
pub use file::{FORMAT, ModelFile};
pub use filter::Filter;
pub use fit::{
    AbsorptionSummary, Candidate, Details, FittedModel, HmmDetails, MarkovDetails,
    StateSpaceDetails, Transition, Uncertainty,
};
pub use forecast::{Forecast, Outlook, Step};
pub use future::{ForecastOptions, Given};
pub use kalman::{NamedKalmanFilter, NamedStateSpace};
pub use kinds::NamedMarkov;
pub use misfit::{Intervention, InterventionKind};
pub use named::{DecodedStates, Effect, NamedFilter, NamedFit, NamedHmm, NamedSimulator};
pub use next::NextRow;
pub use options::{HmmOptions, Initial, MarkovOptions, StateSpaceOptions, Timing};
pub use parameter::ParameterId;
pub use schema::{Column, Schema};
pub use simulate::Simulator;
pub use specification::{Dataset, Kind, Specification};
pub use stays::StayFamily;
pub use warning::Warning;
pub use {bda_changepoint, bda_conjugate, bda_core, bda_data, bda_hmm, bda_state_space};
