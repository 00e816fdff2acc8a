//! The search for the best optimum.
//!
//! No one kind of start suits all data, so many kinds race, and the slower half drops out at each
//! round. The winner is then rearranged, by merging two states and splitting a third, for as long as
//! that finds something better. Large data are searched on a sample.

mod canvas;
mod moves;
mod problem;
mod race;
mod sample;
mod stages;
mod standing;
mod starts;

pub(super) use problem::Search;
pub use race::Starts;
