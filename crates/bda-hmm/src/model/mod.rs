//! Models with named columns, and the model file.
//!
//! A [`Model`] is any kind of fitted model together with the names of its columns and symbols. It
//! takes data with exactly the [`columns`](Model::columns) that it lists, and its errors point into
//! those. It is saved as JSON that a person can write, and reads back bit for bit.
//!
//! ```
//! use bda_hmm::{Sequences, model::Model};
//!
//! let model: Model = r#"{"format": 1, "model": "hmm",
//!     "initial": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
//!     "emissions": [{"family": "poisson", "columns": ["count"], "states": [{"rate": 2}, {"rate": 9}]}]
//! }"#.parse()?;
//! assert_eq!(model.columns()[0].name, "count");
//! assert!(model.score(&Sequences::new(&[1.0, 8.0]), 0)?.ln_likelihood < 0.0);
//! # Ok::<(), bda_hmm::Error>(())
//! ```

mod any;
mod design;
mod emission;
mod file;
mod named;
mod reading;
mod schema;

pub use any::{Model, NamedMarkov, NamedStateSpace};
pub use emission::{Covariance, Emission, Trials, Unit};
pub use file::{FORMAT, IndexColumns, ModelFile};
pub use named::{Decoded, NamedFilter, NamedFit, NamedHmm, Simulator};
pub use schema::{Column, Schema};
