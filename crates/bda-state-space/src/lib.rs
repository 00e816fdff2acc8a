//! Linear-Gaussian state-space models: the Kalman filter and smoother, and fits by maximum
//! likelihood.
//!
//! ```
//! use bda_state_space::Sequences;
//! use bda_state_space::{Fit, Structure};
//!
//! let flow = [11.2, 11.6, 9.6, 12.1, f64::NAN, 11.6, 8.1, 8.3, 7.7, 8.7, 6.9, 8.4];
//! let data = Sequences::new(&flow);
//! let model = Fit::new().search(Structure::Level, &data)?.model;
//!
//! // The level in the missing year, given all the others.
//! let smoothed = model.posteriors(&data)?;
//! assert!((smoothed.means()[(4, 0)] - 11.0).abs() < 1.0);
//!
//! // Next year's flow, as a distribution.
//! let forecasts = model.forecast(&data, 1)?;
//! assert!(forecasts[0].column(0)?.quantile(0.975) < 12.0);
//! # Ok::<(), bda_state_space::Error>(())
//! ```

mod covariances;
mod filter;
mod fit;
mod holes;
mod jobs;
mod kalman;
mod model;
mod passes;
mod posteriors;
mod require;
mod score;
mod simulate;
mod stored;
mod structural;
mod time_varying;

pub use bda_core;
pub use bda_core::optimise::{Progress, Stage, StandardError, Stop};
pub use bda_core::parameters::Restriction;
pub use bda_core::sequences::{Criteria, Error, Result, Score, Sequences};
pub use bda_core::{Rows, SeededRng, Univariate, distribution, nalgebra, rand};
pub use filter::{Filter, Forecast};
pub use fit::{Estimate, Fit, Fitted, Role, Structure};
pub use model::{Start, StateSpace};
pub use posteriors::Posteriors;
pub use require::{MAX_COLUMNS, MAX_DIMENSIONS};
pub use simulate::Simulation;
pub use structural::Component;
pub use time_varying::TimeVarying;
