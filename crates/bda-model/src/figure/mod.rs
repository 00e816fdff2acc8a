//! Pictures as data: panels of lines, points, bands and labels. The command draws them as SVG or PNG.
//!
//! Results make their own, as [`FittedModel::figure`](crate::FittedModel::figure),
//! [`Decoded::figure`](crate::Decoded::figure), [`Forecast::figure`](crate::Forecast::figure) and
//! [`Check::figure`](crate::Check::figure) do. The functions here make the others.

mod changes;
mod check;
mod data;
mod densities;
mod distribution;
mod exact;
mod fit;
mod forecast;
mod series;
mod simulation;
mod ticks;

pub use changes::change_points;
pub use data::{Axis, Color, Figure, Mark, Panel, Point, Shape};
pub use distribution::{density_mark, density_panel};
pub use exact::{comparison, posterior, shrinkage};
pub(crate) use fit::{states, transitions};
pub(crate) use series::{regimes, smoothed_states, subject};
pub use simulation::simulation;
pub use ticks::round_ticks;
