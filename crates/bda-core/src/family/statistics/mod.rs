//! The summaries of weighted rows that families are fitted from, and that priors are updated with.

mod centring;
mod histogram;
mod log_moments;
mod moments;
mod scatter;
mod totals;
mod traits;
mod triangle;

pub use histogram::Histogram;
pub use log_moments::LogMoments;
pub use moments::Moments;
pub use scatter::Scatter;
pub use totals::{Counts, EventTotals, TrialTotals};
pub use traits::Statistic;
pub(super) use traits::Weighted;
pub use triangle::Triangle;
